package wasserstein

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// Model is a fitted clustering of histograms. Components holds the barycentres, each of total 1.
type Model struct {
	*models.Fitted
	ground  *ground
	centres *data.Dense // as the kernel takes them
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// Bins implements models.Binner.
func (m *Model) Bins() models.Bins {
	return models.Bins{Positions: slices.Clone(m.ground.positions), Grid: m.ground.Grid.lengths()}
}

// Predict gives each row's nearest centre, and in the column "distance" how far
// that is: the cost of transport to the power 1/Power, or under a cost matrix
// the cost itself. A row with no mass has the cluster -1 and the distance 0.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.TokenTopics {
		return nil, models.ErrNoTokenTopics
	}
	labels, costs, err := m.assign(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	for r, cost := range costs {
		costs[r] = math.Pow(cost*m.ground.unit, 1/float64(m.ground.Power))
	}
	return &models.Prediction{Best: labels, Columns: []models.Column{{Name: "distance", Values: costs}}}, nil
}

// Score returns the inertia: the weighted sum of each row's cost of transport to its centre.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	_, costs, err := m.assign(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	weights, err := weightsOf(set, num.UpTo[int](set.Rows()))
	if err != nil {
		return nil, err
	}
	return []models.Score{{Name: "inertia", Value: m.ground.inertia(costs, weights), Minimize: true}}, nil
}

// assign works in slices, so that a backend holds a bounded number of rows.
func (m *Model) assign(ctx context.Context, backend kernels.Backend, set *data.Set) (labels []int32, costs []float64, err error) {
	if err := errors.Join(ctx.Err(), m.CheckColumns(set)); err != nil {
		return nil, nil, err
	}
	const sliceValues, leastRows = 1 << 23, 256
	size := max(sliceValues/(set.Cols()+m.Size()), leastRows)
	labels, costs = slices.Repeat([]int32{-1}, set.Rows()), make([]float64, set.Rows())
	for lo := 0; lo < set.Rows() && err == nil; lo += size {
		err = m.assignSlice(ctx, backend, set.Slice(lo, min(lo+size, set.Rows())), labels[lo:], costs[lo:])
	}
	return labels, costs, err
}

func (m *Model) assignSlice(ctx context.Context, backend kernels.Backend, set *data.Set, labels []int32, costs []float64) (err error) {
	rows, numbers, err := m.ground.histograms(set)
	defer rows.Release()
	if err != nil || len(numbers) == 0 {
		return err
	}
	a, err := newAssignment(rows.Rows, m.Size())
	if err != nil {
		return err
	}
	defer a.bounds.Release()
	s, err := openSolver(backend, m.ground, rows)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.run.Close()) }()
	if err = s.setCentres(m.centres); err == nil {
		err = s.assign(ctx, a)
	}
	for i, r := range numbers {
		labels[r], costs[r] = a.labels[i], a.costs[i]
	}
	return err
}

const cumulativeMember = "cumulative"

// Encode stores the ground and, on a line, the centres' running sums.
func (m *Model) Encode(f *modelfile.File) {
	if m.ground.encode(f); m.ground.exact() {
		modelfile.PutDense(f, cumulativeMember, m.centres)
	}
}

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	m := &Model{Fitted: fitted, centres: fitted.Components}
	if m.ground, err = decodeGround(f, m.Schema.Width); err == nil && m.ground.exact() {
		m.centres, err = modelfile.GetFinite(f, cumulativeMember, m.Size(), m.Schema.Width)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}
