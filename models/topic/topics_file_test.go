package topic

import (
	"slices"
	"testing"

	"github.com/gpufit/gpufit/kernels"
)

func TestProbabilitiesAreTheSameInBandsOfTopics(t *testing.T) {
	const topics, words = 5, bandCells / 2
	counts := kernels.NoCounts(words, topics)
	for w := range words {
		for k := w % 3; k < topics; k += 1 + w%4 {
			counts.Topic, counts.Count = append(counts.Topic, uint16(k)), append(counts.Count, int64(1+w%7+k))
		}
		counts.Offsets[w+1] = int64(len(counts.Topic))
	}
	fitted := &Topics{InferenceSpec: kernels.InferenceSpec{Counts: counts, Samples: 1, Priors: kernels.Priors{Doc: make([]float32, topics), Word: 0.1}}}
	if !slices.Equal(fitted.probabilitiesIn(make([]float32, topics*words)).Values, fitted.Probabilities().Values) {
		t.Error("the probabilities differ")
	}
}
