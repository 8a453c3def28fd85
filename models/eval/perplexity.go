// Package eval scores models: perplexity by document completion, coherence and
// diversity of topics, and agreement with labels.
package eval

import (
	"errors"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
)

// Completer looks at the observed halves of some documents, and returns the
// probability that a further token of a given one is a given word. That
// function is called concurrently.
type Completer func(observed *data.Corpus) (func(doc int, word uint32) float64, error)

// ErrNothingToScore is Perplexity's error for documents that are all too short.
var ErrNothingToScore = errors.New("no document has two words that the model knows, so there is nothing to score")

// Perplexity scores a model by document completion. Each document is cut by
// Split; the model sees one half and is scored on the other:
//
//	exp( −Σ ln p(word | observed half) / scored tokens )
//
// A uniform model scores the size of the vocabulary. The model is shown batch
// documents at a time.
func Perplexity(corpus *data.Corpus, batch int, complete Completer) (float64, error) {
	logSum, tokens := 0.0, 0
	for lo := 0; lo < corpus.Docs(); lo += batch {
		observed, scored := Split(corpus.Slice(lo, min(lo+batch, corpus.Docs())))
		probability, err := complete(observed)
		if err != nil {
			return 0, err
		}
		sums := make([]float64, scored.Docs())
		parallel.Ranges(0, len(sums), 64, func(_, lo, hi int) {
			for d := lo; d < hi; d++ {
				for _, w := range scored.Doc(d) {
					sums[d] += math.Log(probability(d, w))
				}
			}
		})
		for _, sum := range sums {
			logSum += sum
		}
		tokens += len(scored.Words)
	}
	if tokens == 0 {
		return 0, ErrNothingToScore
	}
	return math.Exp(-logSum / float64(tokens)), nil
}

// Split deals each document's tokens at random into an observed and a scored
// half; an odd token is observed. The deal depends on the document's bag of
// words alone, so every model is scored on the same tokens.
func Split(corpus *data.Corpus) (observed, scored *data.Corpus) {
	observed, scored = data.NewCorpus(corpus.Vocabulary), data.NewCorpus(corpus.Vocabulary)
	base := random.New(0, "document completion")
	var words []uint32
	for d := range corpus.Docs() {
		words = append(words[:0], corpus.Doc(d)...)
		slices.Sort(words)
		key, half := base.Of(words), len(words)/2
		for i := range half {
			j := i + key.At(int64(i)).Below(len(words)-i)
			words[i], words[j] = words[j], words[i]
		}
		scored.Append(words[:half])
		observed.Append(words[half:])
	}
	return observed, scored
}
