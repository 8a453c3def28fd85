//go:build gpu

package gpu

import (
	"errors"
	"testing"

	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestNeighboursConformance(t *testing.T) {
	kerneltest.Neighbours(t, emulator.Open(t, Open), min(kmeansGrowth(), 6))
}

func TestNeighboursSurviveFailures(t *testing.T) {
	set := unclustered(t, 3, 2)
	for _, points := range []kernels.Points{{Dense: set.Dense}, {Sparse: set.Counts()}} {
		emulator.FailEachOn(t, Open, func(b *Backend) error {
			run, err := b.OpenNeighbours(points)
			if err != nil {
				return err
			}
			_, err = run.Search(kernels.NeighbourSearch{Queries: kernels.AllRows(1), K: 1})
			return errors.Join(err, run.Distances(make([]float32, 3), kernels.AllRows(1), 0, 3), run.Close())
		})
	}
}

func BenchmarkNeighbours(b *testing.B) {
	rows := 20
	if emulator.Hardware() {
		rows = 100_000
	}
	kerneltest.BenchmarkNeighbours(b, emulator.Open(b, Open), rows)
}
