package read

import (
	"errors"
	"fmt"
	"slices"
)

// tableSink gathers a table's batches into a part.
type tableSink struct {
	l    *loader
	plan *plan
	part *part
	// pending holds the total and the blank rows at the end of the batches so
	// far, which count only if another row follows.
	pending *batch
	skipped int
}

func (l *loader) newSink(p *plan) *tableSink {
	s := &tableSink{l: l, plan: p, part: &part{text: p.text != nil && p.cells == "", cols: len(p.numeric), has: p.asked}, pending: p.newBatch(0)}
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
	if s.skipped += b.skipped; b.count == 0 && b.err == nil {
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
	if s.pending = s.plan.newBatch(0); b.endsInTotal && b.err == nil {
		s.pending = b.takeLast()
	}
	s.pending.blanks, s.pending.blankLine = b.blanks, b.blankLine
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
	if s.plan.ratings {
		s.l.ratings.add(b)
		p.rows += b.count
		return nil
	}
	if s.plan.listed {
		s.l.cells.add(b)
		p.rows += b.count
		return nil
	}
	p.append(&b.rowInfo)
	p.missing = p.missing || b.missing
	switch {
	case s.l.described != nil, s.l.edges != nil:
		p.rows += b.count
		return nil
	case s.plan.cells != "":
		p.rows += b.count
		return s.l.rankings.add(s.l, b, p.rows-b.count)
	case s.plan.views != nil:
		return s.l.addViewDocuments(p, b)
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
	if err == nil && s.pending.count > 0 {
		s.l.notice("skipped the last row, which is a total")
	}
	if err == nil && s.skipped > 0 {
		s.l.notice("skipped the rows whose cells are all empty, %d in all", s.skipped)
	}
	if err != nil || !s.plan.transpose || p.text || p.rows == 0 {
		return p, err
	}
	turned := &part{cols: p.rows, columns: p.ids, missing: p.missing}
	turned.ids, turned.has[roleID] = p.columns, p.has[roleID]
	return turned, s.l.addDense(turned, transposed(p.dense, p.rows, p.cols))
}
