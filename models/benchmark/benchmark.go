// Package benchmark times one whole fit on each of some backends, and scores
// each on the same held-out rows, so that quality stands beside speed.
package benchmark

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/selection"
	"github.com/gpufit/gpufit/models/train"
)

const (
	// DefaultIterations is run where the configuration gives no number, so that
	// every backend does the same work.
	DefaultIterations = 50
	// maxHeldOut bounds the tenth of the rows that is held out for scoring.
	maxHeldOut = 2000
)

// Run is one fit on one backend.
type Run struct {
	// Device is the backend's name, and Hardware its description.
	Device, Hardware string
	// Fit is the time of the whole fit: upload, start, iterations and summary.
	Fit time.Duration
	// Iterations counts those of all restarts.
	Iterations int
	// Rate is the Units ("tokens", "rows") visited in a second, from the end of
	// the first iteration to the end of the last. It is 0 after only one.
	Rate float64
	Unit string
	// Model is the fitted model, and Scores are its held-out scores.
	Model  models.Model
	Scores []models.Score
}

// Compare fits config to set, less some held-out rows, on each backend in turn.
func Compare(ctx context.Context, config models.Config, set *data.Set, backends ...kernels.Backend) ([]Run, error) {
	training, held, err := selection.Split(set, min(max(set.Rows()/10, 1), maxHeldOut), config.Training().Seed)
	if err != nil {
		return nil, err
	}
	runs := make([]Run, len(backends))
	for i, backend := range backends {
		if runs[i], err = timeFit(ctx, backend, config, training); err == nil {
			runs[i].Scores, err = models.Evaluate(ctx, backend, runs[i].Model, held)
		}
		if err != nil {
			return nil, fmt.Errorf("on %s: %w", backend, err)
		}
	}
	return runs, nil
}

func timeFit(ctx context.Context, backend kernels.Backend, config models.Config, set *data.Set) (run Run, err error) {
	run = Run{Device: backend.Name(), Hardware: backend.String()}
	config = models.Clone(config)
	opts := config.Training()
	opts.Iterations = cmp.Or(opts.Iterations, DefaultIterations)
	var first time.Time
	var items int64
	report := opts.Progress
	opts.Progress = func(p train.Progress) {
		if run.Iterations++; run.Iterations == 1 {
			first, run.Unit = time.Now(), p.Unit
		} else {
			items += p.Items
			run.Rate = float64(items) / max(time.Since(first), 1).Seconds()
		}
		if report != nil {
			report(p)
		}
	}
	runtime.GC() // so that no run pays for the garbage of the one before
	start := time.Now()
	run.Model, err = config.Fit(ctx, backend, set)
	run.Fit = time.Since(start)
	return run, err
}
