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
			byTopic[(k+1)*stride+j], spread[j*topics+k] = u, u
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
	start := s.table.loops.StartShared
	if r.Offsets != nil {
		s.enterListed(r)
		start = s.table.loops.StartListed
	}
	// Slope is b/N² and Pull starts at a/N, for exponents of 2.
	for lane, doc := range s.docs {
		lo, hi := r.Of(doc.number)
		perToken := 1 / float64(len(doc.words))
		for j, a := range r.Linear[lo:hi] {
			s.Terms[j].Pull[lane] = float32(float64(a) * perToken * math.Log2E)
			s.Terms[j].Slope[lane] = float32(float64(r.Quadratic[lo:hi][j]) * perToken * perToken * math.Log2E)
		}
	}
	start(&s.DenseDocs)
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
			byTopic, spread := s.byTopic[lane*each+stride+j:], s.spread[j*len(s.Columns)*draw.Lanes+lane:]
			for k, u := range r.WeightsOf(lo + int64(j)) {
				byTopic[k*stride], spread[k*draw.Lanes] = u, u
			}
		}
	}
}
