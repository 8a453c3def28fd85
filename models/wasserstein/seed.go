package wasserstein

import (
	"context"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// drawFrom returns the place at which the running sum of masses passes the fraction u of their total.
func drawFrom(running []float64, u float64) int {
	target := u * running[len(running)-1]
	return min(sort.Search(len(running), func(i int) bool { return running[i] > target }), len(running)-1)
}

// samplePool returns the rows that seeding sees, with their weights: all of a few, or draws by weight.
func samplePool(weights []float64, size int, key random.Key) (rows []int32, masses []float64) {
	if len(weights) <= size {
		return numbered(0, len(weights)), weights
	}
	running := floats.CumSum(make([]float64, len(weights)), weights)
	for i := range size {
		rows = append(rows, int32(drawFrom(running, (float64(i)+key.At(int64(i)).Float())/float64(size))))
	}
	return rows, slices.Repeat([]float64{1}, size)
}

// seed chooses rows to be centres by greedy k-means++. It repeats one where the
// pool has too few distinct rows, and the fit then refills that cluster.
func (s *solver) seed(ctx context.Context, clusters int, weights []float64, key random.Key) (*data.Dense, error) {
	size, trials := max(256, 16*clusters), 2+int(math.Log(float64(clusters)))
	if s.exact() {
		size = max(size, min(len(weights)/trials, 4096))
	}
	pool, masses := samplePool(weights, size, key.At(-1))
	nearest, running := slices.Repeat([]float64{math.MaxFloat32}, len(pool)), make([]float64, len(pool))
	centres, p := data.NewDense(clusters, s.rows.Cols), s.sinkhorn()
	p.Tolerance *= 10
	for k := range clusters {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		floats.CumSum(running, floats.MulTo(running, masses, nearest))
		p.From, p.To, p.Ceilings = p.From[:0], p.To[:0], p.Ceilings[:0]
		for trial := range min(1+k*trials, trials) {
			candidate := pool[drawFrom(running, key.At(int64(k)).At(int64(trial)).Float())]
			p.From, p.To, p.Ceilings = append(p.From, pool...), append(p.To, slices.Repeat([]int32{candidate}, len(pool))...), append(p.Ceilings, nearest...)
		}
		costs, err := s.solve(p)
		if err != nil {
			return nil, err
		}
		best, least := 0, math.Inf(1)
		for first := 0; first < len(costs); first += len(pool) {
			potential := 0.0
			for i, mass := range masses {
				costs[first+i] = min(costs[first+i], nearest[i])
				potential += mass * costs[first+i]
			}
			if potential < least {
				best, least = first, potential
			}
		}
		copy(nearest, costs[best:])
		copy(centres.Row(k), s.rows.Row(int(p.To[best])))
	}
	return centres, nil
}
