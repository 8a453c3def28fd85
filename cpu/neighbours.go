package cpu

import (
	"math"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

type neighbourRun struct {
	*kernels.References
	threads int
}

// OpenNeighbours implements kernels.NeighbourBackend.
func (b *Backend) OpenNeighbours(points kernels.Points) (kernels.NeighbourRun, error) {
	references, err := kernels.NewReferences(points)
	if err != nil {
		return nil, err
	}
	return &neighbourRun{references, b.threads}, nil
}

func (r *neighbourRun) Search(s kernels.NeighbourSearch) (*kernels.Neighbours, error) {
	if err := r.ValidateSearch(s); err != nil {
		return nil, err
	}
	found := kernels.NewNeighbours(s.Count(), s.K)
	parallel.For(r.threads, s.Count(), func(_, i int) {
		rows, costs := found.Of(i)
		for k := range rows {
			rows[k], costs[k] = -1, math.Inf(1)
		}
		from, at := r.Source(s.Queries, i)
		for row, retired := range r.Retired {
			if retired || s.Own != nil && (row == at || s.Groups != nil && s.Groups[row] == s.Groups[at]) {
				continue
			}
			cost := from.SquaredDistanceTo(at, r.Points, row)
			if s.Sizes != nil {
				size := float32(1)
				if s.Own != nil {
					size = s.Sizes[at]
				}
				cost *= kernels.WardFactor(size, s.Sizes[row])
			}
			k := s.K - 1
			if cost >= costs[k] || s.Within != nil && cost > s.Within[i] {
				continue
			}
			for ; k > 0 && costs[k-1] > cost; k-- {
				rows[k], costs[k] = rows[k-1], costs[k-1]
			}
			rows[k], costs[k] = int32(row), cost
		}
	})
	return found, nil
}

func (r *neighbourRun) Distances(out []float32, q kernels.Queries, lo, hi int) error {
	if err := r.ValidateDistances(out, q, lo, hi); err != nil {
		return err
	}
	parallel.For(r.threads, q.Count(), func(_, i int) {
		from, at := r.Source(q, i)
		for row := lo; row < hi; row++ {
			out[i*(hi-lo)+row-lo] = float32(from.SquaredDistanceTo(at, r.Points, row))
		}
	})
	return nil
}

func (r *neighbourRun) Close() error { return nil }
