// Package logit holds the draws of kernels.LogitStep for a tile of documents, one
// to a vector lane. A tile's arrays are topics × Width. cpu/gen/logistic writes
// the same routines in assembly, with a generator that suits vectors.
package logit

import (
	"math"
	"math/rand/v2"

	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// MaxWidth is the most documents in a tile.
const MaxWidth = 64

// LeastRest stands for the other topics' sum where there are none.
const LeastRest = 1e-20

// Lane holds a value for each document.
type Lane = [MaxWidth]float32

// Tile is the state of a scan.
type Tile struct {
	// Random is xoshiro128+'s state (Blackman and Vigna 2021), for the assembly.
	Random [4][MaxWidth]uint32
	// Length is N, and Before is Σ exp η over the topics that are done.
	Length, Before Lane
	// The assembly's values between its loops: ρ, m, η − ρ, and a round's noise.
	Odds, Centre, Offset, Normal, ChiSquare, Root, Leap, Slack Lane

	Width, Rounds int
	Exact         bool

	streams [MaxWidth]random.Stream
	draws   [MaxWidth]*rand.Rand
}

// Routines are one instruction set's loops.
type Routines struct {
	// Begin sets Length and Before, and each row of after to Σ exp η over the later topics.
	Begin func(t *Tile, logits, counts, after []float32)
	// Draw redraws one topic's logits, whose priors have the given means. It
	// replaces after by the new exp η, and adds that to Before.
	Draw func(t *Tile, logits, counts, after, means []float32, precision float32)
}

// Portable is the only set that heeds Exact.
var Portable = Routines{begin, draw}

// Seed starts a lane's random numbers.
func (t *Tile) Seed(lane int, key random.Key) {
	if t.draws[lane] == nil {
		t.draws[lane] = rand.New(&t.streams[lane])
	}
	t.streams[lane].Key = key
	for i := range t.Random {
		t.Random[i][lane] = uint32(key.At(int64(i)))
	}
}

func begin(t *Tile, logits, counts, after []float32) {
	var sums Lane
	t.Length, t.Before = Lane{}, Lane{}
	for row := len(logits) - t.Width; row >= 0; row -= t.Width {
		for lane, logit := range logits[row:][:t.Width] {
			after[row+lane] = sums[lane]
			sums[lane] += float32(math.Exp(float64(logit)))
			t.Length[lane] += counts[row+lane]
		}
	}
}

func draw(t *Tile, logits, counts, after, means []float32, precision float32) {
	for lane, logit := range logits {
		offset := math.Log(float64(max(t.Before[lane]+after[lane], LeastRest)))
		c := conditional{t.draws[lane], float64(t.Length[lane]), float64(counts[lane]), float64(means[lane]) - offset, float64(precision)}
		odds := float64(logit) - offset
		for range t.Rounds {
			odds = c.metropolis(c.gibbs(odds, t.Exact))
		}
		logits[lane] = float32(min(max(odds+offset, -kernels.MaxLogit), kernels.MaxLogit))
		after[lane] = float32(math.Exp(float64(logits[lane])))
		t.Before[lane] += after[lane]
	}
}

// conditional is the distribution of one topic's log-odds in one document.
type conditional struct {
	r                              *rand.Rand
	length, count, mean, precision float64
}

func (c conditional) gibbs(odds float64, exact bool) float64 {
	precision := c.precision
	if exact {
		precision += random.PolyaGammaExact(c.r, c.length, odds)
	} else if c.length > 0 {
		mean, variance, _ := random.PolyaGammaCumulants(c.length, odds)
		precision += random.InverseGaussian(c.r, mean, mean*mean*mean/variance)
	}
	return (c.precision*c.mean+c.count-c.length/2)/precision + c.r.NormFloat64()/math.Sqrt(precision)
}

func (c conditional) metropolis(odds float64) float64 {
	next := c.mean + ((odds-c.mean)*math.Sqrt(c.count/4)+c.r.NormFloat64())/math.Sqrt(c.precision+c.count/4)
	if c.count*(next-odds)-c.length*(softplus(next)-softplus(odds)) > -c.r.ExpFloat64() {
		return next
	}
	return odds
}

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
