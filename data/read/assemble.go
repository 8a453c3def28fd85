package read

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
)

// noColumn is the column of an entry that is not in the result.
const noColumn = math.MaxUint32

// scan passes do the entries in rows [lo, hi) of the joined parts, some at a
// time, with their rows counted from lo and their columns those of the result.
// Calls for different rows may be concurrent.
func (l *loader) scan(lo, hi int, do func([]entry)) error {
	errs := make([]error, l.threads)
	parallel.For(l.threads, l.threads, func(_, job int) {
		from, to := lo+(hi-lo)*job/l.threads, lo+(hi-lo)*(job+1)/l.threads
		var spilled []uint32
		for _, p := range l.parts {
			for _, c := range p.chunks {
				base := p.base + c.base
				errs[job] = cmp.Or(errs[job], l.eachEntry(c, from-base, to-base, &spilled, func(entries []entry) {
					p.place(entries, uint32(base-lo))
					do(entries)
				}))
			}
		}
	})
	return cmp.Or(errs...)
}

// eachEntry passes do the entries in a chunk's own rows [lo, hi), some at a time.
func (l *loader) eachEntry(c *chunk, lo, hi int, spilled *[]uint32, do func([]entry)) error {
	if lo, hi = max(lo, int(c.first)), min(hi, int(c.last)+1); lo >= hi {
		return nil
	}
	words, err := l.wordsOf(c, spilled)
	buffer, row := make([]entry, 512), uint32(0)
	for len(words) > 0 {
		var entries []entry
		entries, words = unpack(words, buffer, &row, uint32(lo), uint32(hi-lo))
		do(entries)
	}
	return cmp.Or(err, l.ctx.Err())
}

// place moves entries down by some rows, and to their columns in the result.
func (p *part) place(entries []entry, rows uint32) {
	for i := range entries {
		e := &entries[i]
		if e.row, e.col = e.row+rows, e.col-p.shift; p.mapping != nil && e.col != noColumn {
			e.col = uint32(p.mapping[e.col])
		}
	}
}

// measure returns the offsets of the rows, in tokens or else in entries, and
// each row's total in dropped columns.
func (l *loader) measure(tokens bool) (offsets []int64, dropped []int32, err error) {
	offsets, dropped = make([]int64, l.rows+1), make([]int32, l.rows)
	err = l.scan(0, l.rows, func(entries []entry) {
		lengths := offsets[1:]
		for _, e := range entries {
			switch {
			case e.col == noColumn:
				dropped[e.row] = int32(min(float64(dropped[e.row])+math.Ceil(math.Abs(float64(e.value))), math.MaxInt32))
			case !tokens:
				lengths[e.row]++
			case e.value > data.MaxDocTokens:
				lengths[e.row] += data.MaxDocTokens + 1
			default:
				lengths[e.row] += int64(e.value)
			}
		}
	})
	for r := range l.rows {
		if tokens && offsets[r+1] > data.MaxDocTokens {
			return nil, nil, fmt.Errorf("row %s has more than the limit of %d tokens", l.set.ID(r), data.MaxDocTokens)
		}
		offsets[r+1] += offsets[r]
	}
	return offsets, dropped, err
}

// maxTokensPerEntry bounds the memory that a small file of huge counts can claim.
const maxTokensPerEntry = 1000

// checkExpansion refuses counts that are too large to be held as tokens.
func (l *loader) checkExpansion(tokens int64) error {
	var entries int64
	for _, p := range l.parts {
		entries += p.entries
	}
	if limit := 4*data.MaxDocTokens + maxTokensPerEntry*entries; tokens > limit {
		return fmt.Errorf("%d counts add up to %d tokens; the limit for so few counts is %d", entries, tokens, limit)
	}
	return nil
}

// windowSize is the tokens or entries gathered at a time where a matrix need
// not be held whole. Tests lower it.
var windowSize int64 = 4 << 20

// windows yields consecutive ranges of rows that hold about windowSize items.
func windows(offsets []int64) iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		for lo, rows := 0, len(offsets)-1; lo < rows; {
			hi, _ := slices.BinarySearch(offsets[:rows], offsets[lo]+windowSize)
			if !yield(lo, hi) {
				return
			}
			lo = hi
		}
	}
}

// window returns offsets[lo:hi+1] counted from row lo, and a cursor for each row.
func window(offsets []int64, lo, hi int) (own, cursor []int64) {
	own = make([]int64, hi-lo+1)
	for i := range own {
		own[i] = offsets[lo+i] - offsets[lo]
	}
	return own, slices.Clone(own)
}

// corpus expands rows [lo, hi) into tokens.
func (l *loader) corpus(offsets []int64, lo, hi int) (*data.Corpus, error) {
	own, cursor := window(offsets, lo, hi)
	words, err := bulk[uint32](l, own[hi-lo])
	if err != nil {
		return nil, err
	}
	err = l.scan(lo, hi, func(entries []entry) {
		for _, e := range entries {
			if e.col != noColumn {
				at, end := cursor[e.row], cursor[e.row]+int64(e.value)
				for cursor[e.row] = end; at < end; at++ {
					words[at] = e.col
				}
			}
		}
	})
	c := &data.Corpus{Offsets: own, Words: words, Vocabulary: l.set.Schema.Width}
	parallel.Ranges(l.threads, hi-lo, 256, func(_, lo, hi int) {
		for d := lo; d < hi; d++ {
			if doc := c.Doc(d); !slices.IsSorted(doc) {
				slices.Sort(doc)
			}
		}
	})
	return c, err
}

// sparse gathers rows [lo, hi), adding up repeated entries.
func (l *loader) sparse(offsets []int64, lo, hi int) (*data.Sparse, error) {
	own, cursor := window(offsets, lo, hi)
	index, indexErr := bulk[uint32](l, own[hi-lo])
	values, valuesErr := bulk[float32](l, own[hi-lo])
	if err := cmp.Or(indexErr, valuesErr); err != nil {
		return nil, err
	}
	err := l.scan(lo, hi, func(entries []entry) {
		index, values, cursor := index, values, cursor
		for _, e := range entries {
			if e.col != noColumn {
				at := cursor[e.row]
				index[at], values[at], cursor[e.row] = e.col, e.value, at+1
			}
		}
	})
	if err != nil {
		return nil, err
	}
	m := &data.Sparse{Cols: l.set.Schema.Width, Offsets: own, Index: index, Values: values}
	lengths := cursor
	parallel.Ranges(l.threads, hi-lo, 256, func(_, lo, hi int) {
		var keys []uint64
		for r := lo; r < hi; r++ {
			index, values := m.Row(r)
			lengths[r] = int64(sortRow(index, values, &keys))
		}
	})
	if closeGaps(m, lengths) && anyNonFinite(m.Values) {
		return nil, errors.New("repeated entries add up to more than a 32-bit float can hold")
	}
	return m, nil
}

// sortRow orders a row by column, adds up repeats and returns its new length.
func sortRow(index []uint32, values []float32, scratch *[]uint64) int {
	n := 1
	for n < len(index) && index[n-1] < index[n] {
		n++
	}
	if n >= len(index) {
		return len(index)
	}
	keys := (*scratch)[:0]
	for i, col := range index {
		keys = append(keys, uint64(col)<<32|uint64(math.Float32bits(values[i])))
	}
	slices.Sort(keys)
	*scratch, n = keys, 0
	for _, key := range keys {
		col, value := uint32(key>>32), math.Float32frombits(uint32(key))
		if n > 0 && index[n-1] == col {
			values[n-1] += value
		} else {
			index[n], values[n] = col, value
			n++
		}
	}
	return n
}

// closeGaps shortens the rows to the given lengths, and reports whether any changed.
func closeGaps(m *data.Sparse, lengths []int64) bool {
	var end int64
	for r := range m.Rows() {
		if start := m.Offsets[r]; start != end {
			copy(m.Index[end:], m.Index[start:start+lengths[r]])
			copy(m.Values[end:], m.Values[start:start+lengths[r]])
		}
		m.Offsets[r], end = end, end+lengths[r]
	}
	changed := m.Offsets[m.Rows()] != end
	m.Offsets[m.Rows()], m.Index, m.Values = end, m.Index[:end], m.Values[:end]
	return changed
}
