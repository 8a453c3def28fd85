// Package wasserstein clusters histograms by the earth mover's distance. It is
// Lloyd's algorithm from a greedy k-means++ start, with barycentres as centres
// (Agueh and Carlier 2011). A centre is a histogram on the input's own bins.
//
// On a line, distances and barycentres are exact, from quantile functions. For
// any other ground cost the distance is the Sinkhorn divergence
//
//	S(a, b) = OT(a, b) − OT(a, a)/2 − OT(b, b)/2
//
// where OT is the cost of transport with an entropic penalty (Cuturi 2013; Feydy
// and others 2019), and centres are the debiased barycentres that minimise it
// (Janati, Cuturi and Gramfort 2020). Sinkhorn's iteration is over-relaxed, and
// stops at a small error in the marginals.
//
// There are three further approximations. Seeding sees a sample of the rows. An
// iteration makes only a few passes towards the Sinkhorn barycentres, and the
// next goes on from there. And the fit skips centres by Elkan's (2003) bounds,
// which are exact on a line but treat √S as a metric, as it nearly is. The last
// labels, and all predictions, use no such bound.
package wasserstein

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:        name,
	Summary:     "clusters by earth mover's distance: for histograms over ordered bins, or small pictures",
	Input:       models.Numbers,
	NonNegative: true,
	NewConfig:   func() models.Config { return new(Config) },
	Decode:      decode,
}

const (
	name = "wasserstein"

	defaultRegularization = 0.05
	// Below the least regularisation, float32 potentials cannot resolve a plan.
	leastRegularization, mostRegularization = 1e-4, 10
)

// Config holds the settings of a fit. The zero value is a good default: 8
// clusters of histograms whose bins lie on a line, at the numbers or ranges that name the
// columns or else at 0, 1, 2, ...
type Config struct {
	train.Options

	Clusters int `json:"clusters" flag:"k" help:"number of clusters (default 8)"`
	Restarts int `json:"restarts" flag:"restarts" help:"independent starts, of which the best is kept (default: 5 on small data, down to 1 on large)"`
	// Power turns a distance between bins into a cost. A Cost is taken as it is.
	Power int `json:"power" flag:"power" help:"moving mass costs its distance to this power: 1 or 2 (default 2)"`
	// Regularization matters only where the bins are not on a line.
	Regularization float64 `json:"regularization" flag:"regularization" help:"of Sinkhorn's iteration, as a fraction of the median cost; less is nearer exact, and slower (default 0.05)"`

	// At most one of the following says where the bins are.
	Grid Grid `json:"grid" flag:"grid" help:"the columns are the cells of a grid, row by row, such as 8x8"`
	// Coordinates is bins × dimensions, and Cost is bins × bins and symmetric.
	Coordinates, Cost *data.Dense `json:"-"`
	// CoordinatesFile and CostFile name files for Fit to read those from.
	CoordinatesFile string `json:"coordinates_file,omitempty" flag:"coordinates" help:".csv, .tsv or .npy file with a row of coordinates for each bin"`
	CostFile        string `json:"cost_file,omitempty" flag:"cost" help:".csv, .tsv or .npy file of the cost of moving mass between each two bins"`
}

// Grid is the lengths of up to three axes, the slowest first. Unused ones are 0.
type Grid [kernels.MaxAxes]int

// lengths returns those of the axes in use.
func (g Grid) lengths() (lengths []int) {
	for _, n := range g {
		if n != 0 {
			lengths = append(lengths, n)
		}
	}
	return lengths
}

// String spells the grid like 8x8.
func (g Grid) String() string {
	var parts []string
	for _, n := range g.lengths() {
		parts = append(parts, strconv.Itoa(n))
	}
	return strings.Join(parts, "x")
}

// MarshalText is String.
func (g Grid) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText is the inverse of String.
func (g *Grid) UnmarshalText(text []byte) error {
	if *g = (Grid{}); len(text) == 0 {
		return nil
	}
	for i, part := range strings.Split(strings.NewReplacer("X", "x", "×", "x", ",", "x").Replace(string(text)), "x") {
		n, err := strconv.Atoi(strings.TrimSpace(part))
		if err != nil || n < 1 || i >= len(g) {
			return errors.New("a grid is up to three positive lengths, such as 8x8")
		}
		g[i] = n
	}
	return nil
}

// Resolve checks the settings and fills in the defaults that do not depend on the data.
func (c *Config) Resolve() error {
	grounds := 0
	for _, given := range []bool{c.Grid != Grid{}, c.Coordinates != nil, c.CoordinatesFile != "", c.Cost != nil, c.CostFile != ""} {
		if given {
			grounds++
		}
	}
	if c.Cost == nil && c.CostFile == "" {
		c.Power = cmp.Or(c.Power, 2)
		if c.Power != 1 && c.Power != 2 {
			return fmt.Errorf("the power must be 1 or 2, not %d", c.Power)
		}
	} else if c.Power != 0 {
		return errors.New("a cost matrix is taken as it is, so it cannot be joined with a power")
	}
	for _, n := range c.Grid {
		if n < 0 || n > kernels.MaxBins {
			return fmt.Errorf("a grid's lengths must be from 1 to %d, not %d", kernels.MaxBins, n)
		}
	}
	switch r := c.Regularization; {
	case grounds > 1:
		return errors.New("give only one of a grid, coordinates and a cost matrix")
	case c.Restarts < 0:
		return fmt.Errorf("the number of restarts must be positive, not %d", c.Restarts)
	case r != 0 && !(r >= leastRegularization && r <= mostRegularization):
		return fmt.Errorf("the regularisation must be from %g to %d, not %g", leastRegularization, mostRegularization, r)
	}
	c.Clusters = cmp.Or(c.Clusters, 8)
	return errors.Join(kernels.ValidateClusters(c.Clusters), c.Options.Resolve(200, 1e-4))
}

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
