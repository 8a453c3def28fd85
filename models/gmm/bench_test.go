package gmm

import (
	"fmt"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/models/gaussian"
)

// BenchmarkFit times whole fits on one thread. At a spread of 0.45 the clusters overlap.
func BenchmarkFit(b *testing.B) {
	for _, shape := range []gaussian.Shape{gaussian.Full, gaussian.Diagonal} {
		for _, spread := range []float64{2, 0.45} {
			b.Run(fmt.Sprint(shape, "/", spread), func(b *testing.B) {
				set, err := synth.Blobs(synth.Points{Rows: 200_000, Cols: 32, Clusters: 32, Spread: spread})
				if err != nil {
					b.Fatal(err)
				}
				set.Labels = nil
				for b.Loop() {
					m, err := Fit(b.Context(), cpu.New(1), set, Config{Clusters: 32, Settings: gaussian.Settings{Covariance: shape}})
					if err != nil {
						b.Fatal(err)
					}
					b.ReportMetric(float64(m.Summary.Curve.Iterations), "iterations")
					b.ReportMetric(m.Summary.Curve.Objective(), "log-likelihood")
				}
			})
		}
	}
}
