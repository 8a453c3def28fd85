// Package metalda fits MetaLDA (Zhao, Du, Buntine and Liu 2017): LDA whose
// document prior α is regressed on covariates, and whose word prior β on
// features of the words, by package gamma.
//
// Tokens are sampled as in package lda, and only the exact method samples the
// posterior. After the warm-up, which is plain LDA, α is redrawn every five
// sweeps and β every ten; from sweep 300, every fifty where the words have so
// many features that a draw costs more than a sweep.
//
// It departs from the paper in these ways. Numeric covariates are standardised
// and rounded to 1/32 of a standard deviation, and their coefficients are slice
// sampled. The shape of the word features' prior is sampled, not fixed. Without
// word features β is one sampled number. Priors are cut to the kernel's range.
// The fitted α and β use the mean of the last coefficients.
//
// Effects are averaged over a stratified sample of at most 512 settings of the
// other covariates. Their intervals are Student's, from three moments and the
// autocorrelation of the draws in the second half of the run. A document with no
// known covariate gets the α that LDA would learn from the last sweep.
package metalda

import (
	"context"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/vectors"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "topics with covariates: to see how party, year or label moves each topic's share",
	Input:     models.Counts,
	Side:      models.SideCovariates,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "metalda"

// Config holds the settings of a fit. The zero value is a good default: 20
// topics and 1,000 sweeps. The covariates are those of the data.Set.
type Config struct {
	train.Options

	Topics int          `json:"topics" flag:"k" help:"number of topics, from 1 to 4096 (default 20)"`
	Method topic.Method `json:"method" flag:"method" choices:"mean,exact" help:"mean (default: fastest to good topics) or exact (samples the posterior)"`
	Alpha  float32      `json:"alpha" flag:"alpha" help:"where the document prior starts, per topic (default 0.1, or 10/k above 100 topics)"`
	Beta   float32      `json:"beta" flag:"beta" help:"where the word prior starts, per word (default 0.01)"`

	// At most one of FeatureFile, VectorFile and Features gives the words' features.
	FeatureFile string            `json:"word_features" flag:"word-features" help:"file with a word and its binary features on each line"`
	VectorFile  string            `json:"vectors" flag:"vectors" help:"file of word embeddings (GloVe or word2vec text) to make features of"`
	Features    *vectors.Features `json:"-"`
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	if c.FeatureFile != "" && c.VectorFile != "" || c.Features != nil && c.FeatureFile+c.VectorFile != "" {
		return errors.New("give word features or word vectors, not both")
	}
	if c.Topics < 0 || c.Topics > kernels.MaxRank {
		return fmt.Errorf("the number of topics must be from 1 to %d, not %d", kernels.MaxRank, c.Topics)
	}
	return errors.Join(topic.Resolve(&c.Topics, &c.Alpha, &c.Beta), c.Method.Resolve(), c.Options.Resolve(1000, 0))
}

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}

// features returns those of the set's words, or nil where none are given.
func (c *Config) features(ctx context.Context, set *data.Set) (*vectors.Features, error) {
	switch f := c.Features; {
	case c.FeatureFile != "":
		return vectors.LoadFeatures(ctx, c.FeatureFile, set.Schema.Columns)
	case c.VectorFile != "":
		aligned, err := vectors.Load(ctx, c.VectorFile, set.Schema.Columns)
		if err != nil {
			return nil, err
		}
		return aligned.Binarize(), nil
	case f == nil:
		return nil, nil
	case f.Has == nil || f.Has.Rows() != set.Cols() || f.Has.Cols != len(f.Names):
		return nil, errors.New("the word features do not have a row for each word and a name for each column")
	default:
		return f, f.Has.Validate()
	}
}
