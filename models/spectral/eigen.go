package spectral

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/svd"
	"github.com/gpufit/gpufit/models/train"
)

const (
	// panelWidth columns go through the filter at a time. They fill a cache line, and
	// keep the cost of the recurrence's dense terms in proportion to the block's width.
	panelWidth = 16
	// growth is how much the filter favours the least eigenvalue. More would lose
	// the block's other directions to float32's rounding.
	growth = 2e3
	// A filter's gain counts for at most trusted in the estimate of what error it leaves.
	trusted, leastGain = 30, 5
	// rounding is the residual of an eigenvector in float32.
	rounding = 2e-6
)

// solver finds the k least eigenpairs of a laplacian by Chebyshev-filtered
// subspace iteration (Zhou, Saad, Tiago and Chelikowsky 2006). A step applies the
// polynomial that is smallest above the block's greatest Ritz value, and then
// takes Ritz vectors again. The degree goes as 1/√gap, where plain iteration takes 1/gap.
type solver struct {
	*laplacian
	backend  kernels.Backend
	k, width int
	run      kernels.MatrixRun

	basis, next, spare kernels.Factor
	panels             [3]kernels.Factor
	estimates
	// products counts the passes of the whole block through the matrix.
	products int
}

// estimates describe the basis, column by column.
type estimates struct {
	// Values are the Ritz values, ascending, and Residuals are ‖L·v − value·v‖.
	Values    []float64 `json:"values"`
	Residuals []float64 `json:"residuals"`
	// Error estimates the greatest angle between a wanted column and the eigenvectors that
	// the block tends to. It is 0 once float32 can do no better.
	Error float64 `json:"error"`
}

func newSolver(backend kernels.Backend, l *laplacian, k int) (_ *solver, err error) {
	const guard = 6
	n := l.matrix.Rows()
	s := &solver{laplacian: l, backend: backend, k: k, width: (k + max(guard, k/8) + panelWidth - 1) / panelWidth * panelWidth}
	if 2*s.width > n {
		s.width = n
	}
	s.run, err = backend.OpenMatrix(kernels.Matrix{Sparse: l.matrix, FactorCols: 3 * (s.width + panelWidth)})
	for i, f := range []*kernels.Factor{&s.basis, &s.next, &s.spare} {
		if err == nil {
			*f, err = backend.NewFactor(n, s.width)
		}
		if err == nil {
			s.panels[i], err = backend.NewFactor(n, panelWidth)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *solver) close() error {
	if s == nil {
		return nil
	}
	return kernels.Closers{s.run, s.basis, s.next, s.spare, s.panels[0], s.panels[1], s.panels[2]}.Close()
}

// start takes each component's roots, which are eigenvectors where τ is 0, and
// random columns. A block as wide as the matrix is the answer already.
func (s *solver) start(key random.Key) error {
	block := data.NewDense(s.next.Shape())
	whole, known := s.width == block.Rows, len(s.bounds)-1
	for c := range known {
		lo, hi := s.bounds[c], s.bounds[c+1]
		norm := floats.Norm(s.roots[lo:hi], 2)
		for r := lo; r < hi; r++ {
			row := block.Row(r)
			if whole {
				row[r] = 1
				continue
			}
			if row[c] = 1; norm > 0 {
				row[c] = float32(s.roots[r] / norm)
			}
			for j := known; j < s.width; j++ {
				row[j] = float32(key.At(int64(r*s.width+j)).Float() - 0.5)
			}
		}
	}
	if s.Error = math.Pi / 2; whole {
		s.Error = 0
	}
	if err := s.next.Upload(block); err != nil {
		return err
	}
	err := s.project()
	s.basis, s.next = s.next, s.basis
	return err
}

// step improves the basis, unless that cannot be done.
func (s *solver) step(tolerance float64) error {
	if s.Error == 0 {
		return nil
	}
	f := s.chooseFilter(tolerance)
	for first := 0; first < s.width; first += panelWidth {
		if err := s.filter(f, first); err != nil {
			return err
		}
	}
	s.products += f.degree
	if err := s.project(); err != nil {
		return err
	}
	overlaps, err := s.backend.Gram(s.next, s.basis)
	if err != nil {
		return err
	}
	s.basis, s.next, s.Error = s.next, s.basis, 0
	for j := range s.k {
		row := overlaps[j*s.width:][:s.width]
		s.Error = max(s.Error, s.errorOf(j, f, math.Sqrt(max(1-floats.Dot(row, row), 0))))
	}
	return nil
}

// errorOf estimates the error of a column that has just moved by that angle out of the
// block. The residual over the gap bounds it, but loosely where the gap is small.
// The move is the error before the filter, less that after it. The residual over
// the spectrum's width bounds it from below.
func (s *solver) errorOf(j int, f chebyshev, moved float64) float64 {
	const still = 1e-2
	if s.Residuals[j] < rounding && moved < still {
		return 0
	}
	estimate := math.Pi / 2
	if gap := s.Values[s.width-1] - s.Values[j]; gap > 0 {
		estimate = min(estimate, max(s.Residuals[j], rounding)/gap)
	}
	if gain := min(f.gain(s.Values[j]), trusted); gain > 2 {
		estimate = min(estimate, max(moved, still/10)/(gain-1))
	}
	return max(estimate, s.Residuals[j]/max(s.Values[j], ceiling-s.Values[j]))
}

// chebyshev is the polynomial T((centre−λ)/radius), which is within ±1 on centre ± radius.
type chebyshev struct {
	degree         int
	centre, radius float64
}

// rate returns the logarithm of the polynomial's growth at λ with each degree.
func (f chebyshev) rate(value float64) float64 { return math.Acosh(max((f.centre-value)/f.radius, 1)) }

func (f chebyshev) gain(value float64) float64 { return math.Cosh(float64(f.degree) * f.rate(value)) }

// chooseFilter damps all above the block. The degree gives the usual growth at
// the likely least eigenvalue, cannot overflow at 0, and keeps a step to some seconds.
// Near the tolerance, it gives only the gain that is still needed.
func (s *solver) chooseFilter(tolerance float64) chebyshev {
	const narrowest, overflow, stepEntries, lowCap, highCap = 0.1, 1e12, 1 << 32, 50, 5000
	edge := min(max(s.Values[s.width-1], 1e-9), ceiling-2*narrowest)
	f := chebyshev{centre: max((ceiling+edge)/2, 1)}
	f.radius = f.centre - edge
	least := max(s.Values[0]-2*s.Residuals[0], 0)
	affordable := min(max(stepEntries/float64(len(s.matrix.Values))*panelWidth/float64(s.width), lowCap), highCap)
	degree := min(math.Acosh(growth)/f.rate(least), math.Acosh(overflow)/f.rate(0), affordable)
	if needed := 2 * s.Error / tolerance; needed < trusted {
		degree = min(degree, math.Acosh(max(needed, leastGain))/f.rate(s.Values[s.k-1]))
	}
	f.degree = int(math.Ceil(degree))
	return f
}

// filter puts the filtered columns of the basis from first on into next, at
// about length 1. With zᵢ = radiusⁱ·Tᵢ·basis, the recurrence is
//
//	zᵢ₊₁ = 2(I − L)·zᵢ + 2(centre − 1)·zᵢ − radius²·zᵢ₋₁
func (s *solver) filter(f chebyshev, first int) error {
	pick, put := make([]float32, s.width*panelWidth), make([]float32, panelWidth*s.width)
	for j := range panelWidth {
		pick[(first+j)*panelWidth+j] = 0.5
		put[j*s.width+first+j] = float32(1 / (math.Pow(f.radius, float64(f.degree)) * f.gain(s.Values[first+j])))
	}
	before, now, after := s.panels[0], s.panels[1], s.panels[2]
	err := s.backend.Transform(now, s.basis, pick, false)
	shift, back := diagonal(panelWidth, 2*f.centre-2), diagonal(panelWidth, -f.radius*f.radius)
	for i := 0; i < f.degree && err == nil; i++ {
		if err = s.run.Multiply(kernels.ByRows, after, now); f.centre > 1 && err == nil {
			err = s.backend.Transform(after, now, shift, true)
		}
		if i == 1 && err == nil { // The first term is half the size of the rest.
			err = s.backend.Transform(after, before, diagonal(panelWidth, -2*f.radius*f.radius), true)
		} else if i > 1 && err == nil {
			err = s.backend.Transform(after, before, back, true)
		}
		before, now, after = now, after, before
	}
	if err != nil {
		return err
	}
	return s.backend.Transform(s.next, now, put, first > 0)
}

func diagonal(n int, value float64) []float32 {
	m := make([]float32, n*n)
	for j := range n {
		m[j*n+j] = float32(value)
	}
	return m
}

// project replaces next by the Ritz vectors of its span.
func (s *solver) project() error {
	mix, err := svd.Orthonormalize(s.backend, &s.next, &s.spare)
	if err == nil {
		err = s.run.Multiply(kernels.ByRows, s.spare, s.next)
	}
	if err == nil { // −2L·next, whose products keep small eigenvalues above the rounding.
		err = s.backend.Transform(s.spare, s.next, diagonal(s.width, -2), true)
	}
	if err != nil {
		return err
	}
	small, err := s.backend.Gram(s.next, s.spare)
	if err != nil {
		return err
	}
	// What is left of the product outside the span gives the residuals.
	if err := svd.Transform(s.backend, s.spare, s.next, -1, mat.NewDense(s.width, s.width, small), true); err != nil {
		return err
	}
	outside, err := s.backend.Gram(s.spare, s.spare)
	if err != nil {
		return err
	}
	floats.Scale(-0.5, small)
	for j := range s.width {
		if mix.At(j, j) == 0 { // A column that was dropped is no eigenvector of 0.
			small[j*s.width+j] = 2
		}
	}
	var e mat.EigenSym
	if sum := floats.Sum(small) + floats.Sum(outside); math.IsNaN(sum-sum) || !e.Factorize(mat.NewSymDense(s.width, small), true) {
		return errors.New("the search for eigenvectors broke down")
	}
	var turn, turned mat.Dense
	e.VectorsTo(&turn)
	turned.Mul(mat.NewDense(s.width, s.width, outside), &turn)
	s.Values, s.Residuals = e.Values(nil), make([]float64, s.width)
	for j := range s.Residuals {
		s.Residuals[j] = math.Sqrt(max(mat.Dot(turn.ColView(j), turned.ColView(j)), 0)) / 2
	}
	s.next, s.spare = s.spare, s.next
	return svd.Transform(s.backend, s.next, s.spare, 1, &turn, false)
}

// vectors returns the k eigenvectors, as columns.
func (s *solver) vectors() (*data.Dense, error) {
	block, err := kernels.DownloadFactor(s.basis)
	if err != nil {
		return nil, err
	}
	for r := range block.Rows {
		copy(block.Values[r*s.k:], block.Row(r)[:s.k])
	}
	return &data.Dense{Rows: block.Rows, Cols: s.k, Values: block.Values[:block.Rows*s.k]}, nil
}

const (
	basisMember     = "basis"
	estimatesMember = "estimates"
)

func (s *solver) save(f *modelfile.File) error {
	f.PutJSON(estimatesMember, s.estimates)
	return train.SaveFactor(f, basisMember, s.basis)
}

func (s *solver) restore(f *modelfile.File) error {
	if err := f.GetJSON(estimatesMember, &s.estimates); err != nil {
		return err
	}
	if len(s.Values) != s.width || len(s.Residuals) != s.width || s.width == s.matrix.Rows() && s.Error != 0 {
		return errors.New("its eigenvalues do not match its basis")
	}
	return train.RestoreFactor(f, basisMember, s.basis)
}
