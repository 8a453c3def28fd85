package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/device"
	"github.com/gpufit/gpufit/gpu"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/mpi"
	"github.com/gpufit/gpufit/split"
)

const (
	maxThreads = 4096
	// minMemory leaves room for the program itself.
	minMemory = 64 << 20
)

// resources are the common flags that say what a command may use.
type resources struct {
	device  device.Choice
	gpus    device.GPUs
	threads int
	memory  int64
	scratch string
	noMPI   bool
	// job is set where several ranks run the command together.
	job *mpi.Job
}

func (r *resources) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar((*string)(&r.device), "device", string(device.Auto), "cpu, gpu, or auto: a GPU unless there is none or the job is small")
	flags.Func("gpus", "the `list` of GPUs to spread the work over, such as 0,1 or all (default: one)", func(text string) (err error) {
		r.gpus, err = device.ParseGPUs(text)
		return err
	})
	flags.IntVar(&r.threads, "threads", 0, "CPU threads (default all)")
	flags.Func("memory", "the `size` that this process, and each GPU, may use, such as 8G (default: all that is free)", func(text string) (err error) {
		if r.memory, err = units.RAMInBytes(text); err != nil || r.memory < minMemory {
			return fmt.Errorf("give a size of at least %dM, such as 512M or 8G", minMemory>>20)
		}
		return nil
	})
	flags.StringVar(&r.scratch, "scratch", "", "`folder` for what does not fit in memory (default: a fit's output folder, or the temporary one)")
	flags.BoolVar(&r.noMPI, "no-mpi", false, "under mpirun or srun, run each process on its own")
}

// checkResources refuses flags that are wrong on any machine.
func (a *app) checkResources(cmd *cobra.Command) error {
	if cmd.Flags().Changed("threads") && (a.threads < 1 || a.threads > maxThreads) {
		return fmt.Errorf("--threads must be from 1 to %d, not %d", maxThreads, a.threads)
	}
	return device.Options{Choice: a.device, GPUs: a.gpus}.Validate()
}

// claimResources applies the flags to the process.
func (a *app) claimResources(cmd *cobra.Command) error {
	if err := a.joinRanks(cmd); err != nil {
		return err
	}
	runtime.GOMAXPROCS(a.threads) // 0 changes nothing
	if a.memory > 0 {
		device.CapMemory(a.memory)
	}
	device.UseScratch(a.scratch)
	return nil
}

// openFor loads an input, and opens the device for the work on it. A GPU that is
// insisted on is opened first, so that no time is lost where there is none.
func (a *app) openFor(load func() (*data.Set, error), work func(*data.Set) device.Work) (backend kernels.Backend, set *data.Set, err error) {
	if !(device.Options{Choice: a.device, GPUs: a.gpus}).NeedsGPU() {
		if set, err = load(); err == nil {
			backend, err = a.backend(work(set))
		}
		return backend, set, err
	}
	if backend, err = a.backend(0); err != nil {
		return nil, nil, err
	}
	if set, err = load(); err != nil {
		closeInto(&err, backend)
	}
	return backend, set, err
}

// openLike is openFor for applying a model to the input at paths.
func (a *app) openLike(ctx context.Context, in *input, paths []string, model models.Model) (kernels.Backend, *data.Set, error) {
	return a.openFor(func() (*data.Set, error) { return a.loadLike(ctx, in, paths, model) },
		func(set *data.Set) device.Work { return device.Applying(model, set, models.PredictOptions{}) })
}

// backend opens the device asked for, and says which it is. A work of 0 is unknown.
func (a *app) backend(work device.Work) (kernels.Backend, error) {
	why := ""
	opts := device.Options{
		Choice: a.device, GPUs: a.gpus, Threads: a.threads, Work: work,
		Split: split.Options{Group: a.group(), Memory: a.memory, Notice: a.notice},
		NoGPU: func(reason error) {
			if errors.Is(reason, device.ErrSmallJob) {
				why = fmt.Sprintf("; %v (--device gpu insists)", reason)
			} else if !errors.Is(reason, gpu.ErrNotBuilt) {
				why = fmt.Sprintf("; no GPU can be used: %v", reason)
			}
		},
	}
	if a.job != nil {
		opts.Local, opts.Locals = a.job.Local, a.job.Locals
	}
	backend, err := device.Open(opts)
	if err == nil {
		a.noticef("device: %s%s", backend, why)
	}
	return backend, err
}
