// Package models is what all models have in common, so that one set of
// commands serves them. Each family is a package below it with a Config, a Fit
// and a Model; package catalog lists them.
package models

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is a model's entry in the catalogue.
type Spec struct {
	Name string
	// Summary says in one line when to choose the model.
	Summary string
	Input   Input
	// NonNegative says that the model takes counts or other amounts, and no value below 0.
	NonNegative bool
	// Missing says that the model takes a dense matrix with missing cells.
	Missing bool
	// Graphs says that the model also takes a graph, as data.NewGraph makes it.
	Graphs bool
	// Quadratic says that a fit's work grows with the square of the rows, so that
	// generated inputs are smaller.
	Quadratic bool
	// CommonWords says that words in nearly every document are kept by default.
	CommonWords bool
	// Side is what the model is fitted to beside the rows' values.
	Side Side
	// NewConfig returns the default configuration.
	NewConfig func() Config
	// Decode rebuilds a model from its common part and the members that its
	// Encode wrote. It trusts neither.
	Decode func(fitted *Fitted, f *modelfile.File) (Model, error)
}

// Input is what a model is fitted to.
type Input int

// The kinds of input.
const (
	// Counts are text, or a matrix of counts.
	Counts Input = iota
	// Numbers are the numeric columns of a table or matrix.
	Numbers
	// NumbersOrText are numbers where the input has them, and otherwise text.
	NumbersOrText
	// Ratings are rows of a user, an item and a value.
	Ratings
	// Rankings are rows that each put some or all of the items in order.
	Rankings
)

// TakesText reports whether the input may be text.
func (i Input) TakesText() bool { return i == Counts || i == NumbersOrText }

// TakesNumbers reports whether the input may be any matrix of numbers.
func (i Input) TakesNumbers() bool { return i == Numbers || i == NumbersOrText }

// Config is a pointer to a family's configuration: a struct that embeds
// train.Options. Its fields with a `flag` and a `help` tag are the model's
// command-line flags, and the one tagged flag:"k" is the model's size. A zero
// on the command line is refused unless the field is tagged zero:"ok". A string
// lists its values, the default first, in a tag such as choices:"mean,exact",
// unless it names a file to read.
type Config interface {
	Training() *train.Options
	// Resolve checks the settings and fills in each default that does not
	// depend on the data. Calling it again changes nothing.
	Resolve() error
	// Fit calls the family's Fit.
	Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (Model, error)
}

// Ensemble is a Config whose fits at several seeds can be joined into one model.
type Ensemble interface {
	// VaryBySeed turns defaults under which every seed would give the same fit into ones that do not.
	VaryBySeed()
	// Consensus returns the model of set that some fits agree on. They have this
	// configuration but for their seeds, and may have seen only some of the rows.
	Consensus(ctx context.Context, backend kernels.Backend, set *data.Set, fits []Model) (Model, error)
}

// Splits reports whether several ranks can share a fit, which a Config says by
// a method of that name. Its heavy passes must be those that package split cuts.
func Splits(config Config) bool {
	s, ok := config.(interface{ Splits() bool })
	return ok && s.Splits()
}

// Streamer is a Config whose fit may take its input a few rows at a time.
type Streamer interface {
	// Streams reports whether these settings do, so that the input is best left on disk.
	Streams() bool
	// Updates returns the model that the fit goes on from, or nil. The input must
	// be read with its schema.
	Updates() (Model, error)
}

// Erase returns the results of a family's Fit as those of Config.Fit, with a nil
// Model beside an error.
func Erase[M Model](model M, err error) (Model, error) {
	if err != nil {
		return nil, err
	}
	return model, nil
}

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

// CheckColumns validates set, and that it has the columns of the model.
func (m *Fitted) CheckColumns(set *data.Set) error {
	if m.Schema.Ratings != nil { // whose users and items are matched by id
		if set.Ratings == nil {
			return errors.New("the model is of ratings, and the input has none")
		}
		return set.ValidateAny()
	}
	if err := set.Validate(); err != nil {
		return err
	}
	if m.Schema.Tensors != nil {
		return data.MatchTensors(set.Schema.AsTensors(set.Cols()), m.Schema.Tensors)
	}
	if set.Cols() != m.Schema.Width {
		return fmt.Errorf("the input has %d columns or words, but the model has %d", set.Cols(), m.Schema.Width)
	}
	if theirs, ours := set.Schema.Columns, m.Schema.Columns; theirs != nil && ours != nil {
		for c := range ours {
			if theirs[c] != ours[c] {
				return fmt.Errorf("column %d of the input is %q, but the model's is %q: read the input with the model's schema", c+1, theirs[c], ours[c])
			}
		}
	}
	return nil
}
