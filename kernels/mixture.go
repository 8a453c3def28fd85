package kernels

import (
	"errors"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/large"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
)

// Limits of the mixture kernel.
const (
	MaxMixtureComponents = 10000
	// MaxMixtureParameters bounds the numbers in a mixture's parameters, and so
	// in its statistics.
	MaxMixtureParameters = 1 << 28
	// MinResponsibility is float32's rounding of a sum of 1. A smaller
	// responsibility counts as zero, and its share of the sums is skipped.
	MinResponsibility = 1.0 / (1 << 24)
	// MaxSquaredDistance caps |F·(x − mean)|², so that no score is infinite.
	MaxSquaredDistance = 1e37
)

// MixtureBackend runs the mixture kernel. For each row it scores every
// component, and finds the row's density and responsibilities
//
//	log p = log Σ_k exp(score[k])        r[k] = exp(score[k]) / p
//
// It then assigns the row, wholly or in parts, and adds it to its components'
// statistics. Scores are held for a bounded number of rows at a time. A backend
// gives the same bytes for the same input every time, on any number of threads.
type MixtureBackend interface {
	// OpenGaussians uploads dense rows.
	OpenGaussians(spec GaussianSpec) (MixtureRun[*Gaussians], error)
	// OpenMultinomials uploads rows of counts.
	OpenMultinomials(spec MultinomialSpec) (MixtureRun[*Multinomials], error)
}

// MixtureRun is rows on a backend. It has no other state.
type MixtureRun[Parameters any] interface {
	// Pass visits every row once. The statistics are the caller's to keep.
	Pass(parameters Parameters, pass MixturePass) (*MixtureStats, error)
	// Close frees the run.
	Close() error
}

// MixtureSpec is what the runs of all families have in common.
type MixtureSpec struct {
	Components int
	// Weights count each row that many times; nil means once.
	Weights []float32
	// FirstRow is the number of the first row where the rows are a part of a
	// larger input. Draws derive from row numbers.
	FirstRow int64
}

// ValidateMixtureComponents checks a number of components.
func ValidateMixtureComponents(components int) error {
	return num.CheckCount("clusters", components, 1, MaxMixtureComponents)
}

// validate checks the spec for rows × cols values and the given number of parameters.
func (s MixtureSpec) validate(rows, cols, parameters int) error {
	if err := ValidateMixtureComponents(s.Components); err != nil {
		return err
	}
	if cols < 1 {
		return errors.New("the input has no columns")
	}
	if cols > MaxMixtureParameters || parameters > MaxMixtureParameters {
		return fmt.Errorf("%d clusters of %d columns need %d parameters, and the limit is %d: use fewer clusters, fewer columns or a simpler model",
			s.Components, cols, parameters, MaxMixtureParameters)
	}
	if s.Weights != nil && len(s.Weights) != rows {
		return fmt.Errorf("there are %d weights for %d rows", len(s.Weights), rows)
	}
	for r, w := range s.Weights {
		if !(w >= 0 && w <= math.MaxFloat32) {
			return fmt.Errorf("row %d has the weight %v: weights must be finite and not negative", r+1, w)
		}
	}
	return nil
}

// Assignment says how a row is shared among the components.
type Assignment int

const (
	// AssignSoft gives each component the part r[k] of the row.
	AssignSoft Assignment = iota
	// AssignHard gives the row to the first component of highest score.
	AssignHard
	// AssignDrawn gives row i to the first component at which the running sum
	// of r reaches MixturePass.Uniform(FirstRow + i).
	AssignDrawn
)

// MixturePass holds the settings of one pass.
type MixturePass struct {
	Assignment Assignment
	// Key is the key of the draws.
	Key random.Key
	// RowsOnly skips the statistics' Sizes, Sums and Scatter.
	RowsOnly bool

	// The pass fills each of these that is not nil. Labels holds each row's
	// drawn component under AssignDrawn, and otherwise its likeliest.
	Labels       []int32
	LogDensities []float64
	// Responsibilities is rows × components, and ignores weights.
	Responsibilities []float32
}

// Uniform returns the draw in (0, 1] of the whole input's given row.
func (p *MixturePass) Uniform(row int64) float32 {
	return float32(int32(p.Key.At(row)>>40)+1) / (1 << 24)
}

// Validate checks a pass over rows × components.
func (p MixturePass) Validate(rows, components int) error {
	if p.Assignment < AssignSoft || p.Assignment > AssignDrawn {
		return fmt.Errorf("unknown kind of assignment %d", p.Assignment)
	}
	if p.Labels != nil && len(p.Labels) != rows || p.LogDensities != nil && len(p.LogDensities) != rows ||
		p.Responsibilities != nil && len(p.Responsibilities) != rows*components {
		return fmt.Errorf("the outputs do not have room for exactly %d rows and %d clusters", rows, components)
	}
	return nil
}

// MixtureStats are sums over rows. Below, w is a row's weight and a[k] is w
// times the part of it that component k was given.
type MixtureStats struct {
	// LogLikelihood is Σ w·log p.
	LogLikelihood float64
	// Entropy is −Σ a[k]·log r[k], or 0 under AssignDrawn. Taken from
	// LogLikelihood, it leaves Σ a[k]·score[k].
	Entropy float64
	// Sizes is Σ a[k], for each component.
	Sizes []float64
	// Sums is components × columns: Σ a[k]·(x − mean[k]) for Gaussians, and
	// Σ a[k]·x for multinomials.
	Sums []float64
	// Scatter is Σ a[k]·(x − mean[k])(x − mean[k])ᵀ for Gaussians, laid out as
	// their Factors are, with zeros above the diagonal. Moments about each
	// component's own mean keep their digits wherever the component lies.
	Scatter []float64
}

// Add adds the statistics of other rows under the same parameters.
func (s *MixtureStats) Add(other *MixtureStats) {
	s.LogLikelihood += other.LogLikelihood
	s.Entropy += other.Entropy
	for _, pair := range [][2][]float64{{s.Sizes, other.Sizes}, {s.Sums, other.Sums}, {s.Scatter, other.Scatter}} {
		for i, v := range pair[1] {
			pair[0][i] += v
		}
	}
}

// Covariance is the layout of Gaussians' factors.
type Covariance int

const (
	// CovarianceFull is components × columns × columns.
	CovarianceFull Covariance = iota
	// CovarianceTied is columns × columns, shared by all components.
	CovarianceTied
	// CovarianceDiagonal is components × columns. It serves spherical Gaussians too.
	CovarianceDiagonal
)

// GaussianSpec describes a run of Gaussians. The run may keep using Points.
type GaussianSpec struct {
	MixtureSpec
	Points     *data.Dense
	Covariance Covariance
}

// FactorSize returns the length of the factors, and of the scatter.
func (s GaussianSpec) FactorSize() int {
	switch cols := s.Points.Cols; s.Covariance {
	case CovarianceFull:
		return s.Components * cols * cols
	case CovarianceTied:
		return cols * cols
	default:
		return s.Components * cols
	}
}

// Validate checks the spec.
func (s GaussianSpec) Validate() error {
	if s.Points == nil {
		return errors.New("there are no points")
	}
	if s.Covariance < CovarianceFull || s.Covariance > CovarianceDiagonal {
		return fmt.Errorf("unknown kind of covariance %d", s.Covariance)
	}
	if err := s.validate(s.Points.Rows, s.Points.Cols, max(s.FactorSize(), s.Components*s.Points.Cols)); err != nil {
		return err
	}
	return s.Points.Validate()
}

// NewStats returns zeroed statistics for a pass.
func (s GaussianSpec) NewStats(pass MixturePass) *MixtureStats {
	return newMixtureStats(pass, s.Components, s.Points.Cols, s.FactorSize())
}

func newMixtureStats(pass MixturePass, components, cols, scatter int) *MixtureStats {
	if pass.RowsOnly {
		return &MixtureStats{}
	}
	return &MixtureStats{Sizes: make([]float64, components), Sums: make([]float64, components*cols), Scatter: large.Slice[float64](scatter)}
}

// Gaussians score a row x by
//
//	score[k] = Bias[k] − |F[k]·(x − Means[k])|² / 2
//
// F[k] is lower triangular or diagonal, and FᵀF is the inverse covariance.
type Gaussians struct {
	// Bias is the log weight plus the log of the density's constant.
	Bias []float64
	// Means is components × columns.
	Means []float32
	// Factors holds the F, row-major. What lies above a diagonal is ignored.
	Factors []float32
}

// Validate checks the parameters of a run opened on spec.
func (g *Gaussians) Validate(spec GaussianSpec) error {
	return errors.Join(
		validateParameters("biases", g.Bias, spec.Components),
		validateParameters("means", g.Means, spec.Components*spec.Points.Cols),
		validateParameters("factors", g.Factors, spec.FactorSize()))
}

// MultinomialSpec describes a run of multinomials. The run may keep using Counts.
type MultinomialSpec struct {
	MixtureSpec
	// Counts need not be whole.
	Counts *data.Sparse
}

// Validate checks the spec.
func (s MultinomialSpec) Validate() error {
	if s.Counts == nil {
		return errors.New("there are no counts")
	}
	if err := s.validate(s.Counts.Rows(), s.Counts.Cols, s.Components*s.Counts.Cols); err != nil {
		return err
	}
	if err := s.Counts.Validate(); err != nil {
		return err
	}
	for r := range s.Counts.Rows() {
		index, values := s.Counts.Row(r)
		for i, v := range values {
			if v < 0 || v > data.MaxDocTokens {
				return fmt.Errorf("row %d, column %d is %v: counts must be from 0 to %d", r+1, index[i]+1, v, data.MaxDocTokens)
			}
		}
	}
	return nil
}

// NewStats returns zeroed statistics for a pass.
func (s MultinomialSpec) NewStats(pass MixturePass) *MixtureStats {
	return newMixtureStats(pass, s.Components, s.Counts.Cols, 0)
}

// Multinomials score a row x by
//
//	score[k] = Bias[k] + Σ_w x[w]·LogProbabilities[k,w]
type Multinomials struct {
	// Bias is the log weight.
	Bias []float64
	// LogProbabilities is components × columns.
	LogProbabilities []float32
}

// Validate checks the parameters of a run opened on spec.
func (m *Multinomials) Validate(spec MultinomialSpec) error {
	return errors.Join(
		validateParameters("biases", m.Bias, spec.Components),
		validateParameters("log probabilities", m.LogProbabilities, spec.Components*spec.Counts.Cols))
}

// ByWord writes words [lo, hi) of the table that the kernels read: peaks[w] is
// the word's highest log probability, and table[w·stride + k] is component k's
// less that peak. A long document's scores then stay small enough for float32
// to tell its likely components apart.
func (m *Multinomials) ByWord(table, peaks []float32, stride, lo, hi int) {
	components := len(m.Bias)
	words := len(m.LogProbabilities) / components
	// A cache line of each component's words is read at a time.
	const line = 16
	for ; lo < hi; lo += line {
		tops := peaks[lo:min(lo+line, hi)]
		copy(tops, m.LogProbabilities[lo:])
		for k := range components {
			for i, v := range m.LogProbabilities[k*words+lo:][:len(tops)] {
				if table[(lo+i)*stride+k] = v; v > tops[i] {
					tops[i] = v
				}
			}
		}
		for i, peak := range tops {
			row := table[(lo+i)*stride:][:components]
			for k := range row {
				row[k] -= peak
			}
		}
	}
}

// SplitBias returns the largest bias, and every bias less that one in float32.
func SplitBias(bias []float64) (peak float64, rest []float32) {
	peak, rest = math.Inf(-1), make([]float32, len(bias))
	for _, b := range bias {
		peak = max(peak, b)
	}
	for k, b := range bias {
		rest[k] = float32(b - peak)
	}
	return peak, rest
}

// validateParameters checks a length, and that no sum of the values overflows.
func validateParameters[T float32 | float64](name string, values []T, length int) error {
	const limit = 1e22
	if len(values) != length {
		return fmt.Errorf("the mixture has %d %s in place of %d", len(values), name, length)
	}
	for _, v := range values {
		if !(v >= -limit && v <= limit) {
			return fmt.Errorf("one of the mixture's %s is %v", name, v)
		}
	}
	return nil
}
