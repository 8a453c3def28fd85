package models

// Binner is a model whose components are histograms, with the columns as their bins.
type Binner interface {
	// Bins says where the columns lie.
	Bins() Bins
}

// Bins lie on a line or on a grid. Where they do neither, both fields are nil.
type Bins struct {
	// Positions has each column's place on a line.
	Positions []float64
	// Grid has the lengths of the axes whose cells are the columns, the slowest first.
	Grid []int
}
