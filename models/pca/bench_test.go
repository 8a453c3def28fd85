package pca_test

import (
	"testing"

	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models/pca"
	"github.com/gpufit/gpufit/models/train"
)

var fiveIterations = train.Options{Iterations: 5}

func BenchmarkLSA(b *testing.B) {
	set, err := read.Load(b.Context(), []string{realdata.Path(b, "20ng/docword.train.txt.gz")}, read.Options{Want: read.WantNumbers})
	must(b, err)
	for b.Loop() {
		_, err := pca.FitLSA(b.Context(), backend, set, pca.LSAConfig{Options: fiveIterations})
		must(b, err)
	}
}

func BenchmarkDensePCA(b *testing.B) {
	for name, shape := range map[string][3]int{"tall": {50_000, 500, 50}, "wide": {10_000, 2000, 20}} {
		b.Run(name, func(b *testing.B) {
			set, err := synth.Blobs(synth.Points{Rows: shape[0], Cols: shape[1]})
			must(b, err)
			for b.Loop() {
				_, err := pca.Fit(b.Context(), backend, set, pca.Config{Options: fiveIterations, Components: shape[2]})
				must(b, err)
			}
		})
	}
}
