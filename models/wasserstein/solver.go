package wasserstein

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// histograms returns the rows of set that hold any mass, as the kernel takes them, and their numbers.
func (g *ground) histograms(set *data.Set) (_ *data.Dense, numbers []int, err error) {
	points := kernels.PointsOf(set)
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
	// The sketches are set on a line at power 2.
	rowSketches, centreSketches []sketch
}

func openSolver(backend kernels.Backend, g *ground, rows *data.Dense) (s *solver, err error) {
	spec := g.kernel
	spec.Rows = rows
	s = &solver{ground: g, threads: kernels.HostThreads(backend), rows: rows}
	if s.run, err = backend.OpenTransport(spec); err != nil {
		return nil, err
	}
	if spec.Power == 2 {
		s.rowSketches = sketchesOf(rows, spec.Positions, s.threads)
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
	if s.centres = centres; s.rowSketches != nil {
		s.centreSketches = sketchesOf(centres, s.kernel.Positions, s.threads)
	}
	return s.findSelves(s.rows.Rows, s.rows.Rows+centres.Rows)
}

// centre returns the kernel's number for a centre.
func (s *solver) centre(k int32) int32 { return int32(s.rows.Rows) + k }

// solve returns the costs of p's pairs, in p.Costs where that has room. It changes p's ceilings.
func (s *solver) solve(p kernels.Pairs) ([]float64, error) {
	p.Centres, p.Costs = s.centres, num.Resize(p.Costs, len(p.From))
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
