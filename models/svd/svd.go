// Package svd finds a matrix's leading singular values and vectors by
// randomised subspace iteration (Halko, Martinsson and Tropp 2011).
//
// It departs from the paper in three ways. The basis is kept on the matrix's
// shorter side, and only it is orthonormalised. Plain powers of AᵀA give way to
// a Chebyshev recurrence that damps everything below the least Ritz value, which
// takes about the square root of the steps on a flat spectrum. And the steps go
// on until the singular values settle. A dense matrix with no more columns than
// the basis, and at most 64, is solved directly from AᵀA in float64.
package svd

import (
	"context"
	"errors"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// Result is a truncated decomposition, A ≈ Left · diag(Values) · Rightᵀ.
type Result struct {
	// Values descend. Past the rank of A they are 0, and so are their vectors.
	Values []float64
	// Left is rows × k and Right is columns × k. In each column of Right, the
	// entry that is largest in size is positive.
	Left, Right *data.Dense
}

// Release ends the life of the vectors, which may lie in scratch files.
func (r *Result) Release() {
	r.Left.Release()
	r.Right.Release()
}

// Top returns the k leading singular triplets of a run's matrix, well enough to
// start another method from: the squared values to about one part in a hundred.
func Top(ctx context.Context, backend kernels.Backend, run kernels.MatrixRun, k int, key random.Key) (_ *Result, err error) {
	const maxSteps, tolerance = 8, 1e-2
	it, err := NewIteration(backend, Operator{Run: run, Norm: math.Sqrt(kernels.SquaredNorm(run.Matrix().Values()))}, k)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, it.Close()) }()
	err = it.Start(key)
	for step, change := 0, math.Inf(1); err == nil && step < maxSteps && change > tolerance; step++ {
		if err = ctx.Err(); err == nil {
			change, err = it.Step()
		}
	}
	if err != nil {
		return nil, err
	}
	return it.Finish()
}

// FixSigns turns each pair of vectors so that the right one's largest entry is
// positive. Among entries that differ by mere rounding, the first counts.
func (r *Result) FixSigns() {
	const margin = 1 + 1e-4
	leading := make([]float32, len(r.Values))
	for c := range r.Right.Rows {
		for k, v := range r.Right.Row(c) {
			if v*v > margin*leading[k]*leading[k] {
				leading[k] = v
			}
		}
	}
	for k, v := range leading {
		leading[k] = float32(math.Copysign(1, float64(v)))
	}
	for _, m := range []*data.Dense{r.Left, r.Right} {
		for i := range m.Rows {
			row := m.Row(i)
			for k, sign := range leading {
				row[k] = row[k]*sign + 0 // Adding 0 clears the sign of a zero.
			}
		}
	}
}
