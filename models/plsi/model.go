package plsi

import (
	"cmp"
	"context"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/topic"
)

// Model is a fitted PLSI. Components holds the topics' word probabilities.
type Model struct {
	*models.Fitted
	// Alpha is the count added to each topic of a document.
	Alpha float32
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// Predict folds each document in, and gives its mixture of topics.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	x, err := nonneg.CountsFor(ctx, m.Fitted, set, opts)
	if err != nil {
		return nil, err
	}
	mixtures, err := m.foldIn(ctx, backend, x, m.Components.Transposed(), opts.Iterations)
	if err != nil {
		return nil, err
	}
	return nonneg.Prediction(mixtures, nonneg.Margins(x)[nonneg.W]), nil
}

// foldIn runs EM on the mixtures alone. words is the topics' transpose.
func (m *Model) foldIn(ctx context.Context, backend kernels.Backend, x kernels.Matrix, words *data.Dense, iterations int) (*data.Dense, error) {
	rule := kernels.Multiplicative{Prior: m.Alpha, Rate: slices.Repeat([]float32{1}, m.Size())}
	w, err := nonneg.FoldIn(backend, x, words, 1, func(p *nonneg.Pair) error {
		return nonneg.Repeat(ctx, cmp.Or(iterations, 100), func(repeats int) error {
			_, err := p.Update(p.Pass(nonneg.W, kernels.KL, false), rule, repeats)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	for d := range w.Rows {
		mixture, total := w.Row(d), 0.0
		for _, count := range mixture {
			total += float64(count)
		}
		for k, count := range mixture {
			mixture[k] = float32(float64(count) / total)
		}
	}
	return w, nil
}

// Score returns the perplexity, the NPMI on set and the diversity, all as for LDA.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	if err := nonneg.CheckApply(ctx, m.Fitted, set, models.PredictOptions{}); err != nil {
		return nil, err
	}
	corpus, err := set.Tokens()
	if err != nil {
		return nil, err
	}
	const batchValues = 1 << 23
	words := m.Components.Transposed()
	perplexity, err := eval.Perplexity(corpus, batchValues/m.Size(), func(observed *data.Corpus) (func(int, uint32) float64, error) {
		mixtures, err := m.foldIn(ctx, backend, kernels.Matrix{Sparse: (&data.Set{Corpus: observed}).Counts()}, words, 0)
		return func(doc int, word uint32) (p float64) {
			for k, share := range mixtures.Row(doc) {
				p += float64(share) * float64(words.Row(int(word))[k])
			}
			return p
		}, err
	})
	if err != nil {
		return nil, err
	}
	return topic.Scores(perplexity, m.Components, corpus), nil
}

const alphaMember = "alpha"

// Encode stores α, once for each topic as other topic models do.
func (m *Model) Encode(f *modelfile.File) {
	modelfile.Put(f, alphaMember, slices.Repeat([]float32{m.Alpha}, m.Size()))
}

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	if err := cmp.Or(nonneg.ValidateRank(fitted.Size()), nonneg.CheckAmounts("components", fitted.Components.Values)); err != nil {
		return nil, err
	}
	alpha, err := modelfile.Get[float32](f, alphaMember, fitted.Size())
	if err != nil {
		return nil, err
	}
	return models.Erase(&Model{Fitted: fitted, Alpha: alpha[0]}, kernels.ValidatePrior(alphaMember, alpha[0]))
}
