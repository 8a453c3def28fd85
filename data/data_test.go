package data

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// drawCounts returns the same counts as a dense matrix and as a corpus.
func drawCounts(t *rapid.T) (dense, corpus *Set) {
	rows, cols := rapid.IntRange(1, 6).Draw(t, "rows"), rapid.IntRange(1, 6).Draw(t, "cols")
	dense, corpus = &Set{Dense: NewDense(rows, cols)}, &Set{Corpus: NewCorpus(cols)}
	for r := range rows {
		doc := rapid.SliceOfN(rapid.Uint32Range(0, uint32(cols-1)), 0, 9).Draw(t, "doc")
		corpus.Corpus.Append(doc)
		for _, w := range doc {
			dense.Dense.Row(r)[w]++
		}
	}
	return dense, corpus
}

func TestConversionsAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dense, corpus := drawCounts(t)
		sparse := &Set{Sparse: corpus.Counts()}
		if err := sparse.Validate(); err != nil || sparse.Hash() != (&Set{Sparse: dense.Counts()}).Hash() {
			t.Fatalf("%v and %v: %v", sparse.Sparse, dense.Counts(), err)
		}
		tokens, err := dense.Tokens()
		if err != nil {
			t.Fatal(err)
		}
		for d := range corpus.Rows() {
			if !slices.Equal(tokens.Doc(d), slices.Sorted(slices.Values(corpus.Corpus.Doc(d)))) {
				t.Fatalf("document %d is %v, not %v", d, tokens.Doc(d), corpus.Corpus.Doc(d))
			}
		}
	})
}

func TestSliceEqualsPick(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dense, corpus := drawCounts(t)
		lo := rapid.IntRange(0, dense.Rows()-1).Draw(t, "lo")
		var rows []int
		for r := lo; r < dense.Rows(); r++ {
			rows = append(rows, r)
		}
		for _, set := range []*Set{dense, corpus, {Sparse: dense.Counts()}} {
			set.Weights = []float32{1, 2, 3, 4, 5, 6}[:set.Rows()]
			sliced := set.Slice(lo, set.Rows())
			if err := sliced.Validate(); err != nil || sliced.Hash() != set.Pick(rows).Hash() || sliced.ID(0) != set.ID(lo) || sliced.Weights[0] != set.Weights[lo] {
				t.Fatalf("%+v and %+v: %v", sliced, set.Pick(rows), err)
			}
		}
	})
}

func matrix(cols int, values ...float32) *Dense {
	return &Dense{Rows: len(values) / cols, Cols: cols, Values: values}
}

func TestHashTellsSetsApart(t *testing.T) {
	seen := map[string]bool{}
	for i, set := range []*Set{
		{Dense: matrix(1, 1, 2)}, {Dense: matrix(2, 1, 2)}, {Dense: matrix(1, 2, 1)}, {Dense: matrix(1, 1, 2), Weights: []float32{1, 3}},
		{Corpus: NewCorpus(2, []uint32{0, 1}, nil)}, {Corpus: NewCorpus(2, []uint32{0}, []uint32{1})},
	} {
		if seen[set.Hash()] {
			t.Errorf("set %d has an earlier one's hash", i)
		}
		seen[set.Hash()] = true
	}
}

func TestFaultsAreNamed(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for want, set := range map[string]*Set{
		"exactly one":             {},
		"row 2, column 1 is NaN":  {Dense: matrix(1, 0, nan)},
		"row 1, column 2 is +Inf": {Dense: matrix(2, nan, inf), Missing: true},
		"only 2 columns":          {Corpus: NewCorpus(2, []uint32{2})},
		"ends before it starts":   {Corpus: &Corpus{Offsets: []int64{0, 1, 0}}},
		"do not ascend":           {Sparse: &Sparse{Cols: 2, Offsets: []int64{0, 2}, Index: []uint32{1, 1}, Values: []float32{1, 1}}},
		"1 labels for 2 rows":     {Dense: matrix(1, 0, 0), Labels: []string{"a"}},
		"2 column names for 1":    {Dense: matrix(1, 0), Schema: Schema{Columns: []string{"a", "b"}}},
	} {
		if err := set.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for want, value := range map[string]float32{"is -1": -1, "is 0.5": 0.5, "the limit is": 2 * MaxDocTokens} {
		if _, err := (&Set{Dense: matrix(1, value)}).Tokens(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
