// Package pca fits principal components (Pearson 1901), and their uncentred
// form for text, latent semantic analysis (Deerwester and others 1990), by the
// randomised decomposition of package svd. Sparse input stays sparse: its means
// are subtracted inside the products.
package pca

import (
	"cmp"
	"context"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/terms"
	"github.com/gpufit/gpufit/models/train"
)

const (
	pcaName = "pca"
	lsaName = "lsa"
)

// The models' entries in the catalogue.
var (
	Spec = models.Spec{
		Name: pcaName, Summary: "principal components: to plot, compress or denoise rows by the k ways they vary most",
		Input: models.NumbersOrText, NewConfig: func() models.Config { return new(Config) }, Decode: decode,
	}
	LSASpec = models.Spec{
		Name: lsaName, Summary: "latent semantic analysis, or truncated SVD: document vectors for search and similarity",
		Input: models.NumbersOrText, NewConfig: func() models.Config { return new(LSAConfig) }, Decode: decode,
	}
)

// Config holds the settings of a PCA. The zero value is a good default: 10
// components of the values as they are, and iterations until no component's
// variance changes by one part in 10,000.
type Config struct {
	train.Options

	// Components is cut to the number of rows or columns, where that is less.
	Components int `json:"components" flag:"k" help:"number of components (default 10)"`
	// Weighting, unless none, also scales each row to length 1.
	Weighting   terms.Weighting `json:"weighting" flag:"weighting" choices:"none,tfidf,bm25" help:"of word counts: none (default), tfidf or bm25"`
	Standardize bool            `json:"standardize" flag:"standardize" help:"scale each column to unit variance, for columns in different units"`
}

// LSAConfig holds the settings of an LSA. It defaults to 100 components, and to
// TF-IDF for text and bags of words. Other matrices are taken as they are. It
// stops once no component changes by one part in 100: the last of so many are
// nearly equal, and which of them come first says nothing about the text.
type LSAConfig struct {
	train.Options

	Components int             `json:"components" flag:"k" help:"number of components (default 100)"`
	Weighting  terms.Weighting `json:"weighting" flag:"weighting" choices:"tfidf,bm25,none" help:"of word counts: tfidf (default for text), bm25 or none"`
}

func resolve(opts *train.Options, components int, weighting terms.Weighting, tolerance float64) error {
	return cmp.Or(num.CheckCount("components", components, 1, kernels.MaxRank), weighting.Validate(), opts.Resolve(100, tolerance))
}

// Resolve implements models.Config.
func (c *Config) Resolve() error {
	c.Components, c.Weighting = cmp.Or(c.Components, 10), cmp.Or(c.Weighting, terms.Unweighted)
	return resolve(&c.Options, c.Components, c.Weighting, 1e-4)
}

// Resolve implements models.Config.
func (c *LSAConfig) Resolve() error {
	c.Components = cmp.Or(c.Components, 100)
	return resolve(&c.Options, c.Components, c.Weighting, 1e-2)
}

// Fit implements models.Config.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}

// Fit implements models.Config.
func (c *LSAConfig) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(FitLSA(ctx, backend, set, *c))
}

// Fit finds the principal components of set.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (*Model, error) {
	if err := errors.Join(cfg.Resolve(), checkInput(set)); err != nil {
		return nil, err
	}
	return fit(ctx, backend, train.Job{Model: pcaName, Config: &cfg, Options: &cfg.Options, Data: set}, cfg)
}

// FitLSA finds the leading singular vectors of set, which it does not centre.
func FitLSA(ctx context.Context, backend kernels.Backend, set *data.Set, cfg LSAConfig) (*Model, error) {
	if err := errors.Join(cfg.Resolve(), checkInput(set)); err != nil {
		return nil, err
	}
	if set.Corpus != nil {
		cfg.Weighting = cmp.Or(cfg.Weighting, terms.TFIDF)
	}
	cfg.Weighting = cmp.Or(cfg.Weighting, terms.Unweighted)
	job := train.Job{Model: lsaName, Config: &cfg, Options: &cfg.Options, Data: set}
	return fit(ctx, backend, job, Config{Components: cfg.Components, Weighting: cfg.Weighting})
}

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Splits reports that a fit can be divided among devices and ranks.
func (*LSAConfig) Splits() bool { return true }
