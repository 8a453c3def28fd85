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
	set, err := synth.Blobs(synth.Points{Rows: 50_000, Cols: 500})
	must(b, err)
	for b.Loop() {
		_, err := pca.Fit(b.Context(), backend, set, pca.Config{Options: fiveIterations, Components: 50})
		must(b, err)
	}
}
