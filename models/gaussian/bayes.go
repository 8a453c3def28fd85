package gaussian

import (
	"fmt"
	"math"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/mixture"
	"github.com/gpufit/gpufit/models/train"
)

// gibbs draws all the parameters and then all the rows' clusters. The estimate is
// the posterior mean given the most probable assignment drawn, since an average
// over sweeps would blend clusters that swap numbers.
//
// A process burns in variationally: rows drawn one at a time take very long to
// empty a cluster that the start cut out of a larger one.
func (t *trainer) gibbs(at train.Position) (float64, error) {
	if t.Weights.Process && !t.Settled && !mixture.Sampling(at) {
		_, err := t.variational(at)
		t.Moved = at.Iteration
		return t.stats.logLikelihood, err
	}
	key := random.New(t.Seed, "mixture sweep").At(int64(at.Restart)).At(int64(at.Iteration))
	q, err := t.posterior()
	if err != nil {
		return 0, err
	}
	if t.Weights.Process {
		q = q.reordered(t.Weights.Shuffle(key.At(0).Rand(), q.sizes))
	}
	g := q.draw(t.Weights, key.At(1))
	if t.stats, err = t.pass(g, kernels.MixturePass{Assignment: kernels.AssignDrawn, Key: key.At(2)}); err != nil {
		return 0, err
	}
	if mixture.Sampling(at) {
		t.chain.Record(at, t.Draws, t.stats.sizes, g.Bias, g.Means, g.Factors)
	}
	if mixture.Sampling(at) || t.Weights.Process {
		if q, err = t.posterior(); err != nil {
			return 0, err
		}
		if joint := t.bound(q); t.Sizes == nil || joint > t.Joint {
			t.Joint, t.Sizes, t.parameters = joint, q.sizes, q.expected(t.Weights)
		}
	}
	return t.stats.logLikelihood, nil
}

// posterior returns that of the latest statistics, which it finds only once.
func (t *trainer) posterior() (_ *posterior, err error) {
	if t.updated == nil || t.updated.statistics != t.stats {
		t.updated, err = t.Prior.update(t.stats)
	}
	return t.updated, err
}

// bound returns the log probability of the rows and their assignment, plus the
// assignment's entropy. For a soft one that is the variational lower bound.
func (t *trainer) bound(q *posterior) float64 {
	return q.logMarginal() + t.Weights.LogMarginal(q.sizes) + q.entropy
}

const (
	// settled is a gain in the bound, for each row, that is too small to wait for.
	settled = 1e-4
	// Merges are tried every mergeEvery iterations, and whenever the bound stalls.
	mergeEvery = 5
)

// variational takes one step of mean-field coordinate ascent (Blei and Jordan
// 2006), and tries merges and splits (Hughes and Sudderth 2013).
func (t *trainer) variational(at train.Position) (float64, error) {
	q, err := t.Prior.update(t.stats.sorted())
	if err == nil {
		q, err = t.advance(q)
	}
	if err != nil {
		return 0, err
	}
	// However short the run, merges come before a sampler's burn-in ends.
	if at.Iteration%mergeEvery == 0 || at.Iteration == at.Last/2 || math.Abs(t.bound(q)-t.Bound) <= max(t.Tolerance, settled)*q.total {
		if q, err = t.regroup(q, at); err != nil {
			return 0, err
		}
	}
	t.Settled = t.Moved < at.Iteration && math.Abs(t.bound(q)-t.Bound) <= settled*q.total
	t.stats, t.Prior, t.Bound, t.parameters = q.statistics, q.prior, t.bound(q), q.expected(t.Weights)
	return t.Bound, nil
}

// advance returns the posterior after one more pass.
func (t *trainer) advance(q *posterior) (*posterior, error) {
	s, err := t.pass(q.variational(t.Weights), kernels.MixturePass{})
	if err != nil {
		return nil, err
	}
	return t.learn(q.prior, s.sorted())
}

// prune leaves a process's model with the clusters that hold rows, the largest
// first, and gives it the posterior over their number.
func (t *trainer) prune(m *Model) {
	sizes := t.kept.stats.sizes
	if t.Method == Gibbs {
		sizes = t.kept.Sizes
		m.ClusterCounts = floats.ScaleTo(make([]float64, t.k+1), 1/floats.Sum(m.Counts), m.Counts)
	} else {
		m.ClusterCounts = occupancy(sizes)
	}
	used := num.Descending(sizes)[:max(mixture.Used(sizes), 1)]
	m.layout = t.resized(len(used))
	m.Parameters = Parameters{Weights: pickRows(m.Weights, 1, used), Means: pickRows(m.Means, t.d, used), Covariances: pickRows(m.Covariances, t.own(), used)}
	floats.Scale(1/floats.Sum(m.Weights), m.Weights)
	if full := m.ClusterCounts[t.k]; full > 0.05 && t.k < t.points.Rows() {
		t.Noticef("%s in use with probability %.2f, so the data may hold more: raise the cap",
			plain.Agree(t.k, "the one cluster is", fmt.Sprintf("all %d clusters are", t.k)), full)
	}
}

// occupancy returns the distribution of the number of clusters that hold rows,
// taking each cluster's count to be Poisson about its expected size.
func occupancy(sizes []float64) []float64 {
	p := make([]float64, len(sizes)+1)
	p[0] = 1
	for k, size := range sizes {
		empty := math.Exp(-size)
		for n := k + 1; n > 0; n-- {
			p[n] = p[n]*empty + p[n-1]*(1-empty)
		}
		p[0] *= empty
	}
	p[0] = 0
	floats.Scale(1/floats.Sum(p), p)
	return p
}

func (t *trainer) processFacts(m *Model) []models.Fact {
	process := fmt.Sprintf("Dirichlet, alpha %.3g", t.Weights.Alpha)
	if t.Weights.Discount > 0 {
		process = fmt.Sprintf("Pitman-Yor, alpha %.3g, discount %.3g", t.Weights.Alpha, t.Weights.Discount)
	}
	var likely []string
	for n, p := range m.ClusterCounts {
		if p > 0.005 {
			likely = append(likely, fmt.Sprintf("%d: %.0f%%", n, 100*p))
		}
	}
	return []models.Fact{
		{Name: "process", Text: process},
		{Name: "clusters used", Text: fmt.Sprintf("%d of at most %d", m.layout.k, t.k)},
		{Name: "posterior over the number of clusters", Text: strings.Join(likely, ", ")},
	}
}
