package cpu

import (
	"errors"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// A range of words is one job, and ends at either size.
const (
	rangeWords  = 512
	rangeTokens = 1 << 15
)

// countRange is the counts of the words from first on.
type countRange struct {
	first int
	kernels.TopicCounts
	// blocks is the number of sparse blocks that the words' rows need, and
	// visits the number that their tokens read in a sweep.
	blocks int
	visits int64
}

// note accounts for a word that has the given numbers of topics and tokens.
func (c *countRange) note(topics int, tokens int64) {
	c.blocks += blocksFor(topics)
	c.visits += int64(blocksFor(topics)) * tokens
}

// noteAll accounts for every word of the range afresh.
func (c *countRange) noteAll() {
	c.blocks, c.visits = 0, 0
	for w := range c.Words() {
		_, counts := c.Row(w)
		var tokens int64
		for _, n := range counts {
			tokens += n
		}
		c.note(len(counts), tokens)
	}
}

// wordCounter rebuilds the word-topic counts by visiting the tokens in word
// order, so that workers share nothing and no dense table is needed.
type wordCounter struct {
	threads int
	bursty  bool
	// order[starts[w]:starts[w+1]] are the tokens of word w.
	starts []uint32
	order  []uint32
	ranges []countRange
	sets   []topicSet
	topics [][]uint16 // for each worker, the topics of a stretch of order
}

// newWordCounter returns the counter of some of a run's tokens, fewer than 2³².
func newWordCounter(threads int, spec kernels.TokenSpec, words []uint32) *wordCounter {
	corpus, topics := spec.Corpus, spec.Topics
	c := &wordCounter{threads: threads, bursty: spec.Bursty, starts: make([]uint32, corpus.Vocabulary+1), order: largeSlice[uint32](len(words))}
	c.sortTokens(words)
	for w := 0; w < corpus.Vocabulary; {
		first := w
		for w < corpus.Vocabulary && w-first < rangeWords && c.starts[w]-c.starts[first] < rangeTokens {
			w++
		}
		c.ranges = append(c.ranges, countRange{first: first, TopicCounts: kernels.TopicCounts{Topics: topics, Offsets: make([]int64, w-first+1)}})
	}
	for range min(threads, len(c.ranges)) {
		c.sets, c.topics = append(c.sets, newTopicSet(topics+1)), append(c.topics, make([]uint16, 4096))
	}
	return c
}

// sortTokens is a counting sort by word, each worker taking a stretch of tokens.
func (c *wordCounter) sortTokens(words []uint32) {
	vocabulary := len(c.starts) - 1
	// Each stretch needs a counter a word: keep those small beside the tokens.
	size := max((len(words)+c.threads-1)/c.threads, 8*vocabulary)
	next := make([][]uint32, (len(words)+size-1)/size)
	parallel.Ranges(c.threads, len(words), size, func(_, lo, hi int) {
		counts := make([]uint32, vocabulary)
		for _, w := range words[lo:hi] {
			counts[w]++
		}
		next[lo/size] = counts
	})
	for w := range vocabulary {
		at := c.starts[w]
		for _, counts := range next {
			at, counts[w] = at+counts[w], at
		}
		c.starts[w+1] = at
	}
	parallel.Ranges(c.threads, len(words), size, func(_, lo, hi int) {
		at := next[lo/size]
		for i, w := range words[lo:hi] {
			c.order[at[w]] = uint32(lo + i)
			at[w]++
		}
	})
}

// occurs reports whether the corpus has word w.
func (c *wordCounter) occurs(w int) bool { return c.starts[w+1] > c.starts[w] }

// count fills the ranges from each token's topic. Repeats go to a spare topic,
// which is dropped.
func (c *wordCounter) count(z []uint16) ([]countRange, error) {
	parallel.For(c.threads, len(c.ranges), func(worker, job int) {
		r := c.ranges[job] // a copy, so that workers do not share its cache line
		r.Topic, r.Count, r.blocks, r.visits = r.Topic[:0], r.Count[:0], 0, 0
		set, starts := c.sets[worker], c.starts[r.first:][:len(r.Offsets)]
		order := c.order[starts[0]:starts[len(starts)-1]]
		var topics []uint16 // fetched, but not yet counted
		for w := range r.Words() {
			tokens := int(starts[w+1] - starts[w])
			if tokens == 0 {
				r.Offsets[w+1] = r.Offsets[w]
				r.note(0, 0)
				continue
			}
			for left := tokens; left > 0; {
				if len(topics) == 0 {
					topics = fetchTopics(c.topics[worker], z, order)
					order = order[len(topics):]
					for i := 0; c.bursty && i < len(topics); i++ {
						topics[i] = min(topics[i], uint16(r.Topics))
					}
				}
				n := min(left, len(topics))
				set.add(topics[:n])
				topics, left = topics[n:], left-n
			}
			if c.bursty {
				tokens -= set.drop(r.Topics)
			}
			set.drain(func(k int, n uint32) { r.Topic, r.Count = append(r.Topic, uint16(k)), append(r.Count, int64(n)) })
			r.Offsets[w+1] = int64(len(r.Topic))
			r.note(int(r.Offsets[w+1]-r.Offsets[w]), int64(tokens))
		}
		c.ranges[job] = r
	})
	return c.ranges, nil
}

// fetchTopics fills as much of dst as it can with the topics of the tokens in
// order. On its own, this loop keeps many cache misses in flight; inlined, it
// would run out of registers.
//
//go:noinline
func fetchTopics(dst, z []uint16, order []uint32) []uint16 {
	dst = dst[:min(len(dst), len(order))]
	for i, token := range order[:len(dst)] {
		dst[i] = z[token]
	}
	return dst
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
