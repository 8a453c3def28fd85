//go:build gpu

package gpu

import (
	"errors"

	"github.com/gpufit/gpufit/kernels"
)

// OpenTokens implements kernels.TokenBackend.
func (b *Backend) OpenTokens(kernels.TokenSpec) (kernels.TokenRun, error) {
	return nil, errors.ErrUnsupported
}

// OpenInference implements kernels.TokenBackend.
func (b *Backend) OpenInference(kernels.InferenceSpec) (kernels.Inference, error) {
	return nil, errors.ErrUnsupported
}
