package linalg

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func TestEigenSolvesSymmetricMatrices(t *testing.T) {
	var r *rand.Rand
	entries := map[string]func(i, j int) float64{
		"random":   func(_, _ int) float64 { return r.NormFloat64() },
		"zero":     func(_, _ int) float64 { return 0 },
		"rank one": func(_, _ int) float64 { return 1 },
		"diagonal": func(i, j int) float64 { return float64(max(1+i-j, 0) * (i % 3)) },
		"chain":    func(i, j int) float64 { return float64(max(2+i-j, 0) % 2) },
		"graded":   func(i, j int) float64 { return r.NormFloat64() * math.Pow(0.1, float64(i+j)) },
		"huge":     func(_, _ int) float64 { return r.NormFloat64() * 1e200 },
		"tiny":     func(_, _ int) float64 { return r.NormFloat64() * 1e-200 },
	}
	best := rotate
	defer func() { rotate = best }()
	for _, rotate = range []func(x, y []float64, c, s float64){portableRotate, best} {
		for name, entry := range entries {
			for _, n := range []int{1, 2, 3, 8, 9, 33, 110} {
				r = rand.New(rand.NewPCG(1, uint64(n)))
				a := slices.Repeat([]float64{math.NaN()}, n*n)
				for i := range n {
					for j := i; j < n; j++ {
						a[i*n+j] = entry(i, j)
					}
				}
				values, vectors, ok := Eigen(a, n)
				if !ok || !slices.IsSortedFunc(values, func(x, y float64) int { return cmp.Compare(y, x) }) {
					t.Fatalf("%s, %d: %v, with values %v", name, n, ok, values)
				}
				var left, right, gram mat.Dense
				v := mat.NewDense(n, n, vectors)
				left.Mul(mat.NewSymDense(n, a), v)
				right.Mul(v, mat.NewDiagDense(n, values))
				left.Sub(&left, &right)
				gram.Mul(v.T(), v)
				gram.Sub(&gram, mat.NewDiagDense(n, slices.Repeat([]float64{1}, n)))
				if miss, skew := mat.Norm(&left, 1), mat.Norm(&gram, 1); !(miss <= 1e-12*floats.Norm(values, math.Inf(1)) && skew <= 1e-12) {
					t.Errorf("%s, %d: the residual is %g, and the vectors are %g from orthonormal", name, n, miss, skew)
				}
			}
		}
	}
}

func TestEigenKeepsSmallValuesOfUnequalColumns(t *testing.T) {
	// The correlations are all 1/2, so each value is what the larger columns leave of a variance.
	scales, want := []float64{1e-6, 1e6, 1}, []float64{1e12, 0.75, 2e-12 / 3}
	var a []float64
	for i, x := range scales {
		for _, y := range scales {
			a = append(a, x*y/2)
		}
		a[i*len(scales)+i] *= 2
	}
	values, _, _ := Eigen(a, len(scales))
	for i := range want {
		if !(math.Abs(values[i]/want[i]-1) < 1e-9) {
			t.Errorf("value %d is %g, want %g", i, values[i], want[i])
		}
	}
}

func TestEigenRefusesWhatIsNotFinite(t *testing.T) {
	for _, v := range []float64{math.NaN(), math.Inf(-1)} {
		if _, _, ok := Eigen([]float64{1, v, 0, 1}, 2); ok {
			t.Errorf("%g was accepted", v)
		}
	}
}
