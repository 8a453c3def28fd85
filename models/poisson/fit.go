package poisson

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/train"
)

// Fit trains a Poisson factorisation on text or on a matrix of counts.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (*Model, error) {
	return fit(ctx, backend, set, poissonName, cfg, likelihood{})
}

// FitNB trains a negative-binomial factorisation.
func FitNB(ctx context.Context, backend kernels.Backend, set *data.Set, cfg NBConfig) (*Model, error) {
	return fit(ctx, backend, set, nbName, cfg.Config, likelihood{Odds: 1})
}

func fit(ctx context.Context, backend kernels.Backend, set *data.Set, name string, cfg Config, first likelihood) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	counts, err := nonneg.OpenCounts(backend, name, set, cfg.Components)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, counts.Close()) }()
	x := counts.Run.Matrix()
	t := &trainer{
		Counts: counts, fixed: first.constant(x), warmUp: func() error { return warmUp(cfg.Together(ctx), counts, cfg.Seed) },
		learned: learned{likelihood: first, Priors: [2]gamma{{Shape: cfg.Alpha}, {Shape: cfg.Beta}}},
	}
	if t.Odds > 0 {
		if err := t.Make(nonneg.W, &t.spare); err != nil {
			return nil, err
		}
	}
	result, err := train.Run(ctx, train.Job{
		Model: name, Config: cfg, Options: &cfg.Options, Data: set,
		Objective: "evidence bound per row", Items: int64(len(x.Values())), Unit: "entries",
	}, t)
	if err != nil {
		return nil, err
	}
	return t.model(set, result)
}

// warmUp leaves a rough maximum-likelihood fit in the factors.
func warmUp(ctx context.Context, c *nonneg.Counts, seed uint64) error {
	const iterations = 50
	err := c.SetStart(ctx, seed)
	for i := 0; i < iterations && err == nil; i++ {
		err = cmp.Or(ctx.Err(), c.UpdateKL(nonneg.W, 0, 0, 1), c.UpdateKL(nonneg.H, 0, 0, 1))
	}
	return err
}

// learned is the parameters that have no posterior.
type learned struct {
	likelihood
	// Priors are by side.
	Priors [2]gamma `json:"priors"`
}

// trainer keeps the posterior's geometric means in the factors, and the sums of
// its means in their totals.
type trainer struct {
	*nonneg.Counts
	learned
	fixed  float64 // the likelihood's constant
	warmUp func() error
	spare  kernels.Factor // like W, for the negative binomial
}

func (t *trainer) Start(int) error {
	if err := t.warmUp(); err != nil {
		return err
	}
	t.learnRates()
	return nil
}

// learnRates gives each prior the mean of its factor.
func (t *trainer) learnRates() {
	for side, totals := range t.Totals {
		t.Priors[side].Rate = float64(t.Priors[side].Shape) * float64(len(t.Margins[side])*t.Rank) / floats.SumCompensated(totals)
	}
}

func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	bound, rates := t.fixed, [2][]float32{}
	for _, side := range nonneg.Sides {
		pass, rule := t.rule(t.Pair, side, t.Priors[side])
		rule.Measure, rates[side] = nonneg.Due(at), rule.Rate
		shapes, err := t.Update(pass, rule, 1)
		if err != nil {
			return train.Outcome{}, err
		}
		bound += shapes
	}
	if t.learnRates(); t.Odds > 0 {
		t.Odds = max(t.Total/t.Mass(), minOdds)
	}
	if !nonneg.Due(at) {
		return train.Outcome{}, nil
	}
	// With the shapes' sums, this is minus the posterior's divergence from the priors.
	for side, prior := range t.Priors {
		for k, rate := range rates[side] {
			bound += float64(len(t.Margins[side]))*float64(prior.Shape)*math.Log(prior.Rate/float64(rate)) + (float64(rate)-prior.Rate)*t.Totals[side][k]
		}
	}
	varying, err := t.varying(t.Pair, t.Total)
	if err == nil && t.Odds > 0 && at.Iteration%nonneg.MeasureEvery == 0 {
		varying, err = t.searchOdds(varying)
	}
	return train.Outcome{Objective: (bound + varying) / float64(len(t.Margins[nonneg.W])), Measured: true}, err
}

// Keep does nothing: there is one restart, and it ends in the state to keep.
func (t *trainer) Keep() error { return nil }

const learnedMember = "learned"

func (t *trainer) Save(f *modelfile.File) error {
	f.PutJSON(learnedMember, t.learned)
	return t.Pair.Save(f)
}

func (t *trainer) Restore(f *modelfile.File) error {
	return errors.Join(f.GetJSON(learnedMember, &t.learned), t.Pair.Restore(f))
}

// posterior returns the factors' geometric means and their means.
func (t *trainer) posterior() (geometric, means nonneg.Factors, err error) {
	if geometric, err = t.Get(); err != nil {
		return geometric, means, err
	}
	for _, side := range nonneg.Sides {
		if err := t.means(t.Pair, side, t.Priors[side]); err != nil {
			return geometric, means, err
		}
		means[side], err = kernels.DownloadBulk(t.Factors[side])
		if err := cmp.Or(err, t.Factors[side].Upload(geometric[side])); err != nil {
			return geometric, means, err
		}
	}
	return geometric, means, nil
}

func (t *trainer) model(set *data.Set, result *train.Result) (*Model, error) {
	geometric, means, err := t.posterior()
	defer geometric.Release()
	defer means.Release()
	if err != nil {
		return nil, err
	}
	a, err := nonneg.Arrange(means, t.mean())
	if err != nil {
		return nil, err
	}
	summary := a.Summarize(set, "counts")
	for side, name := range []string{"alpha", "beta"} {
		summary.Facts = append(summary.Facts, models.Fact{Name: name, Text: fmt.Sprintf("shape %.3g, fixed; learned rate %.3g", t.Priors[side].Shape, t.Priors[side].Rate)})
	}
	m := &Model{learned: t.learned, scales: a.Scales, geometric: a.Pick(geometric[nonneg.H])}
	if t.Odds > 0 {
		summary.Facts = append(summary.Facts, models.Fact{Name: "dispersion", Text: fmt.Sprintf("variance over mean: 2 at the start; learned %.3g", m.Dispersion())})
	}
	m.Fitted = models.NewFitted(result, a.Components, summary)
	return m, nil
}
