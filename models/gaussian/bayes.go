package gaussian

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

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
		before := t.Bound
		_, err := t.variational(at)
		t.Settled = t.Moved < at.Iteration && math.Abs(t.Bound-before) <= settled*t.stats.total
		t.Moved = at.Iteration
		return t.stats.logLikelihood, err
	}
	key := random.New(t.Seed, "mixture sweep").At(int64(at.Restart)).At(int64(at.Iteration))
	if t.Weights.Process {
		t.stats = t.stats.pick(t.Weights.Shuffle(key.At(0).Rand(), t.stats.sizes))
	}
	q, err := t.prior.update(t.stats)
	if err != nil {
		return 0, err
	}
	g := q.draw(t.Weights, key.At(1))
	if t.stats, err = t.pass(g, kernels.MixturePass{Assignment: kernels.AssignDrawn, Key: key.At(2)}); err != nil {
		return 0, err
	}
	if mixture.Sampling(at) {
		t.chain.Record(at, t.Draws, t.stats.sizes, g.Bias, g.Means, g.Factors)
		if q, err = t.prior.update(t.stats); err != nil {
			return 0, err
		}
		if joint := t.bound(q); t.Sizes == nil || joint > t.Joint {
			t.Joint, t.Sizes, t.parameters = joint, q.sizes, q.expected(t.Weights)
		}
	}
	return t.stats.logLikelihood, nil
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
	// A merge has trialSteps iterations to prove itself, and a round of merges
	// ends after maxRefusals in a row have not.
	trialSteps, maxRefusals = 4, 3
	// mergeNeighbours of each cluster are considered.
	mergeNeighbours = 4
)

// variational takes one step of mean-field coordinate ascent (Blei and Jordan
// 2006), and tries merges (Hughes and Sudderth 2013).
func (t *trainer) variational(at train.Position) (float64, error) {
	q, err := t.prior.update(t.stats.sorted())
	if err == nil {
		q, err = t.advance(q)
	}
	if err != nil {
		return 0, err
	}
	if at.Iteration%mergeEvery == 0 || math.Abs(t.bound(q)-t.Bound) <= max(t.Tolerance, settled)*q.total {
		used := mixture.Used(q.sizes)
		if q, err = t.merge(q); err != nil {
			return 0, err
		}
		if mixture.Used(q.sizes) < used {
			t.Moved = at.Iteration
		}
	}
	t.stats, t.Bound, t.parameters = q.statistics, t.bound(q), q.expected(t.Weights)
	return t.Bound, nil
}

// advance returns the posterior after one more pass.
func (t *trainer) advance(q *posterior) (*posterior, error) {
	s, err := t.pass(q.variational(t.Weights), kernels.MixturePass{})
	if err != nil {
		return nil, err
	}
	return t.prior.update(s.sorted())
}

// merge joins clusters for as long as that raises the bound. A cancelled context
// does not cut it short, so that a resumed run equals an unbroken one.
func (t *trainer) merge(q *posterior) (*posterior, error) {
	for range t.k {
		proposals, err := t.proposals(q.statistics)
		if err != nil {
			return nil, err
		}
		accepted := false
		for i := 0; i < len(proposals) && !accepted; i++ {
			if q, accepted, err = t.race(q, proposals[i]); err != nil {
				return nil, err
			}
		}
		if !accepted {
			break
		}
	}
	return q, nil
}

// race advances the current posterior and a proposal side by side, so that the
// proposal gets no credit for what iterating would have gained anyway. It
// returns the better of the two.
func (t *trainer) race(current *posterior, proposal *statistics) (_ *posterior, accepted bool, err error) {
	trial, err := t.prior.update(proposal.sorted())
	for step := 0; step < trialSteps && err == nil; step++ {
		if trial, err = t.advance(trial); err == nil {
			current, err = t.advance(current)
		}
		if err == nil && t.bound(trial) > t.bound(current) {
			return trial, true, nil
		}
	}
	return current, false, err
}

// proposals returns s with each of the most promising pairs merged. A merge
// loses entropy, which only a pass can measure, so it must gain in the rest of
// the bound. Pairs are ranked by that gain over the most entropy they can lose.
func (t *trainer) proposals(s *statistics) ([]*statistics, error) {
	type candidate struct {
		a, b    int
		promise float64
	}
	var candidates []candidate
	for _, pair := range t.neighbours(s) {
		a, b := pair[0], pair[1]
		apart, err := t.prior.update(s.pick([]int{a, b}))
		if err != nil {
			return nil, err
		}
		joined, err := t.prior.update(apart.merged(0, 1))
		if err != nil {
			return nil, err
		}
		most := joined.sizes[0]*math.Log(joined.sizes[0]) - s.sizes[a]*math.Log(s.sizes[a]) - s.sizes[b]*math.Log(s.sizes[b])
		if gain := joined.logMarginal() - apart.logMarginal() + most + math.Log(s.total)/2; gain > 0 {
			candidates = append(candidates, candidate{a, b, gain / most})
		}
	}
	slices.SortStableFunc(candidates, func(x, y candidate) int { return cmp.Compare(y.promise, x.promise) })
	var out []*statistics
	for _, c := range candidates[:min(len(candidates), maxRefusals)] {
		out = append(out, s.merged(c.a, c.b))
	}
	return out, nil
}

// neighbours pairs each used cluster of sorted statistics with its nearest larger ones.
func (t *trainer) neighbours(s *statistics) (pairs [][2]int) {
	for b := range mixture.Used(s.sizes) {
		closeness := make([]float64, b)
		for a := range closeness {
			for j, expected := range t.prior.Variances {
				gap := s.mean(a)[j] - s.mean(b)[j]
				closeness[a] -= gap * gap / expected
			}
		}
		for _, a := range descending(closeness)[:min(b, mergeNeighbours)] {
			pairs = append(pairs, [2]int{a, b})
		}
	}
	return pairs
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
	used := descending(sizes)[:max(mixture.Used(sizes), 1)]
	m.layout = t.resized(len(used))
	m.Parameters = Parameters{Weights: pickRows(m.Weights, 1, used), Means: pickRows(m.Means, t.d, used), Covariances: pickRows(m.Covariances, t.own(), used)}
	floats.Scale(1/floats.Sum(m.Weights), m.Weights)
	if full := m.ClusterCounts[t.k]; full > 0.05 && t.k < t.points.Rows() {
		t.Noticef("all %d clusters are in use with probability %.2f, so the data may hold more: raise the cap", t.k, full)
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
		if p >= 0.005 {
			likely = append(likely, fmt.Sprintf("%d: %.0f%%", n, 100*p))
		}
	}
	return []models.Fact{
		{Name: "process", Text: process},
		{Name: "clusters used", Text: fmt.Sprintf("%d of at most %d", m.layout.k, t.k)},
		{Name: "posterior over the number of clusters", Text: strings.Join(likely, ", ")},
	}
}
