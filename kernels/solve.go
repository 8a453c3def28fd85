package kernels

import (
	"errors"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/internal/random"
)

// MaxSolveRank is the most columns, besides the bias, of the factors of a Solve.
// One row's equations then fit in the shared memory of any GPU that is served.
const MaxSolveRank = 100

// LeastPivot is the least fraction of a diagonal entry that the Cholesky
// factorisation of a Solve leaves, so that rounding cannot break it.
const LeastPivot = 1e-6

// Solve asks for a Bayesian linear regression for each row of a sparse matrix,
// over that row's stored entries alone. A factor's last column is a bias. With
// row i of Out as θ = (u, b), and row j of Other as (v, c), the entry x is
//
//	x ~ Normal( u·v + b + c,  1 / (Noise · Scales[i] · OtherScales[j]) )
//
// so that, with z = (v, 1), s = Noise·Scales[i] and w = OtherScales[j], θ has
//
//	precision A = Precision + s · Σ w · E[z·zᵀ]
//	mean        = A⁻¹ · ( Shift + s · Σ w · (x − c)·z )
//
// With ByColumns, rows and columns change places.
type Solve struct {
	Side Side
	// Out receives each row's mean or, with Draw, mean + L⁻ᵀ·e, where A = L·Lᵀ.
	// The normal numbers e[k] are Normal(Key.At(i).At(k)).
	Out, Other Factor
	Draw       bool
	Key        random.Key

	// Precision, row-major and symmetric, and Shift, which is Precision times the
	// mean, are the prior of every row.
	Precision, Shift []float32
	Noise            float32
	// Scales and OtherScales have one column. Both are nil where all are 1.
	Scales, OtherScales Factor
	// OtherVariances makes the values of Other independent and uncertain, and
	// Variances then receives 1/A[k,k], those of the best such fit to Out. Both
	// may be nil.
	Variances, OtherVariances Factor

	// Errors receives two values for each row: Σ w · E[(x − u·v − b − c)²] under
	// the new Out, and the sum of the logarithms of its Variances, or 0.
	Errors Factor
}

// Validate checks a solve against its matrix.
func (s Solve) Validate(m Matrix) error {
	if m.Sparse == nil || s.Out == nil || s.Other == nil || s.Errors == nil {
		return errors.New("a solve needs a sparse matrix, two factors and a place for its errors")
	}
	if err := m.ValidateFactors(s.Side, s.Out, s.Other); err != nil {
		return err
	}
	rows, cols := s.Out.Shape()
	others, _ := s.Other.Shape()
	switch {
	case cols > MaxSolveRank+1:
		return fmt.Errorf("a solve has a rank of at most %d, not %d", MaxSolveRank, cols-1)
	case len(s.Precision) != cols*cols || len(s.Shift) != cols:
		return fmt.Errorf("a prior of %d and %d values does not suit %d columns", len(s.Precision), len(s.Shift), cols)
	case !(s.Noise > 0):
		return fmt.Errorf("the noise cannot have a precision of %g", s.Noise)
	case (s.Scales == nil) != (s.OtherScales == nil) || (s.Variances == nil) != (s.OtherVariances == nil):
		return errors.New("a solve takes scales, or variances, for both sides or for neither")
	}
	seen := map[Factor]bool{s.Out: true, s.Other: true}
	for _, want := range []struct {
		Factor
		rows, cols int
	}{{s.Errors, rows, 2}, {s.Scales, rows, 1}, {s.OtherScales, others, 1}, {s.Variances, rows, cols}, {s.OtherVariances, others, cols}} {
		if want.Factor == nil {
			continue
		}
		if r, c := want.Shape(); r != want.rows || c != want.cols || seen[want.Factor] {
			return fmt.Errorf("a solve needs a %d×%d factor of its own where it has a %d×%d one", want.rows, want.cols, r, c)
		}
		seen[want.Factor] = true
	}
	return nil
}

// SolveFactors are those of a Solve, as a backend's own type. Absent ones are zero.
type SolveFactors[F Factor] struct{ Out, Other, Scales, OtherScales, Variances, OtherVariances, Errors F }

// OwnSolve validates s, and returns its factors as F.
func OwnSolve[F Factor](s Solve, m Matrix) (f SolveFactors[F], err error) {
	if err := s.Validate(m); err != nil {
		return f, err
	}
	for _, pair := range []struct {
		to   *F
		from Factor
	}{
		{&f.Out, s.Out}, {&f.Other, s.Other}, {&f.Scales, s.Scales}, {&f.OtherScales, s.OtherScales},
		{&f.Variances, s.Variances}, {&f.OtherVariances, s.OtherVariances}, {&f.Errors, s.Errors},
	} {
		if pair.from != nil && err == nil {
			*pair.to, _, err = Own[F](pair.from, pair.from)
		}
	}
	return f, err
}

// Normal maps a key to a standard normal number, through the inverse of its distribution.
func Normal(key random.Key) float64 { return math.Sqrt2 * math.Erfinv(2*key.Float()-1) }
