package tensor

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
)

// inverseRoot returns L⁻¹, row-major, where L·Lᵀ is the K × K matrix a with the
// least ridge that its rounding calls for.
func inverseRoot(a []float64, k int) ([]float64, error) {
	ridged := mat.NewSymDense(k, nil)
	for ridge := 1e-7; ridge < 1 && !math.IsNaN(floats.Sum(a)*0); ridge *= 10 {
		copy(ridged.RawSymmetric().Data, a)
		for i := range k {
			ridged.SetSym(i, i, a[i*k+i]*(1+ridge)+1e-20)
		}
		var chol mat.Cholesky
		if !chol.Factorize(ridged) {
			continue
		}
		var lower, inverse mat.TriDense
		chol.LTo(&lower)
		// Components of very different sizes give a large condition number, and no harm.
		if err := inverse.InverseTri(&lower); err != nil && !errors.As(err, new(mat.Condition)) {
			return nil, fmt.Errorf("%w: %w", errBrokeDown, err)
		}
		return mat.DenseCopyOf(&inverse).RawMatrix().Data, nil
	}
	return nil, errBrokeDown
}

// orthonormalize makes m's columns orthogonal and of that length, in order, by
// Gram-Schmidt. One that depends on those before it starts again from noise, since
// zeros could never move. Those past the number of rows become zeros.
func orthonormalize(m *data.Dense, length float64) {
	columns := mat.NewDense(m.Cols, m.Rows, num.Convert[float64](m.Transposed().Values))
	clean := func(k int) bool {
		column := columns.RawRowView(k)
		before := floats.Dot(column, column)
		for j := range k {
			floats.AddScaled(column, -floats.Dot(column, columns.RawRowView(j)), columns.RawRowView(j))
		}
		after := floats.Dot(column, column)
		floats.Scale(1/math.Sqrt(after), column)
		return after > 1e-18*before
	}
	for k := range m.Cols {
		if column := columns.RawRowView(k); k >= m.Rows {
			clear(column)
		} else if !clean(k) {
			key := random.New(0, "spare directions").At(int64(k))
			for r := range column {
				column[r] = key.At(int64(r)).Float() - 0.5
			}
			clean(k)
		}
	}
	for k := range m.Cols {
		for r, v := range columns.RawRowView(k) {
			m.Values[r*m.Cols+k] = float32(v * length)
		}
	}
}

func wide(m *data.Dense) *mat.Dense {
	return mat.NewDense(m.Rows, m.Cols, num.Convert[float64](m.Values))
}

func narrow(m mat.Matrix) *data.Dense {
	raw := mat.DenseCopyOf(m).RawMatrix()
	return &data.Dense{Rows: raw.Rows, Cols: raw.Cols, Values: num.Convert[float32](raw.Data)}
}

func dot(a, b []float32) (sum float64) {
	for i, v := range a {
		sum += float64(v) * float64(b[i])
	}
	return sum
}

// addScaled adds scale·from to to.
func addScaled(to []float32, scale float32, from []float32) {
	for i, v := range from[:len(to)] {
		to[i] += scale * v
	}
}

// columnSums returns the sums of each column's values, and of their squares.
func columnSums(m *data.Dense) (sums, squares []float64) {
	sums, squares = make([]float64, m.Cols), make([]float64, m.Cols)
	for r := range m.Rows {
		for k, v := range m.Row(r) {
			sums[k] += float64(v)
			squares[k] += float64(v) * float64(v)
		}
	}
	return sums, squares
}

func scaleColumns(m *data.Dense, scales []float64) {
	for r := range m.Rows {
		row := m.Row(r)
		for k, s := range scales {
			row[k] = float32(float64(row[k]) * s)
		}
	}
}

// normalize scales m's columns to that length, and returns what each was divided by. Zeros stay.
func normalize(m *data.Dense, length float64) (sizes []float64) {
	_, sizes = columnSums(m)
	inverses := make([]float64, m.Cols)
	for k, square := range sizes {
		if sizes[k] = math.Sqrt(square) / length; square > 0 {
			inverses[k] = 1 / sizes[k]
		}
	}
	scaleColumns(m, inverses)
	return sizes
}

func isNaN(v float32) bool { return math.IsNaN(float64(v)) }
