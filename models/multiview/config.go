// Package multiview fits topics to documents that have several views, such as a
// title and a body, or one text in two languages. It is the polylingual topic model
// (Mimno, Wallach, Naradowsky, Smith and McCallum 2009): a document has one mixture
// θ, and each topic has a distribution φ over each view's own words, with that
// view's own prior β. A token of word w in view v is drawn from
//
//	p(k) ∝ (α[k] + n[d,k]) · (c[w,k] + β[v]) / (t[v,k] + V[v]·β[v])
//
// where n counts the document's tokens in all views, and t the topic's in view v.
// The views' lengths are not modelled, so a missing view is an empty one.
//
// Tokens are sampled as in package lda, and only the exact method samples the
// posterior. Unless fixed, α and each view's β are moved towards their maximum
// likelihood every ten sweeps after the warm-up. The fitted topics average the
// counts of up to ten late sweeps, and a hidden view is predicted by Σ θ[k]·φ[k,w]
// at the mean of θ's samples.
package multiview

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
	Summary:   "topics shared by several text columns or matrices: to join them, or predict a missing one",
	Input:     models.Counts,
	Side:      models.SideViews,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "multiview"

// Config holds the settings of a fit. The zero value is a good default: 20
// topics, 1,000 sweeps and learned priors. The views are those of the data.Set.
type Config struct {
	train.Options

	Topics      int          `json:"topics" flag:"k" help:"number of topics, from 1 to 10000 (default 20)"`
	Method      topic.Method `json:"method" flag:"method" choices:"mean,exact" help:"mean (default: fastest to good topics) or exact (samples the posterior)"`
	Alpha       float32      `json:"alpha" flag:"alpha" help:"document prior, per topic (default 0.1, or 10/k above 100 topics)"`
	Beta        float32      `json:"beta" flag:"beta" help:"word prior, per word, from which each view learns its own (default 0.01)"`
	FixedPriors bool         `json:"fixed_priors" flag:"fixed-priors" help:"keep alpha and beta as given instead of learning them"`
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	return errors.Join(topic.Resolve(&c.Topics, &c.Alpha, &c.Beta), c.Method.Resolve(), c.Options.Resolve(1000, 0))
}

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
