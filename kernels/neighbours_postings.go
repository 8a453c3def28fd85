package kernels

import "github.com/gpufit/gpufit/data"

// Postings hold the live sparse rows of a neighbours run by column, so that a
// query meets only the rows that it shares a column with.
type Postings struct {
	// Rows has the row in each slot, and then −1 up to a multiple of Fan. Marks describes them.
	Rows []int32
	Marks
	// Columns is columns × slots.
	Columns *data.Sparse
	// Squares is Trust·|y|² for each slot. In float32, Trust·(|x|² + |y|²) − 2x·y
	// is never over the squared distance.
	Squares []float32
	Trust   float64
}

// Trust returns 1 less a bound on the relative error of a float32 sum of that
// many products, and of the few steps around it.
func Trust(terms int) float64 { return max(1-float64(terms+16)/(1<<22), 0) }

// Prepare brings the postings up to date for a search, and reports whether more
// than the marks have changed.
func (p *Postings) Prepare(r *References, s NeighbourSearch) (changed bool) {
	if changed = p.Rows == nil || len(r.changed) > 0; changed {
		p.Rows, r.changed = r.liveRows(), r.changed[:0]
		p.Squares = make([]float32, len(p.Rows))
		live, longest := SelectRows(r.Sparse, p.Rows[:r.Live]), 0
		for slot := range r.Live {
			index, _ := live.Row(slot)
			longest = max(longest, len(index))
		}
		p.Columns, p.Trust = live.Transposed(), Trust(longest)
		for slot := range r.Live {
			_, values := live.Row(slot)
			p.Squares[slot] = float32(p.Trust * SquaredNorm(values))
		}
	}
	p.describe(s, p.Rows)
	return changed
}

// SelectRows returns a copy of the listed rows of x.
func SelectRows(x *data.Sparse, rows []int32) *data.Sparse {
	out := &data.Sparse{Cols: x.Cols, Offsets: make([]int64, len(rows)+1)}
	for i, row := range rows {
		out.Offsets[i+1] = out.Offsets[i] + x.Offsets[row+1] - x.Offsets[row]
	}
	out.Index, out.Values = make([]uint32, out.Offsets[len(rows)]), make([]float32, out.Offsets[len(rows)])
	for i, row := range rows {
		index, values := x.Row(int(row))
		copy(out.Index[out.Offsets[i]:], index)
		copy(out.Values[out.Offsets[i]:], values)
	}
	return out
}

// ByColumn returns the transpose of sparse rows [lo, hi), and their squared lengths.
func (r *References) ByColumn(lo, hi int) (columns *data.Sparse, squares []float32) {
	squares = make([]float32, hi-lo)
	for i := range squares {
		_, values := r.Sparse.Row(lo + i)
		squares[i] = float32(SquaredNorm(values))
	}
	return r.Sparse.Slice(lo, hi).Transposed(), squares
}
