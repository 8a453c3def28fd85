package trimmed

import (
	"context"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// Model is a fitted trimmed k-means. Components holds the centres.
type Model struct {
	*models.Fitted
	// Reach is the squared distance beyond which a row is an outlier.
	Reach float32
}

// Predict gives each row's nearest centre, or -1 for an outlier.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.TokenTopics {
		return nil, models.ErrNoTokenTopics
	}
	r, err := m.place(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	r.trim(m.Reach)
	return &models.Prediction{Best: r.labels}, nil
}

// Score returns the inertia, in which an outlier counts as if it lay at the reach.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	r, err := m.place(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	score := models.Score{Name: "capped_inertia", Minimize: true}
	for i, square := range r.squares {
		score.Value += r.Weight(i) * float64(min(square, m.Reach))
	}
	return []models.Score{score}, nil
}

func (m *Model) place(ctx context.Context, backend kernels.Backend, set *data.Set) (*rows, error) {
	if err := errors.Join(ctx.Err(), m.CheckColumns(set)); err != nil {
		return nil, err
	}
	r, err := open(backend, set)
	if err != nil {
		return nil, err
	}
	return r, errors.Join(r.assign(m.Components), r.run.Close())
}

// Encode stores the reach; the centres are in the common part.
func (m *Model) Encode(f *modelfile.File) { modelfile.Put(f, "reach", []float32{m.Reach}) }

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	reach, err := modelfile.Get[float32](f, "reach", 1)
	if err != nil {
		return nil, err
	}
	return &Model{Fitted: fitted, Reach: reach[0]}, nil
}

// rows is an input on a backend, with each row's centre and squared distance from it.
type rows struct {
	kernels.Points
	run     kernels.KMeansRun
	labels  []int32
	squares []float32
}

func open(backend kernels.Backend, set *data.Set) (r *rows, err error) {
	r = &rows{Points: kernels.PointsOf(set), labels: make([]int32, set.Rows()), squares: make([]float32, set.Rows())}
	r.run, err = backend.OpenKMeans(r.Points)
	return r, err
}

func (r *rows) assign(centres *data.Dense) error { return r.run.Nearest(centres, r.labels, r.squares) }

// trim takes the rows beyond reach out of their clusters, and returns the others with their inertia.
func (r *rows) trim(reach float32) (kept []int32, inertia float64) {
	for i, square := range r.squares {
		if square > reach {
			r.labels[i] = -1
		} else {
			kept, inertia = append(kept, int32(i)), inertia+r.Weight(i)*float64(square)
		}
	}
	return kept, inertia
}
