//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gpufit/gpufit/kernels"
)

// As in kernels/cuda/weighted.cu.
const (
	refineThreads = 256
	refineQuads   = 5
)

// warpEntries is the longest row that one warp takes. A longer one has a whole block.
const warpEntries = 512

type weightedRun struct {
	backend         *Backend
	matrix          kernels.Weighted
	memory          *memory
	offsets         buffer[int64]
	index           buffer[uint32]
	values, weights buffer[float32]
	// rows are in order of falling length, and the first long of them take a block each.
	rows buffer[int32]
	long int64
}

// OpenWeighted implements kernels.WeightedBackend.
func (b *Backend) OpenWeighted(m kernels.Weighted) (_ kernels.WeightedRun, err error) {
	if err := m.Validate(); err != nil {
		return nil, err
	}
	r, rows := &weightedRun{backend: b, matrix: m}, make([]int32, m.Rows())
	length := func(row int32) int64 { return m.Offsets[row+1] - m.Offsets[row] }
	for i := range rows {
		if rows[i] = int32(i); length(rows[i]) > warpEntries {
			r.long++
		}
	}
	slices.SortStableFunc(rows, func(x, y int32) int { return cmp.Compare(length(y), length(x)) })
	r.memory, err = b.allocate(needReadOnly(&r.offsets, len(m.Offsets)), needReadOnly(&r.index, len(m.Index)),
		needReadOnly(&r.values, len(m.Values)), needReadOnly(&r.weights, len(m.Weights)), needReadOnly(&r.rows, len(rows)))
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(r.offsets.share(m.Offsets), r.index.share(m.Index), r.values.share(m.Values), r.weights.share(m.Weights), r.rows.share(rows)); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *weightedRun) Close() error { return r.memory.free() }

func (r *weightedRun) Refine(spec kernels.Refinement) error {
	own, other, errs, err := kernels.OwnRefinement[*factor](spec, r.matrix)
	if err != nil {
		return err
	}
	width := 1
	for 4*refineQuads*width < own.stride {
		width *= 2
	}
	launch := func(rows buffer[int32], threads int) error {
		g := grid{blocks: int(rows.length), threads: threads, shared: 4 * (4 + threads/width) * (own.stride + 4)}
		return r.backend.launch("weighted.refine_rows", g, rows, r.offsets, r.index, r.values, r.weights, other.values.input(),
			own.cols, own.stride, width, spec.Steps, spec.Ridge, own.values, errs.values)
	}
	if err := launch(r.rows.slice(0, r.long), refineThreads); err != nil {
		return err
	}
	return launch(r.rows.slice(r.long, r.rows.length), warpSize)
}
