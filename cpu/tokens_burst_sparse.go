package cpu

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/kernels"
)

// noWords pads a bursty document.
var noWords = slices.Repeat([]uint32{math.MaxUint32}, draw.MaxRun)

// pad moves a document to the copies that draw.SparseBursty works on.
func (doc *sparseDoc) pad(burst []float32) {
	var zeros [draw.BlockSize]uint16
	n := len(doc.Words)
	doc.words = append(append(doc.words[:0], doc.Words...), noWords...)
	doc.topics = append(appendBare(doc.topics[:0], doc.Topics), zeros[:]...)
	doc.Burst, doc.Marked, doc.Words, doc.Topics = burst, doc.Topics, doc.words[:n], doc.topics[:n]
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

// share is draw.Doc.Share for each of a new document's topics.
func (doc *sparseDoc) share() {
	if len(doc.Topics) < len(doc.Counts) {
		for _, k := range doc.Topics {
			doc.Share(k)
		}
		return
	}
	for k := range doc.Counts {
		doc.Share(uint16(k))
	}
}

// finishBursty copies a swept document's topics back, and marks its repeats.
// Most are repeats even by their word's greatest weight, and need no other.
func (s *sparseSweeper) finishBursty(doc *draw.Doc) {
	copy(doc.Marked, doc.Topics)
	if !s.table.marks {
		return
	}
	repeats := func(f follower, weight float32) uint16 { return f.repeats(doc.Burst[doc.Topics[f.at]], weight) }
	t, list, unsure := s.table, s.followers(doc.Words, doc.Topics), 0
	for _, f := range list {
		f.uniform = doc.Uniform()
		sure := repeats(f, t.peaks[doc.Words[f.at]])
		doc.Marked[f.at] |= sure * kernels.Repeat
		list[unsure] = f
		unsure += int(1 - sure)
	}
	for _, f := range list[:unsure] {
		word, k := doc.Words[f.at], doc.Topics[f.at]
		doc.Marked[f.at] |= repeats(f, t.listed(word, k)+t.weights.floorAt(int(word), int(k))) * kernels.Repeat
	}
}

// setPeak bounds the weights of a word whose row is in place.
func (t *sparseTable) setPeak(w int) {
	var most uint32 // positive numbers order as their bits
	blocks := t.Row(uint32(w))
	for b := range blocks {
		for _, weight := range &blocks[b].Weight {
			most = max(most, math.Float32bits(weight))
		}
	}
	t.peaks[w] = math.Float32frombits(most) + float32(t.Shapes[w].Scale*float32(t.maxFloor))
}
