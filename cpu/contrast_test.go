package cpu_test

import (
	"slices"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestContrastConformance(t *testing.T) {
	eachISA(t, func(t *testing.T, open func(int) *cpu.Backend) {
		if !slices.Equal(kerneltest.Contrast(t, open(1), 16), kerneltest.Contrast(t, open(3), 16)) {
			t.Error("the sums depend on the number of threads")
		}
	})
}

func BenchmarkContrast(b *testing.B) { kerneltest.BenchmarkContrast(b, cpu.New(0), 1<<22) }
