package hierarchical

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/space"
)

// A split is the best of up to splitStarts runs of k-means, fewer as the input's
// values pass quickValues, each of up to splitIterations.
const splitStarts, quickValues, splitIterations = 5, 1 << 22, 100

// bisector splits the highest of its groups in two. Split i leaves the rows of
// its first centre in group a, and makes the others group b = i+1.
type bisector struct {
	*input
	cfg    *Config
	starts int

	groups  [][]int32
	heights []float64
	splits  []join
	// centres has two rows for each split.
	centres []float32
}

func newBisector(ctx context.Context, in *input, cfg *Config) (*bisector, error) {
	b := &bisector{input: in, cfg: cfg, groups: [][]int32{in.rows}}
	b.starts = min(max(quickValues/max(space.Entries(in.set), 1), 1), splitStarts)
	err := withRows(in.Points, in.rows, func(points kernels.Points) error {
		c, err := b.kMeans(ctx, points, 1, random.New(0, "bisect"))
		if err == nil {
			b.heights = []float64{b.height(c.Inertia)}
			c.Release()
		}
		return err
	})
	if err != nil || cfg.Earlier == nil {
		return b, err
	}
	return b, b.replay(cfg.Earlier.splits())
}

// withRows lends use a copy of some ascending rows of points.
func withRows(points kernels.Points, rows []int32, use func(kernels.Points) error) error {
	if len(rows) == points.Rows() {
		return use(points)
	}
	picked, err := space.Pick(points, rows)
	if err != nil {
		return err
	}
	defer picked.Dense.Release()
	return use(picked)
}

func (b *bisector) kMeans(ctx context.Context, points kernels.Points, k int, key random.Key) (*kmeans.Clustering, error) {
	if b.space.Distance == space.Cosine {
		return kmeans.ClusterDirections(ctx, b.backend, points, k, key, splitIterations)
	}
	return kmeans.Cluster(ctx, b.backend, points, k, key, splitIterations)
}

func (b *bisector) height(inertia float64) float64 { return b.space.Unit * math.Sqrt(2*inertia) }

func (b *bisector) progress() float64 {
	switch highest := slices.Max(b.heights); {
	case highest <= b.cfg.Height:
		return 1
	case b.cfg.Height == 0:
		return float64(len(b.groups)) / float64(b.cfg.Clusters)
	case len(b.splits) == 0:
		return 0
	default: // The work goes by levels, and each lowers the heights by about one factor.
		return min(math.Log(b.splits[0].height/highest)/math.Log(b.splits[0].height/b.cfg.Height), 0.99)
	}
}

func (b *bisector) advance(ctx context.Context) error {
	if err := checkClusters(len(b.groups)+1, b.Cols()); err != nil {
		return err
	}
	g := slices.Index(b.heights, slices.Max(b.heights))
	return withRows(b.Points, b.groups[g], func(points kernels.Points) error {
		best := &kmeans.Clustering{Inertia: math.Inf(1)}
		defer func() { best.Release() }()
		for start := range b.starts {
			c, err := b.kMeans(ctx, points, min(2, points.Rows()), random.New(b.cfg.Seed, "bisect").At(int64(len(b.splits))).At(int64(start)))
			if err != nil {
				return err
			}
			if c.Inertia < best.Inertia && c.Centres.Rows == 2 {
				best, c = c, best
			}
			c.Release()
		}
		if best.Centres == nil { // The rows differ by no more than rounding.
			b.heights[g] = 0
		} else {
			b.split(g, best)
		}
		return nil
	})
}

// split divides a group as c does.
func (b *bisector) split(g int, c *kmeans.Clustering) {
	var inertia [2]float64
	for i, r := range b.groups[g] {
		inertia[c.Labels[i]] += b.Weight(int(r)) * float64(c.Distances[i])
	}
	sides, was := sidesOf(b.groups[g], c.Labels), b.heights[g]
	b.splits, b.centres = append(b.splits, join{int32(g), int32(len(b.groups)), was}), append(b.centres, c.Centres.Values...)
	b.groups[g], b.heights[g] = sides[0], min(b.height(inertia[0]), was)
	b.groups, b.heights = append(b.groups, sides[1]), append(b.heights, min(b.height(inertia[1]), was))
}

// sidesOf parts rows by their labels, which are 0 or 1.
func sidesOf(rows, labels []int32) [2][]int32 {
	second := 0
	for _, side := range labels {
		second += int(side)
	}
	sides := [2][]int32{make([]int32, 0, len(rows)-second), make([]int32, 0, second)}
	for i, side := range labels {
		sides[side] = append(sides[side], rows[i])
	}
	return sides
}

// divide gives each of some rows the nearer of split i's centres.
func divide(backend kernels.Backend, points kernels.Points, rows []int32, centres []float32, i int) (c *kmeans.Clustering, err error) {
	size := 2 * points.Cols()
	c = &kmeans.Clustering{Centres: &data.Dense{Rows: 2, Cols: points.Cols(), Values: centres[i*size:][:size]}}
	if c.Labels, c.Distances, err = models.NewLabels(len(rows)); err != nil {
		return c, err
	}
	return c, withRows(points, rows, func(points kernels.Points) error {
		run, err := backend.OpenKMeans(points)
		if err != nil {
			return err
		}
		return errors.Join(run.Nearest(c.Centres, c.Labels, c.Distances), run.Close())
	})
}

// replay makes splits that are already known, as far as the cut.
func (b *bisector) replay(splits []join, centres []float32) error {
	for i := len(b.splits); i < len(splits) && b.progress() < 1; i++ {
		g := int(splits[i].a)
		if g >= len(b.groups) {
			return errDamaged
		}
		c, err := divide(b.backend, b.Points, b.groups[g], centres, i)
		if err == nil {
			b.heights[g] = splits[i].height
			b.split(g, c)
		}
		if c.Release(); err != nil {
			return err
		}
	}
	return nil
}

const splitCentresMember = "split_centres"

func (b *bisector) save(f *modelfile.File) {
	putJoins(f, b.splits)
	modelfile.Put(f, splitCentresMember, b.centres)
}

func (b *bisector) restore(f *modelfile.File) error {
	splits, err := getJoins(f, len(b.rows))
	if err != nil {
		return err
	}
	centres, err := modelfile.Get[float32](f, splitCentresMember, 2*len(splits)*b.Cols())
	if err != nil {
		return err
	}
	return b.replay(splits, centres)
}

func (*bisector) close() error { return nil }

// finish makes each group a leaf, with the number of its cluster.
func (b *bisector) finish(m *Model, labels []int32) error {
	joins := slices.Clone(b.splits)
	slices.Reverse(joins)
	m.tree, m.splitCentres, m.clusters = newTree(joins), b.centres, len(b.groups)
	numbers := m.tree.cut(m.clusters)[:m.clusters]
	for i := range m.tree {
		for _, node := range []*int32{&m.tree[i].left, &m.tree[i].right} {
			if int(*node) < len(numbers) {
				*node = numbers[*node]
			}
		}
	}
	for g, rows := range b.groups {
		for _, r := range rows {
			labels[r] = numbers[g]
		}
	}
	return nil
}

// splits returns a bisected tree as its bisector held it.
func (m *Model) splits() (splits []join, centres []float32) {
	groups := make([]int32, m.tree.root()+1)
	for i, f := range slices.Backward(m.tree) {
		g := groups[m.tree.leaves()+i]
		groups[f.left], groups[f.right] = g, int32(len(splits)+1)
		splits = append(splits, join{g, groups[f.right], f.height})
	}
	return splits, m.splitCentres
}

// descend labels the points by taking each down a bisected tree.
func (m *Model) descend(ctx context.Context, backend kernels.Backend, points kernels.Points) ([]int32, error) {
	labels, at := make([]int32, points.Rows()), make([][]int32, m.tree.root()+1)
	at[m.tree.root()] = newSets(points.Rows())
	for node := m.tree.root(); node >= 0; node-- {
		rows := at[node]
		at[node] = nil
		f, isFork := m.tree.fork(node)
		if !isFork || len(rows) == 0 {
			for _, r := range rows {
				labels[r] = node
			}
			continue
		}
		c, err := divide(backend, points, rows, m.splitCentres, int(m.tree.root()-node))
		if err = errors.Join(err, ctx.Err()); err == nil {
			sides := sidesOf(rows, c.Labels)
			at[f.left], at[f.right] = sides[0], sides[1]
		}
		if c.Release(); err != nil {
			return nil, err
		}
	}
	return labels, nil
}
