package kerneltest

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// GaussianCase describes rows that lie around the Gaussians that will score them.
type GaussianCase struct {
	Rows, Cols, Components int
	Covariance             kernels.Covariance
	// The means' coordinates are Offset ± Spread, and a cluster's are within
	// about Width of its mean's. A Width of 0 means 1.
	Offset, Spread, Width float64
	Weighted              bool
}

func (c GaussianCase) String() string {
	return fmt.Sprintf("%s %dx%d k=%d at %g±%g", []string{"full", "tied", "diagonal"}[c.Covariance], c.Rows, c.Cols, c.Components, c.Offset, c.Spread)
}

var gaussianCases = func() (cases []GaussianCase) {
	for _, covariance := range []kernels.Covariance{kernels.CovarianceFull, kernels.CovarianceTied, kernels.CovarianceDiagonal} {
		for _, c := range []GaussianCase{
			{Rows: 1, Cols: 1, Components: 1},
			{Rows: 5, Cols: 2, Components: 9, Spread: 1},
			{Rows: 4500, Cols: 3, Components: 4, Spread: 1, Weighted: true},
			{Rows: 257, Cols: 5, Components: 67, Spread: 2},
			{Rows: 1100, Cols: 17, Components: 3, Spread: 0.3},
			{Rows: 512, Cols: 32, Components: 5, Spread: 0.2, Weighted: true},
			{Rows: 130, Cols: 71, Components: 2, Spread: 0.1},
			{Rows: 300, Cols: 14, Components: 3, Offset: 1e4, Spread: 0.5},
			{Rows: 300, Cols: 33, Components: 3, Spread: 1000, Width: 0.01},
		} {
			c.Covariance = covariance
			cases = append(cases, c)
		}
	}
	return cases
}()

// Within returns the case with few enough rows for about work multiplications.
func (c GaussianCase) Within(work int) GaussianCase {
	c.Rows = min(c.Rows, max(work/(c.Components*c.Cols*c.Cols), 67))
	return c
}

func mixtureSpec(r *rand.Rand, rows, components int, weighted bool) (spec kernels.MixtureSpec, bias []float64) {
	spec = kernels.MixtureSpec{Components: components, FirstRow: 1 << 33}
	for i := 0; weighted && i < rows; i++ {
		spec.Weights = append(spec.Weights, float32(r.IntN(8))/2)
	}
	for range components {
		bias = append(bias, -1000+r.NormFloat64())
	}
	return spec, bias
}

// Build draws the case. The factors have numbers above their diagonals, which a backend must ignore.
func (c GaussianCase) Build() (kernels.GaussianSpec, *kernels.Gaussians) {
	r, width := rand.New(rand.NewPCG(uint64(c.Rows), uint64(c.Cols))), cmp.Or(c.Width, 1)
	spec, g := kernels.GaussianSpec{Points: data.NewDense(c.Rows, c.Cols), Covariance: c.Covariance}, new(kernels.Gaussians)
	spec.MixtureSpec, g.Bias = mixtureSpec(r, c.Rows, c.Components, c.Weighted)
	for range c.Components * c.Cols {
		g.Means = append(g.Means, float32(c.Offset+c.Spread*r.NormFloat64()))
	}
	for i := range spec.FactorSize() {
		f := 0.3 * r.NormFloat64() / math.Sqrt(float64(c.Cols))
		if c.Covariance == kernels.CovarianceDiagonal || i%c.Cols == i/c.Cols%c.Cols {
			f = math.Exp(f)
		}
		g.Factors = append(g.Factors, float32(f/width))
	}
	for i := range c.Rows {
		for j, m := range g.Means[r.IntN(c.Components)*c.Cols:][:c.Cols] {
			spec.Points.Row(i)[j] = m + float32(width*r.NormFloat64())
		}
	}
	return spec, g
}

// MultinomialCase describes documents of up to Length words, some of them empty.
type MultinomialCase struct {
	Rows, Words, Components, Length int
	Weighted                        bool
}

func (c MultinomialCase) String() string {
	return fmt.Sprintf("multinomial %dx%d k=%d", c.Rows, c.Words, c.Components)
}

var multinomialCases = []MultinomialCase{
	{Rows: 0, Words: 3, Components: 2},
	{Rows: 1, Words: 1, Components: 1, Length: 1},
	{Rows: 2100, Words: 40, Components: 5, Length: 6, Weighted: true},
	{Rows: 257, Words: 1500, Components: 33, Length: 100},
	{Rows: 9, Words: 3000, Components: 3, Length: 20000},
	{Rows: 2000, Words: 11, Components: 300, Length: 4},
}

// Within returns the case with few enough rows for about work multiplications.
func (c MultinomialCase) Within(work int) MultinomialCase {
	c.Rows = min(c.Rows, max(work/(c.Components*(c.Length+50)), 9))
	return c
}

// Build draws the case.
func (c MultinomialCase) Build() (kernels.MultinomialSpec, *kernels.Multinomials) {
	r := rand.New(rand.NewPCG(uint64(c.Rows), uint64(c.Words)))
	spec, m := kernels.MultinomialSpec{}, new(kernels.Multinomials)
	spec.MixtureSpec, m.Bias = mixtureSpec(r, c.Rows, c.Components, c.Weighted)
	for i := range c.Components * c.Words {
		m.LogProbabilities = append(m.LogProbabilities, float32(-5-float64(i%c.Words%7)+3*r.NormFloat64()/math.Sqrt(float64(c.Length+9))))
	}
	corpus := data.NewCorpus(c.Words)
	for range c.Rows {
		doc := make([]uint32, r.IntN(c.Length+1))
		for i := range doc {
			doc[i] = uint32(r.IntN(c.Words))
		}
		corpus.Append(doc)
	}
	spec.Counts = (&data.Set{Corpus: corpus}).Counts()
	for i := 0; c.Weighted && i < len(spec.Counts.Values); i++ {
		spec.Counts.Values[i] *= 0.7
	}
	return spec, m
}
