package kmeans_test

import (
	"fmt"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models/kmeans"
)

func load(tb testing.TB, name string) *data.Set {
	tb.Helper()
	set, err := read.Load(tb.Context(), []string{realdata.Path(tb, name)}, read.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return set
}

// timeFit runs whole fits of 20 iterations on one thread.
func timeFit(b *testing.B, set *data.Set, k int) {
	cfg := kmeans.Config{Clusters: k, Restarts: 1}
	cfg.Iterations = 20
	for b.Loop() {
		m, err := kmeans.Fit(b.Context(), cpu.New(1), set, cfg)
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(m.Summary.Curve.Objective()/float64(set.Rows()), "inertia/row")
	}
}

func BenchmarkFitDense(b *testing.B) {
	for _, shape := range [][3]int{{1_000_000, 32, 64}, {200_000, 128, 1024}, {4_000_000, 3, 16}} {
		for _, kind := range []struct {
			name   string
			spread float64
		}{{"blobs", 5}, {"normal", 1e-6}} {
			b.Run(fmt.Sprintf("%s/%dx%d/k=%d", kind.name, shape[0], shape[1], shape[2]), func(b *testing.B) {
				set, err := synth.Blobs(synth.Points{Rows: shape[0], Cols: shape[1], Clusters: shape[2], Spread: kind.spread})
				if err != nil {
					b.Fatal(err)
				}
				set.Labels = nil
				timeFit(b, set, shape[2])
			})
		}
	}
}

func BenchmarkFitText(b *testing.B) {
	set := load(b, "20ng/docword.train.txt.gz")
	for _, k := range []int{20, 100} {
		b.Run(fmt.Sprint("k=", k), func(b *testing.B) { timeFit(b, set, k) })
	}
}
