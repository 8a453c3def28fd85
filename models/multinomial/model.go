package multinomial

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/mixture"
)

// Model is a fitted mixture. Components holds each cluster's word probabilities.
// Its fields are for reading.
type Model struct {
	*models.Fitted
	// Weights sum to 1.
	Weights []float64
	// Chain is empty unless the method was Gibbs.
	mixture.Chain
	WeightPrior mixture.WeightPrior
	Beta        float64

	kernel *kernels.Multinomials
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

func multinomials(weights []float64, probabilities *data.Dense) *kernels.Multinomials {
	m := &kernels.Multinomials{Bias: mixture.Logs(weights), LogProbabilities: make([]float32, len(probabilities.Values))}
	for i, p := range probabilities.Values {
		m.LogProbabilities[i] = float32(math.Log(float64(p)))
	}
	return m
}

func (m *Model) open(ctx context.Context, backend kernels.Backend, set *data.Set) (kernels.MixtureRun[*kernels.Multinomials], *data.Sparse, error) {
	if err := errors.Join(ctx.Err(), m.CheckColumns(set)); err != nil {
		return nil, nil, err
	}
	counts := set.Counts()
	run, err := open(backend, counts, set.Weights, m.Size())
	return run, counts, err
}

// Predict gives each document's likeliest cluster, its responsibilities and the
// columns "log_density" and "tokens". An empty document has the cluster -1, and
// the weights as its responsibilities.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	run, counts, err := m.open(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	p, err := mixture.Predict(run, m.kernel, set.Rows(), m.Size(), opts)
	if err != nil {
		return nil, err
	}
	tokens := lengths(counts)
	for r, n := range tokens {
		if n == 0 {
			p.Best[r], p.Columns[0].Values[r] = -1, 0
		}
	}
	p.Columns = append(p.Columns, models.Column{Name: "tokens", Values: tokens})
	return p, nil
}

// Score returns the mean log-likelihood of a document and, where the counts are
// whole and some document has two words, the perplexity that topic models have.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	run, _, err := m.open(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	scores, err := mixture.LogLikelihood(run, m.kernel, set)
	if err != nil {
		return nil, err
	}
	corpus, fractional := set.Tokens()
	if fractional != nil {
		return scores, nil
	}
	perplexity, err := m.perplexity(ctx, backend, corpus)
	if errors.Is(err, eval.ErrNothingToScore) {
		return scores, nil
	}
	return append(scores, models.Score{Name: "perplexity", Value: perplexity, Minimize: true}), err
}

func (m *Model) perplexity(ctx context.Context, backend kernels.Backend, corpus *data.Corpus) (float64, error) {
	const batchValues = 1 << 22
	return eval.Perplexity(corpus, batchValues/m.Size(), func(observed *data.Corpus) (func(int, uint32) float64, error) {
		p, err := m.Predict(ctx, backend, &data.Set{Corpus: observed}, models.PredictOptions{})
		return func(doc int, word uint32) (sum float64) {
			for k, r := range p.Weights.Row(doc) {
				if r > 0 {
					sum += float64(r) * float64(m.Components.Row(k)[word])
				}
			}
			return sum
		}, err
	})
}

// TrainingScores returns AIC, BIC and an estimate of the log evidence.
func (m *Model) TrainingScores(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	run, _, err := m.open(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	stats, err := mixture.Once(run, m.kernel, kernels.MixturePass{})
	if err != nil {
		return nil, err
	}
	marginal := prior{m.WeightPrior, m.Beta, kernels.HostThreads(backend)}.logMarginal(stats)
	return mixture.Criteria(stats, len(m.Components.Values)-1, m.WeightPrior, marginal), nil
}

// SameCluster implements mixture.Pairer.
func (m *Model) SameCluster(ctx context.Context, backend kernels.Backend, set *data.Set) (*data.Dense, error) {
	if err := m.CheckPairs(set.Rows()); err != nil {
		return nil, err
	}
	run, _, err := m.open(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	return mixture.SameCluster(ctx, &m.Chain, run, set.Rows(), func(bias []float64, values []float32) *kernels.Multinomials {
		return &kernels.Multinomials{Bias: bias, LogProbabilities: values}
	})
}

const betaMember = "beta"

// Encode stores the weights, the priors and a sampler's draws.
func (m *Model) Encode(f *modelfile.File) {
	mixture.EncodeWeights(f, m.Weights, m.WeightPrior)
	f.PutJSON(betaMember, m.Beta)
	m.EncodeChain(f, "")
}

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	m := &Model{Fitted: fitted}
	m.Weights, m.WeightPrior, err = mixture.DecodeWeights(f, m.Size())
	if err := errors.Join(err, f.GetJSON(betaMember, &m.Beta), m.DecodeChain(f, "", func(k int) int { return k * m.Schema.Width })); err != nil {
		return nil, err
	}
	if p := m.Components.Values; slices.Min(p) <= 0 || slices.Max(p) > 1 {
		return nil, errors.New("its word probabilities are not all above 0 and at most 1")
	}
	if err := errors.Join(kernels.ValidatePrior("beta", float32(m.Beta)), m.CheckClusters(m.Size())); err != nil {
		return nil, err
	}
	m.kernel = multinomials(m.Weights, m.Components)
	return m, nil
}
