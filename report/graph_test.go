package report

import (
	"math"
	"testing"

	"github.com/gpufit/gpufit/models"
)

// linked joins the components of each family in a chain, and leaves the last one alone.
type linked struct{ bare }

func (l linked) Graph() *models.Graph {
	g := &models.Graph{Title: markup[0], Note: markup[1], Measure: "likeness"}
	for k := 0; k+families < l.Size()-1; k++ {
		g.Edges = append(g.Edges, models.Edge{From: k, To: k + families, Weight: 0.9 - float32(k)/100})
	}
	return g
}

func TestLinkedComponentsLieClose(t *testing.T) {
	model := linked{planted(41, 600)}
	g := newGraph(model.Graph(), model.Summary.Shares)
	distance := func(a, b int) float64 { return math.Hypot(float64(g.X[a]-g.X[b]), float64(g.Y[a]-g.Y[b])) }
	var near, far float64
	for _, e := range model.Graph().Edges {
		near, far = near+distance(e.From, e.To), far+distance(e.From, e.To+1)
	}
	if !(near < far/2) {
		t.Errorf("linked pairs are %g apart in all, and others %g", near, far)
	}
}

func (b *browser) drawsGraphs() {
	b.run("graph", linked{planted(12, 600)}, Options{}, func(*testing.T) {
		b.expect(`texts("#graph h3")`, markup[0])
		b.click(`#graph li button`)
		b.expect(`texts("#graph li b").map(Number)`, "0,10")
		b.expect(`texts("#graph li .note")`, "0.9,0.85")
		b.click(`#option-11`)
		b.expect(`texts("#graph .note").at(-1)`, "Topic 11 has no links.")
	})
	b.run("graph without edges", linked{planted(1, 600)}, Options{}, b.reachesLast("Topic", 1))
}
