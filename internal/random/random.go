// Package random derives every draw from a seed, a purpose, an iteration and a
// position, so that no result depends on thread count or order of work.
package random

import (
	"math"
	"math/rand/v2"
)

// golden is 2⁶⁴ divided by the golden ratio: the stride of SplitMix64.
const golden = 0x9e3779b97f4a7c15

// Key names one independent stream of random numbers.
type Key uint64

// New returns the key for one purpose under a seed. Seed 0 is an ordinary seed.
func New(seed uint64, purpose string) Key {
	k := Key(mix(seed + golden))
	for _, c := range []byte(purpose) {
		k = k.At(int64(c))
	}
	return k
}

// At returns the key of item i (an iteration, a row, ...) under k. It is also
// the i-th random 64-bit number of k.
func (k Key) At(i int64) Key { return Key(mix(uint64(k) + (uint64(i)+1)*golden)) }

// Of returns the key of a document under k, which depends on its words alone.
func (k Key) Of(words []uint32) Key {
	for _, w := range words {
		k = k.At(int64(w))
	}
	return k
}

// Below maps k to [0, n), for n up to 2³².
func (k Key) Below(n int) int { return int((uint64(k) >> 32) * uint64(n) >> 32) }

// Float maps k to (0, 1).
func (k Key) Float() float64 { return (float64(k>>12) + 0.5) / (1 << 52) }

// Rand returns a generator that draws k's numbers in turn.
func (k Key) Rand() *rand.Rand { return rand.New(&Stream{Key: k}) }

// mix is the SplitMix64 finaliser (Steele, Lea and Flood 2014).
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Stream is a rand.Source over a key. Setting Key restarts it elsewhere
// without an allocation.
type Stream struct{ Key Key }

// Uint64 returns the next number.
func (s *Stream) Uint64() uint64 {
	s.Key += golden
	return mix(uint64(s.Key))
}

// LogGamma returns the logarithm of a draw from Gamma(shape, 1). A draw at a
// small shape often underflows where its logarithm does not.
func LogGamma(r *rand.Rand, shape float64) float64 {
	if shape < 1 {
		log, _ := smallGamma(r, shape)
		return log
	}
	return math.Log(largeGamma(r, shape))
}

// GammaOrZero returns a draw from Gamma(shape, 1), or 0 in place of one below e^−37 at a shape below 1.
func GammaOrZero(r *rand.Rand, shape float64) float64 {
	if shape < 1 {
		_, x := smallGamma(r, shape)
		return x
	}
	return largeGamma(r, shape)
}

// gamma returns a draw from Gamma(shape, 1).
func gamma(r *rand.Rand, shape float64) float64 {
	if shape < 1 {
		return math.Exp(LogGamma(r, shape))
	}
	return largeGamma(r, shape)
}

// largeGamma is Marsaglia and Tsang's method (2000), for a shape of at least 1.
func largeGamma(r *rand.Rand, shape float64) float64 {
	d := shape - 1.0/3
	c := 1 / math.Sqrt(9*d)
	for {
		x := r.NormFloat64()
		v := 1 + c*x
		if v <= 0 {
			continue
		}
		v = v * v * v
		u := r.Float64()
		if u < 1-0.0331*x*x*x*x || math.Log(u) < x*x/2+d*(1-v+math.Log(v)) {
			return d * v
		}
	}
}

// smallGamma rejects from Ahrens and Dieter's envelope (1974): x^(shape−1)
// up to 1, and e^−x beyond.
func smallGamma(r *rand.Rand, shape float64) (logX, x float64) {
	for {
		if r.Float64()*(math.E+shape) >= math.E {
			excess := r.ExpFloat64()
			if logX = math.Log1p(excess); r.ExpFloat64() > (1-shape)*logX {
				return logX, 1 + excess
			}
			continue
		}
		// Below e^−37, e^−x rounds to 1: the draw is accepted as it is, and x is given as 0.
		if logX = -r.ExpFloat64() / max(shape, 0); !(logX >= -maxDecay) {
			return logX, 0
		}
		if x = decay(-logX); r.ExpFloat64() > x {
			return logX, x
		}
	}
}
