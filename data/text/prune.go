package text

import (
	"errors"
	"slices"

	"github.com/gpufit/gpufit/data"
)

// Prune returns a bag of words or a matrix without the columns that are stop
// words, unused or outside the limits. A limit left at zero does not apply, and with no
// limits or stop words the result is set itself. Rows and the order of columns
// are kept. Unnamed columns are named by their old numbers, from 0. A dense
// matrix becomes a sparse one.
func Prune(set *data.Set, limits Limits, stopWords []string) (*data.Set, error) {
	if limits == (Limits{}) && len(stopWords) == 0 {
		return set, nil
	}
	if err := errors.Join(limits.Validate(), set.Validate()); err != nil {
		return nil, err
	}
	out := *set
	if set.Dense != nil {
		out.Dense, out.Sparse = nil, set.Counts()
	}
	tally := NewTally(set.Cols())
	tally.Add(&out)
	kept, err := tally.Choose(&set.Schema, limits, stopWords)
	if err != nil {
		return nil, err
	}
	out.Schema.Columns, out.Schema.Width = make([]string, len(kept)), len(kept)
	for column, id := range kept {
		out.Schema.Columns[column] = set.Schema.Column(int(id))
	}
	if columns := renumber(kept, set.Cols()); out.Corpus != nil {
		out.Corpus = pruneCorpus(out.Corpus, columns, len(kept))
	} else {
		out.Sparse = pruneSparse(out.Sparse, columns, len(kept))
	}
	return &out, nil
}

// Tally chooses the columns that Prune would keep, for a matrix that arrives
// some rows at a time.
type Tally struct{ counts *frequencies }

// NewTally returns a Tally of no rows.
func NewTally(cols int) *Tally { return &Tally{newFrequencies(cols)} }

// Choose returns the columns to keep, in ascending order. It ends the tally.
func (t *Tally) Choose(schema *data.Schema, limits Limits, stopWords []string) ([]uint32, error) {
	if len(stopWords) > 0 {
		if err := forgetStopWords(t.counts, schema.Columns, stopWords); err != nil {
			return nil, err
		}
	}
	limits.MinDF = max(limits.MinDF, 1/float64(max(t.counts.docs, 1))) // an unused column goes too
	kept, err := limits.choose(t.counts, func(id uint32) string { return schema.Column(int(id)) })
	slices.Sort(kept)
	return kept, err
}

// Add counts the rows of a corpus or a sparse matrix.
func (t *Tally) Add(set *data.Set) {
	f := t.counts
	for r := range set.Rows() {
		if set.Corpus != nil {
			f.addTokens(set.Corpus.Doc(r))
			continue
		}
		f.docs++
		index, values := set.Sparse.Row(r)
		for i, v := range values {
			if v != 0 {
				f.words[index[i]].add(uint32(f.docs), float64(v))
			}
		}
	}
}

func forgetStopWords(counts *frequencies, names, stopWords []string) error {
	if names == nil {
		return errors.New("--stopwords needs the words of the columns: give --vocab")
	}
	var s splitter
	stop, left := setOf(foldList(stopWords)), len(names)
	for id, name := range names {
		if stop[s.spell(name)] {
			counts.words[id], left = frequency{}, left-1
		}
	}
	if left == 0 {
		return errors.New("--stopwords left no words")
	}
	return nil
}

func pruneCorpus(c *data.Corpus, columns []int32, width int) *data.Corpus {
	out := data.NewCorpus(width)
	out.Words = make([]uint32, 0, len(c.Words))
	for d := range c.Docs() {
		out.Words = appendColumns(out.Words, c.Doc(d), columns)
		out.Offsets = append(out.Offsets, int64(len(out.Words)))
	}
	return out
}

func pruneSparse(m *data.Sparse, columns []int32, width int) *data.Sparse {
	out := &data.Sparse{Cols: width, Offsets: []int64{0}, Index: make([]uint32, 0, len(m.Index)), Values: make([]float32, 0, len(m.Index))}
	for r := range m.Rows() {
		index, values := m.Row(r)
		for i, id := range index {
			if column := columns[id]; column >= 0 {
				out.Index, out.Values = append(out.Index, uint32(column)), append(out.Values, values[i])
			}
		}
		out.Offsets = append(out.Offsets, int64(len(out.Index)))
	}
	return out
}
