package models

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
)

// rowReader presents a row of any kind of set as columns and values.
type rowReader struct {
	set  *data.Set
	form RowForm
	// index and values are scratch space; for a dense set, index is 0, 1, 2, ...
	index  []uint32
	values []float32
	counts []uint32 // by word, for a corpus; all zero between calls
	// kept, unless nil, holds each row that has been read.
	kept map[int]keptRow
}

type keptRow struct {
	index  []uint32
	values []float32
}

func newRowReader(set *data.Set, form RowForm) *rowReader {
	r := &rowReader{set: set, form: form}
	if set.Corpus != nil {
		r.counts = make([]uint32, set.Cols())
	} else if set.Dense != nil {
		for c := range set.Cols() {
			r.index = append(r.index, uint32(c))
		}
	}
	return r
}

// read returns slices that are valid until the next call.
func (r *rowReader) read(row int) (index []uint32, values []float32) {
	if r.kept == nil {
		return r.convert(row)
	}
	kept, ok := r.kept[row]
	if !ok {
		index, values = r.convert(row)
		kept = keptRow{slices.Clone(index), slices.Clone(values)}
		r.kept[row] = kept
	}
	return kept.index, kept.values
}

func (r *rowReader) convert(row int) (index []uint32, values []float32) {
	memory.Touch(memory.Scattered)
	switch {
	case r.set.Corpus != nil:
		index, values = r.countWords(r.set.Corpus.Doc(row))
	case r.set.Sparse != nil:
		index, values = r.set.Sparse.Row(row)
	default:
		index, values = r.index, r.set.Dense.Row(row)
	}
	if r.form == RowAsRead {
		return index, values
	}
	r.values = append(r.values[:0], values...)
	squares, total := 0.0, 0.0
	values = r.values
	for i, v := range values {
		switch r.form {
		case RowShares:
			total += float64(v)
		case RowRoots:
			v = float32(math.Sqrt(math.Abs(float64(v))))
		}
		values[i], squares = v, squares+float64(v)*float64(v)
	}
	if r.form == RowShares {
		squares = total * total
	}
	if squares > 0 {
		factor := 1 / math.Sqrt(squares)
		for i, v := range values {
			values[i] = float32(float64(v) * factor)
		}
	}
	return index, values
}

func (r *rowReader) countWords(doc []uint32) (index []uint32, values []float32) {
	r.index, r.values = slices.Grow(r.index[:0], len(doc)), slices.Grow(r.values[:0], len(doc))
	index, counts, distinct := r.index[:len(doc)], r.counts, 0
	for _, w := range doc {
		index[distinct] = w
		if counts[w]++; counts[w] == 1 {
			distinct++
		}
	}
	index, values = index[:distinct], r.values[:distinct]
	for i, w := range index {
		values[i], counts[w] = float32(counts[w]), 0
	}
	return index, values
}
