package cpu_test

import (
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func eachISA(t *testing.T, check func(t *testing.T, open func(threads int) *cpu.Backend)) {
	for _, isa := range cpu.ISAs() {
		t.Run(string(isa), func(t *testing.T) {
			check(t, func(threads int) *cpu.Backend {
				b, err := cpu.NewISA(threads, isa)
				if err != nil {
					t.Fatal(err)
				}
				return b
			})
		})
	}
}

func TestKMeansConformance(t *testing.T) {
	eachISA(t, func(t *testing.T, open func(int) *cpu.Backend) { kerneltest.KMeans(t, open(3), 3) })
}

func TestKMeansIsTheSameOnAnyThreads(t *testing.T) {
	eachISA(t, func(t *testing.T, open func(int) *cpu.Backend) {
		// On 40 threads the widest case's workers share their sums.
		kerneltest.KMeansRepeats(t, 2, open(1), open(2), open(40))
	})
}
