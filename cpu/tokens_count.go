package cpu

import (
	"errors"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// A range of words is one job, and ends at any of these sizes. A large corpus
// has more tokens in each, so that it has about fewRanges for their sake.
const (
	rangeWords  = 512
	rangeCells  = 1 << 15
	rangeTokens = 1 << 15
	fewRanges   = 64
)

// stretchTokens are dealt out at a time, within the second-level cache.
const stretchTokens = 1 << 16

// countRange is the counts of the words from first on.
type countRange struct {
	first int
	kernels.TopicCounts
	// blocks is the number of sparse blocks that the words' rows need, and
	// visits the number that their tokens read in a sweep.
	blocks int
	visits int64
}

// noteAll sets blocks and visits.
func (c *countRange) noteAll() {
	c.blocks, c.visits = 0, 0
	for w := range c.Words() {
		_, counts := c.Row(w)
		var tokens int64
		for _, n := range counts {
			tokens += n
		}
		c.blocks += rowBlocks(len(counts), c.Topics)
		c.visits += int64(blocksFor(len(counts))) * tokens
	}
}

// wordCounter rebuilds the word-topic counts in two passes. The first deals the
// tokens out to their ranges of words, and the second counts each range in a small
// table. Both read memory in order, and workers share nothing.
type wordCounter struct {
	threads, topics int
	places          []wordPlace
	ranges          []countRange
	sets            []topicSet // of cells, for each worker

	words []uint32
	// cells holds each token's cell in its range's table. The tokens are cut into
	// stretches, and stretch s has range r in cells[firsts[s][r]:firsts[s][r+1]].
	cells   []uint16
	stretch int
	firsts  [][]uint32
}

// wordPlace is a word's range, and its first cell in that range's table. A word
// has a cell for each topic, and then one for repeats.
type wordPlace struct {
	job    uint32
	cell   uint16
	occurs bool
}

// newWordCounter returns a counter for up to size of a run's tokens at a time, which is
// under 2³². It starts on the first.
func newWordCounter(threads int, spec kernels.TokenSpec, size int) *wordCounter {
	corpus, stride := spec.Corpus, spec.Topics+1
	c := &wordCounter{threads: threads, topics: spec.Topics, places: make([]wordPlace, corpus.Vocabulary), cells: largeSlice[uint16](size)}
	frequencies := wordFrequencies(threads, corpus)
	mostWords, mostTokens := min(rangeWords, rangeCells/stride), int64(max(rangeTokens, len(corpus.Words)/fewRanges))
	for w := 0; w < len(c.places); {
		first := w
		for tokens := int64(0); w < len(c.places) && w-first < mostWords && tokens < mostTokens; w++ {
			c.places[w] = wordPlace{uint32(len(c.ranges)), uint16((w - first) * stride), frequencies[w] > 0}
			tokens += frequencies[w]
		}
		c.ranges = append(c.ranges, countRange{first: first, TopicCounts: *kernels.NoCounts(w-first, spec.Topics)})
	}
	for range min(threads, len(c.ranges)) {
		c.sets = append(c.sets, newTopicSet(mostWords*stride))
	}
	c.take(corpus.Words[:size])
	return c
}

// wordFrequencies returns each word's number of tokens.
func wordFrequencies(threads int, corpus *data.Corpus) []int64 {
	// Each stretch needs a counter a word: keep those small beside the tokens.
	size := max(len(corpus.Words)/threads+1, 16*corpus.Vocabulary)
	counts := make([][]int64, len(corpus.Words)/size+1)
	parallel.For(threads, len(counts), func(_, s int) {
		own := make([]int64, corpus.Vocabulary)
		for _, w := range corpus.Words[s*size : min(s*size+size, len(corpus.Words))] {
			own[w]++
		}
		counts[s] = own
	})
	for _, own := range counts[1:] {
		for w, n := range own {
			counts[0][w] += n
		}
	}
	return counts[0]
}

// take makes ready to count the tokens that have these words.
func (c *wordCounter) take(words []uint32) {
	c.words, c.stretch = words, max(stretchTokens, 128*len(c.ranges))
	c.firsts = make([][]uint32, (len(words)+c.stretch-1)/c.stretch)
	parallel.Ranges(c.threads, len(words), c.stretch, func(_, lo, hi int) {
		firsts, places := make([]uint32, len(c.ranges)+1), c.places
		for _, w := range words[lo:hi] {
			firsts[places[w].job+1]++
		}
		firsts[0] = uint32(lo)
		for job := range c.ranges {
			firsts[job+1] += firsts[job]
		}
		c.firsts[lo/c.stretch] = firsts
	})
}

func (c *wordCounter) occurs(w int) bool { return c.places[w].occurs }

// count fills the ranges from each token's topic.
func (c *wordCounter) count(z []uint16) ([]countRange, error) {
	parallel.Ranges(c.threads, len(z), c.stretch, func(_, lo, hi int) {
		clear(c.cells[lo:hi]) // This fetches them to the cache. Scattered stores would wait for each line in turn.
		dealCells(c.cells, slices.Clone(c.firsts[lo/c.stretch]), c.places, c.words[lo:hi], z[lo:hi], uint32(c.topics))
	})
	parallel.For(c.threads, len(c.ranges), func(worker, job int) {
		r := c.ranges[job] // a copy, so that workers do not share its cache line
		set, tokens := c.sets[worker].first(r.Words()*(c.topics+1)), 0
		for _, firsts := range c.firsts {
			tokens += int(firsts[job+1] - firsts[job])
		}
		set.addAll(tokens, len(c.firsts), func(s int) []uint16 { return c.cells[c.firsts[s][job]:c.firsts[s][job+1]] })
		r.fill(set)
		c.ranges[job] = r
	})
	return c.ranges, nil
}

// dealCells writes each token's cell at its range's next place. Inlined, it would
// run out of registers.
//
//go:noinline
func dealCells(cells []uint16, next []uint32, places []wordPlace, words []uint32, z []uint16, topics uint32) {
	z = z[:len(words)]
	for i, w := range words {
		place := &places[w]
		count, cell := &next[place.job], place.cell+uint16(min(uint32(z[i]), topics))
		at := *count
		*count, cells[at] = at+1, cell
	}
}

// fill empties a set of the range's cells into its counts, without the repeats.
func (c *countRange) fill(cells topicSet) {
	topics, counts, offsets := c.Topic[:0], c.Count[:0], c.Offsets
	// Multiplying by this and shifting divides a cell by the stride.
	stride := uint64(c.Topics + 1)
	inverse := 1<<32/stride + 1
	clear(offsets)
	cells.drain(func(cell int, n uint32) {
		w := uint64(cell) * inverse >> 32
		if k := uint64(cell) - w*stride; k+1 < stride {
			topics, counts = append(topics, uint16(k)), append(counts, int64(n))
			offsets[w+1] = int64(len(topics))
		}
	})
	for w := range c.Words() {
		offsets[w+1] = max(offsets[w+1], offsets[w])
	}
	c.Topic, c.Count = topics, counts
	c.noteAll()
}

// splitCounts views a table as ranges of words.
func splitCounts(c *kernels.TopicCounts) []countRange {
	var ranges []countRange
	for first := 0; first < c.Words(); first += rangeWords {
		r := countRange{first: first, TopicCounts: *c}
		r.Offsets = c.Offsets[first : min(first+rangeWords, c.Words())+1]
		r.noteAll()
		ranges = append(ranges, r)
	}
	return ranges
}

// joinCounts copies a wordCounter's ranges into one table.
func joinCounts(ranges []countRange) (*kernels.TopicCounts, error) {
	cells := 0
	for _, r := range ranges {
		cells += len(r.Topic)
	}
	topics, topicsErr := memory.Bulk[uint16](int64(cells))
	counts, countsErr := memory.Bulk[int64](int64(cells))
	c := &kernels.TopicCounts{Topics: ranges[0].Topics, Offsets: []int64{0}, Topic: topics[:0], Count: counts[:0]}
	if err := errors.Join(topicsErr, countsErr); err != nil {
		c.Release()
		return nil, err
	}
	for _, r := range ranges {
		for _, end := range r.Offsets[1:] {
			c.Offsets = append(c.Offsets, int64(len(c.Topic))+end)
		}
		c.Topic, c.Count = append(c.Topic, r.Topic...), append(c.Count, r.Count...)
	}
	return c, nil
}
