package lda

import (
	"context"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// Model is a fitted LDA. Components holds the topics' word probabilities.
type Model struct {
	*models.Fitted
	// Topics holds the counts and the final priors.
	Topics *topic.Topics
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// Predict infers each document's mixture of topics.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	corpus, err := m.tokens(set)
	if err != nil {
		return nil, err
	}
	return m.Topics.Predict(ctx, backend, corpus, opts)
}

// Score returns the perplexity, the NPMI on set and the diversity.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	corpus, err := m.tokens(set)
	if err != nil {
		return nil, err
	}
	perplexity, err := m.Topics.Perplexity(ctx, backend, corpus, 0)
	if err != nil {
		return nil, err
	}
	return topic.Scores(perplexity, m.Components, corpus), nil
}

func (m *Model) tokens(set *data.Set) (*data.Corpus, error) {
	if err := m.CheckColumns(set); err != nil {
		return nil, err
	}
	return set.Tokens()
}

// GibbsTopics returns the counts and priors, for exports that need them.
func (m *Model) GibbsTopics() *topic.Topics { return m.Topics }

// Release frees the copies of the topics that inference keeps on backends.
func (m *Model) Release() error { return m.Topics.Release() }

// Encode stores the counts and the priors.
func (m *Model) Encode(f *modelfile.File) { topic.Encode(f, m.Topics.InferenceSpec) }

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	spec, err := topic.Decode(f, fitted.Size(), fitted.Schema.Width)
	if err == nil {
		err = spec.Validate()
	}
	if err != nil {
		return nil, err
	}
	return &Model{Fitted: fitted, Topics: &topic.Topics{InferenceSpec: spec}}, nil
}
