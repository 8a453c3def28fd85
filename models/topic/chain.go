package topic

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

const (
	measureEvery = 10  // sweeps between updates of the objective and the priors
	maxSamples   = 10  // sweeps averaged into the fitted topics
	maxWindow    = 100 // the most sweeps that the samples span; topics drift over more
)

// Chain is the state of a Gibbs fit: a run's assignments, the priors and the
// counts summed so far. It is LDA's train.Trainer. Another model embeds it, and
// builds its own Step from Sweep, Draw and Measure.
type Chain struct {
	Settings
	// Corpus has each document's words sorted where the run is bursty.
	Corpus *data.Corpus
	Run    kernels.TokenRun
	WarmUp WarmUp
	// Fitted holds the current priors, and the sum of the sampled counts.
	Fitted kernels.InferenceSpec
	// Burst is the current kernels.Terms.Burst. It is replaced, never changed.
	Burst []float32

	seed    uint64
	lengths kernels.Histogram
	// reserved, unless nil, is a file's room for the fitted probabilities.
	reserved []float32
}

// Tokens returns the corpus of a set that the named topic model can be fitted to.
func Tokens(model string, set *data.Set) (*data.Corpus, error) {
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
		return nil, fmt.Errorf("%s does not take row weights", model)
	}
	return corpus, nil
}

// OpenChain puts a corpus on a backend, under resolved settings and options.
func OpenChain(backend kernels.Backend, corpus *data.Corpus, s Settings, o *train.Options) (*Chain, error) {
	reserved, err := reserveProbabilities(s.Topics, corpus.Vocabulary)
	if err != nil {
		return nil, err
	}
	if s.Bursty {
		if corpus, err = sortDocs(corpus); err != nil {
			return nil, err
		}
	}
	run, err := backend.OpenTokens(kernels.TokenSpec{Corpus: corpus, Topics: s.Topics, Seed: o.Seed, Table: tables[s.Method], Bursty: s.Bursty, Shaped: s.Shaped})
	if err != nil {
		return nil, err
	}
	c := &Chain{Settings: s, Corpus: corpus, Run: run, seed: o.Seed, lengths: Lengths(corpus), reserved: reserved}
	if !s.NoWarmUp {
		c.WarmUp = NewWarmUp(corpus, s.Topics, o.Iterations)
	}
	return c, nil
}

// Close frees the run.
func (c *Chain) Close() error { return c.Run.Close() }

// Train runs trainer, which is c or embeds it, as the named model on set.
func (c *Chain) Train(ctx context.Context, model string, cfg models.Config, set *data.Set, trainer train.Trainer) (*train.Result, error) {
	return train.Run(ctx, train.Job{
		Model: model, Config: cfg, Options: cfg.Training(), Data: set,
		Objective: "log-likelihood per token", Items: int64(len(c.Corpus.Words)), Unit: "tokens",
		Tail: func(sweep int) int { return min(sweep/3, maxWindow) + 1 },
	}, trainer)
}

// Start sets the priors to their given values.
func (c *Chain) Start(int) error {
	c.Fitted.Priors = kernels.Priors{Doc: slices.Repeat([]float32{c.Alpha}, c.Topics), Word: c.Beta}
	if c.Bursty {
		c.Burst = slices.Repeat([]float32{c.BurstPrior}, c.Topics)
	}
	return nil
}

// Step is one sweep of plain LDA.
func (c *Chain) Step(at train.Position) (train.Outcome, error) {
	if err := c.Draw(at, c.Sweep(at)); err != nil || !Measured(at) {
		return train.Outcome{}, err
	}
	return c.Measure(at)
}

// Sweep returns the settings of a plain sweep, for a model to add its terms to.
func (c *Chain) Sweep(at train.Position) kernels.Sweep {
	return kernels.Sweep{Iteration: at.Iteration, Priors: c.WarmUp.At(at.Iteration, c.Fitted.Priors), Table: tables[c.Method], Terms: kernels.Terms{Burst: c.WarmUp.BurstAt(at.Iteration, c.Burst)}}
}

// Draw runs an iteration's last or only sweep, and adds its counts to the
// fitted ones where it is Averaged.
func (c *Chain) Draw(at train.Position, s kernels.Sweep) error {
	if err := c.Run.Sweep(s); err != nil {
		return err
	}
	// The result is built last, beside the backend's tables, which now exist.
	if at.Iteration == 1 && c.reserved == nil {
		if err := CheckRoom(c.Topics, c.Corpus.Vocabulary); err != nil {
			return err
		}
	}
	if !Averaged(at) {
		return nil
	}
	counts, err := c.Run.Counts()
	if err != nil {
		return err
	}
	if c.Fitted.Samples++; c.Fitted.Counts == nil {
		c.Fitted.Counts = counts
		return nil
	}
	before, sum := c.Fitted.Counts, new(kernels.TopicCounts)
	defer before.Release()
	defer counts.Release()
	c.Fitted.Counts = sum
	return sum.Add(0, before, counts, 1)
}

// Averaged reports whether a sweep's state joins the fitted average. The last always does.
func Averaged(at train.Position) bool {
	window := min(max(at.Last/4, 1), maxWindow)
	stride, left := (window+maxSamples-1)/maxSamples, at.Last-at.Iteration
	return left < window && left%stride == 0
}

// Measured reports whether a sweep is followed by a measurement. The last always is.
func Measured(at train.Position) bool {
	return at.Iteration%measureEvery == 0 || at.Iteration == at.Last
}

// Settled reports whether a sweep is past the first ones, whose counts say more
// of the random start than of the data.
func (c *Chain) Settled(at train.Position) bool {
	return at.Iteration > max(c.WarmUp.Sweeps, measureEvery)
}

// Learning reports whether priors are learned after a measured sweep.
func (c *Chain) Learning(at train.Position) bool { return !c.FixedPriors && c.Settled(at) }

// Evidence summarises the current assignments.
func (c *Chain) Evidence() (Evidence, error) {
	histograms, err := c.Run.Histograms()
	e := Evidence{TokenHistograms: histograms, Lengths: c.lengths, Words: c.Corpus.Vocabulary}
	if err != nil || !c.Bursty {
		return e, err
	}
	counts, err := c.Run.Counts()
	if err == nil {
		e.Originals = counts.Totals()
		counts.Release()
	}
	return e, err
}

// Outcome reports a joint log-likelihood.
func (c *Chain) Outcome(at train.Position, logLikelihood float64) train.Outcome {
	return train.Outcome{Objective: logLikelihood / float64(len(c.Corpus.Words)), Measured: true, Early: at.Iteration <= c.WarmUp.Sweeps}
}

// Measure updates LDA's priors where they are learned, and reports its likelihood.
func (c *Chain) Measure(at train.Position) (train.Outcome, error) {
	evidence, err := c.Evidence()
	if err != nil {
		return train.Outcome{}, err
	}
	if c.Learning(at) {
		c.Fitted.Priors = evidence.Learn(c.Fitted.Priors)
		c.LearnBurst(at, evidence, BurstHyperprior)
	}
	return c.Outcome(at, evidence.LogLikelihood(c.Fitted.Priors)+evidence.BurstLogLikelihood(c.Burst)), nil
}

// MeasureTilted is Measure for sweeps under responses. Those press a document into
// a few topics, and push into these whatever words it has. Priors that followed,
// α down and β up, predict worse; so α is not learned below its start, and β is kept.
func (c *Chain) MeasureTilted(at train.Position) (train.Outcome, error) {
	evidence, err := c.Evidence()
	if err != nil {
		return train.Outcome{}, err
	}
	if c.Learning(at) {
		for k, alpha := range evidence.Learn(c.Fitted.Priors).Doc {
			c.Fitted.Priors.Doc[k] = max(alpha, c.Alpha)
		}
	}
	return c.Outcome(at, evidence.LogLikelihood(c.Fitted.Priors)), nil
}

// Keep does nothing: there is one restart, and it ends in the state to keep.
func (c *Chain) Keep() error { return nil }

const assignmentsMember = "assignments"

// Save stores the assignments, the priors and the summed counts.
func (c *Chain) Save(f *modelfile.File) error {
	z, err := c.Run.Assignments()
	if err != nil {
		return err
	}
	modelfile.Put(f, assignmentsMember, z)
	Encode(f, c.Fitted)
	encodeBurst(f, c.Burst)
	return nil
}

// Restore is the inverse of Save.
func (c *Chain) Restore(f *modelfile.File) error {
	z, err := modelfile.GetBulk[uint16](f, assignmentsMember, len(c.Corpus.Words))
	if err != nil {
		return err
	}
	defer memory.Release(z)
	if c.Fitted, err = Decode(f, c.Topics, c.Corpus.Vocabulary); err != nil {
		return err
	}
	if c.Burst, err = decodeBurst(f, c.Topics); err != nil {
		return err
	}
	return c.Run.Assign(z)
}

// Model returns the fitted topics, with a summary of set and no facts.
func (c *Chain) Model(set *data.Set, result *train.Result) (*Model, error) {
	z, err := c.Run.Assignments()
	if err != nil {
		return nil, err
	}
	return c.ModelOf(set, result, &Topics{InferenceSpec: c.Fitted, Burst: c.Burst}, z), nil
}

// ModelOf is Model for topics and assignments z that derive from the chain's own.
func (c *Chain) ModelOf(set *data.Set, result *train.Result, topics *Topics, z []uint16) *Model {
	components := topics.probabilitiesIn(c.reserved)
	return &Model{Fitted: models.NewFitted(result, components, Summarize(set, c.Corpus, z, components)), Topics: topics}
}

// PriorFacts gives the start and end values of α, and then of β.
func (c *Chain) PriorFacts() []models.Fact { return c.FactsOf(c.Fitted.Priors) }

// FactsOf is Chain.PriorFacts for a fit that ended on the priors p.
func (s Settings) FactsOf(p kernels.Priors) []models.Fact {
	alpha, beta := fmt.Sprintf("%.3g per topic", s.Alpha), fmt.Sprintf("%.3g", s.Beta)
	if s.FixedPriors {
		return []models.Fact{{Name: "alpha", Text: alpha + ", fixed"}, {Name: "beta", Text: beta + ", fixed"}}
	}
	return []models.Fact{
		{Name: "alpha", Text: fmt.Sprintf("%s at the start; learned %.3g on average (%.3g to %.3g)",
			alpha, p.DocSum()/float64(len(p.Doc)), slices.Min(p.Doc), slices.Max(p.Doc))},
		{Name: "beta", Text: fmt.Sprintf("%s at the start; learned %.3g", beta, p.Word)},
	}
}
