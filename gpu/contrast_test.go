//go:build gpu

package gpu

import (
	"testing"

	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestContrastConformance(t *testing.T) {
	kerneltest.Contrast(t, emulator.Open(t, Open), kmeansGrowth())
}

func BenchmarkContrast(b *testing.B) {
	values := 1 << 10
	if emulator.Hardware() {
		values = 1 << 27
	}
	kerneltest.BenchmarkContrast(b, emulator.Open(b, Open), values)
}
