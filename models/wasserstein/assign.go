package wasserstein

import (
	"context"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// assignment holds each row's centre, its cost, and lower bounds on its length from every centre.
type assignment struct {
	labels []int32
	costs  []float64
	bounds *data.Dense
}

func newAssignment(rows, clusters int) (*assignment, error) {
	bounds, err := data.NewBulkDense(rows, clusters)
	return &assignment{labels: make([]int32, rows), costs: make([]float64, rows), bounds: bounds}, err
}

// bound rounds a cost's length down.
func (s *solver) bound(cost float64) float32 { return float32(s.length(cost) * (1 - 1e-6)) }

// eachChunk calls do on ranges of rows that have a bounded number of pairs.
func (s *solver) eachChunk(ctx context.Context, do func(lo, hi int) error) (err error) {
	const pairs = 1 << 18
	size := 1 + pairs/s.centres.Rows
	for lo := 0; lo < s.rows.Rows && err == nil; lo += size {
		if err = ctx.Err(); err == nil {
			err = do(lo, min(lo+size, s.rows.Rows))
		}
	}
	return err
}

// assign finds each row's nearest centre afresh, from that row and the centres
// alone. Sketches or a few iterations bound every cost from below, and only the
// centres that may then be nearest are solved.
func (s *solver) assign(ctx context.Context, a *assignment) error {
	clusters := s.centres.Rows
	if a.bounds.Cols = clusters; s.rowSketches != nil {
		s.guess(a)
		return s.reassign(ctx, a, nil)
	}
	p := s.sinkhorn()
	p.Iterations = 2
	err := s.eachChunk(ctx, func(lo, hi int) (err error) {
		p.From, p.To = slices.Grow(p.From[:0], (hi-lo)*clusters), slices.Grow(p.To[:0], (hi-lo)*clusters)
		for r := lo; r < hi; r++ {
			for k := range int32(clusters) {
				p.From, p.To = append(p.From, int32(r)), append(p.To, s.centre(k))
			}
		}
		if p.Costs, err = s.solve(p); err != nil {
			return err
		}
		for r := lo; r < hi; r++ {
			bounds := a.bounds.Row(r)
			for k, cost := range p.Costs[(r-lo)*clusters:][:clusters] {
				if bounds[k] = s.bound(cost); k == 0 || cost < a.costs[r] {
					a.labels[r], a.costs[r] = int32(k), cost
				}
			}
		}
		return nil
	})
	if err != nil || s.exact() { // On a line those were the costs themselves.
		return err
	}
	return s.reassign(ctx, a, nil)
}

// guess sets the bounds from the sketches, and gives each row the centre of its least.
func (s *solver) guess(a *assignment) {
	parallel.Ranges(s.threads, s.rows.Rows, rowsInJob, func(_, lo, hi int) {
		for r := lo; r < hi; r++ {
			bounds, best := a.bounds.Row(r), 0
			for k := range bounds {
				if bounds[k] = s.rowSketches[r].bound(&s.centreSketches[k]); bounds[k] < bounds[best] {
					best = k
				}
			}
			a.labels[r] = int32(best)
		}
	})
}

// rowsInJob rows are one thread's turn at the bounds.
const rowsInJob = 2048

// reassign finds each row's cost from its centre, and moves it to any that is
// nearer. drifts, unless nil, say how far the centres have moved since the
// bounds were set, and that the run's state suits them.
func (s *solver) reassign(ctx context.Context, a *assignment, drifts []float32) error {
	own, others := s.sinkhorn(), s.sinkhorn()
	own.Warm = drifts != nil
	return s.eachChunk(ctx, func(lo, hi int) (err error) {
		own.From, own.To, own.Costs = numbered(lo, hi), own.To[:0], a.costs[lo:hi]
		for _, k := range a.labels[lo:hi] {
			own.To = append(own.To, s.centre(k))
		}
		if _, err := s.solve(own); err != nil {
			return err
		}
		s.listRivals(&others, a, lo, hi, drifts)
		if others.Costs, err = s.solve(others); err != nil {
			return err
		}
		for i, cost := range others.Costs {
			r, k := others.From[i], others.To[i]-s.centre(0)
			if a.bounds.Row(int(r))[k] = s.bound(cost); cost < a.costs[r] || cost == a.costs[r] && k < a.labels[r] {
				a.labels[r], a.costs[r] = k, cost
			}
		}
		return nil
	})
}

// listRivals lowers the bounds of rows lo to hi-1, and lists in p the other centres that they do not rule out.
func (s *solver) listRivals(p *kernels.Pairs, a *assignment, lo, hi int, drifts []float32) {
	// In a fit a rival is solved to well past the row's own cost, so that its bound lasts.
	slack := 2.0
	if drifts == nil {
		slack, drifts = 1.0001, make([]float32, s.centres.Rows)
	}
	rivals := make([][][2]int32, (hi-lo+rowsInJob-1)/rowsInJob)
	parallel.Ranges(s.threads, hi-lo, rowsInJob, func(_, first, end int) {
		var found [][2]int32
		for r := lo + first; r < lo+end; r++ {
			bounds, label, reach := a.bounds.Row(r)[:len(drifts)], int(a.labels[r]), float32(s.length(a.costs[r]))
			for k, drift := range drifts {
				if bounds[k] -= drift; bounds[k] > reach || k == label {
					continue
				}
				if s.rowSketches != nil {
					bounds[k] = s.rowSketches[r].bound(&s.centreSketches[k])
				}
				if bounds[k] <= reach {
					found = append(found, [2]int32{int32(r), int32(k)})
				}
			}
			bounds[label] = reach * (1 - 1e-6)
		}
		rivals[first/rowsInJob] = found
	})
	p.From, p.To, p.Ceilings = p.From[:0], p.To[:0], p.Ceilings[:0]
	for _, found := range rivals {
		for _, pair := range found {
			p.From, p.To, p.Ceilings = append(p.From, pair[0]), append(p.To, s.centre(pair[1])), append(p.Ceilings, slack*a.costs[pair[0]]+1e-6)
		}
	}
}
