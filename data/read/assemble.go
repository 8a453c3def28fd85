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
	"github.com/gpufit/gpufit/internal/raw"
)

// keep adds a chunk to a part, on disk when the loader has a spill file.
func (l *loader) keep(p *part, c *chunk) error {
	p.entries += c.entries
	if len(c.words) == 0 {
		return nil
	}
	p.chunks = append(p.chunks, c)
	if l.spill == nil {
		return nil
	}
	n, err := l.spill.Write(raw.Bytes(c.words))
	c.offset, c.length, c.words = l.spilled, len(c.words), nil
	l.spilled += int64(n)
	return err
}

// wordsOf returns a chunk's words, read into buffer if they were spilled.
func (l *loader) wordsOf(c *chunk, buffer *[]uint32) ([]uint32, error) {
	if c.words != nil {
		return c.words, nil
	}
	*buffer = slices.Grow((*buffer)[:0], c.length)[:c.length]
	if _, err := l.spill.ReadAt(raw.Bytes(*buffer), c.offset); err != nil {
		return nil, err
	}
	return *buffer, nil
}

// scan calls do for each entry in rows [lo, hi) of the joined parts, with its
// column in the result, or -1 if that was dropped. Calls for different rows
// may be concurrent.
func (l *loader) scan(lo, hi int, do func(row int, col int32, value float32)) error {
	errs := make([]error, l.threads)
	parallel.For(l.threads, l.threads, func(_, job int) {
		errs[job] = l.scanRange(lo+(hi-lo)*job/l.threads, lo+(hi-lo)*(job+1)/l.threads, do)
	})
	return cmp.Or(errs...)
}

func (l *loader) scanRange(lo, hi int, do func(row int, col int32, value float32)) error {
	var buffer []uint32
	for _, p := range l.parts {
		mapping, shift := p.mapping, p.shift
		for _, c := range p.chunks {
			base := p.base + c.base
			if base+int(c.last) < lo || base+int(c.first) >= hi || lo == hi {
				continue
			}
			words, err := l.wordsOf(c, &buffer)
			if err != nil {
				return err
			}
			unpack(words, func(r, col uint32, value float32) {
				if row := base + int(r); row >= lo && row < hi {
					if col -= shift; mapping != nil && int32(col) >= 0 {
						col = uint32(mapping[col])
					}
					do(row, int32(col), value)
				}
			})
		}
	}
	return l.ctx.Err()
}

// measure returns the offsets of the rows, in tokens or else in entries, and
// each row's total in dropped columns.
func (l *loader) measure(tokens bool) (offsets []int64, dropped []int32, err error) {
	offsets, dropped = make([]int64, l.rows+1), make([]int32, l.rows)
	err = l.scan(0, l.rows, func(row int, col int32, value float32) {
		switch {
		case col < 0:
			dropped[row] = int32(min(float64(dropped[row])+math.Ceil(math.Abs(float64(value))), math.MaxInt32))
		case tokens:
			offsets[row+1] += int64(min(value, 2*data.MaxDocTokens))
		default:
			offsets[row+1]++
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
	words := make([]uint32, own[hi-lo])
	err := l.scan(lo, hi, func(row int, col int32, value float32) {
		if col >= 0 {
			at, end := cursor[row-lo], cursor[row-lo]+int64(value)
			for ; at < end; at++ {
				words[at] = uint32(col)
			}
			cursor[row-lo] = end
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
	index, values := make([]uint32, own[hi-lo]), make([]float32, own[hi-lo])
	err := l.scan(lo, hi, func(row int, col int32, value float32) {
		if col >= 0 {
			at := cursor[row-lo]
			index[at], values[at], cursor[row-lo] = uint32(col), value, at+1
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
	if closeGaps(m, lengths) && slices.ContainsFunc(m.Values, func(v float32) bool { return !finite(v) }) {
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
