package space

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/internal/linalg"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

const (
	// judgedRows have their silhouettes averaged. Up to this many, the mean is exact.
	judgedRows = 2000
	// minMembers stand for a cluster, however many clusters there are.
	minMembers = 8
	// blockRows are judged together, against as many members at a time.
	blockRows = 128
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
	others := slices.Concat(members...)
	parallel.Ranges(threads, len(judged), blockRows, func(_, lo, hi int) {
		s.judge(values[lo:hi], points, labels, judged[lo:hi], others)
	})
	for i, r := range judged {
		weights[i] = points.Weight(int(r))
	}
	return stat.Mean(values, weights), true
}

// judge finds the silhouettes of a block of rows. members are in order of cluster.
func (s *Space) judge(values []float64, points kernels.Points, labels, rows, members []int32) {
	var sums, weights [blockRows]float64 // over the members of one cluster
	own, other := slices.Repeat([]float64{math.NaN()}, len(rows)), slices.Repeat([]float64{math.Inf(1)}, len(rows))
	eachSquares(points, rows, members, func(at int, squares []float64) {
		m := members[at]
		w := points.Weight(int(m))
		for i, r := range rows {
			if r != m {
				sums[i], weights[i] = sums[i]+w*s.Length(squares[i]), weights[i]+w
			}
		}
		if at+1 < len(members) && labels[members[at+1]] == labels[m] {
			return
		}
		for i, r := range rows {
			if mean := sums[i] / weights[i]; labels[r] == labels[m] {
				own[i] = mean
			} else if mean < other[i] {
				other[i] = mean
			}
			sums[i], weights[i] = 0, 0
		}
	})
	for i, a := range own {
		// A row alone in its cluster scores 0.
		if b := other[i]; max(a, b) > 0 {
			values[i] = (b - a) / max(a, b)
		}
	}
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

// eachSquares visits the members in order, each with its squared distances from the rows.
func eachSquares(points kernels.Points, rows, members []int32, visit func(at int, squares []float64)) {
	if points.Dense != nil {
		eachDenseSquares(points, rows, members, visit)
		return
	}
	norm := func(r int32) float64 {
		_, values := points.Sparse.Row(int(r))
		return kernels.SquaredNorm(values)
	}
	postings, norms, squares := kernels.SelectRows(points.Sparse, rows).Transposed(), make([]float64, len(rows)), make([]float64, len(rows))
	for i, r := range rows {
		norms[i] = norm(r)
	}
	for at, m := range members {
		copy(squares, norms)
		index, values := points.Sparse.Row(int(m))
		for e, column := range index {
			holders, held := postings.Row(int(column))
			for h, i := range holders {
				squares[i] -= 2 * float64(values[e]) * float64(held[h])
			}
		}
		own := norm(m)
		for i, square := range squares {
			squares[i] = max(square+own, 0)
		}
		visit(at, squares)
	}
}

func eachDenseSquares(points kernels.Points, rows, members []int32, visit func(at int, squares []float64)) {
	// A square that is a smaller part of the norms has lost half its digits, and is measured directly.
	const trusted = 1e-8
	var left, right, products linalg.Matrix
	x, norms := points.Dense, make([]float64, len(rows))
	right.Reset(x.Cols, len(rows))
	for i, r := range rows {
		norms[i] = kernels.SquaredNorm(x.Row(int(r)))
		for j, v := range x.Row(int(r)) {
			right.Row(j)[i] = 2 * float64(v)
		}
	}
	for first := 0; first < len(members); first += blockRows {
		block := members[first:min(first+blockRows, len(members))]
		left.Reset(len(block), x.Cols)
		products.Reset(len(block), len(rows))
		for b, m := range block {
			row := left.Row(b)
			for j, v := range x.Row(int(m)) {
				row[j] = float64(v)
			}
		}
		products.SubtractProduct(&left, &right)
		for b, m := range block {
			squares, own := products.Row(b), kernels.SquaredNorm(x.Row(int(m)))
			for i, norm := range norms {
				if squares[i] += own + norm; squares[i] < trusted*(own+norm) {
					squares[i] = kernels.SquaredDistance(x.Row(int(m)), x.Row(int(rows[i])))
				}
			}
			visit(first+b, squares)
		}
	}
}
