package cpu_test

import (
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestNeighboursConformance(t *testing.T) {
	eachISA(t, func(t *testing.T, open func(int) *cpu.Backend) {
		kerneltest.Neighbours(t, open(1), 3)
		kerneltest.Neighbours(t, open(5), 1)
	})
}

func BenchmarkNeighbours(b *testing.B) { kerneltest.BenchmarkNeighbours(b, cpu.New(0), 10_000) }
