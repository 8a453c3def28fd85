//go:build gpu

package gpu

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync"

	"gorgonia.org/cu"

	"github.com/gpufit/gpufit/kernels/cuda"
)

// Built says whether the program has the CUDA backend.
const Built = true

var (
	errClosed  = errors.New("the GPU backend is closed")
	errFaulted = errors.New("a kernel has failed, and the process cannot use this GPU again")
)

// Backend runs kernels on one GPU, in the order that they are asked for. It is
// safe for concurrent use.
type Backend struct {
	*session
	// chunk, unless nil, makes the backend's allocations its pages.
	chunk *chunk
}

// session is an open GPU.
type session struct {
	device Device
	ptx    fs.FS

	mu      sync.Mutex // guards the rest, and is held during every driver call
	context cu.CUContext
	closed  bool
	modules map[string]*cuda.Module
	kernels map[string]*kernel
	pagers  []*pager
	calls   int64 // of do
	// launched names the latest kernel. faulted says that one has failed, and that a caller has been told.
	launched string
	faulted  bool
	// held is the device memory that is allocated, which limit caps unless it is 0.
	held, limit int64
	pinned      int64
	notice      func(string)
}

// Open starts the GPU with the given index in [Devices]; 0 is the first. If
// that GPU cannot run gpufit's kernels, the error says why.
func Open(index int) (*Backend, error) {
	driver, err := Devices()
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= len(driver.Devices) {
		return nil, fmt.Errorf("there is no GPU %d: the driver sees %d, numbered from 0", index, len(driver.Devices))
	}
	b := &Backend{session: &session{device: driver.Devices[index], ptx: cuda.Files, modules: map[string]*cuda.Module{}, kernels: map[string]*kernel{}}}
	if err := b.device.Check(); err != nil {
		return nil, err
	}
	if err := b.createContext(); err != nil {
		return nil, fmt.Errorf("opening %s: %w", b.device.Name, explain(err))
	}
	if err := b.probe(); err != nil {
		return nil, errors.Join(fmt.Errorf("testing the GPU: %w", err), b.Close())
	}
	return b, nil
}

func (b *Backend) createContext() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handle, err := cu.GetDevice(b.device.Index)
	if err != nil {
		return err
	}
	if b.context, err = handle.MakeContext(cu.SchedAuto); err != nil {
		return err
	}
	if _, err := cu.PopCurrentCtx(); err != nil {
		return errors.Join(explain(err), explain(b.context.Destroy()))
	}
	return nil
}

// probe runs one small kernel and checks its answer.
func (b *Backend) probe() (err error) {
	var sum buffer[int32]
	mem, err := b.allocate(need(&sum, 1))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mem.free()) }()
	if err := b.launch("probe.sum_lanes", grid{blocks: 1, threads: warpSize}, sum); err != nil {
		return err
	}
	var got [1]int32
	if err := sum.download(got[:]); err != nil {
		return err
	}
	if want := int32(warpSize * (warpSize - 1) / 2); got[0] != want {
		return fmt.Errorf("%s computed %d in place of %d", b.device.Name, got[0], want)
	}
	return nil
}

// Name returns "gpu".
func (b *Backend) Name() string { return "gpu" }

// String describes the GPU.
func (b *Backend) String() string { return b.device.String() }

// Device describes the backend's GPU.
func (b *Backend) Device() Device { return b.device }

// Close releases the GPU and all memory on it. Runs that are still open return errors from then on.
func (b *Backend) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil
	}
	b.closed = true
	b.countPinned(-b.pinned) // It goes with the context.
	for _, p := range b.pagers {
		for _, c := range p.chunks {
			for _, page := range c.pages {
				if page != nil {
					page.home.releaseBulk()
				}
			}
		}
	}
	if err := b.context.Destroy(); err != nil {
		return fmt.Errorf("closing %s: %w", b.device.Name, explain(err))
	}
	return nil
}

// do makes driver calls with the context current; action describes them in an error.
//
// A context is current per OS thread. It is lent to the caller's thread, locked
// meanwhile, because handing each call to a thread of its own would add two
// thread wake-ups to every launch.
func (b *Backend) do(action string, calls func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return errClosed
	}
	b.calls++
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := explain(cu.PushCurrentCtx(b.context))
	if err == nil {
		err = explain(calls())
		if _, popErr := cu.PopCurrentCtx(); err == nil {
			err = explain(popErr)
		}
	}
	switch {
	case err == nil:
		return nil
	case !endsContext(err):
		return fmt.Errorf("%s on %s: %w", action, b.device.Name, err)
	case b.faulted:
		return fmt.Errorf("%w: %w", errFaulted, err)
	}
	b.faulted = true
	return fmt.Errorf("%s failed in the kernel %s or an earlier one: %w", b.device.Name, b.launched, err)
}

// release is do for calls that give something back, which a closed backend already
// has, and one that has faulted will when it closes.
func (b *Backend) release(action string, calls func() error) error {
	if err := b.do(action, calls); !errors.Is(err, errClosed) && !errors.Is(err, errFaulted) {
		return err
	}
	return nil
}

// wait returns when every launched kernel has finished, with the error of any that failed.
func (b *Backend) wait() error { return b.do("running kernels", cu.Synchronize) }
