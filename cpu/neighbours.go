package cpu

import (
	"math"
	"math/bits"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

//go:generate go run ./gen/neighbours -out neighbours_gen_amd64.s -stubs neighbours_gen_amd64.go -pkg cpu

// fan is also seedRows, so that k-means's blockDistances takes a leaf.
const fan = kernels.Fan

// neighbourRun rules rows out by float32 lower bounds on their distances, and
// measures each one that is left in float64.
type neighbourRun struct {
	*kernels.References
	*neighbourRoutines
	threads        int
	isa            ISA
	blockDistances func(out, block, centre []float32)

	dense    *treeSearch
	postings kernels.Postings
	// ordered holds the dense rows in their own order, in panels of columns × fan,
	// once Distances has needed them.
	ordered []float32
}

// OpenNeighbours implements kernels.NeighbourBackend.
func (b *Backend) OpenNeighbours(points kernels.Points) (kernels.NeighbourRun, error) {
	references, err := kernels.NewReferences(points)
	if err != nil {
		return nil, err
	}
	r := &neighbourRun{References: references, neighbourRoutines: neighbourISAs[b.isa], threads: b.threads, isa: b.isa, blockDistances: kmeansISAs[b.isa].blockDistances}
	if points.Dense != nil {
		r.dense = newTreeSearch(r)
	}
	return r, nil
}

func (r *neighbourRun) Search(s kernels.NeighbourSearch) (*kernels.Neighbours, error) {
	if err := r.ValidateSearch(s); err != nil {
		return nil, err
	}
	found := kernels.NewNeighbours(s.Count(), s.K)
	switch {
	case s.Count() == 0:
	case r.dense != nil:
		r.dense.search(&s, found)
	default:
		r.searchSparse(&s, found)
	}
	return found, nil
}

func (r *neighbourRun) Replace(rows []int32, with kernels.Points) error {
	r.ordered = nil
	return r.References.Replace(rows, with)
}

func (r *neighbourRun) Distances(out []float32, q kernels.Queries, lo, hi int) error {
	if err := r.ValidateDistances(out, q, lo, hi); err != nil || len(out) == 0 {
		return err
	}
	if r.Sparse != nil {
		r.sparseDistances(out, q, lo, hi)
		return nil
	}
	cols := r.Cols()
	if r.ordered == nil {
		r.ordered = resizeAligned(r.ordered, roundUp(r.Rows(), fan)*cols)
		rows := kernels.AllRows(r.Rows()).Own
		parallel.Ranges(r.threads, len(rows), 16*fan, func(_, lo, hi int) {
			kernels.PackRows(r.ordered[lo*cols:], fan, r.Points, rows[lo:hi], nil)
		})
	}
	const together = 16 // queries, which share each panel while it is in cache
	parallel.Ranges(r.threads, q.Count(), together, func(_, from, to int) {
		edge := make([]float32, fan)
		for first := lo / fan * fan; first < hi; first += fan {
			for i := from; i < to; i++ {
				points, row := r.Source(q, i)
				if line := out[i*(hi-lo):][:hi-lo]; first >= lo && first+fan <= hi {
					r.blockDistances(line[first-lo:], r.ordered[first*cols:], points.Dense.Row(row))
				} else {
					r.blockDistances(edge, r.ordered[first*cols:], points.Dense.Row(row))
					copy(line[max(first-lo, 0):], edge[max(lo-first, 0):])
				}
			}
		}
	})
	return nil
}

func (r *neighbourRun) Close() error { return nil }

// seeker is one query during a search.
type seeker struct {
	// An entry can be skipped unless its squared distance is at most base + slope·share.
	base, slope float32
	group       int32
	home        int32
	// offset is what the products' scores lack of a lower bound on the distance.
	offset      float32
	share, size float32
	slack       float64

	points kernels.Points
	row    int
	x      []float32 // the dense row
	sizes  []float32
	// The results so far are a heap with the worst on top. It starts full of
	// entries that cost the limit, and whose row of −1 counts as the highest.
	rows  []int32
	costs []float64
}

func (q *seeker) start(r *neighbourRun, s *kernels.NeighbourSearch, i int, found *kernels.Neighbours, trust float64) {
	q.share, q.group = s.Mark(i)
	q.size, q.sizes, q.slack = s.Size(i), s.Sizes, 1/trust
	if q.points, q.row = r.Source(s.Queries, i); q.points.Dense != nil {
		q.x = q.points.Dense.Row(q.row)
	}
	q.rows, q.costs = found.Of(i)
	limit := s.Limit(i)
	for k := range q.rows {
		q.rows[k], q.costs[k] = -1, limit
	}
	q.tighten()
}

func (q *seeker) tighten() {
	const underflow = 1e-36 // more than a sum can gain by rounding among the least floats
	q.slope = float32(math.Inf(1))
	if limit := q.costs[0]*q.slack + underflow; limit < math.MaxFloat32 {
		q.slope = float32(limit)
	}
	q.base = q.slope*q.share + underflow
}

func precedes(cost float64, row int32, otherCost float64, otherRow int32) bool {
	return cost < otherCost || cost == otherCost && uint32(row) < uint32(otherRow)
}

// sink puts an entry in the place of the worst of the first n.
func (q *seeker) sink(n int, cost float64, row int32) {
	rows, costs, at := q.rows[:n], q.costs[:n], 0
	for child := 1; child < n; child = 2*at + 1 {
		if next := child + 1; next < n && precedes(costs[child], rows[child], costs[next], rows[next]) {
			child = next
		}
		if !precedes(cost, row, costs[child], rows[child]) {
			break
		}
		rows[at], costs[at], at = rows[child], costs[child], child
	}
	rows[at], costs[at] = row, cost
}

// finish sorts the results.
func (q *seeker) finish() {
	for n := len(q.rows) - 1; n > 0; n-- {
		cost, row := q.costs[n], q.rows[n]
		q.costs[n], q.rows[n] = q.costs[0], q.rows[0]
		q.sink(n, cost, row)
	}
	for k := len(q.rows) - 1; k >= 0 && q.rows[k] < 0; k-- {
		q.costs[k] = math.Inf(1)
	}
}

func (r *neighbourRun) exact(q *seeker, row int32) float64 {
	switch {
	case q.x == nil:
		return q.points.SquaredDistanceTo(q.row, r.Points, int(row))
	case len(q.x) < maxLanes:
		return kernels.SquaredDistance(q.x, r.Dense.Row(int(row)))
	}
	return r.exactDistance(q.x, r.Dense.Row(int(row)))
}

// sift returns which of the fan entries from first the query cannot skip.
func (r *neighbourRun) sift(q *seeker, bounds *[fan]float32, offset float32, marks *kernels.Marks, first int) uint64 {
	return r.within(bounds, (*[fan]float32)(marks.Shares[first:]), (*[fan]int32)(marks.Groups[first:]), q.base-offset, q.slope, q.group)
}

// offer takes lower bounds, less q.offset, on the distances of the fan slots from first.
func (r *neighbourRun) offer(q *seeker, bounds *[fan]float32, marks *kernels.Marks, rows []int32, first int) {
	r.offerAmong(q, bounds, marks, rows, first, ^uint64(0))
}

// offerAmong is offer for the slots whose bits are set.
func (r *neighbourRun) offerAmong(q *seeker, bounds *[fan]float32, marks *kernels.Marks, rows []int32, first int, among uint64) {
	for mask := among & r.sift(q, bounds, q.offset, marks, first); mask != 0; {
		row := rows[first+bits.TrailingZeros64(mask)]
		mask &= mask - 1
		cost := r.exact(q, row)
		if q.sizes != nil {
			cost *= kernels.WardFactor(q.size, q.sizes[row])
		}
		if !precedes(cost, row, q.costs[0], q.rows[0]) {
			continue
		}
		q.sink(len(q.rows), cost, row)
		if q.tighten(); mask != 0 && q.rows[0] >= 0 {
			mask &= r.sift(q, bounds, q.offset, marks, first)
		}
	}
}
