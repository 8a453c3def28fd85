package hierarchical

import (
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/space"
)

var methodNames = map[Method]string{
	Ward: "Ward's linkage", Average: "average linkage", Complete: "complete linkage", Single: "single linkage", Bisect: "bisecting k-means",
}

// gap returns the heights of the last merge below the cut and the first above
// it. Either is 0 where there is none.
func (m *Model) gap() (below, above float64) {
	merged := m.tree.leaves() - m.clusters
	if merged > 0 {
		below = m.tree[merged-1].height
	}
	if merged < len(m.tree) {
		above = m.tree[merged].height
	}
	return below, above
}

func (m *Model) describeCut() string {
	below, above := m.gap()
	switch {
	case m.height > 0:
		return fmt.Sprintf("at the height %g", m.height)
	case m.clusters == 1:
		return "above the root"
	case m.method == Bisect:
		return fmt.Sprintf("below the height %.6g", above)
	case below == above:
		return fmt.Sprintf("among merges that tie at the height %.6g", above)
	}
	return fmt.Sprintf("between the heights %.6g and %.6g", below, above)
}

// heightName says what a height is.
func (m *Model) heightName() string {
	distance := "distance"
	if m.space.Distance == space.Cosine {
		distance = "cosine distance"
	}
	return map[Method]string{
		Ward: "Ward distance", Average: "mean " + distance, Complete: "greatest " + distance, Single: "least " + distance, Bisect: "√(2 × inertia)",
	}[m.method]
}

// Tree implements models.Brancher. Its leaves are the training rows or, after
// bisecting, the clusters.
func (m *Model) Tree(leaves int) *models.Tree {
	t := &models.Tree{Title: "Dendrogram", Measure: m.heightName(), Cut: m.height}
	t.Note = "By " + methodNames[m.method] + ". A number in brackets counts the rows of a branch that is not drawn in full."
	if below, above := m.gap(); t.Cut == 0 && m.clusters > 1 && m.method != Bisect {
		t.Cut = (below + above) / 2
	}
	if leaves <= 0 || leaves > m.tree.leaves() {
		leaves = m.tree.leaves()
	}
	if leaves < m.clusters {
		t.Note += " Only the top is drawn, so a grey branch holds several clusters, with consecutive numbers."
	} else if t.Cut > 0 {
		t.Note += " The dashed line is the cut."
	}
	rows := m.tree.totals(func(leaf int) int {
		if m.method == Bisect {
			return m.Summary.Clusters.Sizes[leaf]
		}
		return 1
	})
	cut, parents := m.tree.cut(m.clusters), make([]int, m.tree.root()+1)
	parents[m.tree.root()] = -1
	m.tree.walk(leaves, func(node int32, _ bool) {
		n := models.Node{Parent: parents[node], Component: int(cut[node]), Rows: rows[node], Share: float64(rows[node]) / float64(max(rows[m.tree.root()], 1))}
		if f, ok := m.tree.fork(node); ok {
			n.Height, parents[f.left], parents[f.right] = f.height, len(t.Nodes), len(t.Nodes)
		} else if m.method != Bisect {
			n.Label = m.names[node]
		}
		t.Nodes = append(t.Nodes, n)
	})
	return t
}

// Linkage implements models.Merger, with the leaves of Tree.
func (m *Model) Linkage() *models.Linkage {
	l := &models.Linkage{Matrix: m.tree.matrix(), Names: slices.Clone(m.names), Components: m.tree.cut(m.clusters)[:m.tree.leaves()]}
	if m.method == Bisect {
		for k := range m.clusters {
			l.Names = append(l.Names, fmt.Sprint("cluster ", k))
		}
	}
	return l
}
