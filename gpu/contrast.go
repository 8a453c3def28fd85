//go:build gpu

package gpu

import (
	"cmp"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// contrastThreads is about the most threads that apply a contrast.
const contrastThreads = 1 << 18

// contrastRun makes a pass as two of the factors' products, with the contrast between them.
type contrastRun struct {
	x, projections *factor
	memory         *memory
	weights, parts buffer[float32]
	slopes         buffer[float64]
}

// OpenContrast implements kernels.ContrastBackend.
func (b *Backend) OpenContrast(points kernels.Points, origin []float32) (kernels.ContrastRun, error) {
	if err := points.ValidateContrast(origin); err != nil {
		return nil, err
	}
	centred, err := data.NewBulkDense(points.Rows(), points.Cols())
	if err != nil {
		return nil, err
	}
	defer centred.Release()
	for row := range centred.Rows {
		to := centred.Row(row)
		for j, v := range points.Dense.Row(row) {
			to[j] = v - origin[j]
		}
	}
	x, err := kernels.UploadFactor(b, centred)
	if err != nil {
		return nil, err
	}
	r := &contrastRun{x: x.(*factor)}
	r.memory, err = b.allocate(needReadOnly(&r.weights, len(points.Weights)),
		needScratch(&r.parts, min(contrastThreads, r.x.rows*r.x.stride)), needScratch(&r.slopes, r.x.stride))
	if err == nil && points.Weights != nil {
		err = r.weights.upload(points.Weights)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *contrastRun) Close() error {
	return errors.Join(r.x.Close(), r.memory.free(), r.dropProjections())
}

func (r *contrastRun) dropProjections() error {
	old := r.projections
	if r.projections = nil; old == nil {
		return nil
	}
	return old.Close()
}

func (r *contrastRun) Project(out, directions *data.Dense, first int) (err error) {
	if err := kernels.ValidateProjection(out, directions, first, r.x.rows, r.x.cols); err != nil {
		return err
	}
	b := r.x.backend
	y, err := b.NewFactor(out.Cols, out.Rows)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, y.Close()) }()
	if err := b.Transform(y, r.x.part(first, first+out.Cols), directions.Transposed().Values, false); err != nil {
		return err
	}
	byRow, err := kernels.DownloadFactor(y)
	copy(out.Values, byRow.Transposed().Values)
	return err
}

func (r *contrastRun) Sums(directions *data.Dense, g kernels.Contrast) (*kernels.ContrastSums, error) {
	if err := g.Validate(directions, r.x.cols); err != nil {
		return nil, err
	}
	b, m := r.x.backend, directions.Rows
	if r.projections == nil || r.projections.cols != m {
		if err := r.dropProjections(); err != nil {
			return nil, err
		}
		y, err := b.NewFactor(r.x.rows, m)
		if err != nil {
			return nil, err
		}
		r.projections = y.(*factor)
	}
	y, sums := r.projections, &kernels.ContrastSums{Slopes: make([]float64, m)}
	if err := b.Transform(y, r.x, directions.Transposed().Values, false); err != nil {
		return nil, err
	}
	copies := min(ceilDiv(y.rows, 16), contrastThreads/y.stride)
	err := b.launch("contrast.contrast_apply", cover(copies*y.stride, matrixThreads), y.values, y.rows, y.stride, r.weights, int(g), copies, r.parts)
	if err == nil {
		err = b.launch("matrix.fold", cover(y.stride*foldLanes, matrixThreads), r.parts, y.stride, copies, nil, r.slopes)
	}
	if err == nil {
		sums.Moments, err = b.Gram(y, r.x)
	}
	if err := cmp.Or(err, r.slopes.download(sums.Slopes)); err != nil {
		return nil, err
	}
	return sums, nil
}
