package read

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/internal/plain"
)

// metadata is the table that Options.Metadata names. A nil one has no columns.
type metadata struct {
	*part
	// rowOf gives each of the input's rows its row here, or -1.
	rowOf []int
}

// readMetadata reads the table, and matches its rows with the input's.
func (l *loader) readMetadata() (_ *metadata, err error) {
	if l.Metadata == "" {
		return nil, nil
	}
	defer nameFile(&err, l.Metadata)
	side, err := newLoader(l.ctx, Options{Encoding: l.Encoding, Decimal: l.Decimal, Header: "yes", Threads: l.threads, Stdin: l.Stdin, Notice: l.Notice})
	if err != nil {
		return nil, err
	}
	side.wanted, side.described, side.current = l.wanted, l, l.Metadata
	p, format, err := side.readFile(l.Metadata)
	if err != nil {
		return nil, err
	}
	if !format.isTable() {
		return nil, errors.New("--metadata must be a table with a header, such as a .csv file")
	}
	m := &metadata{part: p, rowOf: make([]int, l.rows)}
	if m.path = l.Metadata; m.ids != nil && l.set.IDs != nil {
		return m, m.matchIDs(l)
	}
	if m.rows != l.rows {
		return nil, fmt.Errorf("it has %s, but the input has %d, and they have no ids in common to match them by", plain.Count(m.rows, "row"), l.rows)
	}
	for r := range m.rowOf {
		m.rowOf[r] = r
	}
	l.notice("the rows of %s are taken to be in the input's order", m.path)
	return m, nil
}

func (m *metadata) matchIDs(l *loader) error {
	places := make(map[string]int, m.rows)
	for r, id := range m.ids {
		if id = category(id); id == "" {
			continue
		}
		if _, twice := places[id]; twice {
			return fmt.Errorf("two rows have the id %s", quote(id))
		}
		places[id] = r
	}
	var lacking []string
	for r, id := range l.set.IDs {
		var found bool
		if m.rowOf[r], found = places[category(id)]; !found {
			m.rowOf[r], lacking = -1, append(lacking, id)
		}
	}
	if len(lacking) == l.rows {
		return fmt.Errorf("its ids (%s) match none of the input's (%s)", listOf(m.ids, 2), listOf(lacking, 2))
	} else if lacking != nil {
		l.notice("%s has no row for %s, whose covariates are taken as missing", m.path, listOf(lacking, 3))
	}
	return nil
}

// cells returns the i-th wanted covariate in the input's order, or nil if the table lacks it.
func (m *metadata) cells(i int) []string {
	if m == nil || i >= len(m.covariateCells) || m.covariateCells[i] == nil {
		return nil
	}
	cells := make([]string, len(m.rowOf))
	for r, row := range m.rowOf {
		if row >= 0 {
			cells[r] = m.covariateCells[i][row]
		}
	}
	return cells
}

// rowError names the table's own row for one of the input's.
func (m *metadata) rowError(row int, err error) error {
	return fileError{m.path, fmt.Errorf("row %d: %w", m.rowOf[row]+1, err)}
}

// planMetadata is the rest of makePlan for a table that only describes another
// input's rows. A column that merely numbers the rows is no id to match by.
func (l *loader) planMetadata(p *plan) (_ *plan, err error) {
	p.role = [roles]int{-1, -1, -1, -1}
	for _, name := range append([]string{l.described.ID, l.described.set.Schema.IDColumn}, append(idNames, "file", "filename", "path")...) {
		if name != "" && p.role[roleID] < 0 {
			p.role[roleID] = findColumn(p.names, name)
		}
	}
	if err := l.planCovariates(p); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(p.covariates, func(c int) bool { return c >= 0 }) {
		return nil, fmt.Errorf("it has none of the covariates (%s); its columns are %s", listOf(l.covariateNames(), 20), listOf(p.names, 20))
	}
	p.keepBlank = p.role[roleID] < 0
	p.style, err = l.chooseStyle(p.table, p.measures)
	return p, err
}
