package models

import "github.com/gpufit/gpufit/data"

// Outliner is a model whose tree has words at every node. Show prints it.
type Outliner interface {
	// Outline returns the tree's top level. Each node has up to n words, ranked as by TopWords.
	Outline(n int, relevance float64) []Branch
}

// Branch is a node of an outline, with all that lies below it.
type Branch struct {
	Name string `json:"name"`
	// Component is the one that the node is or lies within, or -1.
	Component int `json:"component"`
	// Share is the node's fraction of the input.
	Share    float64  `json:"share"`
	Words    []Word   `json:"words"`
	Children []Branch `json:"children,omitempty"`
}

// Ranker returns a function that is TopWords for any rows of weights on the model's words.
func (m *Fitted) Ranker(n int, relevance float64) func(rows *data.Dense) [][]Word {
	discounts := m.discounts(relevance)
	return func(rows *data.Dense) [][]Word { return m.rank(rows, n, discounts) }
}
