package gaussian

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/kernels"
)

// BenchmarkUpdate times the host's part of an EM iteration, which a GPU waits for.
func BenchmarkUpdate(b *testing.B) {
	for _, l := range []layout{{shape: Full, k: 32, d: 32}, {shape: Diagonal, k: 32, d: 32}, {shape: Diagonal, k: 1024, d: 128}} {
		b.Run(fmt.Sprint(l.shape, "/", l.k), func(b *testing.B) {
			l.units, l.threads = slices.Repeat([]float64{1}, l.d), 1
			t, means := &trainer{layout: l, floors: l.resized(1).diagonal(l.units)}, make([]float32, l.k*l.d)
			pass := &kernels.MixtureStats{Sizes: slices.Repeat([]float64{9}, l.k), Sums: make([]float64, l.k*l.d), Scatter: l.diagonal(l.units)}
			for b.Loop() {
				if _, err := t.maximize(l.statistics(pass, means)).gaussians(l, true); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
