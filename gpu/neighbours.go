//go:build gpu

package gpu

import (
	"errors"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

// As in kernels/cuda/neighbours.cu.
const (
	neighbourWarps    = 4
	neighbourTogether = 8
)

// A launch takes at most neighbourBatch queries, and neighbourValues of their
// values or results. That bounds its memory and its time.
const (
	neighbourBatch  = 1 << 16
	neighbourValues = 1 << 24
)

// shipped is scratch space that the host fills.
type shipped[T raw.Number] struct {
	space scratch[T]
	// held is the part that is in use, and is a null pointer when empty.
	held buffer[T]
}

// shipping keeps a run's buffers, and the first failure to fill one.
type shipping struct {
	backend *Backend
	owned   map[**memory]bool
	err     error
}

// sizeShipped sizes a buffer, whose values are kept unless it grows.
func sizeShipped[T raw.Number](s *shipping, to *shipped[T], length int) buffer[T] {
	if to.held = (buffer[T]{}); s.err == nil && length > 0 {
		s.owned[&to.space.memory] = true
		to.held, s.err = to.space.reserve(s.backend, length)
	}
	return to.held
}

func ship[T raw.Number](s *shipping, to *shipped[T], values []T) buffer[T] {
	if sizeShipped(s, to, len(values)); s.err == nil && len(values) > 0 {
		s.err = to.held.upload(values)
	}
	return to.held
}

func shipBack[T raw.Number](s *shipping, to []T, from buffer[T]) {
	if s.err == nil {
		s.err = from.download(to)
	}
}

// launchWarps starts a kernel on at least so many warps.
func (s *shipping) launchWarps(name string, warps int, args ...any) {
	if s.err == nil {
		s.err = s.backend.launch("neighbours."+name, grid{blocks: ceilDiv(warps, neighbourWarps), threads: neighbourWarps * warpSize}, args...)
	}
}

func (s *shipping) Close() (err error) {
	for owned := range s.owned {
		err = errors.Join(err, (*owned).free())
	}
	s.err = errFreed
	return err
}

type shippedMarks struct {
	shares shipped[float32]
	groups shipped[int32]
}

func (m *shippedMarks) ship(s *shipping, marks kernels.Marks) []any {
	return []any{ship(s, &m.shares, marks.Shares), ship(s, &m.groups, marks.Groups)}
}

// neighbourRun keeps what a search needs of the rows on the device, from its
// first use. After a failure there, every call fails.
type neighbourRun struct {
	*kernels.References
	shipping
	kind neighbourKind

	rows  shipped[int32]
	marks shippedMarks
	sizes shipped[float32]
	// Of one launch.
	querySizes, distances shipped[float32]
	queryGroups, found    shipped[int32]
	limits, costs         shipped[float64]
}

// neighbourKind is the part of a run that differs between dense and sparse rows.
type neighbourKind interface {
	// prepare brings the device up to date. It returns the first three arguments
	// of NEIGHBOUR_PARAMETERS, and the order in which to take the queries.
	prepare(s kernels.NeighbourSearch) (slots []any, routes []kernels.Route)
	// search launches a search for the listed rows of x. common is NEIGHBOUR_PARAMETERS.
	search(x kernels.Points, rows []int32, routes []kernels.Route, common []any)
	// block launches the filling of out with the distances of the listed rows of x.
	block(out buffer[float32], x kernels.Points, rows []int32, lo, hi int)
	// replaced is told that rows have new values.
	replaced()
}

// OpenNeighbours implements kernels.NeighbourBackend.
func (b *Backend) OpenNeighbours(points kernels.Points) (kernels.NeighbourRun, error) {
	references, err := kernels.NewReferences(points)
	if err != nil {
		return nil, err
	}
	r := &neighbourRun{References: references, shipping: shipping{backend: b, owned: map[**memory]bool{}}}
	if points.Dense != nil {
		r.kind = &denseNeighbours{neighbourRun: r, tree: kernels.NewRowTree(references, 0)}
	} else {
		r.kind = &sparseNeighbours{neighbourRun: r}
	}
	return r, nil
}

func (r *neighbourRun) Replace(rows []int32, with kernels.Points) error {
	r.kind.replaced()
	return r.References.Replace(rows, with)
}

// batch returns how many queries a launch takes, given the results of each.
func (r *neighbourRun) batch(results int) int {
	if r.Dense != nil {
		results = max(results, r.Cols())
	}
	return min(neighbourBatch, max(neighbourValues/results, neighbourTogether))
}

func (r *neighbourRun) Search(s kernels.NeighbourSearch) (*kernels.Neighbours, error) {
	if err := r.ValidateSearch(s); err != nil {
		return nil, err
	}
	all := kernels.NewNeighbours(s.Count(), s.K)
	slots, routes := r.kind.prepare(s)
	slots = append(slots, ship(&r.shipping, &r.sizes, s.Sizes))
	for len(routes) > 0 && r.err == nil {
		n := min(len(routes), r.batch(s.K))
		found := r.searchBatch(s, routes[:n], slots)
		for i, route := range routes[:n] {
			rows, costs := all.Of(int(route.Query))
			for k := range rows {
				if rows[k], costs[k] = found.Rows[i*s.K+k], found.Costs[i*s.K+k]; rows[k] < 0 {
					costs[k] = math.Inf(1)
				}
			}
		}
		routes = routes[n:]
	}
	if r.err != nil {
		return nil, r.err
	}
	return all, nil
}

func (r *neighbourRun) searchBatch(s kernels.NeighbourSearch, routes []kernels.Route, slots []any) *kernels.Neighbours {
	n, st := len(routes), &r.shipping
	rows, groups, sizes, limits := make([]int32, n), make([]int32, n), make([]float32, n), make([]float64, n)
	var x kernels.Points
	for at, route := range routes {
		i, row := int(route.Query), 0
		x, row = r.Source(s.Queries, i)
		_, groups[at] = s.Mark(i)
		rows[at], sizes[at], limits[at] = int32(row), s.Size(i), s.Limit(i)
	}
	terms := 0 // The bounds of sparse rows allow for their own rounding.
	if r.Dense != nil {
		terms = r.Cols()
	}
	r.kind.search(x, rows, routes, append(slots, ship(st, &r.querySizes, sizes), ship(st, &r.queryGroups, groups), ship(st, &r.limits, limits),
		n, s.K, 1/kernels.Trust(terms), sizeShipped(st, &r.costs, n*s.K), sizeShipped(st, &r.found, n*s.K)))
	found := kernels.NewNeighbours(n, s.K)
	shipBack(st, found.Rows, r.found.held)
	shipBack(st, found.Costs, r.costs.held)
	return found
}

func (r *neighbourRun) Distances(out []float32, q kernels.Queries, lo, hi int) error {
	if err := r.ValidateDistances(out, q, lo, hi); err != nil || len(out) == 0 {
		return err
	}
	x, _ := r.Source(q, 0)
	rows := q.Own
	if q.AreNew() {
		rows = kernels.AllRows(q.Count()).Own
	}
	for len(rows) > 0 && r.err == nil {
		n := min(len(rows), r.batch(hi-lo))
		r.kind.block(sizeShipped(&r.shipping, &r.distances, n*(hi-lo)), x, rows[:n], lo, hi)
		shipBack(&r.shipping, out[:n*(hi-lo)], r.distances.held)
		rows, out = rows[n:], out[n*(hi-lo):]
	}
	return r.err
}

type shippedSparse struct {
	offsets shipped[int64]
	index   shipped[uint32]
	values  shipped[float32]
}

func (m *shippedSparse) ship(s *shipping, x *data.Sparse) []any {
	return []any{ship(s, &m.offsets, x.Offsets), ship(s, &m.index, x.Index), ship(s, &m.values, x.Values)}
}
