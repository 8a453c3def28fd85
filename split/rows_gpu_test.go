//go:build gpu

package split

import (
	"testing"

	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nmf"
	"github.com/gpufit/gpufit/models/terms"
	"github.com/gpufit/gpufit/models/train"
)

func TestRowsStreamThroughAGPU(t *testing.T) {
	streamedFits(t, 4000, 4, func(notice func(string)) kernels.Backend {
		return New(Options{Memory: 200_000, Notice: notice}, emulator.Open(t, gpu.Open))
	})
}

func TestFactorisationsAgreeOnTwoGPUs(t *testing.T) {
	emulator.Configure(t, emulator.Machine{Devices: 2})
	second := emulator.Open(t, func(int) (*gpu.Backend, error) { return gpu.Open(1) })
	b := New(Options{}, emulator.Open(t, gpu.Open), second)
	set, err := synth.Corpus(synth.Text{Docs: 40, Words: 30, Tokens: 400, Topics: 2})
	must(t, err)
	opts := train.Options{Iterations: 2}
	for _, config := range []models.Config{
		&nmf.Config{Components: 2, Init: nmf.Random, Options: opts}, &nmf.Config{Components: 2, Loss: nmf.KL, Options: opts},
		&nmf.Config{Components: 2, ZerosMissing: true, Weighting: terms.Unweighted, Options: opts},
	} {
		must(t, fitsAsOnOne(t, config, set, b, 1e-4))
	}
}
