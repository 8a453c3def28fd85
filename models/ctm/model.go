package ctm

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/wishart"
)

// Prior is the fitted distribution of a document's logits.
type Prior struct {
	// Mean is μ, and Covariance is Σ, row-major.
	Mean, Covariance []float64
	// Mixture is the training documents' mean of softmax(η). An empty document gets it.
	Mixture []float64
}

// Model is a fitted correlated topic model. Its fields must not change.
type Model struct {
	*models.Fitted
	Prior

	topics       *topic.Model
	conditionals *kernels.NormalPrior
}

func newModel(topics *topic.Model, prior Prior) (*Model, error) {
	k := topics.Size()
	var cholesky mat.Cholesky
	var precision mat.SymDense
	if !cholesky.Factorize(mat.NewSymDense(k, prior.Covariance)) || cholesky.InverseTo(&precision) != nil {
		return nil, wishart.ErrNotPositive
	}
	if !(slices.Min(prior.Mixture) >= 0 && math.Abs(floats.Sum(prior.Mixture)-1) < 1e-3) {
		return nil, errors.New("the mean mixture is not a distribution")
	}
	conditionals := kernels.NewNormalPrior(prior.Mean, mat.DenseCopyOf(&precision).RawMatrix().Data)
	return &Model{topics.Fitted, prior, topics, conditionals}, conditionals.Validate(k)
}

// Release frees the copies of the topics that inference keeps on backends.
func (m *Model) Release() error { return m.topics.Release() }

// Encode stores the counts and the priors.
func (m *Model) Encode(f *modelfile.File) {
	m.topics.Encode(f)
	m.encode(f)
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	topics, topicsErr := topic.DecodeModel(fitted, f)
	prior, err := decodePrior(f, fitted.Size())
	if err := errors.Join(topicsErr, err); err != nil {
		return nil, err
	}
	return models.Erase(newModel(topics, prior))
}

func (p Prior) encode(f *modelfile.File) {
	modelfile.Put(f, "mean", p.Mean)
	modelfile.Put(f, "covariance", p.Covariance, len(p.Mean), len(p.Mean))
	modelfile.Put(f, "mean_mixture", p.Mixture)
}

func decodePrior(f *modelfile.File, topics int) (p Prior, _ error) {
	var errs [3]error
	p.Mean, errs[0] = modelfile.Get[float64](f, "mean", topics)
	p.Covariance, errs[1] = modelfile.Get[float64](f, "covariance", topics, topics)
	p.Mixture, errs[2] = modelfile.Get[float64](f, "mean_mixture", topics)
	return p, errors.Join(errs[:]...)
}
