package glove

import (
	"context"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// isBag reports whether the order of a set's tokens is lost. Counts become
// documents in ascending word order, which no more than a few words of text are
// in. A schema cannot tell, since new input takes on the model's.
func isBag(set *data.Set) bool {
	const beyondChance = 24 // rises from one token to the next, with no fall
	if set.Corpus == nil {
		return true
	}
	rises := 0
	for d := range set.Corpus.Docs() {
		doc := set.Corpus.Doc(d)
		for i := 1; i < len(doc); i++ {
			if doc[i] < doc[i-1] {
				return false
			} else if doc[i] > doc[i-1] {
				rises++
			}
		}
	}
	// Text of two words a line may truly rise throughout, as "new york" does.
	return rises > beyondChance && longest(set.Corpus) > 2 || rises > 0 && set.Schema.Tokenizer == nil && set.Schema.Format != ""
}

func longest(corpus *data.Corpus) (tokens int) {
	for d := range corpus.Docs() {
		tokens = max(tokens, len(corpus.Doc(d)))
	}
	return tokens
}

// shuffled returns a copy of corpus with each document in a random order. The caller releases its Words.
func shuffled(corpus *data.Corpus, seed uint64, threads int) (_ *data.Corpus, err error) {
	out, key := *corpus, random.New(seed, "glove order")
	if out.Words, err = memory.Bulk[uint32](int64(len(corpus.Words))); err != nil {
		return nil, err
	}
	parallel.Ranges(threads, out.Docs(), 256, func(_, lo, hi int) {
		for d := lo; d < hi; d++ {
			doc := out.Doc(d)
			copy(doc, corpus.Doc(d))
			slices.Sort(doc) // so that text and its bag of words come out alike
			key.At(int64(d)).Rand().Shuffle(len(doc), func(i, j int) { doc[i], doc[j] = doc[j], doc[i] })
		}
	})
	return &out, nil
}

// countPairs returns the logarithms and the weights of a corpus's counts, for releasePairs.
func (c *Config) countPairs(ctx context.Context, corpus *data.Corpus, shuffle bool, threads int) (m kernels.Weighted, err error) {
	if shuffle {
		if corpus, err = shuffled(corpus, c.Seed, threads); err != nil {
			return m, err
		}
		defer memory.Release(corpus.Words)
	}
	counter, err := newCounter(ctx, corpus, c.Window, threads)
	if err != nil {
		return m, err
	}
	return counter.pairs(c.weight)
}
