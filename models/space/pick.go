package space

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// Pick returns a copy of some points, with their weights. A large dense copy may
// lie in a scratch file until its Release.
func Pick(points kernels.Points, rows []int32) (p kernels.Points, err error) {
	if points.Weights != nil {
		p.Weights = make([]float32, len(rows))
		for i, r := range rows {
			p.Weights[i] = points.Weights[r]
		}
	}
	if points.Dense != nil {
		if p.Dense, err = data.NewBulkDense(len(rows), points.Cols()); err != nil {
			return p, err
		}
		for i, r := range rows {
			points.CopyRow(p.Dense.Row(i), int(r))
		}
		return p, nil
	}
	p.Sparse = kernels.SelectRows(points.Sparse, rows)
	return p, nil
}
