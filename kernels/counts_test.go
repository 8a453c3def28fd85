package kernels

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func sparseCounts(dense [][]int64) *TopicCounts {
	c := &TopicCounts{Topics: len(dense[0]), Offsets: []int64{0}}
	for _, row := range dense {
		for k, n := range row {
			if n != 0 {
				c.Topic, c.Count = append(c.Topic, uint16(k)), append(c.Count, n)
			}
		}
		c.Offsets = append(c.Offsets, int64(len(c.Topic)))
	}
	return c
}

func TestAddWorksCellByCell(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words, topics := rapid.IntRange(1, 5).Draw(t, "words"), rapid.IntRange(1, 6).Draw(t, "topics")
		table := rapid.SliceOfN(rapid.SliceOfN(rapid.Int64Range(0, 2), topics, topics), words, words)
		a, b := table.Draw(t, "a"), table.Draw(t, "b")
		times := rapid.SampledFrom([]int{1, 300}).Draw(t, "times") // enough words for several workers
		sign := rapid.SampledFrom([]int64{1, -1}).Draw(t, "sign")
		got := sparseCounts(table.Draw(t, "earlier contents"))
		err := got.Add(0, sparseCounts(slices.Repeat(a, times)), sparseCounts(slices.Repeat(b, times)), sign)
		for w := range a {
			for k := range a[w] {
				a[w][k] += sign * b[w][k]
			}
		}
		want := sparseCounts(slices.Repeat(a, times))
		if err != nil || !slices.Equal(got.Offsets, want.Offsets) || !slices.Equal(got.Topic, want.Topic) || !slices.Equal(got.Count, want.Count) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestDamagedCountsAreRefused(t *testing.T) {
	for name, damage := range map[string]func(*TopicCounts){
		"no offsets":         func(c *TopicCounts) { c.Offsets = nil },
		"offsets descend":    func(c *TopicCounts) { c.Offsets[1] = 9 },
		"offsets overrun":    func(c *TopicCounts) { c.Offsets[2] = 9 },
		"topic out of range": func(c *TopicCounts) { c.Topic[1] = 2 },
		"topic repeated":     func(c *TopicCounts) { c.Topic[1] = 0 },
		"count of zero":      func(c *TopicCounts) { c.Count[0] = 0 },
		"counts missing":     func(c *TopicCounts) { c.Count = c.Count[:1] },
	} {
		c := sparseCounts([][]int64{{1, 2}, {0, 3}})
		if damage(c); c.Validate() == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestNewHistogram(t *testing.T) {
	got := NewHistogram([]int64{9, 2, 0, 1}, []int64{70, 4, 70})
	if want := (Histogram{{1, 2}, {3, 1}, {4, 1}, {70, 2}}); !slices.Equal(got, want) || got.Sum() != 149 {
		t.Errorf("got %v with sum %d, want %v with sum 149", got, got.Sum(), want)
	}
}
