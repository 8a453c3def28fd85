package selection

import (
	"context"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

const stabilityWords = 20

// signature stands for each of a model's components by a set: its top words or,
// where it has no words, the held-out rows that it leads. Empty sets are left out.
type signature [][]int

func signatureOf(ctx context.Context, backend kernels.Backend, model models.Model, held *data.Set) (signature, error) {
	m := model.Common()
	sets := make([][]int, m.Size())
	if m.Summary.Words {
		top := m.TopWords(stabilityWords, models.Probable)
		if m.Summary.Signed() {
			top = m.TopLoadings(stabilityWords)
		}
		for k, words := range top {
			for _, w := range words {
				sets[k] = append(sets[k], w.Column)
			}
		}
	} else {
		best, err := models.Assign(ctx, backend, model, held)
		if err != nil {
			return nil, err
		}
		for r, k := range best {
			if k >= 0 {
				sets[k] = append(sets[k], r)
			}
		}
	}
	var sign signature
	for _, set := range sets {
		if set != nil {
			sign = append(sign, set)
		}
	}
	return sign, nil
}

// stability returns each fit's mean agreement with the others, or nil for one fit.
func stability(fits []signature) []float64 {
	if len(fits) < 2 {
		return nil
	}
	means := make([]float64, len(fits))
	for i, a := range fits {
		for j, b := range fits[:i] {
			part := agreement(a, b) / float64(len(fits)-1)
			means[i], means[j] = means[i]+part, means[j]+part
		}
	}
	return means
}

// agreement is the mean Jaccard index of two fits' components, under the best
// one-to-one matching. A component with no partner scores 0.
func agreement(a, b signature) float64 {
	holders := map[int][]int{}
	for k, set := range b {
		for _, item := range set {
			holders[item] = append(holders[item], k)
		}
	}
	pairs, shared := make([][]eval.Edge, len(a)), make([]int, len(b))
	for k, set := range a {
		clear(shared)
		for _, item := range set {
			for _, other := range holders[item] {
				shared[other]++
			}
		}
		for other, n := range shared {
			if n > 0 {
				pairs[k] = append(pairs[k], eval.Edge{Column: other, Gain: float64(n) / float64(len(set)+len(b[other])-n)})
			}
		}
	}
	_, total := eval.Match(pairs, len(b))
	return total / float64(max(len(a), len(b), 1))
}
