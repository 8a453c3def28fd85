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
	counts := countColumns(&out)
	if len(stopWords) > 0 {
		if err := forgetStopWords(counts, set.Schema.Columns, stopWords); err != nil {
			return nil, err
		}
	}
	kept, err := limits.choose(counts, func(id uint32) string { return set.Schema.Column(int(id)) })
	if err != nil {
		return nil, err
	}
	slices.Sort(kept)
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

func countColumns(set *data.Set) *frequencies {
	f := newFrequencies(set.Cols())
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
	return f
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
