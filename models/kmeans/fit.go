package kmeans

import (
	"context"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/space"
	"github.com/gpufit/gpufit/models/train"
)

// Fit clusters numbers, text or pixels. Where the rows cannot fill cfg.Clusters,
// the model has fewer, and a notice says so.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	ctx = cfg.Together(ctx)
	complete := *set
	complete.Missing = false
	if err := complete.Validate(); err != nil {
		return nil, err
	}
	if err := checkSize(set.Rows(), set.Cols(), cfg.Clusters); err != nil {
		return nil, err
	}
	if err := cfg.resolveFor(set); err != nil {
		return nil, err
	}
	within, rows, moments, err := space.Learn(set, cfg.space(), kernels.HostThreads(backend))
	if err != nil {
		return nil, err
	}
	defer rows.Release(set)
	l, err := openLloyd(backend, rows.Points, moments)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.run.Close()) }()
	l.spherical = cfg.Distance == Cosine

	t := &trainer{lloyd: l, ctx: ctx, cfg: cfg, space: within}
	result, err := train.Run(ctx, train.Job{
		Model: name, Config: cfg, Options: &cfg.Options, Data: set,
		Objective: "inertia", Minimize: true, Restarts: cfg.Restarts, Items: int64(set.Rows()), Unit: "rows",
	}, t)
	if err != nil {
		return nil, err
	}
	return t.model(set, rows, result)
}

// trainer is the state of a fit.
type trainer struct {
	*lloyd
	ctx   context.Context
	cfg   Config
	space *space.Space

	centres, best *data.Dense
	seen          []float64 // the weight behind each centre, for mini-batches
}

func (t *trainer) Start(restart int) (err error) {
	ctx := t.ctx
	if restart > 0 { // There is work to save, so the loop must reach its checkpoint.
		ctx = context.WithoutCancel(ctx)
	}
	if t.cfg.Start != nil {
		t.centres = t.space.Enter(t.cfg.Start)
	} else if t.centres, err = t.seed(ctx, t.cfg.Clusters, random.New(t.cfg.Seed, "k-means++").At(int64(restart))); err != nil {
		return err
	}
	t.seen = make([]float64, t.centres.Rows)
	return nil
}

func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	var inertia float64
	var err error
	moved := true
	if t.cfg.Batch > 0 && t.cfg.Batch < t.points.Rows() {
		inertia, err = t.pass(t.centres, t.seen, t.cfg.Batch, random.New(t.cfg.Seed, "batches").At(int64(at.Restart)).At(int64(at.Iteration)))
	} else {
		inertia, moved, err = t.step(t.centres)
	}
	return train.Outcome{Objective: inertia * t.space.Unit * t.space.Unit, Measured: true, Converged: !moved}, err
}

func (t *trainer) Keep() error {
	t.best = t.centres // which Start replaces
	return nil
}

const (
	centresMember = "centres"
	bestMember    = "best_centres"
	seenMember    = "seen"
)

func (t *trainer) Save(f *modelfile.File) error {
	modelfile.PutDense(f, centresMember, t.centres)
	modelfile.Put(f, seenMember, t.seen)
	if t.best != nil {
		modelfile.PutDense(f, bestMember, t.best)
	}
	return nil
}

func (t *trainer) Restore(f *modelfile.File) (err error) {
	if t.centres, err = getCentres(f, centresMember, -1, t.points.Cols()); err != nil {
		return err
	}
	if f.Has(bestMember) {
		if t.best, err = getCentres(f, bestMember, -1, t.points.Cols()); err != nil {
			return err
		}
	}
	t.seen, err = modelfile.Get[float64](f, seenMember, t.centres.Rows)
	return err
}

func getCentres(f *modelfile.File, member string, rows, cols int) (*data.Dense, error) {
	centres, err := modelfile.GetDense(f, member, rows, cols)
	if err != nil {
		return nil, err
	}
	return centres, kernels.Points{Dense: centres}.ValidateCentres(centres)
}

// model labels the rows by the best centres, so that the summary and the last
// objective are what a fresh prediction gives.
func (t *trainer) model(set *data.Set, rows space.Placed, result *train.Result) (*Model, error) {
	c, err := t.finish(t.best)
	if err != nil {
		return nil, err
	}
	defer c.Release()
	rows.Unassign(c.Labels, c.Distances)
	result.Curve.Points[len(result.Curve.Points)-1].Objective = c.Inertia * t.space.Unit * t.space.Unit
	summary := models.SummarizeClusters(set, models.Assignment{
		Clusters: c.Centres.Rows, Labels: c.Labels, Distances: c.Distances,
		Words: set.Corpus != nil || t.cfg.Weighting != Unweighted, Cosine: t.space.Distance == Cosine,
	})
	summary.Facts = t.facts()
	if short := t.shortfall(c); short != "" {
		t.cfg.Noticef("%s", short)
		summary.Facts = append(summary.Facts, models.Fact{Name: "clusters", Text: short})
	}
	rows.NoticeBlank(t.cfg.Noticef)
	return &Model{Fitted: models.NewFitted(result, t.space.Scaling.Restore(c.Centres), summary), space: t.space, centres: c.Centres}, nil
}

// shortfall says why there are fewer clusters than were asked for, if there are.
func (t *trainer) shortfall(c *Clustering) string {
	if c.Centres.Rows == t.cfg.Clusters {
		return ""
	}
	why := "the rest were empty after the last iteration"
	if t.best.Rows < t.cfg.Clusters || c.Inertia == 0 {
		why = "the input has no more distinct rows"
	}
	return fmt.Sprintf("only %d of the %d clusters exist: %s", c.Centres.Rows, t.cfg.Clusters, why)
}

func (t *trainer) facts() []models.Fact {
	facts := []models.Fact{{Name: "distance", Text: t.cfg.space().String()}}
	if t.cfg.Restarts > 1 {
		facts = append(facts, models.Fact{Name: "restarts", Text: fmt.Sprintf("the best of %d", t.cfg.Restarts)})
	}
	return facts
}
