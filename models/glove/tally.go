package glove

import (
	"encoding/binary"
	"math/bits"

	"github.com/gpufit/gpufit/internal/memory"
)

// tally adds up one word's counts. It is zero between words.
type tally struct {
	counts []uint64
	// seen is 1 beside each count. A byte is set without being read, unlike a bit,
	// and a cache line of them is skipped at once.
	seen []byte
	// index and sums hold what drain returns.
	index []uint32
	sums  []uint64
}

// line is the number of words that drain looks at together.
const line = 64

func newTally(words int) *tally {
	return &tally{make([]uint64, words), make([]byte, (words+line-1)/line*line), make([]uint32, words), make([]uint64, words)}
}

// drain empties the tally, and returns its words in order with their counts,
// which are valid until the next call.
func (t *tally) drain() (index []uint32, counts []uint64) {
	const gather = 0x0102040810204080 // takes the lowest bits of eight bytes to the top one
	n := 0
	for first := 0; first < len(t.seen); first += line {
		seen, set := (*[line]byte)(t.seen[first:]), uint64(0)
		if *seen == [line]byte{} {
			continue
		}
		for i := 0; i < line; i += 8 {
			set |= binary.LittleEndian.Uint64(seen[i:]) * gather >> 56 << i
		}
		for *seen = [line]byte{}; set != 0; set &= set - 1 {
			w := first + bits.TrailingZeros64(set)
			t.index[n], t.sums[n], t.counts[w] = uint32(w), t.counts[w], 0
			n++
		}
	}
	return t.index[:n], t.sums[:n]
}

// source holds some of the counts.
type source interface {
	addRow(word int, t *tally)
}

// run is the counts of some chunks, as compressed rows.
type run struct {
	offsets []int64
	index   []uint32
	counts  []uint64
}

func (r *run) addRow(word int, t *tally) {
	lo, hi := r.offsets[word], r.offsets[word+1]
	counts := r.counts[lo:hi]
	for i, w := range r.index[lo:hi] {
		t.counts[w] += counts[i]
		t.seen[w] = 1
	}
}

func sourcesOf(runs []*run) (sources []source) {
	for _, r := range runs {
		sources = append(sources, r)
	}
	return sources
}

func releaseRuns(runs []*run) {
	for _, r := range runs {
		memory.Release(r.offsets)
		memory.Release(r.index)
		memory.Release(r.counts)
	}
}
