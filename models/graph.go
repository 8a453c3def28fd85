package models

// Grapher is a model whose components are linked to each other. The report
// draws its graph, and export writes it.
type Grapher interface {
	Graph() *Graph
}

// Graph is undirected, with a node for each component.
type Graph struct {
	// Title heads its picture, and Note says which pairs are linked.
	Title, Note string
	// Measure says what a weight is, such as "correlation".
	Measure string
	// Edges lists each linked pair once, the strongest first.
	Edges []Edge
}

// Edge links two components, From < To, with a positive weight.
type Edge struct {
	From, To int
	Weight   float32
}

// GraphOf returns a model's graph, or nil if it has none.
func GraphOf(model Model) *Graph {
	if g, ok := model.(Grapher); ok {
		return g.Graph()
	}
	return nil
}
