package report_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/report"
)

func ExampleWrite() {
	ctx, backend := context.Background(), cpu.New(0)
	set, err := synth.Corpus(synth.Text{Docs: 50, Words: 200, Topics: 3})
	if err != nil {
		log.Fatal(err)
	}
	model, err := lda.Fit(ctx, backend, set, lda.Config{Topics: 3})
	if err != nil {
		log.Fatal(err)
	}

	// report.Save writes to a file instead.
	var page strings.Builder
	if err := report.Write(ctx, &page, model, report.Options{Title: "Three topics", Input: set, Backend: backend}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Contains(page.String(), "<title>Three topics</title>"))
	// Output: true
}
