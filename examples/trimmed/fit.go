// Package trimmed is the model that docs/new-model.md walks through: trimmed
// k-means (Cuesta-Albertos, Gordaliza and Matrán 1997). Each of Lloyd's
// iterations leaves out the rows farthest from their centres, so outliers move
// no centre. The best of ten starts from random rows is kept. The fraction left
// out is of the rows, whatever their weights.
package trimmed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "trimmed k-means: for clusters among outliers, which join none",
	Input:     models.Numbers,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "trimmed"

// Config holds the settings of a fit. The zero value is a good default.
type Config struct {
	train.Options

	Clusters int     `json:"clusters" flag:"k" help:"number of clusters (default 8)"`
	Trim     float64 `json:"trim" flag:"trim" help:"fraction of the rows to leave out (default 0.05)"`
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	c.Clusters, c.Trim = cmp.Or(c.Clusters, 8), cmp.Or(c.Trim, 0.05)
	if !(c.Trim > 0 && c.Trim < 1) {
		return fmt.Errorf("the fraction to trim must be between 0 and 1, not %g", c.Trim)
	}
	return errors.Join(kernels.ValidateClusters(c.Clusters), c.Options.Resolve(100, 1e-4))
}

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}

// Fit clusters the rows of set.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := errors.Join(cfg.Resolve(), set.Validate()); err != nil {
		return nil, err
	}
	if set.Corpus != nil {
		return nil, errors.New("trimmed clusters numbers, not text")
	}
	t := &trainer{cfg: cfg}
	if t.rows, err = open(backend, set); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.run.Close()) }()
	result, err := train.Run(ctx, train.Job{
		Model: name, Config: cfg, Options: &cfg.Options, Data: set,
		Objective: "trimmed inertia", Minimize: true, Restarts: 10, Items: int64(set.Rows()), Unit: "rows",
	}, t)
	if err == nil {
		err = t.assign(t.best)
	}
	if err != nil {
		return nil, err
	}
	reach := t.reach()
	t.trim(reach)
	summary := models.SummarizeClusters(set, models.Assignment{Clusters: cfg.Clusters, Labels: t.labels, Distances: t.squares})
	cfg.NoticeEmpty(summary.Clusters.Sizes)
	return &Model{Fitted: models.NewFitted(result, t.best, summary), Reach: reach}, nil
}

// trainer is the state of a fit, as train.Run drives it.
type trainer struct {
	*rows
	cfg           Config
	centres, best *data.Dense
}

// reach returns the squared distance of the farthest row that stays.
func (t *trainer) reach() float32 {
	return slices.Sorted(slices.Values(t.squares))[len(t.squares)-1-int(t.cfg.Trim*float64(len(t.squares)))]
}

func (t *trainer) Start(restart int) error {
	t.centres = data.NewDense(t.cfg.Clusters, t.Cols())
	key := random.New(t.cfg.Seed, "first centres").At(int64(restart))
	for k := range t.centres.Rows {
		t.CopyRow(t.centres.Row(k), key.At(int64(k)).Below(t.Rows()))
	}
	return nil
}

func (t *trainer) Step(train.Position) (train.Outcome, error) {
	if err := t.assign(t.centres); err != nil {
		return train.Outcome{}, err
	}
	kept, inertia := t.trim(t.reach())
	sums, err := t.run.Batch(t.centres, kept)
	if err != nil {
		return train.Outcome{}, err
	}
	for i, sum := range sums.Sums {
		if weight := sums.Weights[i/t.Cols()]; weight > 0 {
			t.centres.Values[i] = float32(sum / weight)
		}
	}
	return train.Outcome{Objective: inertia, Measured: true}, nil
}

func (t *trainer) Keep() error {
	t.best = t.centres // which Start replaces
	return nil
}

func (t *trainer) Save(f *modelfile.File) error {
	modelfile.PutDense(f, "centres", t.centres)
	modelfile.PutDense(f, "best", cmp.Or(t.best, t.centres))
	return nil
}

func (t *trainer) Restore(f *modelfile.File) (err error) {
	if t.centres, err = modelfile.GetDense(f, "centres", t.cfg.Clusters, t.Cols()); err == nil {
		t.best, err = modelfile.GetDense(f, "best", t.cfg.Clusters, t.Cols())
	}
	return err
}
