// Package lda fits latent Dirichlet allocation (Blei, Ng and Jordan 2003) by
// sampling each token's topic, with the word-topic table frozen for a sweep.
//
// The default method takes the table from the last sweep's counts, less the
// token's own: collapsed Gibbs sampling (Griffiths and Steyvers 2004) with
// counts that are up to one sweep old. It predicts as well, but is not a
// posterior sampler. The exact method draws the table from its Dirichlet, which
// is a partially collapsed Gibbs sampler of the posterior; it needs more sweeps,
// and each costs words × topics draws.
//
// The first sweeps use flatter priors: see topic.WarmUp. Then, unless fixed, an
// asymmetric α and a symmetric β are moved towards their maximum likelihood
// every ten sweeps. The fitted topics average the counts of up to ten sweeps
// from the last quarter of the run.
//
// A bursty fit (see topic.Burstiness) draws each topic's concentration from its
// posterior at the same sweeps.
//
// Package variational describes the methods VB, Online and CVB0.
package lda

import (
	"context"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "latent Dirichlet allocation: the first topic model to try on any text",
	Input:     models.Counts,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "lda"

// Method is a way of fitting.
type Method = topic.Method

// The sampling methods.
const (
	Mean  = topic.Mean
	Exact = topic.Exact
)

// Config holds the settings of a fit. The zero value is a good default: 20
// topics, 1,000 sweeps and learned priors.
type Config struct {
	train.Options

	Topics int    `json:"topics" flag:"k" help:"number of topics, from 1 to 10000 (default 20)"`
	Method Method `json:"method" flag:"method" choices:"mean,exact,vb,online,cvb0" help:"mean (default: fastest to good topics), exact (samples the posterior), or variational: vb, online (streams and updates) or cvb0"`
	// Alpha is per topic, not the sum. The default is 0.1, or 10/Topics above
	// 100 topics, so that the prior never outweighs a short document.
	Alpha       float32 `json:"alpha" flag:"alpha" help:"document prior, per topic (default 0.1, or 10/k above 100 topics)"`
	Beta        float32 `json:"beta" flag:"beta" help:"word prior, per word (default 0.01)"`
	FixedPriors bool    `json:"fixed_priors" flag:"fixed-priors" help:"keep alpha and beta as given instead of learning them"`
	NoWarmUp    bool    `json:"no_warm_up" flag:"no-warm-up" help:"sample under alpha and beta from the first sweep, without easing into them"`
	topic.Burstiness
	Streaming
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	if err := c.resolveMethod(); err != nil {
		return err
	}
	if c.isVariational() {
		return c.resolveVariational()
	}
	return errors.Join(topic.Resolve(&c.Topics, &c.Alpha, &c.Beta), c.Burstiness.Resolve(), c.Options.Resolve(1000, 0))
}

func (c *Config) settings() topic.Settings {
	return topic.Settings{Topics: c.Topics, Method: c.Method, Alpha: c.Alpha, Beta: c.Beta, FixedPriors: c.FixedPriors, NoWarmUp: c.NoWarmUp, Burstiness: c.Burstiness}
}

// Splits reports that several ranks can share a Gibbs fit.
func (c *Config) Splits() bool { return !c.isVariational() }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
