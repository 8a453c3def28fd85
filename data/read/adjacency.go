package read

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/gpufit/gpufit/data"
)

// errIsMatrix ends the probing of an input that is no edge list, but may be a square matrix.
var errIsMatrix = errors.New("it is a matrix")

// maySquare reports whether the start of a table may be that of a square matrix.
// One of under five columns is more likely a short edge list.
func (p *plan) maySquare() bool {
	numbers := 0
	for _, kind := range p.kinds {
		if kind.numeric && kind.filled > 0 {
			numbers++
		}
	}
	if ends := usualEnds(p.names); ends != nil && len(endName(p.names[ends[0]])) > 1 {
		return false
	}
	const wide = 100 // from which the sample may lack some rows
	return numbers >= max(len(p.rows)-1, len(p.names)-2, 5) && (len(p.rows) >= numbers-2 || numbers >= wide)
}

// holdsMatrix reports whether inputs that must be a graph are its matrix, and not an edge list.
func (l *loader) holdsMatrix(paths []string) bool {
	if len(paths) != 1 || l.LinkColumns != nil {
		return false
	} else if info, err := os.Stat(paths[0]); err != nil || !info.Mode().IsRegular() {
		return l.Format != "" && !l.Format.isTable()
	}
	return errors.Is(l.probe(paths[0]), errIsMatrix)
}

// loadAdjacency reads a square matrix as a graph.
func (l *loader) loadAdjacency(path string) (*data.Set, error) {
	opts := l.Options
	opts.Like, opts.Graph, opts.AllowGraph, opts.Want = nil, "", false, WantNumbers
	set, err := Load(l.ctx, []string{path}, opts)
	if err != nil {
		return nil, err
	}
	if set, err = graphOf(set); err != nil {
		return nil, fileError{path, err}
	}
	return set, nil
}

// graphIfAdjacency returns the rows that have been read or, where they are
// plainly an adjacency matrix, its graph. Rows that could be one are refused.
func (l *loader) graphIfAdjacency() (*data.Set, error) {
	set, n := l.set, l.set.Rows()
	if !l.AllowGraph || l.Graph != "" || l.Like != nil || len(l.parts) != 1 || l.unsuitedToGraph() != "" ||
		n < 3 || set.Corpus != nil || checkAdjacency(set) != nil {
		return set, nil
	}
	m, path := set.Counts(), l.parts[0].path
	sparse, symmetric := 2*int64(len(m.Values)) <= int64(n)*int64(n), isSymmetric(m)
	switch named := set.IDs != nil && columnNodes(set) != nil; {
	case symmetric && !sparse && slices.ContainsFunc(m.Values, func(v float32) bool { return v != 1 }):
		return nil, fileError{path, errors.New("it is a symmetric matrix; say --graph yes if it holds similarities, or --graph no if each row is a point. Distances must be turned into similarities first")}
	case symmetric || named && sparse:
		l.notice("%s is read as a graph's adjacency matrix; pass --graph no if the rows are points or documents", displayName(path))
		graph, err := graphOf(set)
		if err != nil {
			return nil, fileError{path, err}
		}
		return graph, nil
	case sparse || named:
		return nil, fileError{path, errors.New("it is a square matrix; say --graph yes if each value is the weight of a link, or --graph no if each row is a point or a document")}
	}
	return set, nil
}

func checkAdjacency(set *data.Set) error {
	var values []float32
	switch {
	case set.Rows() != set.Cols():
		return fmt.Errorf("it has %d rows of %d numbers, but a graph is a square matrix, or a table with two ids in each row", set.Rows(), set.Cols())
	case set.Weights != nil:
		return errors.New("a graph's matrix holds the weights of its links, and its rows take none")
	case set.Dense != nil:
		values = set.Dense.Values
	case set.Sparse != nil:
		values = set.Sparse.Values
	}
	if slices.ContainsFunc(values, func(v float32) bool { return !(v >= 0) }) {
		return errors.New("it has negative or missing values, which cannot be the weights of links")
	}
	return nil
}

// isSymmetric allows for rounding.
func isSymmetric(m *data.Sparse) bool {
	t := m.Transposed()
	return slices.Equal(m.Offsets, t.Offsets) && slices.Equal(m.Index, t.Index) &&
		slices.EqualFunc(m.Values, t.Values, func(a, b float32) bool { return math.Abs(float64(a-b)) <= 1e-5*float64(a) })
}

// columnNodes returns the columns' names where they name the rows, in any order, or the rows have no ids.
func columnNodes(set *data.Set) []string {
	if names := set.Schema.Columns; set.IDs == nil || slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(set.IDs))) {
		return names
	}
	return nil
}

// graphOf turns an adjacency matrix into its graph. A symmetric one gives each
// link twice; any other follows the rules of an edge list.
func graphOf(set *data.Set) (*data.Set, error) {
	if err := checkAdjacency(set); err != nil {
		return nil, err
	}
	rows, columns := make([]string, set.Rows()), columnNodes(set)
	rowOf := make(map[string]int, len(rows))
	for r := range rows {
		if rows[r] = set.ID(r); set.IDs == nil && columns != nil {
			rows[r] = columns[r]
		}
		if rowOf[rows[r]] = r; len(rowOf) <= r {
			return nil, fmt.Errorf("two of its nodes have the id %s", quote(rows[r]))
		}
	}
	m := set.Counts()
	if columns == nil {
		columns = rows
	}
	symmetric := slices.Equal(rows, columns) && isSymmetric(m)
	from, to, weights := slices.Clone(rows), slices.Clone(rows), slices.Repeat([]float32{1}, len(rows)) // Each is a node, linked or not.
	for r := range rows {
		index, values := m.Row(r)
		for i, c := range index {
			if !symmetric || int(c) > r {
				from, to, weights = append(from, rows[r]), append(to, columns[c]), append(weights, values[i])
			}
		}
	}
	if !slices.ContainsFunc(weights, func(w float32) bool { return w != 1 }) {
		weights = nil
	}
	links := data.NewLinks(from, to, weights)
	if len(links.Edges) == 0 {
		return nil, errNoLinks
	}
	graph := data.NewGraph(links)
	graph.Schema.Format, graph.Schema.Given = "adjacency matrix", set.Schema.Given
	for r := 0; set.Labels != nil && r < len(rows); r++ {
		graph.Labels = append(graph.Labels, set.Labels[rowOf[graph.IDs[r]]])
	}
	return graph, nil
}
