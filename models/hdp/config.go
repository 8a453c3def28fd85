// Package hdp fits two topic models that learn how many topics to use.
//
// hdp is the hierarchical Dirichlet process (Teh, Jordan, Beal and Blei 2006),
// truncated to K topics by its weak limit:
//
//	π ~ Dirichlet(γ/K)    θ[d] ~ Dirichlet(a·π)    φ[k] ~ Dirichlet(β)
//
// nplda (Buntine and Mishra 2014) draws the topics around one background
// distribution ψ, which has a Pitman-Yor prior over the V words:
//
//	ψ ~ PitmanYor(discount, c, uniform)    φ[k] ~ Dirichlet(b[k]·ψ)    b[k] ~ Gamma(mean V·β)
//
// Either may be bursty: see topic.Burstiness. Tokens are drawn as in package
// lda. Every tenth sweep then draws the Chinese restaurants' table counts, and
// from them π, ψ and every concentration, under the priors in newHyperpriors.
// With the exact method that is a Gibbs sampler of the posterior, but for this:
//
//   - Each a·π[k] is at least kernels.MinPrior, and each b[k]·ψ[w] at least
//     kernels.MinCellPrior. The chance of a word's number of tables in ψ's
//     restaurant is taken as zero from eight standard deviations above its mean.
//   - The burn-in is not Markov chain Monte Carlo. It warms up as lda does, and
//     until the last quarter of the run it merges topics that are likelier as
//     one, which single tokens' moves would take thousands of sweeps to do.
//   - The fitted model averages the counts of up to ten sweeps, and has the last
//     sweep's priors, with ψ at its conditional mean. It leaves out the topics
//     that are not in use, and lists the rest from the largest down.
//
// The default method has lda's stale counts too, and always puts ψ at that mean.
//
// Buntine and Mishra give each φ[k] a discount as well, and π a stick-breaking
// prior. Here the Pitman-Yor prior is on ψ alone, which keeps a topic's word
// probabilities in the form that the token kernel draws from.
package hdp

import (
	"cmp"
	"context"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

const name, npName = "hdp", "nplda"

// Spec is hdp's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "hierarchical Dirichlet process: topics of unequal sizes, when you do not know how many",
	Input:     models.Counts,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

// NPSpec is nplda's entry in the catalogue.
var NPSpec = models.Spec{
	Name:      npName,
	Summary:   "hdp with background words set apart: with --bursty, the best predictor of held-out text",
	Input:     models.Counts,
	NewConfig: func() models.Config { return new(NPConfig) },
	Decode:    decodeNP,
}

// Config holds the settings of a fit. The zero value is a good default: at most
// 100 topics, 1,000 sweeps and learned concentrations.
type Config struct {
	train.Options

	Topics int          `json:"topics" flag:"k" help:"the most topics, from 1 to 10000; the model keeps those in use (default 100)"`
	Method topic.Method `json:"method" flag:"method" choices:"mean,exact" help:"mean (default: fastest to good topics) or exact (samples the posterior)"`
	// Alpha is a/K, and Beta the mean prior of a word in a topic.
	Alpha       float32 `json:"alpha" flag:"alpha" help:"the documents' concentration, per topic of -k (default 0.1, or 10/k above 100 topics)"`
	Beta        float32 `json:"beta" flag:"beta" help:"the topics' concentration, per word (default 0.01)"`
	Gamma       float32 `json:"gamma" flag:"gamma" help:"the concentration of the topics' shares; larger favours more topics (default 10)"`
	FixedPriors bool    `json:"fixed_priors" flag:"fixed-priors" help:"keep the concentrations as given; the topics' shares are still learned"`
	topic.Burstiness
}

// NPConfig is a Config for nplda.
type NPConfig struct{ Config }

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	c.Topics, c.Gamma = cmp.Or(c.Topics, 100), cmp.Or(c.Gamma, 10)
	return errors.Join(topic.Resolve(&c.Topics, &c.Alpha, &c.Beta), kernels.ValidatePrior("gamma", c.Gamma),
		c.Method.Resolve(), c.Burstiness.Resolve(), c.Options.Resolve(1000, 0))
}

// Splits reports that a fit can be split over devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}

// Fit calls FitNP.
func (c *NPConfig) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(FitNP(ctx, backend, set, c.Config))
}
