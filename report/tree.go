package report

import (
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// tree is the top of a models.Tree.
type tree struct {
	Title   string        `json:"title"`
	Note    string        `json:"note"`
	Measure string        `json:"measure"`
	Cut     float64       `json:"cut"`
	Nodes   []models.Node `json:"nodes"`
}

// A tree is asked for a leaf for each component, within these bounds.
const minLeaves, maxLeaves = 60, 500

// newTree returns nil for a model that has none.
func newTree(model models.Model) *tree {
	t := models.TreeOf(model, min(max(model.Common().Size(), minLeaves), maxLeaves))
	if t == nil {
		return nil
	}
	out := &tree{Title: t.Title, Note: t.Note, Measure: t.Measure, Cut: t.Cut}
	for _, n := range t.Nodes {
		n.Label = plain.Line(n.Label, maxName)
		out.Nodes = append(out.Nodes, n)
	}
	return out
}
