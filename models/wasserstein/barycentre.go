package wasserstein

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// balancer moves centres towards their debiased Sinkhorn barycentres. With h a
// row's state, b a centre and d its scaling, one pass is kernels.Balance and then
//
//	log b = log d + mean h        log d = (log d + log b − soft(log d)) / 2
//
// Plain barycentres have d = 1, and are blurred by the regularisation. Here d
// comes to be the scaling of b's transport to itself, which takes that blur out.
type balancer struct {
	logCentres, scalings *data.Dense
}

// leastMass is the fraction of an even spread that a centre keeps in every bin.
// The updates multiply, so a bin that had emptied could not fill again.
const leastMass = 1e-6

func newBalancer(clusters, bins int) *balancer {
	b := &balancer{data.NewDense(clusters, bins), data.NewDense(clusters, bins)}
	for k := range clusters {
		b.reset(k)
	}
	return b
}

// reset spreads a centre evenly.
func (b *balancer) reset(k int) {
	even := float32(-math.Log(float64(b.logCentres.Cols)))
	for bin := range b.logCentres.Cols {
		b.logCentres.Row(k)[bin], b.scalings.Row(k)[bin] = even, 0
	}
}

// mostDiscord is how far the logarithm of a settled centre's total may fall in a
// pass. That fall is half the variance, among its rows, of the logarithm of what
// each sends to a bin, so they then agree to about 1%.
const mostDiscord = 5e-5

// balance makes some passes, and returns the centres and whether all have settled.
// At a small regularisation a centre can stand still for long before it has.
func (b *balancer) balance(s *solver, labels []int32, shares []float64) (centres *data.Dense, settled bool, err error) {
	clusters, bins := b.logCentres.Rows, b.logCentres.Cols
	job := kernels.Balance{
		LogCentres: b.logCentres, Labels: labels, Shares: make([]float32, len(shares)),
		Means: make([]float64, clusters*bins), Scalings: b.scalings.Values, Softened: make([]float32, clusters*bins),
	}
	for r, share := range shares {
		job.Shares[r] = float32(share)
	}
	centres = data.NewDense(clusters, bins)
	passes, falls := max(int(0.3/s.Regularization+0.5), 4), make([]float64, clusters)
	for pass := range passes {
		if err := s.run.Balance(job); err != nil {
			return nil, false, err
		}
		kernels.EachCentre(s.threads, clusters, bins, func(k int) {
			total := b.update(k, job.Means[k*bins:][:bins], centres.Row(k))
			// Rows that have changed cluster make the first pass's centre overshoot. The
			// second forgets that, but a scaling would keep it and draw in more rows.
			if pass > 0 {
				b.rescale(k, job.Softened[k*bins:][:bins])
			}
			switch pass {
			case passes/2 - 1:
				falls[k] = total
			case passes - 1:
				falls[k] = math.Abs(falls[k]-total) / float64(passes-passes/2)
			}
		})
	}
	return centres, slices.Max(falls) <= mostDiscord, nil
}

// update moves one centre, and writes its masses. It overwrites means, and
// returns the logarithm of the centre's total before that was made 1.
func (b *balancer) update(k int, means []float64, masses []float32) float64 {
	logs, scaling, total := b.logCentres.Row(k), b.scalings.Row(k), 0.0
	for bin, d := range scaling {
		means[bin] += float64(d)
	}
	most, least := slices.Max(means), math.Log(leastMass/float64(len(means)))
	for bin, v := range means {
		masses[bin] = float32(math.Exp(max(v-most, least)))
		total += float64(masses[bin])
	}
	shift := math.Log(total)
	for bin, v := range means {
		logs[bin], masses[bin] = float32(max(v-most, least)-shift), float32(float64(masses[bin])/total)
	}
	return most + shift
}

func (b *balancer) rescale(k int, softened []float32) {
	logs, scaling := b.logCentres.Row(k), b.scalings.Row(k)
	for bin, d := range scaling {
		scaling[bin] = (d + logs[bin] - softened[bin]) / 2
	}
}
