package read

import (
	"fmt"
	"math"
	"strconv"
)

const (
	// maxSide bounds a matrix's rows and columns.
	maxSide = math.MaxInt32
	// A matrix may have freeSide rows or columns, and sidePerEntry more for each
	// entry, so that a header alone cannot claim much memory.
	freeSide     = 1 << 24
	sidePerEntry = 16
	// Rows cost much more than columns, so fewer are taken on a header's word.
	freeRows     = 1 << 20
	rowsPerEntry = 64
)

func checkShape(rows, cols, entries int64) error {
	if limit := min(freeSide+sidePerEntry*min(entries, maxSide), maxSide); max(rows, cols) > limit {
		return fmt.Errorf("a %d×%d matrix with %d entries is over the limit of %d rows or columns", rows, cols, entries, limit)
	}
	return nil
}

// checkRows refuses a header that claims nearly nothing but empty rows.
func checkRows(rows int, entries int64) error {
	if limit := freeRows + rowsPerEntry*min(entries, maxSide); int64(rows) > limit {
		return fmt.Errorf("%d rows are over the limit of %d for a matrix with %d entries; leave out the empty rows", rows, limit, entries)
	}
	return nil
}

// part is the counts or numbers of one input, before the inputs are joined.
type part struct {
	path       string
	format     Format
	rows, cols int
	// columns are nil where the input names none.
	columns []string
	// open is set where the format records no width, so that cols only reaches
	// the highest id, which is on widestLine. lowest is the lowest id.
	open       bool
	widestLine int
	lowest     int64
	// words is set for a bag of words.
	words bool

	chunks  []*chunk
	entries int64

	// dense holds whole rows instead of chunks, in blocks.
	dense [][]float32
	// missing is set where dense holds a NaN.
	missing bool
	// text is set where the rows went to the tokeniser, and are not held here.
	text bool
	// shift is subtracted from the columns of the chunks' entries.
	shift uint32

	rowInfo
	// has tells which roles were filled by the column that the user named.
	has [roles]bool

	// base is the part's first row in the result, and mapping gives each of its
	// columns' places there: -1 for none, and nil for the same.
	base    int
	mapping []int32
}

// name gives the part's columns the names in a vocabulary file.
func (p *part) name(words []string, file string) error {
	for len(words) > 0 && words[len(words)-1] == "" && (p.open || len(words) != p.cols) {
		words = words[:len(words)-1]
	}
	switch {
	case len(words) < p.cols && p.open:
		return lineError(p.widestLine, "word id %d is beyond the %d words in %s", p.cols-1+int(p.shift), len(words), file)
	case len(words) != p.cols && len(words) == p.rows && !p.words && !p.open:
		return fmt.Errorf("%s has %d words, and the matrix is %d×%d: if its rows are the words, pass --transpose", file, len(words), p.rows, p.cols)
	case len(words) != p.cols && !p.open:
		return fmt.Errorf("it has %d columns, but %s has %d words", p.cols, file, len(words))
	}
	p.columns, p.cols, p.open = words, len(words), false
	return nil
}

// checkCounts refuses a value that is negative or not whole.
func (l *loader) checkCounts() error {
	for _, p := range l.parts {
		for _, c := range p.chunks {
			if c.odd == nil {
				continue
			}
			column := strconv.Itoa(int(c.odd.col) - int(p.shift) + 1)
			if p.columns != nil && c.odd.col >= p.shift {
				column = quote(p.columns[c.odd.col-p.shift])
			}
			err := fmt.Errorf("row %d, column %s is %v: this model needs whole, non-negative counts", c.base+int(c.odd.row)+1, column, c.odd.value)
			if c.oddLine > 0 {
				err = lineError(c.oddLine, "%w", err)
			}
			return fmt.Errorf("%s: %w", displayName(p.path), err)
		}
	}
	return nil
}
