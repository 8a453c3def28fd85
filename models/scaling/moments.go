package scaling

import (
	"slices"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// Moments are the weighted mean and variance of each column, and the total weight.
type Moments struct {
	Mean, Variance []float64
	Weight         float64
}

// Measure returns the moments of valid points, which are zero if their weight
// is. A constant column's variance is exactly 0. The result does not depend on threads.
func Measure(points kernels.Points, threads int) Moments {
	// Sums are taken about a row that counts, so that an offset cancels first.
	about := make([]float32, points.Cols())
	points.CopyRow(about, max(slices.IndexFunc(points.Weights, func(w float32) bool { return w > 0 }), 0))
	var m Moments
	if points.Dense != nil {
		m = sumDense(points, about, threads)
	} else {
		m = sumSparse(points, about)
	}
	if m.Weight == 0 {
		return m
	}
	for j, sum := range m.Mean {
		mean := sum / m.Weight
		m.Mean[j], m.Variance[j] = float64(about[j])+mean, max(m.Variance[j]/m.Weight-mean*mean, 0)
	}
	return m
}

func newSums(cols int) Moments {
	return Moments{Mean: make([]float64, cols), Variance: make([]float64, cols)}
}

// sumDense returns Σw(x−about) in Mean and Σw(x−about)² in Variance.
func sumDense(points kernels.Points, about []float32, threads int) Moments {
	const maxParts, minValues = 32, 1 << 19
	size, parts := max((points.Rows()+maxParts-1)/maxParts, minValues/max(len(about), 32), 1), make([]Moments, maxParts)
	parallel.Ranges(threads, points.Rows(), size, func(_, lo, hi int) {
		part := newSums(len(about))
		sums, squares := part.Mean[:len(about)], part.Variance[:len(about)]
		for ; points.Weights == nil && lo+4 <= hi; lo += 4 {
			part.addFour(points.Dense.Slice(lo, lo+4).Values, about)
		}
		for r := lo; r < hi; r++ {
			w := points.Weight(r)
			part.Weight += w
			for j, v := range points.Dense.Row(r)[:len(about)] {
				d := float64(v) - float64(about[j])
				sums[j] += w * d
				squares[j] += w * d * d
			}
		}
		parts[(hi-1)/size] = part
	})
	total := newSums(len(about))
	for _, part := range parts {
		total.Weight += part.Weight
		for j := range part.Mean {
			total.Mean[j] += part.Mean[j]
			total.Variance[j] += part.Variance[j]
		}
	}
	return total
}

// addFour adds four rows of weight 1, with one load and store of each sum.
func (m *Moments) addFour(rows, about []float32) {
	n := len(about)
	sums, squares, r0, r1, r2, r3 := m.Mean[:n], m.Variance[:n], rows[:n], rows[n:][:n], rows[2*n:][:n], rows[3*n:][:n]
	for j, v := range about {
		a, b, c, d := float64(r0[j])-float64(v), float64(r1[j])-float64(v), float64(r2[j])-float64(v), float64(r3[j])-float64(v)
		sums[j] += (a + b) + (c + d)
		squares[j] += (a*a + b*b) + (c*c + d*d)
	}
	m.Weight += 4
}

// sumSparse is sumDense for sparse points.
func sumSparse(points kernels.Points, about []float32) Moments {
	total, present := newSums(len(about)), make([]float64, len(about))
	add := func(j int, v float32, w float64) {
		d := float64(v) - float64(about[j])
		total.Mean[j] += w * d
		total.Variance[j] += w * d * d
	}
	for r := range points.Rows() {
		w := points.Weight(r)
		total.Weight += w
		index, values := points.Sparse.Row(r)
		for i, j := range index {
			present[j] += w
			add(int(j), values[i], w)
		}
	}
	for j, w := range present {
		add(j, 0, total.Weight-w)
	}
	return total
}
