// Package wishart draws the mean and precision of normal rows under a
// Normal-inverse-Wishart prior.
package wishart

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"

	"github.com/gpufit/gpufit/internal/random"
)

// Prior is Σ ~ InverseWishart(Scale·I, Degrees) and μ ~ Normal(0, Σ/Weight).
// Degrees is at least the dimension.
type Prior struct{ Scale, Degrees, Weight float64 }

// Posterior is Σ ~ InverseWishart(Scatter, Degrees) and μ ~ Normal(Mean, Σ/Weight).
// Matrices are row-major.
type Posterior struct {
	Mean, Scatter   []float64
	Degrees, Weight float64
}

// ErrNotPositive says that a matrix is no covariance.
var ErrNotPositive = errors.New("the covariance is not positive definite")

// Given returns the posterior after n rows x, from Σx and Σx·xᵀ, whose memory it takes.
func (p Prior) Given(n float64, sums, products []float64) Posterior {
	q := Posterior{sums, products, p.Degrees + n, p.Weight + n}
	floats.Scale(1/q.Weight, q.Mean)
	for k, mean := range q.Mean {
		row := q.Scatter[k*len(sums):][:len(sums)]
		floats.AddScaled(row, -q.Weight*mean, q.Mean)
		row[k] += p.Scale
	}
	return q
}

// Draw returns μ and Σ⁻¹. With Scatter = UᵀU and Bartlett's upper triangle A,
// Σ⁻¹ = T·Tᵀ for T = U⁻¹A. All three are upper triangular, so the whole draw
// takes d³ operations.
func (q Posterior) Draw(r *rand.Rand) (mean, precision []float64, err error) {
	d := len(q.Mean)
	u, ok := lapack64.Potrf(blas64.Symmetric{N: d, Stride: d, Uplo: blas.Upper, Data: slices.Clone(q.Scatter)})
	if !ok {
		return nil, nil, ErrNotPositive
	}
	t, mean := make([]float64, d*d), make([]float64, d)
	for i := d - 1; i >= 0; i-- {
		row := t[i*d:][:d]
		row[i] = math.Sqrt(2 * math.Exp(random.LogGamma(r, (q.Degrees-float64(d-1-i))/2)))
		for j := d - 1; j > i; j-- {
			row[j] += r.NormFloat64()
			floats.AddScaled(row[j:], -u.Data[i*d+j], t[j*d:][j:d])
		}
		floats.Scale(1/u.Data[i*d+i], row[i:])
		mean[i] = r.NormFloat64() / math.Sqrt(q.Weight)
	}
	blas64.Trsv(blas.Trans, blas64.Triangular{N: d, Stride: d, Uplo: blas.Upper, Diag: blas.NonUnit, Data: t}, blas64.Vector{N: d, Inc: 1, Data: mean})
	floats.Add(mean, q.Mean)
	precision = u.Data
	for i := range d {
		for j := i; j < d; j++ {
			v := floats.Dot(t[i*d:][j:d], t[j*d:][j:d])
			precision[i*d+j], precision[j*d+i] = v, v
		}
	}
	return mean, precision, nil
}
