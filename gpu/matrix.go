//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// segmentEntries is the most entries that one warp takes, so that a common
// word's or a popular item's row does not hold up a pass.
const segmentEntries = 1024

type matrixRun struct {
	backend *Backend
	matrix  kernels.Matrix
	memory  *memory
	dense   buffer[float32] // row-major, unpadded
	sides   [2]sparseSide
	parts   scratch[float32]
}

// sparseSide is a sparse matrix, or its transpose, as compressed rows.
type sparseSide struct {
	offsets buffer[int64]
	index   buffer[uint32]
	values  buffer[float32]

	// Segment s is the entries from starts[s] to starts[s+1]. It is all of row
	// targets[s] or, where that is negative, part number ^targets[s]. Row
	// longRows[i] is cut into the parts from firstParts[i] to firstParts[i+1].
	starts                        buffer[int64]
	targets, longRows, firstParts buffer[int32]
	parts                         int
}

// plan lists the memory for x, and returns what then fills it.
func (s *sparseSide) plan(x *data.Sparse) (plan []request, upload func() error) {
	starts, targets := make([]int64, 0, len(x.Offsets)), make([]int32, 0, x.Rows())
	longRows, firstParts := []int32{}, []int32{0}
	for row := range int32(x.Rows()) {
		begin, end := x.Offsets[row], x.Offsets[row+1]
		if end-begin <= segmentEntries {
			starts, targets = append(starts, begin), append(targets, row)
			continue
		}
		for ; begin < end; begin += segmentEntries {
			starts, targets = append(starts, begin), append(targets, ^int32(s.parts))
			s.parts++
		}
		longRows, firstParts = append(longRows, row), append(firstParts, int32(s.parts))
	}
	starts = append(starts, int64(len(x.Index)))
	plan = []request{needReadOnly(&s.offsets, len(x.Offsets)), needReadOnly(&s.index, len(x.Index)), needReadOnly(&s.values, len(x.Values)),
		needReadOnly(&s.starts, len(starts)), needReadOnly(&s.targets, len(targets)), needReadOnly(&s.longRows, len(longRows)), needReadOnly(&s.firstParts, len(firstParts))}
	return plan, func() error {
		return cmp.Or(s.offsets.share(x.Offsets), s.index.share(x.Index), s.values.share(x.Values),
			s.starts.share(starts), s.targets.share(targets), s.longRows.share(longRows), s.firstParts.share(firstParts))
	}
}

// joinParts sets each long row of out to the sum of its parts. Both have rows of stride values.
func (s *sparseSide) joinParts(b *Backend, out, parts buffer[float32], stride int) error {
	count := int(s.longRows.length)
	return b.launch("matrix.join", cover(count*stride, matrixThreads), s.longRows, s.firstParts, count, stride, parts, out)
}

// OpenMatrix implements kernels.MatrixBackend.
func (b *Backend) OpenMatrix(m kernels.Matrix) (_ kernels.MatrixRun, err error) {
	if err := m.Validate(); err != nil {
		return nil, err
	}
	r := &matrixRun{backend: b, matrix: m}
	plan, upload := []request{needReadOnly(&r.dense, len(m.Values()))}, func() error { return r.dense.share(m.Values()) }
	if m.Sparse != nil {
		rows, uploadRows := r.sides[kernels.ByRows].plan(m.Sparse)
		columns, uploadColumns := r.sides[kernels.ByColumns].plan(m.Sparse.Transposed())
		plan, upload = slices.Concat(rows, columns), func() error { return cmp.Or(uploadRows(), uploadColumns()) }
	}
	if r.memory, err = b.allocate(plan...); err != nil {
		return nil, err
	}
	if err := upload(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *matrixRun) Matrix() kernels.Matrix { return r.matrix }
func (r *matrixRun) Close() error           { return errors.Join(r.memory.free(), r.parts.memory.free()) }

func (r *matrixRun) Multiply(side kernels.Side, out, by kernels.Factor) error {
	to, from, err := kernels.Own[*factor](out, by)
	if err == nil {
		err = r.matrix.ValidateFactors(side, to, from)
	}
	if err != nil {
		return err
	}
	b, s := r.backend, &r.sides[side]
	if x := r.matrix.Dense; x != nil {
		return b.multiplyDeep(to.values, buffer[float64]{}, denseOperand{r.dense, to.rows, from.rows, x.Cols, side == kernels.ByColumns}, from, &r.parts)
	}
	parts, err := r.parts.reserve(b, s.parts*to.stride)
	if err != nil {
		return err
	}
	g := cover(s.targets.length*warpSize, matrixThreads)
	g.blocksY = ceilDiv(to.stride, 4*warpSize)
	if err := b.launch("matrix.sparse", g, s.starts, s.targets, s.targets.length, s.index, s.values, from.values.input(), to.stride, to.values, parts); err != nil {
		return err
	}
	return s.joinParts(b, to.values, parts, to.stride)
}
