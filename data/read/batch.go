package read

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// batch is consecutive rows of a table, converted by a plan. Its documents may
// refer to the source's buffer.
type batch struct {
	*plan
	count  int
	values []float32
	docs   [][]byte // one for each row, or for each view of each row
	orders writtenOrders
	rowInfo
	missing bool
	// blanks counts the blank rows since the last with content, from blankLine
	// on. They are added only once another follows, as spreadsheets end in many.
	blanks, blankLine int
	// skipped counts the blank rows that are not kept.
	skipped int
	// endsInTotal is set where the last row calls itself a total.
	endsInTotal bool
	// err ends the batch. It is about the next row if it is a cellError.
	err error
}

type cellError struct {
	line, column int
	problem      string
}

func (e cellError) Error() string { return e.problem }

// newBatch returns a batch with room for about that many rows.
func (p *plan) newBatch(rows int) *batch {
	return &batch{plan: p, values: make([]float32, 0, rows*len(p.numeric))}
}

// addWritten adds a row of a sheet or of delimited text, unless it is blank or
// repeats the header.
func (b *batch) addWritten(cells []cell, line int) {
	if !hasContent(cells) {
		if b.blanks == 0 {
			b.blankLine = line
		}
		if b.keepBlank {
			b.blanks++
		} else {
			b.skipped++
		}
		return
	}
	if len(b.header) > 1 && sameCells(cells[:min(len(cells), len(b.header))], b.header) && !slices.ContainsFunc(b.header, looksNumeric) {
		return
	}
	for _, c := range b.vacant {
		if len(bytes.TrimSpace(cells[c].text)) > 0 && b.numeric != nil && !isMissing(view(cells[c].text)) {
			b.err = cellError{line, c, "has a value, but no name and none in the first rows; name the columns to fit with --columns"}
		}
	}
	b.add(cells, line)
	// Among documents, only a row with no text can be the total of a covariate.
	sums := b.numeric != nil || b.measures != nil && !slices.ContainsFunc(b.text, func(c int) bool { return len(bytes.TrimSpace(cells[c].text)) > 0 })
	b.endsInTotal = sums && !b.ratings && !b.listed && slices.ContainsFunc(cells[:min(len(cells), 2)], func(c cell) bool {
		return !c.isNumber && len(c.text) < 16 && isAmong(strings.TrimRight(view(c.text), ": "), totalNames)
	})
}

var totalNames = []string{"total", "totals", "grand total", "sum", "average", "mean", "summe", "gesamt"}

// takeLast moves the last row of a batch of numbers into a batch of its own.
func (b *batch) takeLast() *batch {
	b.count--
	values := cutLast(&b.values, len(b.numeric))
	b.missing = b.missing && anyNonFinite(b.values)
	last := &batch{
		plan: b.plan, count: 1, values: values, missing: anyNonFinite(values),
		rowInfo: rowInfo{ids: cutLast(&b.ids, 1), labels: cutLast(&b.labels, 1), times: cutLast(&b.times, 1), weights: cutLast(&b.weights, 1)},
	}
	last.docs = make([][]byte, len(cutLast(&b.docs, max(len(b.views), 1)))) // it has no text
	for i := range b.covariateCells {
		last.covariateCells = append(last.covariateCells, cutLast(&b.covariateCells[i], 1))
	}
	return last
}

func anyNonFinite(values []float32) bool {
	return slices.ContainsFunc(values, func(v float32) bool { return !finite(v) })
}

func cutLast[T any](s *[]T, n int) []T {
	keep := max(len(*s)-n, 0)
	last := slices.Clone((*s)[keep:])
	*s = (*s)[:keep]
	return last
}

func (b *batch) addBlanks() {
	cells, n := make([]cell, len(b.names)), b.blanks
	b.blanks = 0
	for i := range n {
		b.add(cells, b.blankLine+i)
	}
}

// add adds a row that has a cell for each of the table's columns.
func (b *batch) add(cells []cell, line int) {
	if b.blanks > 0 {
		b.addBlanks()
	}
	switch {
	case b.ratings:
		b.checkRating(cells, line)
	case b.listed:
		b.checkCell(cells, line)
	case b.links:
		b.checkLink(cells, line)
	}
	if b.err != nil {
		return
	}
	at := len(b.values)
	b.values = slices.Grow(b.values, len(b.numeric))[:at+len(b.numeric)]
	for i, c := range b.numeric {
		v := cells[c].value
		if !cells[c].isNumber || !finite(v) {
			if v = b.number(cells, c, line, b.allowMissing); b.err != nil {
				return
			}
		}
		b.values[at+i] = v
	}
	switch {
	case b.views != nil:
		b.addViews(cells)
	case b.cells == cellOrders:
		b.orders.add(cells, b.text, b.joiner)
	case b.text != nil:
		b.docs = append(b.docs, joinCells(cells, b.text))
	}
	b.addCovariates(cells, line)
	if b.addRoles(cells, line); b.err == nil {
		b.count++
	}
}

// joinCells returns the text of some columns as one document.
func joinCells(cells []cell, columns []int) (doc []byte) {
	for i, c := range columns {
		if i == 0 {
			doc = cells[c].text
		} else {
			doc = slices.Concat(doc, newline, newline, cells[c].text)
		}
	}
	return doc
}

func (b *batch) addRoles(cells []cell, line int) {
	if c := b.role[roleID]; c >= 0 {
		b.ids = append(b.ids, string(bytes.TrimSpace(cells[c].text)))
	}
	if c := b.role[roleLabel]; c >= 0 {
		b.labels = appendLabel(b.labels, bytes.TrimSpace(cells[c].text))
	}
	if c := b.role[roleTime]; c >= 0 {
		b.times = appendLabel(b.times, cells[c].text)
	}
	if c := b.role[roleWeight]; c >= 0 {
		weight := b.number(cells, c, line, false)
		if b.weights = append(b.weights, weight); weight < 0 {
			b.err = cellError{line, c, "is a negative weight"}
		}
	}
}

// number reads a cell as a number, or sets the batch's error.
func (b *batch) number(cells []cell, c, line int, allowMissing bool) float32 {
	text := cells[c].text
	if cells[c].isNumber {
		text = strconv.AppendFloat(nil, float64(cells[c].value), 'g', -1, 32)
		if finite(cells[c].value) {
			return cells[c].value
		}
	} else if v, ok := b.style.parse(text); ok {
		return v
	}
	problem, without := "", "leave the column out with --exclude"
	if b.graph {
		without = "ignore the weights with --weight none"
	} else if b.links {
		without = "remove the column"
	}
	switch asPoint, asComma, _ := readings(view(text)); {
	case isMissing(view(text)) && allowMissing:
		b.missing = true
		return nan
	case isMissing(view(text)):
		problem = "is missing, and this model takes no missing values; fill it in, or " + without
	case asPoint || asComma:
		problem = fmt.Sprintf("is %s, but the decimal mark was taken to be %q; correct it, or pass --decimal", quote(text), string(b.style.point))
	default:
		problem = fmt.Sprintf("is %s, which is not a plain, finite number; correct it, or %s", quote(text), without)
	}
	b.err = cellError{line, c, problem}
	return 0
}
