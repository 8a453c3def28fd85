package split

import (
	"math"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/models/ctm"
	"github.com/gpufit/gpufit/models/train"
)

// Only the rounding of the Gram matrices differs, which a few sweeps leave small.
func TestCorrelatedTopicsOnSeveralDevicesAreThoseOfOne(t *testing.T) {
	set, err := synth.Corpus(synth.Text{Docs: 90, Words: 40, Tokens: 1500, Topics: 3})
	must(t, err)
	cfg := ctm.Config{Topics: 3, Options: train.Options{Iterations: 3}}
	want, err := ctm.Fit(t.Context(), cpu.New(1), set, cfg)
	must(t, err)
	got, err := ctm.Fit(t.Context(), onCPUs(3, Options{}), set, cfg)
	must(t, err)
	for i, v := range got.Covariance {
		if !(math.Abs(v-want.Covariance[i]) < 1e-3) {
			t.Errorf("covariance %d is %g, want %g", i, v, want.Covariance[i])
		}
	}
}
