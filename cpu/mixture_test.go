package cpu

import (
	"fmt"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestMixturesConform(t *testing.T) {
	for _, isa := range ISAs() {
		t.Run(string(isa), func(t *testing.T) { kerneltest.Mixtures(t, &Backend{threads: 3, isa: isa}, 1<<24) })
	}
}

func TestGaussiansOfAnyShapeConform(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := kerneltest.GaussianCase{
			Rows: rapid.IntRange(1, 600).Draw(t, "rows"), Cols: rapid.IntRange(1, 40).Draw(t, "columns"),
			Components: rapid.IntRange(1, 9).Draw(t, "components"), Spread: 0.5, Weighted: rapid.Bool().Draw(t, "weighted"),
			Covariance: kernels.Covariance(rapid.IntRange(0, 2).Draw(t, "covariance")),
		}
		if err := c.Within(1 << 17).Check(&Backend{threads: 2, isa: rapid.SampledFrom(ISAs()).Draw(t, "isa")}); err != nil {
			t.Fatal(err)
		}
	})
}

func TestFewColumnsConform(t *testing.T) {
	for _, isa := range ISAs() {
		for cols := 1; cols <= 6; cols++ {
			c := kerneltest.GaussianCase{Rows: 600, Cols: cols, Components: 3, Spread: 2, Weighted: cols%2 == 0}
			if err := c.Check(&Backend{threads: 2, isa: isa}); err != nil {
				t.Errorf("%s, %d columns: %v", isa, cols, err)
			}
		}
	}
}

func TestMixtureStatisticsDoNotDependOnTheThreadCount(t *testing.T) {
	points, g := kerneltest.GaussianCase{Rows: 20000, Cols: 7, Components: 5, Spread: 1}.Build()
	counts, m := kerneltest.MultinomialCase{Rows: 5000, Words: 30, Components: 300, Length: 9}.Build()
	var want []*kernels.MixtureStats
	for _, threads := range []int{1, 2, 7} {
		gaussians, err := New(threads).OpenGaussians(points)
		multinomials, err2 := New(threads).OpenMultinomials(counts)
		if err != nil || err2 != nil {
			t.Fatal(err, err2)
		}
		got := []*kernels.MixtureStats{softPass(t, gaussians, g), softPass(t, multinomials, m)}
		if want == nil {
			want = got
		} else if !reflect.DeepEqual(got, want) {
			t.Errorf("%d threads give other statistics than one", threads)
		}
	}
}

func softPass[P any](tb testing.TB, run kernels.MixtureRun[P], parameters P) *kernels.MixtureStats {
	tb.Helper()
	stats, err := run.Pass(parameters, kernels.MixturePass{})
	if err != nil {
		tb.Fatal(err)
	}
	return stats
}

// At a spread of 0.2 every row has a part in every cluster, and at 3 in one.
func BenchmarkGaussians(b *testing.B) {
	for _, covariance := range []kernels.Covariance{kernels.CovarianceFull, kernels.CovarianceTied, kernels.CovarianceDiagonal} {
		for _, spread := range []float64{0.2, 3} {
			c := kerneltest.GaussianCase{Rows: 200000, Cols: 32, Components: 32, Covariance: covariance, Spread: spread}
			for _, isa := range ISAs() {
				b.Run(fmt.Sprint(isa, "/", c), func(b *testing.B) {
					spec, g := c.Build()
					run, err := (&Backend{threads: 1, isa: isa}).OpenGaussians(spec)
					if err != nil {
						b.Fatal(err)
					}
					for b.Loop() {
						softPass(b, run, g)
					}
				})
			}
		}
	}
}

func BenchmarkMultinomials(b *testing.B) {
	spec, m := kerneltest.MultinomialCase{Rows: 10000, Words: 20000, Components: 20, Length: 200}.Build()
	run, err := New(1).OpenMultinomials(spec)
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		softPass(b, run, m)
	}
}
