package wasserstein_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models/wasserstein"
)

func benchmarkFit(b *testing.B, set *data.Set, cfg wasserstein.Config) {
	cfg.Clusters, cfg.Restarts, cfg.Iterations = 10, 1, 20
	for b.Loop() {
		model, err := wasserstein.Fit(b.Context(), cpu.New(1), set, cfg)
		must(b, err)
		b.ReportMetric(model.Summary.Curve.Objective(), "inertia")
	}
}

func BenchmarkDigits(b *testing.B) {
	set, err := read.Load(b.Context(), []string{realdata.Path(b, "numeric/digits.csv.gz")}, read.Options{})
	must(b, err)
	benchmarkFit(b, set, wasserstein.Config{Grid: wasserstein.Grid{8, 8}})
}

func BenchmarkLine(b *testing.B) {
	set := drawRows(rand.New(rand.NewPCG(1, 2)), 20_000, 32)
	for power := 1; power <= 2; power++ {
		b.Run(fmt.Sprint("power=", power), func(b *testing.B) { benchmarkFit(b, set, wasserstein.Config{Power: power}) })
	}
}
