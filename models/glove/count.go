package glove

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sort"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// MaxWindow is the widest context on each side of a word.
const MaxWindow = 255

// unit is a count of 1. Counts are whole numbers, so that their sums depend on
// no order. Every distance up to 22 divides it, and the rest are off by under 1e-6.
const unit = 232_792_560

func checkWindow(window int) error {
	if window < 1 || window > MaxWindow {
		return fmt.Errorf("the window must be from 1 to %d tokens, not %d", MaxWindow, window)
	}
	return nil
}

// counter counts the pairs of a corpus a chunk of tokens at a time. Each chunk
// gives a sorted run, and runs are merged. Whatever grows with the text or with
// its pairs comes from memory.Bulk, and is read and written in order.
type counter struct {
	ctx     context.Context
	corpus  *data.Corpus
	window  int
	threads int
	// chunk is the most tokens that are indexed at a time.
	chunk   int64
	tallies []*tally // by worker
}

// tokenBytes is what a token of the current chunk takes: its word and its place.
const tokenBytes = 4 + 8

func newCounter(ctx context.Context, corpus *data.Corpus, window, threads int) (*counter, error) {
	words := int64(corpus.Vocabulary)
	// Each worker has a tally and a histogram of its own, so tight memory means fewer of them.
	threads = int(min(int64(threads), max(memory.Free()/4/(32*words), 1)))
	if err := memory.Check(fmt.Sprintf("counting the pairs of %d words", words), (32*int64(threads)+24)*words); err != nil {
		return nil, err
	}
	c := &counter{ctx: ctx, corpus: corpus, window: window, threads: threads, chunk: 1 << 28}
	for c.chunk > 1<<16 && !memory.Roomy(tokenBytes*c.chunk) {
		c.chunk /= 2
	}
	for range threads {
		c.tallies = append(c.tallies, newTally(corpus.Vocabulary))
	}
	return c, nil
}

// pairs returns ln X and its weights, which the caller releases. X is symmetric.
func (c *counter) pairs(weight func(count float64) float64) (m kernels.Weighted, err error) {
	var runs []*run
	defer func() { releaseRuns(runs) }()
	tokens, first := int64(len(c.corpus.Words)), int64(0)
	for ; tokens-first > c.chunk; first += c.chunk {
		r, err := c.collectRun(c.index(first, first+c.chunk))
		if runs = append(runs, r); err != nil {
			return m, err
		}
		if !worthMerging(runs) {
			continue
		}
		r, err = c.collectRun(sourcesOf(runs)...)
		releaseRuns(runs)
		if runs = []*run{r}; err != nil {
			return m, err
		}
	}
	return c.collectWeighted(weight, append(sourcesOf(runs), c.index(first, tokens)))
}

// worthMerging reports whether the later runs have outgrown the first, so that the
// runs take a small multiple of the result's space and merging costs a share of counting.
func worthMerging(runs []*run) bool {
	const maxRuns = 32
	later := 0
	for _, r := range runs[1:] {
		later += len(r.index)
	}
	return len(runs) >= maxRuns || later > 2*len(runs[0].index)
}

// places lists each word's tokens within a chunk.
type places struct {
	words  []uint32 // of the whole corpus
	starts []int64  // by word, into all
	// Each of all is a token's position, and in its two lowest bytes how far
	// its window reaches to the left and to the right.
	all []uint64
	// gains[d] is what a neighbour d+1 tokens away adds.
	gains [MaxWindow]uint64
}

// index sorts the tokens [first, end) by word. Their windows may reach beyond them.
func (c *counter) index(first, end int64) *places {
	words, offsets := c.corpus.Words, c.corpus.Offsets
	p := &places{words: words, starts: make([]int64, c.corpus.Vocabulary+1), all: make([]uint64, end-first)}
	for d := range p.gains {
		p.gains[d] = uint64(math.Round(unit / float64(d+1)))
	}
	next := make([][]int64, c.threads) // by block of tokens, and then by word
	bound := func(block int) int64 { return first + (end-first)*int64(block)/int64(len(next)) }
	parallel.For(c.threads, len(next), func(_, block int) {
		next[block] = make([]int64, c.corpus.Vocabulary)
		for _, w := range words[bound(block):bound(block+1)] {
			next[block][w]++
		}
	})
	for w := range c.corpus.Vocabulary {
		at := p.starts[w]
		for _, n := range next {
			n[w], at = at, at+n[w]
		}
		p.starts[w+1] = at
	}
	parallel.For(c.threads, len(next), func(_, block int) {
		lo, hi, next, window := bound(block), bound(block+1), next[block], int64(c.window)
		doc := sort.Search(len(offsets), func(d int) bool { return offsets[d] > lo }) - 1
		for at := lo; at < hi; at++ {
			for offsets[doc+1] <= at {
				doc++
			}
			p.all[next[words[at]]] = uint64(at<<16 | min(at-offsets[doc], window)<<8 | min(offsets[doc+1]-1-at, window))
			next[words[at]]++
		}
	})
	return p
}

func (p *places) addRow(word int, t *tally) {
	counts, seen := t.counts, t.seen
	for _, place := range p.all[p.starts[word]:p.starts[word+1]] {
		at, left, right := int(place>>16), int(uint8(place>>8)), int(uint8(place))
		for i, w := range p.words[at-left : at] {
			counts[w] += p.gains[left-1-i]
			seen[w] = 1
		}
		for i, w := range p.words[at+1 : at+1+right] {
			counts[w] += p.gains[i]
			seen[w] = 1
		}
	}
}

// collect sums the sources twice, a word at a time: first to find how many
// neighbours each has, and then, once reserve has made room, to hand them to store.
func (c *counter) collect(sources []source, reserve func(offsets []int64) error, store func(worker int, at int64, index []uint32, counts []uint64)) error {
	offsets, err := memory.Bulk[int64](int64(c.corpus.Vocabulary) + 1)
	if err != nil {
		return err
	}
	eachRow := func(visit func(worker, word int, index []uint32, counts []uint64)) error {
		parallel.For(c.threads, c.corpus.Vocabulary, func(worker, word int) {
			if c.ctx.Err() != nil {
				return
			}
			for _, s := range sources {
				s.addRow(word, c.tallies[worker])
			}
			index, counts := c.tallies[worker].drain()
			memory.Touch(12 * len(index) * (1 + len(sources))) // at most what the runs and the result hold of this word
			visit(worker, word, index, counts)
		})
		return c.ctx.Err()
	}
	err = eachRow(func(_, word int, index []uint32, _ []uint64) { offsets[word+1] = int64(len(index)) })
	for w := range c.corpus.Vocabulary {
		offsets[w+1] += offsets[w]
	}
	if err != nil {
		memory.Release(offsets)
		return err
	}
	if err := reserve(offsets); err != nil {
		return err
	}
	return eachRow(func(worker, word int, index []uint32, counts []uint64) { store(worker, offsets[word], index, counts) })
}

// collectRun returns a run to release, even beside an error.
func (c *counter) collectRun(sources ...source) (*run, error) {
	r := new(run)
	return r, c.collect(sources, func(offsets []int64) error {
		var errs [2]error
		r.offsets = offsets
		r.index, errs[0] = memory.Bulk[uint32](offsets[len(offsets)-1])
		r.counts, errs[1] = memory.Bulk[uint64](offsets[len(offsets)-1])
		return cmp.Or(errs[:]...)
	}, func(_ int, at int64, index []uint32, counts []uint64) {
		copy(r.index[at:], index)
		copy(r.counts[at:], counts)
	})
}

func (c *counter) collectWeighted(weight func(float64) float64, sources []source) (kernels.Weighted, error) {
	m := kernels.Weighted{Sparse: &data.Sparse{Cols: c.corpus.Vocabulary}}
	// Most counts are one of a few small sums, so each worker remembers their logarithms and weights.
	const memoBits = 12
	memos := make([][1 << memoBits]struct {
		count         uint64
		value, weight float32
	}, c.threads)
	err := c.collect(sources, func(offsets []int64) error {
		var errs [3]error
		m.Offsets = offsets
		m.Index, errs[0] = memory.Bulk[uint32](offsets[len(offsets)-1])
		m.Values, errs[1] = memory.Bulk[float32](offsets[len(offsets)-1])
		m.Weights, errs[2] = memory.Bulk[float32](offsets[len(offsets)-1])
		return cmp.Or(errs[:]...)
	}, func(worker int, at int64, index []uint32, counts []uint64) {
		copy(m.Index[at:], index)
		values, weights := m.Values[at:], m.Weights[at:]
		for i, count := range counts {
			memo := &memos[worker][count*0x9e3779b97f4a7c15>>(64-memoBits)]
			if x := float64(count) / unit; memo.count != count {
				memo.count, memo.value, memo.weight = count, float32(math.Log(x)), float32(weight(x))
			}
			values[i], weights[i] = memo.value, memo.weight
		}
	})
	if err != nil {
		releasePairs(m)
	}
	return m, err
}

func releasePairs(m kernels.Weighted) {
	memory.Release(m.Offsets)
	memory.Release(m.Index)
	memory.Release(m.Values)
	memory.Release(m.Weights)
}
