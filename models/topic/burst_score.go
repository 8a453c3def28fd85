package topic

import (
	"context"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// completion is a bursty model's distribution of each document's next word:
//
//	p(w) = mean over sweeps of Σ_k θ[k] · (m[w,k] + B[k]·φ[k,w]) / (n[k] + B[k])
//
// where n and m count the observed tokens alone. The ratio is taken in each
// sweep, so the sweeps are run one at a time.
type completion struct {
	// observed has sorted documents.
	observed *data.Corpus
	// fresh is documents × topics: the weight of φ[k,·].
	fresh *data.Dense
	// again is, for each token, the probability that the next word repeats it.
	again []float32
}

// completeBursts is an eval.Completer for bursty topics.
func (t *Topics) completeBursts(ctx context.Context, backend kernels.Backend, observed *data.Corpus, sweeps int) (func(int, uint32) float64, error) {
	burn, samples, err := splitSweeps(sweeps)
	if err != nil {
		return nil, err
	}
	inference, err := t.on(backend)
	if err != nil {
		return nil, err
	}
	if observed, err = sortDocs(observed); err != nil {
		return nil, err
	}
	c := completion{observed, data.NewDense(observed.Docs(), t.Counts.Topics), make([]float32, len(observed.Words))}
	for lo, hi := 0, 0; lo < observed.Docs(); lo = hi {
		hi = t.batchEnd(observed, lo)
		q := t.newQuery(observed.Slice(lo, hi), nil)
		q.Burn, q.Samples, q.Mixtures = burn, 1, make([]float32, (hi-lo)*t.Counts.Topics)
		for range samples {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			if err := inference.Infer(q); err != nil {
				return nil, err
			}
			c.add(lo, q, 1/float32(samples))
			q.Burn = 0
			for d, key := range q.Keys {
				q.Keys[d] = key.At(0) // sweeps count from 1, so this key is unused
			}
		}
	}
	fresh := t.WordProbability(c.fresh)
	return func(doc int, word uint32) float64 { return fresh(doc, word) + c.repeats(doc, word) }, nil
}

// add adds the state that q, which starts at document first, ended in.
func (c completion) add(first int, q kernels.Query, weight float32) {
	topics := c.fresh.Cols
	parallel.Ranges(0, q.Corpus.Docs(), 64, func(_, lo, hi int) {
		each := make([]float32, topics)
		for d := lo; d < hi; d++ {
			z := q.Topics[q.Corpus.Offsets[d]:q.Corpus.Offsets[d+1]]
			fresh, again := c.fresh.Row(first+d), c.again[c.observed.Offsets[first+d]:]
			clear(each)
			for _, k := range z {
				each[k]++
			}
			for k, share := range q.Mixtures[d*topics:][:topics] {
				each[k] = weight * share / (each[k] + q.Burst[k])
				fresh[k] += each[k] * q.Burst[k]
			}
			for i, k := range z {
				again[i] += each[k]
			}
		}
	})
}

// repeats returns the probability that the next token repeats one of word's.
func (c completion) repeats(doc int, word uint32) (p float64) {
	words, again := c.observed.Doc(doc), c.again[c.observed.Offsets[doc]:]
	for i, _ := slices.BinarySearch(words, word); i < len(words) && words[i] == word; i++ {
		p += float64(again[i])
	}
	return p
}
