// Package terms weights counts of words by TF-IDF or BM25.
package terms

import (
	"cmp"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
)

// Weighting is a way of turning counts of words into coordinates.
type Weighting string

// The weightings.
const (
	BM25       Weighting = "bm25"
	TFIDF      Weighting = "tfidf"
	Unweighted Weighting = "none"
)

// Validate checks a setting, for which empty means the model's default.
func (w Weighting) Validate() error {
	if w != "" && w != BM25 && w != TFIDF && w != Unweighted {
		return fmt.Errorf("the weighting must be %s, %s or %s, not %q", BM25, TFIDF, Unweighted, w)
	}
	return nil
}

// BM25's k₁ and b (Robertson and Zaragoza 2009).
const (
	saturation  = 1.2
	lengthShare = 0.75
)

// Weights weights counts of words. With n training documents, of which df hold a
// word, its count c in a document of length ℓ becomes
//
//	TFIDF: c · (1 + ln((1+n) / (1+df)))
//	BM25:  c·(k₁+1) / (c + k₁·(1 − b + b·ℓ/MeanLength)) · ln(1 + (n−df+½) / (df+½))
type Weights struct {
	Weighting  Weighting `json:"weighting"`
	MeanLength float64   `json:"mean_length,omitempty"`
	idf        []float32
}

// Learn measures the training counts, which are sparse unless they stay unweighted.
func Learn(weighting Weighting, counts kernels.Points) Weights {
	t := Weights{Weighting: weighting}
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

// Weigh returns the weighted counts of set, in values of their own.
func (t *Weights) Weigh(counts *data.Sparse, set *data.Set) (*data.Sparse, error) {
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

const idfMember = "idf"

// PutWords stores what the JSON form of t leaves out: each word's own weight.
func (t *Weights) PutWords(f *modelfile.File) {
	if t.Weighting != Unweighted {
		modelfile.Put(f, idfMember, t.idf)
	}
}

// GetWords completes and checks a t that was read from JSON.
func (t *Weights) GetWords(f *modelfile.File, words int) (err error) {
	if t.Weighting == Unweighted {
		return nil
	}
	if t.Weighting != BM25 && t.Weighting != TFIDF || !(t.MeanLength > 0) {
		return fmt.Errorf("it has the unknown weighting %q, or a mean length of %g", t.Weighting, t.MeanLength)
	}
	t.idf, err = modelfile.Get[float32](f, idfMember, words)
	return err
}

// Normalize scales values to length 1, and reports whether they had any.
func Normalize(values []float32) bool {
	square := kernels.SquaredNorm(values)
	if square == 0 {
		return false
	}
	factor := 1 / math.Sqrt(square)
	for i, v := range values {
		values[i] = float32(float64(v) * factor)
	}
	return true
}
