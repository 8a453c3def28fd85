package cpu

import (
	"unsafe"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/raw"
)

const (
	cacheLine = 64
	hugePage  = 2 << 20
)

// largeOrOnDisk is largeSlice, or memory.Bulk's file where memory is short.
func largeOrOnDisk[T raw.Number](n int) ([]T, error) {
	if memory.Roomy(int64(n) * int64(raw.Size[T]())) {
		return largeSlice[T](n), nil
	}
	return memory.Bulk[T](int64(n))
}

// largeSlice returns n zero values of a type without pointers, starting on a
// cache line. It asks for huge pages under a large slice, which spares random
// reads most of their TLB misses.
func largeSlice[T any](n int) []T {
	var v T
	size := n * int(unsafe.Sizeof(v))
	align := cacheLine
	if size >= hugePage {
		align = hugePage
	}
	space := make([]byte, size+align)
	space = space[-uintptr(unsafe.Pointer(&space[0]))%uintptr(align):]
	if align == hugePage {
		adviseHugePages(space[:size])
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&space[0])), n)
}
