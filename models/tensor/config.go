// Package tensor factorises one or more tensors, called views, that share their
// first mode. A row is one slice of that mode, and has K scores a. A cell of view v is
//
//	x[i,j,l,…] = Σ_k a[i,k] · P_v[j,l,…,k] + noise
//
// and the methods differ in the patterns P:
//
//   - cp: P[j,l,…,k] = B[j,k]·C[l,k]·…, by alternating least squares (Kolda and Bader
//     2009). The first sweeps orthogonalise the factors (Sharan and Valiant 2017). Where
//     cells are missing it is variational Bayes over the known cells, much as in Zhao,
//     Zhang and Cichocki (2015), but with every value independent, and with a Gaussian
//     prior for each component in each mode, whose mean and variance are point estimates.
//   - tucker: P is a core multiplied by an orthonormal factor in each mode, by
//     higher-order orthogonal iteration with one power step in place of each SVD
//     (Kroonenberg and de Leeuw 1980). Missing cells are imputed in each sweep.
//   - bayes: Bayesian multi-view tensor factorisation (Khan and Kaski 2014), by Gibbs
//     sampling. The patterns are those of cp. A spike-and-slab prior on the loadings of
//     each view's largest mode switches each component on or off in that view. Unlike the
//     paper's, the views share only their first mode, the slab has one precision for each
//     view and component and not for each loading, and the burn-in starts from least
//     squares and makes greedy moves (see untangle). The model is the mean of the draws
//     in the second half of the run, in which a component too faint to tell from noise
//     counts as off.
//
// Each view is divided by its root mean square. A new slice's scores are their
// posterior mean given its known cells, with the patterns taken as certain, under a
// Gaussian prior with the training scores' mean and covariance (for bayes, the model's
// own). Under cp and tucker, a slice that lacks no cell gets least squares instead.
package tensor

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

const name = "tensor"

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "CP and Tucker decompositions: for arrays of three or more modes, or views that share rows",
	Input:     models.Numbers,
	Missing:   true,
	Side:      models.SideModes,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

// Method is a kind of decomposition.
type Method string

// The methods.
const (
	CP     Method = "cp"
	Tucker Method = "tucker"
	Bayes  Method = "bayes"
)

var methods = []Method{CP, Tucker, Bayes}

// MaxRank is the most components, and the highest rank of a Tucker mode.
const MaxRank = kernels.MaxSolveRank

// Config holds the settings of a fit. The zero value is a good default: 10
// components by CP, until the squared error changes by less than 0.00001 of
// itself, or for 500 iterations. Gibbs sampling always runs them all.
type Config struct {
	train.Options

	// Rank is the number of components; for Bayes, the most.
	Rank   int    `json:"rank" flag:"k" help:"number of components; with --method bayes, the most (default 10)"`
	Method Method `json:"method" flag:"method" choices:"cp,tucker,bayes" help:"cp (default), tucker, or bayes (finds which components the views share)"`
	// Ranks are Tucker's for the modes after the first, view after view.
	Ranks []int `json:"ranks,omitempty" flag:"ranks" help:"tucker: ranks of the modes after the first, view after view (default: k, or the mode's size if less)"`
	// Center subtracts View.Means first. Bayes always does.
	Center bool `json:"center,omitempty" flag:"center" help:"subtract the mean slice, or the overall mean where most cells are missing (bayes always does)"`
	// Restarts is the number of random starts, of which the closest fit is kept.
	Restarts int `json:"restarts" flag:"restarts" help:"random starts, of which the closest fit is kept (default 1)"`
}

// Resolve implements models.Config.
func (c *Config) Resolve() error {
	c.Rank, c.Method, c.Restarts = cmp.Or(c.Rank, 10), cmp.Or(c.Method, CP), cmp.Or(c.Restarts, 1)
	switch {
	case c.Rank < 1 || c.Rank > MaxRank:
		return fmt.Errorf("the number of components must be from 1 to %d, not %d", MaxRank, c.Rank)
	case !slices.Contains(methods, c.Method):
		return fmt.Errorf("the method must be one of %v, not %q", methods, c.Method)
	case len(c.Ranks) > 0 && c.Method != Tucker:
		return errors.New("ranks are for the method tucker; the others have k components in every mode")
	case slices.ContainsFunc(c.Ranks, func(r int) bool { return r < 1 || r > MaxRank }):
		return fmt.Errorf("each rank must be from 1 to %d, not %v", MaxRank, c.Ranks)
	case c.Restarts < 1:
		return fmt.Errorf("the number of restarts must be positive, not %d", c.Restarts)
	case c.Restarts > 1 && c.Method == Bayes:
		return errors.New("restarts are for cp and tucker: the closest fit is not the best chain; compare seeds instead")
	}
	return c.Options.Resolve(500, 1e-5)
}

// Fit implements models.Config.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
