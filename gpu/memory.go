//go:build gpu

package gpu

import (
	"cmp"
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
	owner *memory
	// page is nil unless the buffer is a chunk's. Then address counts from the page's start.
	page     *page
	address  cu.DevicePtr
	length   int64
	readOnly bool // see input
}

// use says what a chunk must keep of a buffer while it is off the device.
type use int

const (
	useState    use = iota // all that kernels write
	useReadOnly            // only what is uploaded
	useScratch             // nothing
)

// request is one line of a memory plan.
type request struct {
	length, size int64 // of the array, and of one element
	use          use
	bind         func(*memory, *page, cu.DevicePtr)
}

// need plans a buffer of the given length, which allocate will store in dst.
func need[T raw.Number, N int | int64](dst *buffer[T], length N) request {
	return request{int64(length), int64(raw.Size[T]()), useState, func(owner *memory, p *page, address cu.DevicePtr) {
		*dst = buffer[T]{owner: owner, page: p, address: address, length: int64(length)}
	}}
}

// needReadOnly is need for a buffer that no kernel writes.
func needReadOnly[T raw.Number, N int | int64](dst *buffer[T], length N) request {
	r := need(dst, length)
	r.use = useReadOnly
	return r
}

// needScratch is need for a buffer that holds nothing from one of a run's calls to the next.
func needScratch[T raw.Number, N int | int64](dst *buffer[T], length N) request {
	r := need(dst, length)
	r.use = useScratch
	return r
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

// array is one allocation of the driver's. The zero value is none.
type array struct {
	address cu.DevicePtr
	bytes   int64
}

func (a array) taken() int64 { return planBytes(request{length: a.bytes, size: 1}) }

// newArray runs inside do.
func (d *session) newArray(bytes int64) (a array, err error) {
	if bytes == 0 {
		return a, nil
	}
	if a.address, err = cu.MemAlloc(bytes); err != nil {
		return array{}, err
	}
	a.bytes = bytes
	d.held += a.taken()
	return a, nil
}

// freeArray runs inside do, after a wait for all work on the array: the driver does not promise one.
func (d *session) freeArray(a array) error {
	if a.bytes == 0 {
		return nil
	}
	d.held -= a.taken()
	return cu.MemFree(a.address)
}

// memory owns the buffers of one plan: arrays, or in a chunk pages.
type memory struct {
	backend *Backend
	arrays  []array
	pages   []*page
	freed   bool // guarded by backend.mu
}

var errFreed = errors.New("the run's GPU memory has been freed")

// Limit implements kernels.Limiter. The driver's own memory for the context and the kernels is not counted.
func (b *Backend) Limit(bytes int64, notice func(string)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit, b.notice = bytes, notice
}

// maxReserve, or a 32nd of a small GPU, stays free. The driver cannot hand out
// all that it calls free, and needs some for each kernel when it is first launched.
const maxReserve = 256 << 20

// room runs inside do.
func (d *session) room() (int64, error) {
	free, total, err := cu.MemInfo()
	free = max(free-min(total/32, maxReserve), 0)
	if d.limit > 0 {
		free = min(free, max(d.limit-d.held, 0))
	}
	return free, err
}

// Room implements kernels.Backend: the GPU's unused memory, within the limit.
func (b *Backend) Room() (free int64, err error) {
	err = b.do("reading the free memory", func() (err error) {
		free, err = b.room()
		return err
	})
	return free, err
}

// allocate makes every buffer of a plan, or none. If the plan does not fit, the
// error is a *MemoryError. New buffers hold arbitrary bytes.
func (b *Backend) allocate(plan ...request) (*memory, error) {
	m, refusal := &memory{backend: b}, &MemoryError{Device: b.device.Name, Needed: planBytes(plan...)}
	err := b.do("allocating memory", func() (err error) {
		if b.chunk != nil {
			refusal.Needed = b.chunk.growth(plan)
		}
		if refusal.Free, err = b.room(); err != nil || refusal.Needed > refusal.Free {
			return err
		}
		for i := 0; i < len(plan) && err == nil; i++ {
			err = m.add(plan[i])
		}
		return err
	})
	if err == nil && refusal.Needed > refusal.Free {
		return nil, refusal
	}
	if outOfMemory(err) {
		err = fmt.Errorf("%w; it is fragmented, or another program has just taken some", refusal)
	}
	if err != nil {
		return nil, errors.Join(err, m.free())
	}
	for i, r := range plan {
		if b.chunk != nil {
			r.bind(m, m.pages[i], 0)
		} else {
			r.bind(m, nil, m.arrays[i].address)
		}
	}
	return m, nil
}

func (m *memory) add(r request) error {
	if c := m.backend.chunk; c != nil {
		p, err := c.newPage(r)
		m.pages = append(m.pages, p)
		return err
	}
	a, err := m.backend.newArray(r.length * r.size)
	m.arrays = append(m.arrays, a)
	return err
}

// free releases the plan's buffers. It does nothing if they, or the backend, are already released.
func (m *memory) free() error {
	if m == nil {
		return nil
	}
	return m.backend.release("freeing memory", func() (first error) {
		if len(m.arrays) > 0 {
			if first = cu.Synchronize(); first != nil {
				_ = cu.Synchronize() // A wait that failed may have left work on the arrays.
			}
		}
		for _, a := range m.arrays {
			first = cmp.Or(first, m.backend.freeArray(a))
		}
		for _, p := range m.pages {
			first = cmp.Or(first, p.free())
		}
		m.arrays, m.pages, m.freed = nil, nil, true
		return first
	})
}

// slice returns elements from to to-1. Like a Go slice, it panics if they are out of range.
func (v buffer[T]) slice(from, to int64) buffer[T] {
	if from < 0 || from > to || to > v.length {
		panic(fmt.Sprintf("gpu: slice [%d:%d] of a buffer of length %d", from, to, v.length))
	}
	return buffer[T]{v.owner, v.page, v.address + cu.DevicePtr(from*int64(raw.Size[T]())), to - from, v.readOnly}
}

// locate returns the buffer's address on b for the default stream's next work. It runs inside do.
func (v buffer[T]) locate(b *Backend, written bool) (cu.DevicePtr, error) {
	switch {
	case v.owner.backend.session != b.session:
		return 0, errors.New("the buffer belongs to another GPU backend")
	case v.owner.freed:
		return 0, errFreed
	case v.page == nil:
		return v.address, nil
	}
	start, err := v.page.address(written)
	return start + v.address, err
}

// access makes a driver call on the first length elements, and passes it their address and size in bytes.
func (v buffer[T]) access(action string, length int64, written bool, call func(at cu.DevicePtr, bytes int64) error) error {
	if length > v.length {
		return fmt.Errorf("%s: %d elements exceed a GPU buffer of %d", action, length, v.length)
	}
	if length == 0 {
		return nil
	}
	return v.owner.backend.do(action, func() error {
		at, err := v.locate(v.owner.backend, written)
		if err != nil {
			return err
		}
		return call(at, length*int64(raw.Size[T]()))
	})
}

// upload copies src to the start of the buffer. src may be reused when it returns.
func (v buffer[T]) upload(src []T) error {
	return v.access("uploading data", int64(len(src)), true, func(at cu.DevicePtr, bytes int64) error {
		return cu.MemcpyHtoD(at, unsafe.Pointer(&src[0]), bytes)
	})
}

// share is upload for a src that outlives the buffer unchanged. A chunk's page
// then starts at home, which may be src itself.
func (v buffer[T]) share(src []T) error {
	p, contents := v.page, raw.Bytes(src)
	if p == nil || len(src) == 0 || int64(len(src)) != v.length || int64(len(contents)) != p.bytes {
		return v.upload(src)
	}
	return v.owner.backend.do("keeping data on the host", func() error {
		if p.frame == nil {
			return errFreed
		}
		if err := p.forget(); err != nil {
			return err
		}
		return p.newHome(contents)
	})
}

// download waits for the launched kernels, then fills dst from the start of the buffer.
func (v buffer[T]) download(dst []T) error {
	return v.access("downloading results", int64(len(dst)), false, func(at cu.DevicePtr, bytes int64) error {
		return cu.MemcpyDtoH(unsafe.Pointer(&dst[0]), at, bytes)
	})
}

// copyFrom copies src, which it must not overlap, to the start of the buffer.
func (v buffer[T]) copyFrom(src buffer[T]) error {
	return v.access("copying data", src.length, true, func(at cu.DevicePtr, bytes int64) error {
		from, err := src.locate(v.owner.backend, false)
		if err != nil {
			return err
		}
		return cu.MemcpyDtoD(at, from, bytes)
	})
}

// zero clears the buffer.
func (v buffer[T]) zero() error { return v.setBytes(0) }

// setBytes sets every byte of the buffer to value.
func (v buffer[T]) setBytes(value byte) error {
	return v.access("clearing memory", v.length, true, func(at cu.DevicePtr, bytes int64) error { return cu.MemsetD8(at, value, bytes) })
}

// pointer returns the buffer as an argument to a kernel on b.
func (v buffer[T]) pointer(b *Backend) (uint64, error) {
	if v.length == 0 {
		return 0, nil
	}
	address, err := v.locate(b, !v.readOnly && (v.page == nil || v.page.use == useState))
	return uint64(address), err
}

// input returns the buffer for a kernel that only reads it, so that a chunk need not copy it back.
func (v buffer[T]) input() buffer[T] {
	v.readOnly = true
	return v
}
