package cpu

import (
	"math"
	"sync/atomic"

	"github.com/gpufit/gpufit/cpu/internal/soft"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// sinkhornBatch is one worker's problems, one in each lane.
type sinkhornBatch struct {
	*transportRun
	a, b                     soft.Side
	result, between, scratch []soft.Vector
	sums                     []int64 // of a Balance
}

func (r *transportRun) batch(worker int) *sinkhornBatch {
	if r.batches[worker] == nil {
		longest := 0
		for _, axis := range r.axes {
			longest = max(longest, axis.N)
		}
		bins := func() []soft.Vector { return largeSlice[soft.Vector](r.Rows.Cols) }
		side := func() soft.Side { return soft.Side{Mass: bins(), LogMass: bins(), Potential: bins(), Sum: bins()} }
		r.batches[worker] = &sinkhornBatch{transportRun: r, a: side(), b: side(), result: bins(), between: bins(),
			scratch: largeSlice[soft.Vector](2 * soft.Padded(longest))}
	}
	return r.batches[worker]
}

// soften sets the result to soft(in), one axis at a time.
func (s *sinkhornBatch) soften(in []soft.Vector) {
	out, spare, step := s.result, s.between, len(in)
	if len(s.axes)%2 == 0 {
		out, spare = spare, out
	}
	for _, axis := range s.axes {
		span := step
		step /= axis.N
		for first := 0; first < len(in); first += span {
			for i := first; i < first+step; i++ {
				s.routines.Line(axis, out[i:], in[i:], step, s.scratch)
			}
		}
		in, out, spare = out, spare, out
	}
}

func setLane(dst []soft.Vector, lane int, values []float32) {
	dst, lane = dst[:len(values)], lane&(soft.Lanes-1)
	for i, v := range values {
		dst[i][lane] = v
	}
}

func getLane(dst []float32, src []soft.Vector, lane int) {
	src, lane = src[:len(dst)], lane&(soft.Lanes-1)
	for i := range dst {
		dst[i] = src[i][lane]
	}
}

// pairQueue hands a job's pairs to the workers.
type pairQueue struct {
	kernels.Pairs
	logCentres *data.Dense
	taken      atomic.Int64
}

func (r *transportRun) solvePairs(p kernels.Pairs) {
	q := &pairQueue{Pairs: p}
	if p.Centres != nil {
		q.logCentres = data.NewDense(p.Centres.Rows, p.Centres.Cols)
		r.takeLogs(q.logCentres, p.Centres)
	}
	parallel.For(r.threads, min(r.threads, (len(p.From)+soft.Lanes-1)/soft.Lanes), func(worker, _ int) { r.batch(worker).solve(q) })
}

// solve iterates until the queue is empty. A lane takes a new pair as soon as its own has stopped.
func (s *sinkhornBatch) solve(q *pairQueue) {
	var pairs, ages [soft.Lanes]int
	var f, g soft.Move
	next, end, busy := 0, 0, 0
	take := func(lane int) {
		if next == end {
			end = int(q.taken.Add(soft.Lanes))
			next = end - soft.Lanes
		}
		if pairs[lane], ages[lane] = -1, 0; next < len(q.From) {
			s.load(q, next, lane)
			pairs[lane], next, busy = next, next+1, busy+1
		}
	}
	for lane := range pairs {
		take(lane)
	}
	for busy > 0 {
		s.iterate(q, &ages, &f, &g)
		for lane, pair := range pairs {
			if pair < 0 {
				continue
			}
			cost, gap := float64(f.Reached[lane])+float64(g.Target[lane]), g.Gap[lane]
			if ages[lane]++; ages[lane] > 1 {
				gap += f.Gap[lane]
			}
			if gap > q.Tolerance && ages[lane] < q.Iterations && (q.Ceilings == nil || cost <= q.Ceilings[pair]) {
				continue
			}
			if q.Costs[pair], busy = cost, busy-1; q.Keep {
				getLane(s.state.Row(int(q.From[pair])), s.result, lane)
			}
			take(lane)
		}
	}
}

// iterate moves both potentials, or the one of a histogram that is paired with itself.
func (s *sinkhornBatch) iterate(q *pairQueue, ages *[soft.Lanes]int, f, g *soft.Move) {
	if q.To == nil {
		for lane, age := range ages {
			if f.Reached[lane], g.Relax[lane], g.Most[lane] = 0, -0.5, math.MaxFloat32; age > 0 {
				f.Reached[lane] = g.Reached[lane]
			}
		}
		s.soften(s.b.Sum)
	} else {
		for lane, age := range ages {
			f.Relax[lane], f.Most[lane] = q.Relax*float32(min(age, 1)), kernels.MaxOvershoot
		}
		g.Relax, g.Most = f.Relax, f.Most
		s.soften(s.b.Sum)
		s.routines.Step(&s.a, s.result, f)
		s.soften(s.a.Sum)
	}
	s.routines.Step(&s.b, s.result, g)
}

// load starts a pair in a lane. Its first iteration overwrites the potential of side a.
func (s *sinkhornBatch) load(q *pairQueue, pair, lane int) {
	from := q.From[pair]
	to := from
	if q.To != nil {
		to = q.To[pair]
		setLane(s.a.Mass, lane, numberedRow(s.Rows, q.Centres, from))
		setLane(s.a.LogMass, lane, numberedRow(s.logs, q.logCentres, from))
	}
	logs := numberedRow(s.logs, q.logCentres, to)
	setLane(s.b.Mass, lane, numberedRow(s.Rows, q.Centres, to))
	setLane(s.b.LogMass, lane, logs)
	potential, sum := s.b.Potential[:len(logs)], s.b.Sum[:len(logs)]
	if lane &= soft.Lanes - 1; !q.Warm {
		for i, log := range logs {
			potential[i][lane], sum[i][lane] = 0, log
		}
		return
	}
	for i, h := range s.state.Row(int(from))[:len(logs)] {
		potential[i][lane], sum[i][lane] = -h, logs[i]-h
	}
}

func (r *transportRun) Balance(b kernels.Balance) error {
	if err := r.ValidateBalance(b); err != nil {
		return err
	}
	rows, bins := r.Rows.Rows, r.Rows.Cols
	parallel.Ranges(r.threads, rows, soft.Lanes*(1+256/bins), func(worker, lo, hi int) {
		s := r.batch(worker)
		if len(s.sums) != len(b.Means) {
			s.sums = make([]int64, len(b.Means))
		}
		for ; lo < hi; lo += soft.Lanes {
			s.balance(&b, lo, min(hi-lo, soft.Lanes))
		}
	})
	for i := range b.Means {
		total := int64(0)
		for _, s := range r.batches {
			if s != nil && len(s.sums) == len(b.Means) {
				total, s.sums[i] = total+s.sums[i], 0
			}
		}
		b.Means[i] = float64(total) * kernels.BalanceUnit
	}
	parallel.Ranges(r.threads, b.LogCentres.Rows, soft.Lanes, func(worker, lo, hi int) {
		s := r.batch(worker)
		for k := lo; k < hi; k++ {
			setLane(s.b.Sum, k-lo, b.Scalings[k*bins:][:bins])
		}
		s.soften(s.b.Sum)
		for k := lo; k < hi; k++ {
			getLane(b.Softened[k*bins:][:bins], s.result, k-lo)
		}
	})
	return nil
}

// balance updates the state of so many rows from the first, and adds it to the sums.
func (s *sinkhornBatch) balance(b *kernels.Balance, first, rows int) {
	bins := s.Rows.Cols
	sum, result := s.b.Sum[:bins], s.result[:bins]
	for lane := range min(rows, soft.Lanes) {
		centre := b.LogCentres.Row(int(b.Labels[first+lane]))[:bins]
		for i, h := range s.state.Row(first + lane)[:bins] {
			sum[i][lane] = centre[i] - h
		}
		setLane(s.a.LogMass, lane, numberedRow(s.logs, nil, int32(first+lane)))
	}
	s.soften(sum)
	s.routines.Step(&s.a, result, new(soft.Move))
	s.soften(s.a.Sum)
	for lane := range min(rows, soft.Lanes) {
		state, sums := s.state.Row(first + lane)[:bins], s.sums[int(b.Labels[first+lane])*bins:][:bins]
		share := b.Shares[first+lane] / kernels.BalanceUnit
		for i := range state {
			h := result[i][lane]
			if state[i] = h; h > kernels.MaxPotential {
				h = kernels.MaxPotential
			} else if h < -kernels.MaxPotential {
				h = -kernels.MaxPotential
			}
			sums[i] += int64(share * h)
		}
	}
}
