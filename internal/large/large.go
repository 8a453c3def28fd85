// Package large allocates arrays that are read at random.
package large

import "unsafe"

// The sizes, in bytes, that arrays are aligned to.
const (
	CacheLine = 64
	HugePage  = 2 << 20
)

// Slice returns n zero values of a type without pointers, starting on a
// cache line. It asks for huge pages under a large slice, which spares random
// reads most of their TLB misses.
func Slice[T any](n int) []T {
	var v T
	size := n * int(unsafe.Sizeof(v))
	align := CacheLine
	if size >= HugePage {
		align = HugePage
	}
	space := make([]byte, size+align)
	space = space[-uintptr(unsafe.Pointer(&space[0]))%uintptr(align):]
	if align == HugePage {
		adviseHugePages(space[:size])
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&space[0])), n)
}
