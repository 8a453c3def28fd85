package linear_test

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/models/linear"
)

// The covariance is [2 0.5; 0.5 2].
var prior = linear.Prior{Variance: 1.5, Shared: 0.5}

// Four rows of two features, and two targets. The third row is empty.
var (
	x = &data.Sparse{Cols: 2, Offsets: []int64{0, 2, 3, 3, 5}, Index: []uint32{0, 1, 1, 0, 1}, Values: []float32{0.5, 0.5, 1, 0.8, 0.2}}
	a = []float32{3, -1, -1, 2, 9, 9, 2, 0.5}
	b = []float32{8, 1, 0.5, 0, 9, 9, 3, 2}
)

// moments returns u₀, u₁, u₀², u₁² and u₀·u₁.
func moments(u0, u1 float64) []float64 { return []float64{u0, u1, u0 * u0, u1 * u1, u0 * u1} }

// integrated returns the expected moments of a target's weights, from its joint on a grid.
func integrated(j int) []float64 {
	sums, total := make([]float64, 5), 0.0
	for u0 := -10.0; u0 < 10; u0 += 0.1 {
		for u1 := -10.0; u1 < 10; u1 += 0.1 {
			log := -(2*u0*u0 + 2*u1*u1 - u0*u1) / (2 * 3.75)
			for r, s := range []float64{0.5*u0 + 0.5*u1, u1, 0, 0.8*u0 + 0.2*u1} {
				log += float64(a[2*r+j])*s - float64(b[2*r+j])*s*s/2
			}
			total += math.Exp(log)
			floats.AddScaled(sums, math.Exp(log), moments(u0, u1))
		}
	}
	floats.Scale(1/total, sums)
	return sums
}

func TestDrawsMatchTheJointOnAGrid(t *testing.T) {
	const draws = 20000
	p, err := linear.NewPosterior(2, 2, prior, 1)
	if err != nil {
		t.Fatal(err)
	}
	var mean, draw linear.Weights
	got := [][]float64{make([]float64, 5), make([]float64, 5)}
	for i := range int64(draws) {
		if mean, draw, err = p.Draw(x, a, b, random.New(1, "test").At(i)); err != nil {
			t.Fatal(err)
		}
		for j := range got {
			floats.AddScaled(got[j], 1.0/draws, moments(draw.Of(0)[j], draw.Of(1)[j]))
		}
	}
	for j := range got {
		want, centre := integrated(j), []float64{mean.Of(0)[j], mean.Of(1)[j]}
		if !floats.EqualApprox(centre, want[:2], 1e-6) || !floats.EqualApprox(got[j], want, 0.03) {
			t.Errorf("target %d has the mean %v and the moments %v, not %v", j, centre, got[j], want)
		}
	}
}

func TestSharesAndDrawsOnAnyThreads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		docs, topics, targets := rapid.IntRange(1, 9).Draw(t, "docs"), rapid.IntRange(1, 7).Draw(t, "topics"), rapid.IntRange(1, 3).Draw(t, "targets")
		counts := &data.Dense{Rows: docs, Cols: topics, Values: rapid.SliceOfN(rapid.SampledFrom([]float32{0, 0, 1, 7}), docs*topics, docs*topics).Draw(t, "counts")}
		terms := rapid.SliceOfN(rapid.Float32Range(0, 1e6), docs*targets, docs*targets).Draw(t, "terms")
		shares, err := linear.NewShares(cpu.New(1), docs, topics)
		if err != nil {
			t.Fatal(err)
		}
		shares.Set(counts)
		for d := range docs {
			index, values := shares.Row(d)
			var total float32
			for _, n := range counts.Row(d) {
				total += n
			}
			back := make([]float32, topics)
			for i, k := range index {
				back[k] = float32(math.Round(float64(values[i] * total)))
			}
			if !slices.Equal(back, counts.Row(d)) || slices.Contains(values, 0) {
				t.Fatalf("the counts %v have the shares %v in %v", counts.Row(d), values, index)
			}
		}
		var draws []linear.Weights
		for _, threads := range []int{1, 3} {
			p, _ := linear.NewPosterior(topics, targets, prior, threads)
			_, draw, err := p.Draw(shares, terms, terms, 7)
			if draws = append(draws, draw); err != nil || !reflect.DeepEqual(draw, draws[0]) {
				t.Fatalf("the draws are %v: %v", draws, err)
			}
		}
	})
}
