//go:build gpu

package gpu

import (
	"cmp"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// As in kernels/cuda/neural.cuh, neural.cu and neural_decoder.cu.
const (
	neuralThreads     = 128
	neuralStrip       = 8
	neuralTile        = 32
	neuralTileThreads = 64
	neuralSpan        = 32
)

// The grids that give each of n items a thread, a warp, or a place in a strip.
func byThread(n int) grid { return cover(n, neuralThreads) }
func byWarp(n int) grid   { return cover(n*warpSize, neuralThreads) }
func byStrip(n int) grid  { return grid{blocks: ceilDiv(n, neuralStrip), threads: neuralThreads} }

type neuralRun struct {
	*Backend
	rows, words, capacity int
	memories              []*memory

	offsets buffer[int64]
	index   buffer[uint32]
	values  buffer[float32]
	order   buffer[int32]
	ordered int

	batch kernels.Batch
	// Once spread is set, counts has the batch as words × capacity, and lengths its rows' totals.
	spread  bool
	counts  scratch[float32]
	lengths buffer[float32]
	copies  scratch[float32] // of a deep product
}

// OpenNeural implements kernels.NeuralBackend.
func (b *Backend) OpenNeural(counts *data.Sparse, capacity int) (kernels.NeuralRun, error) {
	if err := kernels.ValidateNeural(counts, capacity); err != nil {
		return nil, err
	}
	r := &neuralRun{Backend: b, rows: counts.Rows(), words: counts.Cols, capacity: capacity}
	err := r.own(need(&r.offsets, len(counts.Offsets)), need(&r.index, len(counts.Index)), need(&r.values, len(counts.Values)),
		need(&r.order, r.rows), need(&r.lengths, capacity))
	if err == nil {
		err = cmp.Or(r.offsets.upload(counts.Offsets), r.index.upload(counts.Index), r.values.upload(counts.Values))
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// own allocates buffers that last until Close.
func (r *neuralRun) own(plan ...request) error {
	m, err := r.allocate(plan...)
	r.memories = append(r.memories, m)
	return err
}

func (r *neuralRun) Close() (err error) {
	for _, m := range append(r.memories, r.counts.memory, r.copies.memory) {
		err = errors.Join(err, m.free())
	}
	return err
}

type floatBuffer = buffer[float32]

type deviceTensor struct {
	shape  kernels.Shape
	values floatBuffer
}

func (r *neuralRun) NewTensor(shape kernels.Shape, values []float32) (kernels.Tensor, error) {
	t := &deviceTensor{shape: shape}
	err := shape.Validate(values)
	if err == nil {
		err = r.own(need(&t.values, shape.Size()))
	}
	switch {
	case err != nil:
		return nil, err
	case values == nil:
		return t, t.values.zero()
	}
	return t, t.values.upload(values)
}

func deviceValues(t kernels.Tensor) (floatBuffer, error) {
	if own, ok := t.(*deviceTensor); ok {
		return own.values, nil
	}
	return floatBuffer{}, errors.New("the tensor is not this backend's")
}

func (t *deviceTensor) Shape() kernels.Shape         { return t.shape }
func (t *deviceTensor) Memory() ([]float32, uintptr) { return nil, uintptr(t.values.address) }

func (t *deviceTensor) View(offset int, shape kernels.Shape) kernels.Tensor {
	return &deviceTensor{shape, t.values.slice(int64(offset), int64(offset+shape.Size()))}
}

func (t *deviceTensor) Upload(from []float32) error {
	if err := kernels.CheckMove(t, len(from)); err != nil {
		return err
	}
	return t.values.upload(from)
}

func (t *deviceTensor) Download(to []float32) error {
	if err := kernels.CheckMove(t, len(to)); err != nil {
		return err
	}
	return t.values.download(to)
}

func (t *deviceTensor) CopyFrom(from kernels.Tensor) error {
	values, err := deviceValues(from)
	if err := cmp.Or(err, kernels.CheckMove(t, int(values.length))); err != nil {
		return err
	}
	return t.values.copyFrom(values)
}

func (r *neuralRun) SetOrder(rows []int32) error {
	if err := kernels.ValidateOrder(rows, r.rows); err != nil {
		return err
	}
	r.ordered, r.batch = len(rows), kernels.Batch{}
	return r.order.upload(rows)
}

func (r *neuralRun) Select(batch kernels.Batch) error {
	if err := batch.Validate(r.ordered, r.capacity); err != nil {
		return err
	}
	r.batch, r.spread = batch, false
	return nil
}

// batchRows returns the batch's rows of the corpus.
func (r *neuralRun) batchRows() buffer[int32] {
	return r.order.slice(int64(r.batch.Start), int64(r.batch.Start+r.batch.Rows))
}

// spreadBatch fills counts and lengths, once for a batch. Predicting needs neither.
func (r *neuralRun) spreadBatch() error {
	if r.spread {
		return nil
	}
	counts, err := r.counts.reserve(r.Backend, r.words*r.capacity)
	if err := cmp.Or(err, counts.zero()); err != nil {
		return err
	}
	err = r.launch("neural.spread_batch", byWarp(r.batch.Rows), r.batchRows(), r.batch.Rows, r.offsets, r.index, r.values, r.capacity, counts, r.lengths)
	r.spread = err == nil
	return err
}

func (r *neuralRun) Draw(normals, masks kernels.Tensor, keep float32, key random.Key) error {
	draws, err1 := deviceValues(normals)
	kept, err2 := deviceValues(masks)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	return r.launch("neural.draw_noise", byThread(ceilDiv(int(draws.length+kept.length), 4)), draws, draws.length, kept, kept.length, keep, key)
}

func (r *neuralRun) Update(step kernels.Adam) error {
	tensors, err := step.Tensors()
	var t [5]floatBuffer
	for i := 0; i < len(tensors) && err == nil; i++ {
		t[i], err = deviceValues(tensors[i])
	}
	if err != nil {
		return err
	}
	rate, epsilon := step.Corrected()
	return r.launch("neural.adam_update", byThread(ceilDiv(int(t[0].length), 4)), t[0], t[1], t[2], t[3], t[4], t[0].length,
		float32(1-kernels.AdamFirstDecay), float32(1-kernels.AdamSecondDecay), rate, epsilon)
}

// strided is a matrix whose element (i, j) is values[i·rowStep + j·colStep].
type strided struct {
	values                       floatBuffer
	rows, cols, rowStep, colStep int
}

func unpadded(values floatBuffer, rows, cols int) strided {
	return strided{values, rows, cols, cols, 1}
}

func (m strided) transposed() strided { return strided{m.values, m.cols, m.rows, m.colStep, m.rowStep} }

// product sets c, whose rows are step apart, to a·b. A row's sums do not depend on the other rows.
func (r *neuralRun) product(c floatBuffer, step int, a, b strided) error {
	return r.productSpans(c, step, a, b, a.cols)
}

func (r *neuralRun) productSpans(c floatBuffer, step int, a, b strided, span int) error {
	g := grid{blocks: ceilDiv(a.rows, neuralTile) * ceilDiv(b.cols, neuralTile), blocksY: ceilDiv(a.cols, span), threads: neuralTileThreads}
	return r.launch("neural.strided_product", g, a.values, a.rowStep, a.colStep, b.values, b.rowStep, b.colStep, a.rows, a.cols, b.cols, span, c, step)
}

// deepProduct sets c to a·b, cutting a great depth into spans so that few tiles
// still fill a GPU. last, unless empty, is one more column of c.
func (r *neuralRun) deepProduct(c floatBuffer, a, b strided, last floatBuffer) error {
	const wantedBlocks, leastSpan = 2048, 256
	cols := b.cols + int(min(last.length, 1))
	span := max(leastSpan, ceilDiv(a.cols, ceilDiv(wantedBlocks, ceilDiv(a.rows, neuralTile)*ceilDiv(b.cols, neuralTile))))
	count, size := ceilDiv(a.cols, span), a.rows*cols
	if count == 1 && last.length == 0 {
		return r.product(c, cols, a, b)
	}
	copies, err := r.copies.reserve(r.Backend, count*size)
	if err != nil {
		return err
	}
	return cmp.Or(r.productSpans(copies, cols, a, b, span), r.launch("neural.join_spans", byThread(size), copies, count, size, cols, last, c))
}
