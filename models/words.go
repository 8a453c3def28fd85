package models

import (
	"errors"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models/eval"
)

// Two values of relevance, for TopWords.
const (
	// Probable ranks words by their weight in the component.
	Probable = 1.0
	// Distinctive favours words that other components use less.
	Distinctive = 0.4
)

// Word is a word with its weight in one component.
type Word struct {
	Column int     `json:"-"`
	Word   string  `json:"word"`
	Weight float32 `json:"weight"`
}

// TopWords returns up to n words of each component, for a model whose
// Summary.Words is set. They are ranked by relevance (Sievert and Shirley 2014):
//
//	λ·ln φ[k,w] + (1−λ)·ln( φ[k,w] / p[w] )
//
// where λ is from 0 to 1 and p is the mean of φ, weighted by the shares. Words
// of no weight are left out.
func (m *Fitted) TopWords(n int, relevance float64) [][]Word {
	return m.rank(m.Components, n, m.discounts(relevance))
}

// rank returns the n words of each row that weigh most once discounted.
func (m *Fitted) rank(rows *data.Dense, n int, discounts []float32) [][]Word {
	top := make([][]Word, rows.Rows)
	scratch := data.NewDense(parallel.Threads(0), m.Components.Cols)
	parallel.For(scratch.Rows, len(top), func(worker, k int) {
		weights, ranks := rows.Row(k), scratch.Row(worker)
		for w, weight := range weights {
			ranks[w] = weight * discounts[w]
		}
		top[k] = []Word{}
		for _, w := range eval.Top(ranks, n) {
			if weights[w] > 0 {
				top[k] = append(top[k], Word{w, m.Schema.Column(w), weights[w]})
			}
		}
	})
	return top
}

// discounts returns p[w] to the power λ−1.
func (m *Fitted) discounts(relevance float64) []float32 {
	discounts := slices.Repeat([]float32{1}, m.Components.Cols)
	if relevance == Probable {
		return discounts
	}
	overall := make([]float64, len(discounts))
	for k, share := range m.Summary.Shares {
		for w, weight := range m.Components.Row(k) {
			overall[w] += share * float64(weight)
		}
	}
	for w, p := range overall {
		if p > 0 {
			discounts[w] = float32(math.Pow(p, relevance-1))
		}
	}
	return discounts
}

// maxExampleText is the most characters kept of a typical document.
const maxExampleText = 1000

// ErrOtherInput is the error of WithTexts for data that the model was not fitted to.
var ErrOtherInput = errors.New("the input is not the one that the model was fitted to, so it does not hold the typical documents")

// WithTexts returns a copy of m whose typical documents carry the start of
// their text. set is the training input, read with its texts kept.
func (m *Fitted) WithTexts(set *data.Set) (*Fitted, error) {
	if set.Texts == nil {
		return nil, errors.New("the input holds no document text")
	}
	if !set.Matches(m.InputHash) {
		return nil, ErrOtherInput
	}
	out := *m
	out.Summary.Typical = slices.Clone(m.Summary.Typical)
	for k, examples := range out.Summary.Typical {
		examples = slices.Clone(examples)
		for i, e := range examples {
			if e.Row < 0 || e.Row >= len(set.Texts) {
				return nil, ErrOtherInput
			}
			examples[i].Text = plain.Line(set.Texts[e.Row], maxExampleText)
		}
		out.Summary.Typical[k] = examples
	}
	return &out, nil
}
