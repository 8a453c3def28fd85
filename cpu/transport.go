package cpu

import (
	"math"

	"github.com/gpufit/gpufit/cpu/internal/soft"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

type transportRun struct {
	kernels.Transport
	threads int

	// The rest is for Sinkhorn's iteration.
	routines    soft.Routines
	axes        []*soft.Axis
	logs, state *data.Dense
	batches     []*sinkhornBatch // one for each worker, made on first use
}

// OpenTransport implements kernels.TransportBackend.
func (b *Backend) OpenTransport(t kernels.Transport) (_ kernels.TransportRun, err error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	r := &transportRun{Transport: t, threads: b.threads}
	if t.Axes == nil {
		return r, nil
	}
	r.routines, r.batches = soft.Sets[string(b.isa)], make([]*sinkhornBatch, b.threads)
	for _, axis := range t.Axes {
		r.axes = append(r.axes, soft.NewAxis(axis.Rows, axis.Values))
	}
	if r.logs, err = data.NewBulkDense(t.Rows.Rows, t.Rows.Cols); err != nil {
		return nil, err
	}
	if r.state, err = data.NewBulkDense(t.Rows.Rows, t.Rows.Cols); err != nil {
		r.logs.Release()
		return nil, err
	}
	r.takeLogs(r.logs, t.Rows)
	return r, nil
}

func (r *transportRun) takeLogs(logs, masses *data.Dense) {
	parallel.Ranges(r.threads, len(masses.Values), 1<<14, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			if logs.Values[i] = kernels.LogOfEmpty; masses.Values[i] > 0 {
				logs.Values[i] = float32(math.Log(float64(masses.Values[i])))
			}
		}
	})
}

// numberedRow returns row i of rows followed by centres.
func numberedRow(rows, centres *data.Dense, i int32) []float32 {
	if int(i) < rows.Rows {
		memory.Touch(4 * rows.Cols)
		return rows.Row(int(i))
	}
	return centres.Row(int(i) - rows.Rows)
}

func (r *transportRun) Costs(p kernels.Pairs) error {
	if err := r.ValidatePairs(p); err != nil {
		return err
	}
	switch {
	case r.Axes != nil:
		r.solvePairs(p)
	case p.To == nil:
		clear(p.Costs)
	default:
		cost := lineCostSquared
		if r.Power == 1 {
			cost = lineCost
		}
		parallel.Ranges(r.threads, len(p.From), 1+(1<<14)/r.Rows.Cols, func(_, lo, hi int) {
			for i := lo; i < hi; i++ {
				p.Costs[i] = cost(r.Positions, numberedRow(r.Rows, p.Centres, p.From[i]), numberedRow(r.Rows, p.Centres, p.To[i]))
			}
		})
	}
	return nil
}

// lineCost is the area between two running sums.
func lineCost(x []float64, a, b []float32) (cost float64) {
	a, b = a[:len(x)], b[:len(x)]
	for i := 1; i < len(x); i++ {
		cost += (x[i] - x[i-1]) * math.Abs(float64(a[i-1]-b[i-1]))
	}
	return cost
}

// lineCostSquared integrates the squared gap between two quantile functions, by
// merging their steps. Each choice waits for the last, so it merges from both
// ends at once. Running sums are ordered as their bits are, and integers need no branch.
func lineCostSquared(x []float64, a, b []float32) (cost float64) {
	const magnitude = 1<<31 - 1
	last := len(x) - 1
	a, b = a[:len(x)], b[:len(x)]
	i, top, below, above := 0, last, 0.0, 1.0
	for step := range last {
		j := step - i
		u, v := int(math.Float32bits(a[i])&magnitude), int(math.Float32bits(b[j])&magnitude)
		less := (u - v) >> 31 // −1 where a's step is the lower
		level, gap := float64(math.Float32frombits(uint32(v+(u-v)&less))), x[i]-x[j]
		rising := (level - below) * gap * gap
		i, below = i-less, level

		j = 2*last - step - top
		u, v = int(math.Float32bits(a[top-1])&magnitude), int(math.Float32bits(b[j-1])&magnitude)
		less = (u - v) >> 31
		level, gap = float64(math.Float32frombits(uint32(u-(u-v)&less))), x[top]-x[j]
		cost += rising + (above-level)*gap*gap
		top, above = top-1-less, level
	}
	gap := x[i] - x[last-i]
	return cost + (above-below)*gap*gap
}

func (r *transportRun) ReadState(dst []float32) error {
	err := r.ValidateState(dst)
	if err == nil {
		copy(dst, r.state.Values)
	}
	return err
}

func (r *transportRun) WriteState(src []float32) error {
	err := r.ValidateState(src)
	if err == nil {
		copy(r.state.Values, src)
	}
	return err
}

func (r *transportRun) Close() error {
	r.logs.Release()
	r.state.Release()
	r.logs, r.state = nil, nil
	return nil
}
