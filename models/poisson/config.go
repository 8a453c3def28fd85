// Package poisson fits Bayesian factorisations of counts, with a gamma prior on
// every value of W and H, by mean-field variational inference. With λ = W·H,
//
//	poisson: x ~ Poisson(λ)               (Cemgil 2009; Gopalan, Hofman and Blei 2015)
//	nbmf:    x ~ NegativeBinomial(λ, p)   (Zhou 2018)
//
// The negative binomial's shape is factorised, not its mean, which is λ·p/(1−p).
// Its zeros then enter only through the factors' totals, as Poisson's do, and an
// iteration visits the non-zeros alone. Zhou samples, with a p for each row; here
// one p is set to maximise the bound, and the variance is 1/(1−p) times the mean.
//
// The priors' shapes are given, and their rates are learned. The posterior starts
// from a short maximum-likelihood fit, which leads to a higher bound than a random start.
package poisson

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/train"
)

const (
	poissonName = "poisson"
	nbName      = "nbmf"
)

// The models' entries in the catalogue.
var (
	Spec = models.Spec{
		Name: poissonName, Summary: "Bayesian Poisson factorisation: for sparse counts, such as clicks, where nmf overfits",
		Input: models.NumbersOrText, NonNegative: true, NewConfig: func() models.Config { return new(Config) }, Decode: decode,
	}
	NBSpec = models.Spec{
		Name: nbName, Summary: "negative-binomial factorisation: for overdispersed counts, such as single-cell reads",
		Input: models.NumbersOrText, NonNegative: true, NewConfig: func() models.Config { return new(NBConfig) }, Decode: decode,
	}
)

// Config holds the settings of a Poisson fit. The zero value is a good default: 20
// components, fitted until ten iterations raise the bound by under one part in
// 10,000, or for 1,000 iterations.
type Config struct {
	train.Options

	Components int     `json:"components" flag:"k" help:"number of components, from 1 to 1024 (default 20)"`
	Alpha      float32 `json:"alpha" flag:"alpha" help:"shape of the gamma prior on a row's weights, from 0.05; smaller is sparser (default 5/k, kept from 0.1 to 0.3)"`
	Beta       float32 `json:"beta" flag:"beta" help:"shape of the gamma prior on a component's values, from 0.05 (default 0.1)"`
}

// NBConfig holds the settings of a negative-binomial fit.
type NBConfig struct{ Config }

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	const maxShape = 1000
	c.Components = cmp.Or(c.Components, 20)
	c.Alpha, c.Beta = cmp.Or(c.Alpha, min(max(5/float32(c.Components), 0.1), 0.3)), cmp.Or(c.Beta, 0.1)
	if !(min(c.Alpha, c.Beta) >= kernels.MinShape && max(c.Alpha, c.Beta) <= maxShape) {
		return fmt.Errorf("alpha and beta must be from %g to %d, not %g and %g", kernels.MinShape, maxShape, c.Alpha, c.Beta)
	}
	return errors.Join(nonneg.ValidateRank(c.Components), c.Options.Resolve(1000, 1e-4))
}

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}

// Fit calls FitNB.
func (c *NBConfig) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(FitNB(ctx, backend, set, *c))
}
