package report

import (
	"context"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// maxPoints is the most rows drawn on a clustering's plane.
const maxPoints = 5000

// view is a model with what an input adds to it.
type view struct {
	*models.Fitted
	// input is nil where there is none. training says that it is what the model
	// was fitted to, and seen is its own summary, where one was needed.
	input    *data.Set
	training bool
	seen     models.Summary
	// sample is the rows to draw, and sampleBest their clusters.
	sample     []int
	sampleBest []int32
}

func (v *view) apply(ctx context.Context, backend kernels.Backend, model models.Model, set *data.Set) (err error) {
	if err := v.CheckInput(set); err != nil {
		return err
	}
	v.input, v.training = set, set.Hash() == v.InputHash && set.Rows() == v.Summary.Rows
	if v.Summary.Clusters != nil {
		v.sample = spread(set.Rows(), maxPoints)
		if v.sampleBest, err = models.Assign(ctx, backend, model, set.Pick(v.sample)); err != nil {
			return err
		}
	}
	if set.Labels == nil && set.Times == nil && !v.ownTypical() {
		return nil
	}
	if _, ok := model.(topic.Sampled); ok {
		v.seen, err = summarizeTokens(ctx, backend, model, set)
	} else {
		v.seen, err = summarizeRows(ctx, backend, model, set)
	}
	return err
}

// ownTypical reports whether the typical rows are found anew in the input. A
// cluster's are not, since a prediction does not say how central a row is.
func (v *view) ownTypical() bool { return v.input != nil && !v.training && v.Summary.Clusters == nil }

// spread picks up to limit of n rows: one at random from each of equal runs.
func spread(n, limit int) []int {
	rows, key := make([]int, min(n, limit)), random.New(0, "report points")
	for i := range rows {
		lo, hi := i*n/len(rows), (i+1)*n/len(rows)
		rows[i] = lo + key.At(int64(i)).Below(hi-lo)
	}
	return rows
}

// summarizeTokens counts each token's topic, as the end of a fit does.
func summarizeTokens(ctx context.Context, backend kernels.Backend, model models.Model, set *data.Set) (models.Summary, error) {
	corpus, err := set.Tokens()
	if err != nil {
		return models.Summary{}, err
	}
	topics := make([]uint16, 0, len(corpus.Words))
	err = models.PredictSlices(ctx, backend, model, set, models.PredictOptions{TokenTopics: true}, func(_ *data.Set, p *models.Prediction) error {
		topics = append(topics, p.TokenTopics...)
		return nil
	})
	if err != nil {
		return models.Summary{}, err
	}
	return topic.Summarize(set, corpus, topics, model.Common().Components), nil
}

// summarizeRows counts each row's cluster, or else its positive weights.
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
			if best >= 0 && p.Weights == nil {
				s.Add(models.Part{Row: row + r, Component: int(best), Amount: 1, Weight: 1})
			} else if best >= 0 {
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

// grouping prefers the input's groups to the model's. It is nil without either.
func (v *view) grouping(fromInput, fromModel []models.Group) *grouping {
	groups := fromModel
	if len(fromInput) > 0 {
		groups = fromInput
	}
	g := &grouping{FromInput: len(fromInput) > 0}
	for _, source := range groups {
		// A group whose rows are all empty has no shares, which is not shares of 0.
		if slices.Max(source.Shares) > 0 {
			g.Groups = append(g.Groups, group{Name: source.Name, Rows: source.Rows, Shares: source.Shares})
		}
	}
	if g.Groups == nil {
		return nil
	}
	return g
}
