package mallows

import (
	"fmt"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/synth"
)

func BenchmarkFit(b *testing.B) {
	for _, ballots := range []synth.Ballots{
		{Items: 10, Clusters: 5}, {Items: 50, Clusters: 1}, {Items: 50, Clusters: 5},
		{Rows: 700, Items: 9000, Places: 10, Clusters: 3, Dispersion: 0.002},
	} {
		b.Run(fmt.Sprintf("items=%d,k=%d", ballots.Items, ballots.Clusters), func(b *testing.B) {
			set, err := synth.Rankings(ballots)
			must(b, err)
			for b.Loop() {
				_, err := Fit(b.Context(), cpu.New(0), set, Config{Clusters: ballots.Clusters, Restarts: 1})
				must(b, err)
			}
		})
	}
}
