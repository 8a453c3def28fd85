package kerneltest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// neuralSize crosses the edges of vectors, tiles and spans.
type neuralSize struct{ capacity, rows, words, width, topics int }

// Neural checks every layer against its definition in float64, and its gradients
// against finite differences of that. All the backends must give the same bytes.
// large adds sizes that are too slow for an emulated GPU.
func Neural(t *testing.T, large bool, backends ...kernels.Backend) {
	sizes := []neuralSize{{1, 1, 1, 1, 1}, {5, 3, 7, 4, 3}, {36, 35, 270, 17, 6}, {260, 259, 5, 3, 2}, {3, 3, 6, 131, 130}}
	if large {
		sizes = append(sizes, neuralSize{4, 3, 6200, 3, 2}, neuralSize{64, 64, 20, 64, 16})
	}
	specs := []kernels.LayerSpec{{Kind: kernels.LatentLayer, PriorVariance: 0.7, Simplex: true}}
	for kind := kernels.EmbedLayer; kind <= kernels.AdmixtureLayer; kind++ {
		specs = append(specs, kernels.LayerSpec{Kind: kind, PriorVariance: 1.5})
	}
	for _, size := range sizes {
		for _, spec := range specs {
			t.Run(fmt.Sprint(spec.Kind, size), func(t *testing.T) { checkLayer(t, newLayerCase(spec, size), backends) })
		}
	}
	t.Run("Adam", func(t *testing.T) { checkAdam(t, backends[0]) })
	t.Run("draws", func(t *testing.T) { checkNeuralDraws(t, backends[0]) })
	t.Run("refusals", func(t *testing.T) { checkNeuralRefusals(t, backends[0]) })
}

// layerCase is a layer with its inputs, which have only the batch's rows.
type layerCase struct {
	neuralSize
	spec    kernels.LayerSpec
	counts  *data.Dense
	order   []int32
	shapes  []kernels.Shape
	in      []grid64
	random  *rand.Rand
	running int // the input that holds running moments, or 0
}

func (c *layerCase) uniform(rows, cols int, lo, hi float64) grid64 {
	return newGrid(rows, cols, func(_, _ int) float64 { return float64(float32(lo + (hi-lo)*c.random.Float64())) })
}

func newLayerCase(spec kernels.LayerSpec, s neuralSize) *layerCase {
	c := &layerCase{neuralSize: s, spec: spec, counts: data.NewDense(s.rows+2, s.words), random: rand.New(rand.NewPCG(6, uint64(s.words)))}
	for place, r := range c.random.Perm(s.rows + 2) {
		c.order = append(c.order, int32(r))
		for w := range s.words { // The batch starts at place 1, with a full row and then an empty one.
			if place == 1 || place > 2 && (w == 0 || c.random.IntN(6) == 0) {
				c.counts.Row(r)[w] = []float32{1, 1, 1, 2, 3, 9, 70}[c.random.IntN(7)]
			}
		}
	}
	whole := func(rows, cols int, lo, hi float64) {
		c.shapes, c.in = append(c.shapes, kernels.Shape{Rows: rows, Cols: cols}), append(c.in, c.uniform(rows, cols, lo, hi))
	}
	byRow := func(cols int, lo, hi float64) {
		whole(s.rows, cols, lo, hi)
		c.shapes[len(c.shapes)-1].Rows = s.capacity
	}
	switch spec.Kind {
	case kernels.EmbedLayer:
		whole(s.words, s.width, -1, 1)
	case kernels.DenseLayer:
		byRow(s.width, -1, 1)
		whole(s.width, s.topics, -1, 1)
	case kernels.ProductLayer:
		whole(s.words, s.width, -1, 1)
		whole(s.width, s.topics, -1, 1)
	case kernels.ActivateLayer:
		byRow(s.width, -12, 12)
		whole(1, s.width, -1, 1)
		byRow(s.width, 0, 2)
	case kernels.NormalizeLayer:
		byRow(s.width, 2, 5)
		whole(1, s.width, -2, 2)
		whole(1, s.width, -1, 1)
		whole(2, s.width, 0.5, 2)
		c.running = 3
	case kernels.LatentLayer:
		byRow(2*s.topics, -3, 3)
		byRow(s.topics, -2, 2)
		byRow(s.topics, 0, 2)
	default:
		byRow(s.topics+1, 0.01, 1)
		whole(s.words, s.topics, -1, 1)
		if spec.Kind != kernels.AdmixtureLayer {
			whole(1, s.words, -2, 2)
		}
		whole(1, s.words, 90, 96) // beyond what float32 can exponentiate
		if spec.Kind == kernels.NegativeBinomialLayer {
			whole(1, s.words, -4, 6)
		}
		if spec.Kind != kernels.AdmixtureLayer {
			c.running = len(c.in)
			whole(2, s.words, 0.5, 2)
			byRow(1, 0, 0)
		}
	}
	return c
}

// neuralRig is an open run that fails its test at any error.
type neuralRig struct {
	kernels.NeuralRun
	t *testing.T
}

func openNeural(t *testing.T, backend kernels.Backend, counts *data.Dense, capacity int) neuralRig {
	run, err := backend.OpenNeural((&data.Set{Dense: counts}).Counts(), capacity)
	must(t, err)
	t.Cleanup(func() { must(t, run.Close()) })
	return neuralRig{run, t}
}

// tensor starts with the rows of g, and has NaN in the others.
func (r neuralRig) tensor(shape kernels.Shape, g grid64) kernels.Tensor {
	values := slices.Repeat([]float32{float32(math.NaN())}, shape.Size())
	for i, v := range slices.Concat(g...) {
		values[i] = float32(v)
	}
	t, err := r.NewTensor(shape, values)
	must(r.t, err)
	return t
}

// grid returns the first rows of a tensor.
func (r neuralRig) grid(t kernels.Tensor, rows int) grid64 {
	values, cols := make([]float32, t.Shape().Size()), t.Shape().Cols
	must(r.t, t.Download(values))
	return newGrid(rows, cols, func(i, j int) float64 { return float64(values[i*cols+j]) })
}

// layerResult is what a backend made of a case.
type layerResult struct {
	out           grid64
	in, gradients []grid64
}

func (c *layerCase) run(t *testing.T, backend kernels.Backend, batch kernels.Batch, probe grid64) (got layerResult) {
	r := openNeural(t, backend, c.counts, c.capacity)
	sig, err := c.spec.Signature(c.shapes, c.capacity, c.words)
	must(t, err)
	layer, err := r.NewLayer(c.spec, c.shapes)
	must(t, err)
	var in, gradients []kernels.Tensor
	for i, shape := range c.shapes {
		if in = append(in, r.tensor(shape, c.in[i])); i < sig.Differentiable && batch.Training {
			gradients = append(gradients, r.tensor(shape, nil))
		}
	}
	out, outGradient := r.tensor(sig.Output, nil), r.tensor(sig.Output, probe)
	must(t, r.SetOrder(c.order))
	// An earlier batch of other rows must leave no trace.
	for _, b := range []kernels.Batch{{Rows: min(batch.Rows, 2), Training: true}, batch} {
		must(t, r.Select(b))
		if must(t, layer.Forward(out, in)); batch.Training {
			must(t, layer.Backward(gradients, outGradient, in))
		}
	}
	got.out = r.grid(out, len(probe))
	for i := range in {
		if got.in = append(got.in, r.grid(in[i], len(c.in[i]))); i < len(gradients) {
			got.gradients = append(got.gradients, r.grid(gradients[i], len(c.in[i])))
		}
	}
	return got
}

func closeGrids(t *testing.T, what string, got, want grid64, tolerance float64) {
	t.Helper()
	for i, row := range want {
		for j, v := range row {
			if !(math.Abs(got[i][j]-v) <= tolerance*(1+math.Abs(v))) {
				t.Fatalf("%s (%d, %d) is %g, not %g", what, i, j, got[i][j], v)
			}
		}
	}
}

func checkLayer(t *testing.T, c *layerCase, backends []kernels.Backend) {
	counts := newGrid(c.rows, c.words, func(b, w int) float64 { return float64(c.counts.Row(int(c.order[b+1]))[w]) })
	for _, training := range []bool{false, true} {
		if !training && c.running == 0 {
			continue
		}
		ref := &layerReference{spec: c.spec, counts: counts, batch: kernels.Batch{Start: 1, Rows: c.rows, Training: training, Momentum: 0.25, DivergenceWeight: 0.6}}
		want := ref.forward(c.in)
		probe := c.uniform(len(want), len(want[0]), -1, 1)
		got := c.run(t, backends[0], ref.batch, probe)
		for _, other := range backends[1:] {
			if again := c.run(t, other, ref.batch, probe); !reflect.DeepEqual(again, got) {
				t.Errorf("%v and %v differ", backends[0], other)
			}
		}
		closeGrids(t, "the output", got.out, want, 3e-4)
		for i, after := range c.in {
			if c.running > 0 && i == c.running {
				after = ref.running
			} else if c.running > 0 && i > c.running {
				after = grid64{ref.normalizers}.transposed()
			}
			closeGrids(t, fmt.Sprint("input ", i), got.in[i], after, 1e-5)
		}
		for i, gradient := range got.gradients {
			c.checkGradient(t, ref, probe, i, gradient)
		}
	}
}

// checkGradient tries each place of a small input. A large one gets its last place, and a random direction.
func (c *layerCase) checkGradient(t *testing.T, ref *layerReference, probe grid64, i int, gradient grid64) {
	rows, cols := len(gradient), len(gradient[0])
	places := []int{rows*cols - 1, -1}
	if c.rows*c.words*c.width < 100 {
		places = c.random.Perm(rows * cols)
	}
	for _, place := range places {
		direction := c.uniform(rows, cols, -1, 1).each(func(a, b int, v float64) float64 {
			if place < 0 || place == a*cols+b {
				return math.Copysign(1, v)
			}
			return 0
		})
		got, squares := 0.0, 0.0
		for _, v := range slices.Concat(gradient.each(func(a, b int, v float64) float64 { return v * direction[a][b] })...) {
			got, squares = got+v, squares+v*v
		}
		if want := ref.slope(c.in, probe, i, direction); !(math.Abs(got-want) <= 1e-3*(1+math.Sqrt(squares))) {
			t.Fatalf("the gradient of input %d at place %d (or along a direction, for -1) is %g, not %g", i, place, got, want)
		}
	}
}
