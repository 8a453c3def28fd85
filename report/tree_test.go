package report

import (
	"testing"

	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/hierarchical"
)

// outlined has a group of its first two components, with a part below the second.
type outlined struct{ bare }

func (outlined) Tree(int) *models.Tree {
	return &models.Tree{Title: markup[0], Nodes: []models.Node{
		{Parent: -1, Component: -1, Share: 1},
		{Parent: 0, Component: -1, Label: markup[1], Share: 0.5},
		{Parent: 1, Component: 0, Share: 0.25},
		{Parent: 1, Component: 1, Share: 0.25},
		{Parent: 3, Component: 1, Label: "part", Share: 0.125},
	}}
}

func (b *browser) drawsTrees(t *testing.T) {
	b.run("outline", outlined{planted(3, 600)}, Options{}, func(*testing.T) {
		b.expect(`texts("#tree h3")`, markup[0])
		b.expect(`texts("#tree summary > bdi")`, markup[1])
		b.expect(`texts("#tree li .note").map(parseFloat)`, "50,25,25,12.5")
		b.click(`#tree [data-component="1"]`)
		b.expect(`texts("#tree [aria-current=true] b").map(Number)`, "1")
	})
	points, err := synth.Blobs(synth.Points{Rows: 200, Cols: 3, Clusters: 4})
	must(t, err)
	b.run("dendrogram", fitSpec(t, hierarchical.Spec, points, 4), Options{}, func(*testing.T) {
		b.expect(`texts("#tree .number")`, "0,1,2,3")
		b.expect(`texts("#tree .leaf").length`, minLeaves)
		b.click(`#option-2`)
		b.expect(`texts("#tree [aria-current=true] .number")`, "2")
	})
	b.run("dendrogram of one row", fitSpec(t, hierarchical.Spec, points.Slice(0, 1), 1), Options{}, b.reachesLast("Cluster", 1))
}
