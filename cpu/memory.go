package cpu

import (
	"github.com/gpufit/gpufit/internal/large"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/raw"
)

const cacheLine, hugePage = large.CacheLine, large.HugePage

// largeOrOnDisk is largeSlice, or memory.Bulk's file where memory is short.
func largeOrOnDisk[T raw.Number](n int) ([]T, error) {
	if memory.Roomy(int64(n) * int64(raw.Size[T]())) {
		return largeSlice[T](n), nil
	}
	return memory.Bulk[T](int64(n))
}

func largeSlice[T any](n int) []T { return large.Slice[T](n) }
