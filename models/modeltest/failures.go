package modeltest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// Job is a small fit that saves a checkpoint at every iteration, is stopped and
// resumed, and then predicts. It serves tests that make a backend fail.
type Job struct {
	s    subject
	path string
}

// Outcome is what a Job leaves, even when it fails.
type Outcome struct {
	// Checkpoints are the files that were seen, and last the one that is left.
	Checkpoints [][]byte
	// Model is the saved file, and Results the prediction. Both are nil after an error.
	Model   []byte
	Results [][]float64
}

// EachJob calls check with a Job for each variant of a model and each kind of input.
func EachJob(t *testing.T, spec models.Spec, reference kernels.Backend, check func(t *testing.T, job Job, isDefault bool)) {
	eachSubject(t, spec, reference, effort{rows: 40, iterations: 3}, func(t *testing.T, s subject) {
		check(t, Job{s, filepath.Join(t.TempDir(), "checkpoint")}, s.setting == "")
	})
}

// Run does the job from its start.
func (j Job) Run(t *testing.T, backend kernels.Backend) (o Outcome, err error) {
	t.Helper()
	must(t, train.Checkpoint{Path: j.path}.Remove())
	look := func() {
		if file, err := os.ReadFile(j.path); err == nil {
			o.Checkpoints = append(o.Checkpoints, file)
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	model, err := j.fit(ctx, t, backend, func() { look(); stop() })
	// An error beside the interruption, such as one in closing, is still an error.
	if stopped, ok := errors.AsType[*train.Interrupted](err); ok && err.Error() == stopped.Error() {
		look()
		model, err = j.fit(t.Context(), t, backend, look)
	}
	var p *models.Prediction
	head := j.s
	head.set = head.set.Slice(0, 2)
	if look(); err == nil {
		p, err = model.Predict(t.Context(), backend, head.set, models.PredictOptions{})
		err = errors.Join(err, models.Release(model))
	}
	if err == nil {
		head.checkSound(t, model, p)
		o.Model, o.Results = saved(t, model), [][]float64{resultOf(p, 0), resultOf(p, 1)}
	}
	return o, err
}

// Resume finishes, on the reference, from the checkpoint that Run left.
func (j Job) Resume(t *testing.T) error {
	_, err := j.fit(t.Context(), t, j.s.backend, func() {})
	return err
}

func (j Job) fit(ctx context.Context, t *testing.T, backend kernels.Backend, stepped func()) (models.Model, error) {
	j.s.backend = backend
	return j.s.fit(ctx, t, func(config models.Config, opts *train.Options) {
		_ = models.Set(config, "restarts", "1") // Where a model has them, they only repeat its calls.
		opts.Checkpoint = train.Checkpoint{Path: j.path, Every: 1, Resume: true}
		opts.Progress = func(train.Progress) { stepped() }
	})
}
