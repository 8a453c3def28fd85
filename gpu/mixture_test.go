//go:build gpu

package gpu

import (
	"errors"
	"testing"

	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestMixturesConform(t *testing.T) {
	work := 1 << 18
	if emulator.Hardware() && !testing.Short() {
		work = 1 << 26
	}
	kerneltest.Mixtures(t, emulator.Open(t, Open), work)
}

func TestFullCovariancesWithoutTensorCores(t *testing.T) {
	b := emulator.Open(t, Open)
	b.device.Capability = 75
	for _, covariance := range []kernels.Covariance{kernels.CovarianceFull, kernels.CovarianceTied} {
		if err := (kerneltest.GaussianCase{Rows: 150, Cols: 43, Components: 2, Covariance: covariance, Spread: 0.2}).Check(b); err != nil {
			t.Error(err)
		}
	}
}

func TestMixturesOverSeveralWindowsAndBatches(t *testing.T) {
	b := emulator.Open(t, Open)
	defer func(bytes int) { mixWindowBytes = bytes }(mixWindowBytes)
	mixWindowBytes = 1
	err := errors.Join(
		kerneltest.GaussianCase{Rows: 1100, Cols: 12, Components: 2, Spread: 0.5, Weighted: true}.Check(b),
		kerneltest.GaussianCase{Rows: 2100, Cols: 2, Components: 3, Spread: 1, Covariance: kernels.CovarianceDiagonal}.Check(b),
		kerneltest.MultinomialCase{Rows: 1100, Words: 9, Components: 2, Length: 4, Weighted: true}.Check(b))
	if err != nil {
		t.Error(err)
	}
}

func TestMixturesSurviveEveryDriverFailure(t *testing.T) {
	points, g := kerneltest.GaussianCase{Rows: 3, Cols: 12, Components: 1}.Build()
	counts, m := kerneltest.MultinomialCase{Rows: 3, Words: 4, Components: 1, Length: 5}.Build()
	emulator.FailEach(t, func() error {
		b, err := Open(0)
		if err != nil {
			return err
		}
		return errors.Join(onePass(b.OpenGaussians, points, g), onePass(b.OpenMultinomials, counts, m), b.Close())
	})
}

func onePass[S, P any](open func(S) (kernels.MixtureRun[P], error), spec S, parameters P) error {
	run, err := open(spec)
	if err != nil {
		return err
	}
	_, err = run.Pass(parameters, kernels.MixturePass{Responsibilities: make([]float32, 3)})
	return errors.Join(err, run.Close())
}

// BenchmarkGaussians times whole passes, copies included. At a spread of 0.2 the clusters overlap.
func BenchmarkGaussians(b *testing.B) {
	for _, c := range []kerneltest.GaussianCase{
		{Rows: 200_000, Cols: 32, Components: 32, Spread: 3},
		{Rows: 200_000, Cols: 32, Components: 32, Spread: 0.2},
		{Rows: 200_000, Cols: 32, Components: 32, Spread: 3, Covariance: kernels.CovarianceDiagonal},
		{Rows: 200_000, Cols: 32, Components: 32, Spread: 0.2, Covariance: kernels.CovarianceDiagonal},
		{Rows: 1_000_000, Cols: 3, Components: 16, Spread: 3},
		{Rows: 1_000_000, Cols: 128, Components: 1024, Spread: 3, Covariance: kernels.CovarianceDiagonal},
	} {
		if !emulator.Hardware() {
			c = c.Within(1)
		}
		b.Run(c.String(), func(b *testing.B) {
			spec, g := c.Build()
			benchmarkPasses(b, emulator.Open(b, Open).OpenGaussians, spec, g)
		})
	}
}

func BenchmarkMultinomials(b *testing.B) {
	c := kerneltest.MultinomialCase{Rows: 200_000, Words: 20_000, Components: 20, Length: 200}
	if !emulator.Hardware() {
		c = c.Within(1)
	}
	spec, m := c.Build()
	benchmarkPasses(b, emulator.Open(b, Open).OpenMultinomials, spec, m)
}

func benchmarkPasses[S, P any](b *testing.B, open func(S) (kernels.MixtureRun[P], error), spec S, parameters P) {
	run, err := open(spec)
	if err != nil {
		b.Fatal(err)
	}
	_, err = run.Pass(parameters, kernels.MixturePass{}) // loads the modules
	for b.Loop() {
		if _, failed := run.Pass(parameters, kernels.MixturePass{}); failed != nil {
			b.Fatal(failed)
		}
	}
	if err := errors.Join(err, run.Close()); err != nil {
		b.Fatal(err)
	}
}
