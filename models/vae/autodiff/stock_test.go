package autodiff

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/vae/internal/network"
)

type node = *gorgonia.Node

// stock builds a layer from gorgonia's own operations, in float64.
type stock struct {
	graph *gorgonia.ExprGraph
	step  torchStep
}

func (s stock) matrix(rows, cols int, at func(i int) float64) node {
	values := make([]float64, rows*cols)
	for i := range values {
		values[i] = at(i)
	}
	return gorgonia.NewMatrix(s.graph, tensor.Float64, gorgonia.WithShape(rows, cols), gorgonia.WithName(fmt.Sprint(len(s.graph.AllNodes()))),
		gorgonia.WithValue(tensor.New(tensor.WithShape(rows, cols), tensor.WithBacking(values))))
}

func (s stock) copyOf(t kernels.Tensor) node {
	return s.matrix(t.Shape().Rows, t.Shape().Cols, func(i int) float64 { return float64(host(t)[i]) })
}

func (s stock) filled(rows, cols int, v float64) node {
	return s.matrix(rows, cols, func(int) float64 { return v })
}

func (s stock) like(a node, v float64) node { return s.filled(a.Shape()[0], a.Shape()[1], v) }

// counts returns a function of each count in the batch.
func (s stock) counts(f func(x float64) float64) node {
	return s.matrix(len(s.step.Losses), s.step.Words, func(i int) float64 { return f(float64(s.step.Counts[i])) })
}

func indicator(b bool) float64 { return map[bool]float64{true: 1}[b] }

func add(a, b node) node   { return gorgonia.Must(gorgonia.Add(a, b)) }
func sub(a, b node) node   { return gorgonia.Must(gorgonia.Sub(a, b)) }
func times(a, b node) node { return gorgonia.Must(gorgonia.HadamardProd(a, b)) }
func over(a, b node) node  { return gorgonia.Must(gorgonia.HadamardDiv(a, b)) }
func mul(a, b node) node   { return gorgonia.Must(gorgonia.Mul(a, b)) }
func exp(a node) node      { return gorgonia.Must(gorgonia.Exp(a)) }
func ln(a node) node       { return gorgonia.Must(gorgonia.Log(a)) }
func flip(a node) node     { return gorgonia.Must(gorgonia.Transpose(a)) }

// down repeats a row.
func (s stock) down(row node, rows int) node {
	return gorgonia.Must(gorgonia.BroadcastAdd(s.filled(rows, row.Shape()[1], 0), row, nil, []byte{0}))
}

// totals has each row's sum in that many columns.
func (s stock) totals(a node, cols int) node { return mul(a, s.filled(a.Shape()[1], cols, 1)) }

// columns returns width columns, of which column j is column first+j of a, or zeros.
func (s stock) columns(a node, first, width int) node {
	return mul(a, s.matrix(a.Shape()[1], width, func(i int) float64 { return indicator(i/width == first+i%width) }))
}

func (s stock) softmax(a node) node { return over(exp(a), s.totals(exp(a), a.Shape()[1])) }

func (s stock) normalize(a, scale, shift node) node {
	n := a.Shape()[0]
	centred := sub(a, mul(s.filled(n, n, 1/float64(n)), a))
	variance := add(mul(s.filled(n, n, 1/float64(n)), times(centred, centred)), s.like(a, kernels.NormEpsilon))
	return add(times(over(centred, gorgonia.Must(gorgonia.Sqrt(variance))), s.down(scale, n)), s.down(shift, n))
}

func (s stock) latent(in []node) node {
	k, prior := s.step.Topics, float64(s.step.Prior)
	mean, variance := s.columns(in[0], 0, k), exp(s.columns(in[0], k, k))
	z := add(mean, times(in[1], gorgonia.Must(gorgonia.Sqrt(variance))))
	if network.Families[s.step.Model].Simplex {
		z = s.softmax(z)
	}
	terms := sub(over(add(variance, times(mean, mean)), s.like(z, prior)), add(s.columns(in[0], k, k), s.like(z, 1-math.Log(prior))))
	toLast := s.matrix(k, k+1, func(i int) float64 { return indicator(i%(k+1) == k) * float64(s.step.Weight) / 2 })
	return add(s.columns(times(z, in[2]), 0, k+1), mul(terms, toLast))
}

// decode gives each word's loss, and a share of the code's last column. The output is its rows' sums.
func (s stock) decode(kind kernels.LayerKind, in []node) node {
	k, v, x := s.step.Topics, s.step.Words, s.counts(func(x float64) float64 { return x })
	code := s.columns(in[0], 0, k)
	last := mul(in[0], s.matrix(k+1, v, func(i int) float64 { return indicator(i/v == k) / float64(v) }))
	if kind == kernels.AdmixtureLayer {
		return sub(last, times(x, ln(mul(code, s.softmax(add(flip(in[1]), s.down(in[2], k)))))))
	}
	p := s.softmax(s.normalize(mul(code, flip(in[1])), in[2], in[3]))
	if kind == kernels.MultinomialLayer {
		return sub(last, times(x, ln(p)))
	}
	mean, size := times(p, s.totals(x, v)), exp(s.down(in[4], x.Shape()[0]))
	loss := sub(last, add(times(size, ln(over(size, add(size, mean)))), times(x, ln(over(mean, add(size, mean))))))
	for j := 0.0; j < float64(slices.Max(s.step.Counts)); j++ { // Γ(x + r) / Γ(r) / x! is the product of (r + j)/(j + 1)
		loss = sub(loss, times(s.counts(func(x float64) float64 { return indicator(x > j) }), ln(over(add(size, s.like(x, j)), s.like(x, j+1)))))
	}
	return loss
}

func (s stock) layer(kind kernels.LayerKind, in []node) node {
	switch kind {
	case kernels.EmbedLayer:
		return mul(s.counts(math.Log1p), in[0])
	case kernels.DenseLayer, kernels.ProductLayer:
		return mul(in[0], in[1])
	case kernels.ActivateLayer:
		return times(gorgonia.Must(gorgonia.Softplus(add(in[0], s.down(in[1], in[0].Shape()[0])))), in[2])
	case kernels.NormalizeLayer:
		return s.normalize(in[0], in[1], in[2])
	case kernels.LatentLayer:
		return s.latent(in)
	}
	return s.decode(kind, in)
}

// stockResults returns Σ probe·output, and its gradients.
func stockResults(t *testing.T, from torchStep, layer network.Step, probe kernels.Tensor) (float64, [][]float64) {
	s := stock{gorgonia.NewGraph(), from}
	var in gorgonia.Nodes
	for _, input := range layer.In {
		in = append(in, s.copyOf(input))
	}
	out := s.layer(layer.Kind, in)
	cols := out.Shape()[1]
	weights := s.matrix(out.Shape()[0], cols, func(i int) float64 { return float64(host(probe)[i/(cols/layer.Output.Cols)]) })
	cost := gorgonia.Must(gorgonia.Sum(times(out, weights)))
	nodes, err := gorgonia.Grad(cost, in[:layer.Differentiable]...)
	must(t, err)
	values := make([]gorgonia.Value, len(nodes)+1)
	for i, n := range append(nodes, cost) {
		gorgonia.Read(n, &values[i])
	}
	must(t, gorgonia.NewTapeMachine(s.graph).RunAll())
	var gradients [][]float64
	for _, v := range values[:len(nodes)] {
		gradients = append(gradients, v.Data().([]float64))
	}
	return values[len(nodes)].Data().(float64), gradients
}

// Each custom operation gets the inputs that it has in a whole network.
func TestOperationsMatchStockOperationsAndFiniteDifferences(t *testing.T) {
	for _, from := range readSteps(t, "testdata/torch.json") {
		n := from.network(t)
		must(t, n.Forward())
		for _, layer := range n.Steps {
			t.Run(fmt.Sprint(from.Model, "/", layer.Kind), func(t *testing.T) { checkOperation(t, from, n.Run, layer) })
		}
	}
}

func checkOperation(t *testing.T, from torchStep, run kernels.NeuralRun, layer network.Step) {
	g, probe := newGraph(run), zerosLike(t, run, layer.Out)
	for i := range host(probe) {
		host(probe)[i] = float32(math.Cos(float64(i * i)))
	}
	must(t, g.add(layer))
	var by gorgonia.Nodes
	for _, input := range layer.In[:layer.Differentiable] {
		by = append(by, g.node(input))
	}
	nodes, err := g.differentiate(layer.Out, probe, by)
	must(t, err)
	must(t, gorgonia.NewTapeMachine(g.ExprGraph).RunAll())
	cost := func() (sum float64) {
		must(t, layer.Layer.Forward(layer.Out, layer.In))
		for i, v := range host(layer.Out) {
			sum += float64(v) * float64(host(probe)[i])
		}
		return sum
	}
	wantCost, want := stockResults(t, from, layer, probe)
	agree(t, "the output", []float32{float32(cost())}, []float64{wantCost})
	for i, n := range nodes {
		got := n.Value().Data().([]float32)
		agree(t, fmt.Sprint("the gradient of input ", i), got, want[i])
		for j, v := range host(layer.In[i]) {
			const h = 1e-3
			at := func(x float32) float64 { host(layer.In[i])[j] = x; return cost() }
			if slope := (at(v+h) - at(v-h)) / (2 * h); !(math.Abs(slope-float64(got[j])) < 0.03*(1+math.Abs(slope))) {
				t.Errorf("the gradient of input %d at %d is %g, and its finite difference %g", i, j, got[j], slope)
			}
			at(v)
		}
	}
}
