package subtopics

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
)

// Subtopics divides topic k among its sub-topics. It returns their shares of it, and their
// word probabilities, which in those shares add up to the topic's. A word is divided as
// its first table would be.
func (m *Model) Subtopics(k int) (shares []float64, words *data.Dense) {
	g, f := m.regression, &curves()[sigmoid]
	words = data.NewDense(g.per, g.features.Rows)
	sums := make([]float32, words.Cols)
	for s := range g.per {
		row := words.Row(s)
		blas32.Gemv(blas.NoTrans, 1, general(g.features), blas32.Vector{N: g.features.Cols, Inc: 1, Data: g.logOdds(k*g.per + s)}, 0, blas32.Vector{N: len(row), Inc: 1, Data: row})
		for v, psi := range row {
			row[v] = g.shapes[k*g.per+s] * f.at(psi)
			sums[v] += row[v]
		}
	}
	for s := range g.per {
		row := words.Row(s)
		for v, p := range m.Components.Row(k) {
			row[v] = row[v] / sums[v] * p
		}
		if shares = append(shares, total(row)); shares[s] > 0 {
			normalise(row)
		}
	}
	return shares, words
}

func general(m *data.Dense) blas32.General {
	return blas32.General{Rows: m.Rows, Cols: m.Cols, Stride: m.Cols, Data: m.Values}
}

// Outline returns the topics of the top layer with all that lies below them, each with up to n
// words that are ranked as by TopWords. A topic may have several parents, and is listed under
// the one that gives it most. So is a word under one sub-topic, and a sub-topic with none is left out.
func (m *Model) Outline(n int, relevance float64) []models.Branch {
	rank := m.Ranker(n, relevance)
	level, shares, components := m.topicBranches(rank), m.Summary.Shares, m.Components
	means := m.network.means()
	for t, links := range m.network.links {
		above, aboveShares := make([]models.Branch, links.Cols), make([]float64, links.Cols)
		for child, branch := range level {
			parts := slices.Clone(links.Row(child))
			for parent, mean := range means[t+1] {
				parts[parent] *= mean
			}
			for parent, part := range normalise(parts) {
				aboveShares[parent] += shares[child] * float64(part)
			}
			main := &above[slices.Index(parts, slices.Max(parts))]
			main.Children = append(main.Children, branch)
		}
		words := data.NewDense(links.Cols, components.Cols)
		blas32.Gemm(blas.Trans, blas.NoTrans, 1, general(links), general(components), 0, general(words))
		for j, top := range rank(words) {
			above[j] = models.Branch{Name: nameOf(t+2, j), Component: -1, Share: aboveShares[j], Words: top, Children: largestFirst(above[j].Children)}
		}
		level, shares, components = above, aboveShares, words
	}
	return largestFirst(level)
}

// topicBranches returns the first layer's topics, with their sub-topics.
func (m *Model) topicBranches(rank func(*data.Dense) [][]models.Word) []models.Branch {
	branches := make([]models.Branch, m.Size())
	for k, top := range rank(m.Components) {
		b := models.Branch{Name: nameOf(1, k), Component: k, Share: m.Summary.Shares[k], Words: top}
		shares, words := m.Subtopics(k)
		keepLargest(words, shares)
		for s, top := range rank(words) {
			if len(top) == 0 {
				continue
			}
			b.Children = append(b.Children, models.Branch{Name: fmt.Sprintf("%s.%d", b.Name, s), Component: k, Share: b.Share * shares[s], Words: top})
		}
		largestFirst(b.Children)
		branches[k] = b
	}
	return branches
}

// keepLargest leaves each word in the one row that has the most of it.
func keepLargest(words *data.Dense, shares []float64) {
	parts := make([]float64, words.Rows)
	for v := range words.Cols {
		for s, share := range shares {
			parts[s] = share * float64(words.Row(s)[v])
		}
		largest := floats.MaxIdx(parts)
		for s := range parts {
			if s != largest {
				words.Row(s)[v] = 0
			}
		}
	}
}

func largestFirst(branches []models.Branch) []models.Branch {
	slices.SortStableFunc(branches, func(a, b models.Branch) int { return cmp.Compare(b.Share, a.Share) })
	return branches
}

// labelWords is how many words label a node of the Tree.
const labelWords = 10

// Tree returns the whole Outline under one root, however few leaves are asked for.
func (m *Model) Tree(int) *models.Tree {
	tree := &models.Tree{
		Title: "Topics over topics, and sub-topics",
		Note:  "Each topic is listed under the broader one that gives it most, and opens into its sub-topics. Shares are of all tokens.",
		Nodes: []models.Node{{Parent: -1, Component: -1, Share: 1}},
	}
	var add func(parent int, branches []models.Branch)
	add = func(parent int, branches []models.Branch) {
		for _, b := range branches {
			label := []string{b.Name + ":"}
			for _, w := range b.Words {
				label = append(label, w.Word)
			}
			if b.Component != tree.Nodes[parent].Component { // Each output names a topic in its own way.
				label = nil
			}
			tree.Nodes = append(tree.Nodes, models.Node{Parent: parent, Component: b.Component, Label: strings.Join(label, " "), Share: b.Share})
			add(len(tree.Nodes)-1, b.Children)
		}
	}
	add(0, m.Outline(labelWords, models.Probable))
	return tree
}
