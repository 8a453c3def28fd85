package read

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// batch is consecutive rows of a table, converted by a plan. Its documents may
// refer to the source's buffer.
type batch struct {
	*plan
	count  int
	values []float32
	docs   [][]byte
	rowInfo
	missing bool
	// blanks counts the blank rows since the last with content, from blankLine
	// on. They are added only once another follows, as spreadsheets end in many.
	blanks, blankLine int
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
	if b.text != nil {
		doc := cells[b.text[0]].text
		for _, c := range b.text[1:] {
			doc = slices.Concat(doc, newline, newline, cells[c].text)
		}
		b.docs = append(b.docs, doc)
	}
	if b.addRoles(cells, line); b.err == nil {
		b.count++
	}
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
	var problem string
	switch asPoint, asComma, _ := readings(view(text)); {
	case isMissing(view(text)) && allowMissing:
		b.missing = true
		return nan
	case isMissing(view(text)):
		problem = "is missing, and this model takes no missing values; fill it in, or leave the column out with --exclude"
	case asPoint || asComma:
		problem = fmt.Sprintf("is %s, but the decimal mark was taken to be %q; correct it, or pass --decimal", quote(text), string(b.style.point))
	default:
		problem = fmt.Sprintf("is %s, which is not a plain, finite number; correct it, or leave the column out with --exclude", quote(text))
	}
	b.err = cellError{line, c, problem}
	return 0
}

// tableSink gathers a table's batches into a part.
type tableSink struct {
	l    *loader
	plan *plan
	part *part
	// pending holds the blank rows at the end of the batches so far.
	pending *batch
}

func (l *loader) newSink(p *plan) *tableSink {
	s := &tableSink{l: l, plan: p, part: &part{text: p.text != nil, cols: len(p.numeric), has: p.asked}, pending: p.newBatch(0)}
	// Columns that are only numbered are matched by position, unless some were left out.
	if p.numeric != nil && (!p.headerless || len(p.numeric) < len(p.names)-len(p.vacant)) {
		s.part.columns = p.namesOf(p.numeric)
	}
	if p.model != nil && p.model.Width == len(p.numeric) && (p.headerless || slices.EqualFunc(s.part.columns, p.model.Columns, sameName)) {
		s.part.columns = p.model.Columns
	}
	return s
}

func (s *tableSink) use(b *batch) error {
	if b.count == 0 && b.err == nil {
		if s.pending.blanks == 0 {
			s.pending.blankLine = b.blankLine
		}
		s.pending.blanks += b.blanks
		return nil
	}
	s.pending.addBlanks()
	if err := s.store(s.pending); err != nil {
		return err
	}
	s.pending = &batch{plan: s.plan, blanks: b.blanks, blankLine: b.blankLine}
	return s.store(b)
}

func (s *tableSink) store(b *batch) error {
	p := s.part
	if fault, ok := errors.AsType[cellError](b.err); ok {
		place := fmt.Sprintf("row %d", fault.line)
		if s.plan.unit == "line" {
			place = fmt.Sprintf("line %d: row %d", fault.line, p.rows+b.count+1)
		}
		return fmt.Errorf("%s, column %s %w", place, quote(s.plan.names[fault.column]), fault)
	} else if b.err != nil {
		return b.err
	}
	p.append(&b.rowInfo)
	p.missing = p.missing || b.missing
	switch {
	case p.text:
		return s.l.addDocuments(p, b.docs)
	case s.plan.transpose:
		p.dense, p.rows = append(p.dense, b.values), p.rows+b.count
		return nil
	}
	return s.l.addDense(p, b.values)
}

// finish returns the part, unless reading failed with err.
func (s *tableSink) finish(err error) (*part, error) {
	p := s.part
	if err != nil || !s.plan.transpose || p.text || p.rows == 0 {
		return p, err
	}
	turned := &part{cols: p.rows, columns: p.ids, missing: p.missing}
	turned.ids, turned.has[roleID] = p.columns, p.has[roleID]
	return turned, s.l.addDense(turned, transposed(p.dense, p.rows, p.cols))
}
