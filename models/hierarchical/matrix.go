package hierarchical

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/large"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// matrix is average or complete linkage, on the lower triangle of the costs
// between clusters. A round's searches share one pass over its rows, and so do
// its merges, since reading one column at a time would miss the cache at every value.
type matrix struct {
	threads  int
	complete bool
	cells    []float32
	weights  []float64
	// blends holds, during a merge, what each cluster takes in.
	blends []blend
}

// blend is the merge of b, which has a part of the joint weight, into a. There
// is none where b is 0.
type blend struct {
	a, b int32
	part float32
}

// checkMatrix refuses points whose distances cannot be held.
func checkMatrix(method Method, points int) error {
	what := fmt.Sprintf("%s linkage's distances between %d distinct rows", method, points)
	if err := memory.Check(what, 2*int64(points)*int64(points-1)); err != nil {
		return fmt.Errorf("%w; --method ward or single keeps no distances, and --method bisect is the quickest on so many rows", err)
	}
	return nil
}

// openMatrix measures every pair: by its distance if root is set, or else by the square.
func openMatrix(ctx context.Context, backend kernels.Backend, points kernels.Points, complete, root bool) (_ linkage, err error) {
	run, err := backend.OpenNeighbours(points)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	n := points.Rows()
	m := &matrix{threads: kernels.HostThreads(backend), complete: complete, cells: large.Slice[float32](n * (n - 1) / 2), weights: weightsOf(points), blends: make([]blend, n)}
	const blockRows = 128
	all, block := kernels.AllRows(n).Own, make([]float32, min(blockRows, n)*n)
	for lo := 0; lo < n; lo += blockRows {
		hi := min(lo+blockRows, n)
		if err := errors.Join(ctx.Err(), run.Distances(block[:(hi-lo)*hi], kernels.Queries{Own: all[lo:hi]}, 0, hi)); err != nil {
			return nil, err
		}
		parallel.For(m.threadsFor((hi-lo)*hi), hi-lo, func(_, i int) {
			row, squares := m.row(int32(lo+i)), block[i*hi:][:lo+i]
			if !root {
				copy(row, squares)
				return
			}
			for j, square := range squares {
				row[j] = float32(math.Sqrt(float64(square)))
			}
		})
	}
	return m, nil
}

// row returns the costs from x to the clusters before it.
func (m *matrix) row(x int32) []float32 { return m.cells[int(x)*int(x-1)/2:][:x] }

func (m *matrix) at(x, y int32) float32 {
	hi, lo := int(max(x, y)), int(min(x, y))
	return m.cells[hi*(hi-1)/2+lo]
}

// threadsFor keeps a pass over few cells on one goroutine.
func (m *matrix) threadsFor(cells int) int {
	if cells < 1<<15 {
		return 1
	}
	return parallel.Threads(m.threads)
}

// jobRows is the number of live rows in one job of a pass.
const jobRows = 256

type candidate struct {
	cost float32
	to   int32
}

// nearest gives a tie to the next cluster after the query, or else to the last
// before it. Equally distant clusters then pair off, and do not all wait for one.
func (m *matrix) nearest(_ context.Context, queries, live []int32) ([]int32, []float64, error) {
	none := candidate{float32(math.Inf(1)), unknown}
	threads := m.threadsFor(len(queries) * len(live))
	before, after := make([]candidate, len(queries)), slices.Repeat([]candidate{none}, threads*len(queries))
	parallel.Ranges(threads, len(live), jobRows, func(worker, lo, hi int) {
		best := after[worker*len(queries):]
		passed, _ := slices.BinarySearch(queries, live[lo])
		for at := lo; at < hi; at++ {
			x := live[at]
			row := m.row(x)
			lowerColumns(best[:passed], queries[:passed], row, x)
			if passed < len(queries) && queries[passed] == x {
				before[passed] = leastOf(row, live[:at], none)
				passed++
			}
		}
	})
	to, costs := make([]int32, len(queries)), make([]float64, len(queries))
	for i := range queries {
		best := none
		for worker := range threads {
			if c := after[worker*len(queries)+i]; c.cost < best.cost || c.cost == best.cost && c.to < best.to {
				best = c
			}
		}
		if before[i].cost < best.cost {
			best = before[i]
		}
		if best.to == unknown {
			return nil, nil, errors.New("the distances between rows are too large for float32: scale the columns, or give --standardize")
		}
		to[i], costs[i] = best.to, float64(best.cost)
	}
	return to, costs, nil
}

// lowerColumns offers row x to the queries of some columns.
func lowerColumns(best []candidate, columns []int32, row []float32, x int32) {
	best = best[:len(columns)]
	for i, q := range columns {
		if cost := row[q]; cost < best[i].cost {
			best[i] = candidate{cost, x}
		}
	}
}

// leastOf returns the last of the columns that is least in row.
func leastOf(row []float32, columns []int32, best candidate) candidate {
	for _, y := range columns {
		if cost := row[y]; cost <= best.cost {
			best = candidate{cost, y}
		}
	}
	return best
}

// mix returns the cost to a merged cluster from the costs to its two parts.
func (m *matrix) mix(toA, toB, part float32) float32 {
	if m.complete { // Costs are ordered as their bits are, and integers need no branch.
		return math.Float32frombits(max(math.Float32bits(toA), math.Float32bits(toB)))
	}
	return toA + float32(part*(toB-toA))
}

// merge rewrites each live row from itself and from cells of the clusters that
// have gone, which nothing writes, so the rows are independent.
func (m *matrix) merge(joins []join, live []int32) error {
	blends := make([]blend, len(joins))
	for i, j := range joins {
		m.weights[j.a] += m.weights[j.b]
		blends[i] = blend{j.a, j.b, float32(m.weights[j.b] / m.weights[j.a])}
		m.blends[j.a] = blends[i]
	}
	slices.SortFunc(blends, func(p, q blend) int { return int(p.a - q.a) })
	parallel.Ranges(m.threadsFor(len(joins)*len(live)), len(live), jobRows, func(_, lo, hi int) {
		passed := 0
		for at := lo; at < hi; at++ {
			x := live[at]
			for passed < len(blends) && blends[passed].a < x {
				passed++
			}
			m.mergeRow(x, live[:at], blends[:passed])
		}
	})
	for _, j := range joins {
		m.blends[j.a] = blend{}
	}
	return nil
}

// mergeRow updates the costs from x to the live columns before it, of which some are merging.
func (m *matrix) mergeRow(x int32, columns []int32, merging []blend) {
	row, own := m.row(x), m.blends[x]
	if own.b == 0 {
		for _, p := range merging {
			row[p.a] = m.mix(row[p.a], m.at(x, p.b), p.part)
		}
		return
	}
	other := m.row(own.b)
	for _, y := range columns {
		row[y] = m.mix(row[y], other[y], own.part)
	}
	for _, p := range merging {
		row[p.a] = m.mix(row[p.a], m.mix(m.at(x, p.b), m.at(own.b, p.b), own.part), p.part)
	}
}

func (*matrix) close() error { return nil }
