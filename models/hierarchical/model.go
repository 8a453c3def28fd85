package hierarchical

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/space"
)

// Model is a tree and one cut of it, whose clusters are numbered from left to
// right. Components holds their means, in the input's own units, or of length 1
// under cosine distance.
type Model struct {
	*models.Fitted
	space   *space.Space
	centres *data.Dense // in the space

	method   Method
	tree     tree
	clusters int
	// height is that of the cut, where one was asked for.
	height float64

	// After merging: the leaves' ids, and the distinct training rows.
	names  []string
	fitted *fitted
	// After bisecting: two centres for each split, from the root down.
	splitCentres []float32
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// Predict gives each row the cluster of its nearest training row or, after
// bisecting, the one that it reaches by taking the nearer centre at each split.
// So a training row gets its cluster in the cut. The column "distance" is from
// the cluster's centre: Euclidean, or 1 − cosine. Under cosine distance an empty
// row has the cluster -1.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.TokenTopics {
		return nil, models.ErrNoTokenTopics
	}
	a, err := m.assign(ctx, backend, set)
	defer a.Release(set)
	if err != nil {
		return nil, err
	}
	distances := make([]float64, len(a.squares))
	for r, square := range a.squares {
		distances[r] = m.space.Length(float64(square))
	}
	return &models.Prediction{Best: a.labels, Columns: []models.Column{{Name: "distance", Values: distances}}}, nil
}

// Score returns the inertia about the clusters' centres and, where the rows fall
// in two clusters or more, the mean silhouette of a sample of them.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	a, err := m.assign(ctx, backend, set)
	defer a.Release(set)
	if err != nil {
		return nil, err
	}
	scores := []models.Score{{Name: "inertia", Value: a.inertia, Minimize: true}}
	if value, ok := m.space.Silhouette(a.Points, a.labels, m.clusters, kernels.HostThreads(backend)); ok {
		scores = append(scores, models.Score{Name: "silhouette", Value: value})
	}
	return scores, nil
}

// assignment is rows in their clusters, with their squared distances from the centres.
type assignment struct {
	space.Placed
	labels  []int32
	squares []float32
	inertia float64
}

func (m *Model) assign(ctx context.Context, backend kernels.Backend, set *data.Set) (a assignment, err error) {
	if err := errors.Join(ctx.Err(), m.CheckColumns(set)); err != nil || set.Rows() == 0 {
		return a, err
	}
	if a.Placed, err = m.space.Place(set); err != nil {
		return a, err
	}
	if m.method == Bisect {
		a.labels, err = m.descend(ctx, backend, a.Points)
	} else {
		a.labels, err = m.fitted.label(ctx, backend, a.Points)
	}
	if err != nil {
		return a, err
	}
	a.squares = make([]float32, set.Rows())
	a.Unassign(a.labels, a.squares)
	a.inertia = m.measure(a.Points, a.labels, a.squares, kernels.HostThreads(backend))
	return a, nil
}

const centresMember, leavesMember = "centres", "leaves"

// Encode stores the space, the tree, and what places new rows in it.
func (m *Model) Encode(f *modelfile.File) {
	m.space.Encode(f)
	if m.space.Scaling != nil {
		modelfile.PutDense(f, centresMember, m.centres)
	}
	modelfile.Put(f, linkageMember, m.tree.matrix(), len(m.tree), 4)
	if m.method == Bisect {
		modelfile.Put(f, splitCentresMember, m.splitCentres, len(m.tree), 2, m.centres.Cols)
		return
	}
	f.PutJSON(leavesMember, m.names)
	m.fitted.encode(f)
}

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	var cfg Config
	if err := json.Unmarshal(fitted.Config, &cfg); err != nil {
		return nil, err
	}
	m := &Model{Fitted: fitted, centres: fitted.Components, method: cfg.Method, clusters: fitted.Size(), height: cfg.Height}
	if m.space, err = space.Decode(f, m.Schema.Width); err != nil {
		return nil, err
	}
	if m.space.Scaling != nil {
		if m.centres, err = modelfile.GetDense(f, centresMember, m.clusters, m.Schema.Width); err != nil {
			return nil, err
		}
	}
	if m.tree, err = decodeTree(f); err != nil {
		return nil, err
	}
	if !slices.Contains(methods, m.method) || m.Summary.Clusters == nil || m.clusters > m.tree.leaves() {
		return nil, errors.New("its method is unknown, or its tree does not match its clusters")
	}
	if err := errors.Join(m.centres.Validate(), m.decodeLeaves(f)); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Model) decodeLeaves(f *modelfile.File) (err error) {
	leaves := m.clusters
	if m.method == Bisect {
		m.splitCentres, err = modelfile.Get[float32](f, splitCentresMember, len(m.tree), 2, m.Schema.Width)
	} else if err = f.GetJSON(leavesMember, &m.names); err == nil {
		leaves = len(m.names)
		m.fitted, err = decodeFitted(f, m.clusters, m.Schema.Width)
	}
	if err == nil && leaves != m.tree.leaves() {
		return errors.New("its tree does not match its leaves")
	}
	return err
}
