// Package topic holds what the Gibbs topic models share: fitted word-topic
// counts, inference and scoring with them, and the updates of Dirichlet priors.
package topic

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// Topics are fitted word-topic counts with their priors. They are safe for
// concurrent use, and their fields must not change.
type Topics struct {
	kernels.InferenceSpec
	// Burst is as in kernels.Terms. The counts of bursty topics leave out repeats.
	Burst []float32
	// Start, unless nil, takes the place of UsualTopics.
	Start []uint16

	usualOnce sync.Once
	usual     []uint16

	mu     sync.Mutex
	opened map[kernels.Backend]kernels.Inference
}

// on returns the topics on a backend, uploading them the first time. They stay
// there until Release, or until the backend is closed.
func (t *Topics) on(backend kernels.Backend) (kernels.Inference, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if inference, ok := t.opened[backend]; ok {
		return inference, nil
	}
	inference, err := backend.OpenInference(t.InferenceSpec)
	if err != nil {
		return nil, err
	}
	if t.opened == nil {
		t.opened = map[kernels.Backend]kernels.Inference{}
	}
	t.opened[backend] = inference
	return inference, nil
}

// Release frees the topics on every backend. A later use uploads them again.
func (t *Topics) Release() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, inference := range t.opened {
		err = errors.Join(err, inference.Close())
	}
	t.opened = nil
	return err
}

// scales returns a function that gives 1/(t[k] + V·β) for each topic of a
// word's group, on the scale of the counts.
func (t *Topics) scales() func(word int) []float64 {
	scaled := kernels.Priors{Doc: t.Priors.Doc, Word: t.Smoothing(), Shape: t.Priors.Shape}
	groups := scaled.Groups(t.Counts.Words())
	scales := make([][]float64, len(groups)-1)
	for g := range scales {
		totals := make([]int64, t.Counts.Topics)
		for i := t.Counts.Offsets[groups[g]]; i < t.Counts.Offsets[groups[g+1]]; i++ {
			totals[t.Counts.Topic[i]] += t.Counts.Count[i]
		}
		scales[g] = scaled.WordSums(groups[g], groups[g+1])
		for k, prior := range scales[g] {
			scales[g][k] = 1 / (float64(totals[k]) + prior)
		}
	}
	return func(word int) []float64 {
		g, _ := slices.BinarySearch(groups[1:], word+1)
		return scales[g]
	}
}

// prior returns the prior of word w in topic k, on the scale of the counts.
func (t *Topics) prior(w, k int) float64 { return float64(t.Priors.Cell(w, k) * float32(t.Samples)) }

// CheckRoom returns an error if the result of Probabilities would not fit in memory.
func CheckRoom(topics, words int) error {
	if err := memory.Check(fmt.Sprintf("%d topics × %d words", topics, words), 4*int64(topics)*int64(words)); err != nil {
		return fmt.Errorf("%w; ask for fewer topics, or keep fewer words with --max-vocab", err)
	}
	return nil
}

// reserveProbabilities is CheckRoom, except under a cap on memory: there a large
// table gets its room in a scratch file, before the fit and not after it.
func reserveProbabilities(topics, words int) ([]float32, error) {
	cells := int64(topics) * int64(words)
	if !memory.Capped() || memory.Roomy(4*cells) {
		return nil, CheckRoom(topics, words)
	}
	return memory.Bulk[float32](cells)
}

// Probabilities returns the topics × words table φ, whose rows sum to 1 over each group of words.
func (t *Topics) Probabilities() *data.Dense { return t.probabilitiesIn(nil) }

// bandCells is how many probabilities in a file are worked on at a time.
const bandCells = 1 << 19

// probabilitiesIn is Probabilities in the given space, if that is enough.
func (t *Topics) probabilitiesIn(space []float32) *data.Dense {
	scalesOf, groups := t.scales(), t.Priors.Groups(t.Counts.Words())
	phi := &data.Dense{Rows: t.Counts.Topics, Cols: t.Counts.Words()}
	phi.Values = num.Resize(space, phi.Rows*phi.Cols)
	parallel.For(0, phi.Rows, func(_, k int) {
		row := phi.Row(k)
		for g, lo := range groups[:len(groups)-1] {
			scale := scalesOf(lo)[k]
			unseen := float32(t.prior(lo, k) * scale)
			for w := lo; w < groups[g+1]; w++ {
				if t.Priors.Shape != nil {
					unseen = float32(t.prior(w, k) * scale)
				}
				row[w] = unseen
			}
		}
	})
	// A word's cells lie all over the table, so a file takes them a few topics at a time.
	band, done := phi.Rows, make([]int32, phi.Cols)
	if space != nil {
		band = max(bandCells/phi.Cols, 1)
	}
	for first := 0; first < phi.Rows; first += band {
		parallel.Ranges(0, phi.Cols, 1024, func(_, lo, hi int) {
			for w := lo; w < hi; w++ {
				scales := scalesOf(w)
				topics, counts := t.Counts.Row(w)
				for i := int(done[w]); i < len(topics) && int(topics[i]) < first+band; i++ {
					k := topics[i]
					done[w]++
					phi.Row(int(k))[w] = float32((float64(counts[i]) + t.prior(w, int(k))) * scales[k])
				}
			}
		})
	}
	return phi
}
