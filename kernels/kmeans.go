package kernels

import (
	"errors"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/num"
)

// Limits of the k-means kernel. Within MaxCoordinate no squared distance leaves
// float32's range.
const (
	MaxClusters   = 1 << 20
	MaxTrials     = 16
	MaxCoordinate = 1e15
)

// KMeansBackend runs the k-means kernel, which gives each row x the centre c of
// least squared distance, the lowest-numbered among equals, and sums each
// centre's rows. It stores no rows × centres matrix.
//
// For dense rows the distance is Σ(x−c)² in float32, which stays accurate far
// from the origin. A backend may rule centres out by faster arithmetic or by
// bounds, but only where that cannot change the answer. For sparse rows it is
// |x|² − 2x·c + |c|², and 0 where that is under SparseZero·(|x|² + |c|²).
//
// Sums are made in fixed point (see Survey), so they do not depend on the order
// of work, and a run updates them for only those rows whose centre changed.
type KMeansBackend interface {
	// OpenKMeans uploads points. The run may keep using their memory.
	OpenKMeans(points Points) (KMeansRun, error)
}

// SparseZero is the rounding error allowed for in a sparse row's distance.
const SparseZero = 1e-5

// KMeansRun is a set of points on a backend. Each result depends on the call's
// arguments alone. Sums are the run's own, and valid until its next call.
type KMeansRun interface {
	// Step assigns every row to one of the centres, which are clusters × columns.
	// It is quickest when they are near those of the last Step.
	Step(centres *data.Dense) (*ClusterSums, error)
	// Batch is Step for only the given rows, which ascend.
	Batch(centres *data.Dense, rows []int32) (*ClusterSums, error)
	// Nearest gives each row's centre and its squared distance from it.
	Nearest(centres *data.Dense, labels []int32, distances []float32) error
	// Seed chooses rows to be further centres. It reads every row for each, and
	// may copy them, so it suits a run on a sample.
	Seed(s Seeding) ([]int32, error)
	// Close frees the run.
	Close() error
}

// ClusterSums are the additive statistics of an assignment.
type ClusterSums struct {
	// Weights is the total weight of each cluster's rows.
	Weights []float64
	// Sums is clusters × columns: the weighted sum of each cluster's rows.
	Sums []float64
}

// Seeding asks for steps of greedy k-means++ (Arthur and Vassilvitskii 2007).
// With D a row's squared distance from its nearest centre, the potential is the
// sum of weight·D. A step draws Trials rows, each with probability in
// proportion to weight·D, and takes the first that leaves the least potential.
type Seeding struct {
	// Distances holds each row's D before the first step.
	Distances []float32
	Trials    int
	// Draws holds Trials numbers in (0, 1) for each step. The number u picks the
	// first row at which the running sum of weight·D exceeds u·potential.
	Draws []float64
	// Floor ends the steps early, once the potential is no more than it.
	Floor float64
}

// Steps returns the most rows that s chooses.
func (s Seeding) Steps() int { return len(s.Draws) / s.Trials }

// Validate checks a seeding of points.
func (s Seeding) Validate(points Points) error {
	switch {
	case s.Trials < 1 || s.Trials > MaxTrials || len(s.Draws)%s.Trials != 0:
		return fmt.Errorf("seeding cannot make %d draws in steps of %d; a step has 1 to %d", len(s.Draws), s.Trials, MaxTrials)
	case len(s.Distances) != points.Rows():
		return fmt.Errorf("there are %d distances for %d rows", len(s.Distances), points.Rows())
	case !(s.Floor >= 0):
		return fmt.Errorf("the potential cannot fall to %g", s.Floor)
	}
	for _, u := range s.Draws {
		if !(u > 0 && u < 1) {
			return fmt.Errorf("the draw %g is not between 0 and 1", u)
		}
	}
	return validateAmounts("distance", s.Distances)
}

// Points are rows to cluster. Exactly one of Dense and Sparse is set.
type Points struct {
	Dense  *data.Dense
	Sparse *data.Sparse
	// Weights count each row that many times; nil means once.
	Weights []float32
}

// PointsOf returns a set's values and weights: dense where the set is, and otherwise its counts.
func PointsOf(set *data.Set) Points {
	if set.Dense != nil {
		return Points{Dense: set.Dense, Weights: set.Weights}
	}
	return Points{Sparse: set.Counts(), Weights: set.Weights}
}

// Rows returns the number of rows.
func (p Points) Rows() int {
	if p.Dense != nil {
		return p.Dense.Rows
	}
	return p.Sparse.Rows()
}

// Cols returns the number of columns.
func (p Points) Cols() int {
	if p.Dense != nil {
		return p.Dense.Cols
	}
	return p.Sparse.Cols
}

// Weight returns the weight of row r.
func (p Points) Weight(r int) float64 {
	if p.Weights == nil {
		return 1
	}
	return float64(p.Weights[r])
}

// CopyRow writes every column of row r to dst.
func (p Points) CopyRow(dst []float32, r int) {
	if p.Dense != nil {
		memory.Touch(memory.Scattered)
		copy(dst, p.Dense.Row(r))
		return
	}
	clear(dst)
	index, values := p.Sparse.Row(r)
	for i, c := range index {
		dst[c] = values[i]
	}
}

// ValidateShape checks all of the points but a dense matrix's values.
func (p Points) ValidateShape() error {
	switch {
	case (p.Dense == nil) == (p.Sparse == nil):
		return errors.New("points need exactly one of a dense and a sparse matrix")
	case p.Rows() < 1 || p.Cols() < 1:
		return fmt.Errorf("there is nothing to cluster in %d rows of %d columns", p.Rows(), p.Cols())
	case p.Rows() > math.MaxInt32 || p.Cols() > math.MaxInt32:
		return fmt.Errorf("there are %d rows of %d columns; the limit on each is %d", p.Rows(), p.Cols(), math.MaxInt32)
	case p.Weights != nil && len(p.Weights) != p.Rows():
		return fmt.Errorf("there are %d weights for %d rows", len(p.Weights), p.Rows())
	case p.Sparse != nil:
		if err := p.Sparse.Validate(); err != nil {
			return err
		}
	case len(p.Dense.Values) != p.Rows()*p.Cols():
		return p.Dense.Validate()
	}
	return validateAmounts("weight", p.Weights)
}

// ValidateCentres checks centres for the points.
func (p Points) ValidateCentres(centres *data.Dense) error {
	if centres == nil {
		return errors.New("there are no centres")
	}
	if err := ValidateClusters(centres.Rows); err != nil {
		return err
	}
	if centres.Cols != p.Cols() || len(centres.Values) != centres.Rows*centres.Cols {
		return fmt.Errorf("%d values in %d columns are not %d centres of %d columns", len(centres.Values), centres.Cols, centres.Rows, p.Cols())
	}
	for i, v := range centres.Values {
		if !withinRange(v) {
			return fmt.Errorf("among the centres, %w", outOfRange(i/centres.Cols, i%centres.Cols, v))
		}
	}
	return nil
}

// ValidateBatch checks the arguments of KMeansRun.Batch.
func (p Points) ValidateBatch(centres *data.Dense, rows []int32) error {
	previous := int32(-1)
	for _, r := range rows {
		if r <= previous || int(r) >= p.Rows() {
			return fmt.Errorf("a batch's rows must ascend from 0 to %d, and %d does not", p.Rows()-1, r)
		}
		previous = r
	}
	return p.ValidateCentres(centres)
}

// ValidateNearest checks the arguments of KMeansRun.Nearest.
func (p Points) ValidateNearest(centres *data.Dense, labels []int32, distances []float32) error {
	if len(labels) != p.Rows() || len(distances) != p.Rows() {
		return fmt.Errorf("there is room for %d labels and %d distances, for %d rows", len(labels), len(distances), p.Rows())
	}
	return p.ValidateCentres(centres)
}

// ValidateClusters checks a number of clusters.
func ValidateClusters(clusters int) error {
	return num.CheckCount("clusters", clusters, 1, MaxClusters)
}

func validateAmounts(name string, values []float32) error {
	for r, v := range values {
		if !(v >= 0 && v <= math.MaxFloat32) {
			return fmt.Errorf("the %s of row %d is %v: it must be finite and not negative", name, r+1, v)
		}
	}
	return nil
}

// withinRange compares bits without their sign, which also puts NaN out of range.
func withinRange(v float32) bool { return math.Float32bits(v)<<1 <= math.Float32bits(MaxCoordinate)<<1 }

func outOfRange(row, col int, v float32) error {
	return fmt.Errorf("row %d, column %d is %v: values must be finite and within ±%g", row+1, col+1, v, MaxCoordinate)
}
