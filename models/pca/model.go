package pca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/scaling"
)

// Model is a fitted PCA or LSA. Components holds orthonormal directions, in
// order of their singular values, each with its largest loading positive.
type Model struct {
	*models.Fitted
	SingularValues []float64
	// Variances are those of the training rows' scores; for an LSA, their mean squares.
	Variances []float64
	space     *space
	// usual is the training rows' mean score, which is 0 for a PCA.
	usual []float32
}

// Load opens a file that models.Save wrote, of a PCA or an LSA.
func Load(path string) (*Model, error) {
	model, err := models.Load(path, Spec, LSASpec)
	m, _ := model.(*Model)
	return m, err
}

// Predict gives each row's scores as its weights, and the component on which it is
// farthest above the training rows' mean. A row whose scores are all 0 has none.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.TokenTopics {
		return nil, models.ErrNoTokenTopics
	}
	_, scores, err := m.project(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	best := models.LeadingScores(scores, m.usual)
	if m.Summary.Words { // Centring gives an empty document scores, which say nothing of it.
		for r, tokens := range models.Lengths(set) {
			if tokens == 0 {
				best[r] = -1
			}
		}
	}
	return &models.Prediction{Best: best, Weights: scores}, nil
}

// project returns set's weighted rows and their scores.
func (m *Model) project(ctx context.Context, backend kernels.Backend, set *data.Set) (p kernels.Points, scores *data.Dense, err error) {
	if err := errors.Join(ctx.Err(), m.CheckColumns(set)); err != nil || set.Rows() == 0 {
		return p, data.NewDense(0, m.Size()), err
	}
	if p, err = layOut(set, m.space.Weighting); err == nil {
		p, err = m.space.weigh(p, set)
	}
	if err == nil {
		scores, err = kernels.Product(backend, m.space.matrix(p), m.Components.Transposed())
	}
	if err != nil {
		return p, nil, err
	}
	offsets := m.scoresOf(m.space.centre())
	for r := range scores.Rows {
		row := scores.Row(r)
		for k, offset := range offsets {
			if row[k] -= offset; !(math.Abs(float64(row[k])) <= math.MaxFloat32) {
				return p, nil, fmt.Errorf("row %s has a missing value, or values too large to project", set.ID(r))
			}
		}
	}
	return p, scores, nil
}

// scoresOf returns the dot product of each component with a point.
func (m *Model) scoresOf(point []float32) []float32 {
	scores := make([]float32, m.Size())
	for k := range scores {
		scores[k] = float32(blas32.DDot(vector(point), vector(m.Components.Row(k))))
	}
	return scores
}

// Score returns the share of the rows' variance about the training mean (for an
// LSA, about 0) that the components explain, and the error left in each value.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	p, scores, err := m.project(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	if set.Rows() == 0 {
		return nil, errors.New("there are no rows to score")
	}
	moments, captured := scaling.Measure(p, kernels.HostThreads(backend)), 0.0
	for r := range scores.Rows {
		captured += p.Weight(r) * kernels.SquaredNorm(scores.Row(r))
	}
	total := floats.Sum(m.space.squares(moments))
	left := max(total-captured, 0)
	return []models.Score{
		{Name: "explained_variance", Value: 1 - left/cmp.Or(total, 1)},
		{Name: "rmse", Value: math.Sqrt(left / (cmp.Or(moments.Weight, 1) * float64(p.Cols()))), Minimize: true},
	}, nil
}

// Tables gives each component's variance, its share of the whole, and its singular value.
func (m *Model) Tables() []models.Table {
	t := models.Table{
		Name: "variances", Title: "Explained variance", Values: data.NewDense(m.Size(), 4),
		Header: []string{"component", "variance", "explained", "cumulative", "singular_value"},
	}
	sum := 0.0
	for k, explained := range m.Summary.Scree() {
		sum += explained
		t.Names = append(t.Names, strconv.Itoa(k))
		copy(t.Values.Row(k), []float32{float32(m.Variances[k]), float32(explained), float32(min(sum, 1)), float32(m.SingularValues[k])})
	}
	return []models.Table{t}
}

const (
	valuesMember    = "singular_values"
	usualMember     = "mean_scores"
	variancesMember = "explained_variance"
)

// Encode stores the space, the mean scores, the singular values and the variances.
func (m *Model) Encode(f *modelfile.File) {
	m.space.encode(f)
	modelfile.Put(f, usualMember, m.usual)
	modelfile.Put(f, valuesMember, m.SingularValues)
	modelfile.Put(f, variancesMember, m.Variances)
}

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	m := &Model{Fitted: fitted}
	if m.space, err = decodeSpace(f, m.Schema.Width); err == nil {
		m.SingularValues, err = modelfile.Get[float64](f, valuesMember, m.Size())
	}
	if err == nil {
		m.Variances, err = modelfile.Get[float64](f, variancesMember, m.Size())
	}
	if err == nil {
		m.usual, err = modelfile.Get[float32](f, usualMember, m.Size())
	}
	return models.Erase(m, err)
}
