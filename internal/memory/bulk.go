package memory

import (
	"fmt"

	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/internal/raw"
)

// Scratch is the folder for what does not fit; "" is the system's temporary
// one. Set it before any other work.
var Scratch string

// smallArray is never worth a file.
const smallArray = 1 << 20

// Roomy reports whether an array of so many bytes leaves most of the free memory free.
func Roomy(bytes int64) bool { return bytes <= smallArray || bytes <= Free()/3 }

// Bulk returns n zeros, in memory where that is Roomy and otherwise in a scratch
// file, which lasts until Release or the end of the process. It suits an array
// that is read in order.
func Bulk[T raw.Number](n int64) ([]T, error) {
	if Roomy(n * int64(raw.Size[T]())) {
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

// CheckBulk is Check for an array that Bulk will make. Only under a Cap, which
// asks for the disk, may that be larger than memory.
func CheckBulk(what string, bytes int64) error {
	if !capped || Roomy(bytes) {
		return Check(what, bytes)
	}
	_, region, err := mapped.New[uint8](Scratch, bytes)
	if err != nil {
		return fmt.Errorf("no room for %s: %w", what, err)
	}
	return region.Close()
}
