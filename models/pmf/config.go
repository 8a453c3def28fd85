// Package pmf fits probabilistic matrix factorisation to ratings. A rating is
// the overall mean, plus a bias of its user and of its item, plus the product
// of their factors, plus Gaussian noise. Every method solves for all users and
// then for all items:
//
//   - map: the most probable factors (Mnih and Salakhutdinov 2007). The penalty
//     is the largest singular value that noise alone would give (Candès and Plan
//     2010), with the noise measured by a few iterations of vb.
//   - vb: variational Bayes with every value independent (Ilin and Raiko 2010),
//     which learns the noise and the priors.
//   - sparse: vb with a gamma prior on each factor's precision (Babacan and
//     others 2012). Factors that the data do not support are dropped.
//   - robust: vb with gamma-distributed noise scales for each user and item
//     (Lakshminarayanan, Bouchard and Archambeau 2011).
//   - gibbs: sampling under Gaussian-Wishart hyperpriors (Salakhutdinov and Mnih
//     2008). Unlike the paper's, they cover the biases, the fixed noise is
//     measured as for map, and predictions average the items' conditional means.
//
// All start with a few iterations of alternating least squares.
package pmf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

const name = "pmf"

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "probabilistic matrix factorisation: to predict users' ratings, and recommend items",
	Input:     models.Ratings,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

// Method is a way of fitting.
type Method string

// The methods.
const (
	VB     Method = "vb"
	MAP    Method = "map"
	Gibbs  Method = "gibbs"
	Sparse Method = "sparse"
	Robust Method = "robust"
)

var methods = []Method{VB, MAP, Gibbs, Sparse, Robust}

// Config holds the settings of a fit. The zero value is a good default: 10
// factors by variational Bayes, until the objective for each rating changes by
// less than 0.00001, or for 200 iterations. Gibbs sampling always runs them all.
type Config struct {
	train.Options

	// Rank is the number of factors; for Sparse, the most.
	Rank   int    `json:"rank" flag:"k" help:"number of factors; with --method sparse, the most (default 10)"`
	Method Method `json:"method" flag:"method" choices:"vb,map,gibbs,sparse,robust" help:"vb (default), map, gibbs (often the most accurate), sparse (finds the rank) or robust (for erratic users or items)"`
	// Penalty multiplies the one that MAP chooses.
	Penalty float64 `json:"penalty,omitempty" flag:"penalty" help:"map: multiply the automatic penalty on the factors by this (default 1)"`
	// Samples is the most draws that Gibbs keeps, spread over the last three
	// quarters of its iterations. Each is as large as the factors.
	Samples int `json:"samples,omitempty" flag:"samples" help:"gibbs: draws to keep and average over (default 50, or down to 10 where they would pass 512 MiB)"`
}

// Resolve implements models.Config.
func (c *Config) Resolve() error {
	c.Rank, c.Method = cmp.Or(c.Rank, 10), cmp.Or(c.Method, VB)
	switch {
	case c.Rank < 1 || c.Rank > kernels.MaxSolveRank:
		return fmt.Errorf("the number of factors must be from 1 to %d, not %d", kernels.MaxSolveRank, c.Rank)
	case !slices.Contains(methods, c.Method):
		return fmt.Errorf("the method must be one of %v, not %q", methods, c.Method)
	case c.Penalty != 0 && c.Method != MAP:
		return errors.New("a penalty is for the method map; the others learn their priors")
	case c.Penalty != 0 && !(c.Penalty >= 1e-3 && c.Penalty <= 1e3):
		return fmt.Errorf("the penalty must be from 0.001 to 1000, not %g", c.Penalty)
	case c.Samples != 0 && c.Method != Gibbs:
		return errors.New("samples are for the method gibbs")
	case c.Samples < 0 || c.Samples > maxSamples:
		return fmt.Errorf("the number of samples must be from 1 to %d, not %d", maxSamples, c.Samples)
	}
	return c.Options.Resolve(200, 1e-5)
}

const maxSamples = 1000

// Fit implements models.Config.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
