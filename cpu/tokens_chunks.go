package cpu

import (
	"cmp"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// The bounds on the tokens of a chunk. Below the least, adding up the chunks'
// counts would cost more than making them; above the most, a chunk's topics
// would leave the last-level cache.
const (
	leastChunk = 1 << 20
	mostChunk  = 1 << 24
)

// tokenCounter rebuilds the word-topic counts from the assignments.
type tokenCounter interface {
	// count returns the counts by ranges of words, which are valid until its next call.
	count(z []uint16) ([]countRange, error)
	// occurs reports whether the corpus has word w.
	occurs(w int) bool
}

// chunkTokens returns how many of a run's tokens to count at a time: all, where
// their cells fit in memory beside their topics, and their number in 32 bits.
func (b *Backend) chunkTokens(tokens int) int {
	if b.chunk > 0 {
		return min(b.chunk, tokens)
	}
	if int64(tokens) < 1<<32 && 4*int64(tokens) <= memory.Free()/3 {
		return tokens
	}
	return min(int(min(max(memory.Free()/32, leastChunk), mostChunk)), tokens)
}

// chunkCounter counts a chunk of tokens at a time, and adds the chunks up, so it
// holds nothing for each token.
type chunkCounter struct {
	chunk *wordCounter
	size  int
	words []uint32
	sums  []countRange
}

func newChunkCounter(threads int, spec kernels.TokenSpec, size int) *chunkCounter {
	c := &chunkCounter{chunk: newWordCounter(threads, spec, size), size: size, words: spec.Corpus.Words}
	for _, r := range c.chunk.ranges {
		c.sums = append(c.sums, countRange{first: r.first, TopicCounts: *kernels.NoCounts(r.Words(), spec.Topics)})
	}
	return c
}

func (c *chunkCounter) occurs(w int) bool { return c.chunk.occurs(w) }

func (c *chunkCounter) count(z []uint16) ([]countRange, error) {
	for i := range c.sums {
		clear(c.sums[i].Offsets)
	}
	spares, errs := make([]kernels.TopicCounts, c.chunk.threads), make([]error, c.chunk.threads)
	defer func() {
		for worker := range spares {
			spares[worker].Release()
		}
	}()
	for lo := 0; lo < len(z); lo += c.size {
		hi := min(lo+c.size, len(z))
		c.chunk.take(c.words[lo:hi])
		counts, err := c.chunk.count(z[lo:hi])
		parallel.For(len(spares), len(counts), func(worker, job int) {
			sum, spare := &c.sums[job], &spares[worker]
			errs[worker] = cmp.Or(errs[worker], spare.Add(1, &sum.TopicCounts, &counts[job].TopicCounts, 1))
			copy(sum.Offsets, spare.Offsets)
			sum.Topic, sum.Count = append(sum.Topic[:0], spare.Topic...), append(sum.Count[:0], spare.Count...)
			if hi == len(z) {
				sum.noteAll()
			}
		})
		if err := cmp.Or(err, cmp.Or(errs...)); err != nil {
			return nil, err
		}
	}
	return c.sums, nil
}

// Room implements kernels.Backend. It leaves out what is in use, so that one
// machine always plans alike.
func (b *Backend) Room() (int64, error) { return memory.Limit(), nil }

// TokenRowBytes implements kernels.TokenBackend: the word's counts, and its row
// in the larger form of table that a sweep may choose.
func (b *Backend) TokenRowBytes(spec kernels.TokenSpec, tokens int64) int64 {
	const countBytes, sparseBytes, denseTopics, wordBytes = 12, 8, 64, 96
	topics := int64(spec.Topics)
	row := sparseBytes * min(tokens, topics)
	if spec.Table == kernels.TableDrawn || topics <= denseTopics {
		row = max(row, 4*topics)
	}
	return wordBytes + countBytes*min(tokens, topics) + row
}
