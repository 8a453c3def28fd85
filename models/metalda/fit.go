package metalda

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

// Fit trains on text or on a matrix of counts, with the set's covariates.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	t, err := open(ctx, backend, set, &cfg)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.close()) }()
	t.warn(set)
	result, err := t.Train(ctx, name, &cfg, set, t)
	if err == nil {
		err = t.finish(result.Curve.Iterations)
	}
	if err != nil {
		return nil, err
	}
	return t.model(set, result)
}

func open(ctx context.Context, backend kernels.Backend, set *data.Set, cfg *Config) (*trainer, error) {
	corpus, err := topic.Tokens(name, set)
	if err != nil {
		return nil, err
	}
	t := &trainer{cfg: cfg}
	if t.design, err = newDesign(set); err != nil {
		return nil, err
	}
	rows, err := t.design.encode(set)
	if err != nil {
		return nil, err
	}
	features, err := cfg.features(ctx, set)
	if err == nil && features != nil {
		t.words, err = newWordPrior(features, cfg)
	}
	if err != nil {
		return nil, err
	}
	if t.docs, err = openDocPrior(backend, corpus, t.design, rows, cfg); err != nil {
		return nil, err
	}
	t.effects = newEffects(t.design, rows, cfg.Topics)
	t.Chain, err = topic.OpenChain(backend, corpus, topic.Settings{Topics: cfg.Topics, Method: cfg.Method, Alpha: cfg.Alpha, Beta: cfg.Beta, Shaped: t.words != nil}, &cfg.Options)
	if err != nil {
		return nil, errors.Join(err, t.docs.factor.Close())
	}
	return t, nil
}

// warn says what the covariates cannot tell.
func (t *trainer) warn(set *data.Set) {
	if len(t.design) == 0 && t.words == nil {
		t.cfg.Noticef("there are no covariates and no word features, so this is plain LDA; see --covariates and --word-features")
	}
	for i, v := range t.design {
		if v.Range[0] == v.Range[1] && len(v.Levels) < 2 {
			t.cfg.Noticef("the covariate %q has one value, and so no effect", v.Name)
			continue
		}
		if len(v.Levels) > 0 && v.Levels[0] == "" {
			t.cfg.Noticef("the covariate %q is missing in %d of %d documents, which get an effect of their own", v.Name, v.Rows[0], set.Rows())
		}
		for j, other := range set.Covariates {
			if i != j && len(t.design[j].Levels) > 1 && data.Determines(set.Covariates[i].Categories, other.Categories) {
				t.cfg.Noticef("the covariate %q settles %q, so their effects cannot be told apart; leave one out", v.Name, other.Name)
			}
		}
	}
}

func (t *trainer) model(set *data.Set, result *train.Result) (*Model, error) {
	base, err := t.Model(set, result)
	if err != nil {
		return nil, err
	}
	m := &Model{Model: base, Coefficients: t.DocMean.of(t.docs.Regression), design: t.design}
	m.Schema.Covariates, m.Summary.Effects = set.CovariateColumns(), t.effects.summarise(t.Topics)
	m.Summary.Facts = t.facts()
	if t.words != nil {
		m.FeatureNames, m.FeatureCoefficients = t.words.Names, t.WordMean.of(t.words.Regression)
	}
	if m.Summary.Effects != nil && t.effects.draws < soundDraws {
		t.cfg.Noticef("the effects' intervals are rough after so few sweeps; run 500 or more to rely on them")
	}
	return m, nil
}

func (t *trainer) facts() (facts []models.Fact) {
	add := func(name, format string, args ...any) {
		facts = append(facts, models.Fact{Name: name, Text: fmt.Sprintf(format, args...)})
	}
	var covariates []string
	for _, v := range t.design {
		if v.Numeric {
			covariates = append(covariates, fmt.Sprintf("%s (%s to %s)", v.Name, v.spell(v.Range[0]), v.spell(v.Range[1])))
		} else {
			covariates = append(covariates, fmt.Sprintf("%s (%d categories, against %s)", v.Name, len(v.Levels), v.Reference))
		}
	}
	if covariates != nil {
		add("covariates", "%s", strings.Join(covariates, ", "))
	}
	alpha := t.docs.alpha.Values
	add("alpha", "%.3g per topic at the start; learned %.3g to %.3g", t.Alpha, slices.Min(alpha), slices.Max(alpha))
	if w := t.words; w != nil {
		add("beta", "%.3g at the start; learned %.3g to %.3g", t.Beta, slices.Min(w.beta.Values), slices.Max(w.beta.Values))
		add("word features", "%d, on %d of %d words", len(w.Names), w.Covered(), w.Has.Rows())
	} else {
		add("beta", "%.3g at the start; learned %.3g", t.Beta, t.Fitted.Priors.Word)
	}
	return facts
}
