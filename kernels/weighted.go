package kernels

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
)

// MaxRefineRank is the most columns, besides the bias, of the factors of a
// Refinement. A row then fits in the registers of one warp.
const MaxRefineRank = 600

// A row's steps end once its squared gradient is no more than RefineEnough of
// what it first was, plus RefineLeast. Further steps would follow rounding.
const (
	RefineEnough = 1e-10
	RefineLeast  = 1e-24
)

// WeightedBackend fits factors to a sparse matrix whose entries have weights.
type WeightedBackend interface {
	// OpenWeighted uploads a matrix. The run may keep using its memory.
	OpenWeighted(m Weighted) (WeightedRun, error)
}

// WeightedRun is a weighted matrix on a backend. It is held once, by rows: a
// symmetric matrix serves both of its factors, and another is opened twice.
type WeightedRun interface {
	// Refine moves each row of a factor towards the best fit of its own entries.
	Refine(r Refinement) error
	// Close frees the run.
	Close() error
}

// Weighted is a sparse matrix with a weight, not negative, for each stored value.
type Weighted struct {
	*data.Sparse
	Weights []float32
}

// Validate checks the structure, the values and the weights.
func (m Weighted) Validate() error {
	if err := (Matrix{Sparse: m.Sparse}).Validate(); err != nil {
		return err
	}
	if len(m.Weights) != len(m.Values) || slices.ContainsFunc(m.Weights, func(w float32) bool { return !(w >= 0 && w <= math.MaxFloat32) }) {
		return fmt.Errorf("each of a matrix's %d entries needs a finite weight that is not negative", len(m.Values))
	}
	return nil
}

// Refinement asks for steps of conjugate gradients on each row's weighted ridge
// regression. A factor's last column is a bias. With row i of Own as (u, b) and
// row j of Other as (v, c), the steps start from Own and lower
//
//	Σ w·e² + Ridge·u·u      e = u·v + b + c − x
//
// over the row's entries x, of weight w. A step costs one pass over those
// entries, where a Solve costs about as many passes as there are columns. A
// row's result depends on that row and on Other alone.
type Refinement struct {
	Own, Other Factor
	// Steps may be 0, which leaves Own as it is and only measures.
	Steps int
	Ridge float32
	// Errors receives Σ w·e² and Σ w·e for each row, under the new Own.
	Errors Factor
}

// OwnRefinement validates r against its matrix, and returns its factors as F.
func OwnRefinement[F Factor](r Refinement, m Weighted) (own, other, errs F, err error) {
	if r.Own == nil || r.Other == nil || r.Errors == nil {
		return own, other, errs, errors.New("a refinement needs two factors and a place for its errors")
	}
	if err := (Matrix{Sparse: m.Sparse}).ValidateFactors(ByRows, r.Own, r.Other); err != nil {
		return own, other, errs, err
	}
	rows, cols := r.Own.Shape()
	switch errorRows, errorCols := r.Errors.Shape(); {
	case cols > MaxRefineRank+1:
		err = fmt.Errorf("a refinement has a rank of at most %d, not %d", MaxRefineRank, cols-1)
	case errorRows != rows || errorCols != 2 || r.Errors == r.Own || r.Errors == r.Other:
		err = fmt.Errorf("a refinement needs a %d×2 factor of its own for its errors", rows)
	case r.Steps < 0 || r.Steps > math.MaxInt32 || !(r.Ridge > 0 && r.Ridge <= math.MaxFloat32):
		err = fmt.Errorf("a refinement cannot take %d steps under a ridge of %g", r.Steps, r.Ridge)
	}
	if err != nil {
		return own, other, errs, err
	}
	all, err := OwnAll[F](r.Own, r.Other, r.Errors)
	return all[0], all[1], all[2], err
}
