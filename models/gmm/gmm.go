// Package gmm fits a mixture of Gaussians with full, tied, diagonal or spherical
// covariances, from a k-means start.
//
// The methods are expectation-maximisation (Dempster, Laird and Rubin 1977); its
// greedy variant, which gives each row wholly to one cluster (Celeux and Govaert
// 1992); ascent along the natural gradient, with momentum; and Gibbs sampling
// under conjugate priors (Diebolt and Robert 1994). The first three add a small
// floor to each variance, and reseed a cluster that collapses.
package gmm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/gaussian"
	"github.com/gpufit/gpufit/models/mixture"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "Gaussian mixture: for soft clusters of unequal spread, or densities to find anomalies",
	Input:     models.Numbers,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    gaussian.Decode,
}

const name = "gmm"

// Model is a fitted mixture.
type Model = gaussian.Model

// Config holds the settings of a fit. The zero value is a good default: 8
// clusters with full covariances, by EM.
type Config struct {
	Clusters int             `json:"clusters" flag:"k" help:"number of clusters, from 1 to 10000 (default 8)"`
	Method   gaussian.Method `json:"method" flag:"method" choices:"em,greedy,gibbs,gradient" help:"em (default), greedy (hard assignments), gibbs (samples the posterior) or gradient"`
	gaussian.Settings

	Floor float64 `json:"floor" flag:"floor" help:"add this to every variance, except under gibbs (default: a millionth of a cluster's expected variance)"`
	Alpha float64 `json:"alpha" flag:"alpha" help:"Dirichlet prior on the weights, per cluster, for gibbs and the evidence (default 1)"`

	// Initial, unless nil, is where the fit starts in place of k-means.
	Initial *gaussian.Parameters `json:"initial,omitempty"`
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	c.Clusters, c.Method, c.Alpha = cmp.Or(c.Clusters, 8), cmp.Or(c.Method, gaussian.EM), cmp.Or(c.Alpha, 1)
	if !slices.Contains([]gaussian.Method{gaussian.EM, gaussian.Greedy, gaussian.Gibbs, gaussian.Gradient}, c.Method) {
		return fmt.Errorf("the method must be em, greedy, gibbs or gradient, not %q", c.Method)
	}
	if c.Floor != 0 && !(c.Floor >= 1e-36 && c.Floor <= 1e30) {
		return fmt.Errorf("the floor must be from 1e-36 to 1e30, not %g", c.Floor)
	}
	return errors.Join(kernels.ValidateMixtureComponents(c.Clusters), c.weights().Validate(), c.Validate())
}

func (c *Config) weights() mixture.WeightPrior { return mixture.WeightPrior{Alpha: c.Alpha} }

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}

// Fit trains on rows of numbers.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (*Model, error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	return gaussian.Fit(ctx, backend, set, gaussian.Plan{
		Model: name, Config: &cfg, Settings: &cfg.Settings,
		Clusters: cfg.Clusters, Method: cfg.Method, Weights: cfg.weights(), Floor: cfg.Floor, Initial: cfg.Initial,
	})
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }
