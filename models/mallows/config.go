// Package mallows fits the generalised Mallows model of rankings (Fligner and
// Verducci 1986), and mixtures of it.
//
// A ranking fills its positions in turn. At position j it passes over s_j of the
// remaining items, taken in the order of a centre σ, with probability
// exp(−θ_j·s_j) / ψ_j(θ_j). The s_j are independent, so a ranking of only the top
// items has the product of its own terms as its probability. The prior is the
// conjugate one (Meilă and Bao 2010; Meilă and Chen 2010): uniform on σ, and
// exp(−ν·(θ_j·r_j + log ψ_j(θ_j))) on θ_j ≥ 0, which is ν rankings that passed over r_j items.
//
// The methods are expectation-maximisation of the posterior, and Gibbs sampling.
// Either starts from a k-means clustering of a sample of the rankings. A
// ranking's log probability is linear in its (position, item, item) features, so
// the multinomial mixture kernel gives responsibilities and expected counts.
//
// The approximations are these. The best centre for given dispersions is exact
// up to 18 items, or where majorities split the items into such blocks, and is
// otherwise a local optimum. After expectation-maximisation the posterior is
// sampled given the final responsibilities, which leaves out their uncertainty.
// The Gibbs sampler takes its clusters to keep their numbers. Prediction uses the
// posterior mean of the dispersions and the best centre for them, not an average over draws.
package mallows

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/mixture"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "Mallows model: for the consensus of rankings or top-n lists, or with -k their clusters",
	Input:     models.Rankings,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "mallows"

// Method is a way of fitting.
type Method string

// The methods.
const (
	EM    Method = "em"
	Gibbs Method = "gibbs"
)

// Config holds the settings of a fit. The zero value is a good default: one
// consensus, with a dispersion for each position.
type Config struct {
	Clusters int    `json:"clusters" flag:"k" help:"number of clusters, from 1 to 10000 (default 1: the plain model)"`
	Method   Method `json:"method" flag:"method" choices:"em,gibbs" help:"em (default) or gibbs (intervals then allow for doubt about the clusters too)"`
	train.Options

	Restarts    int `json:"restarts" flag:"restarts" help:"independent starts, of which the best is kept (default 4 for a mixture of up to 5000 rows, else 1; 1 for gibbs)"`
	Draws       int `json:"draws" flag:"draws" help:"posterior draws behind the intervals; gibbs has at most one for each sweep of its second half (default 400)"`
	Dispersions int `json:"dispersions" flag:"dispersions" help:"positions from this one on share a dispersion; 1 is Mallows's own model (default: one for each)"`

	Alpha           float64 `json:"alpha" flag:"alpha" help:"prior on the weights, per cluster (default 1)"`
	PriorWeight     float64 `json:"prior_weight" flag:"prior-weight" help:"how many rankings the prior on the dispersions is worth (default 1)"`
	PriorDispersion float64 `json:"prior_dispersion" flag:"prior-dispersion" help:"the prior's likeliest dispersion, up to 20 (default 1)"`
}

const (
	maxDraws           = 1 << 20
	maxPriorDispersion = 20
)

// Resolve checks the settings and fills in the defaults that do not depend on the data.
func (c *Config) Resolve() error {
	c.Clusters, c.Method, c.Draws = cmp.Or(c.Clusters, 1), cmp.Or(c.Method, EM), cmp.Or(c.Draws, 400)
	c.Alpha, c.PriorWeight, c.PriorDispersion = cmp.Or(c.Alpha, 1), cmp.Or(c.PriorWeight, 1), cmp.Or(c.PriorDispersion, 1)
	switch {
	case c.Method != EM && c.Method != Gibbs:
		return fmt.Errorf("the method must be %s or %s, not %q", EM, Gibbs, c.Method)
	case c.Restarts < 0 || c.Dispersions < 0:
		return errors.New("the numbers of restarts and of dispersions must be positive")
	case c.Draws < 20 || c.Draws > maxDraws:
		return fmt.Errorf("the number of draws must be from 20 to %d, not %d", maxDraws, c.Draws)
	case !(c.PriorDispersion > 0 && c.PriorDispersion <= maxPriorDispersion):
		return fmt.Errorf("the prior dispersion must be above 0 and at most %d, not %g", maxPriorDispersion, c.PriorDispersion)
	}
	return errors.Join(kernels.ValidateMixtureComponents(c.Clusters), c.weightPrior().Validate(),
		kernels.ValidatePrior("the prior weight", float32(c.PriorWeight)), c.Options.Resolve(0, 0))
}

// resolveFor fills in the defaults that depend on the data.
func (c *Config) resolveFor(set *data.Set) error {
	const smallRows = 5000
	if c.Clusters > set.Rows() {
		return fmt.Errorf("there are more clusters (%d) than rows (%d)", c.Clusters, set.Rows())
	}
	if c.Method == EM && c.Clusters > 1 && set.Rows() <= smallRows {
		c.Restarts = cmp.Or(c.Restarts, 4)
	}
	if c.Restarts = cmp.Or(c.Restarts, 1); c.Method == EM {
		return c.Options.Resolve(500, min(1e-4, max(1e-6, 1e-8*float64(set.Rows()))))
	}
	if set.Weights != nil && c.Clusters > 1 {
		return errors.New("a Gibbs sampler of clusters does not take row weights: repeat the rows, or use the method em")
	}
	return c.Options.Resolve(400, 0)
}

func (c *Config) weightPrior() mixture.WeightPrior { return mixture.WeightPrior{Alpha: c.Alpha} }

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
