package lda

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

const (
	measureEvery = 10  // sweeps between updates of the objective and the priors
	maxSamples   = 10  // sweeps averaged into the fitted topics
	maxWindow    = 100 // the most sweeps that the samples span; topics drift over more
)

// Fit trains on text or on a matrix of counts.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	if err := set.Validate(); err != nil {
		return nil, err
	}
	corpus, err := set.Tokens()
	if err != nil {
		return nil, err
	}
	if len(corpus.Words) == 0 {
		return nil, errors.New("the input has no words to fit")
	}
	if set.Weights != nil {
		return nil, errors.New("lda does not take row weights")
	}
	if err := topic.CheckRoom(cfg.Topics, corpus.Vocabulary); err != nil {
		return nil, err
	}
	run, err := backend.OpenTokens(kernels.TokenSpec{Corpus: corpus, Topics: cfg.Topics, Seed: cfg.Seed})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()

	t := &trainer{cfg: cfg, corpus: corpus, lengths: topic.Lengths(corpus), run: run}
	if !cfg.NoWarmUp {
		t.warmUp = topic.NewWarmUp(corpus, cfg.Topics, cfg.Iterations)
	}
	result, err := train.Run(ctx, train.Job{
		Model: name, Config: cfg, Options: &cfg.Options, Data: set,
		Objective: "log-likelihood per token", Items: int64(len(corpus.Words)), Unit: "tokens",
		Tail: func(sweep int) int { return min(sweep/3, maxWindow) + 1 },
	}, t)
	if err != nil {
		return nil, err
	}
	return t.model(set, result)
}

// trainer is the state of a fit: the run's assignments, the priors and the
// counts summed so far.
type trainer struct {
	cfg     Config
	corpus  *data.Corpus
	lengths kernels.Histogram
	warmUp  topic.WarmUp
	run     kernels.TokenRun
	fitted  kernels.InferenceSpec
}

func (t *trainer) Start(int) error {
	t.fitted.Priors = kernels.Priors{Doc: slices.Repeat([]float32{t.cfg.Alpha}, t.cfg.Topics), Word: t.cfg.Beta}
	return nil
}

func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	err := t.run.Sweep(kernels.Sweep{Iteration: at.Iteration, Priors: t.warmUp.At(at.Iteration, t.fitted.Priors), Table: tables[t.cfg.Method]})
	// The result is built last, beside the backend's tables, which now exist.
	if err == nil && at.Iteration == 1 {
		err = topic.CheckRoom(t.cfg.Topics, t.corpus.Vocabulary)
	}
	if err == nil && sampled(at) {
		err = t.sample()
	}
	if err != nil || at.Iteration%measureEvery != 0 && at.Iteration != at.Last {
		return train.Outcome{}, err
	}
	histograms, err := t.run.Histograms()
	if err != nil {
		return train.Outcome{}, err
	}
	evidence := topic.Evidence{TokenHistograms: histograms, Lengths: t.lengths, Words: t.corpus.Vocabulary}
	// The first sweeps' counts say more of the random start than of the data.
	if !t.cfg.FixedPriors && at.Iteration > max(t.warmUp.Sweeps, measureEvery) {
		t.fitted.Priors = evidence.Learn(t.fitted.Priors)
	}
	objective := evidence.LogLikelihood(t.fitted.Priors) / float64(len(t.corpus.Words))
	return train.Outcome{Objective: objective, Measured: true, Early: at.Iteration <= t.warmUp.Sweeps}, nil
}

// sampled reports whether a sweep's counts join the average. The last always does.
func sampled(at train.Position) bool {
	window := min(max(at.Last/4, 1), maxWindow)
	stride, left := (window+maxSamples-1)/maxSamples, at.Last-at.Iteration
	return left < window && left%stride == 0
}

func (t *trainer) sample() error {
	counts, err := t.run.Counts()
	if err != nil {
		return err
	}
	t.fitted.Counts = t.fitted.Counts.Plus(counts)
	t.fitted.Samples++
	return nil
}

// Keep does nothing: there is one restart, and it ends in the state to keep.
func (t *trainer) Keep() error { return nil }

const assignmentsMember = "assignments"

func (t *trainer) Save(f *modelfile.File) error {
	z, err := t.run.Assignments()
	if err != nil {
		return err
	}
	modelfile.Put(f, assignmentsMember, z)
	topic.Encode(f, t.fitted)
	return nil
}

func (t *trainer) Restore(f *modelfile.File) error {
	z, err := modelfile.Get[uint16](f, assignmentsMember, len(t.corpus.Words))
	if err != nil {
		return err
	}
	if t.fitted, err = topic.Decode(f, t.cfg.Topics, t.corpus.Vocabulary); err != nil {
		return err
	}
	return t.run.Assign(z)
}

func (t *trainer) model(set *data.Set, result *train.Result) (*Model, error) {
	z, err := t.run.Assignments()
	if err != nil {
		return nil, err
	}
	topics := &topic.Topics{InferenceSpec: t.fitted}
	components := topics.Probabilities()
	summary := topic.Summarize(set, t.corpus, z, components)
	summary.Facts = t.facts()
	return &Model{Fitted: models.NewFitted(result, components, summary), Topics: topics}, nil
}

// facts gives the priors' start and end values.
func (t *trainer) facts() []models.Fact {
	alpha, beta := fmt.Sprintf("%.3g per topic", t.cfg.Alpha), fmt.Sprintf("%.3g", t.cfg.Beta)
	if t.cfg.FixedPriors {
		return []models.Fact{{Name: "alpha", Text: alpha + ", fixed"}, {Name: "beta", Text: beta + ", fixed"}}
	}
	p := t.fitted.Priors
	return []models.Fact{
		{Name: "alpha", Text: fmt.Sprintf("%s at the start; learned %.3g on average (%.3g to %.3g)",
			alpha, p.DocSum()/float64(len(p.Doc)), slices.Min(p.Doc), slices.Max(p.Doc))},
		{Name: "beta", Text: fmt.Sprintf("%s at the start; learned %.3g", beta, p.Word)},
	}
}
