// Package vae fits topic models as variational autoencoders. One encoder gives
// each document a Gaussian posterior, and a model is a prior, a decoder and a likelihood:
//
//   - [ProdLDA] (Srivastava and Sutton 2017): a logistic-normal approximation of
//     the Dirichlet prior, and a product of experts.
//   - [NVDM] (Miao, Yu and Blunsom 2016): a Gaussian latent vector.
//   - [ETM] (Dieng, Ruiz and Blei 2020): topics and words in one embedding space.
//   - [NBVAE]: ProdLDA's prior and decoder under a negative-binomial likelihood.
//     That has a mean and a dispersion for each column, as in Svensson, Gayoso,
//     Yosef and Pachter (2020), and not the two networks of Zhao et al. (2020).
//
// Training maximises the evidence lower bound (ELBO) with Adam, from one
// reparameterised draw for each document of a shuffled mini-batch. Fitting needs
// one more import, which links gorgonia; loading and predicting do not:
//
//	import _ "github.com/gpufit/gpufit/models/vae/autodiff"
//
// The models depart from their papers in sharing the encoder, which takes
// ln(1 + count) through two softplus layers and batch normalisation, and in giving
// each word a shift that starts at its log frequency. NVDM's decoder is batch
// normalised too. A prediction uses the posterior's mean in place of a draw.
// Only ETM's topics are distributions of words. In the other models a row of
// Components is a ranking: each word's part in the divergence of the topic's
// share of the training documents from the whole.
package vae

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
	"github.com/gpufit/gpufit/models/vae/internal/network"
)

// The models' entries in the catalogue.
var (
	ProdLDASpec = spec("prodlda", "neural topics as a product of experts: for coherent words, and one pass to predict", func() models.Config { return new(ProdLDA) })
	NVDMSpec    = spec("nvdm", "a neural document model: when you want a vector for each document more than topics", func() models.Config { return new(NVDM) })
	ETMSpec     = spec("etm", "neural topics among word embeddings: for large vocabularies, or with pretrained vectors", func() models.Config { return new(ETM) })
	NBVAESpec   = spec("nbvae", "neural topics for overdispersed counts, such as bursty words or single cells", func() models.Config { return new(NBVAE) })
)

func spec(name, summary string, config func() models.Config) models.Spec {
	return models.Spec{Name: name, Summary: summary, Input: models.Counts, NewConfig: config, Decode: decode}
}

// Config is a pointer to a [ProdLDA], an [NVDM], an [ETM] or an [NBVAE].
type Config interface {
	models.Config
	plan() plan
}

// plan is what a fit needs of a resolved Config.
type plan struct {
	Settings
	name          string
	priorVariance float32
	// alpha is the Dirichlet prior that priorVariance stands for, or 0.
	alpha     float32
	dimension int
	vectors   string
}

// Settings are those of every model. The zero value is a good default: 20 topics,
// trained until the ELBO of held-out rows stops rising. An iteration is one pass over the rows.
type Settings struct {
	train.Options

	Topics int     `json:"topics" flag:"k" help:"number of topics, from 1 to 4096 (default 20)"`
	Hidden int     `json:"hidden" flag:"hidden" help:"units in each of the encoder's two layers (default 100, or 2k above 50 topics, or 8k below 13)"`
	Batch  int     `json:"batch" flag:"batch" help:"most rows in a mini-batch, from 2 to 16384 (default 200, or down to 32 for under 5,000 rows)"`
	Rate   float64 `json:"rate" flag:"rate" help:"Adam's learning rate (default 0.005)"`
	Keep   float32 `json:"keep" flag:"keep" help:"fraction of units that dropout keeps; 1 turns it off (default 0.8)"`
	Warmup int     `json:"warmup" flag:"warmup" help:"passes over which the KL term's weight rises to 1 (default 20, or enough for 480 batches, but at most a quarter of --iters)"`
	// Patience applies where there is a tolerance.
	Patience int `json:"patience" flag:"patience" help:"stop once this many passes together raise the held-out ELBO by less than the fraction --tol (default 15, or enough for 360 batches, and --tol 0.002)"`
}

// Resolve checks the settings and fills in the defaults, but for those of Batch,
// Warmup and Patience, which depend on the data.
func (s *Settings) Resolve() error {
	if err := s.Options.Resolve(500, 0.002); err != nil {
		return err
	}
	s.Topics = cmp.Or(s.Topics, 20)
	s.Hidden = cmp.Or(s.Hidden, min(8*s.Topics, max(100, 2*s.Topics), network.MaxWidth))
	s.Rate, s.Keep = cmp.Or(s.Rate, 0.005), cmp.Or(s.Keep, 0.8)
	switch {
	case s.Batch != 0 && (s.Batch < 2 || s.Batch > kernels.MaxBatch):
		return fmt.Errorf("a batch must have from 2 to %d rows, not %d", kernels.MaxBatch, s.Batch)
	case !(s.Rate > 0):
		return fmt.Errorf("the learning rate must be positive, not %g", s.Rate)
	case !(s.Keep >= 0.01 && s.Keep <= 1):
		return fmt.Errorf("the fraction that dropout keeps must be from 0.01 to 1, not %g", s.Keep)
	case s.Warmup < 0 || s.Patience < 0:
		return errors.New("the warm-up and the patience must be positive")
	}
	return cmp.Or(checkWidth("topics", s.Topics), checkWidth("hidden units", s.Hidden))
}

func checkWidth(what string, n int) error {
	return num.CheckCount(what, n, 1, network.MaxWidth)
}

// Dirichlet adds a prior on the mixtures to Settings.
type Dirichlet struct {
	Settings
	Alpha float32 `json:"alpha" flag:"alpha" help:"Dirichlet prior on each topic of a document (default 1)"`
}

// Resolve checks the settings and fills in the defaults.
func (c *Dirichlet) Resolve() error {
	c.Alpha = cmp.Or(c.Alpha, 1)
	return errors.Join(c.Settings.Resolve(), kernels.ValidatePrior("alpha", c.Alpha))
}

// laplace gives the prior the variance of the Laplace approximation in the softmax basis, (1 − 1/K)/α.
func (c *Dirichlet) laplace(name string) plan {
	return plan{Settings: c.Settings, name: name, alpha: c.Alpha, priorVariance: (1 - 1/float32(max(c.Topics, 2))) / c.Alpha}
}

// ProdLDA holds the settings of the model "prodlda".
type ProdLDA struct{ Dirichlet }

// NBVAE holds the settings of the model "nbvae".
type NBVAE struct{ Dirichlet }

// NVDM holds the settings of the model "nvdm".
type NVDM struct{ Settings }

// ETM holds the settings of the model "etm".
type ETM struct {
	Settings
	Dimension int    `json:"dimension" flag:"dimension" help:"dimension of learned embeddings (default that of --hidden)"`
	Vectors   string `json:"vectors" flag:"vectors" help:"GloVe or word2vec text file of embeddings, which stay fixed; those of words that it lacks are learned"`
}

// Resolve checks the settings and fills in the defaults.
func (c *ETM) Resolve() error {
	err := c.Settings.Resolve()
	switch {
	case err != nil || c.Vectors != "" && c.Dimension == 0:
		return err
	case c.Vectors != "":
		return errors.New("the vectors' file sets the dimension, so leave --dimension out")
	}
	c.Dimension = cmp.Or(c.Dimension, c.Hidden)
	return checkWidth("dimensions", c.Dimension)
}

func (c *ProdLDA) plan() plan { return c.laplace("prodlda") }
func (c *NBVAE) plan() plan   { return c.laplace("nbvae") }
func (c *NVDM) plan() plan    { return plan{Settings: c.Settings, name: "nvdm", priorVariance: 1} }
func (c *ETM) plan() plan {
	return plan{Settings: c.Settings, name: "etm", priorVariance: 1, dimension: c.Dimension, vectors: c.Vectors}
}

// Fit calls the package's Fit.
func (c *ProdLDA) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, c))
}

// Fit calls the package's Fit.
func (c *NBVAE) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, c))
}

// Fit calls the package's Fit.
func (c *NVDM) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, c))
}

// Fit calls the package's Fit.
func (c *ETM) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, c))
}
