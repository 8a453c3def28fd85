package svd

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/linalg"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// Where a basis would span all of a dense matrix's few columns, there is nothing
// to search for. One pass on the host forms AᵀA in float64, and another finds
// the left vectors.

const (
	maxWholeCols = 64
	// A job has up to wholeJobRows rows, in blocks that stay in cache.
	wholeJobRows, wholeBlockRows = 4096, 256
)

// spansAll reports whether the basis does.
func (it *Iteration) spansAll() bool {
	x := it.Run.Matrix().Dense
	return x != nil && it.short == kernels.ByColumns && it.width == x.Cols && x.Cols <= maxWholeCols
}

// eachBlock visits the rows of A in a job. It puts each block, which starts at row first, in block.
func (it *Iteration) eachBlock(block *linalg.Matrix, job int, visit func(first, rows int)) {
	x, u, v := it.Run.Matrix().Dense, it.Shift[kernels.ByRows], it.Shift[kernels.ByColumns]
	if u == nil {
		v = make([]float32, x.Cols)
	}
	for first, end := job*wholeJobRows, min((job+1)*wholeJobRows, x.Rows); first < end; first += wholeBlockRows {
		rows := min(wholeBlockRows, end-first)
		block.Reset(rows, x.Cols)
		for r := range rows {
			to, from, times := block.Row(r)[:len(v)], x.Row(first + r)[:len(v)], 0.0
			if u != nil {
				times = float64(u[first+r])
			}
			for j, shift := range v {
				to[j] = float64(from[j]) - times*float64(shift)
			}
		}
		visit(first, rows)
	}
}

type wholeWorker struct{ block, product linalg.Matrix }

func (it *Iteration) wholeWorkers() (workers []wholeWorker, jobs int) {
	return make([]wholeWorker, parallel.Threads(kernels.HostThreads(it.backend))), (it.Run.Matrix().Dense.Rows + wholeJobRows - 1) / wholeJobRows
}

// solveWhole sets it.squares and it.axes.
func (it *Iteration) solveWhole() (err error) {
	n, gram := it.width, make([]float64, it.width*it.width)
	workers, jobs := it.wholeWorkers()
	parallel.Ordered(len(workers), jobs, func(worker, job int) {
		w := &workers[worker]
		w.product.Reset(n, n)
		it.eachBlock(&w.block, job, func(_, _ int) { w.product.SubtractGram(&w.block) })
	}, func(worker, _ int) {
		for i := range n {
			floats.Sub(gram[i*n:][:n], workers[worker].product.Row(i))
		}
	})
	it.squares, it.axes, err = eigen(gram, n)
	return err
}

// finishWhole returns the vectors, given the axes and the axes over their singular values.
func (it *Iteration) finishWhole(toRight, toLeft *mat.Dense) (left, right *data.Dense, err error) {
	if left, err = data.NewBulkDense(it.Run.Matrix().Dense.Rows, it.k); err != nil {
		return nil, nil, err
	}
	var negated linalg.Matrix
	negated.Reset(it.width, it.k)
	right = data.NewDense(it.width, it.k)
	for i := range it.width {
		floats.ScaleTo(negated.Row(i), -1, toLeft.RawRowView(i))
		round(right.Row(i), toRight.RawRowView(i))
	}
	workers, jobs := it.wholeWorkers()
	parallel.For(len(workers), jobs, func(worker, job int) {
		w := &workers[worker]
		it.eachBlock(&w.block, job, func(first, rows int) {
			w.product.Reset(rows, it.k)
			w.product.SubtractProduct(&w.block, &negated)
			for r := range rows {
				round(left.Row(first+r), w.product.Row(r))
			}
		})
	})
	return left, right, nil
}

func round(to []float32, from []float64) {
	for j, v := range from[:len(to)] {
		to[j] = float32(v)
	}
}
