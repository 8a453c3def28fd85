package hierarchical

import (
	"context"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/nearest"
	"github.com/gpufit/gpufit/models/space"
)

// slowRows distinct rows take long enough to be worth a notice.
const slowRows = 300_000

// agglomeration builds a tree whose leaves are the input's rows. Equal rows merge
// first, and then count as one heavier point.
type agglomeration struct {
	*input
	cfg *Config
	// merger is nil where the tree is an earlier model's.
	merger merger

	// distinct are the points, firsts their first leaves, and copies the other leaves' joins.
	distinct kernels.Points
	firsts   []int32
	copies   []join
}

// merger joins distinct points.
type merger interface {
	worker
	// joins returns them all, each after those of its parts that are as high.
	joins() []join
}

func newAgglomeration(in *input, cfg *Config) (*agglomeration, error) {
	a := &agglomeration{input: in, cfg: cfg}
	if err := a.findDistinct(); err != nil || cfg.Earlier != nil {
		return a, err
	}
	n := a.distinct.Rows()
	switch cfg.Method {
	case Single:
		a.merger = newSpanning(in.backend, a.distinct)
	case Ward:
		a.merger = newReciprocal(n, func(context.Context) (linkage, error) { return openWard(in.backend, a.distinct) })
	default:
		if err := checkMatrix(cfg.Method, n); err != nil {
			a.distinct.Dense.Release()
			return nil, err
		}
		a.merger = newReciprocal(n, func(ctx context.Context) (linkage, error) {
			return openMatrix(ctx, in.backend, a.distinct, cfg.Method == Complete, a.averagesRoots())
		})
	}
	if n > slowRows {
		cfg.Noticef("%s linkage takes time in proportion to the square of the %d distinct rows; --method bisect is far quicker", cfg.Method, n)
	}
	return a, nil
}

// averagesRoots reports whether the costs must be distances and not their squares.
func (a *agglomeration) averagesRoots() bool {
	return a.cfg.Method == Average && a.space.Distance == space.Euclidean
}

func (a *agglomeration) findDistinct() (err error) {
	seen, numbers := newCatalogue(a.Points), make([]int32, a.Rows())
	var rows []int32
	var weights []float64
	for leaf, r := range a.rows {
		first := seen.add(r)
		if first == r {
			numbers[r] = int32(len(rows))
			rows, weights, a.firsts = append(rows, r), append(weights, 0), append(a.firsts, int32(leaf))
		} else {
			a.copies = append(a.copies, join{a.firsts[numbers[first]], int32(leaf), 0})
		}
		weights[numbers[first]] += a.Weight(int(r))
	}
	if a.distinct, err = space.Pick(a.Points, rows); err != nil {
		return err
	}
	a.distinct.Weights = make([]float32, len(rows))
	for i, w := range weights {
		a.distinct.Weights[i] = float32(min(w, math.MaxFloat32))
	}
	return nil
}

func weightsOf(points kernels.Points) []float64 {
	weights := make([]float64, points.Rows())
	for i := range weights {
		weights[i] = points.Weight(i)
	}
	return weights
}

func (a *agglomeration) progress() float64 {
	if a.merger == nil {
		return 1
	}
	return a.merger.progress()
}

func (a *agglomeration) advance(ctx context.Context) error { return a.merger.advance(ctx) }

func (a *agglomeration) save(f *modelfile.File) {
	if a.merger != nil {
		a.merger.save(f)
	}
}

func (a *agglomeration) restore(f *modelfile.File) error {
	if a.merger == nil {
		return nil
	}
	return a.merger.restore(f)
}

func (a *agglomeration) close() error {
	if a.merger == nil {
		return nil
	}
	return a.merger.close()
}

// height converts a merger's cost to the height that SciPy gives.
func (a *agglomeration) height(cost float64) float64 {
	switch {
	case a.cfg.Method == Ward:
		return a.space.Unit * math.Sqrt(cost)
	case a.averagesRoots():
		return a.space.Unit * cost
	}
	return a.space.Length(cost)
}

func (a *agglomeration) tree() tree {
	if a.merger == nil {
		return a.cfg.Earlier.tree
	}
	joins := slices.Clone(a.copies)
	for _, j := range a.merger.joins() {
		joins = append(joins, join{a.firsts[j.a], a.firsts[j.b], a.height(j.height)})
	}
	t := newTree(joins)
	for i, f := range t {
		t[i].left, t[i].right = min(f.left, f.right), max(f.left, f.right)
	}
	return t
}

// finish cuts the tree, but never between rows that are equal.
func (a *agglomeration) finish(m *Model, labels []int32) error {
	if m.tree = a.tree(); m.tree.leaves() != len(a.rows) {
		return errDamaged
	}
	if m.clusters = m.tree.clustersAt(a.cfg.Height); a.cfg.Height == 0 {
		m.clusters = min(m.clusters, a.cfg.Clusters)
	}
	cut := m.tree.cut(m.clusters)
	m.names = make([]string, len(a.rows))
	for leaf, r := range a.rows {
		labels[r], m.names[leaf] = cut[leaf], a.set.ID(int(r))
	}
	own := make([]int32, len(a.firsts))
	for i, leaf := range a.firsts {
		own[i] = cut[leaf]
	}
	m.fitted = newFitted(nearest.New(a.distinct), own)
	return nil
}
