// Package models is what all models have in common, so that one set of
// commands serves them. Each family is a package below it with a Config, a Fit
// and a Model; package catalog lists them.
package models

import (
	"context"
	"errors"
	"image"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
)

// Model is a fitted model. It is safe for concurrent use.
type Model interface {
	// Common returns the part that all models have.
	Common() *Fitted
	// Predict gives one result for each row. A row's result depends on the
	// model and that row alone, so a large input can be passed in slices.
	Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts PredictOptions) (*Prediction, error)
	// Score returns the model's own held-out scores, the main one first.
	Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]Score, error)
	// Encode stores what the common part lacks.
	Encode(f *modelfile.File)
}

// TrainingScorer is a model with scores that are taken on its training set,
// such as BIC. Package selection lists them after the held-out scores.
type TrainingScorer interface {
	TrainingScores(ctx context.Context, backend kernels.Backend, set *data.Set) ([]Score, error)
}

// Release frees what predicting has left on the backends, where the model has a
// method of that name. Closing a backend does the same; Release is for going
// through many models on one. No other call on the model may be under way.
func Release(model Model) error {
	if r, ok := model.(interface{ Release() error }); ok {
		return r.Release()
	}
	return nil
}

// Painter is a model that can draw its assignment of a picture's pixels.
type Painter interface {
	// Paint colours each pixel by its component in best.
	Paint(best []int32, size data.Image) (image.Image, error)
}

// PredictOptions ask for more than the default. Their tags are as in Config.
type PredictOptions struct {
	// TokenTopics asks a topic model for each token's topic.
	TokenTopics bool `flag:"token-topics" help:"topic models: give each token's topic too"`
	// Fill asks package predict for a Filler's estimates of the missing cells, in place of the rows' results.
	Fill bool `flag:"fill" help:"tensor: write estimates of the missing cells (.csv), or the completed array (.npy)"`
	// Iterations is the number of inference passes; 0 is the model's default.
	Iterations int `flag:"iters" help:"inference passes over each row; more give steadier mixtures"`
	// Top asks package predict for that many unseen items for each user, a Linker
	// for that many links, or a ViewPredictor for that many words of each missing view.
	Top int `flag:"top" help:"ratings: list this many top unseen items for each of the input's users (default 10 if it has no items); multiview: this many words for a missing view (default 10); rtm: this many links for each document (default 5)"`
}

// ErrNoTokenTopics is the answer to PredictOptions.TokenTopics of a model that has none.
var ErrNoTokenTopics = errors.New("the model works on whole rows, and has no topics for tokens")

// Prediction holds one result for each input row.
type Prediction struct {
	// Best is each row's leading component, or -1 where it has none.
	Best []int32
	// Weights is rows × components: mixtures or responsibilities. It is nil for
	// a model that only assigns.
	Weights *data.Dense
	// Columns are further results, such as "tokens" or "log_density".
	Columns []Column
	// TokenTopics parallels the words of the set's Tokens, where asked for.
	TokenTopics []uint16
}

// Column is one named value for each row.
type Column struct {
	Name   string
	Values []float64
	// Texts, unless nil, are what a table shows in place of the values.
	Texts []string
}

// Score is one named measure of quality, such as "perplexity".
type Score struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	// Minimize says that lower is better.
	Minimize bool `json:"minimize,omitempty"`
}

// ScoreOf returns the value of the named score, or NaN where there is none.
func ScoreOf(scores []Score, name string) float64 {
	for _, s := range scores {
		if s.Name == name {
			return s.Value
		}
	}
	return math.NaN()
}
