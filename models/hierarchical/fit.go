package hierarchical

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/space"
	"github.com/gpufit/gpufit/models/terms"
	"github.com/gpufit/gpufit/models/train"
)

// input is a set in its space, on a backend.
type input struct {
	space.Placed
	backend kernels.Backend
	set     *data.Set
	space   *space.Space
	// rows lists those that take part, which have weight.
	rows []int32
}

// worker does a long job a piece at a time.
type worker interface {
	// progress is the part that is done, which is 1 only at the end.
	progress() float64
	// advance does the next piece. If it is cancelled, it can be done again.
	advance(ctx context.Context) error
	save(f *modelfile.File)
	restore(f *modelfile.File) error
	close() error
}

// builder makes a tree.
type builder interface {
	worker
	// finish gives m its tree, its cut and what it needs to place new rows, and
	// labels the rows that took part.
	finish(m *Model, labels []int32) error
}

// Fit builds the tree of numbers or text, and cuts it. Where there are fewer
// distinct rows than cfg.Clusters the model has fewer clusters, and a notice says so.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	complete := *set
	complete.Missing = false
	if err := errors.Join(cfg.Resolve(), complete.Validate()); err != nil {
		return nil, err
	}
	if err := cfg.resolveFor(set); err != nil {
		return nil, err
	}
	in, err := newInput(backend, set, &cfg)
	if err != nil {
		return nil, err
	}
	defer in.Release(set)
	t := &trainer{input: in, ctx: ctx, cfg: &cfg}
	if cfg.Method == Bisect {
		t.builder, err = newBisector(ctx, in, &cfg)
	} else {
		t.builder, err = newAgglomeration(in, &cfg)
	}
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.builder.close()) }()
	result, err := train.Run(ctx, train.Job{
		Model: name, Config: cfg, Options: &cfg.Options, Data: set,
		Objective: "inertia", Minimize: true, Items: int64(max(set.Rows()/cfg.Iterations, 1)), Unit: "rows",
	}, t)
	if err != nil {
		return nil, err
	}
	t.model.Fitted = models.NewFitted(result, in.space.Scaling.Restore(t.model.centres), t.summary)
	return t.model, nil
}

func newInput(backend kernels.Backend, set *data.Set, cfg *Config) (in *input, err error) {
	clusters := min(cfg.Clusters, set.Rows())
	if err := checkClusters(clusters, set.Cols()); err != nil {
		return nil, err
	}
	// The centres come last: their sums, and then they themselves in two spaces.
	if err := memory.Check(fmt.Sprintf("%d centres of %d columns", clusters, set.Cols()), 16*int64(clusters)*int64(set.Cols())); err != nil {
		return nil, err
	}
	in = &input{backend: backend, set: set}
	if in.space, in.Placed, _, err = space.Learn(set, cfg.space(), kernels.HostThreads(backend)); err != nil {
		return nil, err
	}
	in.rows = slices.DeleteFunc(newSets(set.Rows()), func(r int32) bool { return in.Weight(int(r)) == 0 })
	if len(in.rows) == 0 {
		in.Release(set)
		return nil, errors.New("there is nothing to cluster: every row is empty or has a weight of 0")
	}
	if out := set.Rows() - len(in.rows); out > 0 {
		cfg.Noticef("%d of the %d rows %s not in the tree: such rows have a weight of 0, or are empty and so have no cosine distance", out, set.Rows(), plain.Agree(out, "is", "are"))
	}
	return in, nil
}

// maxCentreValues bounds clusters × columns.
const maxCentreValues = 1 << 28

func checkClusters(clusters, cols int) error {
	if clusters > kernels.MaxClusters || clusters*cols > maxCentreValues {
		return fmt.Errorf("the cut has %d clusters or more, and the limit for %d columns is %d: cut the tree higher", clusters, cols, min(kernels.MaxClusters, maxCentreValues/cols))
	}
	return nil
}

// trainer takes a builder through the stages of a fit.
type trainer struct {
	*input
	ctx     context.Context
	cfg     *Config
	builder builder

	// What the last stage makes.
	model   *Model
	summary models.Summary
}

func (*trainer) Start(int) error { return nil }
func (*trainer) Keep() error     { return nil }

func (t *trainer) Save(f *modelfile.File) error {
	t.builder.save(f)
	return nil
}

func (t *trainer) Restore(f *modelfile.File) error { return t.builder.restore(f) }

// Step ends a stage early if it is cancelled, so that the loop can save the work.
func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	last := at.Iteration == at.Last
	for t.builder.progress() < float64(at.Iteration)/float64(at.Last) {
		err := t.ctx.Err()
		if err == nil {
			err = t.builder.advance(t.ctx)
		}
		if err != nil && !last && errors.Is(err, t.ctx.Err()) {
			break
		} else if err != nil {
			return train.Outcome{}, err
		}
	}
	if !last {
		return train.Outcome{}, nil
	}
	inertia, err := t.finish()
	return train.Outcome{Objective: inertia, Measured: true}, err
}

// finish makes the model and its summary, and returns the inertia of the cut.
func (t *trainer) finish() (float64, error) {
	labels, squares, err := models.NewLabels(t.Rows())
	if err != nil {
		return 0, err
	}
	a := models.Assignment{
		Labels: labels, Distances: squares,
		Words: t.set.Corpus != nil || t.cfg.Weighting != terms.Unweighted, Cosine: t.space.Distance == space.Cosine,
	}
	defer a.Release()
	for r := range labels {
		labels[r] = -1
	}
	m := &Model{space: t.space, method: t.cfg.Method, height: t.cfg.Height}
	if err := t.builder.finish(m, labels); err != nil {
		return 0, err
	}
	if err := checkClusters(m.clusters, t.Cols()); err != nil {
		return 0, err
	}
	a.Clusters, m.centres = m.clusters, centresOf(t.Points, labels, m.clusters, a.Cosine)
	inertia := m.measure(t.Points, labels, squares, kernels.HostThreads(t.backend))
	t.model, t.summary = m, models.SummarizeClusters(t.set, a)
	t.summary.Facts = []models.Fact{{Name: "method", Text: methodNames[m.method]}, {Name: "distance", Text: t.cfg.space().String()}, {Name: "cut", Text: m.describeCut()}}
	if m.fitted != nil {
		t.summary.Facts = append(t.summary.Facts, models.Fact{Name: "model file", Text: "holds the training rows and their ids, so share it only as you would the data"})
	}
	if m.clusters < t.cfg.Clusters {
		short := fmt.Sprintf("only %d of the %d clusters exist: the input has no more distinct rows", m.clusters, t.cfg.Clusters)
		t.cfg.Noticef("%s", short)
		t.summary.Facts = append(t.summary.Facts, models.Fact{Name: "clusters", Text: short})
	}
	return inertia, nil
}
