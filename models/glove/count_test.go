package glove

import (
	"context"
	"errors"
	"math"
	"os"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

var must = assert.NoError

// naiveCounts looks at every two tokens of every document.
func naiveCounts(corpus *data.Corpus, window int) map[[2]int]float64 {
	counts := map[[2]int]float64{}
	for d := range corpus.Docs() {
		doc := corpus.Doc(d)
		for i, w := range doc {
			for j, c := range doc {
				if apart := max(i-j, j-i); apart > 0 && apart <= window {
					counts[[2]int{int(w), int(c)}] += 1 / float64(apart)
				}
			}
		}
	}
	return counts
}

// count gives each pair its count as its weight. A chunk of 0 is the counter's own.
func count(t rapid.TB, corpus *data.Corpus, window, threads int, chunk int64) kernels.Weighted {
	c, err := newCounter(context.Background(), corpus, window, threads)
	if must(t, err); chunk > 0 {
		c.chunk = chunk
	}
	m, err := c.pairs(func(x float64) float64 { return x })
	must(t, err)
	must(t, m.Validate())
	return m
}

func TestCountsEqualANaiveCounterAtAnyChunkAndThreads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SampledFrom([]int{1, 3, 64, 65, 200}).Draw(t, "words")
		corpus := data.NewCorpus(words, rapid.SliceOfN(rapid.SliceOfN(rapid.Uint32Range(0, uint32(words-1)), 0, 60), 0, 8).Draw(t, "documents")...)
		if rapid.Bool().Draw(t, "a document longer than any window") {
			for i := range 270 {
				corpus.Words = append(corpus.Words, uint32(i*i%words))
			}
			corpus.Append(nil)
		}
		window := rapid.SampledFrom([]int{1, 2, 10, 23, MaxWindow}).Draw(t, "window")
		got, want := count(t, corpus, window, 1, 0), naiveCounts(corpus, window)
		if len(got.Index) != len(want) {
			t.Fatalf("there are %d pairs, not %d", len(got.Index), len(want))
		}
		for w := range words {
			for at := got.Offsets[w]; at < got.Offsets[w+1]; at++ {
				x := want[[2]int{w, int(got.Index[at])}]
				if !(math.Abs(float64(got.Weights[at])/x-1) < 1e-6 && math.Abs(float64(got.Values[at])-math.Log(x)) < 2e-6) {
					t.Fatalf("words %d and %d have a count of %v, with logarithm %v, not %v", w, got.Index[at], got.Weights[at], got.Values[at], x)
				}
			}
		}
		if cut := count(t, corpus, window, rapid.IntRange(1, 5).Draw(t, "threads"), rapid.Int64Range(3, 90).Draw(t, "chunk")); !reflect.DeepEqual(cut, got) {
			t.Fatal("chunks or threads change the counts")
		}
	})
}

func TestCountsGoToScratchWhereMemoryIsShort(t *testing.T) {
	set, err := synth.Corpus(synth.Text{Docs: 100, Words: 3000, Tokens: 100_000})
	must(t, err)
	want := count(t, set.Corpus, 4, 2, 0)
	c, err := newCounter(t.Context(), set.Corpus, 4, 2)
	must(t, err)

	defer func(limit func() int64, scratch string) { memory.Limit, memory.Scratch = limit, scratch }(memory.Limit, memory.Scratch)
	memory.Limit, memory.Scratch, c.chunk = func() int64 { return 0 }, t.TempDir(), 40_000
	got, err := c.pairs(func(x float64) float64 { return x })
	must(t, err)
	if mapped.Find(raw.Bytes(got.Index)) == nil || !reflect.DeepEqual(got, want) {
		t.Error("the counts are not on disk, or differ from those made in memory")
	}
	releasePairs(got)
	if left, err := os.ReadDir(memory.Scratch); err != nil || len(left) > 0 {
		t.Errorf("scratch files are left: %v, %v", left, err)
	}
	memory.Scratch += "/absent"
	if _, err := c.pairs(math.Sqrt); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an absent scratch folder gives %v", err)
	}
}

func BenchmarkCount(b *testing.B) {
	set, err := synth.Corpus(synth.Text{Tokens: 500_000, Words: 10_000})
	must(b, err)
	cfg := Config{}
	must(b, cfg.Resolve())
	for b.Loop() {
		pairs, err := cfg.countPairs(b.Context(), set.Corpus, false, 1)
		must(b, err)
		releasePairs(pairs)
	}
	b.ReportMetric(float64(len(set.Corpus.Words))*float64(b.N)/b.Elapsed().Seconds(), "tokens/s")
}
