package kerneltest

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// refineCase is a weighted matrix, and factors whose last column is a bias.
type refineCase struct {
	kernels.Weighted
	own, other *data.Dense
}

const refineRidge = 0.75

// Refinements checks a backend's conjugate gradients in float64: few steps against the
// best point of their Krylov space, and many against the exact solution. growth
// and the results are as for Products.
func Refinements(t *testing.T, backend kernels.Backend, growth int) (results []float64) {
	rig := matrixRig{backend: backend, results: &results}
	cases := []productCase{{1, 1, 0}, {12 * growth, 40, 2}, {3, 900, 3}, {1, 7000, 1}, {1, 800, 50}, {1, 9, kernels.MaxRefineRank}}
	for lines := 1; lines <= 13; lines++ { // both ends of a cache line, at each length that has its own routine
		cases = append(cases, productCase{3, 14, 16*lines - 1 - lines%2*15})
	}
	for _, c := range cases {
		t.Run(fmt.Sprintf("%dx%d rank %d", c.rows, c.cols, c.rank), func(t *testing.T) {
			r := rig.with(t)
			s := r.drawRefinement(c)
			run := r.openWeighted(backend, s.Weighted)
			for _, steps := range []int{0, 1, 3} {
				r.checkRefinement(run, s, steps)
			}
			if c.rank <= 3 {
				r.checkRefinement(run, s, 30)
			}
		})
	}
	t.Run("refusals", func(t *testing.T) { rig.with(t).checkRefinementRefusals(backend) })
	return results
}

func (r matrixRig) drawRefinement(c productCase) refineCase {
	x := (&data.Set{Dense: r.patchy(c.rows, c.cols)}).Counts()
	size := float32(2 / math.Sqrt(float64(c.rank+1)))
	return refineCase{
		kernels.Weighted{Sparse: x, Weights: r.uniform(1, len(x.Values), 0, 1).Values},
		r.uniform(c.rows, c.rank+1, -size, size), r.uniform(c.cols, c.rank+1, -size, size),
	}
}

func (r matrixRig) openWeighted(backend kernels.Backend, m kernels.Weighted) kernels.WeightedRun {
	run, err := backend.OpenWeighted(m)
	must(r.T, err)
	r.Cleanup(func() { must(r.T, run.Close()) })
	return run
}

func (r matrixRig) checkRefinement(run kernels.WeightedRun, s refineCase, steps int) {
	spec := kernels.Refinement{Own: r.put(s.own), Other: r.put(s.other), Errors: r.put(r.uniform(s.own.Rows, 2, 1, 2)), Steps: steps, Ridge: refineRidge}
	must(r.T, run.Refine(spec))
	got, errs, n := r.fetch(spec.Own), r.fetch(spec.Errors), s.own.Cols
	for row := range s.own.Rows {
		name, theta := fmt.Sprintf("row %d after %d steps", row, steps), got[row*n:][:n]
		must(r.T, compareSums(name, theta, s.best(row, steps), slices.Repeat([]float64{min(float64(steps), 1) * 2e-3}, n)))
		gradient, squares := s.gradient(row, theta)
		_, first := s.gradient(row, num.Convert[float64](s.own.Row(row)))
		bound := 1e-5*first + 1e-5
		must(r.T, compareSums("the errors of "+name, errs[2*row:][:2], []float64{squares, gradient[n-1]}, []float64{bound, bound}))
	}
	if !slices.Equal(r.fetch(spec.Other), num.Convert[float64](s.other.Values)) {
		r.Error("the other factor was changed")
	}
}

// gradient returns half that of a row's objective at theta, and its Σ w·e².
func (s refineCase) gradient(row int, theta []float64) (gradient []float64, squares float64) {
	bias := len(theta) - 1
	gradient = make([]float64, len(theta))
	floats.AddScaled(gradient[:bias], refineRidge, theta[:bias])
	for at := s.Offsets[row]; at < s.Offsets[row+1]; at++ {
		z, w := num.Convert[float64](s.other.Row(int(s.Index[at]))), float64(s.Weights[at])
		e := z[bias] - float64(s.Values[at])
		z[bias] = 1
		e += floats.Dot(theta, z)
		floats.AddScaled(gradient, w*e, z)
		squares += w * e * e
	}
	return gradient, squares
}

// best minimises a row's objective over its start plus the span of g, H·g, H²·g and
// so on, which is where conjugate gradients must arrive.
func (s refineCase) best(row, steps int) []float64 {
	theta := num.Convert[float64](s.own.Row(row))
	g, _ := s.gradient(row, theta)
	atZero, _ := s.gradient(row, make([]float64, len(theta)))
	var basis, bent [][]float64
	for next := slices.Clone(g); len(basis) < min(steps, len(theta)); next = slices.Clone(bent[len(bent)-1]) {
		for _, b := range basis {
			floats.AddScaled(next, -floats.Dot(next, b), b)
		}
		if floats.Norm(next, 2) < 1e-9 {
			break
		}
		floats.Scale(1/floats.Norm(next, 2), next)
		h, _ := s.gradient(row, next)
		floats.Sub(h, atZero)
		basis, bent = append(basis, next), append(bent, h)
	}
	if len(basis) == 0 {
		return theta
	}
	small, right := mat.NewDense(len(basis), len(basis), nil), mat.NewVecDense(len(basis), nil)
	for i, b := range basis {
		right.SetVec(i, -floats.Dot(b, g))
		for j, h := range bent {
			small.Set(i, j, floats.Dot(b, h))
		}
	}
	if right.SolveVec(small, right) != nil {
		return nil
	}
	for i, b := range basis {
		floats.AddScaled(theta, right.AtVec(i), b)
	}
	return theta
}

func (r matrixRig) checkRefinementRefusals(backend kernels.Backend) {
	s := r.drawRefinement(productCase{3, 3, 1})
	run := r.openWeighted(backend, s.Weighted)
	good := kernels.Refinement{Own: r.put(s.own), Other: r.put(s.other), Errors: r.put(data.NewDense(3, 2)), Ridge: 1}
	must(r.T, run.Refine(good))
	for name, spoil := range map[string]func(*kernels.Refinement){
		"no errors":                func(s *kernels.Refinement) { s.Errors = nil },
		"errors in place":          func(s *kernels.Refinement) { s.Errors = s.Own },
		"one factor twice":         func(s *kernels.Refinement) { s.Other = s.Own },
		"a short factor":           func(s *kernels.Refinement) { s.Other = r.put(data.NewDense(2, 2)) },
		"no ridge":                 func(s *kernels.Refinement) { s.Ridge = 0 },
		"negative steps":           func(s *kernels.Refinement) { s.Steps = -1 },
		"another backend's factor": func(s *kernels.Refinement) { s.Other = foreignFactor{s.Other} },
	} {
		bad := good
		if spoil(&bad); run.Refine(bad) == nil {
			r.Errorf("a refinement with %s is accepted", name)
		}
	}
	for _, weights := range [][]float32{s.Weights[1:], append([]float32{-1}, s.Weights[1:]...)} {
		if _, err := backend.OpenWeighted(kernels.Weighted{Sparse: s.Sparse, Weights: weights}); err == nil {
			r.Errorf("the weights %v are accepted", weights)
		}
	}
}
