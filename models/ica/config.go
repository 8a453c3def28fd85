// Package ica fits independent components by FastICA (Hyvärinen 1999): it whitens
// the rows, and then rotates them by a fixed-point iteration until each
// coordinate is as far from Gaussian as it can be.
//
// It departs from the paper in two ways, neither of which changes the fixed
// points. The whitening is folded into the directions, so no whitened copy of
// the rows is made. And deflation updates all unsettled directions in each pass,
// keeping each at right angles to those before it, where the paper finishes one
// before it starts the next. Rows with many more columns than sources are first
// reduced by package pca, whose decomposition is randomised.
package ica

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

const name = "ica"

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name: name, Summary: "independent components: to unmix columns, such as sensors or microphones, into k sources",
	Input: models.Numbers, NewConfig: func() models.Config { return new(Config) }, Decode: decode,
}

// Method is a way of keeping the sources uncorrelated.
type Method string

// The methods.
const (
	// Symmetric treats all sources alike.
	Symmetric Method = "symmetric"
	// Deflation fits each source to what the earlier ones leave.
	Deflation Method = "deflation"
)

// Contrast names the function G whose mean measures how far a source is from Gaussian.
type Contrast string

// The contrasts.
const (
	LogCosh Contrast = "logcosh" // log cosh y
	Exp     Contrast = "exp"     // −exp(−y²/2)
	Cube    Contrast = "cube"    // y⁴/4
)

var derivatives = map[Contrast]kernels.Contrast{LogCosh: kernels.TanhContrast, Exp: kernels.GaussContrast, Cube: kernels.CubeContrast}

const (
	// MaxSources bounds the small problems, whose cost is its cube.
	MaxSources     = 1024
	defaultSources = 100
	// patience is the most iterations that one source, or all at once, get by default.
	patience = 200
)

// Config holds the settings of an ICA. The zero value is a good default: a source
// for each column, and symmetric iterations with logcosh until the cosine of
// every direction with its last value stays within 0.0001 of 1.
type Config struct {
	train.Options

	// Sources is cut to the rank of the centred rows, where that is less.
	Sources     int      `json:"sources" flag:"k" help:"number of sources (default: one for each column, up to 100)"`
	Method      Method   `json:"method" flag:"method" choices:"symmetric,deflation" help:"symmetric (default) finds all sources together; deflation finds each in what the earlier ones leave"`
	Contrast    Contrast `json:"contrast" flag:"contrast" choices:"logcosh,exp,cube" help:"measure of non-Gaussianity: logcosh (default), exp (least moved by outliers) or cube (kurtosis)"`
	Standardize bool     `json:"standardize" flag:"standardize" help:"scale each column to unit variance before choosing the k directions to keep, for columns in different units"`
}

// Resolve implements models.Config.
func (c *Config) Resolve() error {
	c.Method, c.Contrast = cmp.Or(c.Method, Symmetric), cmp.Or(c.Contrast, LogCosh)
	_, known := derivatives[c.Contrast]
	switch {
	case c.Sources < 0 || c.Sources > MaxSources:
		return fmt.Errorf("the number of sources must be from 1 to %d, not %d", MaxSources, c.Sources)
	case !known:
		return fmt.Errorf("the contrast must be logcosh, exp or cube, not %q", c.Contrast)
	case c.Method == Deflation:
		return c.Options.Resolve(patience*cmp.Or(c.Sources, defaultSources), 1e-4)
	case c.Method != Symmetric:
		return fmt.Errorf("the method must be symmetric or deflation, not %q", c.Method)
	}
	return c.Options.Resolve(patience, 1e-4)
}

// Fit implements models.Config.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
