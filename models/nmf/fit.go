package nmf

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/svd"
	"github.com/gpufit/gpufit/models/terms"
	"github.com/gpufit/gpufit/models/train"
)

// Fit factorises text, or a matrix with no negative values. The set may have missing entries.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cmp.Or(cfg.Resolve(), nonneg.CheckTraining(name, set)); err != nil {
		return nil, err
	}
	p, x, err := learnProblem(set, cfg)
	if err == nil {
		err = cfg.settle(x)
	}
	if err != nil {
		return nil, err
	}
	if p.Unit != 1 {
		defer memory.Release(x.Values())
	}
	if cfg.Loss == Frobenius && !x.observed {
		x.FactorCols = 2 * cfg.Components
	}
	if cfg.Init == NNDSVD {
		x.FactorCols += svd.FactorCols(cfg.Components)
	}
	pair, err := nonneg.Open(backend, x.Matrix, cfg.Components)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, pair.Close()) }()
	s := &solver{Pair: pair, problem: p, observed: x.observed, start: func() (nonneg.Factors, error) { return start(cfg.Together(ctx), pair, cfg, p.Unit) }}
	trainer, err := s.trainer(cfg.Method, cfg.Tolerance)
	if err != nil {
		return nil, err
	}
	result, err := train.Run(ctx, train.Job{
		Model: name, Config: cfg, Options: &cfg.Options, Data: set,
		Objective: p.objectiveName(), Minimize: true, Items: int64(len(x.Values())), Unit: "entries",
	}, trainer)
	if err != nil {
		return nil, err
	}
	factors, err := pair.Get()
	defer factors.Release()
	if err != nil {
		return nil, err
	}
	return newModel(set, x, p, result, factors, models.Fact{Name: "method", Text: fmt.Sprintf("%s, from a %s start", cfg.Method, cfg.Init)})
}

var objectives = map[Loss]string{Frobenius: "half squared error", KL: "KL divergence"}

func (p *problem) objectiveName() string {
	if p.L1 > 0 || p.L2 > 0 {
		return objectives[p.Loss] + " with penalties"
	}
	return objectives[p.Loss]
}

// settle makes the choices that were left to the input.
func (c *Config) settle(x input) error {
	squares := c.Loss == Frobenius && !x.observed
	if c.Method == HALS && !squares {
		return errHALS
	}
	if c.Method == Auto {
		if c.Method = Multiplicative; squares {
			c.Method = HALS
		}
	}
	if c.StartW != nil {
		c.Init = "given"
	} else if c.Init == Auto {
		if c.Init = Random; !x.observed {
			c.Init = NNDSVD
		}
	}
	if x.observed && !c.ZerosMissing {
		c.Noticef("%s, and are left out of the loss", x.describeMissing())
	}
	return nil
}

func (x input) describeMissing() string {
	all := input{Matrix: x.Matrix}.entries()
	return fmt.Sprintf("%.0f of the %.0f entries are missing", all-x.entries(), all)
}

func newModel(set *data.Set, x input, p problem, result *train.Result, factors nonneg.Factors, origin models.Fact) (*Model, error) {
	a, err := nonneg.Arrange(factors, p.Unit)
	if err != nil {
		return nil, err
	}
	summary := a.Summarize(set, "total")
	summary.Facts = append(summary.Facts, origin)
	if p.Terms.Weighting != terms.Unweighted {
		summary.Facts = append(summary.Facts, models.Fact{Name: "weighting", Text: string(p.Terms.Weighting) + ", with rows scaled to length 1"})
	}
	if x.observed {
		summary.Facts = append(summary.Facts, models.Fact{Name: "missing", Text: x.describeMissing()})
	}
	return &Model{Fitted: models.NewFitted(result, a.Components, summary), problem: p, scales: a.Scales}, nil
}

// solver is what the two methods share. Its factors are always the best so far.
type solver struct {
	*nonneg.Pair
	problem
	observed bool
	start    func() (nonneg.Factors, error)
	// targets are the matrix times the other factor, for the Frobenius loss.
	targets [2]kernels.Factor
}

func (s *solver) trainer(method Method, tolerance float64) (train.Trainer, error) {
	if method == HALS {
		return newHALS(s, tolerance)
	}
	t := &multiplicative{solver: s}
	if s.Loss == KL || s.observed {
		return t, nil
	}
	return t, cmp.Or(s.Make(nonneg.W, &s.targets[nonneg.W], &t.fitted[nonneg.W]), s.Make(nonneg.H, &s.targets[nonneg.H], &t.fitted[nonneg.H]))
}

func (s *solver) Start(int) error {
	factors, err := s.start()
	defer factors.Release()
	if err != nil {
		return err
	}
	return s.Set(factors)
}

// Keep does nothing: there is one restart, and it ends in the state to keep.
func (s *solver) Keep() error { return nil }

// penalty returns that of some factors, which are one of each side.
func (s *solver) penalty(factors [2]kernels.Factor) (sum float64, err error) {
	for side, f := range factors {
		if s.L1 > 0 {
			totals, err := s.Sums(kernels.Side(side), f)
			if err != nil {
				return 0, err
			}
			sum += float64(s.L1) * floats.SumCompensated(totals)
		}
		if s.L2 > 0 {
			gram, err := s.Gram(f)
			if err != nil {
				return 0, err
			}
			for k := range s.Rank {
				sum += float64(s.L2) * gram[k*s.Rank+k] / 2
			}
		}
	}
	return sum, nil
}

// objective returns the penalised loss of the factors, in the problem's unit.
func (s *solver) objective() (float64, error) {
	loss, lossErr := s.loss(s.Pair, s.observed)
	penalty, err := s.penalty(s.Factors)
	return loss + penalty, cmp.Or(lossErr, err)
}

// multiplicative makes Lee and Seung's updates.
type multiplicative struct {
	*solver
	// fitted is each factor times the other's Gram matrix.
	fitted [2]kernels.Factor
}

func (t *multiplicative) Step(at train.Position) (train.Outcome, error) {
	for _, side := range nonneg.Sides {
		if err := t.update(side); err != nil {
			return train.Outcome{}, err
		}
	}
	if !nonneg.Due(at) {
		return train.Outcome{}, nil
	}
	objective, err := t.objective()
	return train.Outcome{Objective: objective * t.lossUnit(), Measured: true}, err
}

func (t *multiplicative) update(side kernels.Side) error {
	switch {
	case t.observed:
		return t.updateObserved(t.Pair, side, 1)
	case t.Loss == KL:
		return t.UpdateKL(side, t.L1, t.L2, 1)
	}
	own := t.Factors[side]
	gram, err := normalEquations(t.Pair, side, t.targets[side], t.Factors[side.Other()])
	if err != nil {
		return err
	}
	if err := t.Backend.Transform(t.fitted[side], own, gram, false); err != nil {
		return err
	}
	_, err = t.Backend.Rescale(own, t.targets[side], t.fitted[side], kernels.Multiplicative{Rate: t.Rates(side, float64(t.L1), 0), L2: t.L2})
	return err
}
