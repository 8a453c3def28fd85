package topic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

// DefaultSweeps is the number of inference sweeps over a new document. The
// first fifth is discarded and the rest averaged.
const DefaultSweeps = 50

// batchDocs is how many documents go to the backend at once: enough to fill
// it, and few enough to bound memory and to notice a cancellation.
func (t *Topics) batchDocs() int { return min(1<<16, 1<<26/t.Counts.Topics) }

// batchTokens ends a batch of long documents early. That keeps a launch short
// on a GPU with a watchdog, and a cancellation prompt.
const batchTokens = 1 << 23

// batchEnd returns the end of the batch that starts at document lo.
func (t *Topics) batchEnd(corpus *data.Corpus, lo int) int {
	last := min(lo+t.batchDocs(), corpus.Docs())
	hi, _ := slices.BinarySearch(corpus.Offsets[:last], corpus.Offsets[lo]+batchTokens)
	return hi
}

// UsualTopics returns the topic that each word most often had. Inference starts
// there: from a random start under a small α, a short document's tokens gather
// in whichever topic got ahead, and stay.
func (t *Topics) UsualTopics() []uint16 {
	if t.Start != nil {
		return t.Start
	}
	t.usualOnce.Do(func() {
		t.usual = slices.Repeat([]uint16{uint16(eval.Top(t.Priors.Doc, 1)[0])}, t.Counts.Words())
		for w := range t.usual {
			if topics, counts := t.Counts.Row(w); len(counts) > 0 {
				t.usual[w] = topics[slices.Index(counts, slices.Max(counts))]
			}
		}
	})
	return t.usual
}

// DocPrior sets each row of out to a document's own α, as kernels.Terms asks for
// it, starting with the corpus's document first.
type DocPrior func(first int, out *data.Dense)

// Applied is a set of topics with the priors of the documents that it is applied to.
type Applied struct {
	*Topics
	docPrior DocPrior
	answer   Answer
}

// Under returns the topics for a corpus whose documents have priors of their
// own. Under nil they share the fitted α.
func (t *Topics) Under(prior DocPrior) Applied { return Applied{Topics: t, docPrior: prior} }

// Answer fills a query's Mixtures and Topics under a prior that is no Dirichlet.
type Answer func(ctx context.Context, backend kernels.Backend, inference kernels.Inference, q kernels.Query) error

// By returns the topics with answer in the place of each batch's one query.
func (t *Topics) By(answer Answer) Applied { return Applied{Topics: t, answer: answer} }

// Infer is Applied.Infer under the fitted α.
func (t *Topics) Infer(ctx context.Context, backend kernels.Backend, corpus *data.Corpus, sweeps int, tokenTopics []uint16) (*data.Dense, error) {
	return t.Under(nil).Infer(ctx, backend, corpus, sweeps, tokenTopics)
}

// Predict is Applied.Predict under the fitted α.
func (t *Topics) Predict(ctx context.Context, backend kernels.Backend, corpus *data.Corpus, opts models.PredictOptions) (*models.Prediction, error) {
	return t.Under(nil).Predict(ctx, backend, corpus, opts)
}

// Perplexity is Applied.Perplexity under the fitted α.
func (t *Topics) Perplexity(ctx context.Context, backend kernels.Backend, corpus *data.Corpus, sweeps int) (float64, error) {
	return t.Under(nil).Perplexity(ctx, backend, corpus, sweeps)
}

// ask runs a query on the documents that start at first.
func (t Applied) ask(ctx context.Context, backend kernels.Backend, inference kernels.Inference, first int, q kernels.Query) (err error) {
	if t.answer != nil {
		return t.answer(ctx, backend, inference, q)
	}
	if t.docPrior != nil {
		priors := data.NewDense(q.Corpus.Docs(), t.Counts.Topics)
		t.docPrior(first, priors)
		if q.DocPrior, err = backend.NewFactor(priors.Rows, priors.Cols); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, q.DocPrior.Close()) }()
		if err := q.DocPrior.Upload(priors); err != nil {
			return err
		}
	}
	return inference.Infer(q)
}

// Infer returns the documents × topics mixtures after the given number of
// sweeps, or DefaultSweeps for 0. tokenTopics, unless nil, receives each
// token's topic. A document's result depends on its words and its prior alone.
func (t Applied) Infer(ctx context.Context, backend kernels.Backend, corpus *data.Corpus, sweeps int, tokenTopics []uint16) (*data.Dense, error) {
	burn, samples, err := splitSweeps(sweeps)
	if err != nil {
		return nil, err
	}
	inference, err := t.on(backend)
	if err != nil {
		return nil, err
	}
	given := corpus
	if t.Burst != nil {
		if corpus, err = sortDocs(given); err != nil {
			return nil, err
		}
	}
	mixtures := data.NewDense(corpus.Docs(), t.Counts.Topics)
	for lo, hi := 0, 0; lo < corpus.Docs(); lo = hi {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		hi = t.batchEnd(corpus, lo)
		var topics []uint16
		if tokenTopics != nil {
			topics = tokenTopics[corpus.Offsets[lo]:corpus.Offsets[hi]]
		}
		q := t.newQuery(corpus.Slice(lo, hi), topics)
		q.Burn, q.Samples, q.Mixtures = burn, samples, mixtures.Slice(lo, hi).Values
		if err := t.ask(ctx, backend, inference, lo, q); err != nil {
			return nil, err
		}
	}
	if tokenTopics != nil && corpus != given {
		unsortTopics(given, corpus, tokenTopics)
	}
	return mixtures, nil
}

// splitSweeps returns how many of the sweeps are discarded and how many averaged.
func splitSweeps(sweeps int) (burn, samples int, err error) {
	if sweeps < 0 {
		return 0, 0, fmt.Errorf("the number of inference sweeps must be positive, not %d", sweeps)
	}
	sweeps = cmp.Or(sweeps, DefaultSweeps)
	return sweeps / 5, sweeps - sweeps/5, nil
}

// newQuery returns the keys and first topics of some documents. topics, unless nil, holds the latter.
func (t *Topics) newQuery(docs *data.Corpus, topics []uint16) kernels.Query {
	if topics == nil {
		topics = make([]uint16, len(docs.Words))
	}
	q := kernels.Query{Corpus: docs, Keys: make([]random.Key, docs.Docs()), Terms: kernels.Terms{Burst: t.Burst}, Topics: topics}
	base, usual := random.New(0, "inference"), t.UsualTopics()
	for d := range q.Keys {
		q.Keys[d] = base.Of(docs.Doc(d))
	}
	for i, w := range docs.Words {
		topics[i] = usual[w]
	}
	return q
}

// Predict gives each document's mixture, its leading topic and its number of
// tokens. An empty document gets the prior and no leading topic.
func (t Applied) Predict(ctx context.Context, backend kernels.Backend, corpus *data.Corpus, opts models.PredictOptions) (*models.Prediction, error) {
	p := &models.Prediction{Best: make([]int32, corpus.Docs())}
	if opts.TokenTopics {
		p.TokenTopics = make([]uint16, len(corpus.Words))
	}
	var err error
	if p.Weights, err = t.Infer(ctx, backend, corpus, opts.Iterations, p.TokenTopics); err != nil {
		return nil, err
	}
	lengths := make([]float64, corpus.Docs())
	for d := range lengths {
		lengths[d], p.Best[d] = float64(len(corpus.Doc(d))), -1
		if lengths[d] > 0 {
			p.Best[d] = int32(eval.Top(p.Weights.Row(d), 1)[0])
		}
	}
	p.Columns = []models.Column{{Name: "tokens", Values: lengths}}
	return p, nil
}

// Perplexity is eval.Perplexity with mixtures from the given number of sweeps,
// or DefaultSweeps for 0.
func (t Applied) Perplexity(ctx context.Context, backend kernels.Backend, corpus *data.Corpus, sweeps int) (float64, error) {
	return t.PerplexityAs(ctx, backend, corpus, sweeps, nil)
}

// PerplexityAs is Perplexity for topics, not bursty, whose rows are not the corpus's
// words: row gives that of a word in a document. The tokens scored are those that any
// other model is scored on.
func (t Applied) PerplexityAs(ctx context.Context, backend kernels.Backend, corpus *data.Corpus, sweeps int, row func(doc int, word uint32) uint32) (float64, error) {
	done := 0
	return eval.Perplexity(corpus, t.batchDocs(), func(observed *data.Corpus) (func(int, uint32) float64, error) {
		if t.Burst != nil {
			return t.completeBursts(ctx, backend, observed, sweeps)
		}
		batch, before := t, done
		if t.docPrior != nil {
			batch.docPrior = func(first int, out *data.Dense) { t.docPrior(before+first, out) }
		}
		for d := 0; row != nil && d < observed.Docs(); d++ {
			observed.Vocabulary = t.Counts.Words()
			for i, w := range observed.Doc(d) {
				observed.Doc(d)[i] = row(before+d, w)
			}
		}
		mixtures, err := batch.Infer(ctx, backend, observed, sweeps, nil)
		if err != nil {
			return nil, err
		}
		done += observed.Docs()
		probability := t.WordProbability(mixtures)
		if row == nil {
			return probability, nil
		}
		return func(doc int, word uint32) float64 { return probability(doc, row(before+doc, word)) }, nil
	})
}

// WordProbability returns the function Σ θ[doc,k]·φ[k,word], for mixtures θ.
func (t *Topics) WordProbability(mixtures *data.Dense) func(doc int, word uint32) float64 {
	scalesOf := t.scales()
	unseen := func(doc, word int) (p float64) { // the probability of a word with no counts
		scales := scalesOf(word)
		for k, share := range mixtures.Row(doc) {
			p += float64(share) * scales[k] * t.prior(word, k)
		}
		return p
	}
	if t.Priors.Shape == nil { // and so the same for every word
		byDoc := make([]float64, mixtures.Rows)
		for d := range byDoc {
			byDoc[d] = unseen(d, 0)
		}
		unseen = func(doc, _ int) float64 { return byDoc[doc] }
	}
	return func(doc int, word uint32) float64 {
		p, mixture, scales := unseen(doc, int(word)), mixtures.Row(doc), scalesOf(int(word))
		topics, counts := t.Counts.Row(int(word))
		for i, k := range topics {
			p += float64(mixture[k]) * scales[k] * float64(counts[i])
		}
		return p
	}
}

// Scores returns a topic model's perplexity with its NPMI on corpus and its
// diversity.
func Scores(perplexity float64, components *data.Dense, corpus *data.Corpus) []models.Score {
	return []models.Score{
		{Name: "perplexity", Value: perplexity, Minimize: true},
		{Name: "npmi", Value: eval.MeanCoherence(eval.Coherence(components, corpus), components)},
		{Name: "diversity", Value: eval.Diversity(components)},
	}
}
