package svd

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/train"
)

// Between these norms, the squares of a matrix's singular values stay in float32's range.
const (
	minNorm = 1e-12
	maxNorm = 1e17
)

// negligible is the fraction of the largest squared singular value below which float32 sees only rounding.
const negligible = 1e-14

// ErrRange is the error for a matrix whose values are too large or too small.
var ErrRange = errors.New("the values are too large or too small to square in single precision")

// Operator is the matrix A = X − u·vᵀ, which is never formed.
type Operator struct {
	// Run holds X.
	Run kernels.MatrixRun
	// Shift is u, by rows, and v, by columns. Both are nil where A is X.
	Shift [2][]float32
	// Norm is A's Frobenius norm.
	Norm float64
}

// Iteration is a decomposition under way. With C = AᵀA or AAᵀ, whichever is
// smaller, and c half its least Ritz value, a step is
//
//	next = orthonormal( (C − c)·basis − c²/4 · previous·link )
//
// where link is the change of columns that made basis orthonormal.
type Iteration struct {
	Operator
	backend  kernels.Backend
	k, width int
	short    kernels.Side

	previous, basis, next, spare, long kernels.Factor
	shift                              [2]kernels.Factor
	// square is C, or nil where it is not formed.
	square kernels.MatrixRun

	// squares and axes are C's eigenvalues and vectors where it was solved whole, and no factor is made.
	squares []float64
	axes    *mat.Dense

	link *mat.Dense
	// ritz are the estimates of C's eigenvalues over Norm², descending. They are 0 before the first step.
	ritz []float64
}

// widthFor returns the columns of a basis, which are more than k and fill whole vectors.
func widthFor(k int) int {
	const spare, vector = 8, 16
	return (k + max(spare, k/8) + vector - 1) / vector * vector
}

// FactorCols returns the kernels.Matrix.FactorCols of a search for k triplets.
func FactorCols(k int) int { return widthFor(k) + k }

// NewIteration prepares to find k singular triplets. Start or Restore comes next.
func NewIteration(backend kernels.Backend, a Operator, k int) (_ *Iteration, err error) {
	x := a.Run.Matrix()
	it := &Iteration{Operator: a, backend: backend, k: k, short: kernels.ByColumns}
	if x.Len(kernels.ByRows) < x.Len(kernels.ByColumns) {
		it.short = kernels.ByRows
	}
	if it.Norm = cmp.Or(a.Norm, 1); !(it.Norm >= minNorm && it.Norm <= maxNorm) {
		return nil, fmt.Errorf("%w: their norm is %.3g, outside %g to %g", ErrRange, a.Norm, minNorm, maxNorm)
	}
	if k < 1 || k > kernels.MaxRank {
		return nil, fmt.Errorf("a decomposition has 1 to %d components, not %d", kernels.MaxRank, k)
	}
	it.width = min(widthFor(k), x.Len(it.short), kernels.MaxRank)
	it.link, it.ritz = mat.NewDense(it.width, it.width, nil), make([]float64, it.width)
	if it.spansAll() {
		return it, it.solveWhole()
	}
	for _, f := range []*kernels.Factor{&it.previous, &it.basis, &it.next, &it.spare} {
		if err == nil {
			*f, err = backend.NewFactor(x.Len(it.short), it.width)
		}
	}
	if err == nil {
		it.long, err = backend.NewFactor(x.Len(it.short.Other()), it.width)
	}
	for side, v := range a.Shift {
		if err == nil && v != nil {
			it.shift[side], err = kernels.UploadFactor(backend, &data.Dense{Rows: len(v), Cols: 1, Values: v})
		}
	}
	if err == nil {
		err = it.formSquare()
	}
	if err != nil {
		return nil, errors.Join(err, it.Close())
	}
	return it, nil
}

// Close frees the iteration's factors, but not the run.
func (it *Iteration) Close() error {
	return kernels.Closers{it.square, it.previous, it.basis, it.next, it.spare, it.long, it.shift[0], it.shift[1]}.Close()
}

// Start draws a random basis.
func (it *Iteration) Start(key random.Key) error {
	if it.axes != nil {
		return nil
	}
	start := data.NewDense(it.next.Shape())
	for i := range start.Values {
		start.Values[i] = float32(key.At(int64(i)).Float() - 0.5)
	}
	if err := it.next.Upload(start); err != nil {
		return err
	}
	_, err := Orthonormalize(it.backend, &it.next, &it.spare)
	it.basis, it.next = it.next, it.basis
	return err
}

// multiply sets out to A·b (ByRows) or Aᵀ·b (ByColumns).
func (it *Iteration) multiply(side kernels.Side, out, b kernels.Factor) error {
	if err := it.Run.Multiply(side, out, b); err != nil || it.shift[side] == nil {
		return err
	}
	dots, err := it.backend.Gram(it.shift[side.Other()], b)
	if err != nil {
		return err
	}
	return Transform(it.backend, out, it.shift[side], -1, mat.NewDense(1, it.width, dots), true)
}

// Step improves the basis. It returns the largest fraction by which one of the
// k squared singular values has changed.
func (it *Iteration) Step() (change float64, err error) {
	if it.axes != nil {
		floats.ScaleTo(it.ritz, 1/(it.Norm*it.Norm), it.squares)
		return 0, nil
	}
	if err := it.apply(); err != nil {
		return 0, err
	}
	ritz, turn, err := it.eigen(it.basis, it.spare)
	if err != nil {
		return 0, err
	}
	unit := 1 / (it.Norm * it.Norm)
	floats.Scale(unit, ritz)
	for j, v := range ritz[:min(it.k, it.width)] {
		if gap := math.Abs(v - it.ritz[j]); gap > 100*negligible*ritz[0] {
			change = max(change, gap/max(v, it.ritz[j]))
		}
	}
	// Turned to the Ritz vectors, the columns are nearly orthogonal already.
	err = Transform(it.backend, it.next, it.spare, unit, turn, false)
	if c := ritz[it.width-1] / 2; err == nil && it.ritz[0] > 0 { // A random basis's least value may be all rounding.
		back := times(it.link, turn)
		err = cmp.Or(Transform(it.backend, it.next, it.basis, -c, turn, true), Transform(it.backend, it.next, it.previous, -c*c/4, back, true))
	}
	if err != nil {
		return 0, err
	}
	mix, err := Orthonormalize(it.backend, &it.next, &it.spare)
	if err != nil {
		return 0, err
	}
	it.link = times(turn, mix)
	it.previous, it.basis, it.next, it.ritz = it.basis, it.next, it.previous, ritz
	return change, nil
}

// Captured returns the fraction of A's squared norm that the k components held at the last step.
func (it *Iteration) Captured() float64 { return floats.Sum(it.ritz[:min(it.k, it.width)]) }

// Finish returns the triplets.
func (it *Iteration) Finish() (_ *Result, err error) {
	squares, turn := it.squares, it.axes
	if turn == nil {
		if err := it.multiply(it.short.Other(), it.long, it.basis); err != nil {
			return nil, err
		}
		if squares, turn, err = it.eigen(it.long, it.long); err != nil {
			return nil, err
		}
	}
	r := &Result{Values: make([]float64, it.k)}
	toShort, toLong := mat.NewDense(it.width, it.k, nil), mat.NewDense(it.width, it.k, nil)
	for j := 0; j < min(it.k, it.width) && squares[j] > negligible*squares[0]; j++ {
		r.Values[j] = math.Sqrt(squares[j])
		for i := range it.width {
			toShort.Set(i, j, turn.At(i, j))
			toLong.Set(i, j, turn.At(i, j)/r.Values[j])
		}
	}
	if it.axes != nil {
		r.Left, r.Right, err = it.finishWhole(toShort, toLong)
	} else if r.Right, err = it.fetch(it.basis, toShort); err == nil {
		r.Left, err = it.fetch(it.long, toLong)
	}
	if err != nil {
		return nil, err
	}
	if it.short == kernels.ByRows {
		r.Left, r.Right = r.Right, r.Left
	}
	r.FixSigns()
	return r, nil
}

// fetch returns a·small.
func (it *Iteration) fetch(a kernels.Factor, small *mat.Dense) (_ *data.Dense, err error) {
	rows, _ := a.Shape()
	out, err := it.backend.NewFactor(rows, it.k)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	if err := Transform(it.backend, out, a, 1, small, false); err != nil {
		return nil, err
	}
	return kernels.DownloadBulk(out)
}

// Save stores the state between two steps.
func (it *Iteration) Save(f *modelfile.File) error {
	modelfile.Put(f, "link", it.link.RawMatrix().Data)
	if modelfile.Put(f, "ritz", it.ritz); it.axes != nil {
		return nil
	}
	return cmp.Or(train.SaveFactor(f, "previous", it.previous), train.SaveFactor(f, "basis", it.basis))
}

// Restore is the inverse of Save.
func (it *Iteration) Restore(f *modelfile.File) error {
	link, err := modelfile.Get[float64](f, "link", it.width*it.width)
	if err == nil {
		it.link = mat.NewDense(it.width, it.width, link)
		it.ritz, err = modelfile.Get[float64](f, "ritz", it.width)
	}
	if it.axes != nil {
		return err
	}
	return cmp.Or(err, train.RestoreFactor(f, "previous", it.previous), train.RestoreFactor(f, "basis", it.basis))
}
