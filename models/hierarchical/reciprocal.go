package hierarchical

import (
	"context"
	"errors"
	"slices"

	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/models/eval"
)

// linkage measures the cost between clusters, each known by its lowest point. It
// must be reducible: a merge of mutual nearest neighbours is no nearer to a third
// cluster than the nearer of the two was. Lists of clusters ascend.
type linkage interface {
	// nearest returns for each query the live cluster of least cost, and that cost.
	nearest(ctx context.Context, queries, live []int32) ([]int32, []float64, error)
	// merge joins each b to its a < b. live lists the clusters that then remain.
	merge(joins []join, live []int32) error
	close() error
}

// unknown stands for a neighbour that must be searched for.
const unknown = -1

// Searches are rationed. Where many clusters have the same neighbour, each merge
// of it leaves them all without one, and searching for them all each time would
// take cubic time.
const searchesPerMerge, searchesPerRound = 4, 16

// reciprocal merges mutual nearest neighbours in rounds. Heights are costs.
type reciprocal struct {
	open    func(context.Context) (linkage, error)
	linkage linkage

	live []int32
	// to is each cluster's nearest, and cost is the cost to it or, where it is
	// unknown, a lower bound.
	to   []int32
	cost []float64
	// allowance is the number of searches that may yet be made.
	allowance int
	made      []join
	// rounds has the number of joins in each round that made any.
	rounds []int32

	// Scratch, which is zero between calls.
	merging []bool
	urgency []float64
}

func newReciprocal(points int, open func(context.Context) (linkage, error)) *reciprocal {
	return &reciprocal{
		open: open, live: newSets(points), to: slices.Repeat([]int32{unknown}, points), cost: make([]float64, points),
		allowance: 2 * points, merging: make([]bool, points), urgency: make([]float64, points),
	}
}

func (r *reciprocal) progress() float64 { return float64(len(r.made)+1) / float64(len(r.to)) }

// advance makes one round. If it is cancelled it changes nothing.
func (r *reciprocal) advance(ctx context.Context) error {
	if err := r.ready(ctx); err != nil {
		return err
	}
	queries := r.choose()
	to, costs, err := r.linkage.nearest(ctx, queries, r.live)
	if err != nil {
		return err
	}
	for i, q := range queries {
		r.to[q], r.cost[q] = to[i], costs[i]
	}
	joins := r.pair()
	if r.allowance += searchesPerMerge*len(joins) + searchesPerRound - len(queries); len(joins) == 0 {
		return nil
	}
	r.made, r.rounds = append(r.made, joins...), append(r.rounds, int32(len(joins)))
	return r.linkage.merge(joins, r.live)
}

// choose returns the clusters to search for. If it cannot take all that lack a
// neighbour, it prefers those that are another's, and then the lowest bounds.
func (r *reciprocal) choose() (queries []int32) {
	for _, i := range r.live {
		if r.to[i] == unknown {
			queries = append(queries, i)
		}
	}
	if len(queries) <= r.allowance {
		return queries
	}
	for _, i := range r.live {
		if j := r.to[i]; j != unknown && r.to[j] == unknown {
			r.urgency[j] = max(r.urgency[j], 1/r.cost[i])
		}
	}
	scores := make([]float64, len(queries))
	for n, i := range queries {
		if scores[n], r.urgency[i] = r.urgency[i], 0; scores[n] == 0 {
			scores[n] = -r.cost[i]
		}
	}
	chosen := make([]int32, 0, r.allowance)
	for _, n := range eval.Top(scores, r.allowance) {
		chosen = append(chosen, queries[n])
	}
	slices.Sort(chosen)
	return chosen
}

// pair joins each cluster to its nearest, where that has none nearer. Comparing
// costs and not names lets ties merge together, and never leaves a cycle waiting.
func (r *reciprocal) pair() (joins []join) {
	for _, i := range r.live {
		if j := r.to[i]; j != unknown && r.cost[j] >= r.cost[i] && !r.merging[i] && !r.merging[j] {
			r.merging[i], r.merging[j] = true, true
			joins = append(joins, join{min(i, j), max(i, j), r.cost[i]})
		}
	}
	if joins == nil {
		return nil
	}
	for _, j := range joins {
		r.to[j.a], r.cost[j.a], r.to[j.b] = unknown, j.height, j.b
	}
	kept := r.live[:0]
	for _, i := range r.live {
		j := r.to[i]
		if j == i {
			continue
		}
		if kept = append(kept, i); j != unknown && r.merging[j] {
			r.to[i] = unknown
		}
	}
	for _, j := range joins {
		r.merging[j.a], r.merging[j.b] = false, false
	}
	r.live = kept
	return joins
}

// ready opens the linkage, and takes it through the rounds of a checkpoint.
func (r *reciprocal) ready(ctx context.Context) (err error) {
	if r.linkage != nil {
		return nil
	}
	if r.linkage, err = r.open(ctx); err != nil {
		return err
	}
	live, gone, joins := newSets(len(r.to)), make([]bool, len(r.to)), r.made
	for _, n := range r.rounds {
		for _, j := range joins[:n] {
			gone[j.b] = true
		}
		live = slices.DeleteFunc(live, func(i int32) bool { return gone[i] })
		if err := r.linkage.merge(joins[:n], live); err != nil {
			return err
		}
		joins = joins[n:]
	}
	return nil
}

// joins raises any merge that rounding has put below one of its parts.
func (r *reciprocal) joins() []join {
	joins, heights := slices.Clone(r.made), make([]float64, len(r.to))
	for i, j := range joins {
		heights[j.a] = max(j.height, heights[j.a], heights[j.b])
		joins[i].height = heights[j.a]
	}
	return joins
}

func (r *reciprocal) close() error {
	if r.linkage == nil {
		return nil
	}
	l := r.linkage
	r.linkage = nil
	return l.close()
}

const (
	neighboursMember = "neighbours"
	costsMember      = "costs"
	roundsMember     = "rounds"
	allowanceMember  = "allowance"
)

func (r *reciprocal) save(f *modelfile.File) {
	putJoins(f, r.made)
	modelfile.Put(f, neighboursMember, r.to)
	modelfile.Put(f, costsMember, r.cost)
	modelfile.Put(f, roundsMember, r.rounds)
	f.PutJSON(allowanceMember, r.allowance)
}

func (r *reciprocal) restore(f *modelfile.File) error {
	n := len(r.to)
	var errs [4]error
	r.made, errs[0] = getJoins(f, n)
	r.to, errs[1] = modelfile.Get[int32](f, neighboursMember, n)
	r.cost, errs[2] = modelfile.Get[float64](f, costsMember, n)
	r.rounds, errs[3] = modelfile.Get[int32](f, roundsMember, -1)
	if err := errors.Join(errors.Join(errs[:]...), f.GetJSON(allowanceMember, &r.allowance)); err != nil {
		return err
	}
	joins := 0
	for _, count := range r.rounds {
		if joins += int(count); count < 1 {
			return errDamaged
		}
	}
	if joins != len(r.made) || r.allowance < 1 || slices.Min(r.to) < unknown || int(slices.Max(r.to)) >= n {
		return errDamaged
	}
	// The clusters that are gone, and only they, are their own neighbours and no other's.
	gone := func(i int32) bool { return i != unknown && r.to[i] == i }
	if r.live = slices.DeleteFunc(r.live, gone); len(r.live) != n-joins ||
		slices.ContainsFunc(r.made, func(j join) bool { return !gone(j.b) }) || slices.ContainsFunc(r.live, func(i int32) bool { return gone(r.to[i]) }) {
		return errDamaged
	}
	return nil
}
