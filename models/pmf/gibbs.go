package pmf

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/wishart"
)

// stepGibbs draws each side's prior and values.
func (t *trainer) stepGibbs(iteration int) (float64, error) {
	r := random.New(t.cfg.Seed, "hyperparameters").At(int64(iteration)).Rand()
	for which := range t.sides {
		s := &t.sides[which]
		sums, products, err := t.moments(s)
		if err != nil {
			return 0, err
		}
		precision, shift, err := drawPrior(r, float64(s.rows), sums, products)
		if err != nil {
			return 0, err
		}
		solve := t.solve(which, precision, shift)
		solve.Draw, solve.Key = true, random.New(t.cfg.Seed, sideNames[which]+" draws").At(int64(iteration))
		if t.keeps(iteration) {
			err = t.keepDraw(s, solve)
		} else {
			err = t.run.Solve(solve)
		}
		if err != nil {
			return 0, err
		}
	}
	squares, err := t.squaredError()
	return t.logLikelihood(squares), err
}

// keepDraw makes a draw and records it. For the items, which are drawn given the
// users just kept, it records the draw's mean and spread: that has the same
// average with far less noise.
func (t *trainer) keepDraw(s *side, draw kernels.Solve) error {
	solve := func(spec kernels.Solve) ([]float32, error) {
		if err := t.run.Solve(spec); err != nil {
			return nil, err
		}
		return fetch(s.values, 0, 0)
	}
	mean := draw
	mean.Draw = draw.Side == users
	kept, err := solve(mean)
	s.draws = append(slices.Grow(s.draws, t.samples()*len(s.spreads)-len(s.draws)), kept...)
	if err != nil || mean.Draw {
		return err
	}
	drawn, err := solve(draw)
	for i, v := range drawn {
		s.spreads[i] += (v - kept[i]) * (v - kept[i]) / float32(t.samples())
	}
	return err
}

// samples is the number of draws that are kept, and keeps says which. They are
// evenly spaced over the last three quarters of the iterations, and end on the last.
func (t *trainer) samples() int { return min(t.cfg.Samples, t.cfg.Iterations-t.cfg.Iterations/4) }

func (t *trainer) keeps(iteration int) bool {
	step, left := (t.cfg.Iterations-t.cfg.Iterations/4)/t.samples(), t.cfg.Iterations-iteration
	return left%step == 0 && left/step < t.samples()
}

// drawPrior draws the precision Λ and the mean μ of n rows with the given sums
// and sums of products, and returns Λ and Λ·μ. With d columns, the hyperprior is
//
//	Λ ~ Wishart(I, d),  μ ~ Normal(0, (2Λ)⁻¹)
func drawPrior(r *rand.Rand, n float64, sums, products []float64) (precision, shift []float64, err error) {
	d := len(sums)
	mean, precision, err := wishart.Prior{Scale: 1, Degrees: float64(d), Weight: 2}.Given(n, sums, products).Draw(r)
	if err != nil {
		return nil, nil, err
	}
	var product mat.VecDense
	product.MulVec(mat.NewDense(d, d, precision), mat.NewVecDense(d, mean))
	return precision, product.RawVector().Data, nil
}
