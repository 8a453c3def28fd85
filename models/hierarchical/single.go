package hierarchical

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/nearest"
)

// listed neighbours of each point serve several rounds from one search.
const listed = 8

// spanning grows the minimum spanning tree by Borůvka's rounds, in which each
// part takes its shortest edge to another. Heights are squared distances. Edges
// are ordered by height and then by their ends, so there is one such tree.
type spanning struct {
	backend kernels.Backend
	points  kernels.Points
	run     kernels.NeighbourRun

	parts sets
	made  []join
	// lists has each point's nearest points that were in other parts at its last search.
	lists *kernels.Neighbours
}

func newSpanning(backend kernels.Backend, points kernels.Points) *spanning {
	s := &spanning{backend: backend, points: points, parts: newSets(points.Rows()), lists: kernels.NewNeighbours(points.Rows(), listed)}
	for i := range s.lists.Rows {
		s.lists.Rows[i] = -1
	}
	return s
}

func (s *spanning) progress() float64 { return float64(len(s.made)+1) / float64(len(s.parts)) }

// advance makes one round. The largest part sits it out: the others reach it
// anyway, and it would cost the most searches.
func (s *spanning) advance(ctx context.Context) (err error) {
	if s.run == nil {
		if s.run, err = s.backend.OpenNeighbours(s.points); err != nil {
			return err
		}
	}
	groups, sizes := make([]int32, len(s.parts)), make([]int, len(s.parts))
	for i := range groups {
		groups[i] = s.parts.find(int32(i))
		sizes[groups[i]]++
	}
	largest := int32(slices.Index(sizes, slices.Max(sizes)))
	shortest := slices.Repeat([]join{{height: math.Inf(1)}}, len(groups))
	var spent []int32
	for i, g := range groups {
		if g != largest && !s.offer(int32(i), groups, shortest) {
			spent = append(spent, int32(i))
		}
	}
	// No unlisted point is nearer than the last of a list.
	spent = slices.DeleteFunc(spent, func(i int32) bool { return s.lists.Costs[(int(i)+1)*listed-1] > shortest[groups[i]].height })
	if len(spent) > 0 {
		found, err := nearest.Search(ctx, s.run, kernels.NeighbourSearch{Queries: kernels.Queries{Own: spent}, K: listed, Groups: groups})
		if err != nil {
			return err
		}
		for n, i := range spent {
			rows, costs := found.Of(n)
			copy(s.lists.Rows[int(i)*listed:], rows)
			copy(s.lists.Costs[int(i)*listed:], costs)
			s.offer(i, groups, shortest)
		}
	}
	for _, edge := range shortest {
		s.add(edge)
	}
	return nil
}

// offer puts forward the first of point i's list that is in another part, and
// reports whether there is one.
func (s *spanning) offer(i int32, groups []int32, shortest []join) bool {
	rows, costs := s.lists.Of(int(i))
	for n, j := range rows {
		if j >= 0 && groups[j] != groups[i] {
			edge, best := join{min(i, j), max(i, j), costs[n]}, &shortest[groups[i]]
			if cmp.Or(cmp.Compare(edge.height, best.height), cmp.Compare(edge.a, best.a), cmp.Compare(edge.b, best.b)) < 0 {
				*best = edge
			}
			return true
		}
	}
	return false
}

// add takes an edge, unless its ends are linked already.
func (s *spanning) add(edge join) {
	if a, b := s.parts.find(edge.a), s.parts.find(edge.b); a != b {
		s.parts[max(a, b)], s.made = min(a, b), append(s.made, edge)
	}
}

func (s *spanning) joins() []join { return slices.Clone(s.made) }

func (s *spanning) save(f *modelfile.File) { putJoins(f, s.made) }

func (s *spanning) restore(f *modelfile.File) error {
	edges, err := getJoins(f, len(s.parts))
	for _, edge := range edges {
		s.add(edge)
	}
	return err
}

func (s *spanning) close() error {
	if s.run == nil {
		return nil
	}
	return s.run.Close()
}
