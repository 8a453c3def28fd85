package cpu

import (
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// enterBursty moves the documents' marks aside, and sets B.
func (s *denseSweeper) enterBursty(terms *docTerms) {
	for lane, doc := range s.docs {
		s.marked[lane] = append(s.marked[lane][:0], doc.topics...)
		appendBare(doc.topics[:0], doc.topics)
	}
	if s.terms == terms {
		return
	}
	s.Bursts = zeros(s.Bursts, len(s.Columns))
	for k := range s.Bursts {
		for lane := range draw.Lanes {
			s.Bursts[k].Burst[lane] = terms.Burst[min(k, len(terms.Burst)-1)]
		}
	}
}

// stageRuns fills in the turns for the stretch of tokens from at on.
func (s *denseSweeper) stageRuns(turns []draw.Turn, at int) {
	for i := range turns {
		turns[i].Joins, turns[i].Continues = draw.None, [draw.Lanes]int32{}
	}
	s.Joins = s.Joins[:0]
	for lane, doc := range s.docs {
		if end := min(at+len(turns), len(doc.words)); at < end {
			stageMarks(turns, lane, s.marked[lane][at:end], doc.words[at:])
			s.stageJoins(turns, lane, at, end)
		}
	}
}

// stageMarks takes away the own weights of repeats, and says where runs continue.
func stageMarks(turns []draw.Turn, lane int, marked []uint16, words []uint32) {
	lane, turns = lane&(draw.Lanes-1), turns[:len(marked)]
	for i, z := range marked {
		turns[i].Own[lane] *= float32(1 - z/kernels.Repeat)
		if i+1 < len(words) {
			turns[i].Continues[lane] = int32((int64(words[i]^words[i+1]) - 1) >> 63)
		}
	}
}

// stageJoins lists each token of the runs that start in [at, end) at its run's first turn.
func (s *denseSweeper) stageJoins(turns []draw.Turn, lane, at, end int) {
	doc, first := s.docs[lane], at
	for first > 0 && first < end && doc.words[first] == doc.words[at-1] {
		first++
	}
	if first == end {
		return
	}
	words, n := doc.words[first:runEnd(doc.words, end-1)], len(s.Joins)
	s.Joins, turns = slices.Grow(s.Joins, len(words))[:n+len(words)], turns[first-at:]
	joins, topics, head, last := s.Joins[n:], doc.topics[first:], 0, words[0]
	for i, word := range words {
		head += (i - head) &^ int((int64(word^last)-1)>>63)
		joins[i] = draw.Join{Next: turns[head].Joins, Topic: int32(topics[i]), Lane: int32(lane)}
		turns[head].Joins, last = int32(n+i), word
	}
}

// markRepeats marks a swept document's repeats.
func (s *denseSweeper) markRepeats(doc groupDoc, key random.Key) {
	for _, f := range s.followers(doc.words, doc.topics) {
		k := doc.topics[f.at]
		f.uniform = float32(key.At(int64(f.at))>>40) * draw.ToUnit
		doc.topics[f.at] |= f.repeats(s.terms.Burst[k], s.table.row(int(doc.words[f.at]))[k]) * kernels.Repeat
	}
}
