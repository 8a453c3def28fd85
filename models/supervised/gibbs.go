package supervised

import (
	"math"
	"math/rand/v2"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/linear"
	"github.com/gpufit/gpufit/models/train"
)

// augmenter draws the auxiliary variable of a target y at the score s. Given
// that variable, the target's likelihood is exp(a·s − b·s²/2).
type augmenter func(r *rand.Rand, y, s float64) (a, b float64)

// normal is the likelihood Normal(y | s, 1)^weight, which needs no variable.
func normal(weight float64) augmenter {
	return func(_ *rand.Rand, y, _ float64) (a, b float64) { return weight * y, weight }
}

// An exact Pólya-Gamma draw takes a time that grows with its weight. Up to
// cheapWeight, summed over a document's targets, it costs less than the tokens.
// Up to smallWeight, it costs little more than a matched one.
const cheapWeight, smallWeight = 8, 2

// logistic is the likelihood (1 + exp(−y·s))^−weight.
func logistic(weight float64, targets int, exact bool) augmenter {
	draw := random.PolyaGamma
	if !exact && weight > smallWeight && weight*float64(targets) > cheapWeight {
		draw = random.PolyaGammaMatched
	}
	return func(r *rand.Rand, y, s float64) (a, b float64) { return weight * y / 2, draw(r, weight, s) }
}

// maxInverse bounds 1/λ and its mean, which is infinite on the margin itself.
const maxInverse = 1e6

// hinge is exp(−2·cost·max(0, margin − y·s)).
func hinge(cost, margin float64) augmenter {
	return func(r *rand.Rand, y, s float64) (a, b float64) {
		inverse := min(random.InverseGaussian(r, min(1/(cost*math.Abs(margin-y*s)), maxInverse), 1), maxInverse)
		return cost * y * (1 + cost*margin*inverse), cost * cost * inverse
	}
}

// gibbs is the learner that samples the weights.
type gibbs struct {
	*problem
	augment   augmenter
	posterior *linear.Posterior
	weights   linear.Weights
	threads   int
}

func newGibbs(p *problem, augment augmenter, prior linear.Prior, threads int) (*gibbs, error) {
	posterior, err := linear.NewPosterior(p.Topics, p.targets, prior, threads)
	return &gibbs{p, augment, posterior, linear.NewWeights(p.Topics, p.targets), threads}, err
}

func (g *gibbs) state() map[string][]float64 {
	return map[string][]float64{"weights": g.weights.Values}
}

// update draws the auxiliary variables and then the weights. Its estimate is the mean of that draw.
func (g *gibbs) update(at train.Position, shares *linear.Shares, terms *kernels.Responses) (linear.Weights, error) {
	key := random.New(g.Seed, "response variables").At(int64(at.Iteration))
	parallel.Ranges(g.threads, len(g.taught), 128, func(_, lo, hi int) {
		scores, r := make([]float64, g.targets), key.At(int64(lo)).Rand()
		for _, d := range g.taught[lo:hi] {
			topics, values := shares.Row(d)
			g.weights.Apply(scores, topics, values)
			for j, s := range scores {
				a, b := g.augment(r, g.target(d, j), s)
				terms.Linear[d*g.targets+j], terms.Quadratic[d*g.targets+j] = float32(a), float32(b)
			}
		}
	})
	mean, draw, err := g.posterior.Draw(shares, terms.Linear, terms.Quadratic, random.New(g.Seed, "response weights").At(int64(at.Iteration)))
	g.weights, terms.Weights = draw, draw.ByTarget()
	return mean, err
}
