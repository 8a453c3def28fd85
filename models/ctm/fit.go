package ctm

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// settlingScans is how often logits that have not yet met their counts are
// redrawn before anything reads them.
const settlingScans = 8

// Fit trains on text or on a matrix of counts.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	settings, err := cfg.settings()
	if err != nil {
		return nil, err
	}
	corpus, err := topic.Tokens(name, set)
	if err != nil {
		return nil, err
	}
	s, err := openSampler(backend, corpus, settings, &cfg)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	result, err := s.Train(ctx, name, &cfg, set, s)
	if err != nil {
		return nil, err
	}
	return s.model(set, result)
}

// sampler is the chain with each document's logits, and their prior.
type sampler struct {
	*topic.Chain
	backend kernels.Backend
	cfg     *Config
	step    kernels.LogitStep
	// ones has a row for each document: its products are sums over them.
	ones    kernels.Factor
	factors kernels.Closers
	// mean and precision are the last draw of μ and Σ⁻¹.
	mean, precision []float64
	// summed is the total over the averaged sweeps.
	summed Prior
}

func openSampler(backend kernels.Backend, corpus *data.Corpus, settings topic.Settings, cfg *Config) (*sampler, error) {
	chain, err := topic.OpenChain(backend, corpus, settings, &cfg.Options)
	if err != nil {
		return nil, err
	}
	docs := corpus.Docs()
	s := &sampler{Chain: chain, backend: backend, cfg: cfg, step: kernels.LogitStep{Rounds: cfg.Rounds, Exact: cfg.Method == topic.Exact}}
	if s.factors, err = openFactors(backend, docs, cfg.Topics, &s.step.Counts, &s.step.Logits, &s.step.Mixtures); err == nil {
		s.ones, err = kernels.UploadFactor(backend, &data.Dense{Rows: docs, Cols: 1, Values: slices.Repeat([]float32{1}, docs)})
		s.factors.Add(s.ones)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// openFactors sets each of places to a new factor. The caller closes those returned, even after an error.
func openFactors(backend kernels.Backend, docs, topics int, places ...*kernels.Factor) (opened kernels.Closers, err error) {
	for _, place := range places {
		if *place, err = backend.NewFactor(docs, topics); err != nil {
			break
		}
		opened.Add(*place)
	}
	return opened, err
}

func (s *sampler) Close() error { return errors.Join(s.factors.Close(), s.Chain.Close()) }

// Start draws the logits from the hyperprior's centre.
func (s *sampler) Start(restart int) error {
	k := s.Topics
	s.mean, s.precision = make([]float64, k), make([]float64, k*k)
	for i := range k {
		s.precision[i*k+i] = 1 / s.cfg.PriorVariance
	}
	s.summed = Prior{make([]float64, k), make([]float64, k*k), make([]float64, k)}
	return errors.Join(s.Chain.Start(restart), s.drawLogits(0, 1))
}

func (s *sampler) Step(at train.Position) (train.Outcome, error) {
	sweep := s.Sweep(at)
	if at.Iteration > s.WarmUp.Sweeps {
		sweep.DocPrior, sweep.Uncounted = s.step.Mixtures, true
	}
	if err := s.Draw(at, sweep); err != nil {
		return train.Outcome{}, err
	}
	// Earlier counts are too near the random start, and would shrink Σ.
	if at.Iteration > s.WarmUp.Sweeps/2 || topic.Averaged(at) {
		if err := s.follow(at); err != nil {
			return train.Outcome{}, err
		}
	}
	if !topic.Measured(at) {
		return train.Outcome{}, nil
	}
	return s.Measure(at)
}

// follow redraws the logits given the counts, and then their prior.
func (s *sampler) follow(at train.Position) error {
	scans := 1
	if at.Iteration == s.WarmUp.Sweeps/2+1 {
		scans = settlingScans
	}
	if err := s.Run.DocCounts(s.step.Counts); err != nil {
		return err
	}
	if err := s.drawLogits(at.Iteration, scans); err != nil {
		return err
	}
	sums, sumsErr := s.backend.Gram(s.ones, s.step.Logits)
	products, err := s.backend.Gram(s.step.Logits, s.step.Logits)
	if err := errors.Join(sumsErr, err); err != nil {
		return err
	}
	docs := float64(s.Corpus.Docs())
	posterior := s.cfg.hyperprior().Given(docs, sums, products)
	r := random.New(s.cfg.Seed, "logits' prior").At(int64(at.Iteration)).Rand()
	if s.mean, s.precision, err = posterior.Draw(r); err != nil {
		return err
	}
	if err := s.drawLevel(r); err != nil || !topic.Averaged(at) {
		return err
	}
	shares, err := s.backend.Gram(s.ones, s.step.Mixtures)
	if err != nil {
		return err
	}
	floats.Add(s.summed.Mean, posterior.Mean)
	floats.AddScaled(s.summed.Covariance, 1/posterior.Degrees, posterior.Scatter)
	floats.AddScaled(s.summed.Mixture, 1/docs, shares)
	return nil
}

// drawLevel adds one number to μ and to every logit, from its conditional. Only
// μ's prior depends on it, and the other steps let it drift towards the logits'
// bound. Refusing a long step either way keeps the posterior.
func (s *sampler) drawLevel(r *rand.Rand) error {
	var pull, precision float64
	for k, mean := range s.mean {
		weight := s.cfg.hyperprior().Weight * floats.Sum(s.precision[k*s.Topics:][:s.Topics])
		pull, precision = pull+weight*mean, precision+weight
	}
	shift := float32(r.NormFloat64()/math.Sqrt(precision) - pull/precision)
	if !(max(shift, -shift) < kernels.MaxLogit/2) {
		return nil
	}
	floats.AddConst(float64(shift), s.mean)
	return s.backend.Transform(s.step.Logits, s.ones, slices.Repeat([]float32{shift}, s.Topics), true)
}

func (s *sampler) drawLogits(iteration, scans int) error {
	s.step.Prior = kernels.NewNormalPrior(s.mean, s.precision)
	for scan := range int64(scans) {
		s.step.Key = random.New(s.cfg.Seed, "logits").At(int64(iteration)).At(scan)
		if err := s.backend.DrawLogits(s.step); err != nil {
			return err
		}
	}
	return nil
}

// A checkpoint's members beyond those of the chain and of a Prior.
const (
	logitsMember    = "logits"
	mixturesMember  = "mixtures"
	meanMember      = "drawn_mean"
	precisionMember = "drawn_precision"
)

func (s *sampler) Save(f *modelfile.File) error {
	modelfile.Put(f, meanMember, s.mean)
	modelfile.Put(f, precisionMember, s.precision, s.Topics, s.Topics)
	s.summed.encode(f)
	return errors.Join(s.Chain.Save(f), train.SaveFactor(f, logitsMember, s.step.Logits), train.SaveFactor(f, mixturesMember, s.step.Mixtures))
}

func (s *sampler) Restore(f *modelfile.File) error {
	var errs [3]error
	s.mean, errs[0] = modelfile.Get[float64](f, meanMember, s.Topics)
	s.precision, errs[1] = modelfile.Get[float64](f, precisionMember, s.Topics, s.Topics)
	s.summed, errs[2] = decodePrior(f, s.Topics)
	return errors.Join(errors.Join(errs[:]...), s.Chain.Restore(f),
		train.RestoreFactor(f, logitsMember, s.step.Logits), train.RestoreFactor(f, mixturesMember, s.step.Mixtures))
}

func (s *sampler) model(set *data.Set, result *train.Result) (*Model, error) {
	topics, err := s.Model(set, result)
	if err != nil {
		return nil, err
	}
	for _, sum := range [][]float64{s.summed.Mean, s.summed.Covariance, s.summed.Mixture} {
		floats.Scale(1/float64(s.Fitted.Samples), sum)
	}
	m, err := newModel(topics, s.summed)
	if err != nil {
		return nil, err
	}
	m.Summary.Facts = slices.Concat(s.PriorFacts()[1:], m.facts()) // α is no prior of this model
	return m, nil
}
