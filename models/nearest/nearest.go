// Package nearest lets a model that cannot place new rows by itself predict by
// the nearest of the rows that it was fitted to.
package nearest

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
)

// sliceQueries go to the backend at once: enough to fill it, and few enough to
// notice a cancellation.
const sliceQueries = 1 << 15

// Search is run.Search in slices of queries, between which it heeds ctx.
func Search(ctx context.Context, run kernels.NeighbourRun, s kernels.NeighbourSearch) (*kernels.Neighbours, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	count := s.Count()
	if count <= sliceQueries || s.Within != nil && len(s.Within) != count {
		return run.Search(s)
	}
	// Each call also costs time in proportion to the reference rows, so there are few.
	step := max(sliceQueries, count/32+1)
	var all *kernels.Neighbours
	for lo := 0; lo < count; lo += step {
		found, err := run.Search(slice(s, lo, min(lo+step, count)))
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		if lo == 0 {
			all = kernels.NewNeighbours(count, s.K)
		}
		copy(all.Rows[lo*s.K:], found.Rows)
		copy(all.Costs[lo*s.K:], found.Costs)
	}
	return all, nil
}

func slice(s kernels.NeighbourSearch, lo, hi int) kernels.NeighbourSearch {
	switch {
	case s.New.Dense != nil:
		s.New = kernels.Points{Dense: s.New.Dense.Slice(lo, hi)}
	case s.New.Sparse != nil:
		s.New = kernels.Points{Sparse: s.New.Sparse.Slice(lo, hi)}
	default:
		s.Own = s.Own[lo:hi]
	}
	if s.Within != nil {
		s.Within = s.Within[lo:hi]
	}
	return s
}

// Rows are a model's fitted rows. They are safe for concurrent use.
type Rows struct {
	// Points must not change.
	Points kernels.Points

	mu     sync.Mutex
	opened map[kernels.Backend]kernels.NeighbourRun
}

// New keeps points, without a copy.
func New(points kernels.Points) *Rows { return &Rows{Points: points} }

// Find returns the k fitted rows nearest to each of queries, which are dense or
// sparse as those are. The first call on a backend uploads the rows.
func (r *Rows) Find(ctx context.Context, backend kernels.Backend, queries kernels.Points, k int) (*kernels.Neighbours, error) {
	r.mu.Lock() // One search already uses the whole backend.
	defer r.mu.Unlock()
	if r.opened[backend] == nil {
		run, err := backend.OpenNeighbours(r.Points)
		if err != nil {
			return nil, err
		}
		if r.opened == nil {
			r.opened = map[kernels.Backend]kernels.NeighbourRun{}
		}
		r.opened[backend] = run
	}
	return Search(ctx, r.opened[backend], kernels.NeighbourSearch{Queries: kernels.Queries{New: queries}, K: k})
}

// Release frees what Find has left on the backends.
func (r *Rows) Release() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, run := range r.opened {
		err = errors.Join(err, run.Close())
	}
	r.opened = nil
	return err
}

// The members of a model file: a dense matrix, or the three arrays of a sparse one.
const (
	denseMember   = "rows"
	offsetsMember = "rows_indptr"
	indexMember   = "rows_indices"
	valuesMember  = "rows_data"
)

// Encode stores the rows.
func (r *Rows) Encode(f *modelfile.File) {
	if x := r.Points.Dense; x != nil {
		modelfile.PutDense(f, denseMember, x)
		return
	}
	x := r.Points.Sparse
	first, end := x.Offsets[0], x.Offsets[x.Rows()]
	offsets := make([]int64, len(x.Offsets))
	for i, offset := range x.Offsets {
		offsets[i] = offset - first
	}
	modelfile.Put(f, offsetsMember, offsets)
	modelfile.Put(f, indexMember, x.Index[first:end])
	modelfile.Put(f, valuesMember, x.Values[first:end])
}

// Decode is the inverse of Encode, for rows of cols columns. It does not trust the file.
func Decode(f *modelfile.File, cols int) (*Rows, error) {
	var points kernels.Points
	if f.Has(offsetsMember) {
		offsets, offsetsErr := modelfile.Get[int64](f, offsetsMember, -1)
		index, indexErr := modelfile.Get[uint32](f, indexMember, -1)
		values, err := modelfile.Get[float32](f, valuesMember, len(index))
		if err := errors.Join(offsetsErr, indexErr, err); err != nil {
			return nil, err
		}
		points.Sparse = &data.Sparse{Cols: cols, Offsets: offsets, Index: index, Values: values}
	} else {
		dense, err := modelfile.GetDense(f, denseMember, -1, cols)
		if err != nil {
			return nil, err
		}
		points.Dense = dense
	}
	if _, err := kernels.NewReferences(points); err != nil {
		return nil, fmt.Errorf("the fitted rows: %w", err)
	}
	return New(points), nil
}
