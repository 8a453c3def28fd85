package cpu

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

var formNames = map[tableForm]string{denseForm: "dense", sparseForm: "sparse"}

func TestTokensConform(t *testing.T) {
	for _, isa := range ISAs() {
		for form, name := range formNames {
			t.Run(fmt.Sprint(isa, "/", name), func(t *testing.T) {
				t.Parallel()
				kerneltest.Tokens(t, &Backend{threads: 3, isa: isa, form: form}, kerneltest.FullEffort)
			})
		}
	}
}

func TestEveryProcessorThreadCountAndChunkSizeDrawsTheSameTopics(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words, topics := rapid.IntRange(1, 600).Draw(t, "words"), rapid.IntRange(1, 150).Draw(t, "topics")
		docs := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint32Range(0, uint32(words-1)), 0, 60), 1, 30).Draw(t, "docs")
		spec := kernels.TokenSpec{Corpus: data.NewCorpus(words, slices.Repeat(docs, 20)...), Topics: topics, Seed: rapid.Uint64().Draw(t, "seed")}
		prior := rapid.Map(rapid.Float64Range(-5, 2), func(x float64) float32 { return float32(math.Pow(10, x)) })
		s := kernels.Sweep{
			Priors: kernels.Priors{Doc: rapid.SliceOfN(prior, topics, topics).Draw(t, "alpha"), Word: prior.Draw(t, "beta")},
			Table:  kernels.Table(rapid.IntRange(0, 1).Draw(t, "table")),
		}
		form := tableForm(rapid.IntRange(0, 2).Draw(t, "form"))
		var want []uint16
		for i, isa := range slices.Concat([]ISA{Portable}, ISAs()) {
			run, err := (&Backend{threads: 1 + i, isa: isa, form: form, chunk: i * 997}).OpenTokens(spec)
			for s.Iteration = 1; s.Iteration <= 3 && err == nil; s.Iteration++ {
				err = run.Sweep(s)
			}
			if err != nil {
				t.Fatal(err)
			}
			got, _ := run.Assignments()
			if i == 0 {
				want = got
			} else if !slices.Equal(got, want) {
				t.Fatalf("%s on %d threads differs from portable Go on one", isa, 1+i)
			}
		}
	})
}

func TestFirstAboveMatchesALinearSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sums := slices.Sorted(slices.Values(rapid.SliceOfN(rapid.Float64Range(1e-9, 9), 1, 70).Draw(t, "sums")))
		target := rapid.OneOf(rapid.Float64Range(0, 10), rapid.SampledFrom(sums)).Draw(t, "target")
		want := slices.IndexFunc(sums[:len(sums)-1], func(s float64) bool { return s > target })
		if want < 0 {
			want = len(sums) - 1
		}
		if got := firstAbove(sums, math.Abs(target)); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}
