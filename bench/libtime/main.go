// Command libtime takes one model through the library's steps in one process,
// and prints the seconds of each as JSON. bench/all.py runs it.
//
//	libtime [FLAGS] MODEL INPUT
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/input"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
	_ "github.com/gpufit/gpufit/models/vae/autodiff" // trains the neural models
	"github.com/gpufit/gpufit/predict"
	"github.com/gpufit/gpufit/report"
)

func main() {
	var opts read.Options
	pflag.IntVar(&opts.Threads, "threads", 0, "CPU threads")
	pflag.Float64Var(&opts.MinDF, "min-df", 0, "fewest documents that a word must be in")
	pflag.StringSliceVar(&opts.Views, "views", nil, "columns of text")
	for name, value := range map[string]*string{"text": &opts.Text, "label": &opts.Label, "time": &opts.Time, "links": &opts.Links} {
		pflag.StringVar(value, name, "", "as in gpufit fit")
	}
	size, iterations := pflag.StringP("k", "k", "10", "components"), pflag.Int("iters", 0, "iterations")
	pflag.Parse()
	spec, err := catalog.Find(pflag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	config := spec.NewConfig()
	config.Training().Iterations = *iterations
	opts, err = input.For(spec, opts)
	if err := errors.Join(err, models.Set(config, models.SizeSetting, *size)); err != nil {
		log.Fatal(err)
	}
	if err := json.NewEncoder(os.Stdout).Encode(timeSteps(config, pflag.Args()[1:], opts)); err != nil {
		log.Fatal(err)
	}
}

func timeSteps(config models.Config, paths []string, opts read.Options) map[string]float64 {
	ctx, backend, seconds := context.Background(), cpu.New(opts.Threads), map[string]float64{}
	step := func(name string, do func() error) {
		start := time.Now()
		if err := do(); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
		seconds[name] = time.Since(start).Seconds()
	}
	var set *data.Set
	var model models.Model
	step("read", func() (err error) { set, err = read.Load(ctx, paths, opts); return err })
	step("fit", func() (err error) { model, err = config.Fit(ctx, backend, set); return err })
	step("predict", func() error {
		return predict.Job{Backend: backend, Model: model, Set: set}.Write(ctx, io.Discard, predict.CSV)
	})
	step("eval", func() error { _, err := models.Evaluate(ctx, backend, model, set); return err })
	step("report", func() error {
		return report.Write(ctx, io.Discard, model, report.Options{Input: set, Backend: backend})
	})
	return seconds
}
