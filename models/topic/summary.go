package topic

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

// shortDoc is the length at which a document's rank as a typical one is
// halved. Without it, one-word documents would lead every list.
const shortDoc = 20

// Summarize describes the training set from each token's topic z.
func Summarize(set *data.Set, corpus *data.Corpus, z []uint16, components *data.Dense) models.Summary {
	s := models.NewSummarizer(set, components.Rows)
	counts := make([]int32, components.Rows)
	for d := range corpus.Docs() {
		topics := z[corpus.Offsets[d]:corpus.Offsets[d+1]]
		for _, k := range topics {
			counts[k&^kernels.Repeat]++
		}
		length := float32(len(topics))
		for _, k := range topics {
			k &^= kernels.Repeat
			if n := float32(counts[k]); n > 0 {
				s.Add(models.Part{Row: d, Component: int(k), Amount: float64(n), Weight: n / length, Rank: n / (length + shortDoc)})
				counts[k] = 0
			}
		}
	}
	summary := s.Summary()
	summary.Component, summary.Words, summary.Tokens = "topic", true, int64(len(z))
	summary.Coherence = eval.Coherence(components, corpus)
	return summary
}
