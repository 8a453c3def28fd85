package wasserstein

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// headBytes of a file settle its separator, and headRows its titles.
	headBytes = 1 << 20
	headRows  = 8
)

// table is a text matrix, with its first row and column still as text.
type table struct {
	top, left []string
	// rest holds the other cells.
	rest [][]float32

	separator rune
	// points and commas say which decimal marks have been seen between semicolons.
	points, commas bool
}

// record is a row's cells, up to the last that is not empty.
type record struct {
	cells []string
	line  int
}

// separatorOf returns the first of the usual separators that most lines have.
func separatorOf(head []byte) rune {
	for _, separator := range "\t;,| " {
		lead := 0
		for line := range bytes.Lines(head) {
			if bytes.ContainsRune(bytes.Trim(line, " "), separator) {
				lead++
			} else if len(bytes.TrimSpace(line)) > 0 {
				lead--
			}
		}
		if lead > 0 {
			return separator
		}
	}
	return ','
}

// numbers parses cells. Between semicolons the decimal mark may be a comma.
func (t *table) numbers(cells []string) ([]float32, error) {
	values := make([]float32, len(cells))
	for i, cell := range cells {
		text := cell
		if t.separator == ';' {
			text = strings.Replace(cell, ",", ".", 1)
		}
		v, err := strconv.ParseFloat(text, 32)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a number", cell)
		}
		if t.separator == ';' {
			t.points, t.commas = t.points || strings.Contains(cell, "."), t.commas || text != cell
		}
		if values[i] = float32(v); t.points && t.commas {
			return nil, errors.New("some of its numbers have points and some commas; save it without marks for thousands")
		}
	}
	return values, nil
}

// nextRecord returns the next row that has content, or no cells at the end.
func nextRecord(r *csv.Reader) (record, error) {
	for {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return record{}, nil
		} else if err != nil {
			return record{}, err
		}
		extent := 0
		for i := range cells {
			if cells[i] = strings.TrimSpace(cells[i]); cells[i] != "" {
				extent = i + 1
			}
		}
		if line, _ := r.FieldPos(0); extent > 0 {
			return record{cells[:extent], line}, nil
		}
	}
}

// withoutTitles drops the rows above the table: those too short to be its header,
// and any words that have a row of names below them.
func (t *table) withoutTitles(rows []record) []record {
	wordy := func(r record) bool {
		_, err := (&table{separator: t.separator}).numbers(r.cells[len(r.cells)-1:])
		return err != nil
	}
	width := len(rows[len(rows)-1].cells)
	for len(rows) > 2 && wordy(rows[0]) && (len(rows[0].cells) < width-1 || wordy(rows[1]) && wordy(record{cells: rows[1].cells[:min(2, len(rows[1].cells))]})) {
		rows = rows[1:]
	}
	return rows
}

// scanTable reads a first row and up to mostRows more.
func scanTable(file io.Reader, mostRows int) (*table, error) {
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), headBytes)
	head, _ := text.Peek(headBytes) // an error comes again at the next read
	if bytes.Count(head, []byte("\r")) > 1 && !bytes.Contains(head, []byte("\n")) {
		return nil, errors.New("its lines end in a carriage return alone; save it with Unix or Windows line endings")
	}
	t := &table{separator: separatorOf(head)}
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = t.separator, -1, t.separator != '\t'
	var rows []record
	for more := true; len(t.rest) < mostRows; rows = rows[1:] {
		for more && len(rows) < headRows {
			row, err := nextRecord(r)
			if err != nil {
				return nil, err
			} else if more = row.cells != nil; more {
				rows = append(rows, row)
			}
		}
		if len(rows) == 0 {
			break
		} else if t.top == nil {
			rows = t.withoutTitles(rows)
			t.top = rows[0].cells
			t.top[0] = strings.TrimPrefix(t.top[0], "# ") // as NumPy writes a header
		} else if err := t.add(rows[0].cells); err != nil {
			return nil, fmt.Errorf("line %d: %w", rows[0].line, err)
		}
	}
	if t.top == nil {
		return nil, errors.New("it is empty")
	}
	return t, nil
}

func (t *table) add(cells []string) error {
	if t.rest == nil && len(t.top) > 1 && len(cells) == len(t.top)+1 {
		t.top = slices.Insert(t.top, 0, "") // R gives the column of names no heading
	}
	if len(cells) != len(t.top) {
		return fmt.Errorf("the row has %d cells, but the first has %d", len(cells), len(t.top))
	}
	values, err := t.numbers(cells[1:])
	t.left, t.rest = append(t.left, strings.Clone(cells[0])), append(t.rest, values)
	return err
}
