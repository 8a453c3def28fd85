package spectral

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// Model is a fitted partition, whose clusters are numbered from the largest.
// Components holds their means: in the input's own units, of length 1 under cosine
// distance, or for a graph the mean degree.
type Model struct {
	*models.Fitted
	// Cut is that of the training graph.
	Cut Cut
	// Eigenvalues are the Laplacian's least. They are nil where whole components fill the clusters.
	Eigenvalues []float64
	between     []models.Edge
	placer      placer
}

// placer is the fitted rows or nodes, which place new ones in that many parts.
type placer interface {
	predict(ctx context.Context, backend kernels.Backend, set *data.Set, parts int) (*models.Prediction, error)
	cut(ctx context.Context, backend kernels.Backend, set *data.Set, parts int) (Cut, error)
	encode(f *modelfile.File)
}

// Fit clusters numbers or text, or partitions a graph from data.NewGraph. Where
// the input cannot fill cfg.Clusters, the model has fewer, and a notice says so.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (*Model, error) {
	complete := *set
	complete.Missing = false
	if err := cmp.Or(cfg.Resolve(), ctx.Err(), complete.Validate()); err != nil {
		return nil, err
	}
	if set.Schema.Graph && set.Rows() < cfg.Clusters {
		return nil, fmt.Errorf("%d clusters need at least as many nodes, and the graph has %d; lower -k", cfg.Clusters, set.Rows())
	} else if set.Rows() < cfg.Clusters || set.Cols() == 0 {
		return nil, fmt.Errorf("%d clusters need at least as many rows, and a column; the input is %d × %d", cfg.Clusters, set.Rows(), set.Cols())
	}
	if err := cfg.resolveFor(set); err != nil {
		return nil, err
	}
	t := &trainer{ctx: ctx, backend: backend, cfg: &cfg}
	if !set.Schema.Graph {
		return fitPoints(t, set)
	}
	if err := set.ValidateGraph(); err != nil {
		return nil, err
	}
	return fitNodes(t, set)
}

// renumber numbers the parts from the heaviest, drops the empty ones, and returns how many are left.
func renumber(labels []int32, parts int, weights []float32) int {
	sizes, order := make([]float64, parts), []int32{}
	for node, k := range labels {
		if sizes[k] == 0 {
			order = append(order, k)
		}
		sizes[k] += kernels.Points{Weights: weights}.Weight(node)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(sizes[b], sizes[a]) })
	rank := make([]int32, parts)
	for i, k := range order {
		rank[k] = int32(i)
	}
	for node, k := range labels {
		labels[node] = rank[k]
	}
	return len(order)
}

// means returns the weighted mean of the rows with each label.
func means(points kernels.Points, labels []int32, parts int) *data.Dense {
	sums, totals := make([]float64, parts*points.Cols()), make([]float64, parts)
	for r, k := range labels {
		if k < 0 {
			continue
		}
		w, sum := points.Weight(r), sums[int(k)*points.Cols():]
		if totals[k] += w; points.Dense != nil {
			for c, v := range points.Dense.Row(r) {
				sum[c] += w * float64(v)
			}
			continue
		}
		index, values := points.Sparse.Row(r)
		for i, c := range index {
			sum[c] += w * float64(values[i])
		}
	}
	out := data.NewDense(parts, points.Cols())
	for i, sum := range sums {
		out.Values[i] = float32(share(sum, totals[i/out.Cols]))
	}
	return out
}

// model describes the best partition, once it is renumbered.
func (t *trainer) model(result *train.Result, summary models.Summary, centres *data.Dense, p placer, noun string) *Model {
	cut := newCut(centres.Rows, t.best.labels, t.links)
	summary.Facts = slices.Concat(cut.facts(), t.facts(noun), summary.Facts)
	warn := func(name, format string, args ...any) {
		t.cfg.Noticef(format, args...)
		summary.Facts = append(summary.Facts, models.Fact{Name: name, Text: fmt.Sprintf(format, args...)})
	}
	if centres.Rows < t.cfg.Clusters {
		warn("clusters", "only %d of the %d clusters exist: no more %s can be told apart", centres.Rows, t.cfg.Clusters, noun)
	}
	if t.cfg.Tolerance > 0 && t.best.Error > t.cfg.Tolerance {
		warn("convergence", "the eigenvectors had not settled after %d iterations; --iters with --tol allows more", t.cfg.Iterations)
	}
	return &Model{
		Fitted: models.NewFitted(result, centres, summary), Cut: cut, Eigenvalues: t.best.Eigenvalues,
		between: strongestLinks(centres.Rows, t.best.labels, t.links), placer: p,
	}
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// Predict gives a fitted row or node its fitted cluster. A new row takes the
// commonest among its nearest fitted rows. A new node takes the one that its links to
// fitted nodes weigh most, and passes that on to new nodes farther out; with no
// path to a fitted node it has the cluster -1. The column "support" is the share
// of the neighbours, or of the links' weight, that is in that cluster.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.TokenTopics {
		return nil, models.ErrNoTokenTopics
	}
	if err := m.check(ctx, set); err != nil {
		return nil, err
	}
	return m.placer.predict(ctx, backend, set, m.Size())
}

// Score measures the cut of the links that touch set's rows: a graph's own, or
// those from each row to its nearest fitted rows.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	if err := m.check(ctx, set); err != nil {
		return nil, err
	}
	cut, err := m.placer.cut(ctx, backend, set, m.Size())
	if err != nil {
		return nil, err
	}
	return cut.scores(), nil
}

func (m *Model) check(ctx context.Context, set *data.Set) error {
	if set.Schema.Graph != m.Schema.Graph {
		return errors.New("only one of the model's training input and this one is a graph")
	}
	return cmp.Or(ctx.Err(), m.CheckColumns(set))
}

// Tables returns the cut, cluster by cluster.
func (m *Model) Tables() []models.Table { return []models.Table{m.Cut.table()} }

// Graph joins the clusters by the weight of the links between them.
func (m *Model) Graph() *models.Graph {
	return &models.Graph{
		Title: "Links between clusters", Note: "A line joins each cluster to the few that it is most linked with.",
		Measure: "weight shared", Edges: m.between,
	}
}

const (
	betweenMember     = "between"
	cutMember         = "cut"
	eigenvaluesMember = "eigenvalues"
)

// Encode stores the cut, the eigenvalues, and the fitted rows or nodes with their labels.
func (m *Model) Encode(f *modelfile.File) {
	f.PutJSON(cutMember, m.Cut)
	f.PutJSON(betweenMember, m.between)
	f.PutJSON(eigenvaluesMember, m.Eigenvalues)
	m.placer.encode(f)
}

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	m := &Model{Fitted: fitted}
	if err := cmp.Or(f.GetJSON(cutMember, &m.Cut), f.GetJSON(betweenMember, &m.between), f.GetJSON(eigenvaluesMember, &m.Eigenvalues), m.Cut.validate(m.Size())); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(m.between, func(e models.Edge) bool { return e.From < 0 || e.From >= e.To || e.To >= m.Size() || e.Weight <= 0 }) {
		return nil, fmt.Errorf("its links between clusters do not join %d clusters", m.Size())
	}
	if m.Schema.Graph {
		m.placer, err = decodeNodes(f, m.Size())
	} else {
		m.placer, err = decodePoints(f, m.Schema.Width, m.Size())
	}
	return models.Erase(m, err)
}
