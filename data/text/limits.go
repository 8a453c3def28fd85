package text

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Limits prune a vocabulary by document frequency: the number of documents
// that a word occurs in.
type Limits struct {
	// MinDF drops words in fewer documents. Below 1 it is a share of them all.
	MinDF float64
	// MaxDF drops words in more documents. Up to 1 it is a share of them all.
	MaxDF float64
	// MaxVocab keeps only that many of the remaining words, the most frequent.
	MaxVocab int
}

// DefaultLimits returns the limits for text with that many non-blank documents.
// Small collections are pruned less, since each of their words is rare.
func DefaultLimits(docs int) Limits {
	l := Limits{MinDF: 5, MaxDF: 0.95, MaxVocab: 100_000}
	switch {
	case docs < 50:
		l.MinDF, l.MaxDF = 1, 1
	case docs < 500:
		l.MinDF = 2
	case docs < 5000:
		l.MinDF = 3
	}
	return l
}

// Validate checks that no limit is negative or NaN.
func (l Limits) Validate() error {
	if l.MinDF >= 0 && l.MaxDF >= 0 && l.MaxVocab >= 0 {
		return nil
	}
	return fmt.Errorf("--min-df, --max-df and --max-vocab must be positive, not %v, %v and %d", l.MinDF, l.MaxDF, l.MaxVocab)
}

// or fills the limits left at zero from defaults.
func (l Limits) or(defaults Limits) Limits {
	return Limits{cmp.Or(l.MinDF, defaults.MinDF), cmp.Or(l.MaxDF, defaults.MaxDF), cmp.Or(l.MaxVocab, defaults.MaxVocab)}
}

// bounds returns the fewest and most documents, of docs, that a word may be in.
func (l Limits) bounds(docs int) (lo, hi uint32) {
	const slack = 1e-6 // 0.07 × 100 is not quite 7
	least, most := l.MinDF, cmp.Or(l.MaxDF, 1)
	if least < 1 {
		least *= float64(docs)
	}
	if most <= 1 {
		most *= float64(docs)
	}
	return uint32(min(math.Ceil(max(least-slack, 1)), math.MaxUint32)), uint32(min(most+slack, math.MaxUint32))
}

// choose returns the words within the limits, by falling frequency and then name.
func (l Limits) choose(f *frequencies, name func(id uint32) string) ([]uint32, error) {
	lo, hi := l.bounds(f.docs)
	var kept []uint32
	var rare, common int
	for id, word := range f.words {
		switch {
		case word.docs > hi:
			common++
		case word.docs >= lo:
			kept = append(kept, uint32(id))
		case word.docs > 0:
			rare++
		}
	}
	if len(kept) == 0 {
		return nil, fmt.Errorf("pruning left no words in %d documents: %d words are in fewer than %d (--min-df) and %d in more than %d (--max-df); lower --min-df or raise --max-df",
			f.docs, rare, lo, common, hi)
	}
	slices.SortFunc(kept, func(a, b uint32) int {
		if order := cmp.Compare(f.words[b].total, f.words[a].total); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(name(a), name(b)), cmp.Compare(a, b))
	})
	return kept[:min(len(kept), cmp.Or(l.MaxVocab, len(kept)))], nil
}

// frequency counts the uses of one word, or of one pair.
type frequency struct {
	total   float64
	docs    uint32
	lastRow uint32
}

// add counts n uses in a row. Rows are numbered from 1 and come in order.
func (f *frequency) add(row uint32, n float64) {
	var first uint32
	if f.lastRow != row {
		first = 1
	}
	f.total, f.docs, f.lastRow = f.total+n, f.docs+first, row
}

// frequencies counts every word of a collection.
type frequencies struct {
	words          []frequency
	docs, nonBlank int
}

func newFrequencies(words int) *frequencies { return &frequencies{words: make([]frequency, words)} }

func (f *frequencies) addTokens(doc []uint32) {
	f.docs, f.nonBlank = f.docs+1, f.nonBlank+min(len(doc), 1)
	for _, id := range doc {
		f.words[id].add(uint32(f.docs), 1)
	}
}

// renumber returns, for each of n ids, its position in kept or else -1.
func renumber(kept []uint32, n int) []int32 {
	columns := slices.Repeat([]int32{-1}, n)
	for column, id := range kept {
		columns[id] = int32(column)
	}
	return columns
}

// appendColumns appends the columns of the ids that have one. out may be ids[:0].
func appendColumns(out, ids []uint32, columns []int32) []uint32 {
	n := len(out)
	out = slices.Grow(out, len(ids))[:n+len(ids)]
	for _, id := range ids {
		column := columns[id]
		out[n] = uint32(column)
		n += 1 + int(column>>31)
	}
	return out[:n]
}
