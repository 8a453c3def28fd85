package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/device"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
	"github.com/gpufit/gpufit/predict"
)

// predicting is one call of predict.
type predicting struct {
	*app
	job    predict.Job
	in     *input
	output string
}

type predictResult struct {
	Model  string `json:"model"`
	Device string `json:"device"`
	shape
	UnknownWords   int64   `json:"unknown_words"`
	LoadSeconds    float64 `json:"load_seconds"`
	PredictSeconds float64 `json:"predict_seconds"`
}

func (a *app) predictCommand() *cobra.Command {
	cmd := command("predict FILE INPUT...", "Write one row of results for each input row", `  gpufit predict posts.gpufit new.csv -o topics.csv
  gpufit predict posts.gpufit new.csv --token-topics -o tokens.jsonl`)
	p := &predicting{app: a}
	cmd.Flags().StringVarP(&p.output, "output", "o", "", "a .csv, .jsonl, .npy or .png file (default: CSV on standard output)")
	addSettings(cmd, &p.job.Options)
	p.in = addInputFlags(cmd, true)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := p.open(args[0], args[1:]); err != nil {
			return err
		}
		return p.run(cmd.Context(), args[1:])
	}
	return cmd
}

// open checks the output and loads the model.
func (p *predicting) open(modelPath string, paths []string) (err error) {
	if p.output == "-" {
		p.output = ""
	}
	if p.output == "" && p.json {
		return usagef("--json prints a summary, so the rows need a file: give -o, such as -o rows.jsonl")
	}
	if err := p.guard(p.in, paths, []string{modelPath}, p.output); err != nil {
		return err
	}
	format := predict.CSV
	if p.output != "" {
		if format, err = predict.FormatOf(p.output); err != nil {
			return usage(err)
		}
	}
	if p.job.Model, err = catalog.Load(modelPath); err != nil {
		return err
	}
	return usage(format.Check(p.job.Model, p.job.Options))
}

func (p *predicting) run(ctx context.Context, paths []string) (err error) {
	job := p.job
	var loading time.Duration
	job.Backend, job.Set, err = p.openFor(func() (*data.Set, error) {
		defer func(began time.Time) { loading = time.Since(began) }(time.Now())
		return p.loadLike(ctx, p.in, paths, job.Model)
	}, func(set *data.Set) device.Work { return device.Applying(job.Model, set, job.Options) })
	if err != nil {
		return err
	}
	defer closeInto(&err, job.Backend)
	if job.Options.Fill && job.Set.Dense == nil && len(job.Set.Blanks) == 0 {
		p.noticef("there is no cell to fill: in a list, give each cell that is wanted a row with no value, and pass --absent missing")
	}
	if p.output == "" {
		return job.Write(ctx, p.stdout, predict.CSV)
	}
	loaded, meter := time.Now(), p.newMeter("predict")
	job.Progress = func(rows int) {
		meter.show(int64(rows), int64(job.Set.Rows()), 1, "rows", func() string { return fmt.Sprintf("row %d/%d", rows, job.Set.Rows()) })
	}
	job.Progress(0)
	err = job.Save(ctx, p.output)
	if meter.close(); err != nil {
		return err
	}
	p.noticef("wrote %s to %s in %.2f s", count(job.Set.Rows(), "row"), p.output, time.Since(loaded).Seconds())
	if !p.json {
		return nil
	}
	_, unknown := models.CountWords(job.Set)
	return p.printJSON(predictResult{
		Model: job.Model.Common().Model, Device: job.Backend.Name(), shape: shapeOf(job.Set), UnknownWords: int64(unknown),
		LoadSeconds: loading.Seconds(), PredictSeconds: time.Since(loaded).Seconds(),
	})
}
