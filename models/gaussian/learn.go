package gaussian

import (
	"math"
	"sort"

	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/models/mixture"
)

// Under a vague prior a full covariance costs so much evidence that small
// clusters merge, however distinct. So a process learns how wide its clusters
// are in each column, and how alike: the prior's Variances and ExtraFreedom.
const (
	// learnSteps are taken after each pass.
	learnSteps = 2
	// A variance falls to no less than this part of the first prior's. The
	// evidence has no maximum where a column is constant within the clusters.
	leastVariance = 0.25
	// The extra degrees of freedom are at most this multiple of the fewest, and
	// are found to the nearest 1/freedomGrain.
	mostFreedom, freedomGrain = 2, 16
)

// learn returns the posterior of sorted statistics. The prior is from or, where
// the fit learns it, one nearby that gives them more evidence.
func (t *trainer) learn(from Prior, s *statistics) (*posterior, error) {
	if t.learns {
		used := s.first(max(mixture.Used(s.sizes), 1))
		for range learnSteps {
			q, err := from.update(used)
			if err != nil {
				return nil, err
			}
			from = q.likeliestPrior(t.prior.Variances)
		}
	}
	return from.update(s)
}

// likeliestPrior is a step of EM: it returns the prior under which the clusters'
// precisions Λ have the highest expected log density. With means taken over the
// clusters, and W = diag(Variances)/2, that has W[j] = 1 / mean E[Λ[j,j]], and
// the ν degrees of freedom at which
//
//	d·log(ν/2) − Σ ψ((ν−i)/2) = mean E[tr(WΛ) − log|WΛ|] − d
func (q *posterior) likeliestPrior(first []float64) Prior {
	d, clusters := float64(q.d), float64(q.k)
	factors, precisions, unlikeness := q.inverses(q.roots), make([]float64, q.d), -d
	for b, freedom := range q.freedom {
		q.addPrecisions(precisions, freedom/clusters, q.block(factors, b))
		unlikeness -= (d*math.Log(freedom) + 2*q.logDeterminant(factors, b) - shortfall(freedom, q.d)) / clusters
	}
	p := q.prior
	p.Variances = make([]float64, q.d)
	for j, precision := range precisions {
		p.Variances[j] = max(2/precision, leastVariance*first[j])
		unlikeness += p.Variances[j]/2*precision - math.Log(p.Variances[j]/2)
	}
	p.ExtraFreedom = float64(sort.Search(mostFreedom*freedomGrain*(q.d+2), func(i int) bool {
		return shortfall(d+2+float64(i)/freedomGrain, q.d) <= unlikeness
	})) / freedomGrain
	return p
}

// addPrecisions adds weight times the diagonal of FᵀF, for a lower triangle F.
func (l layout) addPrecisions(precisions []float64, weight float64, factor []float64) {
	for i := range l.d {
		for j, f := range factor[i*l.d:][:i+1] {
			precisions[j] += weight * f * f
		}
	}
}

// shortfall returns log|E[Λ]| − E[log|Λ|] for a Wishart Λ of that side.
func shortfall(freedom float64, side int) float64 {
	sum := float64(side) * math.Log(freedom/2)
	// ψ((freedom−i)/2) for the odd i and for the even, each from the last by ψ(x+1) = ψ(x) + 1/x.
	for last := max(side-2, 0); last < side; last++ {
		digamma := mathext.Digamma((freedom - float64(last)) / 2)
		for i := last; i >= 0; i -= 2 {
			sum, digamma = sum-digamma, digamma+2/(freedom-float64(i))
		}
	}
	return sum
}
