package svd

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

func exact(m *data.Dense) *mat.Dense {
	out := mat.NewDense(m.Rows, m.Cols, nil)
	for i, v := range m.Values {
		out.RawMatrix().Data[i] = float64(v)
	}
	return out
}

// drawMatrix gives matrices of any rank, with empty rows and columns of very different sizes.
func drawMatrix(t *rapid.T) *data.Dense {
	rows, cols := rapid.IntRange(1, 70).Draw(t, "rows"), rapid.IntRange(1, 70).Draw(t, "cols")
	if rapid.Bool().Draw(t, "tall") {
		rows += 4 * cols
	}
	rank, spread := rapid.IntRange(0, 70).Draw(t, "rank"), rapid.Float64Range(0, 4).Draw(t, "decades")
	unit, filled := math.Pow(10, rapid.Float64Range(-6, 9).Draw(t, "unit")), rapid.IntRange(1, rows).Draw(t, "filled")
	r, x := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), data.NewDense(rows, cols)
	left := make([]float64, filled*rank)
	for i := range left {
		left[i] = r.NormFloat64()
	}
	for c := range cols {
		scale := unit * math.Pow(10, spread*r.Float64())
		for p := range rank {
			loading := scale * r.NormFloat64()
			for i := range filled {
				x.Row(i)[c] += float32(left[i*rank+p] * loading)
			}
		}
	}
	return x
}

func TestTopMatchesAnExactDecomposition(t *testing.T) {
	backend := cpu.New(1)
	rapid.Check(t, func(t *rapid.T) {
		x, k := drawMatrix(t), rapid.IntRange(1, 30).Draw(t, "k")
		m := kernels.Matrix{Dense: x}
		if rapid.Bool().Draw(t, "sparse") {
			m = kernels.Matrix{Sparse: (&data.Set{Dense: x}).Counts()}
		}
		run, err := backend.OpenMatrix(m)
		if err != nil {
			t.Fatal(err)
		}
		got, err := Top(t.Context(), backend, run, k, 1)
		if err != nil {
			t.Fatal(err)
		}
		var svd mat.SVD
		svd.Factorize(exact(x), mat.SVDNone)
		want := append(svd.Values(nil), make([]float64, k)...)
		var image, overlaps mat.Dense
		image.Product(exact(got.Left).T(), exact(x), exact(got.Right))
		overlaps.Mul(exact(got.Right).T(), exact(got.Right))
		for j, v := range got.Values {
			if !(math.Abs(v-want[j]) <= 5e-3*want[j]+1e-6*want[0] && math.Abs(image.At(j, j)-v) <= 1e-5*want[0]) {
				t.Fatalf("singular value %d is %g, and its vectors give %g; want %g", j, v, image.At(j, j), want[j])
			}
			if overlaps.Set(j, j, overlaps.At(j, j)-1); v > 1e-4*want[0] && !(mat.Norm(overlaps.Slice(0, j+1, j, j+1), 2) < 1e-3) {
				t.Fatalf("vector %d is not orthonormal to those before: %v", j, overlaps.RawRowView(j))
			}
		}
	})
}

func TestTopRefusesValuesOutOfRange(t *testing.T) {
	backend := cpu.New(1)
	for _, v := range []float32{1e30, 1e-30} {
		run, err := backend.OpenMatrix(kernels.Matrix{Dense: &data.Dense{Rows: 1, Cols: 1, Values: []float32{v}}})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Top(t.Context(), backend, run, 1, 1); !errors.Is(err, ErrRange) {
			t.Errorf("%g gives %v", v, err)
		}
	}
}
