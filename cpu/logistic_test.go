package cpu_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestLogitsConform(t *testing.T) {
	eachISA(t, func(t *testing.T, open func(int) *cpu.Backend) { kerneltest.Logits(t, open(3), 2) })
}

func TestLogitsAreTheSameOnAnyThreads(t *testing.T) {
	if !slices.Equal(kerneltest.Logits(t, cpu.New(1), 1), kerneltest.Logits(t, cpu.New(5), 1)) {
		t.Error("the results depend on the number of threads")
	}
}

func BenchmarkLogits(b *testing.B) {
	for _, isa := range cpu.ISAs() {
		for _, topics := range []int{50, 200} {
			b.Run(fmt.Sprintf("%s/k=%d", isa, topics), func(b *testing.B) {
				backend, err := cpu.NewISA(1, isa)
				if err != nil {
					b.Fatal(err)
				}
				kerneltest.BenchmarkLogits(b, backend, 1024, topics, func() error { return nil })
			})
		}
	}
}
