package topic

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// Tables draws the total of random.Tables over restaurants of concentration a,
// which sizes tallies by their number of customers.
func Tables(r *rand.Rand, sizes kernels.Histogram, a float64) (tables int64) {
	// While more than this many have an i-th customer, one draw seats them all.
	const few = 32
	var open, seated int64
	for _, b := range sizes {
		open += b.Times
	}
	for _, b := range sizes {
		for ; open > few && seated < b.Value; seated++ {
			if p := a / (a + float64(seated)); p < 1 {
				tables += int64(distuv.Binomial{N: float64(open), P: p, Src: r}.Rand())
			} else {
				tables += open
			}
		}
		for i := int64(0); i < b.Times && seated < b.Value; i++ {
			tables += random.TablesAfter(r, seated, b.Value, a)
		}
		open -= b.Times
	}
	return tables
}

// GammaPrior is a gamma distribution, cut to the range from Least to Most.
type GammaPrior struct{ Shape, Rate, Least, Most float64 }

// Update moves x by one step that leaves its posterior unchanged, given its log-likelihood.
func (p GammaPrior) Update(r *rand.Rand, x float64, logLikelihood func(float64) float64) float64 {
	y := random.Slice(r, math.Log(min(max(x, p.Least), p.Most)), 1, math.Log(p.Least), math.Log(p.Most), func(y float64) float64 {
		x := math.Exp(y)
		return p.Shape*y - p.Rate*x + logLikelihood(x)
	})
	return min(max(math.Exp(y), p.Least), p.Most)
}

// Concentration updates the concentration a of restaurants whose customers,
// tallied in sizes, sit at that many tables in all.
func (p GammaPrior) Concentration(r *rand.Rand, a float64, tables int64, sizes kernels.Histogram) float64 {
	return p.Update(r, a, func(a float64) float64 { return float64(tables)*math.Log(a) - LogRise(sizes, a) })
}

// LogRise returns the sum of ln Γ(x+n) − ln Γ(x) over the tallied values n.
func LogRise(h kernels.Histogram, x float64) float64 { return rise(lgamma, h, x) }
