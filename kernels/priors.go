package kernels

import (
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
)

// Priors are the Dirichlet priors of a topic model.
type Priors struct {
	// Doc is α, one value a topic.
	Doc []float32
	// Word is β.
	Word float32
	// Shape, unless nil, makes β differ by word and topic. It must not change
	// once a backend has seen it: a new pointer is what says that it is new.
	Shape *WordShape
}

// WordShape gives the prior of word w in topic k as Word · Cells[w,k] or, where
// Cells is nil, Word · Words[w] · Topics[k]. A nil Words or Topics is all ones.
// The second form keeps a table sparse. Each prior is from MinCellPrior to MaxPrior.
//
// A table's V·β is then the sum of the topic's priors, and both it and the
// topic's total t run over the word's own group alone.
type WordShape struct {
	// Groups cuts the words into vocabularies that each topic is a distribution
	// over, such as periods or views: group g is [Groups[g], Groups[g+1]), and is
	// not empty. Nil is one group.
	Groups []int
	Words  []float32
	Topics []float32
	// Cells is words × topics.
	Cells *data.Dense
}

// MinCellPrior is the least prior of one word in one topic under a WordShape.
const MinCellPrior = 1e-9

// DocSum returns Σα.
func (p Priors) DocSum() float64 { return sumOrCount(p.Doc, 0, len(p.Doc)) }

// Cell returns the prior of word w in topic k.
func (p Priors) Cell(w, k int) float32 {
	s, prior := p.Shape, p.Word
	if s == nil {
		return prior
	}
	if s.Cells != nil {
		return prior * s.Cells.Values[w*s.Cells.Cols+k]
	}
	if s.Words != nil {
		prior *= s.Words[w]
	}
	if s.Topics != nil {
		prior *= s.Topics[k]
	}
	return prior
}

// Groups returns the bounds of the groups of a vocabulary of that size.
func (p Priors) Groups(words int) []int {
	if p.Shape == nil || p.Shape.Groups == nil {
		return []int{0, words}
	}
	return p.Shape.Groups
}

// WordSums returns, for each topic, the sum of the priors of the words in [lo, hi).
func (p Priors) WordSums(lo, hi int) []float64 {
	sums, s := make([]float64, len(p.Doc)), p.Shape
	if s == nil {
		s = &WordShape{}
	}
	if s.Cells != nil {
		for w := lo; w < hi; w++ {
			for k, v := range s.Cells.Row(w) {
				sums[k] += float64(v)
			}
		}
	} else {
		words := sumOrCount(s.Words, lo, hi)
		for k := range sums {
			sums[k] = words * sumOrCount(s.Topics, k, k+1)
		}
	}
	for k := range sums {
		sums[k] *= float64(p.Word)
	}
	return sums
}

// sumOrCount adds up values[lo:hi], where nil is all ones.
func sumOrCount(values []float32, lo, hi int) float64 {
	if values == nil {
		return float64(hi - lo)
	}
	sum := 0.0
	for _, v := range values[lo:hi] {
		sum += float64(v)
	}
	return sum
}

// Validate checks the priors of a model with that many topics and words.
func (p Priors) Validate(topics, words int) error {
	if err := errors.Join(validatePriors("alpha", p.Doc, topics), ValidatePrior("beta", p.Word)); err != nil || p.Shape == nil {
		return err
	}
	groups := p.Groups(words)
	for g, start := range groups {
		if g > 0 && start <= groups[g-1] {
			return errors.New("a group of words is empty")
		}
	}
	if len(groups) < 2 || groups[0] != 0 || groups[len(groups)-1] != words {
		return fmt.Errorf("the groups do not cover %d words", words)
	}
	s, lo, hi := p.Shape, p.Word, p.Word
	factors := [][]float32{s.Words, s.Topics}
	if s.Cells != nil {
		if err := ValidateCopy(s.Cells, words, topics); err != nil {
			return err
		}
		factors = [][]float32{s.Cells.Values}
	} else if s.Words != nil && len(s.Words) != words || s.Topics != nil && len(s.Topics) != topics {
		return fmt.Errorf("the word prior is %d×%d, not %d×%d", len(s.Words), len(s.Topics), words, topics)
	}
	for _, values := range factors {
		if values != nil {
			least, most := bounds(values)
			lo, hi = lo*max(least, 0), hi*most // Two negative factors make no prior.
		}
	}
	if lo >= MinCellPrior && hi <= MaxPrior {
		return nil
	}
	return fmt.Errorf("a word's prior must be from %g to %g, but they run from %g to %g", MinCellPrior, MaxPrior, lo, hi)
}

// bounds returns the least and the greatest value, or twice the first that is not positive.
func bounds(values []float32) (least, most float32) {
	least, most = values[0], values[0]
	for _, v := range values {
		switch {
		case !(v > 0):
			return v, v
		case v < least:
			least = v
		case v > most:
			most = v
		}
	}
	return least, most
}

// ValidatePrior checks one value of the named prior.
func ValidatePrior(name string, v float32) error {
	if v >= MinPrior && v <= MaxPrior {
		return nil
	}
	return fmt.Errorf("%s must be from %g to %g, not %g", name, MinPrior, MaxPrior, v)
}

func validatePriors(name string, values []float32, topics int) error {
	if len(values) != topics {
		return fmt.Errorf("%s has %d values for %d topics", name, len(values), topics)
	}
	for _, v := range values {
		if err := ValidatePrior(name, v); err != nil {
			return err
		}
	}
	return nil
}
