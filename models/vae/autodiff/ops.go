package autodiff

import (
	"fmt"
	"hash"
	"hash/fnv"
	"slices"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/vae/internal/network"
)

// op is a gorgonia.Op from matrices to a matrix. Its work is a call to the
// backend, which leaves the result in the same tensor at every step.
type op struct {
	graph  *graph
	name   string
	in     []kernels.Tensor
	result gorgonia.Value
	work   func(in []kernels.Tensor) error
}

func (g *graph) newOp(name string, arity int, result kernels.Tensor, work func(in []kernels.Tensor) error) *op {
	g.ops++ // gorgonia takes operations of one name on the same inputs for one
	return &op{g, fmt.Sprint(name, " ", g.ops), make([]kernels.Tensor, arity), g.value(result), work}
}

func (o *op) Arity() int            { return len(o.in) }
func (o *op) ReturnsPtr() bool      { return false }
func (o *op) CallsExtern() bool     { return false }
func (o *op) OverwritesInput() int  { return -1 }
func (o *op) String() string        { return o.name }
func (o *op) WriteHash(h hash.Hash) { _, _ = h.Write([]byte(o.name)) }

func (o *op) Hashcode() uint32 {
	h := fnv.New32a()
	o.WriteHash(h)
	return h.Sum32()
}

func (o *op) Type() hm.Type {
	return hm.NewFnType(slices.Repeat([]hm.Type{gorgonia.TensorType{Dims: 2, Of: tensor.Float32}}, len(o.in)+1)...)
}

func (o *op) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return o.result.Shape().Clone(), nil
}

func (o *op) Do(values ...gorgonia.Value) (gorgonia.Value, error) {
	for i, v := range values {
		if o.in[i] = o.graph.tensors[v]; o.in[i] == nil {
			return nil, fmt.Errorf("input %d of %s is not on the backend", i, o.name)
		}
	}
	return o.result, o.graph.note(o.work(o.in))
}

// layerOp is a layer's forward pass, as a gorgonia.SDOp.
type layerOp struct {
	*op
	step network.Step
}

func (o *layerOp) DiffWRT(inputs int) []bool {
	has := make([]bool, inputs)
	for i := range o.step.Differentiable {
		has[i] = true
	}
	return has
}

// SymDiff adds the layer's backward pass. That finds every gradient at once, and
// an operation has one result: so it gives the first, and a node after it gives
// each other. It takes the layer's output too, so that it follows the forward pass.
func (o *layerOp) SymDiff(inputs gorgonia.Nodes, output, outGradient *gorgonia.Node) (_ gorgonia.Nodes, err error) {
	g, n := o.graph, len(inputs)
	gradients := make([]kernels.Tensor, o.step.Differentiable)
	for i := range gradients {
		if gradients[i] = g.gradients[o.step.In[i]]; gradients[i] == nil {
			if gradients[i], err = g.run.NewTensor(o.step.Inputs[i], nil); err != nil {
				return nil, g.note(err)
			}
			g.gradients[o.step.In[i]] = gradients[i]
		}
	}
	backward := g.newOp("backward "+o.name, n+2, gradients[0], func(in []kernels.Tensor) error { return o.step.Layer.Backward(gradients, in[n], in[:n]) })
	nodes := make(gorgonia.Nodes, n)
	nodes[0], err = gorgonia.ApplyOp(backward, append(slices.Clone(inputs), outGradient, output)...)
	for i := 1; i < len(gradients) && err == nil; i++ {
		nodes[i], err = gorgonia.ApplyOp(g.newOp("gradient of "+o.name, 1, gradients[i], func([]kernels.Tensor) error { return nil }), nodes[0])
	}
	return nodes, err
}
