package main

import (
	"fmt"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
)

// shape is the size of an input.
type shape struct {
	Rows    int   `json:"rows"`
	Columns int   `json:"columns"`
	Tokens  int64 `json:"tokens,omitempty"`
	ratings bool
	graph   bool
	tensors []data.Tensor
}

func shapeOf(set *data.Set) shape {
	s := shape{Rows: set.Rows(), Columns: set.Cols(), ratings: set.Ratings != nil || set.Schema.Rankings != nil, graph: set.Schema.Graph, tensors: set.Schema.Tensors}
	if set.Corpus != nil && set.Schema.Rankings == nil {
		s.Tokens = int64(len(set.Corpus.Words))
	}
	return s
}

func trainingShape(m *models.Fitted) shape {
	return shape{m.Summary.Rows, m.Schema.Width, m.Summary.Tokens, m.Schema.Ratings != nil || m.Schema.Rankings != nil, m.Schema.Graph, m.Schema.Tensors}
}

func (s shape) String() string {
	if s.tensors != nil {
		var shapes []string
		for _, t := range s.tensors {
			shapes = append(shapes, t.Shape(s.Rows))
		}
		return strings.Join(shapes, " and ") + " cells"
	}
	if s.graph {
		return "a graph of " + count(s.Rows, "node")
	}
	if s.ratings {
		return fmt.Sprintf("%s, %s", count(s.Rows, "row"), count(s.Columns, "item"))
	}
	if s.Tokens > 0 {
		return fmt.Sprintf("%s, %s, %s", count(s.Rows, "document"), count(s.Columns, "word"), count(s.Tokens, "token"))
	}
	return fmt.Sprintf("%s, %s", count(s.Rows, "row"), count(s.Columns, "column"))
}
