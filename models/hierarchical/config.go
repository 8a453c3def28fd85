// Package hierarchical builds a tree of clusters, and cuts it into a number of
// clusters or at a height.
//
// Ward (1963), average and complete linkage merge every pair of reciprocal
// nearest neighbours in each round (Bruynooghe 1977; Sumengen et al. 2021), which
// gives the tree that merging the closest pair each time gives. Single linkage
// is the minimum spanning tree (Gower and Ross 1969), by Borůvka's algorithm.
// Bisecting k-means (Steinbach, Karypis and Kumar 2000) works from the top, and
// always splits the cluster of most inertia.
//
// The merges are exact but for rounding: average and complete linkage hold their
// distances in float32, and Ward's searches among float32 means and, for dense
// rows, settles the nearest few in float64. Among equal distances any pair may
// merge first. Bisecting is as approximate as k-means is.
package hierarchical

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/space"
	"github.com/gpufit/gpufit/models/terms"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "a tree of clusters: to see how groups nest, and choose their number afterwards",
	Input:     models.NumbersOrText,
	Quadratic: true,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "hierarchical"

// Method is a way of building the tree.
type Method string

// The methods. All but Bisect merge the two closest clusters until one is left.
const (
	// Ward's distance is √(2 × the inertia that a merge adds).
	Ward Method = "ward"
	// Average, Complete and Single take the mean, the greatest and the least
	// distance between two clusters' rows.
	Average  Method = "average"
	Complete Method = "complete"
	Single   Method = "single"
	// Bisect splits clusters by k-means. A cluster's height is √(2 × its inertia).
	Bisect Method = "bisect"
)

var methods = []Method{Ward, Average, Complete, Single, Bisect}

// Config holds the settings of a fit. The zero value is Ward's tree, cut into 8
// clusters. The iterations are equal stages of the work, between which a fit
// reports and saves its state: their number does not change the tree.
type Config struct {
	train.Options

	// At most one of Clusters and Height is set.
	Clusters int     `json:"clusters,omitempty" flag:"k" help:"cut the tree into this many clusters (default 8)"`
	Height   float64 `json:"height,omitempty" flag:"height" help:"cut the tree at this height, in place of -k"`
	Method   Method  `json:"method" flag:"method" choices:"ward,average,complete,single,bisect" isolates:"average,complete,single" help:"ward (default), average, complete or single linkage, or bisect: bisecting k-means, for large inputs"`

	// Distance, Weighting and Standardize are as in space.Settings.
	Distance    space.Distance  `json:"distance" flag:"distance" choices:"euclidean,cosine" help:"euclidean (default for numbers) or cosine (default for text)"`
	Weighting   terms.Weighting `json:"weighting" flag:"weighting" choices:"bm25,tfidf,none" help:"of word counts: bm25 (default for text), tfidf or none"`
	Standardize bool            `json:"standardize" flag:"standardize" help:"give every column the same spread; centres are still in the input's units"`

	// Earlier, unless nil, is a model of the same input whose tree is cut afresh.
	// Its settings are kept. From names a file to read it from.
	Earlier *Model `json:"-"`
	From    string `json:"from,omitempty" flag:"from" help:"model file of the same input, whose tree is cut afresh and not built again"`
}

// Resolve checks the settings and fills in the defaults that do not depend on the data.
func (c *Config) Resolve() error {
	if c.Height == 0 {
		c.Clusters = cmp.Or(c.Clusters, 8)
	}
	if c.From == "" && c.Earlier == nil {
		c.Method = cmp.Or(c.Method, Ward)
	}
	switch {
	case !(c.Height >= 0) || math.IsInf(c.Height, 0):
		return fmt.Errorf("the height must be a positive number, not %g", c.Height)
	case c.Height > 0 && c.Clusters != 0:
		return errors.New("a tree is cut either into a number of clusters or at a height: give -k or --height, not both")
	case c.Method != "" && !slices.Contains(methods, c.Method):
		return fmt.Errorf("the method must be one of %v, not %q", methods, c.Method)
	}
	const stages = 20
	return cmp.Or(kernels.ValidateClusters(cmp.Or(c.Clusters, 1)), c.space().Validate(), c.Options.Resolve(stages, 0))
}

func (c *Config) space() space.Settings {
	return space.Settings{Distance: c.Distance, Weighting: c.Weighting, Standardize: c.Standardize}
}

// Streams implements models.Streamer: a fit needs all its rows at once.
func (*Config) Streams() bool { return false }

// Updates implements models.Streamer. It loads From, once.
func (c *Config) Updates() (_ models.Model, err error) {
	if c.Earlier == nil && c.From != "" {
		c.Earlier, err = Load(c.From)
	}
	if c.Earlier == nil {
		return nil, err
	}
	return c.Earlier, nil
}

// resolveFor fills in the settings that depend on the data or on an earlier model.
func (c *Config) resolveFor(set *data.Set) error {
	if _, err := c.Updates(); err != nil {
		return err
	}
	if c.From = ""; c.Earlier != nil { // A model file holds no path.
		if err := c.inherit(set); err != nil {
			return err
		}
	}
	if c.Distance == "" && isDistances(set.Dense) {
		return errors.New("the input is square and symmetric with a zero diagonal, as a matrix of distances is, but hierarchical takes the rows' own values: " +
			"give those, or pass --distance euclidean to cluster these rows as points")
	}
	s, err := c.space().ResolveFor(set, c.Noticef)
	c.Distance, c.Weighting = s.Distance, s.Weighting
	return err
}

// isDistances reports whether x looks like the distances between its rows' subjects.
func isDistances(x *data.Dense) bool {
	if x == nil || x.Rows != x.Cols || x.Rows < 3 {
		return false
	}
	const rounding = 1e-5
	for i := range x.Rows {
		row := x.Row(i)
		small := rounding * float64(slices.Max(row))
		for j, d := range row[:i+1] {
			if small <= 0 || float64(d) < -small || math.Abs(float64(d-x.Values[j*x.Cols+i])) > small || i == j && float64(d) > small {
				return false
			}
		}
	}
	return true
}

// inherit takes the settings that made the earlier tree.
func (c *Config) inherit(set *data.Set) error {
	var was Config
	if err := json.Unmarshal(c.Earlier.Config, &was); err != nil {
		return err
	}
	if !set.Matches(c.Earlier.InputHash) {
		return errors.New("the tree to cut was built from other rows or other weights: give the input that it was fitted to, or place new rows with predict")
	}
	if cmp.Or(c.Method, was.Method) != was.Method || cmp.Or(c.Distance, was.Distance) != was.Distance ||
		cmp.Or(c.Weighting, was.Weighting) != was.Weighting || c.Standardize && !was.Standardize {
		return fmt.Errorf("the tree to cut has the method %s and the distance %s, which a new cut cannot change", was.Method, was.space())
	}
	c.Method, c.Distance, c.Weighting, c.Standardize = was.Method, was.Distance, was.Weighting, was.Standardize
	if c.Method == Bisect {
		c.Seed = cmp.Or(c.Seed, was.Seed)
	}
	return nil
}

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
