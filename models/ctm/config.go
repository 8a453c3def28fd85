// Package ctm fits the correlated topic model (Blei and Lafferty 2007). A
// document's mixture is softmax(η), with η ~ Normal(μ, Σ) and a
// Normal-inverse-Wishart prior on μ and Σ. Each sweep of the Gibbs sampler of Chen,
// Zhu, Wang, Zheng and Zhang (2013) redraws every token's topic given η, each η
// given its document's counts through Pólya-Gamma variables, and then μ and Σ.
//
// It departs from that paper in three ways that keep the posterior:
//
//   - The word-topic table is frozen for a sweep, as in package lda.
//   - In place of eight Pólya-Gamma moves for each logit, a round makes one, and
//     then a Metropolis move: see kernels.LogitStep.
//   - No logit is pinned to 0. Adding a constant to η changes nothing, so
//     each sweep redraws that constant, and correlations are given for η less
//     its mean over the topics.
//
// The exact method draws the table from its Dirichlet and the Pólya-Gamma
// variables exactly, at a cost of tokens × topics for each sweep. With fixed
// priors it samples the posterior, but for a bound of ±30 on each logit. The
// default method approximates twice: it takes the table's mean, and draws each
// Pólya-Gamma variable from the inverse Gaussian of the same mean and variance.
// Inference on new documents always does the latter.
//
// The warm-up's sweeps are LDA's, and η, μ and Σ follow their counts from
// halfway through. Unless fixed, β is then moved towards its maximum likelihood
// every ten sweeps, and so is the Dirichlet α that starts the inference of a new
// document. The objective is the likelihood of words and assignments under that
// α and β, which shows a chain settling but does not rank models. The fitted
// topics, μ and Σ are averages over up to ten sweeps from the last quarter.
package ctm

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
	"github.com/gpufit/gpufit/models/wishart"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "correlated topic model: to see which topics occur together, as a graph",
	Input:     models.Counts,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "ctm"

// MaxTopics is the most topics. The draw of Σ takes their cube in every sweep.
const MaxTopics = 2000

const maxRounds = 100

// Config holds the settings of a fit. The zero value is a good default: 20
// topics and 1,000 sweeps.
type Config struct {
	train.Options

	Topics      int          `json:"topics" flag:"k" help:"number of topics, from 1 to 2000 (default 20)"`
	Method      topic.Method `json:"method" flag:"method" choices:"mean,exact" help:"mean (default: fastest to good topics) or exact (samples the posterior)"`
	Beta        float32      `json:"beta" flag:"beta" help:"word prior, per word (default 0.01)"`
	FixedPriors bool         `json:"fixed_priors" flag:"fixed-priors" help:"keep beta as given instead of learning it"`
	// The prior on Σ has Topics + PriorDocs degrees of freedom, and Σ⁻¹ has the mean I/PriorVariance.
	PriorVariance float64 `json:"prior_variance" flag:"prior-variance" help:"variance of each logit that the covariance is drawn towards (default 2)"`
	PriorDocs     float64 `json:"prior_docs" flag:"prior-docs" help:"weight of that prior beyond k, in documents; more gives weaker correlations (default 2)"`
	Rounds        int     `json:"rounds" flag:"rounds" help:"moves of each document's logits in a sweep, from 1 to 100 (default 1)"`
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	_, err := c.settings()
	return err
}

// settings resolves c, and returns the chain's part of it.
func (c *Config) settings() (s topic.Settings, err error) {
	c.PriorVariance, c.PriorDocs, c.Rounds = cmp.Or(c.PriorVariance, 2), cmp.Or(c.PriorDocs, 2), cmp.Or(c.Rounds, 1)
	switch {
	case c.Topics < 0 || c.Topics > MaxTopics:
		return s, fmt.Errorf("the number of topics must be from 1 to %d, not %d", MaxTopics, c.Topics)
	case !(c.PriorVariance >= 0.01 && c.PriorVariance <= 100):
		return s, fmt.Errorf("the prior variance must be from 0.01 to 100, not %g", c.PriorVariance)
	case !(c.PriorDocs > 0 && c.PriorDocs <= 1e9):
		return s, fmt.Errorf("the prior's weight must be above 0 and at most 1e9 documents, not %g", c.PriorDocs)
	case c.Rounds < 1 || c.Rounds > maxRounds:
		return s, fmt.Errorf("the number of rounds must be from 1 to %d, not %d", maxRounds, c.Rounds)
	}
	err = errors.Join(topic.Resolve(&c.Topics, &s.Alpha, &c.Beta), c.Method.Resolve(), c.Options.Resolve(1000, 0))
	s.Topics, s.Method, s.Beta, s.FixedPriors = c.Topics, c.Method, c.Beta, c.FixedPriors
	return s, err
}

func (c *Config) hyperprior() wishart.Prior {
	degrees := float64(c.Topics) + c.PriorDocs
	return wishart.Prior{Scale: degrees * c.PriorVariance, Degrees: degrees, Weight: 1}
}

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
