package random

import (
	"math"
	"math/rand/v2"
)

// ExactPolyaGamma is the largest b at which PolyaGamma is exact.
const ExactPolyaGamma = 64

// JumpBound is no less than JumpWeight anywhere. The peak is 1.579, near 0.6.
const JumpBound = 1.6

// PolyaGamma returns a draw from PG(b, c) (Polson, Scott and Windle 2013), for
// real b ≥ 0 and finite c. Up to b = ExactPolyaGamma it is exact. Beyond, it is
// the shifted gamma with the same mean, variance and skewness, whose excess
// kurtosis is too low by less than 1/b.
func PolyaGamma(r *rand.Rand, b, c float64) float64 {
	if b <= ExactPolyaGamma {
		return PolyaGammaExact(r, b, c)
	}
	return PolyaGammaMatched(r, b, c)
}

// PolyaGammaMatched draws from that shifted gamma, in a time that is free of b > 0.
func PolyaGammaMatched(r *rand.Rand, b, c float64) float64 {
	mean, variance, third := PolyaGammaCumulants(b, c)
	scale := third / (2 * variance)
	shape := variance / (scale * scale)
	return mean + scale*(gamma(r, shape)-shape)
}

// PolyaGammaExact returns an exact draw from PG(b, c) for any real b ≥ 0, in a
// time that grows as b/√(π²+c²).
//
// With s² = (π²+c²)/4, 4·PG(b, c) is infinitely divisible with the Lévy density
// b·(2πx³)^−½·exp(−s²x/2)·(1 + x·JumpWeight(x)). The first term is an inverse
// Gaussian's. The second has finite mass: it is a Poisson number of jumps
// Normal²/s², each kept with probability JumpWeight/JumpBound.
func PolyaGammaExact(r *rand.Rand, b, c float64) float64 {
	if !(b > 0) {
		return 0
	}
	c = min(math.Abs(c), 1e150)
	spread := 4 / (math.Pi*math.Pi + c*c) // 1/s²
	mean := b * math.Sqrt(spread)
	sum := InverseGaussian(r, mean, b*b)
	for left := mean*JumpBound - r.ExpFloat64(); left > 0; left -= r.ExpFloat64() {
		x := r.NormFloat64()
		x *= x * spread
		sum += choose(keepsJump(x, r.Float64()*JumpBound), x, 0)
	}
	return sum / 4
}

// jumpSteps is the number of jumpLimits in a unit of x.
const jumpSteps = 64

// jumpLimits enclose JumpWeight on each step, so that few jumps need its value.
// It has one peak, where the slack covers what it gains within a step.
var jumpLimits = func() (limits [8 * jumpSteps]struct{ centre, reach float64 }) {
	const slack = 1e-4
	for i := range limits {
		left, right := JumpWeight(float64(i)/jumpSteps), JumpWeight(float64(i+1)/jumpSteps)
		limits[i].centre, limits[i].reach = (left+right)/2, math.Abs(left-right)/2+slack
	}
	return limits
}()

// keepsJump reports whether u < JumpWeight(x).
func keepsJump(x, u float64) bool {
	if step := x * jumpSteps; step < float64(len(jumpLimits)) {
		if limits := &jumpLimits[int(step)]; math.Abs(u-limits.centre) > limits.reach {
			return u < limits.centre
		}
	}
	return u < JumpWeight(x)
}

// choose returns a if first, and else b, with no branch to mispredict.
func choose(first bool, a, b float64) float64 {
	ours, bits := math.Float64bits(a), math.Float64bits(b)
	if first {
		bits = ours
	}
	return math.Float64frombits(bits)
}

// JumpWeight returns (θ(x)·exp(π²x/8) − 1)/x, where θ(x) = Σ (−1)ⁿ·exp(−2n²/x)
// over all integers n. Each of θ's two series is cut below float64's precision.
func JumpWeight(x float64) float64 {
	const rate = math.Pi * math.Pi / 8
	switch {
	case x == 0:
		return rate
	case x < 0.7:
		q, grown := math.Exp(-2/x), math.Expm1(rate*x)
		q4 := q * q * q * q
		return (grown - 2*(q-q4+q4*q4*q)*(1+grown)) / x
	default:
		q := math.Exp(-8 * rate * x)
		q3 := q * q * q
		return (math.Sqrt(2*math.Pi*x)*(1+q+q3+q3*q3) - 1) / x
	}
}

// PolyaGammaCumulants returns the mean, the variance and the third central
// moment of PG(b, c).
func PolyaGammaCumulants(b, c float64) (mean, variance, third float64) {
	z := math.Abs(c) / 2
	zz := z * z
	if z < 0.02 { // The closed forms cancel.
		return b / 4 * (1 - zz/3 + 2*zz*zz/15), b / 16 * (2.0/3 - 8*zz/15 + 34*zz*zz/105), b / 64 * (16.0/15 - 136*zz/105)
	}
	tanh := math.Tanh(z)
	slope := 1 - tanh*tanh
	gap := tanh - z*slope
	return b / 4 * tanh / z, b / 16 * gap / (zz * z), b / 64 * (3*gap - 2*zz*tanh*slope) / (zz * zz * z)
}

// InverseGaussian returns a draw with the given mean and shape (Michael,
// Schucany and Haas 1976). It finds the larger root first, which does not cancel.
func InverseGaussian(r *rand.Rand, mean, shape float64) float64 {
	y := r.NormFloat64()
	y *= y * mean / (2 * shape)
	ratio := 1 + y + math.Sqrt(y)*math.Sqrt(2+y)
	return choose(r.Float64()*(1+ratio) < 1, mean*ratio, mean/ratio)
}
