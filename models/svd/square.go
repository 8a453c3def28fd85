package svd

import (
	"cmp"
	"errors"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// A tall, dense A with few enough columns is multiplied by itself once, for the
// price of up to four steps. The steps then cost next to nothing.

// apply sets it.spare to C·basis.
func (it *Iteration) apply() error {
	// Rounding in the formed C hides eigenvalues this far below the first.
	const hidden = 1e-5
	if it.square != nil && it.ritz[it.k-1] >= hidden*it.ritz[0] {
		return it.square.Multiply(kernels.ByRows, it.spare, it.basis)
	}
	return cmp.Or(it.multiply(it.short.Other(), it.long, it.basis), it.multiply(it.short, it.spare, it.long))
}

// formSquare sets it.square to AᵀA, where that pays.
func (it *Iteration) formSquare() (err error) {
	x := it.Run.Matrix().Dense
	if x == nil || x.Rows < 4*x.Cols || x.Cols <= it.width || x.Cols > min(16*it.width, kernels.MaxRank) {
		return nil
	}
	const blockRows = 12288
	blocks := (x.Rows + blockRows - 1) / blockRows
	block, sums := data.NewDense((x.Rows+blocks-1)/blocks, x.Cols), make([]float64, x.Cols*x.Cols)
	f, err := it.backend.NewFactor(block.Rows, block.Cols)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	for first := 0; first < x.Rows; first += block.Rows {
		it.copyRows(block, x, first)
		if err := f.Upload(block); err != nil {
			return err
		}
		gram, err := it.backend.Gram(f, f)
		if err != nil {
			return err
		}
		floats.Add(sums, gram)
	}
	square := data.NewDense(x.Cols, x.Cols)
	for i, v := range sums {
		square.Values[i] = float32(v)
	}
	it.square, err = it.backend.OpenMatrix(kernels.Matrix{Dense: square})
	return err
}

// copyRows fills block with the rows of A from first on, and with zeros past its end.
func (it *Iteration) copyRows(block, x *data.Dense, first int) {
	u, v := it.Shift[kernels.ByRows], it.Shift[kernels.ByColumns]
	parallel.Ranges(kernels.HostThreads(it.backend), block.Rows, 512, func(_, lo, hi int) {
		for r := lo; r < hi; r++ {
			to := block.Row(r)
			if first+r >= x.Rows {
				clear(to)
			} else if copy(to, x.Row(first+r)); u != nil {
				blas32.Axpy(-u[first+r], blas32.Vector{N: len(v), Inc: 1, Data: v}, blas32.Vector{N: len(to), Inc: 1, Data: to})
			}
		}
	})
}
