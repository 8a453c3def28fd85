package kernels

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/gpufit/gpufit/data"
)

// MaxRank is the most columns that a factor has.
const MaxRank = 1 << 12

// MatrixBackend multiplies a large matrix by tall, narrow factors, and factors
// by each other. Products are made in float32. Each is summed in an order that
// the shapes alone decide.
type MatrixBackend interface {
	// OpenMatrix uploads a matrix. The run may keep using its memory.
	OpenMatrix(m Matrix) (MatrixRun, error)
	// NewFactor returns a factor of zeros.
	NewFactor(rows, cols int) (Factor, error)
	// Gram returns aᵀ·b, row-major. Blocks of rows are added up in float64.
	Gram(a, b Factor) ([]float64, error)
	// Transform sets out to a·small, or adds that to it. small is row-major,
	// a's columns × out's columns. out is not a.
	Transform(out, a Factor, small []float32, add bool) error

	NMFBackend
}

// MatrixRun is a matrix X on a backend. A sparse one is held both by rows and
// by columns, so that no pass scatters.
type MatrixRun interface {
	// Matrix returns X as it was given.
	Matrix() Matrix
	// Multiply sets out to X·b (ByRows) or Xᵀ·b (ByColumns). out is not b.
	Multiply(side Side, out, b Factor) error
	// Solve fits each row, or column, of a sparse X to its own entries.
	Solve(s Solve) error
	NMFRun
	// Close frees the run.
	Close() error
}

// Factor is a dense matrix that stays on the backend that made it.
type Factor interface {
	Shape() (rows, cols int)
	// Upload and Download copy from and to a matrix of the same shape.
	Upload(from *data.Dense) error
	Download(to *data.Dense) error
	// Close frees the factor.
	Close() error
}

// Side says whether a pass yields one result for each row or for each column.
type Side int

// The sides of a matrix.
const (
	ByRows Side = iota
	ByColumns
)

// Other returns the opposite side.
func (s Side) Other() Side { return 1 - s }

// Matrix is a matrix to factorise. Exactly one of Dense and Sparse is set.
type Matrix struct {
	Dense  *data.Dense
	Sparse *data.Sparse
	// FactorCols, unless 0, is about how many columns one side's factors will have in
	// all. A backend that must choose whether the matrix streams leaves room for them.
	FactorCols int
}

// Len returns the number of rows (ByRows) or of columns (ByColumns).
func (m Matrix) Len(side Side) int {
	if m.Dense != nil {
		return [...]int{m.Dense.Rows, m.Dense.Cols}[side]
	}
	return [...]int{m.Sparse.Rows(), m.Sparse.Cols}[side]
}

// Values returns the stored values.
func (m Matrix) Values() []float32 {
	if m.Dense != nil {
		return m.Dense.Values
	}
	return m.Sparse.Values
}

// Validate checks the matrix's structure and size. It does not read a dense
// matrix's values, on which no address depends.
func (m Matrix) Validate() error {
	if (m.Dense == nil) == (m.Sparse == nil) {
		return errors.New("a matrix is either dense or sparse")
	}
	rows, cols := m.Len(ByRows), m.Len(ByColumns)
	if min(rows, cols) < 1 || max(rows, cols) > math.MaxInt32 {
		return fmt.Errorf("a matrix has 1 to %d rows and columns, not %d×%d", math.MaxInt32, rows, cols)
	}
	if m.Sparse != nil {
		return m.Sparse.Validate()
	}
	return ValidateCopy(m.Dense, rows, cols)
}

// ValidateFactors checks that out has a row for each row or column of the
// matrix, as side says, and that other has as many columns and spans the other side.
func (m Matrix) ValidateFactors(side Side, out, other Factor) error {
	if side != ByRows && side != ByColumns {
		return fmt.Errorf("a matrix has no side %d", side)
	}
	if out == other {
		return errOverwrite
	}
	outRows, outCols := out.Shape()
	rows, cols := other.Shape()
	if outRows != m.Len(side) || rows != m.Len(side.Other()) || cols != outCols {
		return fmt.Errorf("a %d×%d matrix and a %d×%d factor cannot give a %d×%d one", m.Len(side), m.Len(side.Other()), rows, cols, outRows, outCols)
	}
	return nil
}

var errOverwrite = errors.New("a product cannot overwrite its own factor")

// ValidateFactorShape checks the arguments of NewFactor.
func ValidateFactorShape(rows, cols int) error {
	if rows < 1 || rows > math.MaxInt32 || cols < 1 || cols > MaxRank {
		return fmt.Errorf("a factor has 1 to %d rows and 1 to %d columns, not %d×%d", math.MaxInt32, MaxRank, rows, cols)
	}
	return nil
}

// ValidateCopy checks that m is rows × cols.
func ValidateCopy(m *data.Dense, rows, cols int) error {
	if m.Rows != rows || m.Cols != cols || len(m.Values) != rows*cols {
		return fmt.Errorf("a %d×%d matrix of %d values is not %d×%d", m.Rows, m.Cols, len(m.Values), rows, cols)
	}
	return nil
}

// ValidateGram checks the arguments of Gram.
func ValidateGram(a, b Factor) error {
	aRows, _ := a.Shape()
	if bRows, _ := b.Shape(); aRows != bRows {
		return fmt.Errorf("factors of %d and %d rows do not match", aRows, bRows)
	}
	return nil
}

// ValidateTransform checks the arguments of Transform.
func ValidateTransform(out, a Factor, small []float32) error {
	if out == a {
		return errOverwrite
	}
	_, depth := a.Shape()
	if _, cols := out.Shape(); len(small) != depth*cols {
		return fmt.Errorf("%d values are not a %d×%d matrix", len(small), depth, cols)
	}
	return ValidateGram(out, a)
}

// Gatherer is a factor that may lie in parts on several backends.
type Gatherer interface {
	// Whole moves it to the first of them, and returns it as that one's factor.
	Whole() (Factor, error)
}

// Own returns two factors as F, a backend's own type.
func Own[F Factor](a, b Factor) (ownA, ownB F, err error) {
	if ownA, err = own[F](a); err == nil {
		ownB, err = own[F](b)
	}
	return ownA, ownB, err
}

func own[F Factor](f Factor) (own F, err error) {
	if parts, ok := f.(Gatherer); ok {
		if f, err = parts.Whole(); err != nil {
			return own, err
		}
	}
	own, ok := f.(F)
	if !ok {
		err = errors.New("a factor belongs to another backend")
	}
	return own, err
}

// UploadFactor returns a new factor that holds m.
func UploadFactor(backend MatrixBackend, m *data.Dense) (Factor, error) {
	f, err := backend.NewFactor(m.Rows, m.Cols)
	if err != nil {
		return nil, err
	}
	if err := f.Upload(m); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// DownloadFactor returns a copy of f.
func DownloadFactor(f Factor) (*data.Dense, error) {
	m := data.NewDense(f.Shape())
	return m, f.Download(m)
}

// DownloadBulk is DownloadFactor into a data.NewBulkDense, which the caller releases.
func DownloadBulk(f Factor) (*data.Dense, error) {
	m, err := data.NewBulkDense(f.Shape())
	if err == nil {
		err = f.Download(m)
	}
	if err != nil {
		m.Release()
		return nil, err
	}
	return m, nil
}

// Product returns x·b, for a matrix that is needed only once.
func Product(backend MatrixBackend, x Matrix, b *data.Dense) (_ *data.Dense, err error) {
	run, err := backend.OpenMatrix(x)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	return Multiply(backend, run, b)
}

// Multiply returns X·b, for a run on backend.
func Multiply(backend MatrixBackend, run MatrixRun, b *data.Dense) (_ *data.Dense, err error) {
	right, rightErr := UploadFactor(backend, b)
	out, outErr := backend.NewFactor(run.Matrix().Len(ByRows), b.Cols)
	defer func() { err = errors.Join(err, Closers{right, out}.Close()) }()
	if err := cmp.Or(rightErr, outErr); err != nil {
		return nil, err
	}
	if err := run.Multiply(ByRows, out, right); err != nil {
		return nil, err
	}
	return DownloadFactor(out)
}

// Closers are runs and factors that are closed together.
type Closers []io.Closer

// Add takes on more. A nil one, as comes with an error, is ignored.
func (c *Closers) Add(more ...io.Closer) { *c = append(*c, more...) }

// Close closes them all.
func (c Closers) Close() (err error) {
	for _, one := range c {
		if one != nil {
			err = errors.Join(err, one.Close())
		}
	}
	return err
}
