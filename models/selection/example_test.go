package selection_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/selection"
)

func ExampleRun() {
	blobs, err := synth.Blobs(synth.Points{Rows: 1000, Cols: 20, Clusters: 4})
	if err != nil {
		log.Fatal(err)
	}
	opts := selection.Options{Sizes: []int{2, 3, 4, 5, 6, 8}}
	result, err := selection.Run(context.Background(), cpu.New(0), kmeans.Spec, &kmeans.Config{}, blobs, opts)
	if err != nil {
		log.Fatal(err)
	}
	inertia := result.Measures[0]
	fmt.Println(inertia.Name, "has its elbow at", inertia.Elbow)
	// Output: inertia has its elbow at 4
}
