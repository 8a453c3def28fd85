package models

import (
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// EffectCoverage is the probability of an Effect's intervals.
const EffectCoverage = 0.95

// Effect is how a row's expected share of each component changes when one
// covariate goes from Reference to Value, averaged over the other covariates.
type Effect struct {
	Covariate string `json:"covariate"`
	Value     string `json:"value"`
	Reference string `json:"reference"`
	// Rows counts the training rows with that category, or with any number.
	Rows int `json:"rows"`
	// Base is each component's expected share at Reference, Change is what Value
	// adds to it, and Low and High bound Change.
	Base   []float32 `json:"base"`
	Change []float32 `json:"change"`
	Low    []float32 `json:"low"`
	High   []float32 `json:"high"`
}

// Name says what is compared.
func (e Effect) Name() string { return fmt.Sprintf("%s: %s vs %s", e.Covariate, e.Value, e.Reference) }

func (e Effect) fits(components int) bool {
	return len(e.Base) == components && len(e.Change) == components && len(e.Low) == components && len(e.High) == components
}

// addCovariates makes up a category and a number that each say something of a row's label.
func addCovariates(set *data.Set, key random.Key) {
	if set.Covariates != nil {
		return
	}
	names := []string{"north", "east", "south", "west", "centre"}
	regions, scores := make([]string, set.Rows()), make([]float32, set.Rows())
	r, places := key.Rand(), map[string]int{}
	for row, label := range set.Labels {
		if _, seen := places[label]; !seen {
			places[label] = len(places)
		}
		if regions[row] = names[places[label]%len(names)]; r.IntN(2) == 0 {
			regions[row] = names[r.IntN(len(names))]
		}
		scores[row] = float32(places[label]%2) + float32(r.NormFloat64())
	}
	set.Covariates = []data.Covariate{{Name: "region", Categories: regions}, {Name: "score", Numbers: scores}}
}
