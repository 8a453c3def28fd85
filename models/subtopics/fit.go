package subtopics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// Fit trains on text or on a matrix of counts.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	t := &trainer{cfg: &cfg}
	defer func() { err = errors.Join(err, t.opened.Close()) }()
	if err := t.open(ctx, backend, set); err != nil {
		return nil, err
	}
	result, err := t.Train(ctx, name, &cfg, set, t)
	if err != nil {
		return nil, err
	}
	return t.model(set, result)
}

// open leaves in opened what is to be closed, even where it fails.
func (t *trainer) open(ctx context.Context, backend kernels.Backend, set *data.Set) error {
	cfg := t.cfg
	corpus, err := topic.Tokens(name, set)
	if err != nil {
		return err
	}
	if t.upper, err = openUpper(backend, corpus, cfg); err != nil {
		return err
	}
	t.opened.Add(t.upper)
	if t.embedding, err = embed(ctx, backend, set, corpus, cfg); err != nil {
		return err
	}
	if t.words, err = openWords(backend, t.embedding.features, cfg); err != nil {
		return err
	}
	t.opened.Add(t.words)
	if t.Chain, err = topic.OpenChain(backend, corpus, topic.Settings{Topics: cfg.Topics, Method: cfg.Method, Alpha: cfg.Alpha, Beta: cfg.Beta, Shaped: true}, &cfg.Options); err != nil {
		return err
	}
	t.opened.Add(t.Chain)
	t.sum = parameters{newNetwork(cfg.sizes()), newRegression(t.embedding.features, cfg.Topics, cfg.Subtopics)}
	t.betaSum = data.NewDense(corpus.Vocabulary, cfg.Topics)
	return nil
}

// model turns the sums of the last draws into their means.
func (t *trainer) model(set *data.Set, result *train.Result) (*Model, error) {
	if t.Draws == 0 { // in a run that stopped sooner than it had planned
		last := result.Curve.Iterations + 1
		if _, err := t.update(train.Position{Iteration: last, Last: last}); err != nil {
			return nil, err
		}
	}
	for _, sums := range t.sum.arrays() {
		for i := range sums {
			sums[i] /= float32(t.Draws)
		}
	}
	for i, sum := range t.betaSum.Values {
		t.betaSum.Values[i] = cellPrior(sum / float32(t.Draws))
	}
	t.setBeta(t.betaSum)
	for k, alpha := range t.sum.network.means()[0] {
		t.Fitted.Priors.Doc[k] = min(max(alpha, kernels.MinPrior), kernels.MaxPrior)
	}
	base, err := t.Model(set, result)
	if err != nil {
		return nil, err
	}
	base.Summary.Facts = t.facts()
	return &Model{Model: base, parameters: t.sum}, nil
}

func (t *trainer) facts() []models.Fact {
	var sizes []string
	for _, size := range t.cfg.sizes() {
		sizes = append(sizes, fmt.Sprint(size))
	}
	alpha, beta := t.Fitted.Priors.Doc, t.betaSum.Values
	return []models.Fact{
		{Name: "layers", Text: strings.Join(sizes, ", ") + " topics, from the first up"},
		{Name: "sub-topics", Text: fmt.Sprintf("%d in each topic", t.cfg.Subtopics)},
		{Name: "embeddings", Text: t.embedding.source},
		{Name: "alpha", Text: fmt.Sprintf("%.3g per topic at the start; learned %.3g to %.3g, on average over documents", t.Alpha, slices.Min(alpha), slices.Max(alpha))},
		{Name: "beta", Text: fmt.Sprintf("%.3g at the start; learned %.3g to %.3g", t.Beta, slices.Min(beta), slices.Max(beta))},
	}
}
