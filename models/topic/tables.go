package topic

import (
	"cmp"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gpufit/gpufit/internal/num"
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

// LogRiseOf returns ln Γ(x+n) − ln Γ(x).
func LogRiseOf(x float64, n int64) float64 {
	var p LogProduct
	p.Rise(x, float64(n))
	return p.Log()
}

// LogRise returns the sum of ln Γ(x+n) − ln Γ(x) over the tallied values n.
func LogRise(h kernels.Histogram, x float64) float64 { return rise(num.Lgamma, h, x) }

// LogProduct is the logarithm of a product, which starts at 1. Most counts are
// small, and cost no logarithm.
type LogProduct struct {
	// The product is factor·exp(log), where a factor of 0 stands for 1.
	log, factor float64
}

// Rise multiplies by Γ(a+n)/Γ(a).
func (p *LogProduct) Rise(a, n float64) {
	if n > 16 || n != math.Trunc(n) {
		p.log += num.Lgamma(a+n) - num.Lgamma(a)
		return
	}
	factor := cmp.Or(p.factor, 1)
	for i := 0.0; i < n; i++ {
		factor *= a + i
	}
	if p.factor = factor; factor > 1e100 || factor < 1e-100 {
		p.log, p.factor = p.Log(), 1
	}
}

// Fall divides by Γ(a+n)/Γ(a).
func (p *LogProduct) Fall(a, n float64) { p.log -= num.Lgamma(a+n) - num.Lgamma(a) }

// Log returns the logarithm.
func (p *LogProduct) Log() float64 { return p.log + math.Log(cmp.Or(p.factor, 1)) }
