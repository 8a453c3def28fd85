package export_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/export"
	"github.com/gpufit/gpufit/models/lda"
)

func ExampleJob_Save() {
	ctx, backend := context.Background(), cpu.New(0)
	set, err := synth.Corpus(synth.Text{Docs: 50, Words: 200, Topics: 3})
	if err != nil {
		log.Fatal(err)
	}
	model, err := lda.Fit(ctx, backend, set, lda.Config{Topics: 3})
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "for-mallet")
	if err != nil {
		log.Fatal(err)
	}

	paths, err := export.Job{Model: model, Format: export.MALLET, Input: set, Backend: backend}.Save(ctx, dir)
	for _, path := range paths {
		fmt.Println(filepath.Base(path))
	}
	fmt.Println(err, os.RemoveAll(dir))
	// Output:
	// topic-keys.txt
	// corpus.txt
	// state.gz
	// doc-topics.txt
	// <nil> <nil>
}
