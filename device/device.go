// Package device opens the backend that a program should run on.
package device

import (
	"fmt"
	"runtime"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/gpu"
	"github.com/gpufit/gpufit/kernels"
)

// Choice names the processor wanted.
type Choice string

// The choices. The empty one is Auto.
const (
	// Auto is the first GPU that works, or else the CPU.
	Auto Choice = "auto"
	CPU  Choice = "cpu"
	GPU  Choice = "gpu"
)

// Validate checks that c is one of the choices.
func (c Choice) Validate() error {
	if c != "" && c != Auto && c != CPU && c != GPU {
		return fmt.Errorf("the device must be %s, %s or %s, not %q", Auto, CPU, GPU, string(c))
	}
	return nil
}

// Options say which backend to open. The zero value picks the fastest.
type Options struct {
	Choice Choice
	// Threads is the CPU backend's number of threads; 0 means all.
	Threads int
	// NoGPU, unless nil, is told why Auto settled for the CPU. The reason is
	// gpu.ErrNotBuilt in a program built without the CUDA backend.
	NoGPU func(reason error)
}

// Open returns a backend, whose String says what it is. The caller closes it.
func Open(opts Options) (kernels.Backend, error) {
	if err := opts.Choice.Validate(); err != nil {
		return nil, err
	}
	if opts.Choice == CPU {
		return cpu.New(opts.Threads), nil
	}
	backend, err := firstGPU()
	if err == nil {
		return backend, nil
	}
	if opts.Choice == GPU {
		return nil, fmt.Errorf("no GPU can be used: %w", err)
	}
	if opts.NoGPU != nil {
		opts.NoGPU(err)
	}
	return cpu.New(opts.Threads), nil
}

// firstGPU opens the first GPU that works, or says why GPU 0 does not.
func firstGPU() (*gpu.Backend, error) {
	backend, reason := gpu.Open(0)
	if reason == nil {
		return backend, nil
	}
	driver, _ := gpu.Devices() // Open has already met any failure
	for index := 1; index < len(driver.Devices); index++ {
		if backend, err := gpu.Open(index); err == nil {
			return backend, nil
		}
	}
	return nil, reason
}

// Machine is what Survey found.
type Machine struct {
	// Platform is the operating system and architecture, such as "linux/amd64".
	Platform string `json:"platform"`
	// CPU describes the CPU backend, and ISAs lists the instruction sets it can use.
	CPU  string    `json:"cpu"`
	ISAs []cpu.ISA `json:"instruction_sets"`
	// Driver is nil where no NVIDIA driver answers.
	Driver *gpu.Driver `json:"driver"`
	// Device is what Auto opens: "cpu" or "gpu".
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
	backend, err := firstGPU()
	if err == nil {
		err = backend.Close()
	}
	if err != nil {
		m.Device, m.NoGPU = string(CPU), err.Error()
	}
	return m
}
