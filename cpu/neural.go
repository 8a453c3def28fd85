package cpu

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/layer"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

type neuralRun struct {
	*Backend
	*layer.Routines
	counts   *data.Sparse
	capacity int
	order    []int32
	batch    kernels.Batch
	entries  batchEntries
	// zeros and ones are as long as any row that a layer works on.
	zeros, ones []float32
}

// OpenNeural implements kernels.NeuralBackend.
func (b *Backend) OpenNeural(counts *data.Sparse, capacity int) (kernels.NeuralRun, error) {
	if err := kernels.ValidateNeural(counts, capacity); err != nil {
		return nil, err
	}
	return &neuralRun{Backend: b, Routines: layer.Sets[string(b.isa)], counts: counts, capacity: capacity}, nil
}

type hostTensor struct {
	shape  kernels.Shape
	values []float32
}

// networkFloats returns zeros, or an error where they do not fit in memory.
func networkFloats(rows, cols int) ([]float32, error) {
	if bytes := 4 * int64(rows) * int64(cols); bytes >= hugePage {
		if err := memory.Check(fmt.Sprintf("the network's %d × %d values", rows, cols), bytes); err != nil {
			return nil, err
		}
	}
	return largeSlice[float32](rows * cols), nil
}

func (r *neuralRun) NewTensor(shape kernels.Shape, values []float32) (_ kernels.Tensor, err error) {
	if err = shape.Validate(values); err == nil && values == nil {
		values, err = networkFloats(shape.Rows, shape.Cols)
	}
	if err != nil {
		return nil, err
	}
	return &hostTensor{shape, values}, nil
}

func hostValues(t kernels.Tensor) ([]float32, error) {
	if own, ok := t.(*hostTensor); ok {
		return own.values, nil
	}
	return nil, errors.New("the tensor is not this backend's")
}

func (t *hostTensor) Shape() kernels.Shape         { return t.shape }
func (t *hostTensor) Memory() ([]float32, uintptr) { return t.values, 0 }

func (t *hostTensor) View(offset int, shape kernels.Shape) kernels.Tensor {
	return &hostTensor{shape, slices.Clip(t.values)[offset : offset+shape.Size()]}
}

func (t *hostTensor) move(to, from []float32, length int) error {
	err := kernels.CheckMove(t, length)
	if err == nil {
		copy(to, from)
	}
	return err
}

func (t *hostTensor) Upload(from []float32) error { return t.move(t.values, from, len(from)) }
func (t *hostTensor) Download(to []float32) error { return t.move(to, t.values, len(to)) }

func (t *hostTensor) CopyFrom(from kernels.Tensor) error {
	values, err := hostValues(from)
	if err != nil {
		return err
	}
	return t.Upload(values)
}

func (r *neuralRun) NewLayer(spec kernels.LayerSpec, inputs []kernels.Shape) (kernels.Layer, error) {
	sig, err := spec.Signature(inputs, r.capacity, r.counts.Cols)
	if err != nil {
		return nil, err
	}
	cols := inputs[0].Cols
	if n := max(cols, r.capacity); n > len(r.ones) {
		r.zeros, r.ones = make([]float32, n), slices.Repeat([]float32{1}, n)
	}
	var passes kernels.Passes[[]float32]
	switch spec.Kind {
	case kernels.EmbedLayer:
		passes = &embedLayer{r, cols}
	case kernels.DenseLayer, kernels.ProductLayer:
		passes = &denseLayer{neuralRun: r, whole: spec.Kind == kernels.ProductLayer, left: inputs[0], cols: sig.Output.Cols}
	case kernels.ActivateLayer:
		passes = &activateLayer{r, data.NewDense(r.capacity, cols)}
	case kernels.NormalizeLayer:
		passes = &normalizeLayer{r, data.NewDense(r.capacity, cols), data.NewDense(3, cols)}
	case kernels.LatentLayer:
		passes = &latentLayer{r, spec, data.NewDense(r.capacity, cols/2), data.NewDense(r.capacity, cols/2)}
	case kernels.MultinomialLayer, kernels.NegativeBinomialLayer:
		passes, err = newDecoderLayer(r, cols-1, spec.Kind == kernels.NegativeBinomialLayer)
	case kernels.AdmixtureLayer:
		passes, err = newAdmixtureLayer(r, cols-1)
	}
	if err != nil {
		return nil, err
	}
	return kernels.CheckedLayer(sig, &r.batch, hostValues, passes), nil
}

func (r *neuralRun) SetOrder(rows []int32) error {
	if err := kernels.ValidateOrder(rows, r.counts.Rows()); err != nil {
		return err
	}
	r.order, r.batch = append(r.order[:0], rows...), kernels.Batch{}
	return nil
}

func (r *neuralRun) Select(batch kernels.Batch) error {
	if err := batch.Validate(len(r.order), r.capacity); err != nil {
		return err
	}
	r.batch = batch
	r.entries.fill(r.counts, r.order[batch.Start:][:batch.Rows])
	return nil
}

func (r *neuralRun) Draw(normals, masks kernels.Tensor, keep float32, key random.Key) error {
	draws, err1 := hostValues(normals)
	kept, err2 := hostValues(masks)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	const jobDraws = 2048
	parallel.For(r.threads, 1+(len(draws)+jobDraws-1)/jobDraws, func(_, job int) {
		if job == 0 {
			drawMasks(kept, keep, key)
			return
		}
		for i := (job - 1) * jobDraws; i < min(job*jobDraws, len(draws)); i++ {
			draws[i] = kernels.NormalDraw(key, i)
		}
	})
	return nil
}

// drawMasks is kernels.MaskDraw, four places to a number. The borrow of a subtraction picks the value.
func drawMasks(masks []float32, keep float32, key random.Key) {
	limit, scale := uint32(keep*(1<<16)), math.Float32bits(1/keep)
	stream, bits := random.Stream{Key: key.At(1)}, uint64(0)
	for i := range masks {
		if bits >>= 16; i%4 == 0 {
			bits = stream.Uint64()
		}
		masks[i] = math.Float32frombits(scale & ((uint32(uint16(bits)) - limit) >> 31 * math.MaxUint32))
	}
}

func (r *neuralRun) Update(step kernels.Adam) error {
	tensors, err := step.Tensors()
	var t [5][]float32
	for i := 0; i < len(tensors) && err == nil; i++ {
		t[i], err = hostValues(tensors[i])
	}
	if err != nil {
		return err
	}
	const jobValues = 1 << 14
	rate, epsilon := step.Corrected()
	parallel.Ranges(r.threads, len(t[0]), jobValues, func(_, lo, hi int) {
		gradient := t[1][lo:hi]
		if step.Mask != nil {
			for i, m := range t[4][lo:hi] {
				gradient[i] *= m
			}
		}
		r.Adam(t[0][lo:hi], gradient, t[2][lo:hi], t[3][lo:hi], rate, epsilon)
	})
	return nil
}

func (r *neuralRun) Close() error { return nil }

// add adds x to sums.
func (r *neuralRun) add(sums, x []float32) { r.Combine(sums, sums, x, 1, 1, 0) }

// batchEntries is a batch's counts by row and, once byWord has been called, by word.
type batchEntries struct {
	rows    data.Sparse
	inputs  []float32 // ln(1 + count), beside rows.Values
	lengths []float32

	// Word w has the entries [starts[w], starts[w+1]) of the three other slices,
	// which hold a row of the batch, a place in rows.Values, and the values that word returns.
	transposed bool
	starts     []int
	docs       []uint32
	places     []int
	weights    []float32
}

var smallLog1p = func() (table [64]float32) {
	for n := range table {
		table[n] = float32(math.Log1p(float64(n)))
	}
	return table
}()

func (e *batchEntries) fill(counts *data.Sparse, rows []int32) {
	m := &e.rows
	m.Cols, m.Offsets, m.Index, m.Values = counts.Cols, append(m.Offsets[:0], 0), m.Index[:0], m.Values[:0]
	for _, r := range rows {
		index, values := counts.Row(int(r))
		m.Index, m.Values = append(m.Index, index...), append(m.Values, values...)
		m.Offsets = append(m.Offsets, int64(len(m.Index)))
	}
	e.inputs, e.lengths, e.transposed = num.Resize(e.inputs, len(m.Values)), num.Resize(e.lengths, len(rows)), false
	for b := range rows {
		length, inputs := float32(0), e.inputs[m.Offsets[b]:m.Offsets[b+1]]
		for i, x := range m.Values[m.Offsets[b]:m.Offsets[b+1]] {
			if n := int(x); float32(n) == x && uint(n) < uint(len(smallLog1p)) {
				inputs[i] = smallLog1p[n]
			} else {
				inputs[i] = float32(math.Log1p(float64(x)))
			}
			length += x
		}
		e.lengths[b] = length
	}
}

// byWord transposes the batch, once.
func (e *batchEntries) byWord() {
	if e.transposed {
		return
	}
	m, n := &e.rows, len(e.rows.Index)
	e.transposed, e.starts, e.docs, e.places, e.weights = true, num.Resize(e.starts, m.Cols+2), num.Resize(e.docs, n), num.Resize(e.places, n), num.Resize(e.weights, n)
	clear(e.starts)
	for _, w := range m.Index {
		e.starts[w+2]++
	}
	for w := range m.Cols {
		e.starts[w+2] += e.starts[w+1]
	}
	for b := range m.Rows() {
		for i := m.Offsets[b]; i < m.Offsets[b+1]; i++ {
			next := &e.starts[m.Index[i]+1]
			e.docs[*next], e.places[*next] = uint32(b), int(i)
			*next++
		}
	}
}

// word returns the rows of the batch that have word w, and its values among
// those that lie beside rows.Values. Different words may be taken at once.
func (e *batchEntries) word(w int, values []float32) ([]uint32, []float32) {
	lo, hi := e.starts[w], e.starts[w+1]
	weights := e.weights[lo:hi]
	for i, place := range e.places[lo:hi] {
		weights[i] = values[place]
	}
	return e.docs[lo:hi], weights
}
