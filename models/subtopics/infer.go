package subtopics

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// A new document starts with LDA's sweeps, and then with draws of the layers alone.
const startSweeps, startDraws = 5, 2

// Predict infers each document's mixture of topics and, in a column for each of the
// upper layers' topics, its mixture of those.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	corpus, err := m.Tokens(set)
	if err != nil {
		return nil, err
	}
	var columns []models.Column
	for t, links := range m.network.links {
		for _, name := range namesOf(t+2, links.Cols) {
			columns = append(columns, models.Column{Name: name, Values: make([]float64, 0, corpus.Docs())})
		}
	}
	p, err := m.Topics.By(m.answer(columns)).Predict(ctx, backend, corpus, opts)
	if err != nil {
		return nil, err
	}
	p.Columns = append(p.Columns, columns...)
	return p, nil
}

// Score returns the perplexity, with every layer inferred from the observed half of a
// document, the NPMI on set and the diversity.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	corpus, err := m.Tokens(set)
	if err != nil {
		return nil, err
	}
	perplexity, err := m.Topics.By(m.answer(nil)).Perplexity(ctx, backend, corpus, 0)
	if err != nil {
		return nil, err
	}
	return topic.Scores(perplexity, m.Components, corpus), nil
}

// answer appends each batch's upper mixtures to the columns, if there are any.
func (m *Model) answer(columns []models.Column) topic.Answer {
	return func(ctx context.Context, backend kernels.Backend, inference kernels.Inference, q kernels.Query) (err error) {
		b := m.newBatch(q, kernels.HostThreads(backend))
		if b.bridge, err = openBridge(backend, q.Corpus.Docs(), m.network.links[0]); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, b.Close()) }()
		if err := b.run(ctx, inference); err != nil {
			return err
		}
		b.finish()
		for d := 0; columns != nil && d < b.layers.Rows; d++ {
			for i, share := range b.layers.Row(d) {
				columns[i].Values = append(columns[i].Values, float64(share))
			}
		}
		return nil
	}
}

// batch is the Gibbs chains of some new documents. A document's draws derive from its own key.
//
// Given its prior A = links·θ and its counts n, a document's mixture is (A + n)/(ΣA + N). The
// shares of θ are Dirichlet whatever its sum, so their mean stands in for their draw.
type batch struct {
	*network
	*bridge
	query   kernels.Query
	weights weights
	walkers []*walker
	// These add up, over the samples, n/(ΣA + N), θ/(ΣA + N) and the shares of all layers, side by side.
	mixtures, fromAbove, layers *data.Dense
}

func (m *Model) newBatch(q kernels.Query, threads int) *batch {
	docs, width := q.Corpus.Docs(), 0
	b := &batch{network: m.network, query: q, weights: m.network.newWeights(docs), mixtures: &data.Dense{Rows: docs, Cols: m.Size(), Values: q.Mixtures}}
	for range threads {
		b.walkers = append(b.walkers, b.newWalker(b.weights))
	}
	for _, links := range b.links {
		width += links.Cols
	}
	clear(q.Mixtures)
	b.fromAbove, b.layers = data.NewDense(docs, b.links[0].Cols), data.NewDense(docs, width)
	return b
}

// each visits the documents in parallel.
func (b *batch) each(visit func(w *walker, d int)) {
	parallel.Ranges(len(b.walkers), b.mixtures.Rows, jobRows, func(worker, lo, hi int) {
		for d := lo; d < hi; d++ {
			visit(b.walkers[worker], d)
		}
	})
}

// run takes turns between the token kernel and the layers.
func (b *batch) run(ctx context.Context, inference kernels.Inference) (err error) {
	q := b.query
	counted, err := b.backend.NewFactor(b.factor.Shape())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, counted.Close()) }()
	tokens := kernels.Query{Corpus: q.Corpus, Keys: make([]random.Key, len(q.Keys)), Burn: startSweeps - 1, Samples: 1, DocCounts: counted, Topics: q.Topics}
	for sweep := range q.Burn + q.Samples {
		for d, key := range q.Keys {
			tokens.Keys[d] = key.At(int64(2 * sweep))
		}
		if err := cmp.Or(ctx.Err(), inference.Infer(tokens), counted.Download(b.counts)); err != nil {
			return err
		}
		b.each(func(w *walker, d int) { b.step(w, d, sweep) })
		if err := b.send(b.weights.theta[0], b.links[0]); err != nil {
			return err
		}
		tokens.Burn, tokens.DocPrior = 0, b.factor
	}
	return nil
}

// step redraws document d's weights after a sweep.
func (b *batch) step(w *walker, d, sweep int) {
	length, counts := len(b.query.Corpus.Doc(d)), b.counts.Row(d)
	if length == 0 {
		return
	}
	w.stream.Key = b.query.Keys[d].At(int64(2*sweep + 1))
	for i := 0; sweep == 0 && i < startDraws; i++ {
		w.up(d, counts, length)
		w.down(d, nil)
	}
	if w.up(d, counts, length); sweep < b.query.Burn {
		w.down(d, nil)
		return
	}
	rest := b.layers.Row(d)
	w.down(d, func(t int, shapes []float32) {
		at, scale := len(rest)-len(shapes), 1/total(shapes)
		addScaled(rest[at:], scale, shapes)
		if rest = rest[:at]; t == 0 {
			sum := total(w.theta[0].Row(d))
			addScaled(b.fromAbove.Row(d), scale*sum/(sum+float64(length)), shapes)
			addScaled(b.mixtures.Row(d), 1/(sum+float64(length)), counts)
		}
	})
}

// finish turns the sums into mixtures. An empty document gets the prior's.
func (b *batch) finish() {
	means := b.means()
	upper := slices.Concat(means[1:]...)
	b.each(func(_ *walker, d int) {
		mixture, rest := b.mixtures.Row(d), b.layers.Row(d)
		if len(b.query.Corpus.Doc(d)) == 0 {
			copy(mixture, means[0])
			copy(rest, upper)
		}
		prior := b.counts.Row(d)
		multiply(prior, b.links[0], b.fromAbove.Row(d))
		addScaled(mixture, 1, prior)
		normalise(mixture)
		for _, links := range b.links {
			normalise(rest[:links.Cols])
			rest = rest[links.Cols:]
		}
	})
}

// addScaled adds a·x to the start of y.
func addScaled(y []float32, a float64, x []float32) {
	blas32.Implementation().Saxpy(len(x), float32(a), x, 1, y, 1)
}
