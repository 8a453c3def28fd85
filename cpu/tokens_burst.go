package cpu

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/kernels"
)

// appendBare appends assignments without their Repeat marks.
func appendBare(to, z []uint16) []uint16 {
	to = append(to, z...)
	for i, k := range to {
		to[i] = k &^ kernels.Repeat
	}
	return to
}

// runEnd returns the end of the run of one word that includes token at.
func runEnd(words []uint32, at int) int {
	word := words[at]
	for at < len(words) && words[at] == word {
		at++
	}
	return at
}

// follower is a token that follows others of its word and topic.
type follower struct {
	at, others uint32
	uniform    float32
}

// repeats is 1 for a repeat and 0 otherwise, given B and W in the token's topic.
func (f follower) repeats(burst, weight float32) uint16 {
	if m := float32(f.others); f.uniform*(m+float32(burst*weight)) < m {
		return 1
	}
	return 0
}

// marker finds the tokens that may be repeats.
type marker struct {
	// seen[k] is the last run that had topic k in its top half, and how often in its low half.
	seen      []uint64
	run       uint64
	following []follower
}

func newMarker(t tableShape) marker {
	if !t.marks {
		return marker{}
	}
	return marker{seen: largeSlice[uint64](t.topics)}
}

// followers lists a document's. It has no branch to mispredict.
func (s *marker) followers(words []uint32, topics []uint16) []follower {
	seen, list, n := s.seen, slices.Grow(s.following[:0], len(words))[:len(words)], 0
	run, last := s.run, uint32(math.MaxUint32)
	for at, word := range words {
		if word != last {
			run += 1 << 32
		}
		k := topics[at]
		tally := max(seen[k], run)
		others := uint32(tally)
		seen[k], last, list[n] = tally+1, word, follower{at: uint32(at), others: others}
		n += int(-others >> 31)
	}
	if s.following, s.run = list, run; run>>63 != 0 {
		s.run = 0
		clear(seen)
	}
	return list[:n]
}
