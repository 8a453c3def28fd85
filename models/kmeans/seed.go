package kmeans

import (
	"context"
	"errors"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// Greedy k-means++ on all rows would read them once for every centre. Instead,
// each round draws a pool of rows in proportion to weight·D, weights them by
// 1/D so that they estimate any potential without bias, and takes greedy steps
// on the pool. One pass then brings D up to date with all the new centres.
const (
	minPool, maxPool = 4096, 16384
	// poolPerCentre rows of a pool stand behind each centre chosen from it.
	poolPerCentre = 8
	// A pool is spent once its potential has fallen to this fraction.
	poolSpent = 0.25
	// massRows share one partial sum of the potential.
	massRows = 64
)

// seed returns k centres, or fewer where there are fewer distinct rows.
func (l *lloyd) seed(ctx context.Context, k int, key random.Key) (*data.Dense, error) {
	p, err := newPotential(l.points, l.threads)
	if err != nil {
		return nil, err
	}
	defer memory.Release(p.distances)
	rows := p.draw(1, key.At(0))
	pool := min(max(poolPerCentre*k, minPool), maxPool)
	for measured := 0; len(rows) < k; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := l.nearest(l.centresAt(rows[measured:])); err != nil {
			return nil, err
		}
		p.lower(l.distances, measured == 0)
		measured = len(rows)
		s := kernels.Seeding{Trials: kernels.MaxTrials}
		var more []int
		var err error
		if round := key.At(int64(measured)); l.points.Rows() <= pool {
			s.Distances, s.Draws = p.distances, draws(round, (k-len(rows))*s.Trials)
			more, err = seedRows(l.run, s, nil)
		} else if p.total > 0 {
			s.Draws = draws(round, min(k-len(rows), pool/poolPerCentre)*s.Trials)
			more, err = l.seedPool(p, p.draw(pool, round.At(-1)), s)
		}
		if err != nil {
			return nil, err
		}
		if len(more) == 0 {
			break
		}
		rows = append(rows, more...)
	}
	return l.centresAt(rows), nil
}

func draws(key random.Key, n int) []float64 {
	out := make([]float64, n)
	for i := range out {
		out[i] = key.At(int64(i)).Float()
	}
	return out
}

// seedPool takes steps on the drawn rows, which ascend and may repeat.
func (l *lloyd) seedPool(p *potential, drawn []int, s kernels.Seeding) (_ []int, err error) {
	const heaviest = 1e30
	var rows []int
	var weights []float32
	typical := float64(p.distances[drawn[0]]) // keeps the weights within float32
	for i, r := range drawn {
		if i == 0 || r != drawn[i-1] {
			rows, weights, s.Distances = append(rows, r), append(weights, 0), append(s.Distances, p.distances[r])
		}
		weights[len(rows)-1] += float32(min(typical/float64(p.distances[r]), heaviest))
	}
	for i, w := range weights {
		s.Floor += poolSpent * float64(w) * float64(s.Distances[i])
	}
	picked := (&data.Set{Dense: l.points.Dense, Sparse: l.points.Sparse}).Pick(rows)
	run, err := l.backend.OpenKMeans(kernels.Points{Dense: picked.Dense, Sparse: picked.Sparse, Weights: weights})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	return seedRows(run, s, rows)
}

// seedRows seeds a run whose rows have the given numbers, or their own for nil.
func seedRows(run kernels.KMeansRun, s kernels.Seeding, numbers []int) ([]int, error) {
	chosen, err := run.Seed(s)
	rows := make([]int, len(chosen))
	for i, r := range chosen {
		if rows[i] = int(r); numbers != nil {
			rows[i] = numbers[r]
		}
	}
	return rows, err
}

func (l *lloyd) centresAt(rows []int) *data.Dense {
	centres := data.NewDense(len(rows), l.points.Cols())
	for k, r := range rows {
		l.points.CopyRow(centres.Row(k), r)
	}
	return centres
}

// potential is each row's D, the squared distance from its nearest centre, and
// the sums of weight·D. Before the first centre D is 1.
type potential struct {
	points    kernels.Points
	threads   int
	distances []float32
	masses    []float64 // of each massRows rows
	total     float64
}

func newPotential(points kernels.Points, threads int) (*potential, error) {
	distances, err := memory.Bulk[float32](int64(points.Rows()))
	if err != nil {
		return nil, err
	}
	for r := range distances {
		distances[r] = 1
	}
	p := &potential{points: points, threads: threads, distances: distances}
	p.masses = make([]float64, (points.Rows()+massRows-1)/massRows)
	p.lower(p.distances, false)
	return p, nil
}

// lower takes in the distances from new centres, which may be the first.
func (p *potential) lower(distances []float32, first bool) {
	parallel.Ranges(p.threads, len(distances), 256*massRows, func(_, lo, end int) {
		if first {
			copy(p.distances[lo:end], distances[lo:])
		}
		for ; lo < end; lo += massRows {
			ours, mass := p.distances[lo:min(lo+massRows, end)], 0.0
			for i, d := range distances[lo:][:len(ours)] {
				// Distances are ordered as their bits are, and integers need no branch.
				d = math.Float32frombits(min(math.Float32bits(d), math.Float32bits(ours[i])))
				ours[i] = d
				mass += p.points.Weight(lo+i) * float64(d)
			}
			p.masses[lo/massRows] = mass
		}
	})
	p.total = 0
	for _, mass := range p.masses {
		p.total += mass
	}
}

// draw returns n ascending rows, one from each nth of the potential, which must be positive.
func (p *potential) draw(n int, key random.Key) []int {
	rows := make([]int, 0, n)
	target := func() float64 { return (float64(len(rows)) + key.At(int64(len(rows))).Float()) / float64(n) * p.total }
	next, passed := target(), 0.0
	for block, mass := range p.masses {
		before := passed
		if passed += mass; mass == 0 {
			continue
		}
		for len(rows) < n && next <= passed {
			rows = append(rows, p.find(block, next-before))
			next = target()
		}
	}
	return rows
}

// find returns the row of a block at which its running mass passes target, or its last with any.
func (p *potential) find(block int, target float64) (row int) {
	target = max(target, 0)
	for r := block * massRows; r < min((block+1)*massRows, len(p.distances)) && target >= 0; r++ {
		if mass := p.points.Weight(r) * float64(p.distances[r]); mass > 0 {
			row, target = r, target-mass
		}
	}
	return row
}
