package nonneg

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// CheckApply checks the arguments of a Predict or a Score.
func CheckApply(ctx context.Context, m *models.Fitted, set *data.Set, opts models.PredictOptions) error {
	switch {
	case opts.TokenTopics:
		return errors.New(m.Model + " does not assign single tokens to topics")
	case opts.Iterations < 0:
		return errors.New("the number of iterations must be positive")
	case set.Rows() == 0:
		return errors.New("the input has no rows")
	}
	return errors.Join(ctx.Err(), m.CheckColumns(set))
}

// With calls use on a pair of x and the factors, and then closes it.
func With(backend kernels.Backend, x kernels.Matrix, f Factors, use func(*Pair) error) error {
	p, err := Open(backend, x, f[H].Cols)
	if err != nil {
		return err
	}
	if err = p.Set(f); err == nil {
		err = use(p)
	}
	return errors.Join(err, p.Close())
}

// FoldIn finds the rows' factor while Hᵀ stays at h. It starts with every value
// at start, and update improves it.
func FoldIn(backend kernels.Backend, x kernels.Matrix, h *data.Dense, start float32, update func(*Pair) error) (w *data.Dense, err error) {
	rows := x.Len(W)
	w = &data.Dense{Rows: rows, Cols: h.Cols, Values: slices.Repeat([]float32{start}, rows*h.Cols)}
	return w, With(backend, x, Factors{w, h}, func(p *Pair) error {
		if err := update(p); err != nil {
			return err
		}
		return p.Factors[W].Download(w)
	})
}

// Repeat makes n updates in batches, so that a cancelled context stops it.
func Repeat(ctx context.Context, n int, update func(repeats int) error) (err error) {
	const batch = 100
	for ; n > 0 && err == nil; n -= batch {
		if err = ctx.Err(); err == nil {
			err = update(min(n, batch))
		}
	}
	return err
}

// Columns is a part of a matrix's columns.
type Columns []int

// Of returns those columns of x.
func (c Columns) Of(x kernels.Matrix) kernels.Matrix {
	if x.Dense != nil {
		out := data.NewDense(x.Dense.Rows, len(c))
		for r := range out.Rows {
			from, to := x.Dense.Row(r), out.Row(r)
			for i, col := range c {
				to[i] = from[col]
			}
		}
		return kernels.Matrix{Dense: out}
	}
	places := slices.Repeat([]int{-1}, x.Sparse.Cols)
	for i, col := range c {
		places[col] = i
	}
	out := Filter(x, func(col int, _ float32) bool { return places[col] >= 0 })
	for i, col := range out.Sparse.Index {
		out.Sparse.Index[i] = uint32(places[col])
	}
	out.Sparse.Cols = len(c)
	return out
}

// Rows returns those columns' rows of Hᵀ.
func (c Columns) Rows(h *data.Dense) *data.Dense { return (&data.Set{Dense: h}).Pick(c).Dense }

// EachFold hides every fifth column in turn, so that a row is scored on entries
// that did not set its weights. Without that, more components would always score
// better. A single column cannot be hidden, and is both seen and scored.
func EachFold(cols int, score func(seen, hidden Columns) error) error {
	folds := min(5, cols)
	for fold := range folds {
		var seen, hidden Columns
		for c := range cols {
			if c%folds == fold {
				hidden = append(hidden, c)
			}
			if c%folds != fold || cols == 1 {
				seen = append(seen, c)
			}
		}
		if err := score(seen, hidden); err != nil {
			return err
		}
	}
	return nil
}

// Gram returns the Gram matrix of a factor.
func (p *Pair) Gram(f kernels.Factor) ([]float64, error) { return p.Backend.Gram(f, f) }

// HalfSquares returns ½‖X − W·H‖², over the stored entries alone where observed is set.
func (p *Pair) HalfSquares(observed bool) (float64, error) {
	direct := observed || p.Run.Matrix().Dense != nil
	loss, err := p.Run.Loss(p.Pass(W, kernels.Frobenius, direct))
	if direct || err != nil {
		return loss, err
	}
	w, errW := p.Gram(p.Factors[W])
	h, errH := p.Gram(p.Factors[H])
	if err := errors.Join(errW, errH); err != nil {
		return 0, err
	}
	for i := range w {
		loss += w[i] * h[i] / 2
	}
	return max(loss, 0), nil
}

// RMSE returns the root of the mean square, given half the sum of squares.
func RMSE(halfSquares, entries float64) float64 { return math.Sqrt(2 * halfSquares / max(entries, 1)) }
