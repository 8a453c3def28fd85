package wasserstein

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// histograms returns the rows of set that hold any mass, as the kernel takes them, and their numbers.
func (g *ground) histograms(set *data.Set) (_ *data.Dense, numbers []int, err error) {
	points := kernels.Points{Dense: set.Dense}
	if set.Dense == nil {
		points.Sparse = set.Counts()
	}
	rows, err := data.NewBulkDense(set.Rows(), set.Cols())
	if err != nil {
		return nil, nil, err
	}
	amounts, masses := make([]float32, set.Cols()), make([]float64, set.Cols())
	for r := range set.Rows() {
		points.CopyRow(amounts, r)
		for bin, column := range g.order {
			if masses[bin] = float64(amounts[column]); !(masses[bin] >= 0) {
				rows.Release()
				return nil, nil, fmt.Errorf("row %d has %v in column %s: a histogram's amounts cannot be negative or missing", set.FirstRow+r+1, amounts[column], set.Schema.Column(column))
			}
		}
		if g.normalize(rows.Row(len(numbers)), masses) {
			numbers = append(numbers, r)
		}
	}
	rows.Rows, rows.Values = len(numbers), rows.Values[:len(numbers)*rows.Cols]
	return rows, numbers, nil
}

// normalize writes amounts in the kernel's form, unless they are all 0.
func (g *ground) normalize(dst []float32, amounts []float64) bool {
	total, sum := 0.0, 0.0
	for _, v := range amounts {
		total += v
	}
	for bin := 0; bin < len(amounts) && total > 0; bin++ {
		if !g.exact() {
			sum = 0
		}
		sum += amounts[bin]
		dst[bin] = float32(sum / total)
	}
	return total > 0
}

// masses returns centres as a mass for each column.
func (g *ground) masses(centres *data.Dense) *data.Dense {
	m := data.NewDense(centres.Rows, centres.Cols)
	for k := range m.Rows {
		var before float32
		for bin, v := range centres.Row(k) {
			if m.Row(k)[g.order[bin]] = v - before; g.exact() {
				before = v
			}
		}
	}
	return m
}

// length turns a cost into what obeys the triangle inequality.
func (g *ground) length(cost float64) float64 {
	if g.kernel.Power == 1 {
		return cost
	}
	return math.Sqrt(cost)
}

// solver finds costs from rows to centres. They are in the kernel's units, and
// off a line they are divergences.
type solver struct {
	*ground
	run     kernels.TransportRun
	threads int
	rows    *data.Dense
	centres *data.Dense
	// selves holds half of each histogram's cost to itself: the rows', then the centres'.
	selves []float64
}

func openSolver(backend kernels.Backend, g *ground, rows *data.Dense) (s *solver, err error) {
	spec := g.kernel
	spec.Rows = rows
	s = &solver{ground: g, threads: kernels.HostThreads(backend), rows: rows}
	if s.run, err = backend.OpenTransport(spec); err != nil {
		return nil, err
	}
	if err := s.findSelves(0, rows.Rows); err != nil {
		return nil, errors.Join(err, s.run.Close())
	}
	return s, nil
}

// sinkhorn returns the usual settings of the iteration. It slows as the
// regularisation falls, and over-relaxation wins most of that back.
func (s *solver) sinkhorn() kernels.Pairs {
	if s.exact() {
		return kernels.Pairs{}
	}
	r := s.Regularization
	return kernels.Pairs{
		Iterations: 200 + int(2/r),
		Tolerance:  1e-2,
		Relax:      float32(min(max(2/(1+math.Sqrt(3*r))-1, 0), 0.79)),
	}
}

// findSelves sets the selves of histograms lo to hi-1, and drops later ones.
func (s *solver) findSelves(lo, hi int) error {
	if s.exact() {
		return nil
	}
	p := s.sinkhorn()
	s.selves = append(s.selves[:lo], make([]float64, hi-lo)...)
	p.Centres, p.From, p.Costs, p.Tolerance = s.centres, numbered(lo, hi), s.selves[lo:], 1e-3
	err := s.run.Costs(p)
	for i := range p.Costs {
		p.Costs[i] /= 2
	}
	return err
}

func numbered(lo, hi int) []int32 {
	numbers := make([]int32, hi-lo)
	for i := range numbers {
		numbers[i] = int32(lo + i)
	}
	return numbers
}

func (s *solver) setCentres(centres *data.Dense) error {
	s.centres = centres
	return s.findSelves(s.rows.Rows, s.rows.Rows+centres.Rows)
}

// centre returns the kernel's number for a centre.
func (s *solver) centre(k int32) int32 { return int32(s.rows.Rows) + k }

// solve returns the costs of p's pairs, in p.Costs where that has room. It changes p's ceilings.
func (s *solver) solve(p kernels.Pairs) ([]float64, error) {
	p.Centres, p.Costs = s.centres, slices.Grow(p.Costs[:0], len(p.From))[:len(p.From)]
	if s.exact() {
		return p.Costs, s.run.Costs(p)
	}
	for i := range p.Ceilings {
		p.Ceilings[i] += s.selves[p.From[i]] + s.selves[p.To[i]]
	}
	err := s.run.Costs(p)
	for i, cost := range p.Costs {
		p.Costs[i] = max(cost-s.selves[p.From[i]]-s.selves[p.To[i]], 0)
	}
	return p.Costs, err
}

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
// alone. A few iterations bound every cost from below, which on a line is the
// cost itself, and only the centres that may then be nearest are solved.
func (s *solver) assign(ctx context.Context, a *assignment) error {
	clusters := s.centres.Rows
	a.bounds.Cols = clusters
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
	if err != nil || s.exact() {
		return err
	}
	return s.reassign(ctx, a, nil)
}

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
	const rowsInJob = 2048
	rivals := make([][][2]int32, (hi-lo+rowsInJob-1)/rowsInJob)
	parallel.Ranges(s.threads, hi-lo, rowsInJob, func(_, first, end int) {
		var found [][2]int32
		for r := lo + first; r < lo+end; r++ {
			bounds, label, reach := a.bounds.Row(r)[:len(drifts)], int(a.labels[r]), float32(s.length(a.costs[r]))
			for k, drift := range drifts {
				if bounds[k] -= drift; bounds[k] <= reach && k != label {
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

// move replaces the centres with as many others, and returns the length by which each has moved.
func (s *solver) move(centres *data.Dense) ([]float32, error) {
	n, first := centres.Rows, s.rows.Rows
	if err := s.setCentres(&data.Dense{Rows: 2 * n, Cols: centres.Cols, Values: slices.Concat(centres.Values, s.centres.Values)}); err != nil {
		return nil, err
	}
	p := s.sinkhorn()
	p.From, p.To, p.Tolerance = numbered(first, first+n), numbered(first+n, first+2*n), p.Tolerance/20
	costs, err := s.solve(p)
	s.centres = centres
	drifts := make([]float32, n)
	for k, cost := range costs {
		drifts[k] = float32(s.length(cost) * (1 + 1e-5))
	}
	return drifts, err
}
