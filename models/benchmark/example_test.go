package benchmark_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/models/benchmark"
	"github.com/gpufit/gpufit/models/lda"
)

func ExampleCompare() {
	corpus, err := synth.Corpus(synth.Text{Docs: 200, Words: 1000, Topics: 5})
	if err != nil {
		log.Fatal(err)
	}
	runs, err := benchmark.Compare(context.Background(), &lda.Config{Topics: 5}, corpus, cpu.New(1))
	if err != nil {
		log.Fatal(err)
	}
	for _, run := range runs { // run.Fit and run.Rate hold the timings
		fmt.Println(run.Device, run.Iterations, run.Scores[0].Name)
	}
	// Output: cpu 50 perplexity
}
