package hdp

import (
	"context"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// Fit trains hdp on text or on a matrix of counts.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (*Model, error) {
	return fit(ctx, backend, set, cfg, name)
}

// FitNP trains nplda on text or on a matrix of counts.
func FitNP(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (*NPModel, error) {
	m, err := fit(ctx, backend, set, cfg, npName)
	if err != nil {
		return nil, err
	}
	np := &NPModel{m}
	m.Summary.Facts = append(m.Summary.Facts, np.backgroundFact())
	return np, nil
}

func fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config, model string) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	corpus, err := topic.Tokens(model, set)
	if err != nil {
		return nil, err
	}
	s, err := open(backend, corpus, &cfg, model == npName)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	result, err := s.Train(ctx, model, &cfg, set, s)
	if err != nil {
		return nil, err
	}
	return s.model(set, result)
}

// hyperpriors are the priors of the concentrations.
type hyperpriors struct {
	doc, gamma, beta, background, burst topic.GammaPrior
}

// newHyperpriors returns exponential priors, vague beside a corpus's evidence.
func newHyperpriors(words int) hyperpriors {
	v := float64(words)
	return hyperpriors{
		doc:        topic.GammaPrior{Shape: 1, Rate: 0.1, Least: 1e-4, Most: 1e5},
		gamma:      topic.GammaPrior{Shape: 1, Rate: 0.1, Least: 1e-2, Most: 1e5},
		beta:       topic.GammaPrior{Shape: 1, Rate: 1, Least: 2 * kernels.MinPrior, Most: 1e3},
		background: topic.GammaPrior{Shape: 1, Rate: 1 / v, Least: 1e-2, Most: 10 * v},
		burst:      topic.BurstHyperprior,
	}
}

// sampler is the train.Trainer of both models. The chain's priors hold a·π and,
// for nplda, ψ and b: see isBackground.
type sampler struct {
	*topic.Chain
	state
	cfg   *Config
	np    bool
	hyper hyperpriors
}

// state is what a checkpoint holds besides the chain.
type state struct {
	// Doc is a.
	Doc        float64   `json:"doc"`
	Gamma      float64   `json:"gamma"`
	Background pitmanYor `json:"background"`
	// MergeIn counts the updates until the next search for merges. MergeGap is what it last started from.
	MergeIn  int `json:"merge_in"`
	MergeGap int `json:"merge_gap"`
}

func open(backend kernels.Backend, corpus *data.Corpus, cfg *Config, np bool) (*sampler, error) {
	chain, err := topic.OpenChain(backend, corpus, topic.Settings{
		Topics: cfg.Topics, Method: cfg.Method, Alpha: cfg.Alpha, Beta: cfg.Beta, FixedPriors: cfg.FixedPriors, Burstiness: cfg.Burstiness, Shaped: np,
	}, &cfg.Options)
	if err != nil {
		return nil, err
	}
	return &sampler{Chain: chain, cfg: cfg, np: np, hyper: newHyperpriors(corpus.Vocabulary)}, nil
}

// Start gives every topic an equal share, and every word.
func (s *sampler) Start(restart int) error {
	s.state = state{Doc: float64(s.Alpha) * float64(s.Topics), Gamma: float64(s.cfg.Gamma), Background: newPitmanYor(s.Corpus.Vocabulary)}
	return s.Chain.Start(restart)
}

// Step is one sweep, and after some the updates of the priors.
func (s *sampler) Step(at train.Position) (train.Outcome, error) {
	if err := s.Draw(at, s.Sweep(at)); err != nil || !topic.Measured(at) {
		return train.Outcome{}, err
	}
	settled, merged := s.Settled(at), false
	if settled && at.Last-at.Iteration > at.Last/4 {
		var err error
		if merged, err = s.mergeWhenDue(); err != nil {
			return train.Outcome{}, err
		}
	}
	logLikelihood, err := s.update(at, settled || at.Iteration == at.Last)
	out := s.Outcome(at, logLikelihood)
	out.Early = out.Early || merged
	return out, err
}

// update returns the joint log-likelihood of words and topics, and then draws new priors if learn is set.
func (s *sampler) update(at train.Position, learn bool) (logLikelihood float64, err error) {
	e, err := s.Evidence()
	if err != nil {
		return 0, err
	}
	priors, key := &s.Fitted.Priors, random.New(s.cfg.Seed, "hierarchy").At(int64(at.Iteration))
	logLikelihood = e.DocLogLikelihood(*priors) + e.BurstLogLikelihood(s.Burst)
	if s.np {
		counts, err := s.Run.Counts()
		if err != nil {
			return 0, err
		}
		defer counts.Release()
		logLikelihood += wordLogLikelihood(counts, *priors)
		if learn {
			s.updateWords(key.At(0), counts, s.Method == topic.Exact && at.Iteration != at.Last)
		}
	} else {
		logLikelihood += e.WordLogLikelihood(float64(priors.Word))
		if learn && !s.FixedPriors {
			priors.Word = float32(s.hyper.beta.Update(key.At(0).Rand(), float64(priors.Word), e.WordLogLikelihood))
		}
	}
	if learn {
		s.updateShares(key.At(1), e)
		if !s.FixedPriors {
			s.LearnBurst(at, e, s.hyper.burst)
		}
	}
	return logLikelihood, nil
}

const stateMember = "hierarchy"

// Save stores the chain and the concentrations.
func (s *sampler) Save(f *modelfile.File) error {
	f.PutJSON(stateMember, s.state)
	return s.Chain.Save(f)
}

// Restore is the inverse of Save.
func (s *sampler) Restore(f *modelfile.File) error {
	if err := errors.Join(f.GetJSON(stateMember, &s.state), s.Chain.Restore(f)); err != nil {
		return err
	}
	shape := s.Fitted.Priors.Shape
	if !(s.Doc > 0 && s.Gamma > 0 && s.Background.valid()) || shape != nil && !isBackground(shape) {
		return errors.New("its concentrations are out of range")
	}
	return nil
}
