// Package plsi fits probabilistic latent semantic indexing (Hofmann 1999) by EM,
// which is the multiplicative KL update with normalised factors.
//
// In place of Hofmann's tempering, each M-step adds pseudo-counts: α to a
// document's topics and β to a topic's words. That is the posterior mode under
// Dirichlet priors, and it gives every word some probability. The topics are
// updated from the documents' new mixtures. New documents are folded in.
package plsi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "probabilistic latent semantic indexing: when you want topics by EM, with no sampling",
	Input:     models.Counts,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "plsi"

// Config holds the settings of a fit. The zero value is a good default: 20
// topics, fitted until ten iterations change the log-likelihood by under one part
// in 20,000, or for 1,000 iterations.
type Config struct {
	train.Options

	Topics int     `json:"topics" flag:"k" help:"number of topics, from 1 to 1024 (default 20)"`
	Alpha  float32 `json:"alpha" flag:"alpha" help:"count added to each topic of a document (default 0.1, or 10/k above 100 topics)"`
	Beta   float32 `json:"beta" flag:"beta" help:"count added to each word of a topic (default 0.01)"`
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	c.Topics = cmp.Or(c.Topics, 20)
	if err := nonneg.ValidateRank(c.Topics); err != nil {
		return err
	}
	c.Alpha, c.Beta = cmp.Or(c.Alpha, min(0.1, 10/float32(c.Topics))), cmp.Or(c.Beta, 0.01)
	return errors.Join(kernels.ValidatePrior("alpha", c.Alpha), kernels.ValidatePrior("beta", c.Beta), c.Options.Resolve(1000, 5e-5))
}

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}

// Fit trains on text or on a matrix of counts.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	counts, err := nonneg.OpenCounts(backend, name, set, cfg.Topics)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, counts.Close()) }()
	t := &trainer{Counts: counts, cfg: cfg, constant: nonneg.SumOver(counts.Run.Matrix(), nonneg.KLConstant)}
	t.start = func() error { return counts.SetStart(cfg.Together(ctx), cfg.Seed) }
	for _, length := range counts.Margins[nonneg.W] {
		t.constant -= length * math.Log(length+float64(cfg.Topics)*float64(cfg.Alpha))
	}
	if err := t.Make(nonneg.W, &t.spare); err != nil {
		return nil, err
	}
	result, err := train.Run(ctx, train.Job{
		Model: name, Config: cfg, Options: &cfg.Options, Data: set,
		Objective: "log-likelihood per token", Items: int64(t.Total), Unit: "tokens",
	}, t)
	if err != nil {
		return nil, err
	}
	return t.model(set, result)
}

// trainer holds each topic's smoothed word counts in H. W holds each document's
// smoothed topic counts, over the topics' totals, so a row of W·H sums to the
// document's length plus Topics·α.
type trainer struct {
	*nonneg.Counts
	cfg   Config
	start func() error
	spare kernels.Factor
	// constant turns the kernel's loss into the log-likelihood.
	constant float64
}

func (t *trainer) Start(int) error { return t.start() }

func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	before := t.Rates(nonneg.W, 0, 1)
	if _, err := t.Update(t.Pass(nonneg.W, kernels.KL, false), kernels.Multiplicative{Prior: t.cfg.Alpha, Rate: before}, 1); err != nil {
		return train.Outcome{}, err
	}
	if _, err := t.Update(t.Pass(nonneg.H, kernels.KL, false), kernels.Multiplicative{Prior: t.cfg.Beta, Rate: slices.Repeat([]float32{1}, t.Rank)}, 1); err != nil {
		return train.Outcome{}, err
	}
	change := t.Rates(nonneg.W, 0, 1)
	for k, total := range change {
		change[k] = before[k] / total
	}
	err := t.Scale(t.spare, t.Factors[nonneg.W], change)
	t.Factors[nonneg.W], t.spare = t.spare, t.Factors[nonneg.W]
	if err != nil || !nonneg.Due(at) {
		return train.Outcome{}, err
	}
	loss, err := t.Run.Loss(t.Pass(nonneg.W, kernels.KL, false))
	return train.Outcome{Objective: (t.constant - loss) / t.Total, Measured: true}, err
}

// Keep does nothing: there is one restart, and it ends in the state to keep.
func (t *trainer) Keep() error { return nil }

func (t *trainer) model(set *data.Set, result *train.Result) (*Model, error) {
	factors, err := t.Get()
	defer factors.Release()
	if err != nil {
		return nil, err
	}
	a, err := nonneg.Arrange(factors, 1)
	if err != nil {
		return nil, err
	}
	summary := a.Summarize(set, "tokens")
	summary.Component, summary.Words, summary.Tokens, summary.Factors = "topic", true, int64(t.Total), nil
	summary.Facts = []models.Fact{{Name: "alpha", Text: fmt.Sprintf("%.3g per topic, fixed", t.cfg.Alpha)}, {Name: "beta", Text: fmt.Sprintf("%.3g, fixed", t.cfg.Beta)}}
	return &Model{Fitted: models.NewFitted(result, a.Components, summary), Alpha: t.cfg.Alpha}, nil
}
