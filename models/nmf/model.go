package nmf

import (
	"cmp"
	"context"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nonneg"
)

// Model is a fitted factorisation. Each row of Components sums to 1, or is zero
// where the fit had no use for it.
type Model struct {
	*models.Fitted
	problem problem
	// scales turn the components back into the H that the penalties saw.
	scales []float32
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// Predict finds each row's weights under the training objective, so that the row
// is near Weights·Components. It is the one way to W, for training rows too.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	x, err := m.matrix(ctx, set, opts)
	if err != nil {
		return nil, err
	}
	w, err := m.problem.foldIn(ctx, backend, x, nonneg.Unscaled(m.Components, m.scales), opts.Iterations)
	if err == nil {
		err = nonneg.ScaleWeights(w, m.scales, m.problem.Unit)
	}
	if err != nil {
		return nil, err
	}
	return nonneg.Prediction(w, nil), nil
}

func (m *Model) matrix(ctx context.Context, set *data.Set, opts models.PredictOptions) (input, error) {
	if err := nonneg.CheckApply(ctx, m.Fitted, set, opts); err != nil {
		return input{}, err
	}
	return m.problem.matrix(set)
}

// foldIn minimises the objective over W, which is a convex problem.
func (p *problem) foldIn(ctx context.Context, backend kernels.Backend, x input, h *data.Dense, iterations int) (*data.Dense, error) {
	iterations = cmp.Or(iterations, 200)
	if p.Loss == KL || x.observed {
		return nonneg.FoldIn(backend, x.Matrix, h, 1, func(pair *nonneg.Pair) error {
			return nonneg.Repeat(ctx, iterations, func(repeats int) error {
				if x.observed {
					return p.updateObserved(pair, nonneg.W, repeats)
				}
				return pair.UpdateKL(nonneg.W, p.L1, p.L2, repeats)
			})
		})
	}
	return nonneg.FoldIn(backend, x.Matrix, h, 0, func(pair *nonneg.Pair) (err error) {
		d := kernels.Descent{Out: pair.Factors[nonneg.W], Start: pair.Factors[nonneg.W], L1: p.L1, L2: p.L2}
		if err := pair.Make(nonneg.W, &d.Targets); err != nil {
			return err
		}
		if d.Gram, err = normalEquations(pair, nonneg.W, d.Targets, pair.Factors[nonneg.H]); err != nil {
			return err
		}
		return nonneg.Repeat(ctx, iterations, func(sweeps int) error {
			d.Sweeps = sweeps
			_, err := backend.Descend(d)
			return err
		})
	})
}

// Score returns the root mean squared error on entries hidden from their row's
// weights, then that of the whole rows' fit and, under KL, its divergence per row.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	x, err := m.matrix(ctx, set, models.PredictOptions{})
	if err != nil {
		return nil, err
	}
	p, h := &m.problem, nonneg.Unscaled(m.Components, m.scales)
	hidden := 0.0
	if err := nonneg.EachFold(h.Rows, func(seen, held nonneg.Columns) error {
		w, err := p.foldIn(ctx, backend, input{seen.Of(x.Matrix), x.observed}, seen.Rows(h), 100)
		if err != nil {
			return err
		}
		squares, _, err := p.measure(backend, input{held.Of(x.Matrix), x.observed}, nonneg.Factors{w, held.Rows(h)})
		hidden += squares
		return err
	}); err != nil {
		return nil, err
	}
	w, err := p.foldIn(ctx, backend, x, h, 0)
	if err != nil {
		return nil, err
	}
	squares, loss, err := p.measure(backend, x, nonneg.Factors{w, h})
	scores := []models.Score{
		{Name: "held_out_rmse", Value: nonneg.RMSE(hidden, x.entries()) * p.Unit, Minimize: true},
		{Name: "rmse", Value: nonneg.RMSE(squares, x.entries()) * p.Unit, Minimize: true},
	}
	if p.Loss == KL {
		scores = append(scores, models.Score{Name: "divergence", Value: loss * p.Unit / float64(w.Rows), Minimize: true})
	}
	return append(scores, nonneg.TopicScores(m.Components, set)...), err
}

// measure returns half the squared error of some factors, and their loss.
func (p *problem) measure(backend kernels.Backend, x input, f nonneg.Factors) (squares, loss float64, err error) {
	err = nonneg.With(backend, x.Matrix, f, func(pair *nonneg.Pair) (err error) {
		squares, err = pair.HalfSquares(x.observed)
		if loss = squares; err == nil && p.Loss == KL {
			loss, err = p.loss(pair, x.observed)
		}
		return err
	})
	return squares, loss, err
}

const scalesMember = "scales"

// Encode stores the objective and the components' scales.
func (m *Model) Encode(f *modelfile.File) {
	f.PutJSON(name, m.problem)
	m.problem.Terms.PutWords(f)
	modelfile.Put(f, scalesMember, m.scales)
}

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	m := &Model{Fitted: fitted}
	p := &m.problem
	if err := f.GetJSON(name, p); err != nil {
		return nil, err
	}
	if objectives[p.Loss] == "" || !(p.Unit > 0 && p.L1 >= 0 && p.L2 >= 0) {
		return nil, errors.New("its loss, unit or penalties are not valid")
	}
	m.scales, err = nonneg.GetAmounts(f, scalesMember, fitted.Size())
	return models.Erase(m, cmp.Or(err, p.Terms.GetWords(f, fitted.Schema.Width), nonneg.CheckAmounts("components", fitted.Components.Values)))
}
