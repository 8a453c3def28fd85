package poisson

import (
	"math"

	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/nonneg"
)

// likelihood is the distribution of a count, given λ.
type likelihood struct {
	// Odds is the negative binomial's p/(1−p), or 0 for the Poisson.
	Odds float64 `json:"odds"`
}

// minOdds keeps λ within float32's precision where the counts are no more
// dispersed than Poisson's, and p tends to 0.
const minOdds = 1e-3

func (l likelihood) divergence() kernels.Divergence {
	if l.Odds == 0 {
		return kernels.KL
	}
	return kernels.Tables
}

// mean returns the mean of a count, over λ.
func (l likelihood) mean() float64 {
	if l.Odds == 0 {
		return 1
	}
	return l.Odds
}

// exposure returns −ln P(0), over λ.
func (l likelihood) exposure() float64 {
	if l.Odds == 0 {
		return 1
	}
	return math.Log1p(l.Odds)
}

// constant returns the part of the log-likelihood of x that depends on no parameter.
func (l likelihood) constant(x kernels.Matrix) float64 {
	return nonneg.SumOver(x, func(count float64) float64 {
		logFactorial, _ := math.Lgamma(count + 1)
		if l.Odds == 0 {
			return nonneg.KLConstant(count) - logFactorial
		}
		return -logFactorial
	})
}

// varying returns the rest, for counts that sum to total. The zeros' part comes
// from the pair's totals, and that of the non-zeros from its factors.
func (l likelihood) varying(pair *nonneg.Pair, total float64) (float64, error) {
	loss, err := pair.Run.Loss(pair.Pass(nonneg.W, l.divergence(), false))
	if l.Odds > 0 {
		loss += total * math.Log1p(1/l.Odds)
	}
	return -loss - l.exposure()*pair.Mass(), err
}

// gamma is the prior on one factor's values.
type gamma struct {
	Shape float32 `json:"shape"`
	Rate  float64 `json:"rate"`
}

// rule returns the update of one side's posterior, which leaves its geometric means in the factor.
func (l likelihood) rule(pair *nonneg.Pair, side kernels.Side, prior gamma) (kernels.NMFPass, kernels.Multiplicative) {
	return pair.Pass(side, l.divergence(), false), kernels.Multiplicative{Prior: prior.Shape, Rate: pair.Rates(side, prior.Rate, l.exposure()), Geometric: true}
}

// means is one more update, which leaves the posterior's means in the factor.
func (l likelihood) means(pair *nonneg.Pair, side kernels.Side, prior gamma) error {
	pass, rule := l.rule(pair, side, prior)
	rule.Geometric = false
	_, err := pair.Update(pass, rule, 1)
	return err
}
