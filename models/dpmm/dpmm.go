// Package dpmm fits a Dirichlet-process or Pitman-Yor mixture of Gaussians, which
// learns how many clusters the data hold.
//
// The process is cut short at a cap. The methods are blocked Gibbs sampling
// (Ishwaran and James 2001), with swaps of the clusters' order, and mean-field
// variational inference (Blei and Jordan 2006). Both start from k-means at the
// cap, and merge and split clusters while that raises the variational bound. With
// full covariances they fit the prior to that bound too. The sampler does all this
// only in its burn-in; after it, every move leaves the posterior as it is.
package dpmm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/gaussian"
	"github.com/gpufit/gpufit/models/mixture"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "Dirichlet-process mixture: Gaussian clusters, when you do not know how many",
	Input:     models.Numbers,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    gaussian.Decode,
}

const (
	name       = "dpmm"
	defaultCap = 20
)

// Model is a fitted mixture. It holds only the clusters in use, the largest
// first, and in ClusterCounts the posterior over their number.
type Model = gaussian.Model

// Config holds the settings of a fit. The zero value is a good default: a
// Dirichlet process of up to 20 clusters with full covariances, by Gibbs sampling.
type Config struct {
	Cap    int             `json:"cap" flag:"k" help:"the most clusters to use (default 20, or the number of rows if less)"`
	Method gaussian.Method `json:"method" flag:"method" choices:"gibbs,variational" help:"gibbs (default: samples the posterior) or variational (faster)"`
	gaussian.Settings

	Alpha    float64 `json:"alpha" flag:"alpha" help:"concentration: larger favours more clusters (default 1/ln(rows))"`
	Discount float64 `json:"discount" flag:"discount" zero:"ok" help:"Pitman-Yor discount, below 1: larger favours many small clusters (default 0, a Dirichlet process)"`
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	c.Method = cmp.Or(c.Method, gaussian.Gibbs)
	if c.Method != gaussian.Gibbs && c.Method != gaussian.Variational {
		return fmt.Errorf("the method must be gibbs or variational, not %q", c.Method)
	}
	return errors.Join(kernels.ValidateMixtureComponents(cmp.Or(c.Cap, defaultCap)), c.weights().Validate(), c.Validate())
}

func (c *Config) weights() mixture.WeightPrior {
	return mixture.WeightPrior{Alpha: cmp.Or(c.Alpha, 1), Process: true, Discount: c.Discount}
}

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
	cfg.Cap = cmp.Or(cfg.Cap, min(defaultCap, max(set.Rows(), 1)))
	// The prior expects about 1 + alpha·ln(rows) clusters. At a fixed alpha, more
	// rows would bring more clusters of a few stray rows each.
	cfg.Alpha = cmp.Or(cfg.Alpha, 1/math.Log(float64(max(set.Rows(), 3))))
	return gaussian.Fit(ctx, backend, set, gaussian.Plan{
		Model: name, Config: &cfg, Settings: &cfg.Settings, Clusters: cfg.Cap, Method: cfg.Method, Weights: cfg.weights(),
	})
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }
