//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestRefinementsConformAndRepeat(t *testing.T) {
	b := emulator.Open(t, Open)
	if !slices.Equal(kerneltest.Refinements(t, b, kmeansGrowth()), kerneltest.Refinements(t, b, kmeansGrowth())) {
		t.Error("a second run gives other results")
	}
}

func evenlyWeighted(x *data.Sparse) kernels.Weighted {
	return kernels.Weighted{Sparse: x, Weights: slices.Repeat([]float32{1}, len(x.Values))}
}

func TestRefinementsSurviveEveryDriverFailure(t *testing.T) {
	set := unclustered(t, 2, 2)
	emulator.FailEach(t, func() (err error) {
		b, err := Open(0)
		if err != nil {
			return err
		}
		run, opened := b.OpenWeighted(evenlyWeighted(set.Counts()))
		x, first := kernels.UploadFactor(b, set.Dense)
		y, second := b.NewFactor(2, 2)
		errs, third := b.NewFactor(2, 2)
		defer func() { err = errors.Join(err, kernels.Closers{run, x, y, errs, b}.Close()) }()
		if err := cmp.Or(opened, first, second, third); err != nil {
			return err
		}
		return cmp.Or(run.Refine(kernels.Refinement{Own: y, Other: x, Errors: errs, Steps: 1, Ridge: 1}), y.Download(data.NewDense(2, 2)))
	})
}

func BenchmarkRefine(b *testing.B) {
	x := benchmarkCounts(b).Sparse.Transposed() // A word's row is as uneven as its row of pairs.
	for _, rank := range []int{50, 300} {
		b.Run(fmt.Sprint("k=", rank), func(b *testing.B) {
			backend := emulator.Open(b, Open)
			run := given(backend.OpenWeighted(evenlyWeighted(x)))(b)
			spec := kernels.Refinement{Steps: 3, Ridge: 1, Errors: given(backend.NewFactor(x.Rows(), 2))(b), Own: given(backend.NewFactor(x.Rows(), rank+1))(b)}
			// Two factors take turns, so that no row ever settles and skips its steps.
			var others [2]kernels.Factor
			for i, values := 0, unclustered(b, 2*x.Cols, rank+1).Dense; i < len(others); i++ {
				others[i] = given(kernels.UploadFactor(backend, values.Slice(i*x.Cols, (i+1)*x.Cols)))(b)
			}
			for b.Loop() {
				for _, spec.Other = range others {
					noError(b, run.Refine(spec))
				}
				noError(b, backend.wait())
			}
			b.ReportMetric(2*float64(len(x.Values))*float64(b.N)/b.Elapsed().Seconds(), "entries/s")
			noError(b, kernels.Closers{run, spec.Own, spec.Errors, others[0], others[1]}.Close())
		})
	}
}
