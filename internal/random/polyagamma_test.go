package random

import (
	"math"
	"testing"
)

// seriesCumulant is the n-th cumulant of PG(b, c) by its definition as
// Σ Gamma(b) / (2π²(k−½)² + c²/2).
func seriesCumulant(n int, b, c float64) float64 {
	const terms = 20000
	var sum float64
	for k := 0.5; k < terms; k++ {
		sum += math.Pow(2*math.Pi*math.Pi*k*k+c*c/2, -float64(n))
	}
	if n == 1 {
		sum += 1 / (2 * math.Pi * math.Pi * terms)
	}
	return b * math.Gamma(float64(n)) * sum
}

func TestPolyaGammaCumulantsFollowTheSeries(t *testing.T) {
	for _, c := range []float64{0, 0.039, 0.041, -1, 2.5, 5, 8, 60} {
		mean, variance, third := PolyaGammaCumulants(3, c)
		for i, got := range []float64{mean, variance, third} {
			if want := seriesCumulant(i+1, 3, c); !(math.Abs(got/want-1) < 1e-6) {
				t.Errorf("c = %g: cumulant %d is %g, want %g", c, i+1, got, want)
			}
		}
		// The shifted gamma's fourth cumulant is 3κ₃²/2κ₂.
		if lost := (seriesCumulant(4, 3, c) - 1.5*third*third/variance) / (variance * variance); !(lost > 0 && lost < 1.0/3) {
			t.Errorf("c = %g: the shifted gamma loses an excess kurtosis of %g", c, lost)
		}
	}
}

func TestPolyaGammaHasTheKnownMomentsAndTransform(t *testing.T) {
	const n = 30000
	for _, b := range []float64{0.05, 0.6, 1, 2.7, 13, 65, 1e5} {
		for _, c := range []float64{0, -1.5, 6, 80} {
			r := New(1, "test").Rand()
			mean, variance, fourth := seriesCumulant(1, b, c), seriesCumulant(2, b, c), seriesCumulant(4, b, c)
			// E exp(−tω) = (cosh(c/2) / cosh √(c²/4 + t/2))^b, here about the mean.
			rate := 0.5 / math.Sqrt(variance)
			transform := func(t float64) float64 {
				return math.Exp(t*mean + b*math.Log(math.Cosh(c/2)/math.Cosh(math.Sqrt(c*c/4+t/2))))
			}
			var sum, squares, damped float64
			for range n {
				x := PolyaGamma(r, b, c) - mean
				sum, squares, damped = sum+x, squares+x*x, damped+math.Exp(-rate*x)
			}
			for name, z := range map[string]float64{
				"mean":              sum / math.Sqrt(n*variance),
				"variance":          (squares - n*variance) / math.Sqrt(n*(fourth+2*variance*variance)),
				"Laplace transform": (damped - n*transform(rate)) / math.Sqrt(n*(transform(2*rate)-transform(rate)*transform(rate))),
			} {
				if !(math.Abs(z) < 4.5) {
					t.Errorf("PG(%g, %g): the %s is %.1f standard errors off", b, c, name, z)
				}
			}
		}
	}
}

func TestJumpWeightIsBoundedAndContinuous(t *testing.T) {
	for x := 0.0; x < 50; x += 0.003 {
		if w := JumpWeight(x); !(w > 0 && w < JumpBound) {
			t.Fatalf("JumpWeight(%g) = %g", x, w)
		}
	}
	if gap := JumpWeight(0.7) - JumpWeight(math.Nextafter(0.7, 0)); !(math.Abs(gap) < 1e-14) {
		t.Errorf("the two series differ by %g where they meet", gap)
	}
}

func TestJumpLimitsDecideAsTheWeightDoes(t *testing.T) {
	for x := 0.0; x < 9; x += 0.0003 {
		if w := JumpWeight(x); !keepsJump(x, w-1e-12) || keepsJump(x, w) {
			t.Fatalf("at %g the limits do not enclose the weight %g", x, w)
		}
	}
}
