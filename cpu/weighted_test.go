package cpu_test

import (
	"slices"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestRefinementsConformOnAnyThreads(t *testing.T) {
	eachISA(t, func(t *testing.T, open func(int) *cpu.Backend) {
		if !slices.Equal(kerneltest.Refinements(t, open(1), 25), kerneltest.Refinements(t, open(5), 25)) {
			t.Error("the results depend on the number of threads")
		}
	})
}
