// Package autodiff trains the models of package vae, through gorgonia. Import it
// for that effect:
//
//	import _ "github.com/gpufit/gpufit/models/vae/autodiff"
//
// It is the one package that links gorgonia, so a program that only loads
// models and predicts leaves it out.
//
// Each layer of the network becomes a custom operation that calls the backend.
// gorgonia derives the backward graph from their SymDiff methods, and its tape
// machine runs a step: forwards, backwards and then Adam. The graph's values are
// tensors over the backend's own memory, so nothing is copied between operations.
package autodiff

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/vae/internal/network"
)

func init() { network.NewLearner = newLearner }

// graph is an expression graph whose values lie on a backend.
type graph struct {
	*gorgonia.ExprGraph
	run     kernels.NeuralRun
	nodes   map[kernels.Tensor]*gorgonia.Node
	tensors map[gorgonia.Value]kernels.Tensor
	// gradients says where the gradients of some tensors go. Others get new tensors.
	gradients map[kernels.Tensor]kernels.Tensor
	ops       int
	// failure is the backend's latest error, which gorgonia buries in words of its own.
	failure error
}

// note keeps an error of the backend's, and returns it.
func (g *graph) note(err error) error {
	g.failure = err
	return err
}

// cause returns the backend's error in place of gorgonia's.
func (g *graph) cause(err error) error {
	if err != nil && g.failure != nil {
		return g.failure
	}
	return err
}

func newGraph(run kernels.NeuralRun) *graph {
	return &graph{
		ExprGraph: gorgonia.NewGraph(), run: run, nodes: map[kernels.Tensor]*gorgonia.Node{},
		tensors: map[gorgonia.Value]kernels.Tensor{}, gradients: map[kernels.Tensor]kernels.Tensor{},
	}
}

// deviceEngine marks a tensor whose memory the host must not read.
type deviceEngine struct{ tensor.StdEng }

func (deviceEngine) AllocAccessible() bool { return false }

// value returns a gorgonia value over t's memory.
func (g *graph) value(t kernels.Tensor) gorgonia.Value {
	shape := t.Shape()
	opts := []tensor.ConsOpt{tensor.Of(tensor.Float32), tensor.WithShape(shape.Rows, shape.Cols)}
	if host, device := t.Memory(); host != nil {
		opts = append(opts, tensor.WithBacking(host))
	} else {
		opts = append(opts, tensor.WithEngine(deviceEngine{}), tensor.FromMemory(device, 4*uintptr(shape.Size())))
	}
	v := tensor.New(opts...)
	g.tensors[v] = t
	return v
}

// node returns the node whose value is t, which is a new input unless a layer has made it.
func (g *graph) node(t kernels.Tensor) *gorgonia.Node {
	if g.nodes[t] == nil {
		v := g.value(t)
		g.nodes[t] = gorgonia.NewMatrix(g.ExprGraph, tensor.Float32, gorgonia.WithShape(v.Shape()...), gorgonia.WithValue(v), gorgonia.WithName(fmt.Sprint("input ", len(g.nodes))))
	}
	return g.nodes[t]
}

// add puts a layer in the graph.
func (g *graph) add(s network.Step) (err error) {
	var inputs gorgonia.Nodes
	for _, t := range s.In {
		inputs = append(inputs, g.node(t))
	}
	forward := g.newOp(s.Kind.String(), len(inputs), s.Out, func(in []kernels.Tensor) error { return s.Layer.Forward(s.Out, in) })
	g.nodes[s.Out], err = gorgonia.ApplyOp(&layerOp{forward, s}, inputs...)
	return err
}

// differentiate returns the gradients of Σ weights·out by some inputs.
func (g *graph) differentiate(out, weights kernels.Tensor, by gorgonia.Nodes) (gorgonia.Nodes, error) {
	nodes, err := gorgonia.Backpropagate(gorgonia.Nodes{g.node(out)}, gorgonia.Nodes{g.node(weights)}, by)
	return nodes, g.cause(err)
}

type learner struct {
	graph     *graph
	machine   gorgonia.VM
	optimiser kernels.Adam
}

func newLearner(n *network.Network, optimiser kernels.Adam) (network.Learner, error) {
	g := newGraph(n.Run)
	for _, s := range n.Steps {
		if err := g.add(s); err != nil {
			return nil, err
		}
	}
	var trained gorgonia.Nodes
	for _, a := range n.Arrays() {
		if w := n.Views[a.Name]; !a.Fixed {
			trained, g.gradients[w] = append(trained, g.node(w)), optimiser.Gradient.View(a.Offset, a.Shape)
		}
	}
	rows := n.Loss.Shape().Rows
	mean, err := n.Run.NewTensor(n.Loss.Shape(), slices.Repeat([]float32{1 / float32(rows)}, rows))
	if err != nil {
		return nil, err
	}
	gradients, err := g.differentiate(n.Loss, mean, trained)
	if err != nil {
		return nil, err
	}
	// The gradients are parts of one vector, so one operation on them all updates every weight.
	l := &learner{graph: g, optimiser: optimiser}
	update := g.newOp("adam", len(gradients), optimiser.Weights, func([]kernels.Tensor) error { return n.Run.Update(l.optimiser) })
	if _, err := gorgonia.ApplyOp(update, gradients...); err != nil {
		return nil, err
	}
	l.machine = gorgonia.NewTapeMachine(g.ExprGraph)
	return l, nil
}

func (l *learner) Learn(step int) error {
	l.optimiser.Step = step
	l.machine.Reset()
	return l.graph.cause(l.machine.RunAll())
}

func (l *learner) Close() error { return l.machine.Close() }
