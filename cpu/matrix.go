package cpu

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

type matrixRun struct {
	backend *Backend
	matrix  kernels.Matrix
	// By side, and made on first use.
	sides  [2]*data.Sparse
	bounds [2][]int
	packed panels[float32]
}

// OpenMatrix implements kernels.MatrixBackend.
func (b *Backend) OpenMatrix(m kernels.Matrix) (kernels.MatrixRun, error) {
	if err := m.Validate(); err != nil {
		return nil, err
	}
	return &matrixRun{backend: b, matrix: m, sides: [2]*data.Sparse{kernels.ByRows: m.Sparse}}, nil
}

func (r *matrixRun) Matrix() kernels.Matrix { return r.matrix }
func (r *matrixRun) Close() error           { return nil }

// sparse returns a sparse matrix or its transpose.
func (r *matrixRun) sparse(side kernels.Side) *data.Sparse {
	if r.sides[side] == nil {
		r.sides[side] = r.matrix.Sparse.Transposed()
	}
	return r.sides[side]
}

// dense returns a dense matrix or its transpose, without copying it.
func (r *matrixRun) dense(side kernels.Side) matrix {
	x := rowMajor(r.matrix.Dense.Values, r.matrix.Dense.Rows, r.matrix.Dense.Cols)
	if side == kernels.ByColumns {
		return x.transposed()
	}
	return x
}

// jobs cuts the rows of sparse(side) into even amounts of work, whatever the
// number of threads. Job i is rows jobs[i] to jobs[i+1]-1.
func (r *matrixRun) jobs(side kernels.Side) []int {
	const jobEntries, rowCost = 1 << 13, 8
	if r.bounds[side] == nil {
		x, bounds := r.sparse(side), []int{0}
		for row := 1; row <= x.Rows(); row++ {
			first := bounds[len(bounds)-1]
			if row == x.Rows() || x.Offsets[row]-x.Offsets[first]+int64(row-first)*rowCost >= jobEntries {
				bounds = append(bounds, row)
			}
		}
		r.bounds[side] = bounds
	}
	return r.bounds[side]
}

func (r *matrixRun) Multiply(side kernels.Side, out, by kernels.Factor) error {
	to, from, err := kernels.Own[*factor](out, by)
	if err == nil {
		err = r.matrix.ValidateFactors(side, to, from)
	}
	b := r.backend
	switch {
	case err != nil:
		return err
	case r.matrix.Sparse != nil:
		r.multiplySparse(side, to, from.asPanels(&r.packed, b.threads, b.isa, 0, from.rows))
	case side == kernels.ByColumns && from.rows >= 4*to.rows:
		// A tall matrix has too few columns to share out, so its rows are.
		for i, sum := range b.sumProducts(r.dense(kernels.ByRows), from, false) {
			to.values[i/to.cols*to.stride+i%to.cols] = float32(sum)
		}
	default:
		b.multiplyInto(to, r.dense(side), from.asPanels(&r.packed, b.threads, b.isa, 0, from.rows), false)
	}
	return nil
}

// multiplySparse goes through the matrix once for each panel, which is so more often in cache.
func (r *matrixRun) multiplySparse(side kernels.Side, out *factor, p *panels[float32]) {
	x, jobs := r.sparse(side), r.jobs(side)
	for first := 0; first < p.cols; first += p.panelWidth() {
		panel, width := p.panel(first)
		dots := kmeansISAs[r.backend.isa].sparseDots[width/p.lanes-1]
		parallel.For(r.backend.threads, len(jobs)-1, func(_, job int) {
			for row := jobs[job]; row < jobs[job+1]; row++ {
				index, values := x.Row(row)
				dots(out.row(row)[first:], index, values, panel)
			}
		})
	}
}
