package gaussian

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/mixture"
	"github.com/gpufit/gpufit/models/train"
)

const (
	// A merge or a split has up to pairSteps iterations to prove itself, and a chain of them chainSteps.
	pairSteps, chainSteps = 10, 60
	// A round ends once this many pairs in a row have failed to.
	maxRefusals = 3
	// Each cluster is paired with this many others.
	mergeNeighbours = 4
	// A sample keeps one row in thinning, within these bounds, for up to thinnedSteps iterations.
	thinning, minThinned, maxThinned, thinnedSteps = 5, 600, 1 << 16, 100
)

// regroup tries merges and, where there are none to make, splits.
func (t *trainer) regroup(q *posterior, at train.Position) (_ *posterior, err error) {
	used := mixture.Used(q.sizes)
	if q, err = t.merge(q); err != nil {
		return nil, err
	}
	if mixture.Used(q.sizes) >= used && !t.Divided {
		if q, err = t.divide(q); err != nil {
			return nil, err
		}
		t.Divided = mixture.Used(q.sizes) <= used
	}
	if mixture.Used(q.sizes) != used {
		t.Moved = at.Iteration
	}
	return q, nil
}

// merge joins clusters for as long as that raises the bound. A cancelled context
// does not cut it short, so that a resumed run equals an unbroken one.
func (t *trainer) merge(q *posterior) (_ *posterior, err error) {
	if !t.Coarsened {
		t.Coarsened = true
		if q, err = t.coarsen(q); err != nil {
			return nil, err
		}
	}
	for accepted := true; accepted; {
		from := q.statistics
		pairs, err := q.prior.rankPairs(from)
		if err != nil {
			return nil, err
		}
		accepted = false
		for i := 0; i < min(len(pairs), maxRefusals) && pairs[i].promise > 0 && !accepted; i++ {
			if q, err = t.race(q, pairSteps, from.merged(pairs[i].a, pairs[i].b)); err != nil {
				return nil, err
			}
			accepted = mixture.Used(q.sizes) < mixture.Used(from.sizes)
		}
	}
	return q, nil
}

// coarsen tries many merges at once. With many rows, no one merge improves on a
// Gaussian that the start cut into several pieces, but joining them all does.
//
// It merges pairs down to one cluster, without a pass, and finds where along
// that chain the bound is highest. The entropy lost is unknown, which favours
// too few clusters, so some finer links of the chain are tried as well,
// and so is the fit to a sample of the rows.
func (t *trainer) coarsen(q *posterior) (*posterior, error) {
	var recent, proposals []*statistics // the finest first
	for s, prior, highest := q.statistics, q.prior, t.bound(q); mixture.Used(s.sizes) > 1; {
		pairs, err := prior.rankPairs(s)
		if err != nil {
			return nil, err
		}
		s = mergeSome(s, pairs, max(mixture.Used(s.sizes)/16, 1))
		link, err := t.learn(prior, s)
		if err != nil {
			return nil, err
		}
		prior = link.prior
		if recent = append(slices.Clone(recent[max(len(recent)-3, 0):]), s); t.bound(link) > highest {
			highest, proposals = t.bound(link), recent
		}
	}
	if t.points.Rows() > minThinned*thinning {
		s, err := t.fromFewerRows(q)
		if err != nil {
			return nil, err
		}
		proposals = append(slices.Clone(proposals), s)
	}
	if proposals == nil {
		return q, nil
	}
	return t.race(q, chainSteps, proposals...)
}

// fromFewerRows carries the fit on with a sample of the rows, where a needless
// cluster costs more for each row and merges come easily. It returns the
// statistics of all the rows under the result.
func (t *trainer) fromFewerRows(q *posterior) (_ *statistics, err error) {
	few := *t
	few.state, few.points = state{progress: progress{Prior: q.prior}}, sampleOf(t.points, min(t.points.Rows()/thinning, maxThinned))
	if few.run, err = t.layout.open(t.backend, few.points.Dense, few.points.Weights); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, few.run.Close()) }()
	few.stats, err = few.pass(q.variational(t.Weights), kernels.MixturePass{})
	for i := 1; i <= thinnedSteps && err == nil && !few.Settled; i++ {
		_, err = few.variational(train.Position{Iteration: i})
	}
	if err == nil {
		q, err = few.Prior.update(few.stats)
	}
	if err != nil {
		return nil, err
	}
	return t.pass(q.variational(t.Weights), kernels.MixturePass{})
}

// mergeSome merges the first n pairs that have no cluster in common, and sorts the result.
func mergeSome(s *statistics, pairs []pair, n int) *statistics {
	out, taken := s.clone(), make([]bool, s.k)
	for _, p := range pairs {
		if n > 0 && !taken[p.a] && !taken[p.b] {
			out.merge(p.a, p.b)
			taken[p.a], taken[p.b], n = true, true, n-1
		}
	}
	return out.sorted()
}

// race advances the current posterior and the proposals side by side, so that
// none gets credit for what iterating would have gained anyway, and returns the
// best. One drops out when, at its present pace, it would not catch the leader.
func (t *trainer) race(current *posterior, steps int, proposals ...*statistics) (*posterior, error) {
	q, _, err := t.contest(current, steps, proposals)
	return q, err
}

// contest is race, and also reports whether the winner was a proposal.
func (t *trainer) contest(current *posterior, steps int, proposals []*statistics) (_ *posterior, proposed bool, err error) {
	type runner struct {
		*posterior
		bound, pace float64
		proposed    bool
	}
	field := []runner{{posterior: current, bound: t.bound(current)}}
	for _, s := range proposals {
		q, err := t.learn(current.prior, s.sorted())
		if err != nil {
			return nil, false, err
		}
		field = append(field, runner{posterior: q, bound: math.Inf(-1), proposed: true}) // its entropy is not yet known
	}
	for ; steps > 0 && len(field) > 1; steps-- {
		for i, r := range field {
			q, err := t.advance(r.posterior)
			if err != nil {
				return nil, false, err
			}
			bound := t.bound(q)
			field[i] = runner{q, bound, bound - r.bound, r.proposed}
		}
		slices.SortStableFunc(field, func(a, b runner) int { return cmp.Compare(b.bound, a.bound) })
		leader := field[0]
		field = slices.DeleteFunc(field, func(r runner) bool {
			return r.posterior != leader.posterior && (r.pace-leader.pace)*float64(steps) < leader.bound-r.bound
		})
	}
	return field[0].posterior, field[0].proposed, nil
}

// pair is two clusters that might be one. A merge loses entropy, which only a
// pass can measure. The promise is its gain in the rest of the bound, over the
// most entropy that it can lose, so it is of no use unless that is positive.
type pair struct {
	a, b    int
	promise float64
}

// rankPairs pairs each used cluster of sorted statistics with its nearest larger
// ones, the most promising pair first.
func (p Prior) rankPairs(s *statistics) (pairs []pair, err error) {
	used := mixture.Used(s.sizes)
	for b := range used {
		for _, a := range p.neighbours(s, b, b, mergeNeighbours) {
			pairs = append(pairs, pair{a: a, b: b})
		}
	}
	errs := make([]error, parallel.Threads(s.threads))
	evidence := func(worker int, s *statistics) float64 {
		q, err := p.update(s)
		if err != nil {
			errs[worker] = err
			return 0
		}
		return q.logMarginal()
	}
	alone := make([]float64, used)
	parallel.For(len(errs), used, func(worker, k int) { alone[k] = evidence(worker, s.pick([]int{k})) })
	parallel.For(len(errs), len(pairs), func(worker, i int) {
		a, b := pairs[i].a, pairs[i].b
		joined, apart := s.pick([]int{a}), alone[a]+alone[b]
		if joined.absorb(0, s, b); s.shape == Tied {
			apart = evidence(worker, s.pick([]int{a, b}))
		}
		// The weights gain the entropy of the two sizes, and about half a log of the rows for one parameter less.
		m, n := s.sizes[a], s.sizes[b]
		entropy := (m+n)*math.Log(m+n) - m*math.Log(m) - n*math.Log(n)
		pairs[i].promise = (evidence(worker, joined) - apart + entropy + math.Log(s.total)/2) / entropy
	})
	slices.SortStableFunc(pairs, func(x, y pair) int { return cmp.Compare(y.promise, x.promise) })
	return pairs, cmp.Or(errs...)
}

// neighbours returns up to n of the first among clusters that lie nearest to cluster b, the nearest first.
func (p Prior) neighbours(s *statistics, b, among, n int) []int {
	closeness := make([]float64, among)
	for a := range closeness {
		from, to := s.mean(a), s.mean(b)
		for j, expected := range p.Variances {
			gap := from[j] - to[j]
			closeness[a] -= gap * gap / expected
		}
	}
	return eval.Top(closeness, n)
}
