//go:build gpu

package gpu

import (
	"errors"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestContrastConformance(t *testing.T) {
	kerneltest.Contrast(t, emulator.Open(t, Open), kmeansGrowth())
}

func TestContrastSurvivesEveryDriverFailure(t *testing.T) {
	x := unclustered(t, 3, 2).Dense
	emulator.FailEachOn(t, Open, func(b *Backend) error {
		run, err := b.OpenContrast(kernels.Points{Dense: x, Weights: []float32{1, 2, 3}}, x.Row(0))
		if err != nil {
			return err
		}
		_, one := run.Sums(x.Slice(0, 1), 1)
		_, two := run.Sums(x.Slice(0, 2), 1)
		return errors.Join(one, two, run.Project(data.NewDense(2, 3), x.Slice(0, 2), 0), run.Close())
	})
}

func BenchmarkContrast(b *testing.B) {
	values := 1 << 10
	if emulator.Hardware() {
		values = 1 << 27
	}
	kerneltest.BenchmarkContrast(b, emulator.Open(b, Open), values)
}
