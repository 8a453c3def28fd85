package kernels

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
)

// Limits and constants of the transport kernel.
const (
	// MaxBins bounds a histogram's bins.
	MaxBins = 1 << 20
	// MaxAxes bounds a grid's axes.
	MaxAxes = 3
	// MaxAxis bounds the bins along one axis.
	MaxAxis = 1 << 15
	// MaxAxisCost bounds a cost, in units of the regularisation.
	MaxAxisCost = 1e6
	// LogOfEmpty stands for the logarithm of 0. Unlike −∞ it can be subtracted from itself.
	LogOfEmpty = -1e30
	// MaxOvershoot bounds how far over-relaxation raises a potential past its target.
	MaxOvershoot = 0.45
	// MaxRelax is the largest Relax at which no step, so bounded, lowers the dual objective.
	MaxRelax = 0.8
	// BalanceUnit is the step of the fixed point in which Balance sums.
	BalanceUnit = 0x1p-32
	// MaxPotential is the largest size of a term of that sum.
	MaxPotential = 1e9
)

// TransportBackend finds the cost of moving one histogram's mass onto another's.
type TransportBackend interface {
	// OpenTransport uploads histograms. The run may keep using their memory.
	OpenTransport(t Transport) (TransportRun, error)
}

// Transport is a set of histograms, and the cost c of moving mass between their
// bins. Exactly one of Positions and Axes is set.
type Transport struct {
	// Rows holds masses that sum to 1 or, with Positions, their running sums, which end at 1.
	Rows *data.Dense

	// Positions ascend, and put the bins on a line, with c(i, j) = |xᵢ − xⱼ|^Power
	// for a Power of 1 or 2. Costs are then exact.
	Positions []float64
	Power     int

	// Axes are symmetric square matrices. The bins are their grid in row-major
	// order, and c is the sum of each axis's cost; any cost matrix is one axis.
	// The cost of a pair a, b is then the least Σπ·c + KL(π | a⊗b) over plans π,
	// so c is in units of the regularisation.
	Axes []*data.Dense
}

// TransportRun is a set of histograms on a backend. With Axes, it is built on
//
//	soft(x)ᵢ = log Σⱼ exp(xⱼ − c(i, j))
//
// which neither overflows nor underflows, and it has a state: a vector h for
// each row, at first 0, which is minus the potential on the side of its centre.
type TransportRun interface {
	// Costs solves each pair. A pair's result does not depend on the others.
	Costs(p Pairs) error
	// Balance makes one pass towards barycentres. It needs Axes, as the next two do.
	Balance(b Balance) error
	// ReadState copies every row's h to dst, and WriteState is its inverse.
	ReadState(dst []float32) error
	WriteState(src []float32) error
	// Close frees the run.
	Close() error
}

// Pairs asks for the costs between histograms a = From[i] and b = To[i]. The
// run's rows are numbered first, and then the Centres.
//
// With Axes, Sinkhorn's iteration starts from g = 0, and moves f to the target
// −soft(g + log b), then g to the target −soft(f + log a). Its result is the dual
// objective a·f + b·(g's target), which never exceeds the true cost.
type Pairs struct {
	// Centres are further histograms, in the form of the rows. It may be nil.
	Centres *data.Dense
	// A nil To pairs each histogram with itself, for which one potential moves
	// half way to its target at each iteration.
	From, To []int32
	// Costs receives the results.
	Costs []float64

	// The rest matters only with Axes. A pair stops after Iterations, or once its
	// result exceeds its entry in Ceilings, which may be nil, or once the
	// potentials' mean distances from their targets sum to at most Tolerance.
	Iterations int
	Ceilings   []float64
	Tolerance  float32
	// Relax is the part of its step by which a potential passes its target, from
	// the second iteration on.
	Relax float32
	// Warm starts from g = −h, and Keep leaves minus g's last target in h. For
	// either, From must be rows, and ascend.
	Warm, Keep bool
}

// Balance is one pass of iterative Bregman projections (Benamou and others
// 2015). For each row a, with b its centre, it sets
//
//	h = soft(log a − soft(log b − h))
type Balance struct {
	// LogCentres is clusters × bins.
	LogCentres *data.Dense
	// Labels holds each row's centre, and Shares its part of that cluster's weight.
	Labels []int32
	Shares []float32
	// Means receives each cluster's sum of share·h. It is summed in fixed point,
	// so that it does not depend on the order of work.
	Means []float64
	// Scalings has the shape of LogCentres, and Softened receives soft of each of its rows.
	Scalings, Softened []float32
}

// Validate checks the histograms and their ground.
func (t Transport) Validate() error {
	if t.Rows == nil || (t.Positions == nil) == (t.Axes == nil) {
		return errors.New("transport needs rows, and exactly one of positions and axes")
	}
	if t.Rows.Rows < 1 || t.Rows.Rows > math.MaxInt32-2*MaxClusters {
		return fmt.Errorf("transport takes from 1 to %d rows, not %d", math.MaxInt32-2*MaxClusters, t.Rows.Rows)
	}
	if err := t.ValidateGround(t.Rows.Cols); err != nil {
		return err
	}
	return t.validateHistograms(t.Rows)
}

// ValidateGround checks that the positions or the axes are those of so many bins.
func (t Transport) ValidateGround(bins int) error {
	if bins < 1 || bins > MaxBins {
		return fmt.Errorf("a histogram has from 1 to %d bins, not %d", MaxBins, bins)
	}
	if t.Axes == nil {
		if x := t.Positions; len(x) != bins || !slices.IsSorted(x) || !(x[bins-1]-x[0] <= MaxCoordinate) || t.Power != 1 && t.Power != 2 {
			return fmt.Errorf("a line needs %d finite positions in ascending order, and a power of 1 or 2", bins)
		}
		return nil
	}
	size := 1
	for _, axis := range t.Axes {
		n := axis.Rows
		if len(t.Axes) > MaxAxes || n < 1 || n > MaxAxis || axis.Cols != n || len(axis.Values) != n*n {
			return fmt.Errorf("the costs must be up to %d square matrices of 1 to %d rows", MaxAxes, MaxAxis)
		}
		for i := range n {
			for j, c := range axis.Row(i)[:i+1] {
				if !(c >= 0 && c <= MaxAxisCost) || c != axis.Values[j*n+i] {
					return fmt.Errorf("the cost between bins %d and %d must be the same both ways, and from 0 to %g", j+1, i+1, MaxAxisCost)
				}
			}
		}
		size *= n
	}
	if size != bins || len(t.Axes) == 0 {
		return fmt.Errorf("the costs are for %d bins, not %d", size, bins)
	}
	return nil
}

func (t Transport) validateHistograms(m *data.Dense) error {
	if m.Cols != t.Rows.Cols || len(m.Values) != m.Rows*m.Cols {
		return fmt.Errorf("%d values in %d columns are not %d histograms of %d bins", len(m.Values), m.Cols, m.Rows, t.Rows.Cols)
	}
	for r := range m.Rows {
		least, total := float32(0), 0.0
		for _, v := range m.Row(r) {
			if !(v >= least) {
				return fmt.Errorf("histogram %d has a mass that is negative or not a number", r+1)
			}
			if total += float64(v); t.Axes == nil {
				least, total = v, float64(v)
			}
		}
		if math.Abs(total-1) > 1e-4 || t.Axes == nil && total != 1 {
			return fmt.Errorf("histogram %d sums to %g, not 1", r+1, total)
		}
	}
	return nil
}

// ValidatePairs checks the argument of TransportRun.Costs.
func (t Transport) ValidatePairs(p Pairs) error {
	n, histograms := len(p.From), t.Rows.Rows
	if len(p.Costs) != n || p.To != nil && len(p.To) != n || p.Ceilings != nil && len(p.Ceilings) != n {
		return fmt.Errorf("%d pairs have %d ends, %d ceilings and room for %d costs", n, len(p.To), len(p.Ceilings), len(p.Costs))
	}
	if p.Centres != nil {
		if err := t.validateHistograms(p.Centres); err != nil {
			return fmt.Errorf("among the centres, %w", err)
		}
		histograms += p.Centres.Rows
	}
	if !allBelow(p.From, histograms) || !allBelow(p.To, histograms) {
		return fmt.Errorf("a pair names a histogram outside the %d that there are", histograms)
	}
	if t.Axes == nil {
		return nil
	}
	if p.Iterations < 1 || p.Iterations > math.MaxInt32 || !(p.Tolerance >= 0) || !(p.Relax >= 0 && p.Relax <= MaxRelax) {
		return fmt.Errorf("there cannot be %d iterations with a tolerance of %g, relaxed by %g", p.Iterations, p.Tolerance, p.Relax)
	}
	for i := 0; i < n && (p.Warm || p.Keep); i++ {
		if int(p.From[i]) >= t.Rows.Rows || i > 0 && p.From[i] <= p.From[i-1] || p.To == nil {
			return errors.New("pairs that use the state must go from ascending rows to other histograms")
		}
	}
	return nil
}

func allBelow(numbers []int32, limit int) bool {
	return !slices.ContainsFunc(numbers, func(i int32) bool { return i < 0 || int(i) >= limit })
}

// ValidateBalance checks the argument of TransportRun.Balance.
func (t Transport) ValidateBalance(b Balance) error {
	if t.Axes == nil || b.LogCentres == nil {
		return errors.New("balancing needs axes and centres")
	}
	size := b.LogCentres.Rows * t.Rows.Cols
	if b.LogCentres.Cols != t.Rows.Cols || len(b.Means) != size || len(b.Scalings) != size || len(b.Softened) != size {
		return fmt.Errorf("balancing needs %d × %d centres, means and scalings", b.LogCentres.Rows, t.Rows.Cols)
	}
	if len(b.Labels) != t.Rows.Rows || len(b.Shares) != t.Rows.Rows || !allBelow(b.Labels, b.LogCentres.Rows) ||
		slices.ContainsFunc(b.Shares, func(s float32) bool { return !(s >= 0 && s <= 1) }) {
		return fmt.Errorf("each of %d rows needs one of %d centres, and a share from 0 to 1", t.Rows.Rows, b.LogCentres.Rows)
	}
	scalings := data.Dense{Rows: b.LogCentres.Rows, Cols: t.Rows.Cols, Values: b.Scalings}
	return errors.Join(b.LogCentres.Validate(), scalings.Validate())
}

// ValidateState checks the argument of TransportRun.ReadState or WriteState.
func (t Transport) ValidateState(state []float32) error {
	if t.Axes == nil || len(state) != len(t.Rows.Values) {
		return fmt.Errorf("the state needs axes and %d values, not %d", len(t.Rows.Values), len(state))
	}
	return nil
}
