// Package kmeans clusters rows by Lloyd's algorithm (Lloyd 1982), or by
// mini-batches (Sculley 2010), from a greedy k-means++ start (Arthur and
// Vassilvitskii 2007). Text is weighted by BM25 or TF-IDF and clustered by
// cosine distance, with centres of unit length (Dhillon and Modha 2001).
//
// It departs from the papers in three ways. On a large input, seeding judges
// its candidates on a weighted sample that is redrawn from all rows whenever
// the potential has fallen by three quarters. A cluster that empties takes the
// row farthest from its centre. Mini-batches visit every row once an
// iteration, and between iterations a centre forgets nine tenths of its past.
package kmeans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/space"
	"github.com/gpufit/gpufit/models/terms"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "k-means: the quickest way to split numbers, documents or colours into k groups",
	Input:     models.NumbersOrText,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const (
	name             = "kmeans"
	defaultTolerance = 1e-4
)

// Distance is a way of comparing rows.
type Distance = space.Distance

// The distances.
const (
	Euclidean = space.Euclidean
	Cosine    = space.Cosine
)

// Weighting is a way of turning counts of words into coordinates.
type Weighting = terms.Weighting

// The weightings.
const (
	BM25       = terms.BM25
	TFIDF      = terms.TFIDF
	Unweighted = terms.Unweighted
)

// Config holds the settings of a fit. The zero value is a good default: 8
// clusters, and iterations until the inertia falls by less than one part in
// 10,000, or 300 of them.
type Config struct {
	train.Options

	Clusters int `json:"clusters" flag:"k" help:"number of clusters (default 8)"`
	// Restarts is the number of starts, of which the best is kept. The default
	// is 10 where they take milliseconds, falling to 1 as the work grows.
	Restarts int `json:"restarts" flag:"restarts" help:"independent starts, of which the best is kept (default: 10 on small data, down to 1 on large)"`
	// Batch, unless 0, moves the centres after about that many rows.
	Batch int `json:"batch" flag:"batch" help:"move the centres after every this many rows; an iteration is still one pass over all"`

	// Distance and Weighting default to Cosine and BM25 for text and bags of
	// words, and otherwise to Euclidean and Unweighted.
	Distance  Distance  `json:"distance" flag:"distance" choices:"euclidean,cosine" help:"euclidean (default for numbers) or cosine (default for text)"`
	Weighting Weighting `json:"weighting" flag:"weighting" choices:"bm25,tfidf,none" help:"of word counts: bm25 (default for text), tfidf or none"`
	// Standardize gives every column a standard deviation of 1 for the fit.
	Standardize bool `json:"standardize" flag:"standardize" help:"give every column the same spread; centres are still in the input's units"`

	// Start, unless nil, holds the first centres, in the units of a fitted
	// model's Components. StartFile names a .npy file for Resolve to read it from.
	Start     *data.Dense `json:"start"`
	StartFile string      `json:"start_file,omitempty" flag:"start" help:".npy file of the first centres, one a row, in place of k-means++"`
}

// Resolve checks the settings and fills in the defaults that do not depend on the data.
func (c *Config) Resolve() error {
	if err := c.resolveStart(); err != nil {
		return err
	}
	c.Clusters = cmp.Or(c.Clusters, 8)
	switch {
	case c.Restarts < 0:
		return fmt.Errorf("the number of restarts must be positive, not %d", c.Restarts)
	case c.Batch < 0:
		return fmt.Errorf("the rows in a batch must be positive, not %d", c.Batch)
	}
	if err := c.space().Validate(); err != nil {
		return err
	}
	tolerance := defaultTolerance
	if c.Batch > 0 {
		tolerance = 1e-3 // their objective is noisy
	}
	return errors.Join(kernels.ValidateClusters(c.Clusters), c.Options.Resolve(300, tolerance))
}

func (c *Config) resolveStart() (err error) {
	if c.Start == nil && c.StartFile != "" {
		if c.Start, err = readCentres(c.StartFile); err != nil {
			return fmt.Errorf("the starting centres in %s: %w", c.StartFile, err)
		}
		c.StartFile = "" // A model file holds the centres, and no path.
	}
	if c.Start == nil {
		return nil
	}
	if err := errors.Join(c.Start.Validate(), kernels.ValidateClusters(c.Start.Rows)); err != nil {
		return fmt.Errorf("the starting centres: %w", err)
	}
	if c.Clusters = cmp.Or(c.Clusters, c.Start.Rows); c.Clusters != c.Start.Rows {
		return fmt.Errorf("there are %d starting centres for %d clusters", c.Start.Rows, c.Clusters)
	}
	if c.Restarts = cmp.Or(c.Restarts, 1); c.Restarts > 1 {
		return errors.New("restarts cannot be joined with starting centres, since each would start alike")
	}
	return nil
}

func readCentres(path string) (_ *data.Dense, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	r, err := npy.NewReader(file, -1)
	if err != nil {
		return nil, err
	}
	if len(r.Shape) != 2 {
		return nil, fmt.Errorf("the array has shape %v, not clusters × columns", r.Shape)
	}
	values, err := npy.Read[float32](r)
	return &data.Dense{Rows: r.Shape[0], Cols: r.Shape[1], Values: values}, err
}

func (c *Config) space() space.Settings {
	return space.Settings{Distance: c.Distance, Weighting: c.Weighting, Standardize: c.Standardize}
}

// resolveFor fills in the defaults that depend on the data.
func (c *Config) resolveFor(set *data.Set) error {
	s, err := c.space().ResolveFor(set, c.Noticef)
	if err != nil {
		return err
	}
	c.Distance, c.Weighting = s.Distance, s.Weighting

	const quickWork, maxRestarts = 1 << 24, 10 // multiplications in an iteration
	c.Restarts = cmp.Or(c.Restarts, min(max(quickWork/c.Clusters/max(space.Entries(set), set.Cols(), 1), 1), maxRestarts))
	if c.Start != nil && c.Start.Cols != set.Cols() {
		return fmt.Errorf("the starting centres have %d columns, but the input has %d", c.Start.Cols, set.Cols())
	}
	return nil
}

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
