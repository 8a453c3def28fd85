package eval

import (
	"math"
	"slices"
)

// Edge is the gain of pairing a row with a column.
type Edge struct {
	Column int
	Gain   float64
}

// Match pairs rows with columns, each at most once, for the greatest total
// gain. rows lists each row's possible pairs. It returns each row's column, or
// -1, and the total. The method is the Hungarian one, by shortest augmenting
// paths over the listed pairs alone.
func Match(rows [][]Edge, columns int) (partners []int, total float64) {
	// Column columns+r is row r's own, of no gain: it stands for no partner.
	n := columns + len(rows)
	m := matcher{
		rows: rows, columns: columns, partner: slices.Repeat([]int{-1}, len(rows)), owner: slices.Repeat([]int{-1}, n),
		rowPrice: make([]float64, len(rows)), price: make([]float64, n),
		distance: slices.Repeat([]float64{math.Inf(1)}, n), from: make([]int, n), settled: make([]bool, n),
	}
	for r := range rows {
		m.add(r)
	}
	for r, edges := range rows {
		if m.partner[r] >= columns {
			m.partner[r] = -1
		}
		for _, e := range edges {
			if e.Column == m.partner[r] {
				total += e.Gain
			}
		}
	}
	return m.partner, total
}

type matcher struct {
	rows            [][]Edge
	columns         int
	partner, owner  []int     // of each row, and of each column
	rowPrice, price []float64 // the dual variables

	// The state of one search, by column.
	distance []float64
	from     []int
	settled  []bool
	frontier []int
}

// add extends the best matching of the rows before start to include it.
func (m *matcher) add(start int) {
	var visited []int
	column, length := -1, 0.0
	for row := start; row >= 0; row = m.owner[column] {
		m.relax(row, Edge{Column: m.columns + row}, length)
		for _, e := range m.rows[row] {
			m.relax(row, e, length)
		}
		column = m.nearest()
		length, visited = m.distance[column], append(visited, column)
	}
	m.rowPrice[start] += length
	for _, c := range visited[:len(visited)-1] {
		m.rowPrice[m.owner[c]] += length - m.distance[c]
		m.price[c] -= length - m.distance[c]
	}
	for column >= 0 {
		row := m.from[column]
		m.owner[column] = row
		m.partner[row], column = column, m.partner[row]
	}
	for _, c := range append(visited, m.frontier...) {
		m.distance[c], m.settled[c] = math.Inf(1), false
	}
	m.frontier = m.frontier[:0]
}

func (m *matcher) relax(row int, e Edge, length float64) {
	c := e.Column
	if d := length - e.Gain - m.rowPrice[row] - m.price[c]; d < m.distance[c] && !m.settled[c] {
		if math.IsInf(m.distance[c], 1) {
			m.frontier = append(m.frontier, c)
		}
		m.distance[c], m.from[c] = d, row
	}
}

// nearest settles the closest column of the frontier. Among equals it takes a
// free one, which ends the search.
func (m *matcher) nearest() int {
	at := 0
	for i, c := range m.frontier {
		if d, best := m.distance[c], m.distance[m.frontier[at]]; d < best || d == best && m.owner[c] < 0 {
			at = i
		}
	}
	column := m.frontier[at]
	m.frontier, m.settled[column] = slices.Delete(m.frontier, at, at+1), true
	return column
}
