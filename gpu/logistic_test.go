//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"testing"

	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestLogitsConform(t *testing.T) {
	growth := 1
	if emulator.Hardware() && !testing.Short() {
		growth = 10
	}
	kerneltest.Logits(t, emulator.Open(t, Open), growth)
}

func TestLogitsSurviveEveryDriverFailure(t *testing.T) {
	emulator.FailEach(t, func() (err error) {
		b, err := Open(0)
		if err != nil {
			return err
		}
		counts, first := b.NewFactor(1, 1)
		logits, second := b.NewFactor(1, 1)
		mixtures, third := b.NewFactor(1, 1)
		defer func() { err = errors.Join(err, kernels.Closers{counts, logits, mixtures, b}.Close()) }()
		if err := cmp.Or(first, second, third); err != nil {
			return err
		}
		prior := kernels.NewNormalPrior([]float64{0}, []float64{1})
		return cmp.Or(b.DrawLogits(kernels.LogitStep{Counts: counts, Logits: logits, Mixtures: mixtures, Prior: prior, Rounds: 1, Keys: []random.Key{1}}), b.wait())
	})
}

// BenchmarkLogits has NYTimes's number of documents.
func BenchmarkLogits(b *testing.B) {
	docs := 300_000
	if !emulator.Hardware() {
		docs = 2
	}
	for _, topics := range []int{100, 400} {
		b.Run(fmt.Sprint("k=", topics), func(b *testing.B) {
			backend := emulator.Open(b, Open)
			kerneltest.BenchmarkLogits(b, backend, docs, topics, backend.wait)
		})
	}
}
