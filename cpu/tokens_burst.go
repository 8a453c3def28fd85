package cpu

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/kernels"
)

// noWords pads a bursty document.
var noWords = slices.Repeat([]uint32{math.MaxUint32}, draw.MaxRun)

// appendBare appends assignments without their Repeat marks.
func appendBare(to, z []uint16) []uint16 {
	to = append(to, z...)
	for i, k := range to {
		to[i] = k &^ kernels.Repeat
	}
	return to
}

// pad moves a document to the copies that draw.SparseBursty works on.
func (doc *sparseDoc) pad(burst []float32) {
	var zeros [draw.BlockSize]uint16
	n := len(doc.Words)
	doc.words = append(append(doc.words[:0], doc.Words...), noWords...)
	doc.topics = append(appendBare(doc.topics[:0], doc.Topics), zeros[:]...)
	doc.Burst, doc.Marked, doc.Words, doc.Topics = burst, doc.Topics, doc.words[:n], doc.topics[:n]
}

// runEnd returns the end of the run of one word that includes token at.
func runEnd(words []uint32, at int) int {
	word := words[at]
	for at++; at < len(words) && words[at] == word; at++ {
	}
	return at
}

// drawRun draws the removed token and the rest of its run, up to token limit,
// in a time that does not grow with the square of the run's length.
func (s *sparseSweeper) drawRun(doc *draw.Doc, limit int) {
	t, end := s.table, runEnd(doc.Words, doc.At)
	t.expand(s.row, doc.Words[doc.At])
	for _, k := range doc.Topics[doc.Run:end] {
		s.repeats[k]++
	}
	for {
		s.repeats[doc.Topics[doc.At]]--
		k := s.drawWhole(doc)
		s.repeats[k]++
		if s.kind.Add(&t.SparseTable, doc, k); doc.At == min(end, limit) {
			break
		}
		s.kind.Count(&t.SparseTable, doc, doc.Topics[doc.At], -1)
	}
	clear(s.repeats)
}

// finishBursty copies a swept document's topics back, and marks its repeats.
func (s *sparseSweeper) finishBursty(doc *draw.Doc) {
	copy(doc.Marked, doc.Topics)
	if !s.terms.marks {
		return
	}
	t := s.table
	for at := 0; at < len(doc.Words); {
		word, end := doc.Words[at], runEnd(doc.Words, at)
		for i, k := range doc.Topics[at:end] {
			if m := s.repeats[k]; m > 0 {
				fresh := float32(doc.Burst[k] * (t.listed(word, k) + t.weights.floorAt(int(word), int(k))))
				if doc.Uniform()*(m+fresh) < m {
					doc.Marked[at+i] |= kernels.Repeat
				}
			}
			s.repeats[k]++
		}
		for _, k := range doc.Topics[at:end] {
			s.repeats[k] = 0
		}
		at = end
	}
}
