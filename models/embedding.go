package models

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/eval"
)

// Embedder is a model with a vector for each word. show lists nearest words,
// and export writes the vectors as text.
type Embedder interface {
	Embedding() *Embedding
}

// EmbeddingOf returns a model's word vectors, or nil where it has none.
func EmbeddingOf(model Model) *Embedding {
	if e, ok := model.(Embedder); ok {
		return e.Embedding()
	}
	return nil
}

// Embedding is a view of a model's word vectors. Words are named by their columns.
type Embedding struct {
	Schema *data.Schema
	// Vectors is words × dimensions.
	Vectors *data.Dense
	// Counts is each word's number of training tokens.
	Counts []int64
}

// Frequent returns up to n words, the most frequent first.
func (e *Embedding) Frequent(n int) []int {
	counts := make([]float64, len(e.Counts))
	for w, count := range e.Counts {
		counts[w] = float64(count)
	}
	return eval.Top(counts, n)
}

// Nearest returns up to n other words, weighted by the cosine of their vectors with
// that of word, the greatest first. A vector of zeros is near no other.
func (e *Embedding) Nearest(word, n int) []Word {
	vector := func(w int) blas32.Vector { return blas32.Vector{N: e.Vectors.Cols, Data: e.Vectors.Row(w), Inc: 1} }
	own, cosines := kernels.SquaredNorm(e.Vectors.Row(word)), slices.Repeat([]float64{math.Inf(-1)}, e.Vectors.Rows)
	for w := range cosines {
		if squares := own * kernels.SquaredNorm(e.Vectors.Row(w)); w != word && squares > 0 {
			cosines[w] = blas32.DDot(vector(word), vector(w)) / math.Sqrt(squares)
		}
	}
	nearest := []Word{}
	for _, w := range eval.Top(cosines, n) {
		if !math.IsInf(cosines[w], 0) {
			nearest = append(nearest, Word{w, e.Schema.Column(w), float32(cosines[w])})
		}
	}
	return nearest
}

// Table has a row for each of the most frequent words, named by it and its nearest ones.
func (e *Embedding) Table() Table {
	const words, neighbours = 30, 6
	frequent := e.Frequent(words)
	t := Table{
		Name: "nearest_words", Title: "Frequent words and their nearest", Values: data.NewDense(len(frequent), 2),
		Header: []string{"word: nearest", "tokens", "greatest_cosine"},
	}
	for r, w := range frequent {
		var names []string
		row := t.Values.Row(r)
		row[0] = float32(e.Counts[w])
		for _, near := range e.Nearest(w, neighbours) {
			if names = append(names, near.Word); len(names) == 1 {
				row[1] = near.Weight
			}
		}
		t.Names = append(t.Names, e.Schema.Column(w)+": "+strings.Join(names, " "))
	}
	return t
}
