package cpu

import (
	"fmt"
	"math"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
)

// layOutWeights returns shared weights in the two orders of draw.Responses.
func layOutWeights(weights *data.Dense) (byTopic, spread []float32) {
	stride, topics := roundUp(weights.Rows, draw.DensePad), roundUp(weights.Cols, draw.DensePad)
	byTopic, spread = make([]float32, (topics+1)*stride), make([]float32, topics*weights.Rows)
	for j := range weights.Rows {
		for k, u := range weights.Row(j) {
			byTopic[(k+1)*stride+j], spread[draw.SpreadAt(weights.Rows, j, k)] = u, u
		}
	}
	return byTopic, spread
}

// checkListedRoom refuses a document whose listed terms the workers cannot lay out by lane.
func checkListedRoom(r *kernels.Responses, batches [][]int, threads int) error {
	if r == nil || r.Offsets == nil {
		return nil
	}
	var most int64
	for _, batch := range batches {
		for _, d := range batch {
			most = max(most, r.Offsets[d+1]-r.Offsets[d])
		}
	}
	values := draw.Lanes * (most + draw.DensePad) * int64(r.Weights.Cols+draw.DensePad)
	switch {
	case values > math.MaxInt32:
		return fmt.Errorf("a document has %d responses, too many for %d topics", most, r.Weights.Cols)
	case values < 1<<22:
		return nil // asking the system would cost more than a small sweep
	}
	return memory.Check(fmt.Sprintf("the %d responses of one document", most), 8*values*int64(threads))
}

// zeros returns n zero values on a cache line, in the memory of s where they fit.
func zeros[T any](s []T, n int) []T {
	if cap(s) < n {
		return largeSlice[T](n)
	}
	clear(s[:n])
	return s[:n]
}

// enterResponses lays out the terms of a group whose counts are in place.
func (s *denseSweeper) enterResponses(terms *docTerms) {
	r, most := terms.Responses, 1
	for _, doc := range s.docs {
		lo, hi := r.Of(doc.number)
		most = max(most, int(hi-lo))
	}
	stride := roundUp(most, draw.DensePad)
	s.Terms, s.Stride = zeros(s.Terms, stride)[:most], int64(stride)
	s.kind, s.ByTopic, s.Spread, s.First = draw.DenseShared, terms.byTopic, terms.spread, [draw.Lanes]int32{}
	if r.Offsets != nil {
		s.enterListed(r)
	}
	for lane, doc := range s.docs {
		s.enterTerms(r, lane, doc)
	}
}

// enterListed gives each lane the weights of its own terms.
func (s *denseSweeper) enterListed(r *kernels.Responses) {
	stride, terms := int(s.Stride), len(s.Terms)
	each := (len(s.Columns) + 1) * stride
	s.byTopic, s.spread = zeros(s.byTopic, len(s.docs)*each), zeros(s.spread, terms*len(s.Columns)*draw.Lanes)
	s.kind, s.ByTopic, s.Spread = draw.DenseListed, s.byTopic, s.spread
	for lane, doc := range s.docs {
		s.First[lane] = int32(lane * each)
		lo, hi := r.Of(doc.number)
		for j := range int(hi - lo) {
			byTopic, spread := s.byTopic[lane*each+stride+j:], s.spread[lane:]
			for k, u := range r.WeightsOf(lo + int64(j)) {
				byTopic[k*stride], spread[draw.SpreadAt(terms, j, k)*draw.Lanes] = u, u
			}
		}
	}
}

// enterTerms sets a lane's terms and the bases of its exponents. In bits, Slope
// is b/N², Pull is a/N − Slope·u·n, and a base is −Σ Slope·u[k]²/2.
func (s *denseSweeper) enterTerms(r *kernels.Responses, lane int, doc groupDoc) {
	lo, hi := r.Of(doc.number)
	terms, perToken := int(hi-lo), 1/float64(len(doc.words))
	s.slopes, s.products = zeros(s.slopes, int(s.Stride)), zeros(s.products, terms)
	for j, b := range r.Quadratic[lo:hi] {
		s.slopes[j] = float32(float64(b) * perToken * perToken * math.Log2E)
	}
	lane &= draw.Lanes - 1
	slopes, products := s.slopes, s.products
	for k := range s.table.topics {
		weights := s.Weights(lane, int32(k))[:len(slopes)]
		var even, odd float32
		for j := 1; j <= terms; j += 2 {
			even += float32(weights[j-1] * weights[j-1] * slopes[j-1])
			odd += float32(weights[j] * weights[j] * slopes[j])
		}
		s.Extras[k].Base[lane] = (even + odd) / -2
		if n := float64(s.Columns[k].Count[lane]); n > 0 {
			for j, u := range weights[:len(products)] {
				products[j] += float64(n * float64(u))
			}
		}
	}
	for j, product := range products {
		a, b := float64(r.Linear[lo:hi][j]), float64(r.Quadratic[lo:hi][j])
		s.Terms[j].Slope[lane], s.Terms[j].Pull[lane] = slopes[j], float32((a-float64(b*product*perToken))*perToken*math.Log2E)
	}
}
