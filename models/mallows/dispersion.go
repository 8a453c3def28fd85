package mallows

import (
	"math"
	"math/rand/v2"

	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
)

// maxDispersion bounds θ. Passing over an item then has a probability of 2e-22.
const maxDispersion = 50

// logNormaliser returns log ψ = log Σ exp(−θ·s), over s from 0 to choices − 1.
func logNormaliser(theta float64, choices int) float64 {
	if theta < 1e-200 {
		return math.Log(float64(choices))
	}
	return math.Log(math.Expm1(-theta*float64(choices)) / math.Expm1(-theta))
}

// meanSkips returns the mean of s under those terms.
func meanSkips(theta float64, choices int) float64 {
	m := float64(choices)
	if theta*m < 1e-4 { // where the exact form cancels
		return (m-1)/2 - theta*(m*m-1)/12
	}
	return 1/math.Expm1(theta) - m/math.Expm1(theta*m)
}

// evidence is what one cluster's rankings say of its dispersions, given its centre.
type evidence struct {
	// reached is the weight of the rankings that have each position, and skips
	// the weighted sum of the items that they passed over there.
	reached, skips []float64
}

// logLikelihood returns the rankings' weighted log probability.
func (e evidence) logLikelihood(theta []float64, items int) (sum float64) {
	for j, t := range theta {
		sum -= t*e.skips[j] + e.reached[j]*logNormaliser(t, items-j)
	}
	return sum
}

// prior is the conjugate prior on the dispersions.
type prior struct {
	items int
	// The positions from shared on, counting from 0, have one dispersion.
	shared       int
	weight, mode float64
}

// posterior is the log-concave density of one dispersion, exp(−θ·skips − Σ_i reached[i]·log ψ_i(θ)).
type posterior struct {
	skips   float64
	reached []float64
	// choices is the number of items left at the first of its positions.
	choices int
}

// each calls do with the posterior of each dispersion, and the positions [lo, hi) that have it.
// The prior's rankings are spread over those positions, so each dispersion has the same weight of them.
func (p prior) each(e evidence, do func(q posterior, lo, hi int)) {
	reached := make([]float64, len(e.reached))
	for lo, hi := 0, 0; lo < len(reached); lo = hi {
		if hi = lo + 1; lo >= p.shared {
			hi = len(reached)
		}
		q, weight := posterior{reached: reached[lo:hi], choices: p.items - lo}, p.weight/float64(hi-lo)
		for j := lo; j < hi; j++ {
			reached[j] = e.reached[j] + weight
			q.skips += e.skips[j] + weight*meanSkips(p.mode, p.items-j)
		}
		do(q, lo, hi)
	}
}

// modes sets theta to the likeliest dispersions.
func (p prior) modes(theta []float64, e evidence) {
	p.each(e, func(q posterior, lo, hi int) { num.Fill(theta[lo:hi], q.mode()) })
}

// draw moves theta by a step of slice sampling.
func (p prior) draw(r *rand.Rand, theta []float64, e evidence) {
	p.each(e, func(q posterior, lo, hi int) {
		num.Fill(theta[lo:hi], random.Slice(r, theta[lo], q.width(), 0, maxDispersion, q.logDensity))
	})
}

func (q posterior) logDensity(theta float64) float64 {
	sum := -theta * q.skips
	for i, n := range q.reached {
		sum -= n * logNormaliser(theta, q.choices-i)
	}
	return sum
}

// width is a few standard deviations, going by an uncut geometric distribution.
func (q posterior) width() float64 {
	total := 0.0
	for _, n := range q.reached {
		total += n
	}
	mean := q.skips / total
	return min(4/math.Sqrt(total*mean*(1+mean)), 10)
}

// mode bisects for the dispersion under which as many skips are expected as were seen.
func (q posterior) mode() float64 {
	lo, hi := 0.0, float64(maxDispersion)
	for step := 0; step < 50 && hi-lo > 1e-8*hi; step++ {
		middle, expected := (lo+hi)/2, 0.0
		for i, n := range q.reached {
			expected += n * meanSkips(middle, q.choices-i)
		}
		if expected > q.skips {
			lo = middle
		} else {
			hi = middle
		}
	}
	return hi
}
