// Package spectral partitions a graph by the eigenvectors of its normalised
// Laplacian (Shi and Malik 2000; Ng, Jordan and Weiss 2001): each node's values
// in the k least eigenvectors are scaled to length 1, and k-means clusters those.
// Numbers and text become a graph in which each distinct row is linked to its
// nearest neighbours. The eigenvectors come from Chebyshev-filtered subspace
// iteration in float32, to a tolerance.
//
// It departs from the papers in three ways. Components far smaller than a part
// take no eigenvector, and join parts afterwards. Where the other components
// number k or more, they are grouped whole. A given graph is also partitioned with
// its mean degree added to every degree (Qin and Rohe 2013), which stops thin
// branches from taking the eigenvectors, and the higher modularity wins.
package spectral

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	Summary:   "spectral clustering: for groups of any shape, or the communities of a graph",
	Input:     models.NumbersOrText,
	Graphs:    true,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "spectral"

// Limits of the settings.
const (
	MaxClusters       = 1000
	MaxNeighbours     = kernels.MaxNeighbours - 1
	MaxRegularization = 100
)

// Config holds the settings of a fit. The zero value is a good default: 8 clusters,
// and iterations until the eigenvectors are within about 0.01 radians, or 100 of them.
type Config struct {
	train.Options

	Clusters int `json:"clusters" flag:"k" help:"number of clusters (default 8)"`
	// Regularization lists what to add to every degree, as multiples of the mean degree.
	// Each gives a partition, and that of the highest modularity is kept.
	Regularization []float64 `json:"regularization" flag:"regularization" zero:"ok" help:"mean degrees to add to every degree; of several values, the best modularity wins (default: 0 for rows, 1,0 for a graph)"`
	// Restarts is the most starts of k-means, of which the best is kept.
	Restarts int `json:"restarts" flag:"restarts" help:"most starts of k-means on the eigenvectors (default: 10, down to 3 on large data)"`

	// The rest say how numbers or text become a graph, and are refused for a given one.
	Neighbours  int             `json:"neighbours" flag:"neighbours" help:"nearest rows that each row is linked to (default 10, or fewer where clusters have under 20 rows)"`
	Distance    space.Distance  `json:"distance" flag:"distance" choices:"euclidean,cosine" help:"euclidean (default for numbers) or cosine (default for text)"`
	Weighting   terms.Weighting `json:"weighting" flag:"weighting" choices:"tfidf,bm25,none" help:"of word counts: tfidf (default for text), bm25 or none"`
	Standardize bool            `json:"standardize" flag:"standardize" help:"give every column the same spread; centres are still in the input's units"`
}

// Resolve checks the settings and fills in the defaults that do not depend on the data.
func (c *Config) Resolve() error {
	switch c.Clusters = cmp.Or(c.Clusters, 8); {
	case c.Clusters < 1 || c.Clusters > MaxClusters:
		return fmt.Errorf("the number of clusters must be from 1 to %d, not %d", MaxClusters, c.Clusters)
	case c.Neighbours < 0 || c.Neighbours > MaxNeighbours:
		return fmt.Errorf("the number of neighbours must be from 1 to %d, not %d", MaxNeighbours, c.Neighbours)
	case c.Restarts < 0:
		return fmt.Errorf("the number of restarts must be positive, not %d", c.Restarts)
	case slices.ContainsFunc(c.Regularization, func(v float64) bool { return !(v >= 0 && v <= MaxRegularization) }):
		return fmt.Errorf("each regularization must be from 0 to %d mean degrees, not %v", MaxRegularization, c.Regularization)
	}
	return cmp.Or(c.space().Validate(), c.Options.Resolve(100, 0.01))
}

func (c *Config) space() space.Settings {
	return space.Settings{Distance: c.Distance, Weighting: c.Weighting, Standardize: c.Standardize}
}

// resolveFor fills in the defaults that depend on the kind of input.
func (c *Config) resolveFor(set *data.Set) error {
	const quickWork, fewest, most = 1 << 24, 3, 10 // multiplications in an iteration
	c.Restarts = cmp.Or(c.Restarts, min(max(quickWork/c.Clusters/c.Clusters/set.Rows(), fewest), most))
	if len(c.Regularization) == 0 {
		c.Regularization = map[bool][]float64{true: {1, 0}, false: {0}}[set.Schema.Graph]
	}
	if set.Schema.Graph {
		if c.Neighbours != 0 || c.space() != (space.Settings{}) {
			return errors.New("--neighbours, --distance, --weighting and --standardize make a graph of numbers or text, and the input is a graph already")
		}
		return nil
	}
	s, err := c.space().ResolveFor(set, func(string, ...any) {})
	if c.Weighting == "" && s.Weighting != terms.Unweighted {
		if s.Weighting = terms.TFIDF; set.Corpus == nil {
			c.Noticef("the matrix looks like counts of words or genes, so it is weighted by TF-IDF and compared by cosine; --weighting none clusters its values as they are")
		}
	}
	c.Distance, c.Weighting = s.Distance, s.Weighting
	return err
}

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
