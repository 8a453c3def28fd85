package space

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models/terms"
)

// Distance is a way of comparing rows.
type Distance string

// The distances.
const (
	Euclidean Distance = "euclidean"
	Cosine    Distance = "cosine"
)

// Settings choose a Space. Distance and Weighting default to Cosine and BM25 for
// text and bags of words, and otherwise to Euclidean and Unweighted.
type Settings struct {
	Distance  Distance
	Weighting terms.Weighting
	// Standardize gives every column a standard deviation of 1.
	Standardize bool
}

// Validate checks the settings, whose defaults need not be filled in.
func (c Settings) Validate() error {
	switch {
	case !slices.Contains([]Distance{"", Euclidean, Cosine}, c.Distance):
		return fmt.Errorf("the distance must be %s or %s, not %q", Euclidean, Cosine, c.Distance)
	case c.Weighting.Validate() != nil:
		return c.Weighting.Validate()
	case c.Standardize && (c.Distance == Cosine || c.Weighting == terms.BM25 || c.Weighting == terms.TFIDF):
		return errors.New("standardising is for numbers under Euclidean distance: it cannot be joined with cosine distance or a weighting of words")
	}
	return nil
}

// ResolveFor returns the settings with the defaults that suit set.
func (c Settings) ResolveFor(set *data.Set, noticef func(format string, args ...any)) (Settings, error) {
	if c.Standardize && set.Corpus != nil {
		return c, errors.New("standardising is for numbers: on text it would let the rarest words decide the clusters")
	}
	if c.Weighting == "" {
		c.Weighting = terms.Unweighted
		if !c.Standardize && holdsWords(set) {
			c.Weighting = terms.BM25
			if set.Corpus == nil {
				noticef("the matrix looks like counts of words or genes, so it is weighted by BM25 and compared by cosine; --weighting none clusters its values as they are")
			}
		}
	}
	if c.Weighting != terms.Unweighted || set.Corpus != nil {
		c.Distance = cmp.Or(c.Distance, Cosine)
	}
	c.Distance = cmp.Or(c.Distance, Euclidean)
	return c, nil
}

// String describes resolved settings.
func (c Settings) String() string {
	switch {
	case c.Weighting != terms.Unweighted:
		return fmt.Sprintf("%s, with words weighted by %s", c.Distance, c.Weighting)
	case c.Standardize:
		return fmt.Sprintf("%s, on standardised columns", c.Distance)
	}
	return string(c.Distance)
}

// holdsWords reports whether set is text, or a sparse matrix of whole counts
// that is nine tenths empty or has a vocabulary.
func holdsWords(set *data.Set) bool {
	if set.Sparse == nil {
		return set.Corpus != nil
	}
	named := set.Schema.Columns != nil && !set.Schema.Numbered
	return (named || 10*Entries(set) < set.Rows()*set.Cols()) &&
		!slices.ContainsFunc(set.Sparse.Values, func(v float32) bool { return v < 0 || v > data.MaxDocTokens || v != float32(int(v)) })
}

// Entries returns the number of tokens or stored values.
func Entries(set *data.Set) int {
	switch {
	case set.Corpus != nil:
		return len(set.Corpus.Words)
	case set.Sparse != nil:
		return len(set.Sparse.Values)
	}
	return len(set.Dense.Values)
}
