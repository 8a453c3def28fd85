package gaussian

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/internal/large"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/mixture"
	"github.com/gpufit/gpufit/models/train"
)

// The default floor under a variance is floorFraction of what the prior expects
// of a cluster, plus ridge times the variance itself. The ridge is a few dozen
// float32 roundings, and keeps columns that depend on each other from making a
// covariance singular.
const floorFraction, ridge = 1e-6, 2e-6

// em takes one step of expectation-maximisation, or of its greedy variant.
func (t *trainer) em(at train.Position) (float64, error) {
	if s := t.reseed(at); s != t.stats || !t.Rested {
		if err := t.refit(s); err != nil {
			return 0, err
		}
	}
	return t.likelihood(t.stats), nil
}

// refit moves to the likeliest parameters of s, and to the statistics under those.
func (t *trainer) refit(s *statistics) (err error) {
	t.parameters = t.maximize(s)
	if t.stats, err = t.expect(t.parameters); err != nil {
		return err
	}
	t.Rested = t.Method != Gradient && t.stats.repeats(s, t.prior.Variances)
	return nil
}

func (t *trainer) expect(p *Parameters) (*statistics, error) {
	g, err := p.gaussians(t.layout, true)
	if err != nil {
		return nil, err
	}
	t.factored, t.kernel = p, g
	if t.Method == Greedy {
		return t.pass(g, kernels.MixturePass{Assignment: kernels.AssignHard})
	}
	return t.pass(g, kernels.MixturePass{})
}

func (t *trainer) likelihood(s *statistics) float64 {
	if t.Method == Greedy {
		return s.logLikelihood - s.entropy
	}
	return s.logLikelihood
}

// maximize returns the likeliest parameters, with the floor added.
func (t *trainer) maximize(s *statistics) *Parameters {
	p := &Parameters{Weights: make([]float64, t.k), Means: s.means, Covariances: large.Slice[float64](t.size())}
	total := floats.Sum(s.sizes)
	for k, size := range s.sizes {
		p.Weights[k] = max(size/total, mixture.MinWeight)
	}
	side, counts := t.side(), t.counts(s.sizes, s.total)
	t.each(func(b int) {
		block, scale := t.block(p.Covariances, b), 1/cmp.Or(counts[b], 1)
		for i, v := range t.block(s.scatter, b) {
			block[i] = v * scale
		}
		floors := t.floors[b*len(block)%len(t.floors):]
		for i := 0; i < len(block); i += side + 1 {
			if side > 1 && t.Floor == 0 {
				block[i] *= 1 + ridge
			}
			block[i] += floors[i]
		}
	})
	return p
}

// gradient takes one step of ascent along the natural gradient of the
// log-likelihood, with momentum. If the likelihood falls it drops the momentum,
// and then shortens the step.
func (t *trainer) gradient(at train.Position) (float64, error) {
	const noise = 2e-6 // in a row's log-likelihood
	if s := t.reseed(at); s != t.stats {
		t.stats, t.Run, t.previous = s, 0, nil
		return t.em(at)
	}
	for rate := 1.0; rate > 0.01; {
		p := t.ascend(rate, float64(t.Run)/float64(t.Run+3))
		if _, err := t.roots(p.Covariances, false); err == nil {
			s, err := t.expect(p)
			if err != nil {
				return 0, err
			}
			if s.logLikelihood >= t.stats.logLikelihood-noise*s.total {
				t.stats, t.parameters, t.previous = s, p, t.parameters
				t.Run++
				break
			}
		}
		if t.Run == 0 {
			rate /= 3
		}
		t.Run, t.previous = 0, nil
	}
	return t.stats.logLikelihood, nil
}

// ascend returns the parameters after one step. With n a cluster's size, and N·π
// the size that its weight predicts, the natural gradient is n/(N·π) − 1 for the
// log weight, and n/(N·π) times the way to the rows' own moments about the
// current mean for the mean and the covariance.
func (t *trainer) ascend(rate, momentum float64) *Parameters {
	const steepest = 4 // bounds n/(N·π), which is huge for a cluster of next to no weight
	now, s := t.parameters, t.stats.clone()
	before := now
	if t.previous != nil {
		before = t.previous
	}
	move := func(out, now, before, target []float64, pull float64) {
		for i, v := range now {
			out[i] = v + rate*min(pull, steepest)*(target[i]-v) + momentum*(v-before[i])
		}
	}
	p := &Parameters{Weights: make([]float64, t.k), Means: make([]float64, t.k*t.d), Covariances: make([]float64, t.size())}
	predicted := floats.ScaleTo(make([]float64, t.k), s.total, now.Weights)
	for k, size := range s.sizes {
		pull, mean := size/predicted[k], now.Means[k*t.d:][:t.d]
		p.Weights[k] = now.Weights[k] * math.Exp(rate*(min(pull, steepest)-1)) * math.Pow(now.Weights[k]/before.Weights[k], momentum)
		move(p.Means[k*t.d:], mean, before.Means[k*t.d:], s.mean(k), pull)
		t.addOuter(s.scatter, k, size, floats.SubTo(make([]float64, t.d), s.mean(k), mean))
	}
	total := floats.Sum(p.Weights)
	for k, w := range p.Weights {
		p.Weights[k] = max(w/total, mixture.MinWeight)
	}
	target, counts := t.maximize(s).Covariances, t.counts(s.sizes, s.total)
	for b, expected := range t.counts(predicted, s.total) {
		move(t.block(p.Covariances, b), t.block(now.Covariances, b), t.block(before.Covariances, b), t.block(target, b), counts[b]/expected)
	}
	for k := range t.k {
		for j := range t.d {
			p.Covariances[t.at(k, j)] = max(p.Covariances[t.at(k, j)], t.floors[t.at(0, j)])
		}
	}
	return p
}
