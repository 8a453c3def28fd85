// Package rtm fits the relational topic model (Chang and Blei 2009): LDA in which
// documents i and j, of mean topics z̄, are linked with probability σ(s), where
//
//	s = ν + Σ_k η_k·z̄_ik·z̄_jk
//
// Pólya-Gamma variables make the likelihood Gaussian in s, and it is raised to a
// weight (Chen, Zhu, Xia and Zhang 2013). Each sweep draws those variables, then η
// and ν from their Gaussian, then the tokens' topics, in subsets of documents
// of which no two form a pair.
//
// The departures from the papers are these.
//   - Links have no direction, and only a topic's meeting with itself has a weight.
//   - Non-links are a sample, a few for each link, that each keep one of its ends.
//     A document with no words or no links is in no pair.
//   - Topics are sampled as in package lda, with its warm-up. β is fixed, and α is
//     learned, but not below its start. In the first half of the warm-up no η is negative.
//   - The method mean draws other non-links in each sweep. It uses at most 16 subsets,
//     so in a dense graph some pairs are redrawn together, each given the other's last
//     topics. Above a weight of 8, a Pólya-Gamma variable comes from the shifted gamma
//     with its first three moments. The method exact does none of this up to a weight of 64.
//   - Prediction scores a pair by the square roots of its mixtures, under weights
//     that are fitted anew after the last sweep. The product of the mixtures themselves
//     would offer every document the same few that are purest in its leading topic.
package rtm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

const name = "rtm"

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "relational topics: to explain and suggest links between documents, from --links",
	Input:     models.Counts,
	Side:      models.SideLinks,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

// MaxTopics bounds the regression, which is factorised in every sweep.
const MaxTopics = 1000

const maxNonLinks = 100

// Config holds the settings of a fit. The zero value is a good default.
type Config struct {
	train.Options

	Topics      int          `json:"topics" flag:"k" help:"number of topics, from 1 to 1000 (default 20)"`
	Alpha       float32      `json:"alpha" flag:"alpha" help:"document prior, per topic (default 0.1, or 10/k above 100 topics)"`
	Beta        float32      `json:"beta" flag:"beta" help:"word prior, per word (default 0.01)"`
	FixedPriors bool         `json:"fixed_priors" flag:"fixed-priors" help:"keep alpha as given instead of learning it; beta is always kept"`
	Method      topic.Method `json:"method" flag:"method" choices:"mean,exact" help:"mean (default: fastest to good topics) or exact (samples the posterior, given one sample of non-links)"`
	NonLinks    int          `json:"non_links" flag:"non-links" help:"unlinked pairs sampled for each link, from 1 to 100 (default 2)"`
	// Weight depends on the data where it is 0.
	Weight float64 `json:"link_weight" flag:"link-weight" help:"how many times each pair counts against its documents' words (default: by the documents' length and links)"`
}

// Splits reports that a fit can be shared among processes.
func (*Config) Splits() bool { return true }

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	switch c.NonLinks = cmp.Or(c.NonLinks, 2); {
	case c.Topics < 0 || c.Topics > MaxTopics:
		return fmt.Errorf("the number of topics must be from 1 to %d, not %d", MaxTopics, c.Topics)
	case c.NonLinks < 1 || c.NonLinks > maxNonLinks:
		return fmt.Errorf("the number of non-links for each link must be from 1 to %d, not %d", maxNonLinks, c.NonLinks)
	case c.Weight != 0 && !(c.Weight >= 1e-6 && c.Weight <= 1e6):
		return fmt.Errorf("the links' weight must be from 1e-06 to 1e+06, not %g", c.Weight)
	}
	return errors.Join(topic.Resolve(&c.Topics, &c.Alpha, &c.Beta), c.Method.Resolve(), c.Options.Resolve(200, 0))
}

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
