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
	// OpenContrast uploads dense points. The run may keep using their memory.
	OpenContrast(points Points) (ContrastRun, error)
}

// ContrastRun is a set of rows on a backend.
type ContrastRun interface {
	// Sums makes one pass. directions has no more rows than the points have columns.
	Sums(directions *data.Dense, g Contrast) (*ContrastSums, error)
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

// ValidateContrast checks the argument of OpenContrast, but for its values.
func (p Points) ValidateContrast() error {
	if p.Dense == nil {
		return errors.New("projection pursuit takes dense rows")
	}
	return errors.Join(p.ValidateShape(), ValidateFactorShape(p.Rows(), p.Cols()))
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
