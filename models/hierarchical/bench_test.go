package hierarchical

import (
	"fmt"
	"math"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
)

func BenchmarkFit(b *testing.B) {
	const rows = 20_000
	blobs, err := synth.Blobs(synth.Points{Rows: rows, Spread: 1})
	must(b, err)
	chain := generate(rows, 1, func(r, _ int) float64 { return math.Pow(1.001, float64(r)) })
	for name, set := range map[string]*data.Set{"blobs": blobs, "chain": chain} {
		for _, method := range all {
			b.Run(fmt.Sprint(name, "/", method), func(b *testing.B) {
				for b.Loop() {
					_, err := Fit(b.Context(), backend, set, Config{Method: method})
					must(b, err)
				}
			})
		}
	}
}

func BenchmarkBisect(b *testing.B) {
	set, err := synth.Blobs(synth.Points{Rows: 500_000, Clusters: 64, Spread: 1})
	must(b, err)
	for b.Loop() {
		_, err := Fit(b.Context(), backend, set, Config{Method: Bisect, Clusters: 64})
		must(b, err)
	}
}
