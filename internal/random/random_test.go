package random

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"
)

func TestLogGammaHasTheRightDistribution(t *testing.T) {
	const n = 100000
	for _, shape := range []float64{1e-6, 0.01, 0.5, 0.99, 1, 1.01, 7, 1e6} {
		r := New(1, "test").Rand()
		logs, belowMean := make([]float64, n), 0.0
		for i := range logs {
			if logs[i] = LogGamma(r, shape); logs[i] < math.Log(shape) {
				belowMean++
			}
		}
		mean, deviation := stat.MeanStdDev(logs, nil)
		wantDeviation := math.Sqrt(mathext.Zeta(2, shape))
		if z := (mean - mathext.Digamma(shape)) / wantDeviation * math.Sqrt(n); !(math.Abs(z) < 4.5) {
			t.Errorf("shape %g: the mean logarithm is %.1f standard errors off", shape, z)
		}
		if !(math.Abs(deviation/wantDeviation-1) < 0.025) {
			t.Errorf("shape %g: the logarithm's deviation is %g, want %g", shape, deviation, wantDeviation)
		}
		p := mathext.GammaIncReg(shape, shape)
		if z := (belowMean - n*p) / math.Sqrt(n*p*(1-p)); !(math.Abs(z) < 4.5) {
			t.Errorf("shape %g: the share below the mean is %.1f standard errors off", shape, z)
		}
	}
}

func TestDecayMatchesExp(t *testing.T) {
	for i := range 10001 {
		x := maxDecay * float64(i) / 10000
		if got, want := decay(x), math.Exp(-x); !(math.Abs(got/want-1) < 1e-14) {
			t.Fatalf("decay(%g) = %g, want %g", x, got, want)
		}
	}
}

func TestGammaOrZeroFollowsLogGamma(t *testing.T) {
	for _, shape := range []float64{-1, 0, 0.01, 0.5, 1, 7} {
		a, b := New(1, "test").Rand(), New(1, "test").Rand()
		for range 10000 {
			if got, want := GammaOrZero(a, shape), math.Exp(LogGamma(b, shape)); !(math.Abs(got-want) < 1e-13*want+1e-16) {
				t.Fatalf("shape %g: drew %g, want %g", shape, got, want)
			}
		}
	}
}

// Saved models and checkpoints depend on these numbers never changing. They
// are SplitMix64's published first outputs for the state 1234567.
func TestKeysFollowSplitMix64(t *testing.T) {
	stream := Stream{Key: 1234567}
	for i, want := range []uint64{6457827717110365317, 3203168211198807973, 9817491932198370423} {
		if at, next := uint64(Key(1234567).At(int64(i))), stream.Uint64(); at != want || next != want {
			t.Errorf("number %d is %d by At and %d in turn, want %d", i, at, next, want)
		}
	}
}

func TestKeysDiffer(t *testing.T) {
	base := New(0, "a")
	seen := map[Key]bool{}
	for _, k := range []Key{base, New(1, "a"), New(0, "b"), base.At(1).At(2), base.At(2).At(1), base.Of([]uint32{0}), base.Of([]uint32{0, 0})} {
		if seen[k] {
			t.Errorf("key %x occurs twice", k)
		}
		seen[k] = true
	}
}
