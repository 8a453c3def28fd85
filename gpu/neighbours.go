//go:build gpu

package gpu

import (
	"errors"

	"github.com/gpufit/gpufit/kernels"
)

// OpenNeighbours implements kernels.NeighbourBackend.
func (b *Backend) OpenNeighbours(kernels.Points) (kernels.NeighbourRun, error) {
	return nil, errors.New("the search for neighbours does not run on a GPU: use --device cpu")
}
