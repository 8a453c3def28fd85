package eval

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
)

func TestTopMatchesAStableSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values, n := rapid.SliceOf(rapid.SampledFrom([]float64{-2, -1, 0, 1, 2})).Draw(t, "values"), rapid.IntRange(0, 8).Draw(t, "n")
		want := make([]int, len(values))
		for i := range want {
			want[i] = i
		}
		slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
		if got := Top(values, n); !slices.Equal(got, want[:min(n, len(want))]) {
			t.Fatalf("got %v, want the first %d of %v", got, n, want)
		}
	})
}

func TestCoherenceOfAWorkedExample(t *testing.T) {
	// Of five documents, word 0 is in three, word 1 in two, and both in two. Word 2 is alone.
	corpus := data.NewCorpus(3, []uint32{0, 1, 1}, []uint32{1, 0}, []uint32{0}, []uint32{2}, nil)
	want := (math.Log(0.4/(0.6*0.4))/-math.Log(0.4) - 1 - 1) / 3
	got := Coherence(&data.Dense{Rows: 1, Cols: 3, Values: []float32{0.5, 0.3, 0.2}}, corpus)
	if !(math.Abs(got[0]-want) < 1e-12) {
		t.Errorf("got %v, want %v", got[0], want)
	}
}

func TestDiversityCountsSharedTopWords(t *testing.T) {
	components := data.NewDense(2, 60)
	for w := range DiversityWords {
		components.Row(0)[w], components.Row(1)[w+15] = 1, 1
	}
	if got := Diversity(components); got != 0.8 {
		t.Errorf("two topics that share 10 of 25 words have diversity %v, want 0.8", got)
	}
}

func TestWordsAndTopicsOfNoWeightAreNotScored(t *testing.T) {
	corpus := data.NewCorpus(4, []uint32{0, 1}, []uint32{2, 3}, []uint32{2, 3})
	components := &data.Dense{Rows: 3, Cols: 4, Values: []float32{0.5, 0.5, 0, 0, 0, 0, 0.5, 0.5, 0, 0, 0, 0}}
	npmi, diversity := MeanCoherence(Coherence(components, corpus), components), Diversity(components)
	if !(math.Abs(npmi-1) < 1e-12) || diversity != 1 {
		t.Errorf("two perfect topics and an empty one have NPMI %v and diversity %v", npmi, diversity)
	}
}
