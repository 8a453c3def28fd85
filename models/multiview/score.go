package multiview

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

// Score returns the perplexity, and the views' mean NPMI on set and diversity.
// Then come, for each view that some document has beside another,
// VIEW_hidden_perplexity, which is that of its tokens given the other views
// alone, and VIEW_frequency_perplexity, that of the same tokens under the
// view's word frequencies in training.
//
// The first perplexity is over all the views' words, as another model's would
// be: a token's probability is that within its view, times the view's share of
// the training tokens.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	corpus, err := m.tokens(set)
	if err != nil {
		return nil, err
	}
	frequencies := m.frequencies()
	perplexity, err := m.perplexity(ctx, backend, corpus, frequencies)
	if err != nil {
		return nil, err
	}
	_, npmi, diversity := m.wordScores(corpus)
	scores := []models.Score{{Name: "perplexity", Value: perplexity, Minimize: true}, {Name: "npmi", Value: npmi}, {Name: "diversity", Value: diversity}}
	for _, v := range m.views {
		hidden, err := m.scoreHidden(ctx, backend, corpus, v, frequencies)
		if err != nil {
			return nil, err
		}
		scores = append(scores, hidden...)
	}
	return scores, nil
}

// frequencies returns each word's count in training, plus one.
func (m *Model) frequencies() []float64 {
	out := make([]float64, m.Schema.Width)
	for w := range out {
		_, counts := m.Topics.Counts.Row(w)
		for _, n := range counts {
			out[w] += float64(n)
		}
		out[w] = out[w]/float64(m.Topics.Samples) + 1
	}
	return out
}

// batchDocs bounds the mixtures that are held at once.
func (m *Model) batchDocs() int { return min(1<<16, 1<<24/m.Size()) }

func (m *Model) perplexity(ctx context.Context, backend kernels.Backend, corpus *data.Corpus, frequencies []float64) (float64, error) {
	shares, total := make([]float64, len(frequencies)), floats.Sum(frequencies)
	for _, v := range m.views {
		floats.AddConst(floats.Sum(frequencies[v.lo:v.hi])/total, shares[v.lo:v.hi])
	}
	return eval.Perplexity(corpus, m.batchDocs(), func(observed *data.Corpus) (func(int, uint32) float64, error) {
		mixtures, err := m.Topics.Infer(ctx, backend, observed, 0, nil)
		if err != nil {
			return nil, err
		}
		within := m.Topics.WordProbability(mixtures)
		return func(doc int, word uint32) float64 { return shares[word] * within(doc, word) }, nil
	})
}

// scoreHidden scores a view in the documents that have both it and another.
func (m *Model) scoreHidden(ctx context.Context, backend kernels.Backend, corpus *data.Corpus, v view, frequencies []float64) ([]models.Score, error) {
	var byModel, byFrequency, tokens float64
	total := floats.Sum(frequencies[v.lo:v.hi])
	for lo := 0; lo < corpus.Docs(); lo += m.batchDocs() {
		docs := corpus.Slice(lo, min(lo+m.batchDocs(), corpus.Docs()))
		shown, hidden := v.hide(docs), keep(docs, v.has)
		mixtures, err := m.Topics.Infer(ctx, backend, shown, 0, nil)
		if err != nil {
			return nil, err
		}
		probability, sums := m.Topics.WordProbability(mixtures), make([][3]float64, docs.Docs())
		if err := eachDoc(ctx, len(sums), func(d int) {
			if len(shown.Doc(d)) == 0 {
				return
			}
			for _, w := range hidden.Doc(d) {
				sums[d] = [3]float64{sums[d][0] + math.Log(probability(d, w)), sums[d][1] + math.Log(frequencies[w]/total), sums[d][2] + 1}
			}
		}); err != nil {
			return nil, err
		}
		for _, sum := range sums {
			byModel, byFrequency, tokens = byModel+sum[0], byFrequency+sum[1], tokens+sum[2]
		}
	}
	if tokens == 0 {
		return nil, nil
	}
	return []models.Score{
		{Name: v.name + "_hidden_perplexity", Value: math.Exp(-byModel / tokens), Minimize: true},
		{Name: v.name + "_frequency_perplexity", Value: math.Exp(-byFrequency / tokens), Minimize: true},
	}, nil
}

// wordScores returns each topic's coherence, their mean and the diversity. Each
// is taken within a view, and averaged over the views by their tokens in the corpus.
func (m *Model) wordScores(corpus *data.Corpus) (coherence []float64, npmi, diversity float64) {
	coherence = make([]float64, m.Size())
	for i, v := range m.views {
		own := v.only(corpus)
		if len(own.Words) == 0 {
			continue
		}
		components, share := m.View(i).Components, float64(len(own.Words))/float64(len(corpus.Words))
		floats.AddScaled(coherence, share, eval.Coherence(components, own))
		diversity += share * eval.Diversity(components)
	}
	return coherence, eval.MeanCoherence(coherence, m.Components), diversity
}
