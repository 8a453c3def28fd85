package autodiff

import (
	"cmp"
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/vae/internal/network"
)

// torchStep is one training step of the twin, as `bench/vae_torch.py --gradients` writes it.
type torchStep struct {
	Model                        string
	Words, Topics, Hidden        int
	Prior, Weight                float32
	Counts, Noise, Masks, Losses []float32
	Weights, Gradients           map[string][]float32
}

var must = assert.NoError

func readSteps(t *testing.T, path string) (steps []torchStep) {
	text, err := os.ReadFile(path)
	must(t, err)
	if must(t, json.Unmarshal(text, &steps)); len(steps) != len(network.Families) {
		t.Fatalf("%s has %d models", path, len(steps))
	}
	return steps
}

// network has the step's weights, batch and noise.
func (s torchStep) network(t *testing.T) *network.Network {
	d := network.Design{Family: network.Families[s.Model], Words: s.Words, Topics: s.Topics, Hidden: s.Hidden, Dimension: s.Hidden, PriorVariance: s.Prior}
	var weights []float32
	for _, a := range d.Arrays() {
		weights = append(weights, s.Weights[a.Name]...)
	}
	order := make([]int32, len(s.Losses))
	for r := range order {
		order[r] = int32(r)
	}
	run, err := cpu.New(2).OpenNeural((&data.Set{Dense: &data.Dense{Rows: len(order), Cols: s.Words, Values: s.Counts}}).Counts(), len(order))
	must(t, err)
	n, err := network.New(run, len(order), d, weights)
	must(t, err)
	must(t, cmp.Or(n.Noise.Upload(s.Noise), n.Masks.Upload(s.Masks), run.SetOrder(order),
		run.Select(kernels.Batch{Rows: len(order), Training: true, DivergenceWeight: s.Weight})))
	return n
}

func host(t kernels.Tensor) []float32 {
	values, _ := t.Memory()
	return values
}

func zerosLike(t *testing.T, run kernels.NeuralRun, like kernels.Tensor) kernels.Tensor {
	zeros, err := run.NewTensor(like.Shape(), nil)
	must(t, err)
	return zeros
}

// agree checks the largest difference, as a fraction of the largest value, and returns it.
func agree[T float32 | float64](t *testing.T, what string, got []float32, want []T) float64 {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, not %d", what, len(got), len(want))
	}
	worst, largest := 0.0, 0.1
	for i, v := range want {
		worst, largest = max(worst, math.Abs(float64(got[i])-float64(v))), max(largest, math.Abs(float64(v)))
	}
	if !(worst <= 5e-4*largest) {
		t.Errorf("%s is out by %g, among values up to %g", what, worst, largest)
	}
	return worst / largest
}

// bench/vae.py names a file of full-sized steps, and reads the log.
func TestLossAndGradientsMatchPyTorch(t *testing.T) {
	for _, s := range readSteps(t, cmp.Or(os.Getenv("GPUFIT_TORCH_STEPS"), "testdata/torch.json")) {
		n := s.network(t)
		adam := kernels.Adam{Weights: n.Weights, Gradient: zerosLike(t, n.Run, n.Weights), First: zerosLike(t, n.Run, n.Weights), Second: zerosLike(t, n.Run, n.Weights), Rate: 0.01}
		l, err := newLearner(n, adam)
		must(t, err)
		must(t, cmp.Or(l.Learn(1), l.Close()))
		loss, gradient := agree(t, s.Model+"'s loss", host(n.Loss), s.Losses), 0.0
		for _, a := range n.Arrays() {
			want := s.Gradients[a.Name]
			if want == nil { // PyTorch holds it fixed
				want = make([]float32, a.Size())
			}
			gradient = max(gradient, agree(t, s.Model+"'s gradient by "+a.Name, a.Of(host(adam.Gradient)).Values, want))
			for i, g := range want { // Adam's first step is the rate, against the gradient
				if moved := a.Of(host(n.Weights)).Values[i] - s.Weights[a.Name][i]; math.Abs(float64(g)) > 0.01 && !(math.Abs(float64(moved)+math.Copysign(0.01, float64(g))) < 1e-4) {
					t.Fatalf("%s: a gradient of %g moved %s by %g", s.Model, g, a.Name, moved)
				}
			}
		}
		t.Logf("| %s | %.1e | %.1e |", s.Model, loss, gradient)
	}
}
