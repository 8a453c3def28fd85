//go:build gpu

package gpu

import (
	"testing"

	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestTokensConform(t *testing.T) {
	effort := kerneltest.EmulatedEffort
	if emulator.Hardware() && !testing.Short() {
		effort = kerneltest.FullEffort
	}
	kerneltest.Tokens(t, emulator.Open(t, Open), effort)
}
