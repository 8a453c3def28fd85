package spectral

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
)

// eachLink calls visit for each of a graph's links, in a fixed order.
type eachLink func(visit func(a, b int, weight float32))

// graph is a symmetric matrix of positive weights, with nothing on its diagonal.
type graph struct{ *data.Sparse }

// newGraph adds up the links, which join different nodes.
func newGraph(nodes int, links eachLink) (graph, error) {
	m := &data.Sparse{Cols: nodes, Offsets: make([]int64, nodes+1)}
	links(func(a, b int, _ float32) {
		m.Offsets[a+1]++
		m.Offsets[b+1]++
	})
	for node := range nodes {
		m.Offsets[node+1] += m.Offsets[node]
	}
	ends := m.Offsets[nodes]
	// The graph, its Laplacian, and either a transpose or a backend's copy.
	if err := memory.Check(fmt.Sprintf("a graph of %d links", ends/2), 3*8*ends); err != nil {
		return graph{}, err
	}
	m.Index, m.Values = make([]uint32, ends), make([]float32, ends)
	next := slices.Clone(m.Offsets)
	links(func(a, b int, weight float32) {
		m.Index[next[a]], m.Values[next[a]] = uint32(b), weight
		m.Index[next[b]], m.Values[next[b]] = uint32(a), weight
		next[a]++
		next[b]++
	})
	m = m.Transposed() // which sorts each row
	kept, from := int64(0), int64(0)
	for node := range nodes {
		for first := kept; from < m.Offsets[node+1]; from++ {
			if kept > first && m.Index[kept-1] == m.Index[from] {
				m.Values[kept-1] += m.Values[from]
				continue
			}
			m.Index[kept], m.Values[kept] = m.Index[from], m.Values[from]
			kept++
		}
		m.Offsets[node+1] = kept
	}
	m.Index, m.Values = m.Index[:kept], m.Values[:kept]
	return graph{m}, nil
}

// links is an eachLink.
func (g graph) links(visit func(a, b int, weight float32)) {
	for a := range g.Rows() {
		others, weights := g.Row(a)
		for i, b := range others {
			if int(b) > a {
				break
			}
			visit(a, int(b), weights[i])
		}
	}
}

func (g graph) degree(node int) (total float64) {
	_, weights := g.Row(node)
	for _, w := range weights {
		total += float64(w)
	}
	return total
}

// support returns the weight of a node's links into a part.
func (g graph) support(node int, labels []int32, part int32) (total float64) {
	others, weights := g.Row(node)
	for i, other := range others {
		if labels[other] == part {
			total += float64(weights[i])
		}
	}
	return total
}

// components returns the nodes of each connected component, the largest first.
// They are in breadth-first order, which keeps linked nodes near each other.
func (g graph) components() (all [][]int32) {
	seen, order := make([]bool, g.Rows()), make([]int32, 0, g.Rows())
	for root := range seen {
		if seen[root] {
			continue
		}
		first := len(order)
		seen[root], order = true, append(order, int32(root))
		for at := first; at < len(order); at++ {
			others, _ := g.Row(int(order[at]))
			for _, other := range others {
				if !seen[other] {
					seen[other], order = true, append(order, int32(other))
				}
			}
		}
		all = append(all, order[first:len(order):len(order)])
	}
	slices.SortStableFunc(all, func(a, b []int32) int { return cmp.Compare(len(b), len(a)) })
	return all
}

// countMain returns how many of the components, which hold that many nodes, are
// large enough to decide k parts. The others are fragments: each would take an
// eigenvector, and so a part, to itself.
func countMain(components [][]int32, nodes, k int) int {
	const small, tiny, fewest = 10, 100, 10
	held := 0
	for i, c := range components {
		fragment := small*len(c) < len(components[0]) && small*len(c)*k < nodes
		if len(components) <= k && len(c) >= fewest && tiny*len(c)*k >= nodes {
			fragment = false // There is a part to spare for it.
		}
		if fragment && held >= k {
			return i
		}
		held += len(c)
	}
	return len(components)
}
