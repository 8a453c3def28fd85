package read

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// coordinates describes lines of "row column value", both counted from 1: the
// body of a UCI bag of words and of a sparse Matrix Market file.
type coordinates struct {
	rows, cols, entries int64
	rowName, colName    string
	// pattern lines have no value, which is then 1.
	pattern bool
	// mirror, unless 0, multiplies each value into its place across the diagonal.
	mirror    float32
	transpose bool
}

// readUCI reads three lines that give the documents, words and entries, and
// then the entries.
func (l *loader) readUCI(in *stream) (*part, error) {
	var sizes []int64
	for len(sizes) < 3 {
		line, err := in.readLine()
		if errors.Is(err, io.EOF) {
			return nil, errors.New("the file ends within its header: a UCI bag of words starts with the numbers of documents, words and entries")
		} else if err != nil {
			return nil, err
		}
		if len(line) == 0 {
			continue
		}
		n, ok := parseSizes(line)
		if !ok || len(n) != 1 {
			return nil, lineError(in.line-1, "expected the number of %s, found %s", []string{"documents", "words", "entries"}[len(sizes)], quote(line))
		}
		sizes = append(sizes, n[0])
	}
	p, err := l.readCoordinates(in, coordinates{
		rows: sizes[0], cols: sizes[1], entries: sizes[2], rowName: "document", colName: "word", transpose: l.transposes(UCI),
	})
	if err == nil {
		p.words = true
	}
	return p, err
}

// parseSizes reads a line of whole numbers, which R may write as 1e+05.
func parseSizes(line []byte) (sizes []int64, ok bool) {
	for field := range bytes.FieldsSeq(line) {
		x, err := strconv.ParseFloat(string(field), 64)
		if err != nil || !(x >= 0 && x < 1<<53) || x != float64(int64(x)) {
			return nil, false
		}
		sizes = append(sizes, int64(x))
	}
	return sizes, true
}

func (l *loader) readCoordinates(in *stream, f coordinates) (*part, error) {
	if err := checkShape(f.rows, f.cols, f.entries); err != nil {
		return nil, err
	}
	p := &part{rows: int(f.rows), cols: int(f.cols)}
	if f.transpose {
		p.rows, p.cols = p.cols, p.rows
	}
	if err := checkRows(p.rows, f.entries); err != nil {
		return nil, err
	}
	err := eachBlock(l, in, wholeLines,
		func(b block) (*chunk, error) { return pack(func(c *chunk) error { return f.parse(b, c) }) },
		func(c *chunk) error { return l.keep(p, c) })
	if err != nil {
		return nil, err
	}
	if p.entries < f.entries {
		return nil, lineError(in.line-1, "the file ends after %d entries, but its header promises %d: it is truncated", p.entries, f.entries)
	}
	if p.entries > f.entries {
		return nil, lineError(in.line-1, "the file has %d entries, but its header promises %d", p.entries, f.entries)
	}
	return p, nil
}

func (f *coordinates) parse(b block, c *chunk) error {
	text := b.data
	for i := 0; i < len(text); i++ {
		start := i
		row, col, value, end := scanPlainEntry(text, i)
		if i = end; end < 0 || f.pattern {
			i = start + bytes.IndexByte(text[start:], '\n')
			line := text[skipBlanks(text, start):i]
			if len(line) == 0 || line[0] == '%' {
				continue
			}
			var ok bool
			if row, col, value, ok = f.parseLine(line); !ok {
				return b.errorAt(start, "expected %s, found %s", f.layout(), quoteLine(text, start))
			}
		}
		if uint64(row-1) >= uint64(f.rows) {
			return b.errorAt(start, "%s %d is outside the header's range of 1 to %d", f.rowName, row, f.rows)
		}
		if uint64(col-1) >= uint64(f.cols) {
			return b.errorAt(start, "%s %d is outside the header's range of 1 to %d", f.colName, col, f.cols)
		}
		if f.transpose {
			row, col = col, row
		}
		c.add(uint32(row-1), uint32(col-1), value)
		if c.odd != nil && c.oddLine == 0 {
			c.oddLine = b.lineAt(start)
		}
		if f.mirror != 0 && row != col {
			c.add(uint32(col-1), uint32(row-1), f.mirror*value)
			c.entries--
		}
	}
	return nil
}

// scanPlainEntry reads the usual line, three numbers joined by single spaces,
// and returns the position of its line feed; or -1 for any other line. text
// ends in a line feed.
func scanPlainEntry(text []byte, i int) (row, col int64, value float32, end int) {
	start := i
	for ; text[i]-'0' < 10; i++ {
		row = row*10 + int64(text[i]-'0')
	}
	if i == start || text[i] != ' ' && text[i] != '\t' {
		return 0, 0, 0, -1
	}
	for i++; text[i]-'0' < 10; i++ {
		col = col*10 + int64(text[i]-'0')
	}
	if col == 0 || i-start > 19 || text[i] != ' ' && text[i] != '\t' {
		return 0, 0, 0, -1
	}
	i++
	if digit := text[i] - '0'; digit < 10 && text[i+1] == '\n' {
		return row, col, float32(digit), i + 1
	}
	if value, end = scanNumber(text, i, '.'); end == i || !finite(value) {
		return 0, 0, 0, -1
	}
	if end = skipBlanks(text, end); text[end] != '\n' {
		return 0, 0, 0, -1
	}
	return row, col, value, end
}

// parseLine reads an entry however it is spaced.
func (f *coordinates) parseLine(line []byte) (row, col int64, value float32, ok bool) {
	var place [2]int64
	i := 0
	for j := range place {
		n, end := scanIndex(line, i)
		if end < len(line) && line[end] > ' ' {
			_, end = scanNumber(line, i, '.')
			sizes, _ := parseSizes(line[i:end])
			if len(sizes) != 1 || end < len(line) && line[end] > ' ' {
				return 0, 0, 0, false
			}
			n = sizes[0]
		}
		if end == i {
			return 0, 0, 0, false
		}
		place[j], i = n, skipBlanks(line, end)
	}
	if f.pattern {
		return place[0], place[1], 1, i == len(line)
	}
	value, end := scanNumber(line, i, '.')
	return place[0], place[1], value, end > i && finite(value) && skipBlanks(line, end) == len(line)
}

func (f *coordinates) layout() string {
	if f.pattern {
		return fmt.Sprintf("a %s and a %s", f.rowName, f.colName)
	}
	return fmt.Sprintf("a %s, a %s and a finite value", f.rowName, f.colName)
}
