//go:build gpu

package wasserstein_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/gpu"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/models/wasserstein"
)

// The catalogue's comparison has its bins on a line.
func TestSinkhornFitsAlikeOnTheGPU(t *testing.T) {
	set, cfg := drawRows(rand.New(rand.NewPCG(7, 8)), 24, 6), wasserstein.Config{Clusters: 2, Restarts: 1, Grid: wasserstein.Grid{2, 3}, Regularization: 0.1}
	cfg.Iterations = 5
	got, err := wasserstein.Fit(t.Context(), emulator.Open(t, gpu.Open), set, cfg)
	must(t, err)
	want := fit(t, set, cfg)
	if !slices.EqualFunc(got.Components.Values, want.Components.Values, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-3 }) ||
		!(math.Abs(got.Summary.Curve.Objective()/want.Summary.Curve.Objective()-1) < 1e-3) {
		t.Errorf("the centres are %v, and on the CPU %v, or their inertias differ", got.Components, want.Components)
	}
}
