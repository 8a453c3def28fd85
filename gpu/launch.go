//go:build gpu

package gpu

import (
	"fmt"
	"math"
	"reflect"
	"strings"

	"gorgonia.org/cu"

	"github.com/gpufit/gpufit/kernels/cuda"
)

const warpSize = 32

// grid is the shape of a launch.
type grid struct {
	blocks  int // along x; a launch of no blocks does nothing
	blocksY int // 0 means 1
	threads int // in a block
	shared  int // bytes of dynamic shared memory for a block
}

// cover returns the grid with one thread for each of n items.
func cover[N int | int64](n N, threads int) grid {
	return grid{blocks: (int(n) + threads - 1) / threads, threads: threads}
}

// kernel is a loaded entry point. It lasts as long as the context.
type kernel struct {
	cuda.Kernel
	handle cu.Function
	shared int // the dynamic shared memory that it has been allowed
}

// launch queues the kernel "module.entry", loading it from kernels/cuda/module.ptx
// on first use. A failure while it runs is reported by the next wait or download.
//
// Each argument is a buffer, nil for a null pointer, or a number of the size
// and kind that the PTX declares. An int serves for any integer that holds it.
func (b *Backend) launch(name string, g grid, args ...any) error {
	if g.blocks == 0 {
		return nil
	}
	return b.do("launching "+name, func() error {
		k, err := b.loadKernel(name, g.shared)
		if err != nil {
			return err
		}
		params, err := b.pack(k.Params, args)
		if err != nil {
			return err
		}
		for _, n := range []int{g.blocks, g.blocksY, g.threads, g.shared} {
			if n < 0 || n > math.MaxInt32 { // The call would drop the upper bits.
				return fmt.Errorf("the grid %+v is out of range", g)
			}
		}
		err = launchFunction(k.handle, g, params)
		if err == nil {
			b.launched = name
		}
		for i := 0; i < len(b.pagers) && err == nil; i++ {
			err = b.pagers[i].overlap()
		}
		return err
	})
}

// resident returns the largest grid of such blocks that the GPU runs all at once.
func (b *Backend) resident(name string, threads, shared int) (grid, error) {
	g := grid{threads: threads, shared: shared}
	err := b.do("sizing the grid of "+name, func() error {
		k, err := b.loadKernel(name, shared)
		if err != nil {
			return err
		}
		each, err := k.handle.MaxActiveBlocksPerMultiProcessor(threads, int64(shared))
		if err == nil && each == 0 {
			return fmt.Errorf("a block of %d threads and %d bytes of shared memory does not fit", threads, shared)
		}
		g.blocks = each * b.device.Multiprocessors
		return err
	})
	return g, err
}

// loadKernel returns a kernel that may use the given dynamic shared memory. It runs inside do.
func (b *Backend) loadKernel(name string, shared int) (*kernel, error) {
	k := b.kernels[name]
	if k == nil {
		file, entry, _ := strings.Cut(name, ".")
		m, err := b.readModule(file)
		if err != nil {
			return nil, err
		}
		if _, ok := m.Kernels[entry]; !ok {
			return nil, fmt.Errorf("the PTX has no kernel named %s", entry)
		}
		loaded, err := cu.LoadData(m.Only(entry))
		if err != nil {
			return nil, err
		}
		handle, err := loaded.Function(entry)
		if err != nil {
			return nil, err
		}
		k = &kernel{Kernel: m.Kernels[entry], handle: handle}
		b.kernels[name] = k
	}
	if shared > k.shared {
		if total := shared + k.SharedBytes; total > b.device.SharedPerBlock {
			return nil, fmt.Errorf("it needs %d bytes of shared memory, and a block has at most %d", total, b.device.SharedPerBlock)
		}
		if err := allowShared(k.handle, shared); err != nil {
			return nil, err
		}
		k.shared = shared
	}
	return k, nil
}

func (b *Backend) readModule(name string) (*cuda.Module, error) {
	if m := b.modules[name]; m != nil {
		return m, nil
	}
	source, err := cuda.Load(b.ptx, name)
	if err != nil {
		return nil, err
	}
	if source.Capability > b.device.Capability {
		return nil, fmt.Errorf("it needs compute capability %s, and the GPU has %s",
			formatCapability(source.Capability), formatCapability(b.device.Capability))
	}
	b.modules[name] = source
	return source, nil
}

// pack checks arguments against a kernel's parameters, and puts each in a
// word. The driver cannot check them: it is given no sizes.
func (b *Backend) pack(params []cuda.Param, args []any) ([]uint64, error) {
	if len(args) != len(params) {
		return nil, fmt.Errorf("it takes %d arguments, not %d", len(params), len(args))
	}
	words := make([]uint64, len(args))
	for i, arg := range args {
		word, kind, err := b.encode(arg, params[i])
		if err != nil {
			return nil, fmt.Errorf("argument %d: %w", i+1, err)
		}
		if kind != params[i] {
			return nil, fmt.Errorf("argument %d is a %T, and the PTX declares %v", i+1, arg, params[i])
		}
		words[i] = word & (math.MaxUint64 >> (64 - 8*kind.Bytes))
	}
	return words, nil
}

// encode returns an argument's bits and the parameter that it suits, which is want if it can be.
func (b *Backend) encode(arg any, want cuda.Param) (uint64, cuda.Param, error) {
	switch arg := arg.(type) {
	case nil:
		return 0, cuda.Param{Bytes: 8}, nil
	case interface {
		pointer(*Backend) (uint64, error)
	}:
		address, err := arg.pointer(b)
		return address, cuda.Param{Bytes: 8}, err
	case float32:
		return uint64(math.Float32bits(arg)), cuda.Param{Bytes: 4, Float: true}, nil
	case float64:
		return math.Float64bits(arg), cuda.Param{Bytes: 8, Float: true}, nil
	case bool:
		if arg {
			return 1, cuda.Param{Bytes: 1}, nil
		}
		return 0, cuda.Param{Bytes: 1}, nil
	case int:
		if spare := 64 - 8*want.Bytes; arg<<spare>>spare != arg {
			return 0, want, fmt.Errorf("%d does not fit %v", arg, want)
		}
		return uint64(arg), cuda.Param{Bytes: want.Bytes}, nil
	}
	switch value := reflect.ValueOf(arg); {
	case value.CanInt():
		return uint64(value.Int()), cuda.Param{Bytes: int(value.Type().Size())}, nil
	case value.CanUint():
		return value.Uint(), cuda.Param{Bytes: int(value.Type().Size())}, nil
	}
	return 0, want, fmt.Errorf("a kernel cannot take a %T", arg)
}
