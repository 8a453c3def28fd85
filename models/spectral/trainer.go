package spectral

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/terms"
	"github.com/gpufit/gpufit/models/train"
)

// source is what a graph was made from. It settles what links cannot.
type source interface {
	// group labels more than k whole components with at most k parts.
	group(components [][]int32, k int, labels []int32) error
	// attach labels the fragments, given the labels of all other nodes.
	attach(fragments [][]int32, k int, labels []int32) error
}

// partition is the outcome of one regularization.
type partition struct {
	labels []int32
	spectrum
}

// spectrum describes the eigenvectors behind a partition. It is zero where it took none.
type spectrum struct {
	Regularization float64   `json:"regularization"`
	Eigenvalues    []float64 `json:"eigenvalues,omitempty"`
	Error          float64   `json:"error"`
}

// trainer is the state of a fit. A restart is one regularization, and an iteration one
// step of its solver. The last one clusters the eigenvectors, and measures modularity.
type trainer struct {
	ctx     context.Context
	backend kernels.Backend
	cfg     *Config
	source  source
	graph
	// weights count each node that many times in k-means; nil means once.
	weights []float32

	// k is at most the number of nodes.
	k               int
	main, fragments [][]int32

	restart    int
	solver     *solver
	last, best *partition
}

// run partitions the graph, which was made from set.
func (t *trainer) run(set *data.Set) (_ *train.Result, err error) {
	t.k = min(t.cfg.Clusters, t.Rows())
	components := t.components()
	main := countMain(components, t.Rows(), t.k)
	t.main, t.fragments = components[:main], components[main:]
	restarts := 1
	if t.needsVectors() {
		restarts = len(t.cfg.Regularization)
	}
	defer func() { err = errors.Join(err, t.solver.close()) }()
	return train.Run(t.ctx, train.Job{
		Model: name, Config: t.cfg, Options: &t.cfg.Options, Data: set,
		Objective: "modularity", Restarts: restarts, Items: int64(len(t.Index) / 2), Unit: "links", StepConverges: true,
	}, t)
}

func (t *trainer) needsVectors() bool { return len(t.main) < t.k }

// open replaces the solver by that of a restart.
func (t *trainer) open(restart int) error {
	err := t.solver.close()
	if t.solver = nil; err != nil {
		return err
	}
	l := newLaplacian(t.graph, t.main, t.cfg.Regularization[restart], kernels.HostThreads(t.backend))
	t.solver, err = newSolver(t.backend, l, t.k)
	t.restart = restart
	return err
}

func (t *trainer) Start(restart int) error {
	if !t.needsVectors() {
		return nil
	}
	if err := t.open(restart); err != nil {
		return err
	}
	return t.solver.start(random.New(t.cfg.Seed, "eigenvectors"))
}

func (t *trainer) Step(at train.Position) (out train.Outcome, err error) {
	if out.Converged = true; t.solver != nil {
		if err := t.solver.step(t.cfg.Tolerance); err != nil {
			return out, err
		}
		out.Converged = t.solver.Error <= t.cfg.Tolerance
	}
	if at.Iteration < at.Last && (!out.Converged || t.cfg.Tolerance == 0) {
		return out, nil
	}
	if t.last, err = t.partition(); err != nil {
		return out, err
	}
	out.Objective, out.Measured = newCut(t.k, t.last.labels, t.links).Modularity(), true
	return out, nil
}

func (t *trainer) Keep() error {
	t.best = t.last
	return nil
}

// partition labels every node.
func (t *trainer) partition() (_ *partition, err error) {
	p := &partition{labels: slices.Repeat([]int32{-1}, t.Rows())}
	switch {
	case t.needsVectors():
		err = t.clusterVectors(p)
	case len(t.main) == t.k:
		for i, c := range t.main {
			setLabels(p.labels, c, int32(i))
		}
	case t.k == 1:
		clear(p.labels)
	default:
		err = t.source.group(t.main, t.k, p.labels)
	}
	if err != nil || len(t.fragments) == 0 {
		return p, err
	}
	return p, t.source.attach(t.fragments, t.k, p.labels)
}

func setLabels(labels, nodes []int32, label int32) {
	for _, node := range nodes {
		labels[node] = label
	}
}

// clusterVectors labels the nodes of the main components.
func (t *trainer) clusterVectors(p *partition) error {
	s, nodes := t.solver, slices.Concat(t.main...)
	vectors, err := s.vectors()
	if err != nil {
		return err
	}
	for c := range t.main {
		onSphere(vectors.Slice(s.bounds[c], s.bounds[c+1]))
	}
	points := kernels.Points{Dense: vectors}
	for r := 0; t.weights != nil && r < len(nodes); r++ {
		points.Weights = append(points.Weights, t.weights[nodes[r]])
	}
	best, err := bestKMeans(t.ctx, t.backend, points, t.k, t.cfg)
	if err != nil {
		return err
	}
	defer best.Release()
	for r, node := range nodes {
		p.labels[node] = best.Labels[r]
	}
	p.Regularization, p.Error = t.cfg.Regularization[t.restart], s.Error
	for _, value := range s.Values[:t.k] {
		p.Eigenvalues = append(p.Eigenvalues, s.unscaled(value))
	}
	return nil
}

// onSphere gives one component's rows length 1. Under regularization it may have
// no eigenvector: its rows are then only error, and become zeros, which stay together.
func onSphere(rows *data.Dense) {
	const leastShare = 0.1
	if kernels.SquaredNorm(rows.Values) < leastShare {
		clear(rows.Values)
	}
	for r := range rows.Rows {
		terms.Normalize(rows.Row(r))
	}
}

// bestKMeans stops early once three starts have found its best. It is not cancelled,
// so that the loop reaches its checkpoint or its end.
func bestKMeans(ctx context.Context, backend kernels.Backend, points kernels.Points, k int, cfg *Config) (best *kmeans.Clustering, _ error) {
	const iterations, enough, same = 300, 3, 1e-6
	for restart, found := 0, 0; restart < cfg.Restarts && found < enough; restart++ {
		c, err := kmeans.Cluster(context.WithoutCancel(ctx), backend, points, k, random.New(cfg.Seed, "k-means++").At(int64(restart)), iterations)
		if err != nil {
			return nil, err
		}
		if best == nil || c.Inertia < best.Inertia*(1-same) {
			best, c, found = c, best, 1
		} else if c.Inertia <= best.Inertia*(1+same) {
			found++
		}
		if c != nil {
			c.Release()
		}
	}
	return best, nil
}

// facts say how the best partition came about. noun is what the nodes are called.
func (t *trainer) facts(noun string) (facts []models.Fact) {
	text := fmt.Sprintf("%d %s, %d links, %s", t.Rows(), noun, len(t.Index)/2, plain.Count(len(t.main)+len(t.fragments), "connected component"))
	facts = append(facts, models.Fact{Name: "graph", Text: text})
	if n := len(t.fragments); n > 0 {
		facts = append(facts, models.Fact{Name: "small components", Text: fmt.Sprintf("%d, with %d %s, joined clusters whole after the cut", n, len(slices.Concat(t.fragments...)), noun)})
	}
	if !t.needsVectors() {
		return append(facts, models.Fact{Name: "eigenvalues", Text: "not needed, since whole components fill the clusters"})
	}
	facts = append(facts, models.Fact{Name: "eigenvalues", Text: listOf(t.best.Eigenvalues)})
	if tried := t.cfg.Regularization; len(tried) > 1 {
		facts = append(facts, models.Fact{Name: "regularization", Text: fmt.Sprintf("%g, the best of %s", t.best.Regularization, listOf(tried))})
	}
	return facts
}

const (
	restartMember  = "restart"
	labelsMember   = "labels"
	spectrumMember = "spectrum"
)

func (t *trainer) Save(f *modelfile.File) error {
	if t.solver == nil {
		return nil
	}
	if f.PutJSON(restartMember, t.restart); t.best != nil {
		modelfile.Put(f, labelsMember, t.best.labels)
		f.PutJSON(spectrumMember, t.best.spectrum)
	}
	return t.solver.save(f)
}

func (t *trainer) Restore(f *modelfile.File) (err error) {
	if !t.needsVectors() {
		return nil
	}
	var restart int
	if err := f.GetJSON(restartMember, &restart); err != nil {
		return err
	} else if restart < 0 || restart >= len(t.cfg.Regularization) {
		return fmt.Errorf("it has no regularization number %d", restart)
	}
	if restart > 0 {
		t.best = new(partition)
		t.best.labels, err = getLabels(f, t.Rows(), t.k)
		if err := errors.Join(err, f.GetJSON(spectrumMember, &t.best.spectrum)); err != nil {
			return err
		}
	}
	if err := t.open(restart); err != nil {
		return err
	}
	return t.solver.restore(f)
}

func getLabels(f *modelfile.File, nodes, parts int) ([]int32, error) {
	labels, err := modelfile.Get[int32](f, labelsMember, nodes)
	if err == nil && slices.ContainsFunc(labels, func(k int32) bool { return k < 0 || int(k) >= parts }) {
		err = fmt.Errorf("its labels are not all among %d clusters", parts)
	}
	return labels, err
}
