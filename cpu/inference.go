package cpu

import (
	"sync"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

type inference struct {
	threads  int
	spec     kernels.InferenceSpec
	priorSum float64
	sweepers sync.Pool
}

// OpenInference implements kernels.TokenBackend.
func (b *Backend) OpenInference(spec kernels.InferenceSpec) (kernels.Inference, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	table := newTokenTables(b, spec.Counts.Words(), spec.Counts.Topics).
		mean(splitCounts(spec.Counts), kernels.Priors{Doc: spec.Priors.Doc, Word: spec.Smoothing()}, false)
	in := &inference{threads: b.threads, spec: spec, priorSum: spec.Priors.DocSum()}
	in.sweepers.New = func() any { return table.newSweeper() }
	return in, nil
}

func (in *inference) Close() error { return nil }

func (in *inference) Infer(q kernels.Query) error {
	if err := q.Validate(in.spec); err != nil {
		return err
	}
	batches := docBatches(in.threads, q.Corpus, batchTokens/8)
	parallel.For(in.threads, len(batches), func(_, batch int) {
		s := in.sweepers.Get().(sweeper)
		eachGroup(s, q.Corpus, q.Topics, batches[batch], func(docs []groupDoc, keys []random.Key) { in.inferGroup(q, s, docs, keys) })
		in.sweepers.Put(s)
	})
	for d := range q.Corpus.Docs() {
		if len(q.Corpus.Doc(d)) == 0 {
			clear(in.mixture(q, d))
			in.normalize(q, d)
		}
	}
	return nil
}

// inferGroup runs all of a group's sweeps at once, while the rows of its words
// are in the cache.
func (in *inference) inferGroup(q kernels.Query, s sweeper, docs []groupDoc, keys []random.Key) {
	for _, doc := range docs {
		clear(in.mixture(q, doc.number))
	}
	for sweep := 1; sweep <= q.Burn+q.Samples; sweep++ {
		for i, doc := range docs {
			keys[i] = q.Keys[doc.number].At(int64(sweep))
		}
		s.sweep(keys)
		for i := 0; i < len(docs) && sweep > q.Burn; i++ {
			s.addCounts(i, in.mixture(q, docs[i].number))
		}
	}
	for _, doc := range docs {
		in.normalize(q, doc.number)
	}
}

func (in *inference) mixture(q kernels.Query, d int) []float32 {
	topics := in.spec.Counts.Topics
	return q.Mixtures[d*topics:][:topics]
}

// normalize turns a document's summed counts into its mixture.
func (in *inference) normalize(q kernels.Query, d int) {
	scale := 1 / (in.priorSum + float64(len(q.Corpus.Doc(d))))
	perPrior, perCount := float32(scale), float32(scale/float64(q.Samples))
	mixture := in.mixture(q, d)
	for k, a := range in.spec.Priors.Doc {
		mixture[k] = float32(a*perPrior) + float32(mixture[k]*perCount)
	}
}
