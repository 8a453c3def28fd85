package kerneltest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// productCase is a rows × cols matrix, and factors of the given rank.
type productCase struct{ rows, cols, rank int }

// productCases cross the edges of vectors, panels, tiles, spans and segments.
func productCases(growth int) []productCase {
	return []productCase{
		{1, 1, 1}, {3, 2, 5}, {17, 33, 16}, {130 * growth, 21, 20}, {19, 140 * growth, 37},
		{40, 9, 64}, {7, 12, 70}, {5, 6, 131}, {2100 * growth, 3, 3}, {2, 2100 * growth, 2},
	}
}

// matrixRig makes a test's runs and factors, and closes them at its end.
type matrixRig struct {
	*testing.T
	backend kernels.MatrixBackend
	rand    *rand.Rand
	// results gathers everything that was fetched.
	results *[]float64
}

func (r matrixRig) with(t *testing.T) matrixRig {
	r.T, r.rand = t, rand.New(rand.NewPCG(1, 2))
	return r
}

// uniform returns values between low and high.
func (r matrixRig) uniform(rows, cols int, low, high float32) *data.Dense {
	m := data.NewDense(rows, cols)
	for i := range m.Values {
		m.Values[i] = low + (high-low)*r.rand.Float32()
	}
	return m
}

// patchy returns a matrix that is a third zeros, with its second row and column empty where it has more.
func (r matrixRig) patchy(rows, cols int) *data.Dense {
	m := r.uniform(rows, cols, -1, 2)
	for i := range m.Values {
		if r.rand.IntN(3) == 0 || rows > 2 && i/cols == 1 || cols > 2 && i%cols == 1 {
			m.Values[i] = 0
		}
	}
	return m
}

func (r matrixRig) open(m kernels.Matrix) kernels.MatrixRun {
	run, err := r.backend.OpenMatrix(m)
	must(r.T, err)
	r.Cleanup(func() { must(r.T, run.Close()) })
	return run
}

// put returns nil for nil.
func (r matrixRig) put(m *data.Dense) kernels.Factor {
	if m == nil {
		return nil
	}
	f, err := kernels.UploadFactor(r.backend, m)
	must(r.T, err)
	r.Cleanup(func() { must(r.T, f.Close()) })
	return f
}

func (r matrixRig) fetch(f kernels.Factor) []float64 {
	m, err := kernels.DownloadFactor(f)
	must(r.T, err)
	values := num.Convert[float64](m.Values)
	*r.results = append(*r.results, values...)
	return values
}

// expectProduct checks got against start + a·b, to float32's rounding of the terms' sizes.
func (r matrixRig) expectProduct(name string, got []float64, start, a, b *data.Dense) {
	r.Helper()
	want, bound := make([]float64, a.Rows*b.Cols), make([]float64, a.Rows*b.Cols)
	for at := range want {
		if start != nil {
			want[at], bound[at] = float64(start.Values[at]), 1e-6
		}
		for p, x := range a.Row(at / b.Cols) {
			term := float64(x) * float64(b.Row(p)[at%b.Cols])
			want[at] += term
			bound[at] += 1e-5 * math.Abs(term)
		}
	}
	must(r.T, compareSums(name, got, want, bound))
}

// Products checks a backend's products of matrices and factors against float64
// sums. growth multiplies the longer sides. It returns every result, which must
// not differ between runs or numbers of threads.
func Products(t *testing.T, backend kernels.MatrixBackend, growth int) (results []float64) {
	rig := matrixRig{backend: backend, results: &results}
	for _, c := range productCases(growth) {
		t.Run(fmt.Sprintf("%dx%d rank %d", c.rows, c.cols, c.rank), func(t *testing.T) {
			rig.with(t).checkMultiply(c)
			rig.with(t).checkFactors(c)
		})
	}
	t.Run("refusals", func(t *testing.T) { rig.with(t).checkProductRefusals() })
	return results
}

func (r matrixRig) checkMultiply(c productCase) {
	x := r.patchy(c.rows, c.cols)
	for _, m := range []kernels.Matrix{{Dense: x}, {Sparse: (&data.Set{Dense: x}).Counts()}} {
		run := r.open(m)
		for side, a := range []*data.Dense{x, x.Transposed()} {
			b := r.uniform(a.Cols, c.rank, -1, 1)
			out, right := r.put(r.uniform(a.Rows, c.rank, 5, 6)), r.put(b)
			must(r.T, run.Multiply(kernels.Side(side), out, right))
			r.expectProduct(fmt.Sprintf("side %d, sparse %t", side, m.Sparse != nil), r.fetch(out), nil, a, b)
			if !slices.Equal(r.fetch(right), num.Convert[float64](b.Values)) {
				r.Error("the product changed its factor")
			}
		}
	}
}

// checkFactors takes the case's columns, up to a limit, as a second rank.
func (r matrixRig) checkFactors(c productCase) {
	a, b := r.uniform(c.rows, min(c.cols, 140), -1, 2), r.uniform(c.rows, c.rank, -1, 1)
	left, out, small := r.put(a), r.put(b), r.uniform(a.Cols, c.rank, -1, 1)
	gram, err := r.backend.Gram(left, out)
	must(r.T, err)
	*r.results = append(*r.results, gram...)
	r.expectProduct("Gram", gram, nil, a.Transposed(), b)
	gram, err = r.backend.Gram(out, out)
	must(r.T, err)
	r.expectProduct("a factor's own Gram", gram, nil, b.Transposed(), b)
	must(r.T, r.backend.Transform(out, left, small.Values, true))
	r.expectProduct("added transform", r.fetch(out), b, a, small)
	must(r.T, r.backend.Transform(out, left, small.Values, false))
	r.expectProduct("transform", r.fetch(out), nil, a, small)
}

// foreignFactor is of no backend.
type foreignFactor struct{ kernels.Factor }

func (r matrixRig) checkProductRefusals() {
	run := r.open(kernels.Matrix{Dense: r.patchy(3, 3)})
	a, b, long := r.put(data.NewDense(3, 2)), r.put(data.NewDense(3, 2)), r.put(data.NewDense(4, 2))
	_, empty := r.backend.OpenMatrix(kernels.Matrix{Dense: data.NewDense(0, 3)})
	_, stray := r.backend.OpenMatrix(kernels.Matrix{Sparse: &data.Sparse{Cols: 2, Offsets: []int64{0, 1}, Index: []uint32{2}, Values: []float32{1}}})
	_, wide := r.backend.NewFactor(1, kernels.MaxRank+1)
	_, uneven := r.backend.Gram(a, long)
	for name, err := range map[string]error{
		"an empty matrix": empty, "an entry outside the matrix": stray, "too wide a factor": wide, "a Gram of uneven factors": uneven,
		"a product in place": run.Multiply(kernels.ByRows, a, a), "a product of the wrong shape": run.Multiply(kernels.ByRows, a, long),
		"a third side": run.Multiply(2, a, b), "another backend's factor": run.Multiply(kernels.ByRows, a, foreignFactor{b}),
		"a short transform": r.backend.Transform(a, b, make([]float32, 3), false), "a transform in place": r.backend.Transform(a, a, make([]float32, 4), false),
		"an upload of the wrong shape": a.Upload(data.NewDense(2, 3)), "a download of the wrong shape": a.Download(data.NewDense(2, 3)),
	} {
		if err == nil {
			r.Errorf("%s is accepted", name)
		}
	}
}
