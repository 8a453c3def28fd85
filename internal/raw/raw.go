// Package raw views slices of numbers as bytes and back, without copying.
// Every platform that gpufit builds for is little-endian, as its files are.
package raw

import "unsafe"

// Number is a fixed-size element of an array in a file or on a device.
type Number interface {
	~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// Size returns the bytes in one T.
func Size[T Number]() int {
	var v T
	return int(unsafe.Sizeof(v))
}

// Bytes returns the memory of values.
func Bytes[T Number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*Size[T]())
}

// Values returns the whole numbers in b, which must be aligned for T.
func Values[T Number](b []byte) []T {
	if len(b) < Size[T]() {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/Size[T]())
}
