package memory

import (
	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/internal/raw"
)

// Scratch is the folder for what does not fit; "" is the system's temporary
// one. Set it before any other work.
var Scratch string

// smallArray is never worth a file.
const smallArray = 1 << 20

// Roomy reports whether an array of so many bytes leaves most of the free memory
// free. Under a Cap it must be smaller still, since many such arrays may follow.
func Roomy(bytes int64) bool {
	return bytes <= smallArray || bytes <= Free()/3 && (!capped || bytes <= Limit()/16)
}

// Capped reports whether Cap has been called, which asks for the disk to be used.
func Capped() bool { return capped }

// Bulk returns n zeros, in memory where that is Roomy and otherwise in a scratch
// file, which lasts until Release or the end of the process. It suits an array
// that is read in order.
func Bulk[T raw.Number](n int64) ([]T, error) {
	return Array[T](n, !Roomy(n*int64(raw.Size[T]())))
}

// Array is Bulk for a caller with its own rule for what belongs in a file.
func Array[T raw.Number](n int64, inFile bool) ([]T, error) {
	if !inFile {
		return make([]T, n), nil
	}
	values, _, err := mapped.New[T](Scratch, n)
	return values, err
}

// Release ends the life of an array from Bulk. It does nothing to any other.
func Release[T raw.Number](values []T) {
	if region := mapped.Find(raw.Bytes(values[:cap(values)])); region != nil {
		_ = region.Close() // Its contents are not wanted.
	}
}
