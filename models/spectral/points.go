package spectral

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nearest"
	"github.com/gpufit/gpufit/models/space"
	"github.com/gpufit/gpufit/models/terms"
)

// points are the distinct fitted rows, in their space.
type points struct {
	space  *space.Space
	rows   *nearest.Rows
	labels []int32
	// neighbours is the number of rows that each is linked to.
	neighbours int
}

// fitPoints partitions the graph of nearest neighbours among set's rows.
func fitPoints(t *trainer, set *data.Set) (*Model, error) {
	cfg := t.cfg
	s, placed, _, err := space.Learn(set, cfg.space(), kernels.HostThreads(t.backend))
	if err != nil {
		return nil, err
	}
	defer placed.Release(set)
	distinct, nodeOf := distinctRows(placed.Points)
	n := len(distinct.Weights)
	if n == 0 {
		return nil, errors.New("every row is empty, or has no weight")
	}
	cfg.Neighbours = cmp.Or(cfg.Neighbours, usualNeighbours(n/cfg.Clusters))
	p := &points{space: s, rows: nearest.New(distinct), neighbours: max(min(cfg.Neighbours, n-1), 1)}
	// Beside the centres: their sums, and then each neighbour's row, cost and two ends.
	if err := memory.Check(fmt.Sprintf("%d neighbours of %d rows, and %d centres", p.neighbours, n, cfg.Clusters),
		12*int64(cfg.Clusters)*int64(set.Cols())+(12+3*16)*int64(n)*int64(p.neighbours)); err != nil {
		return nil, err
	}
	if t.graph, err = p.link(t.ctx, t.backend); err != nil {
		return nil, err
	}
	t.source, t.weights = geometry{t, distinct}, distinct.Weights
	result, err := t.run(set)
	if err != nil {
		return nil, err
	}
	p.labels = t.best.labels
	a, err := p.assignment(t, set, placed, nodeOf)
	if err != nil {
		return nil, err
	}
	summary, centres := models.SummarizeClusters(set, a), means(placed.Points, a.Labels, a.Clusters)
	summary.Facts = []models.Fact{{Name: "neighbours", Text: fmt.Sprint(p.neighbours)}, {Name: "distance", Text: cfg.space().String()}}
	for k := 0; a.Cosine && k < centres.Rows; k++ {
		terms.Normalize(centres.Row(k))
	}
	placed.NoticeBlank(cfg.Noticef)
	noun := "rows"
	if n < set.Rows() {
		noun = "distinct rows"
	}
	return t.model(result, summary, s.Scaling.Restore(centres), p, noun), nil
}

// usualNeighbours is 10, or half of a small cluster.
func usualNeighbours(clusterRows int) int {
	return min(max(clusterRows/2, min(clusterRows-1, 2), 1), 10)
}

// assignment renumbers the labels, and gives them to set's rows.
func (p *points) assignment(t *trainer, set *data.Set, placed space.Placed, nodeOf []int32) (models.Assignment, error) {
	a := models.Assignment{
		Clusters: renumber(p.labels, t.k, t.weights), Labels: make([]int32, set.Rows()), Distances: make([]float32, set.Rows()),
		Words: set.Corpus != nil || t.cfg.Weighting != terms.Unweighted, Cosine: p.space.Distance == space.Cosine,
	}
	var weightless []int
	for r, node := range nodeOf {
		if node < 0 {
			if _, blank := slices.BinarySearch(placed.Blank, r); !blank {
				weightless = append(weightless, r)
			}
			continue
		}
		// The typical rows are those that most others in their clusters have as neighbours.
		a.Labels[r], a.Distances[r] = p.labels[node], float32(1/(1+t.support(int(node), p.labels, p.labels[node])))
	}
	placed.Unassign(a.Labels, a.Distances)
	if weightless == nil {
		return a, nil
	}
	placedLater, err := p.predict(t.ctx, t.backend, set.Pick(weightless), a.Clusters)
	for i := 0; err == nil && i < len(weightless); i++ {
		a.Labels[weightless[i]] = placedLater.Best[i]
	}
	return a, errors.Join(err, p.rows.Release())
}

// distinctRows returns a copy of each different row that has weight, with the total
// weight of its repeats, and for each row its number among those, or -1. Repeats would
// otherwise be each other's only neighbours.
func distinctRows(p kernels.Points) (kernels.Points, []int32) {
	var firsts []int
	var weights []float64
	nodeOf, byHash := make([]int32, p.Rows()), make(map[uint64]int32, p.Rows())
	for r := range nodeOf {
		if nodeOf[r] = -1; p.Weight(r) == 0 {
			continue
		}
		for h := hashRow(p, r); nodeOf[r] < 0; h++ {
			if node, seen := byHash[h]; !seen {
				nodeOf[r], byHash[h] = int32(len(firsts)), int32(len(firsts))
				firsts, weights = append(firsts, r), append(weights, 0)
			} else if p.SquaredDistanceTo(r, p, firsts[node]) == 0 {
				nodeOf[r] = node
			}
		}
		weights[nodeOf[r]] += p.Weight(r)
	}
	out := pick(p, firsts)
	for _, w := range weights {
		out.Weights = append(out.Weights, float32(min(w, math.MaxFloat32)))
	}
	return out, nodeOf
}

// hashRow passes over zeros, of either sign, stored or not.
func hashRow(p kernels.Points, r int) (h uint64) {
	mix := func(column int, v float32) {
		const odd = 0x9e3779b97f4a7c15
		if v != 0 {
			h = (h ^ h>>29 ^ uint64(column)<<32 ^ uint64(math.Float32bits(v))) * odd
		}
	}
	if p.Dense != nil {
		for c, v := range p.Dense.Row(r) {
			mix(c, v)
		}
		return h
	}
	index, values := p.Sparse.Row(r)
	for i, c := range index {
		mix(int(c), values[i])
	}
	return h
}

// pick copies some rows, without their weights.
func pick(p kernels.Points, rows []int) kernels.Points {
	picked := (&data.Set{Dense: p.Dense, Sparse: p.Sparse}).Pick(rows)
	return kernels.Points{Dense: picked.Dense, Sparse: picked.Sparse}
}

// halfLink is the weight of a link that one end chooses. Where both do, it is 1.
const halfLink = 0.5

// link joins each row to its neighbours.
func (p *points) link(ctx context.Context, backend kernels.Backend) (_ graph, err error) {
	n := p.rows.Points.Rows()
	run, err := backend.OpenNeighbours(p.rows.Points)
	if err != nil {
		return graph{}, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	found, err := nearest.Search(ctx, run, kernels.NeighbourSearch{Queries: kernels.AllRows(n), K: p.neighbours})
	if err != nil {
		return graph{}, err
	}
	return newGraph(n, func(visit func(a, b int, weight float32)) {
		for r := range n {
			for _, other := range p.related(found.Of(r)) {
				visit(r, int(other), halfLink)
			}
		}
	})
}

// related drops the results that are no rows, and the documents that share no
// word with the query, which are all equally far from it.
func (p *points) related(rows []int32, costs []float64) []int32 {
	const rightAngle = 2 - 1e-6
	for len(rows) > 0 && (rows[len(rows)-1] < 0 || p.space.Sparse && p.space.Distance == space.Cosine && costs[len(rows)-1] > rightAngle) {
		rows = rows[:len(rows)-1]
	}
	return rows
}

// geometry is the source of a graph of neighbours.
type geometry struct {
	*trainer
	kernels.Points
}

// group joins the components by k-means on their means.
func (g geometry) group(components [][]int32, k int, labels []int32) error {
	if err := memory.Check(fmt.Sprintf("the means of %d connected components", len(components)), 12*int64(len(components))*int64(g.Cols())); err != nil {
		return err
	}
	centres := kernels.Points{Weights: make([]float32, len(components))}
	for i, c := range components {
		setLabels(labels, c, int32(i))
		centres.Weights[i] = float32(len(c))
	}
	centres.Dense = means(g.Points, labels, len(components))
	best, err := bestKMeans(g.ctx, g.backend, centres, k, g.cfg)
	if err != nil {
		return err
	}
	defer best.Release()
	for i, c := range components {
		setLabels(labels, c, best.Labels[i])
	}
	return nil
}

// attach gives each fragment the label of the row that is nearest to it.
func (g geometry) attach(fragments [][]int32, _ int, labels []int32) (err error) {
	run, err := g.backend.OpenNeighbours(g.Points)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	search := kernels.NeighbourSearch{Queries: kernels.Queries{Own: slices.Concat(fragments...)}, K: 1, Groups: make([]int32, len(labels))}
	setLabels(search.Groups, search.Own, 1)
	found, err := run.Search(search)
	if err != nil {
		return err
	}
	first := 0
	for _, c := range fragments {
		costs := found.Costs[first:][:len(c)]
		setLabels(labels, c, labels[found.Rows[first+slices.Index(costs, slices.Min(costs))]])
		first += len(c)
	}
	return nil
}

// placement is what the fitted rows say of one row.
type placement struct {
	label int32
	// neighbours are fitted rows other than itself, the nearest first.
	neighbours []int32
	// cost is the squared distance from the nearest fitted row, itself included.
	cost float64
}

// place calls visit for each of set's rows that is not blank.
func (p *points) place(ctx context.Context, backend kernels.Backend, set *data.Set, parts int, visit func(row int, at placement)) error {
	if set.Rows() == 0 {
		return nil
	}
	placed, err := p.space.Place(set)
	if err != nil {
		return err
	}
	defer placed.Release(set)
	found, err := p.rows.Find(ctx, backend, placed.Points, p.neighbours+1)
	if err != nil {
		return err
	}
	votes := make([]int, parts)
	for r := range set.Rows() {
		rows, costs := found.Of(r)
		switch _, blank := slices.BinarySearch(placed.Blank, r); {
		case blank:
		case costs[0] == 0:
			visit(r, placement{label: p.labels[rows[0]], neighbours: p.related(rows[1:], costs[1:])})
		default:
			neighbours := p.related(rows[:p.neighbours], costs)
			visit(r, placement{p.vote(neighbours, votes), neighbours, costs[0]})
		}
	}
	return nil
}

// vote returns the commonest label, that of the nearest row among equals, or -1. It leaves votes at zero.
func (p *points) vote(neighbours []int32, votes []int) int32 {
	for _, row := range neighbours {
		votes[p.labels[row]]++
	}
	best, most := int32(-1), 0
	for _, row := range neighbours {
		k := p.labels[row]
		if votes[k] > most {
			best, most = k, votes[k]
		}
		votes[k] = 0
	}
	return best
}

func (p *points) predict(ctx context.Context, backend kernels.Backend, set *data.Set, parts int) (*models.Prediction, error) {
	best, support := slices.Repeat([]int32{-1}, set.Rows()), make([]float64, set.Rows())
	distances := slices.Repeat([]float64{1}, set.Rows()) // A blank row is at right angles to all.
	err := p.place(ctx, backend, set, parts, func(r int, at placement) {
		for _, row := range at.neighbours {
			if p.labels[row] == at.label {
				support[r]++
			}
		}
		best[r], support[r], distances[r] = at.label, share(support[r], float64(len(at.neighbours))), p.space.Length(at.cost)
	})
	if err != nil {
		return nil, err
	}
	return &models.Prediction{Best: best, Columns: []models.Column{{Name: "support", Values: support}, {Name: "distance", Values: distances}}}, nil
}

func (p *points) cut(ctx context.Context, backend kernels.Backend, set *data.Set, parts int) (Cut, error) {
	c := emptyCut(parts)
	return c, p.place(ctx, backend, set, parts, func(_ int, at placement) {
		for _, row := range at.neighbours {
			c.add(at.label, p.labels[row], halfLink)
		}
	})
}

// Release frees what predicting has left on the backends.
func (m *Model) Release() error {
	if p, ok := m.placer.(*points); ok {
		return p.rows.Release()
	}
	return nil
}

const neighboursMember = "neighbours"

func (p *points) encode(f *modelfile.File) {
	p.space.Encode(f)
	p.rows.Encode(f)
	modelfile.Put(f, labelsMember, p.labels)
	modelfile.Put(f, neighboursMember, []int32{int32(p.neighbours)})
}

func decodePoints(f *modelfile.File, cols, parts int) (p *points, err error) {
	p = new(points)
	if p.space, err = space.Decode(f, cols); err != nil {
		return nil, err
	}
	if p.rows, err = nearest.Decode(f, cols); err != nil {
		return nil, err
	}
	neighbours, err := modelfile.Get[int32](f, neighboursMember, 1)
	if err != nil {
		return nil, err
	}
	if p.neighbours = int(neighbours[0]); p.neighbours < 1 || p.neighbours > MaxNeighbours {
		return nil, fmt.Errorf("it links each row to %d neighbours", p.neighbours)
	}
	p.labels, err = getLabels(f, p.rows.Points.Rows(), parts)
	return p, err
}
