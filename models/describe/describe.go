// Package describe summarises any input under a fitted model, as a fit
// summarises its training data.
package describe

import (
	"context"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// Input returns the components' shares of set, overall and by its labels and
// times, which a models.Drifter bins by its own periods. It also finds the
// typical rows, except for a clustering, since a prediction does not say how
// central a row is.
func Input(ctx context.Context, backend kernels.Backend, model models.Model, set *data.Set) (models.Summary, error) {
	if _, ok := model.(topic.Sampled); ok {
		return summarizeTokens(ctx, backend, model, set)
	}
	return summarizeRows(ctx, backend, model, set)
}

// summarizeTokens counts each token's topic, as the end of a fit does.
func summarizeTokens(ctx context.Context, backend kernels.Backend, model models.Model, set *data.Set) (models.Summary, error) {
	corpus, err := set.Tokens()
	if err != nil {
		return models.Summary{}, err
	}
	topics := make([]uint16, 0, len(corpus.Words))
	_, drifts := model.(models.Drifter)
	var periods []string
	err = models.PredictSlices(ctx, backend, model, set, models.PredictOptions{TokenTopics: true}, func(_ *data.Set, p *models.Prediction) error {
		topics = append(topics, p.TokenTopics...)
		for _, column := range p.Columns {
			if drifts && column.Name == models.PeriodColumn {
				periods = append(periods, column.Texts...)
			}
		}
		return nil
	})
	if err != nil {
		return models.Summary{}, err
	}
	s := topic.NewSummarizer(set, corpus, model.Common().Size())
	if periods != nil {
		s.SetPeriods(periods)
	}
	return s.OfTokens(topics, model.Common().Components), nil
}

// summarizeRows counts each row's cluster, its signed scores, or else its positive weights.
func summarizeRows(ctx context.Context, backend kernels.Backend, model models.Model, set *data.Set) (models.Summary, error) {
	m := model.Common()
	if m.Summary.Clusters != nil {
		best, err := models.Assign(ctx, backend, model, set)
		if err != nil {
			return models.Summary{}, err
		}
		return models.SummarizeClusters(set, models.Assignment{Clusters: m.Size(), Labels: best, Words: m.Summary.Words}), nil
	}
	s, row := models.NewSummarizer(set, m.Size()), 0
	err := models.PredictSlices(ctx, backend, model, set, models.PredictOptions{}, func(_ *data.Set, p *models.Prediction) error {
		for r, best := range p.Best {
			switch {
			case best < 0:
			case p.Weights == nil:
				s.Add(models.Part{Row: row + r, Component: int(best), Amount: 1, Weight: 1})
			case m.Summary.Signed():
				s.AddScores(row+r, p.Weights.Row(r))
			default:
				addWeights(s, row+r, p.Weights.Row(r))
			}
		}
		row += len(p.Best)
		return nil
	})
	return s.Summary(), err
}

func addWeights(s *models.Summarizer, row int, weights []float32) {
	var total float32
	for _, w := range weights {
		total += max(w, 0)
	}
	for k, w := range weights {
		if w > 0 {
			s.Add(models.Part{Row: row, Component: k, Amount: float64(w), Weight: w / total, Rank: w})
		}
	}
}
