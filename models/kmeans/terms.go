package kmeans

import (
	"cmp"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// BM25's k₁ and b (Robertson and Zaragoza 2009).
const (
	saturation  = 1.2
	lengthShare = 0.75
)

// terms weights counts of words. With n training documents, of which df hold a
// word, its count c in a document of length ℓ becomes
//
//	TFIDF: c · (1 + ln((1+n) / (1+df)))
//	BM25:  c·(k₁+1) / (c + k₁·(1 − b + b·ℓ/MeanLength)) · ln(1 + (n−df+½) / (df+½))
type terms struct {
	Weighting  Weighting `json:"weighting"`
	MeanLength float64   `json:"mean_length,omitempty"`
	idf        []float32
}

func learnTerms(weighting Weighting, counts kernels.Points) terms {
	t := terms{Weighting: weighting}
	if weighting == Unweighted {
		return t
	}
	docs, tokens, holding := 0.0, 0.0, make([]float64, counts.Cols())
	for r := range counts.Rows() {
		w := counts.Weight(r)
		docs += w
		index, values := counts.Sparse.Row(r)
		for i, word := range index {
			if values[i] > 0 {
				holding[word] += w
				tokens += w * float64(values[i])
			}
		}
	}
	t.MeanLength, t.idf = cmp.Or(tokens, 1)/cmp.Or(docs, 1), make([]float32, len(holding))
	for word, df := range holding {
		if weighting == BM25 {
			t.idf[word] = float32(math.Log1p((docs - df + 0.5) / (df + 0.5)))
		} else {
			t.idf[word] = float32(1 + math.Log((1+docs)/(1+df)))
		}
	}
	return t
}

// weigh returns the weighted counts of set, in values of their own.
func (t *terms) weigh(counts *data.Sparse, set *data.Set) (*data.Sparse, error) {
	out := *counts
	out.Values = make([]float32, len(counts.Values))
	for r := range counts.Rows() {
		index, from := counts.Row(r)
		length := 0.0
		for i, c := range from {
			if c < 0 || c > kernels.MaxCoordinate {
				return nil, fmt.Errorf("row %s, column %s is %v: %s weights counts, from 0 to %g", set.ID(r), set.Schema.Column(int(index[i])), c, t.Weighting, kernels.MaxCoordinate)
			}
			length += float64(c)
		}
		_, to := out.Row(r)
		half := float32(saturation * (1 - lengthShare + lengthShare*length/t.MeanLength)) // the count that gives half the most weight
		for i, c := range from {
			if t.Weighting == BM25 {
				c *= (saturation + 1) / (c + half)
			}
			to[i] = c * t.idf[index[i]]
		}
	}
	return &out, nil
}
