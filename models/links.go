package models

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// Linker is a model of linked documents. Where PredictOptions.Top is n, its Predict
// suggests links to training documents, in the columns "link_1", "score_1", ... "score_n".
type Linker interface {
	// Documents returns the ids of the training documents.
	Documents() []string
}

// MaxSuggestions is the most links that are suggested for one document.
const MaxSuggestions = 100

// addLinks joins each row to two earlier ones, nine times in ten with its label.
func addLinks(set *data.Set, key random.Key) {
	if set.Links != nil {
		return
	}
	var from, to []string
	earlier, r := map[string][]int{}, key.Rand()
	for row, label := range set.Labels {
		for range min(row, 2) {
			other := r.IntN(row)
			if like := earlier[label]; like != nil && r.IntN(10) > 0 {
				other = like[r.IntN(len(like))]
			}
			from, to = append(from, set.ID(row)), append(to, set.ID(other))
		}
		earlier[label] = append(earlier[label], row)
	}
	set.Links = data.NewLinks(from, to, nil)
}
