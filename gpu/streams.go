//go:build gpu

package gpu

// #include <cuda.h>
import "C"

import (
	"unsafe"

	"gorgonia.org/cu"

	hostmemory "github.com/gpufit/gpufit/internal/memory"
)

// All of this file runs inside Backend.do.

// stream is a queue of copies that waits for nothing but the events it is given.
// The zero value is the default stream, which runs the kernels.
type stream struct{ handle C.CUstream }

// event marks a point in a stream's work. One never recorded has been reached.
type event struct{ handle C.CUevent }

func newStream() (s stream, err error) {
	err = check(C.cuStreamCreate(&s.handle, C.CU_STREAM_NON_BLOCKING)) //nolint:gocritic // It sees the `0 == 0` that cgo writes.
	return s, err
}

func newEvent() (e event, err error) {
	err = check(C.cuEventCreate(&e.handle, C.CU_EVENT_DISABLE_TIMING)) //nolint:gocritic // As above.
	return e, err
}

// destroy does nothing to the zero value.
func (s stream) destroy() error {
	if s.handle == nil {
		return nil
	}
	return check(C.cuStreamDestroy(s.handle))
}

// destroy does nothing to the zero value.
func (e event) destroy() error {
	if e.handle == nil {
		return nil
	}
	return check(C.cuEventDestroy(e.handle))
}

// record moves e to the end of the stream's work so far. Earlier waits for e do not move.
func (s stream) record(e event) error { return check(C.cuEventRecord(e.handle, s.handle)) }

// after holds the stream's later work until e is reached.
func (s stream) after(e event) error { return check(C.cuStreamWaitEvent(s.handle, e.handle, 0)) }

// wait holds the host until e is reached.
func (e event) wait() error { return check(C.cuEventSynchronize(e.handle)) }

// upload queues a copy from pinned memory.
func (s stream) upload(to cu.DevicePtr, from []byte) error {
	return check(C.cuMemcpyHtoDAsync(C.CUdeviceptr(to), unsafe.Pointer(&from[0]), C.size_t(len(from)), s.handle))
}

// download queues a copy to pinned memory.
func (s stream) download(to []byte, from cu.DevicePtr) error {
	return check(C.cuMemcpyDtoHAsync(unsafe.Pointer(&to[0]), C.CUdeviceptr(from), C.size_t(len(to)), s.handle))
}

// pin allocates host memory that copies can use while kernels run. It counts against the process's cap.
func (d *session) pin(bytes int64) ([]byte, error) {
	var start unsafe.Pointer
	if err := check(C.cuMemHostAlloc(&start, C.size_t(bytes), 0)); err != nil { //nolint:gocritic // As above.
		return nil, err
	}
	d.countPinned(bytes)
	return unsafe.Slice((*byte)(start), bytes), nil
}

// unpin frees what pin gave, which no copy may still be using. It does nothing to nil.
func (d *session) unpin(pinned []byte) error {
	if pinned == nil {
		return nil
	}
	d.countPinned(-int64(len(pinned)))
	return check(C.cuMemFreeHost(unsafe.Pointer(&pinned[0])))
}

func (d *session) countPinned(bytes int64) {
	d.pinned += bytes
	hostmemory.HoldOutside(bytes)
}
