package cpu

import (
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// factor is row-major. Each row starts on a cache line, and is padded with
// zeros to stride values, a whole number of any instruction set's vectors.
type factor struct {
	rows, cols, stride int
	values             []float32
	threads            int // for copies
}

// NewFactor implements kernels.MatrixBackend.
func (b *Backend) NewFactor(rows, cols int) (kernels.Factor, error) {
	if err := kernels.ValidateFactorShape(rows, cols); err != nil {
		return nil, err
	}
	stride := roundUp(cols, maxLanes)
	if memory.Capped() {
		values, err := largeOrOnDisk[float32](rows * stride)
		if err != nil {
			return nil, err
		}
		return &factor{rows, cols, stride, values, b.threads}, nil
	}
	if err := memory.Check(fmt.Sprintf("%d × %d factors", rows, cols), 4*int64(rows)*int64(stride)); err != nil {
		return nil, err
	}
	return &factor{rows, cols, stride, largeSlice[float32](rows * stride), b.threads}, nil
}

func (f *factor) Shape() (rows, cols int) { return f.rows, f.cols }

func (f *factor) Close() error {
	memory.Release(f.values)
	f.values = nil
	return nil
}

// row returns row r with its padding.
func (f *factor) row(r int) []float32 { return f.values[r*f.stride:][:f.stride] }

// view leaves the padding out.
func (f *factor) view() matrix { return matrix{f.values, f.rows, f.cols, f.stride, 1} }

func (f *factor) eachRow(visit func(r int)) {
	const jobValues = 1 << 18
	parallel.Ranges(f.threads, f.rows, jobValues/f.stride, func(_, lo, hi int) {
		for r := lo; r < hi; r++ {
			visit(r)
		}
	})
}

func (f *factor) Upload(from *data.Dense) error {
	if err := kernels.ValidateCopy(from, f.rows, f.cols); err != nil {
		return err
	}
	f.eachRow(func(r int) { copy(f.row(r), from.Row(r)) })
	return nil
}

func (f *factor) Download(to *data.Dense) error {
	if err := kernels.ValidateCopy(to, f.rows, f.cols); err != nil {
		return err
	}
	f.eachRow(func(r int) { copy(to.Row(r), f.row(r)) })
	return nil
}

// asPanels returns rows [lo, hi), padding included, as the right factor of a
// product. Rows that fit one panel are one already; others are packed in space.
func (f *factor) asPanels(space *panels[float32], threads int, isa ISA, lo, hi int) *panels[float32] {
	rows := rowMajor(f.values[lo*f.stride:], hi-lo, f.stride)
	if t := floatTilings[isa]; f.stride <= t.panelWidth() {
		return &panels[float32]{t, rows.rows, rows.cols, rows.values}
	}
	space.packOn(threads, isa, rows)
	return space
}

// Gram implements kernels.MatrixBackend.
func (b *Backend) Gram(left, right kernels.Factor) ([]float64, error) {
	x, y, err := kernels.Own[*factor](left, right)
	if err == nil {
		err = kernels.ValidateGram(x, y)
	}
	if err != nil {
		return nil, err
	}
	sums := b.sumProducts(x.view(), y, x == y)
	for i := 0; x == y && i < x.cols; i++ {
		for j := range i {
			sums[i*x.cols+j] = sums[j*x.cols+i]
		}
	}
	return sums, nil
}

// sumProducts returns xᵀ·y or, with upper, at least its upper triangle. A job
// sums its rows in float32, and the jobs are added in float64.
func (b *Backend) sumProducts(x matrix, y *factor, upper bool) []float64 {
	const jobRows = 8 * blockDepth
	total := make([]float64, x.cols*y.cols)
	workers := make([]struct {
		space panels[float32]
		sums  []float32
	}, b.threads)
	parallel.Ordered(b.threads, (x.rows+jobRows-1)/jobRows, func(worker, job int) {
		w, first := &workers[worker], job*jobRows
		w.sums = resizeAligned(w.sums, x.cols*y.stride)
		// Few rows at a time stay in cache while their columns are read in turn.
		step := min(max(1<<16/x.rowStep, 32), blockDepth)
		for lo, end := first, min(first+jobRows, x.rows); lo < end; lo += step {
			hi := min(lo+step, end)
			p, left := y.asPanels(&w.space, 1, b.isa, lo, hi), x.sliceRows(lo, hi).transposed()
			for column := 0; column < p.cols; column += p.panelWidth() {
				words, width := p.panel(column)
				if upper {
					left.rows = min(column+width, x.cols)
				}
				(&panels[float32]{p.tiling, p.depth, width, words}).multiply(w.sums[column:], y.stride, left, lo > first)
			}
		}
	}, func(worker, _ int) {
		for i := range x.cols {
			row := total[i*y.cols:][:y.cols]
			for j, v := range workers[worker].sums[i*y.stride:][:y.cols] {
				row[j] += float64(v)
			}
		}
	})
	return total
}

// Transform implements kernels.MatrixBackend.
func (b *Backend) Transform(out, a kernels.Factor, small []float32, add bool) error {
	to, from, err := kernels.Own[*factor](out, a)
	if err == nil {
		err = kernels.ValidateTransform(to, from, small)
	}
	if err != nil {
		return err
	}
	var p panels[float32]
	p.pack(b.isa, rowMajor(small, from.cols, to.cols))
	p.cols = p.paddedCols() // The zeros land in out's padding.
	b.multiplyInto(to, from.view(), &p, add)
	return nil
}

// multiplyInto sets out to a·p, or adds that to it.
func (b *Backend) multiplyInto(out *factor, a matrix, p *panels[float32], add bool) {
	const jobWork, cachedWords = 1 << 22, 1 << 17
	// While the right factor stays in cache, reading a few rows from end to end streams them best.
	step := a.rows
	if a.colStep == 1 && p.depth > blockDepth && len(p.words) <= cachedWords {
		step = tileRows
	}
	parallel.Ranges(b.threads, a.rows, roundUp(max(jobWork/(p.depth*p.cols), 1), blockRows), func(_, lo, hi int) {
		for ; lo < hi; lo += step {
			p.multiply(out.values[lo*out.stride:], out.stride, a.sliceRows(lo, min(lo+step, hi)), add)
		}
	})
}
