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
	x := unclustered(t, 3, 2).Dense
	emulator.FailEach(t, func() (err error) {
		b, err := Open(0)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, b.Close()) }()
		run, err := b.OpenNeighbours(kernels.Points{Dense: x})
		if err != nil {
			return err
		}
		_, err = run.Search(kernels.NeighbourSearch{Queries: kernels.AllRows(1), K: 1})
		return errors.Join(err, run.Close())
	})
}

func BenchmarkNeighbours(b *testing.B) {
	rows := 20
	if emulator.Hardware() {
		rows = 100_000
	}
	kerneltest.BenchmarkNeighbours(b, emulator.Open(b, Open), rows)
}
