//go:build gpu

package gpu

import (
	"testing"

	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestKMeansConformance(t *testing.T) {
	growth := 1
	if emulator.Hardware() && !testing.Short() {
		growth = 41
	}
	kerneltest.KMeans(t, emulator.Open(t, Open), growth)
}
