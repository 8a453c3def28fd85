package cpu

import (
	"slices"
	"sync"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

type inference struct {
	threads  int
	spec     kernels.InferenceSpec
	priorSum float64
	workers  sync.Pool
}

// inferWorker is a sweeper with room for its group's assignments.
type inferWorker struct {
	sweeper
	topics [maxGroup][]uint16
}

// OpenInference implements kernels.TokenBackend.
func (b *Backend) OpenInference(spec kernels.InferenceSpec) (kernels.Inference, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	table := newTokenTables(b, spec.Counts.Words(), spec.Counts.Topics).
		mean(splitCounts(spec.Counts), kernels.Priors{Doc: spec.Priors.Doc, Word: spec.Smoothing()}, false)
	in := &inference{threads: b.threads, spec: spec}
	for _, a := range spec.Priors.Doc {
		in.priorSum += float64(a)
	}
	in.workers.New = func() any { return &inferWorker{sweeper: table.newSweeper()} }
	return in, nil
}

func (in *inference) Close() error { return nil }

func (in *inference) Infer(q kernels.Query) error {
	if err := q.Validate(in.spec); err != nil {
		return err
	}
	batches := docBatches(in.threads, q.Corpus, batchTokens/8)
	parallel.For(in.threads, len(batches), func(_, batch int) {
		w := in.workers.Get().(*inferWorker)
		start := func(i, d int) []uint16 {
			n := len(q.Corpus.Doc(d))
			w.topics[i] = slices.Grow(w.topics[i][:0], n)[:n]
			startTopics(w.topics[i], q.Keys[d].At(0), in.spec.Counts.Topics)
			return w.topics[i]
		}
		eachGroup(w, q.Corpus, batches[batch], start, func(docs []groupDoc, keys []random.Key) { in.inferGroup(q, w, docs, keys) })
		in.workers.Put(w)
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
		if q.Topics != nil {
			copy(q.Topics[q.Corpus.Offsets[doc.number]:], doc.topics)
		}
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
