package data

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/internal/raw"
)

// Edge joins two nodes, by their numbers. The lower one is in its high half, so
// that edges sort by it.
type Edge uint64

// NewEdge returns the edge between a and b, in either order.
func NewEdge(a, b int) Edge { return Edge(min(a, b))<<32 | Edge(max(a, b)) }

// Ends returns the lower node and the higher.
func (e Edge) Ends() (a, b int) { return int(e >> 32), int(uint32(e)) }

// Edges is a set of edges in ascending order, none of which is a loop.
type Edges []Edge

// Has reports whether a and b are joined.
func (e Edges) Has(a, b int) bool {
	_, found := slices.BinarySearch(e, NewEdge(a, b))
	return found
}

// Validate checks that the edges are such a set, on that many nodes.
func (e Edges) Validate(nodes int) error {
	for i, edge := range e {
		if a, b := edge.Ends(); a < 0 || a >= b || b >= nodes || i > 0 && edge <= e[i-1] {
			return fmt.Errorf("link %d is out of order or of range", i+1)
		}
	}
	return nil
}

// Links is an undirected graph whose nodes have ids. In a Set, those are the ids
// of its rows, or of the rows that a model was fitted to.
type Links struct {
	// IDs name the nodes, in ascending order.
	IDs   []string
	Edges Edges
	// Weights is nil, or has a positive value for each edge.
	Weights []float32
	// Partial is set on some rows of a larger input, whose links may name the others.
	Partial bool
}

// NewLinks joins from[i] with to[i]. A repeated or reversed pair is one link,
// whose weight is the sum. A pair of equal ids, or of weight 0, is a node but no
// link. weights may be nil. The order of the pairs changes nothing.
func NewLinks(from, to []string, weights []float32) *Links {
	var names Names
	ends := make([]uint32, 0, 2*len(from))
	for i, id := range from {
		ends = append(ends, names.Place(id), names.Place(to[i]))
	}
	l, rank := &Links{IDs: slices.Sorted(slices.Values(names.List))}, make([]int, len(names.List))
	for node, id := range l.IDs {
		rank[names.Place(id)] = node
	}
	if weights == nil {
		for i := 0; i < len(ends); i += 2 {
			if ends[i] != ends[i+1] {
				l.Edges = append(l.Edges, NewEdge(rank[ends[i]], rank[ends[i+1]]))
			}
		}
		slices.Sort(l.Edges)
		l.Edges = slices.Compact(l.Edges)
		return l
	}
	type link struct {
		edge   Edge
		weight float32
	}
	links := make([]link, 0, len(from))
	for i := range from {
		next := link{NewEdge(rank[ends[2*i]], rank[ends[2*i+1]]), weights[i]}
		if ends[2*i] != ends[2*i+1] && next.weight != 0 {
			links = append(links, next)
		}
	}
	slices.SortFunc(links, func(a, b link) int { return cmp.Or(cmp.Compare(a.edge, b.edge), cmp.Compare(a.weight, b.weight)) })
	for i, next := range links {
		if i == 0 || next.edge != links[i-1].edge {
			l.Edges, l.Weights = append(l.Edges, next.edge), append(l.Weights, 0)
		}
		l.Weights[len(l.Weights)-1] += next.weight
	}
	return l
}

// Validate checks the links, which may be nil.
func (l *Links) Validate() error {
	if l == nil {
		return nil
	}
	if l.Weights != nil && (len(l.Weights) != len(l.Edges) || slices.ContainsFunc(l.Weights, func(w float32) bool { return !(w > 0) })) {
		return errors.New("each link needs one positive weight")
	}
	return l.Edges.Validate(len(l.IDs))
}

// UnknownID is the error of a link to an id that no row has.
type UnknownID struct {
	// ID is the first such id, and Others counts the rest.
	ID     string
	Others int
}

func (e UnknownID) Error() string {
	if e.Others > 0 {
		return fmt.Sprintf("a link names the id %.200q, which no document has (nor %d more of the links' ids)", e.ID, e.Others)
	}
	return fmt.Sprintf("a link names the id %.200q, which no document has", e.ID)
}

// Among returns the links as edges between some rows, of which id gives the ids.
// A node that is no row is an UnknownID, or loses its links where they are
// Partial. A node that is two rows is an error.
func (l *Links) Among(rows int, id func(row int) string) (Edges, error) {
	if err := l.Validate(); err != nil {
		return nil, err
	}
	nodes, rowOf := make(map[string]int, len(l.IDs)), slices.Repeat([]int{-1}, len(l.IDs))
	for node, name := range l.IDs {
		nodes[name] = node
	}
	found := 0
	for r := range rows {
		if node, linked := nodes[id(r)]; linked {
			if rowOf[node] >= 0 {
				return nil, fmt.Errorf("a link names the id %.200q, which two different documents have", id(r))
			}
			rowOf[node] = r
			found++
		}
	}
	if found < len(l.IDs) && !l.Partial {
		return nil, UnknownID{l.IDs[slices.Index(rowOf, -1)], len(l.IDs) - found - 1}
	}
	edges := make(Edges, 0, len(l.Edges))
	for _, edge := range l.Edges {
		if a, b := edge.Ends(); rowOf[a] >= 0 && rowOf[b] >= 0 {
			edges = append(edges, NewEdge(rowOf[a], rowOf[b]))
		}
	}
	slices.Sort(edges)
	return edges, nil
}

// partial returns the links of some of a set's rows.
func (l *Links) partial() *Links {
	if l == nil {
		return nil
	}
	out := *l
	out.Partial = true
	return &out
}

// hashedLinks returns the links, and the ids that tie them to the rows.
func (s *Set) hashedLinks() [][]byte {
	edges := make([]uint64, len(s.Links.Edges))
	for i, edge := range s.Links.Edges {
		edges[i] = uint64(edge)
	}
	return [][]byte{raw.Bytes(edges), raw.Bytes(s.Links.Weights), []byte(strings.Join(s.Links.IDs, "\x00")), []byte(strings.Join(s.IDs, "\x00"))}
}
