package kerneltest

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// solveCase is a solve with its inputs on the host. x's rows are those solved.
type solveCase struct {
	kernels.Solve
	x                                          *data.Sparse
	other, scales, otherScales, otherVariances *data.Dense
}

// Solves checks a backend's regressions against gonum's, in float64. growth and
// the results are as for Products.
func Solves(t *testing.T, backend kernels.MatrixBackend, growth int) (results []float64) {
	rig := matrixRig{backend: backend, results: &results}
	cases := []productCase{{1, 1, 0}, {18 * growth, 40, 2}, {3, 70, 10}, {4, 9, 14}, {3, 35, 15}, {3, 20, 31}, {1, 7, 64}, {1, 9, kernels.MaxSolveRank}, {3, 1700, 3}}
	for i, c := range cases {
		for j, mode := range []string{"mean", "draw", "variational"} {
			t.Run(fmt.Sprintf("%dx%d rank %d %s", c.rows, c.cols, c.rank, mode), func(t *testing.T) {
				r := rig.with(t)
				s := r.drawSolve(c, kernels.Side((i+j)%2), mode == "variational", mode == "variational" || i%3 == 0)
				s.Draw = mode == "draw"
				r.checkSolve(s)
			})
		}
	}
	t.Run("refusals", func(t *testing.T) { rig.with(t).checkSolveRefusals() })
	return results
}

func (r matrixRig) drawSolve(c productCase, side kernels.Side, variational, scaled bool) solveCase {
	n := c.rank + 1
	s := solveCase{x: (&data.Set{Dense: r.patchy(c.rows, c.cols)}).Counts(), other: r.uniform(c.cols, n, -1, 1)}
	s.Solve = kernels.Solve{Side: side, Key: 77, Noise: 1.5, Shift: r.uniform(1, n, -1, 1).Values, Precision: make([]float32, n*n)}
	for i := range n {
		for j := range n {
			s.Precision[i*n+j] = float32(2 * math.Pow(0.4, math.Abs(float64(i-j))))
		}
	}
	if scaled {
		s.scales, s.otherScales = r.uniform(c.rows, 1, 0.2, 2), r.uniform(c.cols, 1, 0.2, 2)
	}
	if variational {
		s.otherVariances, s.Variances = r.uniform(c.cols, n, 0, 0.3), r.put(r.uniform(c.rows, n, 5, 6))
	}
	s.Out, s.Errors = r.put(r.uniform(c.rows, n, 5, 6)), r.put(r.uniform(c.rows, 2, 5, 6))
	s.Other, s.Scales, s.OtherScales, s.OtherVariances = r.put(s.other), r.put(s.scales), r.put(s.otherScales), r.put(s.otherVariances)
	return s
}

func (r matrixRig) checkSolve(s solveCase) {
	must(r.T, r.open(kernels.Matrix{Sparse: []*data.Sparse{s.x, s.x.Transposed()}[s.Side]}).Solve(s.Solve))
	var out, variances, errs []float64
	for row := range s.x.Rows() {
		theta, spread := s.reference(row)
		logs := 0.0
		for _, v := range spread {
			logs += math.Log(v)
		}
		out, variances, errs = append(out, theta...), append(variances, spread...), append(errs, s.squaredError(row, theta, spread), logs)
	}
	expect := func(name string, f kernels.Factor, want []float64, floor float64) {
		bound := make([]float64, len(want))
		for i, v := range want {
			bound[i] = 2e-4 * (math.Abs(v) + floor)
		}
		must(r.T, compareSums(name, r.fetch(f), want, bound))
	}
	expect("solutions", s.Out, out, 1)
	expect("errors", s.Errors, errs, 5)
	if s.Variances != nil {
		expect("variances", s.Variances, variances, 0)
	}
}

// valueOr returns m[i, j], or otherwise where there is no m.
func valueOr(m *data.Dense, i, j int, otherwise float64) float64 {
	if m == nil {
		return otherwise
	}
	return float64(m.Row(i)[j])
}

// reference returns one row's result, and its variances where those are asked for.
func (s solveCase) reference(row int) (theta, variances []float64) {
	n := len(s.Shift)
	precision, right := mat.NewSymDense(n, num.Convert[float64](s.Precision)), mat.NewVecDense(n, num.Convert[float64](s.Shift))
	index, values := s.x.Row(row)
	for e, j := range index {
		weight := float64(s.Noise) * valueOr(s.scales, row, 0, 1) * valueOr(s.otherScales, int(j), 0, 1)
		z := mat.NewVecDense(n, num.Convert[float64](s.other.Row(int(j))))
		target := float64(values[e]) - z.AtVec(n-1)
		z.SetVec(n-1, 1)
		precision.SymRankOne(precision, weight, z)
		right.AddScaledVec(right, weight*target, z)
		for k := range n - 1 {
			precision.SetSym(k, k, precision.At(k, k)+weight*valueOr(s.otherVariances, int(j), k, 0))
		}
	}
	var cholesky mat.Cholesky
	var mean, step mat.VecDense
	cholesky.Factorize(precision)
	noise := mat.NewVecDense(n, nil)
	for k := range n {
		if s.Draw {
			noise.SetVec(k, distuv.UnitNormal.Quantile(s.Key.At(int64(row)).At(int64(k)).Float()))
		}
		if s.Variances != nil {
			variances = append(variances, 1/precision.At(k, k))
		}
	}
	if cholesky.SolveVecTo(&mean, right) != nil || step.SolveVec(cholesky.RawU(), noise) != nil {
		return slices.Repeat([]float64{math.NaN()}, n), variances
	}
	mean.AddVec(&mean, &step)
	return mean.RawVector().Data, variances
}

// squaredError adds up each entry's own expected squared residual.
func (s solveCase) squaredError(row int, theta, variances []float64) (sum float64) {
	index, values := s.x.Row(row)
	bias := len(theta) - 1
	for e, j := range index {
		v := num.Convert[float64](s.other.Row(int(j)))
		residual, spread := float64(values[e])-theta[bias]-v[bias], 0.0
		for k := range bias {
			residual -= theta[k] * v[k]
		}
		for k, own := range variances {
			if theirs := valueOr(s.otherVariances, int(j), k, 0); k == bias {
				spread += own + theirs
			} else {
				spread += theta[k]*theta[k]*theirs + v[k]*v[k]*own + own*theirs
			}
		}
		sum += valueOr(s.otherScales, int(j), 0, 1) * (residual*residual + spread)
	}
	return sum
}

func (r matrixRig) checkSolveRefusals() {
	good := r.drawSolve(productCase{3, 3, 2}, kernels.ByRows, true, true)
	run := r.open(kernels.Matrix{Sparse: good.x})
	for name, spoil := range map[string]func(*kernels.Solve){
		"no errors":                func(s *kernels.Solve) { s.Errors = nil },
		"a short prior":            func(s *kernels.Solve) { s.Shift = s.Shift[1:] },
		"no noise":                 func(s *kernels.Solve) { s.Noise = 0 },
		"one side's scales":        func(s *kernels.Solve) { s.Scales = nil },
		"variances in place":       func(s *kernels.Solve) { s.Variances = s.OtherVariances },
		"errors of one column":     func(s *kernels.Solve) { s.Errors = r.put(data.NewDense(3, 1)) },
		"another backend's factor": func(s *kernels.Solve) { s.Scales = foreignFactor{s.Scales} },
	} {
		s := good.Solve
		if spoil(&s); run.Solve(s) == nil {
			r.Errorf("a solve with %s is accepted", name)
		}
	}
	if r.open(kernels.Matrix{Dense: r.patchy(3, 3)}).Solve(good.Solve) == nil {
		r.Error("a solve of a dense matrix is accepted")
	}
}
