package train

import (
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
)

// SaveFactor stores a factor in a checkpoint.
func SaveFactor(f *modelfile.File, name string, factor kernels.Factor) error {
	m, err := kernels.DownloadBulk(factor)
	defer m.Release()
	if err == nil {
		modelfile.PutDense(f, name, m)
	}
	return err
}

// RestoreFactor is the inverse of SaveFactor, into a factor of the same shape.
func RestoreFactor(f *modelfile.File, name string, factor kernels.Factor) error {
	rows, cols := factor.Shape()
	m, err := modelfile.GetDense(f, name, rows, cols)
	if err != nil {
		return err
	}
	return factor.Upload(m)
}
