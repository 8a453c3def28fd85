package cpu_test

import (
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestVariationalConformance(t *testing.T) {
	eachISA(t, func(t *testing.T, open func(int) *cpu.Backend) { kerneltest.Variational(t, true, open(1), open(5)) })
}
