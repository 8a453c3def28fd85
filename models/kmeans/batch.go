package kmeans

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// remembered is the part of a centre's past weight that it takes into the next pass.
const remembered = 0.1

// pass visits every row once, in batches of at most size, and after each moves
// the centres to the means of all that they have seen. seen is the weight behind
// each centre. It returns the inertia of the rows as they were met.
//
// The rows are cut into runs, and a batch takes one from each, so that a sorted
// input still gives mixed batches.
func (l *lloyd) pass(centres *data.Dense, seen []float64, size int, key random.Key) (float64, error) {
	n := l.points.Rows()
	batches := (n-1)/size + 1
	met, explained := make([]float64, centres.Rows), 0.0
	var rows []int32
	for batch := range batches {
		rows = rows[:0]
		for first := 0; first < n; first += batches {
			if r := first + (batch+key.At(int64(first)).Below(batches))%batches; r < n {
				rows = append(rows, int32(r))
			}
		}
		sums, err := l.run.Batch(centres, rows)
		if err != nil {
			return 0, err
		}
		explained += l.sumClusters(centres, func(k int, centre []float32) float64 {
			weight, sum := sums.Weights[k], sums.Sums[k*centres.Cols:][:centres.Cols]
			if weight == 0 {
				return 0
			}
			part := l.explain(centre, sum, weight)
			for j, v := range centre {
				sum[j] += seen[k] * float64(v)
			}
			met[k] += weight
			_, seen[k] = l.recentre(centre, sum, seen[k]+weight) // so that seen·centre is the sum again
			return part
		})
	}
	floats.Scale(remembered, seen)
	if slices.Contains(met, 0) {
		err := l.pairEmpty(centres, met, func(k, row int) {
			l.points.CopyRow(centres.Row(k), row)
			seen[k] = 0
		})
		if err != nil {
			return 0, err
		}
	}
	return l.unexplained(centres, explained)
}
