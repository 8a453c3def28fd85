package cpu_test

import (
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestNeuralConformance(t *testing.T) {
	eachISA(t, func(t *testing.T, open func(int) *cpu.Backend) { kerneltest.Neural(t, true, open(1), open(5)) })
}
