package topic

import (
	"math"
	"testing"

	"github.com/gpufit/gpufit/kernels"
)

func TestWarmUpFallsToThePriorsAndNeverLowersOne(t *testing.T) {
	w, p := WarmUp{Sweeps: 2, Alpha: 1, Beta: 0.25}, kernels.Priors{Doc: []float32{0.01, 3}, Word: 0.01}
	for sweep, want := range map[int][3]float32{1: {1, 3, 0.25}, 2: {0.1, 3, 0.05}, 3: {0.01, 3, 0.01}} {
		at := w.At(sweep, p)
		for i, got := range [3]float32{at.Doc[0], at.Doc[1], at.Word} {
			if !(math.Abs(float64(got/want[i])-1) < 1e-6) {
				t.Errorf("sweep %d has the priors %v, want %v", sweep, at, want)
			}
		}
	}
}
