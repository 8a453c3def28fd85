package cpu_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestTransportConforms(t *testing.T) {
	eachISA(t, func(t *testing.T, open func(int) *cpu.Backend) { kerneltest.Transports(t, open(3), 2) })
}

func TestTransportIsTheSameOnAnyThreads(t *testing.T) {
	if !slices.Equal(kerneltest.Transports(t, cpu.New(1), 45), kerneltest.Transports(t, cpu.New(5), 45)) {
		t.Error("the results depend on the number of threads")
	}
}

func BenchmarkTransport(b *testing.B) {
	for _, isa := range cpu.ISAs() {
		for _, shape := range [][]int{{8, 8}, {28, 28}, {256}} {
			b.Run(fmt.Sprint(isa, shape), func(b *testing.B) {
				backend, err := cpu.NewISA(1, isa)
				if err != nil {
					b.Fatal(err)
				}
				kerneltest.BenchmarkTransport(b, backend, 256, shape...)
			})
		}
	}
}
