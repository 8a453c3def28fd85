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
	return NewSummarizer(set, corpus, components.Rows).OfTokens(z, components)
}

// OfTokens adds each token's topic z, and returns the summary.
func (s Summarizer) OfTokens(z []uint16, components *data.Dense) models.Summary {
	corpus, counts := s.corpus, make([]int32, components.Rows)
	for d := range corpus.Docs() {
		topics := z[corpus.Offsets[d]:corpus.Offsets[d+1]]
		for _, k := range topics {
			counts[k&^kernels.Repeat]++
		}
		for _, k := range topics {
			k &^= kernels.Repeat
			if n := float32(counts[k]); n > 0 {
				s.add(d, int(k), n)
				counts[k] = 0
			}
		}
	}
	return s.Summary(components)
}

// Summarizer describes a training set from its documents' counts in the topics.
type Summarizer struct {
	parts  *models.Summarizer
	corpus *data.Corpus
}

// NewSummarizer starts a summary of set, whose tokens are corpus.
func NewSummarizer(set *data.Set, corpus *data.Corpus, topics int) Summarizer {
	return Summarizer{models.NewSummarizer(set, topics), corpus}
}

// SetPeriods is that of models.Summarizer.
func (s Summarizer) SetPeriods(names []string) { s.parts.SetPeriods(names) }

func (s Summarizer) add(doc, topic int, n float32) {
	length := float32(len(s.corpus.Doc(doc)))
	s.parts.Add(models.Part{Row: doc, Component: topic, Amount: float64(n), Weight: n / length, Rank: n / (length + shortDoc)})
}

// AddCounts records a document's expected tokens in each topic.
func (s Summarizer) AddCounts(doc int, counts []float32) {
	const negligible = 1e-4
	for k, n := range counts {
		if n > negligible {
			s.add(doc, k, n)
		}
	}
}

// Summary returns the summary, without facts.
func (s Summarizer) Summary(components *data.Dense) models.Summary {
	summary := s.parts.Summary()
	summary.Component, summary.Words, summary.Tokens = "topic", true, int64(len(s.corpus.Words))
	summary.Coherence = eval.Coherence(components, s.corpus)
	return summary
}
