package data

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gpufit/gpufit/internal/raw"
)

// MaxModes is the most modes that a tensor has, the first included.
const MaxModes = 16

// Absent says what the cells are that a sparse tensor leaves out.
type Absent string

// The meanings of an absent cell.
const (
	AbsentZero    Absent = "zero"
	AbsentMissing Absent = "missing"
)

// Mode is one axis of a tensor.
type Mode struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	// Levels name the places along it. Where it is nil they are numbered from 1.
	Levels []string `json:"levels,omitempty"`
}

// Level returns the name of place i, which counts from 0.
func (m Mode) Level(i int) string {
	if m.Levels == nil {
		return strconv.Itoa(i + 1)
	}
	return m.Levels[i]
}

// Tensor describes some consecutive columns of a set as a tensor. A row is one
// slice of its first mode, and a column is a fibre: one level of each other mode.
// Several tensors in a set are views that share the first mode.
type Tensor struct {
	// Name is the view's, and may be empty where there is only one.
	Name string `json:"name,omitempty"`
	// First names the first mode, and Modes are the others.
	First string `json:"first,omitempty"`
	Modes []Mode `json:"modes"`
	// Listed says that the only columns are those in Fibres, which holds the levels
	// of each in turn, in ascending order. So a shape may have any number of cells.
	// Otherwise every fibre is a column, with the last mode varying fastest.
	Listed bool     `json:"listed,omitempty"`
	Fibres []uint32 `json:"-"`
	// Absent applies in a sparse set. Where it is empty, Set.Missing decides.
	Absent Absent `json:"absent,omitempty"`

	// Value is the table column that held a list's values. Source is how an array
	// or a matrix was read.
	Value  string  `json:"value,omitempty"`
	Source *Schema `json:"source,omitempty"`
	// SourceColumns are the Columns of Source.
	SourceColumns []string `json:"source_columns,omitempty"`
}

// NewTensor returns the description of an array whose modes after the first have these sizes.
func NewTensor(name string, sizes ...int) Tensor {
	t := Tensor{Name: name, First: "mode1"}
	for m, size := range sizes {
		t.Modes = append(t.Modes, Mode{Name: "mode" + strconv.Itoa(m+2), Size: size})
	}
	return t
}

// Sizes returns those of the modes after the first.
func (t *Tensor) Sizes() []int {
	sizes := make([]int, len(t.Modes))
	for m, mode := range t.Modes {
		sizes[m] = mode.Size
	}
	return sizes
}

// Cells returns the number of cells in one slice, which may be beyond any integer.
func (t *Tensor) Cells() float64 {
	cells := 1.0
	for _, mode := range t.Modes {
		cells *= float64(mode.Size)
	}
	return cells
}

// Width returns the number of a valid tensor's columns.
func (t *Tensor) Width() int {
	if t.Listed {
		return len(t.Fibres) / len(t.Modes)
	}
	return int(t.Cells())
}

// Fibre sets levels, which has a place for each of Modes, to those of the tensor's column c.
func (t *Tensor) Fibre(levels []uint32, c int) {
	if t.Listed {
		copy(levels, t.Fibres[c*len(t.Modes):])
		return
	}
	for m, mode := range slices.Backward(t.Modes) {
		levels[m], c = uint32(c%mode.Size), c/mode.Size
	}
}

// Shape spells the tensor's shape, given its number of slices.
func (t *Tensor) Shape(rows int) string {
	text := strconv.Itoa(rows)
	for _, mode := range t.Modes {
		text += " × " + strconv.Itoa(mode.Size)
	}
	return text
}

// Validate checks the modes and the fibres.
func (t *Tensor) Validate() error {
	n := len(t.Modes)
	if n < 1 || n >= MaxModes {
		return fmt.Errorf("a tensor has 2 to %d modes, not %d", MaxModes, n+1)
	}
	for _, mode := range t.Modes {
		if mode.Size < 1 || mode.Size > math.MaxInt32 || mode.Levels != nil && len(mode.Levels) != mode.Size {
			return fmt.Errorf("the mode %q cannot have %d levels with %d names", mode.Name, mode.Size, len(mode.Levels))
		}
	}
	switch {
	case t.Absent != "" && t.Absent != AbsentZero && t.Absent != AbsentMissing:
		return fmt.Errorf("absent cells are zero or missing, not %q", t.Absent)
	case !t.Listed && (t.Cells() > math.MaxInt32 || t.Fibres != nil), len(t.Fibres)%n != 0:
		return errors.New("a tensor's fibres do not match its shape")
	}
	for at := 0; at < len(t.Fibres); at += n {
		fibre := t.Fibres[at : at+n]
		for m, level := range fibre {
			if int64(level) >= int64(t.Modes[m].Size) {
				return fmt.Errorf("the mode %q has no level %d", t.Modes[m].Name, level)
			}
		}
		if at > 0 && slices.Compare(t.Fibres[at-n:at], fibre) >= 0 {
			return errors.New("a tensor's fibres do not ascend")
		}
	}
	return nil
}

// AsTensors returns the Tensors of a schema with that many columns. A matrix is a tensor of two modes.
func (s *Schema) AsTensors(columns int) []Tensor {
	if s.Tensors != nil {
		return s.Tensors
	}
	return []Tensor{{First: "row", Modes: []Mode{{Name: "column", Size: columns, Levels: s.Columns}}}}
}

// validateTensors checks that any tensors share out the set's columns.
func (s *Set) validateTensors() error {
	left := s.Cols()
	for _, t := range s.Schema.Tensors {
		if err := t.Validate(); err != nil {
			return err
		}
		if t.Listed && s.Dense != nil {
			return errors.New("a tensor that lists its fibres must be sparse")
		}
		left -= t.Width()
	}
	if s.Schema.Tensors != nil && (left != 0 || len(s.Schema.Tensors) == 0) {
		return fmt.Errorf("the tensors have %d of the %d columns", s.Cols()-left, s.Cols())
	}
	for _, b := range s.Blanks {
		if int64(b.Row) >= int64(s.Rows()) || int64(b.Column) >= int64(s.Cols()) {
			return fmt.Errorf("there is no row %d, column %d to be blank", b.Row+1, b.Column+1)
		}
	}
	return nil
}

// Cell is a place in a matrix.
type Cell struct{ Row, Column uint32 }

// MatchTensors checks that an input's tensors have a model's modes and levels.
func MatchTensors(input, model []Tensor) error {
	if len(input) != len(model) {
		return fmt.Errorf("the input has %d tensors, but the model has %d", len(input), len(model))
	}
	for v, t := range input {
		if !slices.Equal(t.Sizes(), model[v].Sizes()) {
			return fmt.Errorf("the input's slices have shape %v, but the model's have %v", t.Sizes(), model[v].Sizes())
		}
		for m, mode := range t.Modes {
			if ours := model[v].Modes[m].Levels; ours != nil && mode.Levels != nil && !slices.Equal(ours, mode.Levels) {
				return fmt.Errorf("the mode %q has other levels than the model's: read the input with the model's schema", mode.Name)
			}
		}
	}
	return nil
}

func (s *Schema) hashedTensors() (parts [][]byte) {
	for _, t := range s.Tensors {
		parts = append(parts, fmt.Append(nil, t.Sizes(), t.Absent), raw.Bytes(t.Fibres))
	}
	return parts
}
