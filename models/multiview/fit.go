package multiview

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

// Fit trains on a set with views, as data.JoinViews and package read make.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	t, err := open(backend, set, &cfg)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	result, err := t.Train(ctx, name, &cfg, set, t)
	if err != nil {
		return nil, err
	}
	base, err := t.Model(set, result)
	if err != nil {
		return nil, err
	}
	m := newModel(base)
	m.Summary.Coherence, _, _ = m.wordScores(t.Corpus)
	m.Summary.Facts = t.PriorFacts()[:1:1]
	for v := range m.views {
		m.Summary.Facts = append(m.Summary.Facts, t.factOf(set, v))
	}
	return m, nil
}

// trainer is LDA's chain with a group of words, and a β, for each view.
type trainer struct {
	*topic.Chain
	bounds []int
}

func open(backend kernels.Backend, set *data.Set, cfg *Config) (*trainer, error) {
	corpus, err := topic.Tokens(name, set)
	if err != nil {
		return nil, err
	}
	if set.Schema.Views == nil {
		return nil, errors.New("the input has no views: name its columns with --views, or give one input for each view")
	}
	settings := topic.Settings{Topics: cfg.Topics, Method: cfg.Method, Alpha: cfg.Alpha, Beta: cfg.Beta, FixedPriors: cfg.FixedPriors, Shaped: true}
	chain, err := topic.OpenChain(backend, corpus, settings, &cfg.Options)
	if err != nil {
		return nil, err
	}
	return &trainer{Chain: chain, bounds: set.Schema.ViewBounds()}, nil
}

// Start gives every view the same β.
func (t *trainer) Start(restart int) error {
	err := t.Chain.Start(restart)
	t.Fitted.Priors.Shape = &kernels.WordShape{Groups: t.bounds}
	return err
}

// Restore refuses a checkpoint whose groups are not the views.
func (t *trainer) Restore(f *modelfile.File) error {
	if err := t.Chain.Restore(f); err != nil {
		return err
	}
	return checkGroups(t.Fitted.Priors, t.bounds)
}

func checkGroups(p kernels.Priors, bounds []int) error {
	if p.Shape == nil || !slices.Equal(p.Shape.Groups, bounds) {
		return errors.New("its groups of words are not its views")
	}
	return nil
}

// Step is one sweep, and at times an update of the priors.
func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	if err := t.Draw(at, t.Sweep(at)); err != nil || !topic.Measured(at) {
		return train.Outcome{}, err
	}
	evidence, err := t.Evidence()
	if err != nil {
		return train.Outcome{}, err
	}
	counts, err := t.Run.Counts()
	if err != nil {
		return train.Outcome{}, err
	}
	defer counts.Release()
	views := make([]topic.Evidence, len(t.bounds)-1)
	for v := range views {
		views[v] = evidence.OfWords(counts, t.bounds[v], t.bounds[v+1])
	}
	if t.Learning(at) {
		t.learn(evidence, views)
	}
	logLikelihood := evidence.DocLogLikelihood(t.Fitted.Priors)
	for v, e := range views {
		logLikelihood += e.WordLogLikelihood(float64(t.beta(v)))
	}
	return t.Outcome(at, logLikelihood), nil
}

func (t *trainer) beta(view int) float32 { return t.Fitted.Priors.Cell(t.bounds[view], 0) }

// learn moves each β into the shape, since the warm-up, which scales them together, is over.
func (t *trainer) learn(all topic.Evidence, views []topic.Evidence) {
	shape := &kernels.WordShape{Groups: t.bounds, Words: make([]float32, 0, t.Corpus.Vocabulary)}
	for v, e := range views {
		shape.Words = append(shape.Words, slices.Repeat([]float32{e.LearnBeta(t.beta(v))}, e.Words)...)
	}
	t.Fitted.Priors = kernels.Priors{Doc: all.LearnAlpha(t.Fitted.Priors.Doc), Word: 1, Shape: shape}
}

func (t *trainer) factOf(set *data.Set, v int) models.Fact {
	s, tokens, missing := span{t.bounds[v], t.bounds[v+1]}, 0, 0
	for d := range t.Corpus.Docs() {
		n := s.count(t.Corpus.Doc(d))
		if tokens += n; n == 0 {
			missing++
		}
	}
	beta := t.FactsOf(kernels.Priors{Doc: t.Fitted.Priors.Doc, Word: t.beta(v)})[1].Text
	return models.Fact{
		Name: "view " + set.Schema.Views[v].Name,
		Text: fmt.Sprintf("%d words, %d tokens, missing from %d of the documents; beta %s", s.width(), tokens, missing, beta),
	}
}
