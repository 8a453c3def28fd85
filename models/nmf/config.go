// Package nmf fits non-negative matrix factorisation, X ≈ W·H, by minimising
//
//	loss(X, W·H) + L1·(ΣW + ΣH) + ½·L2·(‖W‖² + ‖H‖²)
//
// where the loss is half the squared error or the generalised KL divergence.
//
// The multiplicative updates are Lee and Seung's (2001), but keep a value that
// the data supports from reaching zero, where it could never move again.
// Hierarchical alternating least squares (Cichocki and Phan 2009) makes several
// sweeps for each product (Gillis and Glineur 2012) and extrapolates between
// iterations (Ang and Gillis 2019). Unlike theirs, it discards an iteration that
// raises the loss. NNDSVD is from Boutsidis and Gallopoulos (2008), with its
// zeros raised to random positive values.
package nmf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/terms"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:        name,
	Summary:     "non-negative factorisation: for rows that are sums of parts, such as gene programmes",
	Input:       models.NumbersOrText,
	NonNegative: true,
	Missing:     true,
	NewConfig:   func() models.Config { return new(Config) },
	Decode:      decode,
}

const name = "nmf"

// Loss measures how far W·H is from X.
type Loss string

// Method is a way of lowering the loss.
type Method string

// Init is a way of starting.
type Init string

// The settings' values. Auto leaves a Method, an Init or a weighting to the input.
const (
	Auto = "auto"

	Frobenius Loss = "frobenius"
	KL        Loss = "kl"

	HALS           Method = "hals"
	Multiplicative Method = "mu"

	NNDSVD Init = "nndsvd"
	Random Init = "random"
)

// Config holds the settings of a fit. The zero value is a good default: 10
// components under the Frobenius loss, fitted until ten iterations lower it by
// under one part in 100,000 (in 10,000 for KL), until the fit is all but exact,
// or for 1,000 iterations.
type Config struct {
	train.Options

	Components int    `json:"components" flag:"k" help:"number of components, from 1 to 1024 (default 10)"`
	Loss       Loss   `json:"loss" flag:"loss" choices:"frobenius,kl" help:"frobenius (default: squared error) or kl (for counts)"`
	Method     Method `json:"method" flag:"method" choices:"auto,hals,mu" help:"hals, mu (multiplicative updates), or auto (default): hals for frobenius with nothing missing"`
	Init       Init   `json:"init" flag:"init" choices:"auto,nndsvd,random" help:"nndsvd, random, or auto (default): nndsvd with nothing missing, but random in select"`
	// L1 and L2 are in the units of the loss, whatever the size of the matrix.
	L1 float32 `json:"l1" flag:"l1" zero:"ok" help:"penalty on the sum of both factors, which makes them sparser"`
	L2 float32 `json:"l2" flag:"l2" zero:"ok" help:"penalty on half the sum of squares of both factors"`
	// Weighting, unless none, also scales each row to length 1.
	Weighting terms.Weighting `json:"weighting" flag:"weighting" choices:"auto,none,tfidf,bm25" help:"of word counts: none, tfidf, bm25, or auto (default): tfidf for raw text under frobenius"`
	// ZerosMissing suits ratings. A dense set's NaNs are missing in any case.
	ZerosMissing bool `json:"zeros_missing" flag:"zeros-missing" input:"hides" help:"leave zeros and unlisted entries out of the loss, as blank cells are"`

	// StartW (rows × components) and StartH (components × columns), if both are
	// set, take the place of Init.
	StartW *data.Dense `json:"-"`
	StartH *data.Dense `json:"-"`
}

func choose[T ~string](setting string, value *T, choices ...T) error {
	if *value = cmp.Or(*value, choices[0]); !slices.Contains(choices, *value) {
		return fmt.Errorf("the %s must be one of %v, not %q", setting, choices, *value)
	}
	return nil
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	c.Components = cmp.Or(c.Components, 10)
	if err := errors.Join(
		nonneg.ValidateRank(c.Components), choose("loss", &c.Loss, Frobenius, KL), choose("method", &c.Method, Auto, HALS, Multiplicative),
		choose("start", &c.Init, Auto, NNDSVD, Random), choose("weighting", &c.Weighting, Auto, terms.Unweighted, terms.TFIDF, terms.BM25),
	); err != nil {
		return err
	}
	switch {
	case !(min(c.L1, c.L2) >= 0 && max(c.L1, c.L2) <= math.MaxFloat32):
		return fmt.Errorf("the penalties must be numbers from 0 up, not %g and %g", c.L1, c.L2)
	case c.Method == HALS && (c.Loss == KL || c.ZerosMissing):
		return errHALS
	case (c.StartW == nil) != (c.StartH == nil):
		return errors.New("a given start needs both factors")
	case c.Loss == KL:
		return c.Options.Resolve(1000, 1e-4)
	}
	return c.Options.Resolve(1000, 1e-5)
}

var errHALS = errors.New("the method hals is for the frobenius loss with no missing entries; leave --method out, or give mu")

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}

// VaryBySeed implements models.Ensemble. NNDSVD starts nearly alike at every seed.
func (c *Config) VaryBySeed() {
	if c.Init == "" || c.Init == Auto {
		c.Init = Random
	}
}
