//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

// As in kernels/cuda/matrix.cu.
const (
	matrixThreads  = 256
	denseTileRows  = 128
	denseTileDepth = 16
	foldLanes      = 8
)

// scratch is a buffer that grows to the largest size asked of it.
type scratch[T raw.Number] struct {
	memory *memory
	buffer[T]
}

// reserve returns length elements of arbitrary values.
func (s *scratch[T]) reserve(b *Backend, length int) (_ buffer[T], err error) {
	if int64(length) > s.length {
		old := s.memory
		*s = scratch[T]{}
		if err := old.free(); err != nil {
			return buffer[T]{}, err
		}
		if s.memory, err = b.allocate(needScratch(&s.buffer, length)); err != nil {
			return buffer[T]{}, err
		}
	}
	return s.slice(0, int64(length)), nil
}

// factor is row-major. Each row is padded with zeros to stride values, a whole number of float4s.
type factor struct {
	backend            *Backend
	rows, cols, stride int
	memory             *memory
	values             buffer[float32]
	// Space for the calls that write this factor, and for Gram with it on the right.
	floats scratch[float32]
	sums   scratch[float64]
}

// NewFactor implements kernels.MatrixBackend.
func (b *Backend) NewFactor(rows, cols int) (_ kernels.Factor, err error) {
	if err := kernels.ValidateFactorShape(rows, cols); err != nil {
		return nil, err
	}
	f := &factor{backend: b, rows: rows, cols: cols, stride: ceilDiv(cols, 4) * 4}
	if f.memory, err = b.allocate(need(&f.values, rows*f.stride)); err != nil {
		return nil, err
	}
	if err := f.values.zero(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *factor) Shape() (rows, cols int) { return f.rows, f.cols }

// part returns the rows [lo, hi), which share the factor's memory.
func (f *factor) part(lo, hi int) *factor {
	return &factor{backend: f.backend, rows: hi - lo, cols: f.cols, stride: f.stride, values: f.values.slice(int64(lo*f.stride), int64(hi*f.stride))}
}

func (f *factor) Close() error {
	return errors.Join(f.memory.free(), f.floats.memory.free(), f.sums.memory.free())
}

// restride returns rows that are from values apart as rows that are to apart, cut or padded with zeros.
func restride[T raw.Number](values []T, from, to int) []T {
	if from == to {
		return values
	}
	moved := make([]T, len(values)/from*to)
	for r := range len(values) / from {
		copy(moved[r*to:][:to], values[r*from:][:from])
	}
	return moved
}

func (f *factor) Upload(from *data.Dense) error {
	if err := kernels.ValidateCopy(from, f.rows, f.cols); err != nil {
		return err
	}
	return f.values.upload(restride(from.Values, f.cols, f.stride))
}

func (f *factor) Download(to *data.Dense) error {
	if err := kernels.ValidateCopy(to, f.rows, f.cols); err != nil {
		return err
	}
	if f.stride == f.cols {
		return f.values.download(to.Values)
	}
	padded := make([]float32, f.values.length)
	err := f.values.download(padded)
	for r := range f.rows {
		copy(to.Row(r), padded[r*f.stride:])
	}
	return err
}

// denseOperand is the left side of a product: rows × depth, or the transpose of
// depth × rows, with step values from one stored row to the next.
type denseOperand struct {
	values            buffer[float32]
	rows, depth, step int
	transposed        bool
}

// tiles returns the kernel that multiplies a by a factor of that stride, and its number of tiles.
func (a denseOperand) tiles(stride int) (kernel string, tiles int) {
	kernel, cols := "matrix.dense", 64
	if a.transposed {
		kernel = "matrix.transposed"
	}
	if ceilDiv(stride, 32)%2 == 1 {
		cols = 32
	}
	return fmt.Sprint(kernel, cols), ceilDiv(a.rows, denseTileRows) * ceilDiv(stride, cols)
}

// multiplyDense sets one copy of c to a·right, or adds that to it, for each span of the depth.
func (b *Backend) multiplyDense(c buffer[float32], a denseOperand, span int, right buffer[float32], stride int, add bool) error {
	kernel, tiles := a.tiles(stride)
	return b.launch(kernel, grid{blocks: tiles, blocksY: ceilDiv(a.depth, span), threads: matrixThreads},
		a.values.input(), a.step, a.rows, a.depth, span, right.input(), stride, c, add)
}

// multiplyDeep sets single or twice to a·right. It cuts a great depth into spans,
// so that few tiles still fill a GPU, and adds their products up in float64.
func (b *Backend) multiplyDeep(single buffer[float32], twice buffer[float64], a denseOperand, right *factor, space *scratch[float32]) error {
	const wantedBlocks, leastSpan = 1024, 16 * denseTileDepth
	span := max(2048, ceilDiv(a.depth, wantedBlocks)) // A row's product does not depend on the number of rows.
	if _, tiles := a.tiles(right.stride); a.transposed {
		span = max(ceilDiv(a.depth, ceilDiv(wantedBlocks, tiles)), leastSpan)
	}
	count, size := ceilDiv(a.depth, span), a.rows*right.stride
	if count == 1 && twice.length == 0 {
		return b.multiplyDense(single, a, span, right.values, right.stride, false)
	}
	copies, err := space.reserve(b, count*size)
	if err == nil {
		err = b.multiplyDense(copies, a, span, right.values, right.stride, false)
	}
	if err != nil {
		return err
	}
	return b.launch("matrix.fold", cover(size*foldLanes, matrixThreads), copies, size, count, single, twice)
}

// gramOnDevice returns xᵀ·y as x.cols × y.stride, valid until the next call with y.
func (b *Backend) gramOnDevice(x, y *factor) (buffer[float64], error) {
	sums, err := y.sums.reserve(y.backend, x.cols*y.stride)
	if err != nil {
		return sums, err
	}
	return sums, y.backend.multiplyDeep(buffer[float32]{}, sums, denseOperand{x.values, x.cols, x.rows, x.stride, true}, y, &y.floats)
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
	sums, err := b.gramOnDevice(x, y)
	padded := make([]float64, sums.length)
	if err := cmp.Or(err, sums.download(padded)); err != nil {
		return nil, err
	}
	return restride(padded, y.stride, y.cols), nil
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
	right, err := to.floats.reserve(to.backend, from.cols*to.stride)
	if err := cmp.Or(err, right.upload(restride(small, to.cols, to.stride))); err != nil {
		return err
	}
	return b.multiplyDense(to.values, denseOperand{from.values, from.rows, from.cols, from.stride, false}, from.cols, right, to.stride, add)
}
