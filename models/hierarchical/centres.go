package hierarchical

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/terms"
)

// centresOf returns each cluster's weighted mean, with length 1 if it is to be a direction.
func centresOf(points kernels.Points, labels []int32, clusters int, direction bool) *data.Dense {
	cols := points.Cols()
	sums, weights := make([]float64, clusters*cols), make([]float64, clusters)
	for r, k := range labels {
		if k < 0 {
			continue
		}
		w, sum := points.Weight(r), sums[int(k)*cols:][:cols]
		weights[k] += w
		index, values := entries(points, int32(r))
		if points.Dense != nil {
			for j, v := range values {
				sum[j] += w * float64(v)
			}
		}
		for i, j := range index {
			sum[j] += w * float64(values[i])
		}
	}
	centres := data.NewDense(clusters, cols)
	for k, w := range weights {
		centre := centres.Row(k)
		for j := range centre {
			if w > 0 {
				centre[j] = float32(sums[k*cols+j] / w)
			}
		}
		if direction {
			terms.Normalize(centre)
		}
	}
	return centres
}

// measure fills in each row's squared distance from its cluster's centre, unless
// it has none, and returns the inertia in the input's units.
func (m *Model) measure(points kernels.Points, labels []int32, squares []float32, threads int) (inertia float64) {
	norms := make([]float64, m.centres.Rows)
	for k := range norms {
		norms[k] = kernels.SquaredNorm(m.centres.Row(k))
	}
	parallel.Ranges(threads, len(labels), 4096, func(_, lo, hi int) {
		for r := lo; r < hi; r++ {
			if k := int(labels[r]); k >= 0 {
				squares[r] = float32(squareFrom(m.centres.Row(k), norms[k], points, r))
			}
		}
	})
	for r, square := range squares {
		inertia += points.Weight(r) * float64(square)
	}
	return inertia * m.space.Unit * m.space.Unit
}

// squareFrom returns row r's squared distance from a centre of that squared norm.
func squareFrom(centre []float32, norm float64, points kernels.Points, r int) float64 {
	if points.Dense != nil {
		return kernels.SquaredDistance(centre, points.Dense.Row(r))
	}
	index, values := points.Sparse.Row(r)
	for i, j := range index {
		norm += float64(values[i]) * (float64(values[i]) - 2*float64(centre[j]))
	}
	return max(norm, 0)
}
