package kmeans

import (
	"context"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/space"
)

// Model is a fitted k-means. Components holds the centres, in the input's own
// units, or of length 1 under cosine distance.
type Model struct {
	*models.Fitted
	space   *space.Space
	centres *data.Dense // in the space
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// Predict gives each row's nearest centre, and in the column "distance" how far
// that is: the Euclidean distance, or 1 − cosine. Under cosine distance an empty
// row has the cluster -1.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.TokenTopics {
		return nil, models.ErrNoTokenTopics
	}
	rows, c, err := m.assign(ctx, backend, set)
	defer rows.Release(set)
	if err != nil {
		return nil, err
	}
	distances := make([]float64, len(c.Distances))
	for r, square := range c.Distances {
		distances[r] = m.space.Length(float64(square))
	}
	return &models.Prediction{Best: c.Labels, Columns: []models.Column{{Name: "distance", Values: distances}}}, nil
}

// Score returns the inertia and, where the rows fall in two clusters or more,
// the mean silhouette of a sample of them.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	rows, c, err := m.assign(ctx, backend, set)
	defer rows.Release(set)
	if err != nil {
		return nil, err
	}
	defer c.Release()
	scores := []models.Score{{Name: "inertia", Value: c.Inertia * m.space.Unit * m.space.Unit, Minimize: true}}
	if value, ok := m.space.Silhouette(rows.Points, c.Labels, m.Size(), kernels.HostThreads(backend)); ok {
		scores = append(scores, models.Score{Name: "silhouette", Value: value})
	}
	return scores, nil
}

func (m *Model) assign(ctx context.Context, backend kernels.Backend, set *data.Set) (rows space.Placed, c *Clustering, err error) {
	if err := errors.Join(ctx.Err(), m.CheckColumns(set)); err != nil {
		return rows, nil, err
	}
	c = &Clustering{Centres: m.centres}
	if set.Rows() == 0 {
		return rows, c, nil
	}
	if rows, err = m.space.Place(set); err != nil {
		return rows, nil, err
	}
	l := &lloyd{points: rows.Points}
	if l.run, err = backend.OpenKMeans(rows.Points); err != nil {
		return rows, nil, err
	}
	defer func() { err = errors.Join(err, l.run.Close()) }()
	if c.Inertia, err = l.measure(m.centres); err != nil {
		return rows, nil, err
	}
	c.Labels, c.Distances = l.labels, l.distances
	rows.Unassign(c.Labels, c.Distances)
	return rows, c, nil
}

// Encode stores the space and, where it scales the columns, the centres in it.
func (m *Model) Encode(f *modelfile.File) {
	m.space.Encode(f)
	if m.space.Scaling != nil {
		modelfile.PutDense(f, centresMember, m.centres)
	}
}

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	m := &Model{Fitted: fitted, centres: fitted.Components}
	if m.space, err = space.Decode(f, m.Schema.Width); err == nil && m.space.Scaling != nil {
		m.centres, err = getCentres(f, centresMember, m.Size(), m.Schema.Width)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}
