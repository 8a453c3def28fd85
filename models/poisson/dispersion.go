package poisson

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/models/nonneg"
)

// searchOdds takes one Newton step in the logarithm of the odds, scaling W so that
// the means stay as they are. The updates alone creep along that direction where
// counts are large or nearly Poisson. It takes and returns the varying part of the
// likelihood, which is all of the bound that changes.
func (t *trainer) searchOdds(now float64) (float64, error) {
	const probe, reach = 0.25, 1.5
	_, above, errAbove := t.withOdds(t.Odds * math.Exp(probe))
	_, below, errBelow := t.withOdds(t.Odds * math.Exp(-probe))
	if err := cmp.Or(errAbove, errBelow); err != nil {
		return 0, err
	}
	step := math.Copysign(reach, above-below)
	if bend := 2*now - above - below; bend > 0 {
		step = min(max(probe*(above-below)/(2*bend), -reach), reach)
	}
	odds := max(t.Odds*math.Exp(step), minOdds)
	pair, varying, err := t.withOdds(odds)
	if err != nil || !(varying > now) {
		return now, err
	}
	t.Priors[nonneg.W].Rate *= odds / t.Odds
	t.spare, t.Factors, t.Totals, t.Odds = t.Factors[nonneg.W], pair.Factors, pair.Totals, odds
	return varying, nil
}

// withOdds returns the factors with the same means under other odds, W being in
// t.spare, and the varying part of their likelihood.
func (t *trainer) withOdds(odds float64) (pair nonneg.Pair, varying float64, err error) {
	pair = *t.Pair
	pair.Factors[nonneg.W], pair.Totals[nonneg.W] = t.spare, slices.Clone(t.Totals[nonneg.W])
	floats.Scale(t.Odds/odds, pair.Totals[nonneg.W])
	if err := t.Scale(t.spare, t.Factors[nonneg.W], slices.Repeat([]float32{float32(t.Odds / odds)}, t.Rank)); err != nil {
		return pair, 0, err
	}
	varying, err = likelihood{odds}.varying(&pair, t.Total)
	return pair, varying, err
}
