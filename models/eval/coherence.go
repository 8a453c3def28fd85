package eval

import (
	"math"
	"math/bits"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
)

// The numbers of top words that the two scores look at.
const (
	CoherenceWords = 10
	DiversityWords = 25
)

// Top returns the positions of the n largest values, largest first. Among
// equal values the earlier comes first.
func Top[T float32 | float64](values []T, n int) []int {
	n = min(n, len(values))
	top := make([]int, 0, n)
	if n == 0 {
		return top
	}
	var floor T
	for i, v := range values {
		if len(top) == n {
			if v <= floor {
				continue
			}
			top = top[:n-1]
		}
		at := len(top)
		top = append(top, i)
		for ; at > 0 && values[top[at-1]] < v; at-- {
			top[at] = top[at-1]
		}
		top[at] = i
		floor = values[top[len(top)-1]]
	}
	return top
}

// TopWords returns Top of each row of components, less the words of no weight.
func TopWords(components *data.Dense, n int) [][]int {
	top := make([][]int, components.Rows)
	parallel.For(0, len(top), func(_, k int) {
		row := components.Row(k)
		top[k] = slices.DeleteFunc(Top(row, n), func(w int) bool { return row[w] == 0 })
	})
	return top
}

// Diversity is the fraction of distinct words among all topics' top 25 (Dieng,
// Ruiz and Blei 2020). It is 1 where no two topics share one.
func Diversity(components *data.Dense) float64 {
	distinct, total := map[int]bool{}, 0
	for _, words := range TopWords(components, DiversityWords) {
		total += len(words)
		for _, w := range words {
			distinct[w] = true
		}
	}
	return float64(len(distinct)) / float64(max(total, 1))
}

// maxCoherenceDocs bounds the time and memory of Coherence.
const maxCoherenceDocs = 1 << 17

// Coherence returns each topic's normalised pointwise mutual information: the
// mean over pairs of its top ten words of
//
//	ln( p(a,b) / (p(a)·p(b)) ) / −ln p(a,b)
//
// where p counts the documents that hold the words. A pair that never occurs
// together scores −1, and a topic with no pair 0. A corpus of over 131,072
// documents is sampled evenly.
func Coherence(components *data.Dense, corpus *data.Corpus) []float64 {
	top := TopWords(components, CoherenceWords)
	docs := min(corpus.Docs(), maxCoherenceDocs)
	holders := make([][]uint64, corpus.Vocabulary) // a bit for each sampled document
	for _, words := range top {
		for _, w := range words {
			if holders[w] == nil {
				holders[w] = make([]uint64, (docs+63)/64)
			}
		}
	}
	parallel.Ranges(0, docs, 512, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			for _, w := range corpus.Doc(i * corpus.Docs() / docs) {
				if h := holders[w]; h != nil {
					h[i/64] |= 1 << (i % 64)
				}
			}
		}
	})
	scores := make([]float64, len(top))
	parallel.For(0, len(top), func(_, k int) {
		words := top[k]
		alone := make([]float64, len(words))
		for i, a := range words {
			alone[i] = overlap(holders[a], holders[a])
			for j, b := range words[:i] {
				pairs := float64(len(words) * (len(words) - 1) / 2)
				scores[k] += npmi(overlap(holders[a], holders[b]), alone[i], alone[j], float64(docs)) / pairs
			}
		}
	})
	return scores
}

// MeanCoherence returns the mean of Coherence's scores over the topics that have any words.
func MeanCoherence(scores []float64, components *data.Dense) float64 {
	sum, topics := 0.0, 0.0
	for k, score := range scores {
		if slices.ContainsFunc(components.Row(k), func(v float32) bool { return v != 0 }) {
			sum, topics = sum+score, topics+1
		}
	}
	return sum / max(topics, 1)
}

func overlap(a, b []uint64) float64 {
	n := 0
	for i := range a {
		n += bits.OnesCount64(a[i] & b[i])
	}
	return float64(n)
}

func npmi(both, a, b, docs float64) float64 {
	switch both {
	case 0:
		return -1
	case docs:
		return 1
	}
	return math.Log(both*docs/(a*b)) / -math.Log(both/docs)
}
