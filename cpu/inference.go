package cpu

import (
	"slices"
	"sync"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

type inference struct {
	spec     kernels.InferenceSpec
	table    *tokenTable
	priorSum float64
	sweepers sync.Pool
}

// OpenInference implements kernels.TokenBackend.
func (b *Backend) OpenInference(spec kernels.InferenceSpec) (kernels.Inference, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	in := &inference{spec: spec, table: newTokenTable(b, spec.Counts.Words(), spec.Counts.Topics)}
	in.table.setMean(splitCounts(spec.Counts), kernels.Priors{Doc: spec.Priors.Doc, Word: spec.Smoothing()}, false)
	for _, a := range spec.Priors.Doc {
		in.priorSum += float64(a)
	}
	in.sweepers.New = func() any { return newSweeper(in.table) }
	return in, nil
}

func (in *inference) Close() error { return nil }

// Infer runs all of a document's sweeps before it takes the next, so that the
// rows of its words stay in the cache.
func (in *inference) Infer(q kernels.Query) error {
	if err := q.Validate(in.spec); err != nil {
		return err
	}
	threads := in.table.threads
	queue := &docQueue{corpus: q.Corpus, batches: docBatches(q.Corpus, batchTokens/8)}
	parallel.For(threads, min(threads, len(queue.batches)), func(_, _ int) {
		s := in.sweepers.Get().(*sweeper)
		w := &inferWorker{inference: in, Query: q, next: queue.reader()}
		s.run(w.load, w.again)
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

func (in *inference) mixture(q kernels.Query, d int) []float32 {
	return q.Mixtures[d*in.table.topics:][:in.table.topics]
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

// inferWorker follows the documents in one sweeper's slots.
type inferWorker struct {
	*inference
	kernels.Query
	next  func() (int, bool)
	slots [draw.InStep]struct {
		doc, sweep int
		topics     []uint16
	}
}

func (w *inferWorker) load(slot int, doc *draw.Doc) bool {
	d, ok := w.next()
	if !ok {
		return false
	}
	s, words := &w.slots[slot], w.Corpus.Doc(d)
	s.doc, s.sweep, s.topics = d, 1, slices.Grow(s.topics[:0], len(words))[:len(words)]
	startTopics(s.topics, w.Keys[d].At(0), w.table.topics)
	doc.Words, doc.Topics, doc.Random = words, s.topics, uint64(w.Keys[d].At(1))
	clear(w.mixture(w.Query, d))
	return true
}

func (w *inferWorker) again(slot int, doc *draw.Doc) bool {
	s := &w.slots[slot]
	if s.sweep > w.Burn {
		addCounts(w.mixture(w.Query, s.doc), doc)
	}
	if s.sweep++; s.sweep <= w.Burn+w.Samples {
		doc.Random = uint64(w.Keys[s.doc].At(int64(s.sweep)))
		return true
	}
	w.normalize(w.Query, s.doc)
	if w.Topics != nil {
		copy(w.Topics[w.Corpus.Offsets[s.doc]:], doc.Topics)
	}
	return false
}

// addCounts adds a document's topic counts to sums, by the shorter way.
func addCounts(sums []float32, doc *draw.Doc) {
	if len(doc.Topics) < len(sums) {
		for _, k := range doc.Topics {
			sums[k]++
		}
		return
	}
	for k, n := range doc.Counts[:len(sums)] {
		sums[k] += n
	}
}
