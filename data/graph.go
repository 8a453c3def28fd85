package data

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
)

// NewGraph returns a graph as a set: a row for each node, whose one column is
// its degree, the total weight of its links. Nodes named by whole numbers come
// first, by value, and the others follow in the order of their bytes.
func NewGraph(links *Links) *Set {
	degrees := make([]float64, len(links.IDs))
	for i, edge := range links.Edges {
		a, b := edge.Ends()
		degrees[a] += float64(links.Weight(i))
		degrees[b] += float64(links.Weight(i))
	}
	type place struct{ digits, node int }
	order := make([]place, len(links.IDs))
	for node, id := range links.IDs {
		if order[node] = (place{len(id), node}); strings.ContainsFunc(id, func(r rune) bool { return r < '0' || r > '9' }) {
			order[node].digits = math.MaxInt
		}
	}
	slices.SortFunc(order, func(a, b place) int { return cmp.Or(cmp.Compare(a.digits, b.digits), a.node-b.node) })
	set := &Set{
		Dense: NewDense(len(order), 1), IDs: make([]string, len(order)), Links: links,
		Schema: Schema{Columns: []string{"degree"}, Width: 1, Graph: true},
	}
	for r, p := range order {
		set.IDs[r], set.Dense.Values[r] = links.IDs[p.node], float32(min(degrees[p.node], math.MaxFloat32))
	}
	return set
}

// Weight returns the weight of edge i, which is 1 where the links have none.
func (l *Links) Weight(i int) float32 {
	if l.Weights == nil {
		return 1
	}
	return l.Weights[i]
}

// ValidateGraph checks that the set is some of a graph's nodes, with its links.
func (s *Set) ValidateGraph() error {
	if !s.Schema.Graph || s.Links == nil || s.Dense == nil {
		return errors.New("the input is not a graph")
	}
	if slices.ContainsFunc(s.Links.Weights, func(w float32) bool { return w > math.MaxFloat32 }) {
		return errors.New("a link's weight, with those of its repeats, is too large for single precision")
	}
	return cmp.Or(s.Validate(), s.Links.Validate())
}
