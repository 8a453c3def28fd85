//go:build gpu

package gpu

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/gpufit/gpufit/internal/raw"
)

// buffer is an array in a GPU's memory, or a part of one. The zero value is
// empty, and reaches a kernel as a null pointer.
type buffer[T raw.Number] struct {
	owner   *memory
	address cu.DevicePtr
	length  int64
}

// request is one line of a memory plan.
type request struct {
	length, size int64 // of the array, and of one element
	bind         func(*memory, cu.DevicePtr)
}

// need plans a buffer of the given length, which allocate will store in dst.
func need[T raw.Number, N int | int64](dst *buffer[T], length N) request {
	return request{int64(length), int64(raw.Size[T]()), func(owner *memory, address cu.DevicePtr) {
		*dst = buffer[T]{owner, address, int64(length)}
	}}
}

// planBytes returns the memory that the driver takes for a plan, or
// math.MaxInt64 if that overflows. The driver hands out large arrays in whole
// pages of 2 MiB, and packs small ones.
func planBytes(plan ...request) int64 {
	const page, packed = 2 << 20, 512
	var total int64
	for _, r := range plan {
		if r.length < 0 || r.length > (math.MaxInt64-page-total)/r.size {
			return math.MaxInt64
		}
		bytes, unit := r.length*r.size, int64(packed)
		if bytes > page/2 {
			unit = page
		}
		total += (bytes + unit - 1) / unit * unit
	}
	return total
}

// memory owns the buffers of one plan.
type memory struct {
	backend   *Backend
	addresses []cu.DevicePtr
	freed     bool // guarded by backend.mu
}

var errFreed = errors.New("the run's GPU memory has been freed")

// freeBytes returns the GPU's unused memory.
func (b *Backend) freeBytes() (free int64, err error) {
	err = b.do("reading the free memory", func() (err error) {
		free, _, err = cu.MemInfo()
		return err
	})
	return free, err
}

// Room implements kernels.Backend.
func (b *Backend) Room() (int64, error) { return b.freeBytes() }

// allocate makes every buffer of a plan, or none. If the plan does not fit, the
// error is a *MemoryError. New buffers hold arbitrary bytes.
func (b *Backend) allocate(plan ...request) (*memory, error) {
	free, err := b.freeBytes()
	if err != nil {
		return nil, err
	}
	refusal := &MemoryError{Device: b.device.Name, Needed: planBytes(plan...), Free: free}
	if refusal.Needed > free {
		return nil, refusal
	}
	m := &memory{backend: b, addresses: make([]cu.DevicePtr, len(plan))}
	err = b.do("allocating memory", func() error {
		for i, r := range plan {
			if r.length == 0 {
				continue
			}
			address, err := cu.MemAlloc(r.length * r.size)
			if err != nil {
				return err
			}
			m.addresses[i] = address
		}
		return nil
	})
	if outOfMemory(err) {
		err = fmt.Errorf("%w; it is fragmented, or another program has just taken some", refusal)
	}
	if err != nil {
		return nil, errors.Join(err, m.free())
	}
	for i, r := range plan {
		r.bind(m, m.addresses[i])
	}
	return m, nil
}

// free releases the plan's buffers. It does nothing if they, or the backend, are already released.
func (m *memory) free() error {
	if m == nil {
		return nil
	}
	err := m.backend.do("freeing memory", func() (first error) {
		for _, address := range m.addresses {
			if address == 0 {
				continue
			}
			if err := cu.MemFree(address); first == nil {
				first = err
			}
		}
		m.addresses, m.freed = nil, true
		return first
	})
	if errors.Is(err, errClosed) {
		return nil
	}
	return err
}

// slice returns elements from to to-1. Like a Go slice, it panics if they are out of range.
func (v buffer[T]) slice(from, to int64) buffer[T] {
	if from < 0 || from > to || to > v.length {
		panic(fmt.Sprintf("gpu: slice [%d:%d] of a buffer of length %d", from, to, v.length))
	}
	return buffer[T]{v.owner, v.address + cu.DevicePtr(from*int64(raw.Size[T]())), to - from}
}

// access makes a driver call on the first length elements, and passes it their size in bytes.
func (v buffer[T]) access(action string, length int64, call func(bytes int64) error) error {
	if length > v.length {
		return fmt.Errorf("%s: %d elements exceed a GPU buffer of %d", action, length, v.length)
	}
	if length == 0 {
		return nil
	}
	return v.owner.backend.do(action, func() error {
		if v.owner.freed {
			return errFreed
		}
		return call(length * int64(raw.Size[T]()))
	})
}

// upload copies src to the start of the buffer. src may be reused when it returns.
func (v buffer[T]) upload(src []T) error {
	return v.access("uploading data", int64(len(src)), func(bytes int64) error {
		return cu.MemcpyHtoD(v.address, unsafe.Pointer(&src[0]), bytes)
	})
}

// download waits for the launched kernels, then fills dst from the start of the buffer.
func (v buffer[T]) download(dst []T) error {
	return v.access("downloading results", int64(len(dst)), func(bytes int64) error {
		return cu.MemcpyDtoH(unsafe.Pointer(&dst[0]), v.address, bytes)
	})
}

// copyFrom copies src, which it must not overlap, to the start of the buffer.
func (v buffer[T]) copyFrom(src buffer[T]) error {
	return v.access("copying data", src.length, func(bytes int64) error {
		if err := src.owner.usableOn(v.owner.backend); err != nil {
			return err
		}
		return cu.MemcpyDtoD(v.address, src.address, bytes)
	})
}

// zero clears the buffer.
func (v buffer[T]) zero() error { return v.setBytes(0) }

// setBytes sets every byte of the buffer to value.
func (v buffer[T]) setBytes(value byte) error {
	return v.access("clearing memory", v.length, func(bytes int64) error { return cu.MemsetD8(v.address, value, bytes) })
}

// pointer returns the buffer as an argument to a kernel on b.
func (v buffer[T]) pointer(b *Backend) (uint64, error) {
	if v.length == 0 {
		return 0, nil
	}
	return uint64(v.address), v.owner.usableOn(b)
}

func (m *memory) usableOn(b *Backend) error {
	switch {
	case m.backend != b:
		return errors.New("the buffer belongs to another GPU backend")
	case m.freed:
		return errFreed
	}
	return nil
}
