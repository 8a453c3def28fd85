// Package multinomial fits a mixture of multinomials, in which all the words of
// a document come from one cluster (Nigam, McCallum, Thrun and Mitchell 2000).
//
// The methods are expectation-maximisation, with the counts smoothed by the
// priors, and Gibbs sampling of the weights, the word probabilities and the
// documents' clusters in turn. A long document all but decides its own cluster,
// so neither moves far from where it starts. The start is a k-means clustering,
// annealed (Ueda and Nakano 1998): the first passes heed only a few words' worth
// of each document's evidence.
//
// A document's likelihood is that of its words in order, without the multinomial
// coefficient, which is the same for every model.
package multinomial

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/mixture"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "mixture of multinomials: one cluster for each document, best for short texts",
	Input:     models.Counts,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "multinomial"

// Method is a way of fitting.
type Method string

// The methods.
const (
	EM    Method = "em"
	Gibbs Method = "gibbs"
)

// Config holds the settings of a fit. The zero value is a good default: 20 clusters, by EM.
type Config struct {
	Clusters int    `json:"clusters" flag:"k" help:"number of clusters, from 1 to 10000 (default 20)"`
	Method   Method `json:"method" flag:"method" choices:"em,gibbs" help:"em (default) or gibbs (samples the posterior)"`
	mixture.Settings

	Alpha float64 `json:"alpha" flag:"alpha" help:"prior on the weights, per cluster (default 1)"`
	Beta  float64 `json:"beta" flag:"beta" help:"word prior, per word (default 0.1)"`
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	c.Clusters, c.Method = cmp.Or(c.Clusters, 20), cmp.Or(c.Method, EM)
	c.Alpha, c.Beta = cmp.Or(c.Alpha, 1), cmp.Or(c.Beta, 0.1)
	if c.Method != EM && c.Method != Gibbs {
		return fmt.Errorf("the method must be %s or %s, not %q", EM, Gibbs, c.Method)
	}
	return errors.Join(kernels.ValidateMixtureComponents(c.Clusters), c.weightPrior().Validate(), kernels.ValidatePrior("beta", float32(c.Beta)), c.Validate())
}

func (c *Config) weightPrior() mixture.WeightPrior { return mixture.WeightPrior{Alpha: c.Alpha} }

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
