// Package device opens the backend that a program should run on.
package device

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/gpu"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/split"
)

// Choice names the processor wanted.
type Choice string

// The choices. The empty one is Auto.
const (
	// Auto is the first GPU that works, or the CPU if there is none or the job is small.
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
	// Work is the job's size, from Fitting or Applying; 0 is unknown. Under
	// SmallJob, Auto opens the CPU and never touches the driver.
	Work Work
	// NoGPU, unless nil, is told why Auto settled for the CPU: gpu.ErrNotBuilt in
	// a program built without the CUDA backend, ErrSmallJob, or what is wrong with the GPU.
	NoGPU func(reason error)

	// GPUs are those to spread the work over. The zero value is one.
	GPUs GPUs
	// Local numbers this rank among the Locals ranks of its machine, which
	// deal the GPUs among themselves.
	Local, Locals int
	// Split says how data is cut up where it does not fit, or is shared among ranks.
	Split split.Options
}

// Validate checks what can be checked without a device.
func (o Options) Validate() error {
	if o.Choice == CPU && o.GPUs.given() {
		return errors.New("GPUs cannot be chosen for the device cpu")
	}
	return o.Choice.Validate()
}

// NeedsGPU reports whether Open fails where it cannot use a GPU.
func (o Options) NeedsGPU() bool { return o.Choice == GPU || o.GPUs.given() }

// Open returns a backend, whose String says what it is. The caller closes it.
// In a group, every rank calls it.
func Open(opts Options) (kernels.Backend, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	devices, err := opts.open()
	if err != nil {
		return nil, err
	}
	backend := split.New(opts.Split, devices[0], devices[1:]...)
	if err := opts.Split.Group.Same("having a GPU; --device cpu suits them all", backend.Name()); err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	return backend, nil
}

func (o Options) open() ([]kernels.Backend, error) {
	// Ranks must round alike, so all use the best instruction set that each has.
	sets, err := o.Split.Group.Numbers("instruction sets", int64(len(cpu.ISAs())))
	if err != nil {
		return nil, err
	}
	if o.Choice != CPU {
		devices, err := o.openGPUs()
		switch {
		case err == nil:
			return devices, nil
		case o.GPUs.given():
			return nil, fmt.Errorf("the GPUs asked for cannot be used: %w", err)
		case o.Choice == GPU:
			return nil, fmt.Errorf("no GPU can be used: %w", err)
		case o.NoGPU != nil:
			o.NoGPU(err)
		}
	}
	host, err := cpu.NewISA(o.Threads, cpu.ISAs()[slices.Min(sets)-1])
	return []kernels.Backend{host}, err
}

func (o Options) openGPUs() ([]kernels.Backend, error) {
	if gpu.Built && !o.NeedsGPU() && o.Work > 0 && o.Work < SmallJob {
		return nil, ErrSmallJob
	}
	return o.GPUs.open(o.Local, max(o.Locals, 1))
}
