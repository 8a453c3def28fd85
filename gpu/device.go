// Package gpu is the CUDA backend. It needs the build tag `gpu` and the cgo
// settings of scripts/with-cuda; `make gpu` uses both. Without the tag the
// package still builds, and [Open] and [Devices] return [ErrNotBuilt].
package gpu

import (
	"errors"
	"fmt"

	hostmemory "github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
)

// ErrNotBuilt means that the program has no CUDA backend in it.
var ErrNotBuilt = errors.New("this gpufit was built without GPU support; `make gpu` builds one with it")

// The oldest driver and GPU that run the committed PTX.
const (
	minDriverVersion = 12000
	minCapability    = 75
)

// Driver describes the installed NVIDIA driver.
type Driver struct {
	// Version is the newest CUDA release that it supports, such as "12.4".
	Version string `json:"version"`
	// Devices are the GPUs that CUDA_VISIBLE_DEVICES leaves visible.
	Devices []Device `json:"devices"`
}

// Device describes one GPU. Sizes are in bytes.
type Device struct {
	// Index is the number that [Open] takes.
	Index  int    `json:"index"`
	Name   string `json:"name"`
	Memory int64  `json:"memory"`
	// Capability is the compute capability: 90 for 9.0.
	Capability      int `json:"capability"`
	Multiprocessors int `json:"multiprocessors"`
	// SharedPerBlock is the most shared memory that a block can ask for.
	SharedPerBlock          int `json:"shared_per_block"`
	SharedPerMultiprocessor int `json:"shared_per_multiprocessor"`
	L2Cache                 int `json:"l2_cache"`
}

func (d Device) String() string {
	return fmt.Sprintf("%s, %s, compute capability %s", d.Name, hostmemory.Format(d.Memory), formatCapability(d.Capability))
}

// Check returns nil if the GPU is new enough for gpufit's kernels.
func (d Device) Check() error {
	if d.Capability < minCapability {
		return fmt.Errorf("%s has compute capability %s, and gpufit needs %s or later",
			d.Name, formatCapability(d.Capability), formatCapability(minCapability))
	}
	return nil
}

// MemoryError means that a run does not fit in the GPU's free memory.
type MemoryError struct {
	Device       string
	Needed, Free int64
}

func (e *MemoryError) Error() string {
	return fmt.Sprintf("not enough memory on %s: %s needed (%d bytes), %s free (%d bytes)",
		e.Device, hostmemory.Format(e.Needed), e.Needed, hostmemory.Format(e.Free), e.Free)
}

// Is makes the error match kernels.ErrNoRoom.
func (e *MemoryError) Is(target error) bool { return target == kernels.ErrNoRoom }

func formatCapability(c int) string { return fmt.Sprintf("%d.%d", c/10, c%10) }
