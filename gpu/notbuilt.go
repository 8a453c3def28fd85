//go:build !gpu

package gpu

import "github.com/gpufit/gpufit/kernels"

// Built says whether the program has the CUDA backend.
const Built = false

// Backend runs kernels on one GPU. This build cannot open one.
type Backend struct{ kernels.Backend }

// Open returns [ErrNotBuilt].
func Open(int) (*Backend, error) { return nil, ErrNotBuilt }

// Devices returns [ErrNotBuilt].
func Devices() (Driver, error) { return Driver{}, ErrNotBuilt }

// Device describes the backend's GPU.
func (*Backend) Device() Device { return Device{} }
