package poisson

import (
	"cmp"
	"context"
	"errors"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nonneg"
)

// Model is a fitted Poisson or negative-binomial factorisation. Components holds
// the posterior means of H, each row scaled to sum to 1.
type Model struct {
	*models.Fitted
	learned
	scales []float32
	// geometric is exp E[ln Hᵀ].
	geometric *data.Dense
}

// Load opens a file of either model that models.Save wrote.
func Load(path string) (*Model, error) {
	model, err := models.Load(path, Spec, NBSpec)
	typed, _ := model.(*Model)
	return typed, err
}

// Dispersion returns a count's variance over its mean, which is 1 for the Poisson.
func (m *Model) Dispersion() float64 { return 1 + m.Odds }

// Predict gives the counts that each row is expected to take from each component,
// so that its expected counts are Weights·Components.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	x, err := nonneg.CountsFor(ctx, m.Fitted, set, opts)
	if err != nil {
		return nil, err
	}
	w, err := m.foldIn(ctx, backend, x, m.geometric, nonneg.Unscaled(m.Components, m.scales), opts.Iterations)
	if err == nil {
		err = nonneg.ScaleWeights(w, m.scales, m.mean())
	}
	if err != nil {
		return nil, err
	}
	return nonneg.Prediction(w, nonneg.Margins(x)[nonneg.W]), nil
}

// foldIn returns the posterior means of W, given the geometric means and the means of Hᵀ.
func (m *Model) foldIn(ctx context.Context, backend kernels.Backend, x kernels.Matrix, geometric, means *data.Dense, iterations int) (*data.Dense, error) {
	prior := m.Priors[nonneg.W]
	return nonneg.FoldIn(backend, x, geometric, float32(float64(prior.Shape)/prior.Rate), func(pair *nonneg.Pair) error {
		pair.Totals[nonneg.H] = nonneg.ColumnSums(means)
		pass, rule := m.rule(pair, nonneg.W, prior)
		if err := nonneg.Repeat(ctx, cmp.Or(iterations, 100)-1, func(repeats int) error {
			_, err := pair.Update(pass, rule, repeats)
			return err
		}); err != nil {
			return err
		}
		return m.means(pair, nonneg.W, prior)
	})
}

// Score returns the mean log-likelihood of a row and the root mean squared error,
// at the posterior means. Each entry is hidden from the weights that predict it.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	x, err := nonneg.CountsFor(ctx, m.Fitted, set, models.PredictOptions{})
	if err != nil {
		return nil, err
	}
	h, sum, squares := nonneg.Unscaled(m.Components, m.scales), m.constant(x), 0.0
	if err := nonneg.EachFold(h.Rows, func(seen, hidden nonneg.Columns) error {
		w, err := m.foldIn(ctx, backend, seen.Of(x), seen.Rows(m.geometric), seen.Rows(h), 0)
		if err != nil {
			return err
		}
		varying, half, err := m.measure(backend, hidden.Of(x), nonneg.Factors{w, hidden.Rows(h)})
		sum, squares = sum+varying, squares+half
		return err
	}); err != nil {
		return nil, err
	}
	rows := float64(set.Rows())
	return append([]models.Score{
		{Name: "log_likelihood", Value: sum / rows},
		{Name: "held_out_rmse", Value: nonneg.RMSE(squares, rows*float64(h.Rows)), Minimize: true},
	}, nonneg.TopicScores(m.Components, set)...), nil
}

// measure returns the varying part of the log-likelihood, and half the squared error. It overwrites W.
func (m *Model) measure(backend kernels.Backend, x kernels.Matrix, f nonneg.Factors) (varying, squares float64, err error) {
	err = nonneg.With(backend, x, f, func(pair *nonneg.Pair) (err error) {
		if varying, err = m.varying(pair, floats.Sum(nonneg.Margins(x)[nonneg.W])); err != nil {
			return err
		}
		for i := range f[nonneg.W].Values {
			f[nonneg.W].Values[i] *= float32(m.mean())
		}
		if err = pair.Set(f); err == nil {
			squares, err = pair.HalfSquares(false)
		}
		return err
	})
	return varying, squares, err
}

const (
	scalesMember    = "scales"
	geometricMember = "geometric_means"
)

// Encode stores the priors, the dispersion and the rest of H's posterior.
func (m *Model) Encode(f *modelfile.File) {
	f.PutJSON(learnedMember, m.learned)
	modelfile.Put(f, scalesMember, m.scales)
	modelfile.PutDense(f, geometricMember, m.geometric)
}

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	m := &Model{Fitted: fitted, geometric: &data.Dense{Rows: fitted.Schema.Width, Cols: fitted.Size()}}
	var scalesErr, geometricErr error
	m.scales, scalesErr = nonneg.GetAmounts(f, scalesMember, fitted.Size())
	m.geometric.Values, geometricErr = nonneg.GetAmounts(f, geometricMember, m.geometric.Rows, m.geometric.Cols)
	if err := cmp.Or(scalesErr, geometricErr, f.GetJSON(learnedMember, &m.learned), nonneg.CheckAmounts("components", fitted.Components.Values)); err != nil {
		return nil, err
	}
	if prior := m.Priors[nonneg.W]; !(prior.Shape >= kernels.MinShape && prior.Rate > 0 && m.Odds >= 0) || (m.Odds > 0) != (fitted.Model == nbName) {
		return nil, errors.New("its prior or its dispersion is not valid")
	}
	return m, nil
}
