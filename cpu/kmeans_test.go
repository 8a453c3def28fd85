package cpu_test

import (
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestKMeansConformance(t *testing.T) {
	for _, isa := range cpu.ISAs() {
		t.Run(string(isa), func(t *testing.T) {
			b, err := cpu.NewISA(3, isa)
			if err != nil {
				t.Fatal(err)
			}
			kerneltest.KMeans(t, b, 5)
		})
	}
}
