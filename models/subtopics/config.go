// Package subtopics fits WEDTM (Zhao, Du, Buntine and Zhou 2018): layers of topics
// over topics, and sub-topics within each topic of the first layer.
//
// The layers are a gamma belief network. A document's weights θ on a layer are gamma
// variables whose shapes are Φ·θ of the layer above, and Φ·θ of the second layer is
// the Dirichlet prior of its topics. Counts go up by draws of Chinese restaurant
// tables, and weights come down.
//
// A topic's prior on word v is the sum over its sub-topics of Gamma(a, scale exp(w·f)),
// where f is the word's embedding. The weights w are drawn by Pólya-Gamma augmentation.
//
// Tokens are sampled as in package lda. After the warm-up, which is plain LDA, the layers
// are redrawn every five sweeps, and the sub-topics every ten and from sweep 300
// every twenty. Only the exact method samples the posterior. The mean method puts
// expectations in the place of three draws: the Pólya-Gamma variables, the weights w, and
// the words' priors, which it takes as if the word had not been seen in the topic, just as
// its sweep leaves out a token's own count.
//
// It departs from the paper in these ways. Documents' lengths are given, not modelled,
// and a layer has one rate for all documents. Layers have fixed sizes and are trained
// together. Embeddings are cut to their leading singular vectors and scaled to one length,
// and the logarithm of a word's frequency is one more dimension. The weights of a dimension
// have a learned mean as well as a precision, both shared by all sub-topics. The shapes
// a and those of the top layer have fixed gamma priors. Priors are cut to the kernel's
// range. The fitted model has the means of the last draws.
package subtopics

import (
	"cmp"
	"context"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "a tree of broad topics, topics and sub-topics: for an outline, and for short texts",
	Input:     models.Counts,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "subtopics"

// The limits of a Config.
const (
	MaxLayers    = 6
	MaxSubtopics = 32
	// MaxDimensions keeps the products of all pairs of them within a kernels.Factor.
	MaxDimensions = 88
)

// narrowing is how many times fewer topics a layer has than the one below it.
const narrowing = 4

// Config holds the settings of a fit. The zero value is a good default: 20 topics
// of 3 sub-topics each, under layers of 5 and 2, and 1,000 sweeps.
type Config struct {
	train.Options

	Topics     int          `json:"topics" flag:"k" help:"number of topics in the first layer, from 1 to 4096 (default 20)"`
	Layers     int          `json:"layers" flag:"layers" help:"number of layers, the first included, from 2 to 6 (default 3)"`
	Upper      int          `json:"upper" flag:"upper" help:"number of topics in the second layer (default k/4); each further layer has a quarter as many"`
	Subtopics  int          `json:"subtopics" flag:"subtopics" help:"number of sub-topics in each topic, up to 32 (default 3)"`
	Dimensions int          `json:"dimensions" flag:"dimensions" help:"leading dimensions of the embeddings to use, up to 88 (default 32)"`
	Method     topic.Method `json:"method" flag:"method" choices:"mean,exact" help:"mean (default: fastest to good topics) or exact (samples the posterior)"`
	Alpha      float32      `json:"alpha" flag:"alpha" help:"where the document prior starts, per topic (default 0.1, or 10/k above 100 topics)"`
	Beta       float32      `json:"beta" flag:"beta" help:"where the word prior starts, per word (default 0.01)"`

	// At most one of VectorFile, FeatureFile and Vectors gives the embeddings. With
	// none, they are derived from the corpus.
	VectorFile  string `json:"vectors" flag:"vectors" help:"file of word embeddings (GloVe or word2vec text); by default they are derived from the corpus"`
	FeatureFile string `json:"word_features" flag:"word-features" help:"file with a word and its binary features on each line, to use as embeddings"`
	// Vectors is words × dimensions, with zeros for a word that has none.
	Vectors *data.Dense `json:"-"`
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	if c.FeatureFile != "" && c.VectorFile != "" || c.Vectors != nil && c.FeatureFile+c.VectorFile != "" {
		return errors.New("give word features or word vectors, not both")
	}
	if err := num.CheckCount("topics", cmp.Or(c.Topics, 1), 1, kernels.MaxRank); err != nil {
		return err
	}
	err := topic.Resolve(&c.Topics, &c.Alpha, &c.Beta)
	c.Layers, c.Upper = cmp.Or(c.Layers, 3), cmp.Or(c.Upper, narrow(c.Topics))
	c.Subtopics, c.Dimensions = cmp.Or(c.Subtopics, 3), cmp.Or(c.Dimensions, 32)
	return errors.Join(err, c.Method.Resolve(), c.Options.Resolve(1000, 0),
		num.CheckCount("layers", c.Layers, 2, MaxLayers), num.CheckCount("topics in the second layer", c.Upper, 1, kernels.MaxRank),
		num.CheckCount("sub-topics", c.Subtopics, 1, MaxSubtopics), num.CheckCount("dimensions", c.Dimensions, 1, MaxDimensions))
}

func narrow(topics int) int { return (topics + narrowing - 1) / narrowing }

// sizes returns the number of topics in each layer. A layer of one is the last.
func (c *Config) sizes() []int {
	sizes := []int{c.Topics, c.Upper}
	for last := c.Upper; len(sizes) < c.Layers && last > 1; {
		last = narrow(last)
		sizes = append(sizes, last)
	}
	return sizes
}

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
