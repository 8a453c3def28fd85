package data

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestCountsOfLongAndShortDocuments(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := NewCorpus(rapid.SampledFrom([]int{1, 65, 20_000}).Draw(t, "vocabulary"))
		for _, doc := range rapid.SliceOf(rapid.SliceOfN(rapid.Uint32Max(uint32(c.Vocabulary-1)), 0, 30)).Draw(t, "documents") {
			c.Append(doc)
		}
		m := (&Set{Corpus: c}).Counts()
		for d := range c.Docs() {
			want := map[uint32]float32{}
			for _, w := range c.Doc(d) {
				want[w]++
			}
			index, values := m.Row(d)
			if !slices.Equal(index, slices.Sorted(maps.Keys(want))) || !slices.EqualFunc(index, values, func(w uint32, n float32) bool { return want[w] == n }) {
				t.Fatalf("%v has the words %v with the counts %v", c.Doc(d), index, values)
			}
		}
	})
}
