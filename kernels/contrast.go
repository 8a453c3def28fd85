package kernels

import (
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
)

// Contrast is a function g of a row's projection.
type Contrast int

// The contrasts.
const (
	LinearContrast Contrast = iota // y
	TanhContrast                   // tanh y
	GaussContrast                  // y·exp(−y²/2)
	CubeContrast                   // y³
	Contrasts                      // their number
)

// ContrastBackend runs the pass of projection pursuit. For each direction u it
// projects every row x, of weight w, to y = u·x, and sums w·g(y)·x and w·g′(y).
// Blocks of rows are summed in float32 and added up in float64, in an order that
// the shapes alone decide.
type ContrastBackend interface {
	// OpenContrast uploads dense points. The rows x are those less origin.
	OpenContrast(points Points, origin []float32) (ContrastRun, error)
}

// ContrastRun is a set of rows on a backend.
type ContrastRun interface {
	// Sums makes one pass. directions has no more rows than the points have columns.
	Sums(directions *data.Dense, g Contrast) (*ContrastSums, error)
	// Project fills out, which is directions × some rows, with the projections of
	// the rows from first, a multiple of Fan.
	Project(out, directions *data.Dense, first int) error
	// Close frees the run.
	Close() error
}

// ContrastSums are the additive results of a pass.
type ContrastSums struct {
	// Moments is directions × columns: Σ w·g(y)·x.
	Moments []float64
	// Slopes is Σ w·g′(y) for each direction.
	Slopes []float64
}

// ValidateContrast checks the arguments of OpenContrast, but for their values.
func (p Points) ValidateContrast(origin []float32) error {
	if p.Dense == nil || len(origin) != p.Cols() {
		return errors.New("projection pursuit takes dense rows, and an origin of their length")
	}
	return errors.Join(p.ValidateShape(), ValidateFactorShape(p.Rows(), p.Cols()))
}

// ValidateProjection checks the arguments of ContrastRun.Project, on rows × cols points.
func ValidateProjection(out, directions *data.Dense, first, rows, cols int) error {
	if first < 0 || first%Fan != 0 || out.Cols < 1 || first+out.Cols > rows {
		return fmt.Errorf("%d rows from row %d are not a part of %d that starts at a multiple of %d", out.Cols, first, rows, Fan)
	}
	return errors.Join(LinearContrast.Validate(directions, cols), ValidateCopy(out, directions.Rows, out.Cols))
}

// Validate checks the arguments of ContrastRun.Sums, on rows of cols columns.
func (g Contrast) Validate(directions *data.Dense, cols int) error {
	switch {
	case g < 0 || g >= Contrasts:
		return fmt.Errorf("there is no contrast %d", g)
	case directions.Rows < 1 || directions.Rows > cols || directions.Cols != cols:
		return fmt.Errorf("a %d×%d matrix is not 1 to %[3]d directions of %[3]d columns", directions.Rows, directions.Cols, cols)
	}
	return directions.Validate()
}
