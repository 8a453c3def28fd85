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
	priors := kernels.Priors{Doc: spec.Priors.Doc, Word: spec.Smoothing(), Shape: spec.Priors.Shape}
	table, err := newTokenTables(b, spec.Counts.Words(), spec.Counts.Topics).mean(splitCounts(spec.Counts), priors, false, fasterForm)
	if err != nil {
		return nil, err
	}
	in := &inference{threads: b.threads, spec: spec, priorSum: spec.Priors.DocSum()}
	in.sweepers.New = func() any { return table.newSweeper() }
	return in, nil
}

func (in *inference) Close() error { return nil }

// query is a kernels.Query in progress.
type query struct {
	kernels.Query
	*inference
	terms  *docTerms
	counts *factor // DocCounts
}

func (in *inference) Infer(asked kernels.Query) (err error) {
	if err := asked.Validate(in.spec); err != nil {
		return err
	}
	q := &query{Query: asked, inference: in}
	q.terms, err = newDocTerms(q.Terms)
	if q.DocCounts != nil && err == nil {
		q.counts, _, err = kernels.Own[*factor](q.DocCounts, q.DocCounts)
	}
	if err != nil {
		return err
	}
	batches := docBatches(in.threads, q.Corpus, nil, batchTokens/8)
	parallel.For(in.threads, len(batches), func(_, batch int) {
		s := in.sweepers.Get().(sweeper)
		eachGroup(s, q.terms, q.Corpus, q.Topics, batches[batch], func(docs []groupDoc, keys []random.Key) { q.inferGroup(s, docs, keys) })
		in.sweepers.Put(s)
	})
	for d := range q.Corpus.Docs() {
		if len(q.Corpus.Doc(d)) == 0 {
			clear(q.sums(d))
			q.finish(d)
		}
	}
	return nil
}

// inferGroup runs all of a group's sweeps at once, while the rows of its words
// are in the cache.
func (q *query) inferGroup(s sweeper, docs []groupDoc, keys []random.Key) {
	for _, doc := range docs {
		clear(q.sums(doc.number))
	}
	for sweep := 1; sweep <= q.Burn+q.Samples; sweep++ {
		for i, doc := range docs {
			keys[i] = q.Keys[doc.number].At(int64(sweep))
		}
		s.sweep(keys)
		for i := 0; i < len(docs) && sweep > q.Burn; i++ {
			s.addCounts(i, q.sums(docs[i].number))
		}
	}
	for _, doc := range docs {
		q.finish(doc.number)
	}
}

// sums is where a document's counts are summed: in one of its results.
func (q *query) sums(d int) []float32 {
	topics := q.spec.Counts.Topics
	if q.counts != nil {
		return q.counts.row(d)[:topics]
	}
	return q.Mixtures[d*topics:][:topics]
}

// finish turns a document's summed counts into its results.
func (q *query) finish(d int) {
	sums := q.sums(d)
	if q.Mixtures != nil {
		prior, total := q.terms.prior(d, q.spec.Priors.Doc), q.priorSum
		if q.DocPrior != nil {
			total = kernels.Priors{Doc: prior}.DocSum()
		}
		scale := 1 / (total + float64(len(q.Corpus.Doc(d))))
		perPrior, perCount := float32(scale), float32(scale/float64(q.Samples))
		mixture := q.Mixtures[d*len(sums):][:len(sums)]
		for k, a := range prior {
			mixture[k] = float32(a*perPrior) + float32(sums[k]*perCount)
		}
	}
	if q.counts != nil && q.Samples > 1 {
		for k := range sums {
			sums[k] /= float32(q.Samples)
		}
	}
}
