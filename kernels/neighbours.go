package kernels

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
)

// Limits of the neighbours kernel, beside MaxCoordinate.
const (
	MaxNeighbours = 1024
	MaxRowSize    = 1 << 40
)

// NeighbourBackend runs the neighbours kernel, an exact search for the rows of
// least cost from each query. It stores no rows × rows matrix.
//
// The cost of a pair is its squared distance Σ(x−y)², from direct differences in
// float64. It depends on the two rows alone, and not on which is the query.
// Among equal costs the lowest-numbered row comes first. A backend may rule rows
// out by faster arithmetic or by bounds, but only where that cannot change the
// answer.
type NeighbourBackend interface {
	// OpenNeighbours uploads the reference rows, whose weights it ignores. The run
	// may keep using their memory, but never writes to it.
	OpenNeighbours(points Points) (NeighbourRun, error)
}

// NeighbourRun is a set of reference rows on a backend.
type NeighbourRun interface {
	// Search returns each query's nearest rows, in memory of the caller's own.
	Search(s NeighbourSearch) (*Neighbours, error)
	// Distances fills out, which is queries × (hi−lo), with the squared distances
	// from reference rows [lo, hi), retired or not. They are summed in float32
	// from direct differences; for sparse rows they are as in KMeansBackend.
	Distances(out []float32, q Queries, lo, hi int) error
	// Replace gives the listed rows the values of the rows of with, which is
	// dense or sparse as the run is.
	Replace(rows []int32, with Points) error
	// Retire takes the listed rows out of every later Search. Rows keep their numbers.
	Retire(rows []int32) error
	// Close frees the run.
	Close() error
}

// Queries are either some of a run's own rows or new ones.
type Queries struct {
	// Own lists rows of the run, in any order.
	Own []int32
	// New rows are dense or sparse as the run is.
	New Points
}

// AllRows returns the queries that are each of a run's n rows.
func AllRows(n int) Queries { return Queries{Own: num.UpTo[int32](n)} }

// AreNew reports whether the queries are new rows.
func (q Queries) AreNew() bool { return q.New.Dense != nil || q.New.Sparse != nil }

// Count returns the number of queries.
func (q Queries) Count() int {
	if q.AreNew() {
		return q.New.Rows()
	}
	return len(q.Own)
}

// NeighbourSearch asks for the K rows of least cost from each query. One of the
// run's own rows never finds itself.
type NeighbourSearch struct {
	Queries
	K int
	// Groups, unless nil, has a number that is not negative for each reference
	// row. An own row then skips every row of its group.
	Groups []int32
	// Sizes, unless nil, has a size from 1 to MaxRowSize for each reference row.
	// Each cost is then multiplied by WardFactor. A new row has size 1.
	Sizes []float32
	// Within, unless nil, has for each query the greatest cost that is of
	// interest. A tight one saves work.
	Within []float64
}

// WardFactor returns 2ab/(a+b), which turns the squared distance between the
// means of clusters of those sizes into the square of their height in Ward's tree.
func WardFactor(a, b float32) float64 {
	return 2 * float64(a) * float64(b) / (float64(a) + float64(b))
}

// Neighbours holds K results for each query, the nearest first. Where there are
// fewer to find, the rest have row −1 and cost +Inf.
type Neighbours struct {
	K     int
	Rows  []int32
	Costs []float64
}

// NewNeighbours returns room for the results of a search.
func NewNeighbours(queries, k int) *Neighbours {
	return &Neighbours{K: k, Rows: make([]int32, queries*k), Costs: make([]float64, queries*k)}
}

// Of returns the results of query i.
func (n *Neighbours) Of(i int) (rows []int32, costs []float64) {
	return n.Rows[i*n.K:][:n.K], n.Costs[i*n.K:][:n.K]
}

// References is the host's record of a neighbours run's rows, with the checks
// on its calls.
type References struct {
	Points
	// Retired marks rows, and Live counts the others.
	Retired []bool
	Live    int
	copied  bool    // the dense values are not the caller's
	changed []int32 // rows replaced or retired since a RowTree or Postings last looked
}

// NewReferences checks points.
func NewReferences(points Points) (*References, error) {
	points.Weights = nil
	if (points.Dense == nil) == (points.Sparse == nil) || points.Rows() < 1 || points.Cols() < 1 {
		return nil, errors.New("a search for neighbours needs one matrix, with at least one row and one column")
	}
	r := &References{Points: points, Retired: make([]bool, points.Rows()), Live: points.Rows()}
	return r, r.validateLike(points)
}

// validateLike checks rows that are to be compared with the references.
func (r *References) validateLike(p Points) error {
	if (p.Dense == nil) != (r.Dense == nil) || (p.Sparse == nil) != (r.Sparse == nil) || p.Cols() != r.Cols() {
		return fmt.Errorf("the rows must have %d columns and be dense or sparse as the reference rows are", r.Cols())
	}
	if p.Rows() == 0 {
		return nil
	}
	if err := p.ValidateShape(); err != nil {
		return err
	}
	if p.Sparse != nil {
		_, err := p.magnitudes(0, p.Rows())
		return err
	}
	for i, v := range p.Dense.Values {
		if !withinRange(v) {
			return outOfRange(i/p.Cols(), i%p.Cols(), v)
		}
	}
	return nil
}

func (r *References) validateRows(rows []int32) error {
	for _, row := range rows {
		if row < 0 || int(row) >= len(r.Retired) {
			return fmt.Errorf("there is no row %d among %d, numbered from 0", row, len(r.Retired))
		}
	}
	return nil
}

func (r *References) validateQueries(q Queries) error {
	if !q.AreNew() {
		return r.validateRows(q.Own)
	}
	if q.Own != nil {
		return errors.New("queries are either a run's own rows or new ones, not both")
	}
	return r.validateLike(q.New)
}

// ValidateSearch checks the argument of NeighbourRun.Search.
func (r *References) ValidateSearch(s NeighbourSearch) error {
	if err := r.validateQueries(s.Queries); err != nil {
		return err
	}
	switch n := r.Rows(); {
	case s.K < 1 || s.K > MaxNeighbours:
		return fmt.Errorf("the number of neighbours must be from 1 to %d, not %d", MaxNeighbours, s.K)
	case s.Groups != nil && (len(s.Groups) != n || slices.Min(s.Groups) < 0):
		return fmt.Errorf("each of the %d rows needs a group that is not negative", n)
	case s.Sizes != nil && len(s.Sizes) != n:
		return fmt.Errorf("there are %d sizes for %d rows", len(s.Sizes), n)
	case s.Within != nil && (len(s.Within) != s.Count() || slices.ContainsFunc(s.Within, func(v float64) bool { return !(v >= 0) })):
		return fmt.Errorf("each of the %d queries needs a greatest cost that is not negative", s.Count())
	}
	for row, size := range s.Sizes {
		if !(size >= 1 && size <= MaxRowSize) && !r.Retired[row] {
			return fmt.Errorf("the size of row %d is %v: it must be from 1 to %d", row, size, int64(MaxRowSize))
		}
	}
	for _, row := range s.Own {
		if r.Retired[row] {
			return fmt.Errorf("row %d is retired, so it has no neighbours", row)
		}
	}
	return nil
}

// ValidateDistances checks the arguments of NeighbourRun.Distances.
func (r *References) ValidateDistances(out []float32, q Queries, lo, hi int) error {
	if err := r.validateQueries(q); err != nil {
		return err
	}
	if lo < 0 || hi < lo || hi > r.Rows() || len(out) != q.Count()*(hi-lo) {
		return fmt.Errorf("%d values are not the distances of %d queries from rows %d to %d of %d", len(out), q.Count(), lo, hi, r.Rows())
	}
	return nil
}

// Source returns the matrix that holds the queries, and the row in it of query i.
func (r *References) Source(q Queries, i int) (Points, int) {
	if q.AreNew() {
		return q.New, i
	}
	return r.Points, int(q.Own[i])
}

// Retire checks and records a call of NeighbourRun.Retire.
func (r *References) Retire(rows []int32) error {
	if err := r.validateRows(rows); err != nil {
		return err
	}
	for _, row := range rows {
		if !r.Retired[row] {
			r.Retired[row] = true
			r.Live--
			r.changed = append(r.changed, row)
		}
	}
	return nil
}

// Replace checks and records a call of NeighbourRun.Replace. A row that is
// listed twice takes the later values.
func (r *References) Replace(rows []int32, with Points) error {
	if err := errors.Join(r.validateRows(rows), r.validateLike(with)); err != nil {
		return err
	}
	if with.Rows() != len(rows) {
		return fmt.Errorf("%d rows cannot replace %d", with.Rows(), len(rows))
	}
	r.changed = append(r.changed, rows...)
	if r.Sparse != nil {
		r.Sparse = replaceSparse(r.Sparse, rows, with.Sparse)
		return nil
	}
	if !r.copied {
		r.Dense, r.copied = &data.Dense{Rows: r.Dense.Rows, Cols: r.Dense.Cols, Values: slices.Clone(r.Dense.Values)}, true
	}
	for i, row := range rows {
		copy(r.Dense.Row(int(row)), with.Dense.Row(i))
	}
	return nil
}

func replaceSparse(x *data.Sparse, rows []int32, with *data.Sparse) *data.Sparse {
	from := make([]int32, x.Rows()) // 1 + the row of with
	for i, row := range rows {
		from[row] = int32(i + 1)
	}
	most := len(x.Index) + len(with.Index)
	out := &data.Sparse{Cols: x.Cols, Offsets: make([]int64, 1, x.Rows()+1), Index: make([]uint32, 0, most), Values: make([]float32, 0, most)}
	for row, i := range from {
		index, values := x.Row(row)
		if i > 0 {
			index, values = with.Row(int(i - 1))
		}
		out.Index, out.Values = append(out.Index, index...), append(out.Values, values...)
		out.Offsets = append(out.Offsets, int64(len(out.Index)))
	}
	return out
}

// SquaredDistanceTo returns Σ(x−y)² in float64, for row i of p and row j of q,
// which are both dense or both sparse.
func (p Points) SquaredDistanceTo(i int, q Points, j int) float64 {
	if p.Dense != nil {
		return SquaredDistance(p.Dense.Row(i), q.Dense.Row(j))
	}
	a, x := p.Sparse.Row(i)
	b, y := q.Sparse.Row(j)
	total := 0.0
	for i, j = 0, 0; i < len(a) && j < len(b); {
		// Which row comes next cannot be foreseen, so masks stand in for branches.
		gap := int64(a[i]) - int64(b[j])
		left, right := (gap-1)>>63, (-gap-1)>>63
		d := float64(math.Float32frombits(math.Float32bits(x[i])&uint32(left))) - float64(math.Float32frombits(math.Float32bits(y[j])&uint32(right)))
		total += d * d
		i, j = i-int(left), j-int(right)
	}
	for _, rest := range [2][]float32{x[i:], y[j:]} {
		for _, v := range rest {
			total += float64(v) * float64(v)
		}
	}
	return total
}
