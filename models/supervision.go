package models

import (
	"context"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/eval"
)

// Response is what a supervised model takes its labels to be.
type Response string

// The responses.
const (
	// RealResponse is a number.
	RealResponse Response = "real"
	// ClassResponse is one class for each row.
	ClassResponse Response = "class"
	// MultiLabelResponse is any number of classes for each row.
	MultiLabelResponse Response = "multilabel"
)

// Supervision is what a Summary adds for a model that predicts labels.
type Supervision struct {
	Response Response `json:"response"`
	// Classes lists the components that speak most for each class or, of a real
	// response, for higher and for lower values.
	Classes []ClassComponents `json:"classes"`
	// Validation is of training rows, each predicted without its label.
	Validation *Validation `json:"validation"`
}

// ClassComponents are the components that speak for a class, the strongest first.
type ClassComponents struct {
	Name       string `json:"name"`
	Components []int  `json:"components"`
	// Effects are what a row wholly of each component has over the average row:
	// in log odds, or in the units of a real response.
	Effects []float64 `json:"effects"`
}

// Validation compares predictions with the labels of some rows.
type Validation struct {
	Rows        int        `json:"rows"`
	Scores      []Score    `json:"scores"`
	Confusion   *Confusion `json:"confusion,omitempty"`
	Calibration []eval.Bin `json:"calibration"`
}

// Confusion counts rows by their true class, and by what was predicted.
type Confusion struct {
	Classes []string `json:"classes"`
	Columns []string `json:"columns"`
	Counts  [][]int  `json:"counts"`
}

// Validator is a model that predicts labels.
type Validator interface {
	// Validate compares predictions with the labels of set. It returns nil where no row has one.
	Validate(ctx context.Context, backend kernels.Backend, set *data.Set) (*Validation, error)
}

// LabelsAreClasses reports whether each label names one group of rows.
func (s *Summary) LabelsAreClasses() bool {
	return s.Supervision == nil || s.Supervision.Response == ClassResponse
}

// fits reports whether s suits a model of that many components.
func (s *Supervision) fits(components int) bool {
	ok := s.Validation != nil
	for _, c := range s.Classes {
		ok = ok && len(c.Effects) == len(c.Components) && !slices.ContainsFunc(c.Components, func(k int) bool { return k < 0 || k >= components })
	}
	if !ok || s.Validation.Confusion == nil {
		return ok
	}
	c := s.Validation.Confusion
	return len(c.Counts) == len(c.Classes) && !slices.ContainsFunc(c.Counts, func(row []int) bool { return len(row) != len(c.Columns) })
}
