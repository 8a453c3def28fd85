package split

import (
	"errors"
	"io"

	"github.com/gpufit/gpufit/kernels"
)

// rowParts is a run on each span of this rank's rows of a matrix.
type rowParts[Run io.Closer] struct {
	backend *Backend
	cut     *cut
	runs    []Run
}

// openRows cuts a valid matrix, and opens a run on each span.
func openRows[Run io.Closer](b *Backend, x kernels.Matrix, open func(device kernels.Backend, part kernels.Matrix, s span) (Run, error)) (*rowParts[Run], error) {
	c := b.cutRows(x.Len(kernels.ByRows), workOf(x))
	p := &rowParts[Run]{backend: b, cut: c, runs: make([]Run, len(c.spans))}
	err := c.each(func(i int, s span) (err error) {
		var part kernels.Matrix
		if x.Dense != nil {
			part.Dense = x.Dense.Slice(s.lo, s.hi)
		} else {
			part.Sparse = x.Sparse.Slice(s.lo, s.hi)
		}
		p.runs[i], err = open(b.devices[s.device], part, s)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// workOf measures the values that precede a row.
func workOf(x kernels.Matrix) func(row int) int64 {
	if x.Sparse != nil {
		return byEntries(x.Sparse.Offsets)
	}
	return func(row int) int64 { return int64(row) * int64(x.Dense.Cols) }
}

func (p *rowParts[Run]) Close() error {
	var runs kernels.Closers
	for _, run := range p.runs {
		runs.Add(run)
	}
	return runs.Close()
}
