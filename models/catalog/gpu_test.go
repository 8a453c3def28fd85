//go:build gpu

package catalog_test

import (
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/gpu"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/catalog"
	"github.com/gpufit/gpufit/models/modeltest"
)

func TestEveryModelOnTheGPU(t *testing.T) {
	for _, spec := range catalog.All() {
		t.Run(spec.Name, func(t *testing.T) {
			modeltest.Compare(t, spec, cpu.New(0), func(t *testing.T) kernels.Backend { return emulator.Open(t, gpu.Open) })
		})
	}
}
