package cpu

import (
	"math/bits"

	"github.com/gpufit/gpufit/kernels"
)

// docTally tallies documents by their number of tokens in each topic.
type docTally struct {
	topics []kernels.Tally
	set    topicSet
	bare   []uint16 // scratch space for a bursty document
}

func newDocTally(topics int) *docTally {
	return &docTally{topics: make([]kernels.Tally, topics), set: newTopicSet(topics)}
}

func (t *docTally) add(z []uint16) {
	t.set.add(z)
	t.set.drain(func(k int, n uint32) { t.topics[k].Add(int64(n)) })
}

// topicSet counts topics, and lists those it has seen in ascending order
// without visiting the rest.
type topicSet struct {
	counts []uint32
	seen   []uint64
}

func newTopicSet(topics int) topicSet {
	// The spare capacity keeps two workers' sets off one cache line.
	return topicSet{counts: make([]uint32, topics, topics+32), seen: make([]uint64, (topics+63)/64, topics/64+16)}
}

func (s topicSet) add(z []uint16) { s.addAll(len(z), 1, func(int) []uint16 { return z }) }

// addAll adds so many tokens, which come in parts.
func (s topicSet) addAll(tokens, parts int, part func(i int) []uint16) {
	if tokens < len(s.counts) {
		for i := range parts {
			for _, k := range part(i) {
				s.counts[k]++
				s.seen[k/64] |= 1 << (k % 64)
			}
		}
		return
	}
	for i := range parts {
		for _, k := range part(i) {
			s.counts[k]++
		}
	}
	for i := range s.seen {
		var seen uint64
		for bit, n := range s.counts[i*64 : min(i*64+64, len(s.counts))] {
			seen |= (uint64(n) + 1<<32 - 1) >> 32 << (bit % 64)
		}
		s.seen[i] = seen
	}
}

// first returns the set's first n topics, in the same memory.
func (s topicSet) first(n int) topicSet { return topicSet{s.counts[:n], s.seen[:(n+63)/64]} }

// drain visits each topic seen, with its count, and empties the set.
func (s topicSet) drain(visit func(k int, n uint32)) {
	for i, seen := range s.seen {
		for ; seen != 0; seen &= seen - 1 {
			k := i*64 + bits.TrailingZeros64(seen)
			visit(k, s.counts[k])
			s.counts[k] = 0
		}
		s.seen[i] = 0
	}
}
