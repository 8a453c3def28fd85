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
	values := draw.Lanes * (most + turnedRows) * int64(r.Weights.Cols+turnedRows)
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
	if r.Offsets != nil {
		stride = roundUp(most, turnedRows)
	}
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
		pull, slope := float32(perToken*math.Log2E), float32(perToken*perToken*math.Log2E)
		terms, quadratic, lane := s.Terms[:hi-lo], r.Quadratic[lo:hi], lane&(draw.Lanes-1)
		for j, a := range r.Linear[lo:hi] {
			terms[j].Pull[lane], terms[j].Slope[lane] = a*pull, quadratic[j]*slope
		}
	}
	start(&s.DenseDocs)
}

// turnedRows is the multiple of rows and columns that a transposition takes.
const turnedRows = 8

// enterListed gives each lane the weights of its own terms. It copies those of a
// few terms of every lane to a tile, and transposes that both ways.
func (s *denseSweeper) enterListed(r *kernels.Responses) {
	stride, terms, width := int(s.Stride), len(s.Terms), roundUp(len(s.Columns), turnedRows)
	each, perTerm := (width+1)*stride, len(s.Columns)*draw.Lanes
	// A term's padding in spread lands on the next term's place, which is written later.
	s.byTopic, s.spread = zeros(s.byTopic, len(s.docs)*each), resizeAligned(s.spread, terms*perTerm+turnedRows*draw.Lanes)
	s.kind, s.ByTopic, s.Spread = draw.DenseListed, s.byTopic, s.spread
	for first := 0; first < terms; first += turnedRows {
		s.tile = zeros(s.tile, turnedRows*draw.Lanes*width) // terms × lanes × topics
		for lane, doc := range s.docs {
			s.First[lane] = int32(lane * each)
			lo, hi := r.Of(doc.number)
			if lo += int64(first); lo >= hi {
				continue
			}
			for j, row := range r.Row[lo:min(lo+turnedRows, hi)] {
				copy(s.tile[(j*draw.Lanes+lane)*width:], r.Weights.Row(int(row)))
			}
			s.table.moves.Transpose(s.byTopic[lane*each+stride+first:], stride, s.tile[lane*width:], draw.Lanes*width, turnedRows, width)
		}
		for j := range min(turnedRows, terms-first) {
			s.table.moves.Transpose(s.spread[(first+j)*perTerm:], draw.Lanes, s.tile[j*draw.Lanes*width:], width, draw.Lanes, width)
		}
	}
}
