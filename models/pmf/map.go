package pmf

import (
	"math"
	"slices"
)

// biasPenalty is that on a squared bias, as c is on a squared factor.
const biasPenalty = 5

// stepMAP is one round of alternating least squares. With σ the noise, it lowers
//
//	errors/(2σ) + ratings·σ/2 + c/2 · Σ factors² + biasPenalty/2 · Σ biases²
//
// so that the ridge is c·σ. Pure noise would give a matrix of these dimensions a
// largest singular value of about that, for a strength of 1. The result is on
// the scale of a log-density, and rises as that sum falls.
func (t *trainer) stepMAP(strength float64) (float64, error) {
	n := t.ratings()
	c := strength * (math.Sqrt(n/float64(t.sides[users].rows)) + math.Sqrt(n/float64(t.sides[items].rows)))
	penalties, penalty := append(slices.Repeat([]float64{c}, t.cfg.Rank), biasPenalty), 0.0
	for which, s := range t.sides {
		solve := t.solve(which, diagonalMatrix(penalties), make([]float64, t.width))
		solve.Noise = float32(math.Sqrt(t.Noise))
		if err := t.run.Solve(solve); err != nil {
			return 0, err
		}
		products, err := t.backend.Gram(s.values, s.values)
		if err != nil {
			return 0, err
		}
		for k, p := range penalties {
			penalty += p / 2 * products[k*t.width+k]
		}
	}
	errors, err := t.squaredError()
	t.Noise = n / errors
	return -n * (math.Log(math.Sqrt(errors/n)+penalty/n) + 0.5), err
}
