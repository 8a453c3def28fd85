package svd

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/internal/linalg"
	"github.com/gpufit/gpufit/kernels"
)

// eigen returns the eigenvalues of aᵀ·b, which is symmetric and not negative but
// for rounding, in descending order, and its eigenvectors as columns.
func (it *Iteration) eigen(a, b kernels.Factor) (values []float64, vectors *mat.Dense, err error) {
	gram, err := it.backend.Gram(a, b)
	if err != nil {
		return nil, nil, err
	}
	// In the upper triangle, b's later and smaller columns round less.
	return eigen(gram, it.width)
}

// eigen is the method's work on an n × n matrix, of which it reads the upper triangle.
func eigen(gram []float64, n int) (values []float64, vectors *mat.Dense, err error) {
	values, columns, ok := linalg.Eigen(gram, n)
	if !ok {
		return nil, nil, errors.New("the decomposition broke down: the matrix's values are not all finite")
	}
	for i, v := range values {
		values[i] = max(v, 0)
	}
	return values, mat.NewDense(n, n, columns), nil
}

// times returns a·b for square matrices.
func times(a, b *mat.Dense) *mat.Dense {
	n, _ := a.Dims()
	out := mat.NewDense(n, n, nil)
	linalg.Multiply(out.RawMatrix().Data, a.RawMatrix().Data, b.RawMatrix().Data, n)
	return out
}

// Orthonormalize multiplies *f by the matrix that it returns, which makes its
// columns orthonormal, or zero where they depend on those before. It is Cholesky
// QR, repeated while the columns are too nearly parallel for float32. *spare has
// the same shape, and the two may change places.
func Orthonormalize(backend kernels.MatrixBackend, f, spare *kernels.Factor) (*mat.Dense, error) {
	const maxPasses = 5
	var total *mat.Dense
	_, width := (*f).Shape()
	for pass := 1; ; pass++ {
		gram, err := backend.Gram(*f, *f)
		if err != nil {
			return nil, err
		}
		mix, least := inverseCholesky(gram, width, pass >= maxPasses-1)
		if err := Transform(backend, *spare, *f, 1, mix, false); err != nil {
			return nil, err
		}
		*f, *spare = *spare, *f
		if pass > 1 {
			mix = times(total, mix)
		}
		if total = mix; least > 0.1 || pass == maxPasses {
			return total, nil
		}
	}
}

// Transform sets out to scale·a·small, or adds that to it.
func Transform(backend kernels.MatrixBackend, out, a kernels.Factor, scale float64, small *mat.Dense, add bool) error {
	values := make([]float32, len(small.RawMatrix().Data))
	for i, v := range small.RawMatrix().Data {
		values[i] = float32(scale * v)
	}
	return backend.Transform(out, a, values, add)
}

// inverseCholesky returns the upper triangular R⁻¹ for which RᵀR = gram, and the
// least fraction of a column's square that the earlier columns leave over. A
// column of which only rounding is left is dropped or, without drop, magnified
// for another pass to sort out; either way later columns do not lean on it.
func inverseCholesky(gram []float64, n int, drop bool) (inverse *mat.Dense, least float64) {
	const rounding = 1e-5
	columns, sound, overlaps := mat.NewDense(n, n, nil), make([]int, 0, n), make([]float64, n)
	least = 1
	for j := range n {
		square, column := gram[j*n+j], columns.RawRowView(j)[:j+1]
		if square < 1e-36 { // Its terms have underflowed.
			continue
		}
		for _, i := range sound {
			overlaps[i] = floats.Dot(columns.RawRowView(i)[:j], gram[j*n:][:j])
		}
		left := square
		column[j] = 1
		for _, i := range sound {
			left -= overlaps[i] * overlaps[i]
			floats.AddScaled(column, -overlaps[i], columns.RawRowView(i)[:j+1])
		}
		least = min(least, left/square)
		if left > rounding*square {
			sound = append(sound, j)
		} else if drop {
			clear(column)
		}
		floats.Scale(1/math.Sqrt(max(left, rounding*square)), column)
	}
	return mat.DenseCopyOf(columns.T()), least
}
