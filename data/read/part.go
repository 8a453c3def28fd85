package read

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

const (
	// maxSide bounds a matrix's rows and columns.
	maxSide = math.MaxInt32
	// A matrix may have freeSide rows or columns, and sidePerEntry more for each
	// entry, so that a header alone cannot claim much memory.
	freeSide     = 1 << 24
	sidePerEntry = 16
)

func checkShape(rows, cols, entries int64) error {
	if limit := min(freeSide+sidePerEntry*min(entries, maxSide), maxSide); max(rows, cols) > limit {
		return fmt.Errorf("a %d×%d matrix with %d entries is over the limit of %d rows or columns", rows, cols, entries, limit)
	}
	return nil
}

// part is the counts or numbers of one input, before the inputs are joined.
type part struct {
	path       string
	rows, cols int
	// columns are nil where the input names none.
	columns []string
	// open is set where the format records no width, so that cols only reaches
	// the highest id, which widestLine holds.
	open       bool
	widestLine int
	// words is set for a bag of words.
	words bool

	chunks  []*chunk
	entries int64

	ids, labels []string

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
		return lineError(p.widestLine, "word id %d is beyond the %d words in %s", p.cols-1, len(words), file)
	case len(words) != p.cols && len(words) == p.rows && !p.words:
		return fmt.Errorf("%s has %d words, and the matrix is %d×%d: if its rows are the words, pass --transpose", file, len(words), p.rows, p.cols)
	case len(words) != p.cols && !p.open:
		return fmt.Errorf("it has %d columns, but %s has %d words", p.cols, file, len(words))
	}
	p.columns, p.cols, p.open = words, len(words), false
	return nil
}

// align chooses the result's columns and maps each part's onto them. Named
// columns are joined by name.
func (l *loader) align() error {
	schema, first := &l.set.Schema, l.parts[0]
	if l.Like != nil {
		for _, p := range l.parts {
			if err := l.alignToModel(p); err != nil {
				return fmt.Errorf("%s: %w", displayName(p.path), err)
			}
		}
		return nil
	}
	schema.Columns, schema.Width = slices.Clip(first.columns), first.cols
	var places map[string]int32
	for _, p := range l.parts[1:] {
		switch {
		case p.columns != nil && first.columns != nil:
			if slices.Equal(p.columns, first.columns) {
				continue
			}
			if places == nil {
				places = positions(first.columns)
			}
			p.mapping = make([]int32, p.cols)
			for c, name := range p.columns {
				if _, ok := places[name]; !ok {
					places[name], schema.Columns = int32(len(schema.Columns)), append(schema.Columns, name)
				}
				p.mapping[c] = places[name]
			}
			schema.Width = len(schema.Columns)
		case p.open && first.open:
			schema.Width = max(schema.Width, p.cols)
		case p.cols != first.cols:
			return fmt.Errorf("%s has %d columns, but %s has %d", displayName(p.path), p.cols, displayName(first.path), first.cols)
		}
	}
	return nil
}

// positions returns the first position of each name.
func positions(names []string) map[string]int32 {
	places := make(map[string]int32, len(names))
	for i, name := range slices.Backward(names) {
		places[name] = int32(i)
	}
	return places
}

func (l *loader) alignToModel(p *part) error {
	like := l.Like
	if p.columns != nil && like.Columns != nil && !like.Numbered {
		if slices.Equal(p.columns, like.Columns) {
			return nil
		}
		places, known := positions(like.Columns), 0
		p.mapping = dropAll(p.cols)
		for c, name := range p.columns {
			if place, ok := places[name]; ok {
				p.mapping[c] = place
				known++
			}
		}
		if known == 0 {
			return fmt.Errorf("none of its %d words or columns is among the model's, which start with %s", p.cols, quote(like.Column(0)))
		}
		return nil
	}
	width := max(like.InputWidth, like.Width)
	switch {
	case p.open || p.cols == width:
	case p.words && p.cols < width:
		l.notice("%s has %d words and the model %d; they are matched by id, so pass --vocab if the ids differ", displayName(p.path), p.cols, width)
	case p.words:
		return fmt.Errorf("it has %d words, but the model was fitted to %d; pass --vocab to match them by name", p.cols, width)
	default:
		return fmt.Errorf("it has %d columns, but the model was fitted to %d", p.cols, width)
	}
	if like.InputColumns == nil && p.cols <= like.Width {
		return nil
	}
	p.mapping = dropAll(p.cols)
	for place := range like.Width {
		c := place
		if place < len(like.InputColumns) {
			c = int(like.InputColumns[place])
		}
		if c < p.cols {
			p.mapping[c] = int32(place)
		}
	}
	return nil
}

func dropAll(cols int) []int32 { return slices.Repeat([]int32{-1}, cols) }

// checkCounts refuses a value that is negative or not whole.
func (l *loader) checkCounts() error {
	for _, p := range l.parts {
		for _, c := range p.chunks {
			if c.odd == nil {
				continue
			}
			column := strconv.Itoa(int(c.odd.col) + 1)
			if p.columns != nil {
				column = quote(p.columns[c.odd.col])
			}
			return fmt.Errorf("%s: row %d, column %s is %v: this model needs whole, non-negative counts",
				displayName(p.path), c.base+int(c.odd.row)+1, column, c.odd.value)
		}
	}
	return nil
}
