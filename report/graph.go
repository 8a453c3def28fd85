package report

import "github.com/gpufit/gpufit/models"

// graph is a models.Graph, laid out. Similar lists each node's links, the strongest first.
type graph struct {
	*topicMap
	Title   string `json:"title"`
	Note    string `json:"note"`
	Measure string `json:"measure"`
	// Weights has a value for each entry of Similar.
	Weights []rounded `json:"weights"`
}

const (
	// graphCovered is the part of the square that the nodes fill. It leaves room for the lines.
	graphCovered = 0.08
	// graphWidth stretches that square across a wide card, which leaves room for the labels.
	graphWidth = 2
)

// newGraph returns nil for nil. Its layout starts from the principal coordinates
// of the nodes' neighbourhoods.
func newGraph(g *models.Graph, shares []float64) *graph {
	if g == nil {
		return nil
	}
	neighbours := make([][]neighbour, len(shares))
	for _, e := range g.Edges {
		neighbours[e.From] = append(neighbours[e.From], neighbour{e.To, float64(e.Weight)})
		neighbours[e.To] = append(neighbours[e.To], neighbour{e.From, float64(e.Weight)})
	}
	out, profiles := &graph{Title: g.Title, Note: g.Note, Measure: g.Measure, Weights: make([]rounded, len(shares))}, make([]profile, len(shares))
	for k, near := range neighbours {
		nodes, weights := []int{k}, []float64{1}
		for _, n := range near {
			nodes, weights = append(nodes, n.component), append(weights, n.likeness)
			out.Weights[k] = append(out.Weights[k], float32(n.likeness))
		}
		profiles[k] = newProfile(nodes, weights, len(nodes))
	}
	out.topicMap = layOut(principalCoordinates(profiles, len(shares)), neighbours, shares, graphCovered, len(shares))
	for k := range out.X {
		out.X[k] *= graphWidth
	}
	return out
}
