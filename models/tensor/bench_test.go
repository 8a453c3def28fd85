package tensor_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gpufit/gpufit/models/tensor"
	"github.com/gpufit/gpufit/models/train"
)

func BenchmarkFit(b *testing.B) {
	for _, missing := range []float64{0, 0.5} {
		r := rand.New(rand.NewPCG(1, 2))
		set := plant(r, normal(r, 100, 10), "", 1, missing, 100, 100).set
		for _, method := range []tensor.Method{tensor.CP, tensor.Tucker, tensor.Bayes} {
			b.Run(fmt.Sprint(method, "/missing=", missing), func(b *testing.B) {
				for b.Loop() {
					fit(b, set, tensor.Config{Method: method, Options: train.Options{Iterations: 20}})
				}
			})
		}
	}
}
