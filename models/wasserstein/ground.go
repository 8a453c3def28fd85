package wasserstein

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// ground is the cost of moving mass between bins. Exactly one of positions,
// Grid, coordinates and cost is set.
type ground struct {
	// Power is the root of a cost that gives a distance: 1 for a cost matrix.
	Power int  `json:"power"`
	Grid  Grid `json:"grid"`
	// Epsilon is the regularisation in units of cost, and Regularization is that
	// as a fraction of the median cost. Both are 0 on a line.
	Epsilon        float64 `json:"epsilon"`
	Regularization float64 `json:"regularization"`

	positions         []float64 // by column
	coordinates, cost *data.Dense

	// kernel is the ground as a backend takes it, in which a cost of 1 stands for
	// unit. order lists the columns in the order of its bins.
	kernel kernels.Transport
	unit   float64
	order  []int
}

func (g *ground) exact() bool { return g.positions != nil }

// newGround returns the ground that cfg gives the columns of set.
func newGround(cfg *Config, set *data.Set) (g *ground, err error) {
	g = &ground{Power: max(cfg.Power, 1), Grid: cfg.Grid, coordinates: cfg.Coordinates, cost: cfg.Cost}
	bins := set.Cols()
	switch {
	case cfg.CostFile != "":
		if err = checkDense(bins); err == nil {
			g.cost, err = readBins(cfg.CostFile, set, true)
		}
	case cfg.CoordinatesFile != "":
		g.coordinates, err = readBins(cfg.CoordinatesFile, set, false)
	case g.Grid == Grid{} && g.coordinates == nil && g.cost == nil:
		g.positions, err = positionsOf(cfg, set)
	}
	if err == nil {
		err = g.validate(bins)
	}
	if err != nil {
		return nil, err
	}
	if slices.Contains(g.Grid[:], bins) { // which has one axis
		g.positions, g.Grid = num.UpTo[float64](bins), Grid{}
	} else if g.coordinates != nil && g.coordinates.Cols == 1 {
		for _, x := range g.coordinates.Values {
			g.positions = append(g.positions, float64(x))
		}
		g.coordinates = nil
	}
	if !g.exact() {
		g.Regularization = cmp.Or(cfg.Regularization, defaultRegularization)
	} else if cfg.Regularization != 0 {
		cfg.Noticef("the bins lie on a line, where transport is exact, so the regularisation is not used")
	}
	return g, g.prepare(bins)
}

// validate checks what was given, for so many bins.
func (g *ground) validate(bins int) error {
	if bins < 1 || bins > kernels.MaxBins {
		return fmt.Errorf("a histogram has from 1 to %d bins, not %d: merge bins, or use kmeans", kernels.MaxBins, bins)
	}
	switch {
	case g.exact():
		return nil
	case g.cost != nil:
		if err := g.cost.Validate(); err != nil {
			return fmt.Errorf("the cost matrix: %w", err)
		}
		return validateCost(g.cost, bins)
	case g.coordinates != nil:
		if err := g.coordinates.Validate(); err != nil {
			return fmt.Errorf("the coordinates: %w", err)
		}
		if g.coordinates.Rows != bins || g.coordinates.Cols < 1 {
			return fmt.Errorf("there are %d × %d coordinates for the input's %d columns", g.coordinates.Rows, g.coordinates.Cols, bins)
		}
		return nil
	}
	cells := 1.0
	for _, n := range g.Grid.lengths() {
		cells *= float64(n)
	}
	if cells != float64(bins) || g.Grid == (Grid{}) {
		return fmt.Errorf("the grid %s has %.0f cells, but the input has %d columns", g.Grid, cells, bins)
	}
	return nil
}

func validateCost(cost *data.Dense, bins int) error {
	if cost.Rows != bins || cost.Cols != bins {
		return fmt.Errorf("the cost matrix is %d × %d, but the input has %d columns", cost.Rows, cost.Cols, bins)
	}
	rounding := 1e-6 * medianCost(cost)
	for i := range bins {
		for j, c := range cost.Row(i)[:i+1] {
			switch there, back := float64(c), float64(cost.Values[j*bins+i]); {
			case min(there, back) < -rounding:
				return fmt.Errorf("the cost between bins %d and %d is negative", j+1, i+1)
			case i == j && there > 1e3*rounding:
				return fmt.Errorf("the cost from bin %d to itself is %g, not 0: the matrix must hold costs, not similarities", i+1, c)
			case math.Abs(there-back) > rounding+1e-4*there:
				return fmt.Errorf("the cost from bin %d to bin %d is %g, but back it is %g: the matrix must be symmetric", i+1, j+1, c, cost.Values[j*bins+i])
			}
		}
	}
	return nil
}

// checkDense refuses a full matrix of costs that cannot fit. A fit holds it as it
// was given, scaled, exponentiated and in a file.
func checkDense(bins int) error {
	const instead = "merge bins, or use a --grid at --power 2 or bins on a line, which need no such matrix, or kmeans"
	bytes := 16 * int64(bins) * int64(bins)
	if bins > kernels.MaxAxis {
		return fmt.Errorf("the costs between %d bins need %s, and the limit is %d bins: %s", bins, memory.Format(bytes), kernels.MaxAxis, instead)
	}
	if err := memory.Check(fmt.Sprintf("the costs between %d bins", bins), bytes); err != nil {
		return fmt.Errorf("%w: %s", err, instead)
	}
	return nil
}

// prepare builds the kernel's form, and sets Epsilon unless it is set.
func (g *ground) prepare(bins int) error {
	if g.order = num.UpTo[int](bins); g.exact() {
		slices.SortStableFunc(g.order, func(a, b int) int { return cmp.Compare(g.positions[a], g.positions[b]) })
		first := g.positions[g.order[0]]
		span := cmp.Or(g.positions[g.order[bins-1]]-first, 1)
		for _, column := range g.order {
			g.kernel.Positions = append(g.kernel.Positions, (g.positions[column]-first)/span)
		}
		g.kernel.Power, g.unit = g.Power, math.Pow(span, float64(g.Power))
		return g.kernel.ValidateGround(bins)
	}
	axes, err := g.axes(bins)
	if err != nil {
		return err
	}
	g.Epsilon = cmp.Or(g.Epsilon, g.Regularization*medianCost(axes...))
	for _, axis := range axes {
		for i, c := range axis.Values {
			axis.Values[i] = float32(min(float64(c)/g.Epsilon, kernels.MaxAxisCost))
		}
	}
	g.kernel.Axes, g.unit = axes, g.Epsilon
	return nil
}

// axes returns new matrices of costs. Only squared distances on a grid split into several.
func (g *ground) axes(bins int) (axes []*data.Dense, err error) {
	if g.Grid != (Grid{}) && g.Power == 2 {
		for _, n := range g.Grid.lengths() {
			axis, err := symmetric(n, func(i, j int) float64 { return float64((i - j) * (i - j)) })
			if err != nil {
				return nil, err
			}
			axes = append(axes, axis)
		}
		return axes, nil
	}
	points := cmp.Or(g.coordinates, g.Grid.cells(bins))
	axis, err := symmetric(bins, func(i, j int) (square float64) {
		if g.cost != nil {
			return max(float64(g.cost.Values[i*bins+j])+float64(g.cost.Values[j*bins+i]), 0) / 2
		}
		for d, x := range points.Row(i) {
			gap := float64(x) - float64(points.Row(j)[d])
			square += gap * gap
		}
		if g.Power == 1 {
			return math.Sqrt(square)
		}
		return square
	})
	return []*data.Dense{axis}, err
}

// cells returns the coordinates of a grid's bins.
func (g Grid) cells(bins int) *data.Dense {
	lengths := g.lengths()
	points := data.NewDense(bins, len(lengths))
	for bin := range bins {
		rest := bin
		for d, n := range slices.Backward(lengths) {
			points.Row(bin)[d], rest = float32(rest%n), rest/n
		}
	}
	return points
}

// symmetric returns a matrix with a zero diagonal.
func symmetric(n int, cost func(i, j int) float64) (*data.Dense, error) {
	if err := checkDense(n); err != nil {
		return nil, err
	}
	m := data.NewDense(n, n)
	for i := range n {
		for j := range i {
			c := cost(i, j)
			if c > math.MaxFloat32 || c > 0 && float32(c) == 0 {
				return nil, fmt.Errorf("the cost between bins %d and %d is %g, outside float32's range: rescale the coordinates", j+1, i+1, c)
			}
			m.Values[i*n+j], m.Values[j*n+i] = float32(c), float32(c)
		}
	}
	return m, nil
}

// medianCost returns the median of the positive costs, from up to 2¹⁴ pairs of
// bins spread over all, or 1 where there is none. A largest cost that is a
// thousand times the next stands for a forbidden move, and does not count.
func medianCost(axes ...*data.Dense) float64 {
	const sample, stride = 1 << 14, 2654435761 // a prime above the number of bins
	pairs := int64(1)
	for _, axis := range axes {
		pairs *= int64(len(axis.Values))
	}
	var costs []float64
	for i := range min(pairs, sample) {
		cost, rest := 0.0, i*stride%pairs
		for _, axis := range axes {
			n := int64(len(axis.Values))
			cost, rest = cost+float64(axis.Values[rest%n]), rest/n
		}
		if cost > 0 {
			costs = append(costs, cost)
		}
	}
	if slices.Sort(costs); costs == nil {
		return 1
	}
	if top := slices.Index(costs, costs[len(costs)-1]); top > 0 && costs[top] > 1000*costs[top-1] {
		costs = costs[:top]
	}
	return costs[len(costs)/2]
}

// String describes the ground for people.
func (g *ground) String() string {
	var text string
	switch {
	case g.exact():
		return fmt.Sprintf("exact Wasserstein-%d, between bins on a line from %g to %g", g.Power, slices.Min(g.positions), slices.Max(g.positions))
	case g.cost != nil:
		text = "under a given cost matrix"
	case g.coordinates != nil:
		text = fmt.Sprintf("at power %d, between bins in %d dimensions", g.Power, g.coordinates.Cols)
	default:
		text = fmt.Sprintf("at power %d, on the grid %s", g.Power, g.Grid)
	}
	return fmt.Sprintf("Sinkhorn divergence %s, with ε = %.3g (%g of the median cost)", text, g.Epsilon, g.Regularization)
}

const (
	groundMember      = "ground"
	positionsMember   = "positions"
	coordinatesMember = "coordinates"
	costMember        = "cost"
)

func (g *ground) encode(f *modelfile.File) {
	f.PutJSON(groundMember, g)
	switch {
	case g.exact():
		modelfile.Put(f, positionsMember, g.positions)
	case g.cost != nil:
		modelfile.PutDense(f, costMember, g.cost)
	case g.coordinates != nil:
		modelfile.PutDense(f, coordinatesMember, g.coordinates)
	}
}

func decodeGround(f *modelfile.File, bins int) (g *ground, err error) {
	g = new(ground)
	if err := f.GetJSON(groundMember, g); err != nil {
		return nil, err
	}
	switch {
	case g.Power != 1 && g.Power != 2:
		err = fmt.Errorf("its power is %d", g.Power)
	case g.Epsilon == 0:
		g.positions, err = modelfile.Get[float64](f, positionsMember, bins)
	case !(g.Epsilon > 0 && g.Regularization >= leastRegularization):
		err = errors.New("its regularisation is out of range")
	case f.Has(costMember):
		if err = checkDense(bins); err == nil {
			g.cost, err = modelfile.GetFinite(f, costMember, bins, bins)
		}
	case g.Grid == Grid{}:
		g.coordinates, err = modelfile.GetFinite(f, coordinatesMember, bins, -1)
	}
	if err == nil {
		err = g.validate(bins)
	}
	if err != nil {
		return nil, err
	}
	return g, g.prepare(bins)
}
