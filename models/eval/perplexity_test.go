package eval

import (
	"errors"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
)

func TestSplitHalvesTheBagWhateverItsOrderOrPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		doc := rapid.SliceOf(rapid.Uint32Range(0, 9)).Draw(t, "doc")
		observed, scored := Split(data.NewCorpus(10, doc, rapid.Permutation(doc).Draw(t, "reordered")))
		both := slices.Concat(observed.Doc(0), scored.Doc(0))
		slices.Sort(both)
		if !slices.Equal(both, slices.Sorted(slices.Values(doc))) || len(scored.Doc(0)) != len(doc)/2 {
			t.Fatalf("%v became %v and %v", doc, observed.Doc(0), scored.Doc(0))
		}
		if !slices.Equal(observed.Doc(0), observed.Doc(1)) || !slices.Equal(scored.Doc(0), scored.Doc(1)) {
			t.Fatal("the same bag was split in two ways")
		}
	})
}

func TestAUniformModelScoresTheVocabularySize(t *testing.T) {
	corpus := data.NewCorpus(77, []uint32{1, 2, 3}, nil, []uint32{5}, []uint32{76, 76, 0, 9})
	uniform := func(*data.Corpus) (func(int, uint32) float64, error) {
		return func(int, uint32) float64 { return 1.0 / 77 }, nil
	}
	for _, batch := range []int{1, 3, 100} {
		if got, err := Perplexity(corpus, batch, uniform); err != nil || !(math.Abs(got-77) < 1e-12) {
			t.Errorf("in batches of %d: got %v, %v", batch, got, err)
		}
	}
	if _, err := Perplexity(corpus.Slice(1, 3), 10, uniform); !errors.Is(err, ErrNothingToScore) {
		t.Errorf("documents too short to score gave %v", err)
	}
}

func TestTheModelNeverSeesTheScoredHalf(t *testing.T) {
	corpus := data.NewCorpus(12, []uint32{0, 1, 2, 3, 4, 5}, []uint32{6, 7, 8, 9, 10, 11})
	got, err := Perplexity(corpus, 1, func(observed *data.Corpus) (func(int, uint32) float64, error) {
		return func(d int, w uint32) float64 {
			if slices.Contains(observed.Doc(d), w) {
				return 1
			}
			return 0.25
		}, nil
	})
	if err != nil || !(math.Abs(got-4) < 1e-12) {
		t.Errorf("got %v, %v; want 4", got, err)
	}
}
