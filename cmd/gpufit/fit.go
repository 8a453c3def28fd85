package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/device"
	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

const checkpointSuffix = ".checkpoint"

// fitting is one call of fit.
type fitting struct {
	*app
	spec   models.Spec
	config models.Config
	in     *input
	output string
}

type fitResult struct {
	Model  string `json:"model"`
	Device string `json:"device"`
	shape
	Components    int           `json:"components"`
	Iterations    int           `json:"iterations"`
	Converged     bool          `json:"converged"`
	LoadSeconds   float64       `json:"load_seconds"`
	FitSeconds    float64       `json:"fit_seconds"`
	Objective     number        `json:"objective"`
	ObjectiveName string        `json:"objective_name"`
	Facts         []models.Fact `json:"facts,omitempty"`
	// Under MPI, the number of ranks and the bytes that rank 0 got from the others.
	Ranks         int   `json:"ranks,omitempty"`
	ReceivedBytes int64 `json:"received_bytes,omitempty"`
}

func (a *app) fitCommand() *cobra.Command {
	parent := &cobra.Command{Use: "fit", Short: "Train a model and save it", Example: `  gpufit fit lda posts.csv -k 20 -o posts.gpufit
  gpufit fit lda --help`}
	return perModel(parent, "INPUT...", func(cmd *cobra.Command, spec models.Spec) {
		f := &fitting{app: a, spec: spec, config: spec.NewConfig()}
		flags, checkpoint := cmd.Flags(), &f.config.Training().Checkpoint
		flags.StringVarP(&f.output, "output", "o", "", "model file to write (required)")
		addSettings(cmd, f.config)
		flags.BoolVar(&checkpoint.Resume, "resume", false, "continue from the checkpoint, or start afresh if there is none")
		flags.StringVar(&checkpoint.Path, "checkpoint", "", "checkpoint file (default: the output's name and "+checkpointSuffix+")")
		flags.DurationVar(&checkpoint.Every, "checkpoint-every", train.DefaultInterval, "time between checkpoints")
		f.in = addInputFlags(cmd, false)
		if spec.Input.TakesText() {
			flags.BoolVar(&f.in.KeepTexts, "keep-text", false, "store the typical documents' text in the model file")
		}
		cmd.RunE = func(cmd *cobra.Command, paths []string) error {
			if err := f.check(cmd, paths); err != nil {
				return err
			}
			return f.run(cmd.Context(), paths)
		}
	})
}

// check finds every fault that can be found before reading the input.
func (f *fitting) check(cmd *cobra.Command, paths []string) error {
	checkpoint := &f.config.Training().Checkpoint
	if f.output == "" || f.output == "-" {
		return usagef("name the model file to write with -o")
	}
	if checkpoint.Every <= 0 {
		return usagef("--checkpoint-every must be a positive time, such as 30s or 10m")
	}
	if err := resolve(cmd, f.config); err != nil {
		return err
	}
	if f.job != nil && !models.Splits(f.config) {
		return fmt.Errorf("%s, with these settings, does not run on several ranks: start one process", f.spec.Name)
	}
	if f.job != nil && slices.Contains(read.Paths(paths), "-") {
		return usagef("only one rank gets standard input: name a file")
	}
	device.UseScratch(cmp.Or(f.scratch, mapped.Beside(f.output)))
	// Nothing belongs beside a device such as /dev/null.
	if info, err := os.Stat(f.output); checkpoint.Path == "" && (err != nil || info.Mode().IsRegular()) {
		checkpoint.Path = f.output + checkpointSuffix
	}
	return cmp.Or(f.guard(f.in, paths, filesIn(f.config), f.output, checkpoint.Path), checkNotData(f.output))
}

func (f *fitting) run(ctx context.Context, paths []string) (err error) {
	start := time.Now()
	var loading time.Duration
	backend, set, err := f.openFor(func() (*data.Set, error) {
		began := time.Now()
		set, err := f.loadFor(ctx, f.in, paths, f.spec, f.config)
		if loading = time.Since(began); err == nil {
			f.noticef("read %s in %.2f s", shapeOf(set), loading.Seconds())
		}
		return set, err
	}, func(set *data.Set) device.Work { return device.Fitting(f.config, set) })
	if err != nil {
		return err
	}
	defer closeInto(&err, backend)
	model, err := f.train(ctx, backend, set)
	if err != nil || !f.leads() {
		return err
	}
	fitted := time.Since(start) - loading
	if err := models.SaveOrRescue(f.output, model); err != nil {
		return err
	}
	if err := f.config.Training().Checkpoint.Remove(); err != nil {
		f.notice(err.Error())
	}
	m := model.Common()
	curve := m.Summary.Curve
	return f.report(m, fitResult{
		Model: m.Model, Device: backend.Name(), shape: trainingShape(m), Components: m.Size(),
		Iterations: curve.Iterations, Converged: curve.Converged, LoadSeconds: loading.Seconds(), FitSeconds: fitted.Seconds(),
		Objective: number(curve.Objective()), ObjectiveName: curve.Name, Facts: m.Summary.Facts,
	})
}

func (f *fitting) train(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	if f.in.KeepTexts && set.Texts == nil {
		return nil, usagef("--keep-text needs an input that holds text")
	}
	opts := f.config.Training()
	meter := f.newMeter(f.spec.Name)
	opts.Progress, opts.Notice, opts.Group = meter.training, f.notice, f.group()
	model, err := f.config.Fit(ctx, backend, set)
	meter.close()
	if errors.As(err, new(*train.Interrupted)) {
		return nil, &stopped{fmt.Errorf("%w; run the same command with --resume to continue", err)}
	} else if errors.Is(err, train.ErrCheckpointFailed) {
		return nil, &stopped{err}
	}
	if err != nil || !f.in.KeepTexts {
		return model, err
	}
	withTexts, err := model.Common().WithTexts(set)
	if err == nil {
		*model.Common() = *withTexts
	}
	return model, err
}

func (f *fitting) report(m *models.Fitted, r fitResult) error {
	if f.job != nil {
		r.Ranks, r.ReceivedBytes = f.job.Size(), f.job.Received()
	}
	return f.print(r, func(w io.Writer) {
		fmt.Fprintf(w, "Fitted %s with %s in %.2f s (%s) and saved it as %s\n",
			r.Model, count(m.Size(), m.Summary.Component), r.FitSeconds, count(r.Iterations, "iteration"), f.output)
		printFacts(w, m)
	})
}
