package space

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

const (
	// judgedRows have their silhouettes averaged. Up to this many, the mean is exact.
	judgedRows = 2000
	// minMembers stand for a cluster, however many clusters there are.
	minMembers = 8
)

// Silhouette estimates the mean of (b−a) / max(a, b) (Rousseeuw 1987), where a
// is a row's mean distance from the others in its cluster and b the least from
// another cluster's. It reports false unless two clusters have rows.
func (s *Space) Silhouette(points kernels.Points, labels []int32, clusters, threads int) (float64, bool) {
	var counted []int32
	members := make([][]int32, clusters)
	for r, k := range labels {
		if k >= 0 && points.Weight(r) > 0 {
			counted, members[k] = append(counted, int32(r)), append(members[k], int32(r))
		}
	}
	if len(counted) == 0 || len(members[labels[counted[0]]]) == len(counted) {
		return 0, false
	}
	key := random.New(0, "silhouette")
	if len(counted) > judgedRows {
		for k := range members {
			members[k] = thin(members[k], max(2*judgedRows/len(members), minMembers), key.At(int64(k)))
		}
	}
	judged := thin(counted, judgedRows, key.At(-1))
	values, weights := make([]float64, len(judged)), make([]float64, len(judged))
	rows := data.NewDense(parallel.Threads(threads), points.Cols())
	parallel.For(threads, len(judged), func(worker, i int) {
		r := int(judged[i])
		squareTo := measureFrom(points, r, rows.Row(worker))
		own, other := math.NaN(), math.Inf(1)
		for k, cluster := range members {
			var sum, weight float64
			for _, m := range cluster {
				if w := points.Weight(int(m)); int(m) != r {
					sum, weight = sum+w*s.Length(squareTo(int(m))), weight+w
				}
			}
			if weight > 0 && k == int(labels[r]) {
				own = sum / weight
			} else if weight > 0 {
				other = min(other, sum/weight)
			}
		}
		// A row alone in its cluster scores 0.
		if weights[i] = points.Weight(r); max(own, other) > 0 {
			values[i] = (other - own) / max(own, other)
		}
	})
	return stat.Mean(values, weights), true
}

// thin returns one row from each of n equal runs of rows, or all if there are no more.
func thin(rows []int32, n int, key random.Key) []int32 {
	if len(rows) <= n {
		return rows
	}
	out := make([]int32, n)
	for i := range out {
		lo, hi := i*len(rows)/n, (i+1)*len(rows)/n
		out[i] = rows[lo+key.At(int64(i)).Below(hi-lo)]
	}
	return out
}

// measureFrom returns the function that gives a row's squared distance from
// row r, which it copies to x.
func measureFrom(points kernels.Points, r int, x []float32) func(other int) float64 {
	points.CopyRow(x, r)
	if points.Dense != nil {
		return func(other int) float64 { return kernels.SquaredDistance(x, points.Dense.Row(other)) }
	}
	_, own := points.Sparse.Row(r)
	square := kernels.SquaredNorm(own)
	return func(other int) float64 {
		index, values := points.Sparse.Row(other)
		total := square
		for i, j := range index {
			total += float64(values[i]) * (float64(values[i]) - 2*float64(x[j]))
		}
		return max(total, 0)
	}
}
