// Package gamma regresses the parameters of Dirichlet distributions on features,
// by the Gibbs sampler of Zhao, Du, Buntine and Liu (2017). Row r and column k
// have the rate
//
//	a[r,k] = λ[0,k] · Π_j λ[1+j,k] ^ x[r,j]
//
// where each λ has a gamma prior. Given the table counts t of a Chinese
// restaurant for each cell, and an Exposure e for each Dirichlet, the likelihood
// is Π a^t · exp(−a·e): a Poisson regression for each column. The λ of a binary
// feature then has a gamma posterior. That of any other is slice sampled.
package gamma

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
)

// Round puts a standardised feature on a grid of 1/32. Rows then share values,
// which is what makes a draw cheap, and a Tally's sums are exact in any order.
func Round(x float64) float32 { return float32(math.Round(32*x) / 32) }

// Exposure draws −ln q, for q from Beta(concentration, n): the variable that
// frees a Dirichlet's parameters from their sum, once n items are drawn from it.
func Exposure(r *rand.Rand, concentration float64, n int64) float64 {
	if n == 0 {
		return 0
	}
	odds := random.LogGamma(r, float64(n)) - random.LogGamma(r, concentration)
	return max(odds, 0) + math.Log1p(math.Exp(-math.Abs(odds)))
}

// Regression is a design and the state of its sampler.
type Regression struct {
	// Coefficients is ln λ, terms × columns. Term 0 is the intercept, and term 1+j is feature j.
	Coefficients *data.Dense
	// The intercept's prior is exponential with the mean Scale. Every other λ
	// has a gamma prior with the mean 1 and this Shape.
	Scale, Shape float64
	// Least and Most bound the rates that are written out.
	Least, Most float32

	design *data.Sparse
	terms  [][]group
	// scratch holds a block of rates for each worker.
	scratch [][]lanes
}

// group is the rows in which a feature has one value.
type group struct {
	value float64
	rows  []int32
}

// New starts a regression on design, which is rows × features, with every rate at scale.
func New(design *data.Sparse, columns int, scale float64, least, most float32) *Regression {
	g := &Regression{
		Coefficients: data.NewDense(1+design.Cols, columns), Scale: scale, Shape: 1, Least: least, Most: most,
		design: design, terms: make([][]group, 1+design.Cols), scratch: make([][]lanes, parallel.Threads(0)),
	}
	for k := range columns {
		g.Coefficients.Values[k] = float32(math.Log(scale))
	}
	for r := range design.Rows() {
		g.join(0, 1, r)
		features, values := design.Row(r)
		for i, j := range features {
			g.join(1+int(j), float64(values[i]), r)
		}
	}
	return g
}

func (g *Regression) join(term int, value float64, row int) {
	at, found := slices.BinarySearchFunc(g.terms[term], value, func(g group, value float64) int { return cmp.Compare(g.value, value) })
	if !found {
		g.terms[term] = slices.Insert(g.terms[term], at, group{value: value})
	}
	g.terms[term][at].rows = append(g.terms[term][at].rows, int32(row))
}

// Tally is Σ_r x[r,j]·t[r,k], terms × columns.
type Tally []float64

// NewTally returns a tally of no tables.
func (g *Regression) NewTally() Tally { return make(Tally, len(g.Coefficients.Values)) }

// Count adds the tables of one cell to a tally.
func (g *Regression) Count(t Tally, row, column int, tables int64) {
	columns, n := g.Coefficients.Cols, float64(tables)
	features, values := g.design.Row(row)
	t[column] += n
	for i, j := range features {
		t[(1+int(j))*columns+column] += n * float64(values[i])
	}
}

// Evidence is what a draw is conditioned on. A cell's exposure is the product
// of its row's and its column's, where nil is all ones.
type Evidence struct {
	Tables        Tally
	Rows, Columns []float64
}

// Draw redraws each coefficient in turn, and sets rates, which is rows × columns.
func (g *Regression) Draw(key random.Key, e Evidence, rates *data.Dense) {
	if e.Rows == nil {
		e.Rows = slices.Repeat([]float64{1}, rates.Rows)
	}
	g.eachBlock(g.Coefficients, rates, func(b block) {
		r := key.At(int64(b.first)).Rand()
		var sums []lanes
		for term, groups := range g.terms {
			sums = sums[:0]
			for _, group := range groups {
				sums = append(sums, b.sum(group.rows, e.Rows))
			}
			var steps [width]float64
			for lane := range b.width {
				steps[lane] = g.drawOne(r, e, term, b.first+lane, sums, lane)
			}
			b.scale(groups, steps)
		}
	})
}

// drawOne redraws one coefficient, and returns its change. sums has the exposed
// rates of each of the term's groups.
func (g *Regression) drawOne(r *rand.Rand, e Evidence, term, column int, sums []lanes, lane int) float64 {
	at, groups := term*g.Coefficients.Cols+column, g.terms[term]
	shape, rate, exposure := g.Shape, g.Shape, 1.0
	if term == 0 {
		shape, rate = 1, 1/g.Scale
	}
	if e.Columns != nil {
		exposure = e.Columns[column]
	}
	old, next := float64(g.Coefficients.Values[at]), 0.0
	shape += e.Tables[at]
	switch {
	case len(groups) == 0:
		next = random.LogGamma(r, shape) - math.Log(rate)
	case len(groups) == 1 && groups[0].value == 1:
		next = random.LogGamma(r, shape) - math.Log(rate+exposure*sums[0].at(lane)*math.Exp(-old))
	default:
		const bound = 30 // which keeps the slice finite; the prior has no mass to speak of beyond it
		next = random.Slice(r, old, 3/math.Sqrt(1+e.Tables[column]), -bound, bound, func(b float64) float64 {
			density := shape*b - rate*math.Exp(b)
			for i, group := range groups {
				density -= exposure * sums[i].at(lane) * math.Exp(group.value*(b-old))
			}
			return density
		})
	}
	g.Coefficients.Values[at] = float32(next)
	return float64(g.Coefficients.Values[at]) - old
}

// Rates sets out, which is rows × columns, to the rates under any coefficients.
func (g *Regression) Rates(coefficients, out *data.Dense) {
	g.eachBlock(coefficients, out, func(block) {})
}

// ShapeLikelihood returns the log-likelihood of Shape given the features' coefficients.
func (g *Regression) ShapeLikelihood() func(shape float64) float64 {
	logs, gap := g.Coefficients.Values[g.Coefficients.Cols:], 0.0
	for _, b := range logs {
		gap += float64(b) - math.Exp(float64(b))
	}
	return func(shape float64) float64 {
		logGamma, _ := math.Lgamma(shape)
		return float64(len(logs))*(shape*math.Log(shape)-logGamma) + shape*gap
	}
}

// Sum adds up tallies, into the first that is not nil.
func Sum(tallies []Tally) (sum Tally) {
	for _, t := range tallies {
		if sum == nil {
			sum = t
		} else if t != nil {
			floats.Add(sum, t)
		}
	}
	return sum
}
