package supervised

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/linear"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// The defaults keep a label's pull on one token the same on any corpus. That pull
// is at most about cost·margin/length, and on average margin²/tokens per class;
// under a logistic likelihood 1/variance takes the place of margin². The
// constants were chosen on splits of the training rows of three corpora.
var (
	manyTargets = scales{margin: 0.35, cost: 4}
	oneTarget   = scales{margin: 0.9, cost: 32}
)

const logisticRoom = 100

type scales struct{ margin, cost float64 }

// withIntercept leaves the weights' common level almost free. Otherwise, with
// many classes, the prior is spent on holding every other class's topics down.
func withIntercept(variance float64) linear.Prior {
	return linear.Prior{Variance: variance, Shared: 100 * variance}
}

// FitSLDA trains on text or counts, with set.Labels.
func FitSLDA(ctx context.Context, backend kernels.Backend, set *data.Set, cfg SLDA) (*Model, error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	p, err := newProblem(sldaName, set, cfg.Response, &cfg.Common)
	if err != nil {
		return nil, err
	}
	weight := cmp.Or(cfg.Weight, p.meanLength)
	augment, variance := logistic(weight, p.targets, cfg.Method == topic.Exact), cmp.Or(cfg.Variance, logisticRoom/p.tokensPerClass)
	if p.Response == models.RealResponse {
		augment, variance = normal(weight), cmp.Or(cfg.Variance, 1)
	}
	learner, err := newGibbs(p, augment, withIntercept(variance), kernels.HostThreads(backend))
	if err != nil {
		return nil, err
	}
	return p.fit(ctx, backend, &cfg, cfg.Method, learner, models.Fact{Name: "response weight", Text: fmt.Sprintf("%.3g, with a prior variance of %.3g", weight, variance)})
}

// FitMedLDA trains on text or counts, with set.Labels.
func FitMedLDA(ctx context.Context, backend kernels.Backend, set *data.Set, cfg MedLDA) (*Model, error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	p, err := newProblem(medldaName, set, cfg.Response, &cfg.Common)
	if err != nil {
		return nil, err
	}
	pull := manyTargets
	if p.isBinary() && cfg.Method == Gibbs {
		pull = oneTarget
	}
	margin := cmp.Or(cfg.Margin, pull.margin*math.Sqrt(p.tokensPerClass))
	cost := cmp.Or(cfg.Cost, pull.cost*p.meanLength/margin)
	var learner learner
	if cfg.Method == SVM {
		learner = newSVM(p, cost, margin)
	} else if learner, err = newGibbs(p, hinge(cost, margin), withIntercept(1), kernels.HostThreads(backend)); err != nil {
		return nil, err
	}
	return p.fit(ctx, backend, &cfg, topic.Mean, learner, models.Fact{Name: "margin", Text: fmt.Sprintf("%.3g, at a cost of %.3g", margin, cost)})
}

// learner is what the models differ in.
type learner interface {
	// update sets the terms of the next sweep from the last one's shares, and
	// returns its estimate of the weights.
	update(at train.Position, shares *linear.Shares, terms *kernels.Responses) (linear.Weights, error)
	// state names all that update carries from one sweep to the next.
	state() map[string][]float64
}

// trainer is a chain whose sweeps a learner tilts.
type trainer struct {
	*topic.Chain
	problem *problem
	backend kernels.Backend
	trial   trial
	learner learner
	shares  *linear.Shares
	terms   kernels.Responses
	// sum adds up the weights of the sweeps whose counts are averaged.
	sum linear.Weights
	// labels is a digest of them, since a set's hash leaves them out.
	labels string
}

func (p *problem) open(backend kernels.Backend, method topic.Method, l learner) (_ *trainer, err error) {
	terms := p.corpus.Docs() * p.targets
	t := &trainer{
		problem: p, backend: backend, trial: p.newTrial(),
		learner: l, terms: kernels.Responses{Linear: make([]float32, terms), Quadratic: make([]float32, terms)},
		sum: linear.NewWeights(p.Topics, p.targets), labels: fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(p.set.Labels, "\x00")))),
	}
	settings := topic.Settings{Topics: p.Topics, Method: method, Alpha: p.Alpha, Beta: p.Beta, FixedPriors: p.FixedPriors}
	if t.Chain, err = topic.OpenChain(backend, p.corpus, settings, &p.Options); err != nil {
		return nil, err
	}
	if t.shares, err = linear.NewShares(backend, p.corpus.Docs(), p.Topics); err != nil {
		return nil, errors.Join(err, t.Chain.Close())
	}
	return t, nil
}

// Close frees the run and the shares.
func (t *trainer) Close() error { return errors.Join(t.Chain.Close(), t.shares.Close()) }

func (p *problem) fit(ctx context.Context, backend kernels.Backend, cfg models.Config, method topic.Method, l learner, fact models.Fact) (_ *Model, err error) {
	t, err := p.open(backend, method, l)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	result, err := t.Train(ctx, p.name, cfg, p.set, t)
	if err != nil {
		return nil, err
	}
	topics, err := t.Model(p.set, result)
	if err != nil {
		return nil, err
	}
	rows := p.shuffled()[:min(len(p.labelled), calibrationRows)]
	mixtures, err := p.inferAnew(cfg.Training().Together(ctx), backend, t.Chain, rows, result.Curve.Iterations)
	if err != nil {
		return nil, err
	}
	m := &Model{Model: topics, Coding: p.Coding, Weights: p.byOutput(t.sum, t.Fitted.Samples)}
	scores, tried := scoresOf(m.Weights, mixtures), slices.Collect(slices.Chunk(t.trial.scores, p.Outputs()))
	m.calibrate(scores, p.truthOf(rows), tried)
	basis := "training rows inferred without their labels; new rows will do worse"
	if tried != nil {
		rows, scores, basis = t.trial.rows, tried, "training rows, predicted before their labels were used"
		if m.Response != models.RealResponse {
			m.temper(scores, p.truthOf(rows))
		}
	}
	m.describe(m.compare(m.link(scores), p.truthOf(rows)), basis, []models.Fact{
		{Name: "labels", Text: p.String()}, fact, t.PriorFacts()[0], {Name: "beta", Text: fmt.Sprintf("%.3g, fixed", p.Beta)},
	})
	return m, nil
}

// Step updates the classifier, and then redraws the topics under it.
func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	if err := t.shares.Load(t.Run); err != nil {
		return train.Outcome{}, err
	}
	if t.trial.held[0] != 0 {
		t.problem.taught = t.problem.labelled
	}
	estimate, err := t.learner.update(at, t.shares, &t.terms)
	if err == nil && t.trial.due(at) {
		err = t.trial.hold(t.backend, t.problem, t.Chain, estimate, at.Last)
	}
	if err != nil {
		return train.Outcome{}, err
	}
	if topic.Averaged(at) {
		floats.Add(t.sum.Values, estimate.Values)
	}
	sweep := t.Sweep(at)
	sweep.Responses = &t.terms
	if err := t.Draw(at, sweep); err != nil || !topic.Measured(at) {
		return train.Outcome{}, err
	}
	return t.MeasureTilted(at)
}

const labelsMember = "labels_digest"

func (t *trainer) state() map[string][]float64 {
	state := t.learner.state()
	state["weight_sums"], state["trial_scores"], state["trial_held"] = t.sum.Values, t.trial.scores, t.trial.held
	return state
}

// Save adds the classifier to the chain's state.
func (t *trainer) Save(f *modelfile.File) error {
	f.PutJSON(labelsMember, t.labels)
	for name, values := range t.state() {
		modelfile.Put(f, name, values)
	}
	return t.Chain.Save(f)
}

// Restore is the inverse of Save.
func (t *trainer) Restore(f *modelfile.File) error {
	var labels string
	if err := f.GetJSON(labelsMember, &labels); err != nil || labels != t.labels {
		return cmp.Or(err, errors.New("it was made with other labels"))
	}
	for name, values := range t.state() {
		saved, err := modelfile.Get[float64](f, name, len(values))
		if err != nil {
			return err
		}
		copy(values, saved)
	}
	return t.Chain.Restore(f)
}
