package spectral

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// fitNodes partitions the graph among set's rows.
func fitNodes(t *trainer, set *data.Set) (*Model, error) {
	n := &nodes{ids: make([]string, set.Rows())}
	for r := range n.ids {
		n.ids[r] = set.ID(r)
	}
	if err := n.index(); err != nil {
		return nil, err
	}
	rowOf := n.find(set.Links.IDs)
	if at := slices.Index(rowOf, -1); at >= 0 && !set.Links.Partial {
		return nil, fmt.Errorf("a link names the node %.200q, which no row has", set.Links.IDs[at])
	}
	var err error
	t.graph, err = newGraph(set.Rows(), func(visit func(a, b int, weight float32)) {
		linksOf(set.Links)(func(a, b int, weight float32) {
			if rowOf[a] >= 0 && rowOf[b] >= 0 {
				visit(int(rowOf[a]), int(rowOf[b]), weight)
			}
		})
	})
	if err != nil {
		return nil, err
	}
	t.source = n
	result, err := t.run(set)
	if err != nil {
		return nil, err
	}
	n.labels = t.best.labels
	a := models.Assignment{Clusters: renumber(n.labels, t.k, nil), Labels: n.labels, Distances: make([]float32, set.Rows())}
	for node, part := range n.labels { // The typical nodes are those best linked within their parts.
		a.Distances[node] = float32(1 / (1 + t.support(node, n.labels, part)))
	}
	return t.model(result, models.SummarizeClusters(set, a), means(kernels.Points{Dense: set.Dense}, a.Labels, a.Clusters), n, "nodes"), nil
}

func linksOf(l *data.Links) eachLink {
	return func(visit func(a, b int, weight float32)) {
		for i, edge := range l.Edges {
			a, b := edge.Ends()
			visit(a, b, l.Weight(i))
		}
	}
}

// nodes are the fitted nodes of a given graph.
type nodes struct {
	ids    []string
	labels []int32
	rowOf  map[string]int32
}

func (n *nodes) index() error {
	n.rowOf = make(map[string]int32, len(n.ids))
	for r, id := range n.ids {
		if n.rowOf[id] = int32(r); len(n.rowOf) <= r {
			return fmt.Errorf("two nodes have the id %.200q", id)
		}
	}
	return nil
}

// find returns the row of each id, or -1.
func (n *nodes) find(ids []string) []int32 {
	rows := make([]int32, len(ids))
	for i, id := range ids {
		var found bool
		if rows[i], found = n.rowOf[id]; !found {
			rows[i] = -1
		}
	}
	return rows
}

// group evens out the parts, as attach does.
func (n *nodes) group(components [][]int32, k int, labels []int32) error {
	return n.attach(components, k, labels)
}

// attach gives each component, the largest first, to the part with the fewest nodes.
func (*nodes) attach(components [][]int32, k int, labels []int32) error {
	sizes := make([]int, k)
	for _, label := range labels {
		if label >= 0 {
			sizes[label]++
		}
	}
	for _, c := range components {
		part := slices.Index(sizes, slices.Min(sizes))
		setLabels(labels, c, int32(part))
		sizes[part] += len(c)
	}
	return nil
}

// place labels the nodes of links. A fitted one keeps its label. In each round, the
// new ones beside labelled ones take the label that has most weight among those.
func (n *nodes) place(links *data.Links, parts int) (g graph, labels []int32, err error) {
	if g, err = newGraph(len(links.IDs), linksOf(links)); err != nil {
		return g, nil, err
	}
	labels = n.find(links.IDs)
	var settled []int32
	reached := make([]bool, len(labels))
	for node, row := range labels {
		if row >= 0 {
			labels[node], reached[node], settled = n.labels[row], true, append(settled, int32(node))
		}
	}
	for votes := make(ballot, parts); len(settled) > 0; {
		var round, winners []int32
		for _, node := range settled {
			others, _ := g.Row(int(node))
			for _, other := range others {
				if !reached[other] {
					reached[other], round, winners = true, append(round, int32(other)), append(winners, votes.among(g, int(other), labels))
				}
			}
		}
		for i, node := range round {
			labels[node] = winners[i]
		}
		settled = round
	}
	return g, labels, nil
}

// ballot holds a weight for each part, and zeros between uses.
type ballot []float64

// among returns the label with most weight among a node's neighbours, the lowest of equals.
func (b ballot) among(g graph, node int, labels []int32) int32 {
	others, weights := g.Row(node)
	best := int32(-1)
	for i, other := range others {
		if k := labels[other]; k >= 0 {
			if b[k] += float64(weights[i]); best < 0 || b[k] > b[best] || b[k] == b[best] && k < best {
				best = k
			}
		}
	}
	for _, other := range others {
		b[max(labels[other], 0)] = 0
	}
	return best
}

// nodeOf returns the number that links give to the node of each of set's rows, or -1.
func nodeOf(set *data.Set) []int {
	out := make([]int, set.Rows())
	for r := range out {
		var found bool
		if out[r], found = slices.BinarySearch(set.Links.IDs, set.ID(r)); !found {
			out[r] = -1
		}
	}
	return out
}

func (n *nodes) predict(_ context.Context, _ kernels.Backend, set *data.Set, parts int) (*models.Prediction, error) {
	if err := set.ValidateGraph(); err != nil {
		return nil, err
	}
	g, labels, err := n.place(set.Links, parts)
	if err != nil {
		return nil, err
	}
	best, support := make([]int32, set.Rows()), make([]float64, set.Rows())
	for r, node := range nodeOf(set) {
		if best[r] = -1; node >= 0 && labels[node] >= 0 {
			best[r], support[r] = labels[node], share(g.support(node, labels, labels[node]), g.degree(node))
		} else if row, fitted := n.rowOf[set.ID(r)]; fitted {
			best[r] = n.labels[row]
		}
	}
	return &models.Prediction{Best: best, Columns: []models.Column{{Name: "support", Values: support}}}, nil
}

func (n *nodes) cut(_ context.Context, _ kernels.Backend, set *data.Set, parts int) (Cut, error) {
	if err := set.ValidateGraph(); err != nil {
		return Cut{}, err
	}
	g, labels, err := n.place(set.Links, parts)
	if err != nil {
		return Cut{}, err
	}
	if !slices.ContainsFunc(labels, func(k int32) bool { return k >= 0 }) {
		return Cut{}, errors.New("the input has none of the model's nodes")
	}
	isRow := make([]bool, len(labels))
	for _, node := range nodeOf(set) {
		if node >= 0 {
			isRow[node] = true
		}
	}
	return newCut(parts, labels, func(visit func(a, b int, weight float32)) {
		g.links(func(a, b int, weight float32) {
			if isRow[a] || isRow[b] {
				visit(a, b, weight)
			}
		})
	}), nil
}

const nodesMember = "nodes"

func (n *nodes) encode(f *modelfile.File) {
	f.PutJSON(nodesMember, n.ids)
	modelfile.Put(f, labelsMember, n.labels)
}

func decodeNodes(f *modelfile.File, parts int) (n *nodes, err error) {
	n = new(nodes)
	if err := f.GetJSON(nodesMember, &n.ids); err != nil {
		return nil, err
	}
	if n.labels, err = getLabels(f, len(n.ids), parts); err != nil {
		return nil, err
	}
	return n, n.index()
}
