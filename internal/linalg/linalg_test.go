package linalg

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func normals(rows, cols int) *mat.Dense {
	r, m := rand.New(rand.NewPCG(uint64(rows), uint64(cols))), mat.NewDense(rows, cols, nil)
	m.Apply(func(_, _ int, _ float64) float64 { return r.NormFloat64() }, m)
	return m
}

func covariance(n int) *mat.SymDense {
	var s mat.SymDense
	s.SymOuterK(1, normals(n, 2*n+3))
	return &s
}

// eachTiling runs check on this processor's tiles, on their narrowest alone, and on the portable one.
func eachTiling(t *testing.T, check func(t *testing.T)) {
	best := tiles
	defer func() { tiles = best }()
	for name, set := range map[string][]tileFunc{"best": best, "narrow": best[:1], "portable": {portableTile}} {
		tiles = set
		t.Run(name, check)
	}
}

func TestTrianglesMatchGonum(t *testing.T) {
	eachTiling(t, func(t *testing.T) {
		for _, n := range []int{1, 2, 3, 7, 8, 9, 17, 32, 33, 61, 203} {
			for _, a := range []mat.Symmetric{covariance(n), mat.NewDiagDense(n, slices.Repeat([]float64{3}, n))} {
				var c mat.Cholesky
				var root, inverse mat.TriDense
				var square mat.Dense
				c.Factorize(a)
				c.LTo(&root)
				if err := inverse.InverseTri(&root); err != nil {
					t.Fatal(err)
				}
				square.Mul(&inverse, &inverse)
				got := mat.DenseCopyOf(a)
				values := got.RawMatrix().Data
				rounded := slices.Repeat([]float32{7}, n*n)
				if !InverseRoot(rounded, values, n) {
					t.Fatalf("side %d has no inverse root", n)
				}
				if !Cholesky(values, values, n) || !mat.EqualApprox(got, &root, 1e-12) {
					t.Fatalf("the root of side %d is wrong", n)
				}
				if Invert(values, values, n); !mat.EqualApprox(got, &inverse, 1e-12) {
					t.Fatalf("the inverse of side %d is wrong", n)
				}
				if !slices.EqualFunc(rounded, values, func(a float32, b float64) bool { return a == float32(b) }) {
					t.Fatalf("the inverse root of side %d is not the root's inverse", n)
				}
				if MultiplyLower(values, values, values, n); !mat.EqualApprox(got, &square, 1e-12) {
					t.Fatalf("the product of side %d is wrong", n)
				}
			}
		}
	})
}

func TestCholeskyRefusesWhatIsNotPositive(t *testing.T) {
	for _, a := range [][]float64{{1, 2, 2, 1}, {1, 1, 1, 1}, {0, 0, 0, 1}, {1, 0, 0, math.Inf(1)}, {1, math.NaN(), math.NaN(), 1}} {
		if root := make([]float64, 4); Cholesky(root, a, 2) || slices.Max(root) != 0 {
			t.Errorf("%v got the root %v", a, root)
		}
	}
}

func TestSubtractProductMatchesGonum(t *testing.T) {
	load := func(from *mat.Dense) *Matrix {
		m := new(Matrix)
		m.Reset(from.Dims())
		for i := range m.rows {
			copy(m.Row(i), from.RawRowView(i))
		}
		return m
	}
	eachTiling(t, func(t *testing.T) {
		for _, s := range [][3]int{{1, 1, 1}, {13, 200, 41}, {5, 3, 90}} {
			a, b, c := normals(s[0], s[1]), normals(s[1], s[2]), normals(s[0], s[2])
			var want mat.Dense
			want.Mul(a, b)
			want.Sub(c, &want)
			got := load(c)
			got.SubtractProduct(load(a), load(b))
			for i := range s[0] {
				if !mat.EqualApprox(mat.NewVecDense(s[2], got.Row(i)), want.RowView(i), 1e-12) {
					t.Fatalf("row %d of the shape %v is wrong", i, s)
				}
			}
		}
	})
}

func BenchmarkRootAndInverse(b *testing.B) {
	for _, n := range []int{2, 32, 1000} {
		a, out := mat.DenseCopyOf(covariance(n)).RawMatrix().Data, make([]float64, n*n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				Cholesky(out, a, n)
				Invert(out, out, n)
			}
		})
	}
}
