//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestProductsConformAndRepeat(t *testing.T) {
	b := emulator.Open(t, Open)
	if !slices.Equal(kerneltest.Products(t, b, kmeansGrowth()), kerneltest.Products(t, b, kmeansGrowth())) {
		t.Error("a second run gives other results")
	}
}

func TestSolvesConformAndRepeat(t *testing.T) {
	b := emulator.Open(t, Open)
	if !slices.Equal(kerneltest.Solves(t, b, kmeansGrowth()), kerneltest.Solves(t, b, kmeansGrowth())) {
		t.Error("a second run gives other results")
	}
}

// ridge returns a solve with a unit prior.
func ridge(side kernels.Side, out, other, errs kernels.Factor) kernels.Solve {
	_, n := out.Shape()
	s := kernels.Solve{Side: side, Out: out, Other: other, Errors: errs, Noise: 1, Precision: make([]float32, n*n), Shift: make([]float32, n)}
	for k := range n {
		s.Precision[k*n+k] = 1
	}
	return s
}

func TestProductsSurviveEveryDriverFailure(t *testing.T) {
	set := unclustered(t, 2, 2)
	emulator.FailEach(t, func() (err error) {
		b, err := Open(0)
		if err != nil {
			return err
		}
		run, opened := b.OpenMatrix(kernels.Matrix{Sparse: set.Counts()})
		x, first := kernels.UploadFactor(b, set.Dense)
		y, second := b.NewFactor(2, 2)
		errs, third := b.NewFactor(2, 2)
		defer func() { err = errors.Join(err, kernels.Closers{run, x, y, errs, b}.Close()) }()
		if err := cmp.Or(opened, first, second, third); err != nil {
			return err
		}
		_, gram := b.Gram(x, y)
		return cmp.Or(gram, run.Multiply(kernels.ByRows, y, x), b.Transform(y, x, set.Dense.Values, true),
			run.Solve(ridge(kernels.ByRows, y, x, errs)), y.Download(data.NewDense(2, 2)))
	})
}

// benchmarkSides times a pass by rows and one by columns, with factors of each rank.
func benchmarkSides(b *testing.B, m kernels.Matrix, ranks []int, pass func(kernels.MatrixRun, kernels.Solve) error) {
	for _, rank := range ranks {
		b.Run(fmt.Sprint("k=", rank), func(b *testing.B) {
			backend := emulator.Open(b, Open)
			run := given(backend.OpenMatrix(m))(b)
			var factors, errs [2]kernels.Factor
			for side := range factors {
				rows := m.Len(kernels.Side(side))
				factors[side] = given(kernels.UploadFactor(backend, unclustered(b, rows, rank).Dense))(b)
				errs[side] = given(backend.NewFactor(rows, 2))(b)
			}
			out := [2]kernels.Factor{given(backend.NewFactor(factors[0].Shape()))(b), given(backend.NewFactor(factors[1].Shape()))(b)}
			for b.Loop() {
				for _, side := range []kernels.Side{kernels.ByRows, kernels.ByColumns} {
					noError(b, pass(run, ridge(side, out[side], factors[side.Other()], errs[side])))
				}
				noError(b, backend.wait())
			}
			b.ReportMetric(2*float64(len(m.Values()))*float64(b.N)/b.Elapsed().Seconds(), "entries/s")
			noError(b, kernels.Closers{run, factors[0], factors[1], errs[0], errs[1], out[0], out[1]}.Close())
		})
	}
}

func benchmarkCounts(b *testing.B) kernels.Matrix {
	text := synth.Text{Docs: 100_000, Words: 20_000, Tokens: 20_000_000}
	if !emulator.Hardware() {
		text = synth.Text{Docs: 5, Words: 10, Tokens: 100}
	}
	return kernels.Matrix{Sparse: given(synth.Corpus(text))(b).Counts()}
}

func multiplyPass(run kernels.MatrixRun, s kernels.Solve) error {
	return run.Multiply(s.Side, s.Out, s.Other)
}

func BenchmarkProductSparse(b *testing.B) {
	benchmarkSides(b, benchmarkCounts(b), []int{20, 64}, multiplyPass)
}

func BenchmarkProductDense(b *testing.B) {
	rows, cols := 100_000, 1024
	if !emulator.Hardware() {
		rows, cols = 20, 8
	}
	benchmarkSides(b, kernels.Matrix{Dense: unclustered(b, rows, cols).Dense}, []int{32, 64}, multiplyPass)
}

func BenchmarkSolve(b *testing.B) {
	benchmarkSides(b, benchmarkCounts(b), []int{11, 51}, kernels.MatrixRun.Solve)
}
