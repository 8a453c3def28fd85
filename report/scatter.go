package report

import (
	"context"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// scatter is a factorisation's scores for some of the input's Rows rows.
type scatter struct {
	// Scores has a list for each component.
	Scores []rounded `json:"scores"`
	IDs    []string  `json:"ids"`
	Labels []string  `json:"labels,omitempty"`
	Rows   int       `json:"rows"`
}

// newScatter returns nil for a model with one component, or with no scores.
func newScatter(ctx context.Context, backend kernels.Backend, model models.Model, set *data.Set) (*scatter, error) {
	const maxRows, maxScores = 2000, 200_000
	size := model.Common().Size()
	sample := set.Pick(spread(set.Rows(), min(maxRows, maxScores/size)))
	p, err := model.Predict(ctx, backend, sample, models.PredictOptions{})
	if err != nil || p.Weights == nil || size == 1 {
		return nil, err
	}
	s, scores := &scatter{Rows: set.Rows()}, p.Weights.Transposed()
	for k := range size {
		s.Scores = append(s.Scores, scores.Row(k))
	}
	for _, id := range sample.IDs {
		s.IDs = append(s.IDs, plain.Line(id, maxName))
	}
	for _, label := range sample.Labels {
		s.Labels = append(s.Labels, plain.Line(label, maxName))
	}
	return s, nil
}
