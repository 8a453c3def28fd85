// Package glove fits word vectors to the co-occurrences of words in windows of
// text (Pennington, Socher and Manning 2014, "GloVe: global vectors for word
// representation"). Two tokens of one document that lie d ≤ Window apart add 1/d
// to X[i,j] and to X[j,i]. The fit lowers
//
//	Σ f(X[i,j]) · ( w_i·c_j + a_i + b_j − ln X[i,j] )²  +  Ridge · f(1) · Σ ( w_i·w_i + c_i·c_i )
//
// over the pairs that occur, where f(x) = min(1, x/XMax)^Power. A word's vector is w + c.
//
// It departs from the paper in three ways. The method is alternating least
// squares, with a few steps of conjugate gradients for each word, in place of
// AdaGrad on threads that overwrite each other; so a seed gives one result. The
// ridge is new: it holds back the vectors of rare words, as stopping AdaGrad
// early does. And the result is centred, balanced between w and c, and turned to
// its principal axes, none of which changes a fitted value.
//
// A bag of words has no order, so each of its documents is shuffled first.
package glove

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:        "glove",
	Summary:     "word vectors from your own text: for nearest words, or to feed etm, metalda or gensim",
	Input:       models.Counts,
	CommonWords: true,
	NewConfig:   func() models.Config { return new(Config) },
	Decode:      decode,
}

// MaxDimensions is the longest vector.
const MaxDimensions = kernels.MaxRefineRank

// Config holds the settings. The zero value is the default.
type Config struct {
	Dimensions int `json:"dimensions" flag:"k" help:"dimensions of a word's vector (default 50)"`
	Window     int `json:"window" flag:"window" help:"tokens on each side of a word that are its context (default 10)"`
	// XMax and Power shape the weight of a pair.
	XMax  float64 `json:"x_max" flag:"x-max" help:"count from which a pair has its full weight (default 100)"`
	Power float64 `json:"power" flag:"power" help:"a rarer pair weighs (count / x-max) to this power (default 0.75)"`
	// Ridge is in units of the weight of a count of 1, so that it means the same at any XMax.
	Ridge float64 `json:"ridge" flag:"ridge" help:"penalty on squared lengths, in weights of a pair seen once; less fits rare words more closely (default 10, and less for little text)"`
	train.Options
}

// Resolve implements models.Config.
func (c *Config) Resolve() error {
	c.Dimensions, c.Window = cmp.Or(c.Dimensions, 50), cmp.Or(c.Window, 10)
	c.XMax, c.Power = cmp.Or(c.XMax, 100), cmp.Or(c.Power, 0.75)
	return cmp.Or(c.validate(), c.Options.Resolve(50, 0.005))
}

func (c *Config) validate() error {
	switch {
	case c.Dimensions < 1 || c.Dimensions > MaxDimensions:
		return fmt.Errorf("the number of dimensions must be from 1 to %d, not %d", MaxDimensions, c.Dimensions)
	case !(c.XMax >= 1 && c.XMax <= 1e6):
		return fmt.Errorf("--x-max must be from 1 to a million, not %g", c.XMax)
	case !(c.Power > 0 && c.Power <= 1):
		return fmt.Errorf("--power must be above 0 and at most 1, not %g", c.Power)
	case c.Ridge != 0 && !(c.Ridge >= 1e-3 && c.Ridge <= 1e6):
		return fmt.Errorf("--ridge must be from 0.001 to a million, not %g", c.Ridge)
	}
	return checkWindow(c.Window)
}

// defaultRidge grows as the noise in a word's row of counts does. A fixed one would
// shrink every vector of a small text to zero.
func defaultRidge(pairs, words int) float64 {
	return min(math.Sqrt(max(float64(pairs)/float64(words), 1))/2, 10)
}

// weight is f.
func (c *Config) weight(count float64) float64 { return math.Pow(min(1, count/c.XMax), c.Power) }

// Fit implements models.Config.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
