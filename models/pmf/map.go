package pmf

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/internal/num"
)

// biasPrecision is that of the prior on a bias, for standardised ratings.
const biasPrecision = 8

// noiseNorm is about the largest singular value that the matrix would have if
// its ratings were noise of variance 1. It is √(ratings a user) + √(ratings an
// item), with root mean squares for those numbers, since busy rows count most.
func (t *table) noiseNorm() (norm float64) {
	for _, counts := range t.counts {
		norm += math.Pow(floats.Dot(counts, counts)/float64(len(counts)), 0.25)
	}
	return norm
}

// stepMAP is one round of alternating least squares, with the noise held still.
// At a strength of 1, the ridge on the factors is the norm of the noise, which
// is the least that keeps them from fitting it. It returns the log-posterior,
// less the priors' constants, and the squared error.
func (t *trainer) stepMAP(strength float64) (objective, squares float64, err error) {
	precisions := append(slices.Repeat([]float64{strength * t.table.noiseNorm() * math.Sqrt(t.Noise)}, t.cfg.Rank), biasPrecision)
	for which, s := range t.sides {
		if err := t.run.Solve(t.solve(which, num.Diagonal(precisions), make([]float64, t.width))); err != nil {
			return 0, 0, err
		}
		products, err := t.backend.Gram(s.values, s.values)
		if err != nil {
			return 0, 0, err
		}
		for k, p := range precisions {
			objective -= p / 2 * products[k*t.width+k]
		}
	}
	squares, err = t.squaredError()
	return objective + t.logLikelihood(squares), squares, err
}

// logLikelihood leaves out the factors of 2π.
func (t *trainer) logLikelihood(squares float64) float64 {
	return (t.ratings()*math.Log(t.Noise) - t.Noise*squares) / 2
}
