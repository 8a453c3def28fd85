package train

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
)

// SaveFactor stores a factor in a checkpoint.
func SaveFactor(f *modelfile.File, name string, factor kernels.Factor) error {
	m, err := kernels.DownloadBulk(factor)
	defer m.Release()
	if err == nil {
		modelfile.Put(f, name, m.Values, m.Rows, m.Cols)
	}
	return err
}

// RestoreFactor is the inverse of SaveFactor, into a factor of the same shape.
func RestoreFactor(f *modelfile.File, name string, factor kernels.Factor) error {
	rows, cols := factor.Shape()
	values, err := modelfile.Get[float32](f, name, rows, cols)
	if err != nil {
		return err
	}
	return factor.Upload(&data.Dense{Rows: rows, Cols: cols, Values: values})
}
