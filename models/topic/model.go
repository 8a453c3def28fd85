package topic

import (
	"context"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// Sampled is a model that keeps word-topic counts and Dirichlet priors, and
// whose Predict can give each token's topic.
type Sampled interface {
	GibbsTopics() *Topics
}

// Model is a models.Model that treats new documents as LDA does. Components
// holds the topics' word probabilities. Richer models embed it.
type Model struct {
	*models.Fitted
	// Topics holds the counts and the final priors.
	Topics *Topics
}

// Predict infers each document's mixture of topics.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	corpus, err := m.Tokens(set)
	if err != nil {
		return nil, err
	}
	return m.Topics.Predict(ctx, backend, corpus, opts)
}

// Score returns the perplexity, the NPMI on set and the diversity.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	corpus, err := m.Tokens(set)
	if err != nil {
		return nil, err
	}
	perplexity, err := m.Topics.Perplexity(ctx, backend, corpus, 0)
	if err != nil {
		return nil, err
	}
	return Scores(perplexity, m.Components, corpus), nil
}

// Tokens returns the corpus of a set that has the model's words.
func (m *Model) Tokens(set *data.Set) (*data.Corpus, error) {
	if err := m.CheckColumns(set); err != nil {
		return nil, err
	}
	return set.Tokens()
}

// GibbsTopics returns the counts and priors, for exports that need them.
func (m *Model) GibbsTopics() *Topics { return m.Topics }

// Release frees the copies of the topics that inference keeps on backends.
func (m *Model) Release() error { return m.Topics.Release() }

// Encode stores the counts and the priors.
func (m *Model) Encode(f *modelfile.File) {
	Encode(f, m.Topics.InferenceSpec)
	encodeBurst(f, m.Topics.Burst)
}

// Tables lists the burstiness of a model that has any.
func (m *Model) Tables() []models.Table { return burstTable(m.Topics.Burst) }

// DecodeModel is the inverse of Model.Encode.
func DecodeModel(fitted *models.Fitted, f *modelfile.File) (*Model, error) {
	spec, err := Decode(f, fitted.Size(), fitted.Schema.Width)
	if err == nil {
		err = spec.Validate()
	}
	if err != nil {
		return nil, err
	}
	burst, err := decodeBurst(f, fitted.Size())
	if err != nil {
		return nil, err
	}
	return &Model{Fitted: fitted, Topics: &Topics{InferenceSpec: spec, Burst: burst}}, nil
}
