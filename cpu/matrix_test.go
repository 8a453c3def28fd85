package cpu_test

import (
	"slices"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestProductsConformOnAnyThreads(t *testing.T) {
	eachISA(t, func(t *testing.T, open func(int) *cpu.Backend) {
		if !slices.Equal(kerneltest.Products(t, open(1), 9), kerneltest.Products(t, open(5), 9)) {
			t.Error("the results depend on the number of threads")
		}
	})
}

func TestSolvesConformOnAnyThreads(t *testing.T) {
	eachISA(t, func(t *testing.T, open func(int) *cpu.Backend) {
		if !slices.Equal(kerneltest.Solves(t, open(1), 50), kerneltest.Solves(t, open(5), 50)) {
			t.Error("the results depend on the number of threads")
		}
	})
}
