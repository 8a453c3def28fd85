package read

import (
	"cmp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// merges holds, by column, the cells of a sheet that are merged downwards, in
// order. A sheet stores such a cell's value in its first row only.
type merges map[int][]merge

type merge struct {
	first, last int
	value       cell
}

// mergedRoles finds the merged ids, labels, times, weights and covariates. That waits for
// a pass over the whole sheet, so it is done only where the sample has a gap in one of them.
func (s *sheet) mergedRoles(p *plan) (merges, error) {
	if !slices.ContainsFunc(p.describing(), func(c int) bool {
		return c >= 0 && slices.ContainsFunc(p.rows, func(r sampleRow) bool { return r.cell(c) == "" })
	}) {
		return nil, nil
	}
	areas, err := s.scan()
	if err != nil {
		return nil, err
	}
	found := merges{}
	for _, area := range areas {
		start, end, _ := strings.Cut(area, ":")
		column, first, firstErr := excelize.CellNameToCoordinates(start)
		_, last, lastErr := excelize.CellNameToCoordinates(end)
		if c := column - 1; firstErr == nil && lastErr == nil && first >= p.first && last > first && slices.Contains(p.describing(), c) {
			found[c] = append(found[c], merge{first: first, last: last})
		}
	}
	for _, list := range found {
		slices.SortFunc(list, func(a, b merge) int { return cmp.Compare(a.first, b.first) })
	}
	return found, nil
}

// fill gives a row the values that it shares with rows above, unless it is
// blank. It must see every row in turn.
func (m merges) fill(cells []cell, line int) {
	for c, list := range m {
		for len(list) > 0 && list[0].last < line {
			list = list[1:]
		}
		switch m[c] = list; {
		case len(list) == 0 || line < list[0].first:
		case line == list[0].first:
			list[0].value = cells[c]
		case hasContent(cells):
			cells[c] = list[0].value
		}
	}
}
