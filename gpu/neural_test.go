//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestNeuralConformance(t *testing.T) {
	kerneltest.Neural(t, emulator.Hardware() && !testing.Short(), emulator.Open(t, Open))
}

// neuralSteps opens a run, and returns a forward and a backward pass of each kind of layer, with its draws and an update.
func neuralSteps(backend *Backend, b, v, h, k int) (run kernels.NeuralRun, steps []func() error, err error) {
	set, err := synth.Corpus(synth.Text{Docs: b, Words: v, Tokens: int64(b * h), Topics: k})
	if err != nil {
		return nil, nil, err
	}
	if run, err = backend.OpenNeural(set.Counts(), b); err != nil {
		return nil, nil, err
	}
	tensors := func(shapes ...kernels.Shape) (all []kernels.Tensor) {
		for _, shape := range shapes {
			values := make([]float32, shape.Size())
			for i := range values {
				values[i] = 0.1 + float32(i%97)/97
			}
			t, failure := run.NewTensor(shape, values)
			all, err = append(all, t), cmp.Or(err, failure)
		}
		return all
	}
	for kind, sizes := range [][]int{
		kernels.EmbedLayer: {v, h}, kernels.DenseLayer: {b, h, h, h}, kernels.ProductLayer: {v, h, h, k},
		kernels.ActivateLayer: {b, h, 1, h, b, h}, kernels.NormalizeLayer: {b, h, 1, h, 1, h, 2, h}, kernels.LatentLayer: {b, 2 * k, b, k, b, k},
		kernels.MultinomialLayer:      {b, k + 1, v, k, 1, v, 1, v, 2, v, b, 1},
		kernels.NegativeBinomialLayer: {b, k + 1, v, k, 1, v, 1, v, 1, v, 2, v, b, 1},
		kernels.AdmixtureLayer:        {b, k + 1, v, k, 1, v},
	} {
		var shapes []kernels.Shape
		for size := range slices.Chunk(sizes, 2) {
			shapes = append(shapes, kernels.Shape{Rows: size[0], Cols: size[1]})
		}
		spec := kernels.LayerSpec{Kind: kernels.LayerKind(kind), PriorVariance: 1, Simplex: true}
		sig, err1 := spec.Signature(shapes, b, v)
		layer, err2 := run.NewLayer(spec, shapes)
		err = cmp.Or(err, err1, err2)
		in, gradients, out := tensors(shapes...), tensors(shapes[:sig.Differentiable]...), tensors(sig.Output, sig.Output)
		steps = append(steps, func() error {
			return cmp.Or(run.Select(kernels.Batch{Rows: b, Training: true}), layer.Forward(out[0], in), layer.Backward(gradients, out[1], in))
		})
	}
	state := tensors(append(slices.Repeat([]kernels.Shape{{Rows: v, Cols: h + k}}, 4), kernels.Shape{Rows: b, Cols: k}, kernels.Shape{Rows: b, Cols: h})...)
	steps = append(steps, func() error {
		return cmp.Or(run.Draw(state[4], state[5], 0.8, 1), run.Update(kernels.Adam{Weights: state[0], Gradient: state[1], First: state[2], Second: state[3], Rate: 0.01, Step: 1}))
	})
	order := make([]int32, b)
	for r := range order {
		order[r] = int32(r)
	}
	if err = cmp.Or(err, run.SetOrder(order)); err != nil {
		return nil, nil, errors.Join(err, run.Close())
	}
	return run, steps, nil
}

func TestNeuralLayersSurviveEveryDriverFailure(t *testing.T) {
	emulator.FailEachOn(t, Open, func(b *Backend) error {
		run, steps, err := neuralSteps(b, 2, 4, 2, 1)
		if err != nil {
			return err
		}
		for i := 0; i < len(steps) && err == nil; i++ {
			err = steps[i]()
		}
		return errors.Join(err, run.Close())
	})
}

func BenchmarkNeuralLayers(b *testing.B) {
	rows, words, hidden, topics := 200, []int{2000, 20000}, 100, 50
	if testing.Short() || !emulator.Hardware() {
		rows, words, hidden, topics = 8, []int{40}, 8, 3
	}
	for _, v := range words {
		for i := range int(kernels.AdmixtureLayer) + 2 {
			name := "draws and Adam"
			if kind := kernels.LayerKind(i); kind <= kernels.AdmixtureLayer {
				name = kind.String()
			}
			b.Run(fmt.Sprint(name, "/", v, "words"), func(b *testing.B) {
				backend := emulator.Open(b, Open)
				run, steps, err := neuralSteps(backend, rows, v, hidden, topics)
				if err != nil {
					b.Fatal(err)
				}
				for err = steps[i](); b.Loop(); {
					err = cmp.Or(err, steps[i](), backend.wait())
				}
				if err := errors.Join(err, run.Close()); err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}
