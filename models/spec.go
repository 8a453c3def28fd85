package models

import "github.com/gpufit/gpufit/internal/modelfile"

// Spec is a model's entry in the catalogue.
type Spec struct {
	Name string
	// Summary says in one line when to choose the model.
	Summary string
	Input   Input
	// NonNegative says that the model takes counts or other amounts, and no value below 0.
	NonNegative bool
	// Missing says that the model takes a dense matrix with missing cells.
	Missing bool
	// Graphs says that the model also takes a graph, as data.NewGraph makes it.
	Graphs bool
	// Quadratic says that a fit's work grows with the square of the rows, so that
	// generated inputs are smaller.
	Quadratic bool
	// CommonWords says that words in nearly every document are kept by default.
	CommonWords bool
	// Side is what the model is fitted to beside the rows' values.
	Side Side
	// NewConfig returns the default configuration.
	NewConfig func() Config
	// Decode rebuilds a model from its common part and the members that its
	// Encode wrote. It trusts neither.
	Decode func(fitted *Fitted, f *modelfile.File) (Model, error)
}

// Input is what a model is fitted to.
type Input int

// The kinds of input.
const (
	// Counts are text, or a matrix of counts.
	Counts Input = iota
	// Numbers are the numeric columns of a table or matrix.
	Numbers
	// NumbersOrText are numbers where the input has them, and otherwise text.
	NumbersOrText
	// Ratings are rows of a user, an item and a value.
	Ratings
	// Rankings are rows that each put some or all of the items in order.
	Rankings
)

// TakesText reports whether the input may be text.
func (i Input) TakesText() bool { return i == Counts || i == NumbersOrText }

// TakesNumbers reports whether the input may be any matrix of numbers.
func (i Input) TakesNumbers() bool { return i == Numbers || i == NumbersOrText }
