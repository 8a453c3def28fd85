package models_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/device"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
	"github.com/gpufit/gpufit/models/lda"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// What the commands fit, show and eval do.
func Example() {
	ctx := context.Background()
	set, err := read.Load(ctx, []string{"../examples/notes.csv"}, read.Options{})
	check(err)
	config := lda.Config{Topics: 6}
	backend, err := device.Open(device.Options{Work: device.Fitting(&config, set)}) // a GPU, unless the job is small
	check(err)
	defer func() { check(backend.Close()) }()

	model, err := lda.Fit(ctx, backend, set, config)
	check(err)

	var leaders []string
	for _, words := range model.TopWords(1, models.Probable) {
		leaders = append(leaders, words[0].Word)
	}
	fmt.Println(slices.Sorted(slices.Values(leaders)))

	held, err := read.Load(ctx, []string{"../examples/new-notes.csv"}, read.Options{Like: &model.Schema})
	check(err)
	scores, err := models.Evaluate(ctx, backend, model, held)
	check(err)
	fmt.Println("better than chance:", models.ScoreOf(scores, "perplexity") < float64(set.Cols()))
	// Output:
	// [bank code dough soil team telescope]
	// better than chance: true
}

// A model chosen by name, with a checkpoint, as a long job would run it.
func Example_byName() {
	ctx := context.Background() // signal.NotifyContext would make Ctrl-C save a checkpoint
	backend, err := device.Open(device.Options{Choice: device.CPU})
	check(err)
	set, err := read.Load(ctx, []string{"../examples/notes.csv"}, read.Options{})
	check(err)
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	path := filepath.Join(dir, "notes.gpufit")

	spec, err := catalog.Find("lda")
	check(err)
	config := spec.NewConfig()
	check(models.Set(config, "k", "4"))
	checkpoint := &config.Training().Checkpoint
	checkpoint.Path, checkpoint.Resume = path+".checkpoint", true
	model, err := config.Fit(ctx, backend, set)
	check(err)
	check(models.Save(path, model))
	check(checkpoint.Remove())

	loaded, err := catalog.Load(path)
	check(err)
	fmt.Println(loaded.Common().Model, loaded.Common().Size())
	// Output: lda 4
}
