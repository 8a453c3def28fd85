package models

// Brancher is a model whose components hang in a tree. The report draws the
// tree, and export writes it.
type Brancher interface {
	// Tree returns the top of the tree, down to about so many leaves, or the whole
	// of it for 0.
	Tree(leaves int) *Tree
}

// Tree is a hierarchy of a model's components, or of its rows.
type Tree struct {
	// Title heads its picture, and Note says how to read it.
	Title, Note string
	// Measure says what a height is, such as "Ward distance". A tree without one
	// has no heights, and is shown as an outline and not as a dendrogram.
	Measure string
	// Cut, unless 0, is a height that parts the components.
	Cut float64
	// Nodes starts with the root. Each node comes after its parent, and siblings
	// are in the order that they are shown in.
	Nodes []Node
}

// Node is a leaf or a fork of a Tree.
type Node struct {
	// Parent is an index of Nodes, or -1 for the root.
	Parent int `json:"parent"`
	// Component is the one that the node is or lies within, or -1.
	Component int `json:"component"`
	// Label is a row's id, a few words, or empty.
	Label  string  `json:"label,omitempty"`
	Height float64 `json:"height"`
	// Share is the node's fraction of the input, and Rows, where the tree is of
	// rows, the number below it.
	Share float64 `json:"share"`
	Rows  int     `json:"rows,omitempty"`
}

// TreeOf returns a model's tree, as Brancher does, or nil if it has none.
func TreeOf(model Model, leaves int) *Tree {
	if b, ok := model.(Brancher); ok {
		return b.Tree(leaves)
	}
	return nil
}

// Merger is a model whose tree is binary, with heights that never fall towards the root.
type Merger interface {
	Linkage() *Linkage
}

// Linkage is a binary tree in SciPy's form.
type Linkage struct {
	// Matrix has four values for each merge, the lowest first: its two nodes, its
	// height and the number of its leaves. Of n leaves, merge i makes node n+i.
	Matrix []float64
	// Names and Components have an entry for each leaf.
	Names      []string
	Components []int32
}
