package predict_test

import (
	"context"
	"log"
	"os"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/predict"
)

func ExampleJob_Write() {
	ctx, backend := context.Background(), cpu.New(0)
	points := &data.Set{
		Dense: &data.Dense{Rows: 4, Cols: 1, Values: []float32{0, 2, 10, 14}},
		IDs:   []string{"a", "b", "c", "d"},
	}
	model, err := kmeans.Fit(ctx, backend, points, kmeans.Config{Clusters: 2})
	if err != nil {
		log.Fatal(err)
	}
	job := predict.Job{Backend: backend, Model: model, Set: points}
	if err := job.Write(ctx, os.Stdout, predict.CSV); err != nil {
		log.Fatal(err)
	}
	// Output:
	// id,cluster,distance
	// a,1,1
	// b,1,1
	// c,0,2
	// d,0,2
}
