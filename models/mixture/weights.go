package mixture

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// WeightPrior is the prior on a mixture's weights. Its methods take the
// clusters' sizes, and speak of the posterior that those give.
//
// It is a symmetric Dirichlet(Alpha), or else a Pitman-Yor process cut short:
// cluster k, from 0, takes the part Beta(1 − Discount, Alpha + (k+1)·Discount)
// of what the earlier ones left, and the last takes all of it (Ishwaran and
// James 2001). With no discount that is a Dirichlet process.
type WeightPrior struct {
	Alpha    float64 `json:"alpha"`
	Process  bool    `json:"process"`
	Discount float64 `json:"discount"`
}

// Validate checks the prior.
func (p WeightPrior) Validate() error {
	if !(p.Discount >= 0 && p.Discount < 1) {
		return fmt.Errorf("the discount must be at least 0 and below 1, not %g", p.Discount)
	}
	return kernels.ValidatePrior("alpha", float32(p.Alpha))
}

// beta is the parameters of a Beta distribution.
type beta struct{ taken, left float64 }

// breaks yields the prior and the posterior of the part that each cluster but
// the last takes. A Dirichlet breaks up in the same way as the process.
func (p WeightPrior) breaks(sizes []float64, yield func(k int, prior, posterior beta)) {
	later := make([]float64, len(sizes))
	for k := len(sizes) - 2; k >= 0; k-- {
		later[k] = later[k+1] + sizes[k+1]
	}
	for k, size := range sizes[:len(sizes)-1] {
		prior := beta{p.Alpha, p.Alpha * float64(len(sizes)-1-k)}
		if p.Process {
			prior = beta{1 - p.Discount, p.Alpha + float64(k+1)*p.Discount}
		}
		yield(k, prior, beta{prior.taken + size, prior.left + later[k]})
	}
}

// logWeights chains the breaks. For each, f gives the logarithms of what is
// taken, of what is left, and of the whole that they are parts of.
func (p WeightPrior) logWeights(sizes []float64, f func(beta) (taken, left, whole float64)) []float64 {
	out, rest := make([]float64, len(sizes)), 0.0
	p.breaks(sizes, func(k int, _, posterior beta) {
		taken, left, whole := f(posterior)
		out[k], rest = rest+taken-whole, rest+left-whole
	})
	out[len(out)-1] = rest
	return out
}

// Mean returns the expected weights, none of them zero.
func (p WeightPrior) Mean(sizes []float64) []float64 {
	weights := p.logWeights(sizes, func(b beta) (_, _, _ float64) { return math.Log(b.taken), math.Log(b.left), math.Log(b.taken + b.left) })
	for k, w := range weights {
		weights[k] = max(math.Exp(w), MinWeight)
	}
	return weights
}

// MinWeight is the weight of a cluster that holds nothing.
const MinWeight = 1e-30

// MeanLog returns the expected logarithms of the weights.
func (p WeightPrior) MeanLog(sizes []float64) []float64 {
	return p.logWeights(sizes, func(b beta) (_, _, _ float64) {
		return mathext.Digamma(b.taken), mathext.Digamma(b.left), mathext.Digamma(b.taken + b.left)
	})
}

// DrawLog returns the logarithms of drawn weights.
func (p WeightPrior) DrawLog(r *rand.Rand, sizes []float64) []float64 {
	return p.logWeights(sizes, func(b beta) (taken, left, whole float64) {
		taken, left = random.LogGamma(r, b.taken), random.LogGamma(r, b.left)
		return taken, left, floats.LogSumExp([]float64{taken, left})
	})
}

// LogMarginal returns the log probability of one assignment that has these sizes.
func (p WeightPrior) LogMarginal(sizes []float64) (sum float64) {
	p.breaks(sizes, func(_ int, prior, posterior beta) {
		sum += mathext.Lbeta(posterior.taken, posterior.left) - mathext.Lbeta(prior.taken, prior.left)
	})
	return sum
}

// Shuffle returns a new order of a process's clusters, by Metropolis swaps of
// neighbours. A process's prior depends on the order, and drawing rows alone
// would hardly ever change it (Papaspiliopoulos and Roberts 2008).
func (p WeightPrior) Shuffle(r *rand.Rand, sizes []float64) []int {
	order := num.UpTo[int](len(sizes))
	// term is the part of LogMarginal that a swap changes, for a cluster at k.
	term := func(k int, size, later float64) float64 {
		if k == len(sizes)-1 {
			return 0
		}
		return mathext.Lbeta(1-p.Discount+size, p.Alpha+float64(k+1)*p.Discount+later)
	}
	later := 0.0
	for k := len(sizes) - 2; k >= 0; k-- {
		a, b := sizes[order[k]], sizes[order[k+1]]
		// A proposal at every place would send equal clusters round in a fixed cycle.
		if r.IntN(4) > 0 && -r.ExpFloat64() < term(k, b, a+later)+term(k+1, a, later)-term(k, a, b+later)-term(k+1, b, later) {
			order[k], order[k+1] = order[k+1], order[k]
		}
		later += sizes[order[k+1]]
	}
	return order
}

const (
	weightsMember     = "weights"
	weightPriorMember = "weight_prior"
)

// EncodeWeights stores a model's weights and their prior.
func EncodeWeights(f *modelfile.File, weights []float64, prior WeightPrior) {
	modelfile.Put(f, weightsMember, weights)
	f.PutJSON(weightPriorMember, prior)
}

// DecodeWeights is the inverse of EncodeWeights.
func DecodeWeights(f *modelfile.File, clusters int) (weights []float64, prior WeightPrior, err error) {
	weights, err = modelfile.Get[float64](f, weightsMember, clusters)
	if err := errors.Join(err, f.GetJSON(weightPriorMember, &prior)); err != nil {
		return nil, prior, err
	}
	return weights, prior, errors.Join(ValidateWeights(weights), prior.Validate())
}

// ValidateWeights checks that weights are positive and sum to 1.
func ValidateWeights(weights []float64) error {
	if len(weights) == 0 || !(floats.Min(weights) > 0 && math.Abs(floats.Sum(weights)-1) < 1e-5) {
		return errors.New("the mixture's weights must be positive and sum to 1")
	}
	return nil
}

// Logs returns the logarithms of values.
func Logs(values []float64) []float64 {
	logs := make([]float64, len(values))
	for i, v := range values {
		logs[i] = math.Log(v)
	}
	return logs
}
