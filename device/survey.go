package device

import (
	"runtime"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/gpu"
)

// Machine is what Survey found.
type Machine struct {
	// Platform is the operating system and architecture, such as "linux/amd64".
	Platform string `json:"platform"`
	// CPU describes the CPU backend, and ISAs lists the instruction sets it can use.
	CPU  string    `json:"cpu"`
	ISAs []cpu.ISA `json:"instruction_sets"`
	// Driver is nil where no NVIDIA driver answers.
	Driver *gpu.Driver `json:"driver"`
	// Device is what Auto opens for a large job: "cpu" or "gpu".
	Device string `json:"device"`
	// NoGPU says why that is not a GPU.
	NoGPU string `json:"no_gpu,omitempty"`
}

// Survey looks at the machine, and runs one small kernel on its GPU.
func Survey(threads int) Machine {
	m := Machine{Platform: runtime.GOOS + "/" + runtime.GOARCH, CPU: cpu.New(threads).String(), ISAs: cpu.ISAs(), Device: string(GPU)}
	if driver, err := gpu.Devices(); err == nil {
		m.Driver = &driver
	}
	backend, err := firstGPU(0)
	if err == nil {
		err = backend.Close()
	}
	if err != nil {
		m.Device, m.NoGPU = string(CPU), err.Error()
	}
	return m
}
