package models

import (
	"context"
	"errors"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// Filler is a model that estimates the cells that an input lacks.
type Filler interface {
	// Fill visits each NaN of a dense set, or each of the Blanks of a sparse one, by rows.
	Fill(ctx context.Context, backend kernels.Backend, set *data.Set, visit func(cell data.Cell, value float32) error) error
}

// ModeLoadings are a component's largest loadings in one mode of a tensor.
type ModeLoadings struct {
	View     string `json:"view,omitempty"`
	Mode     string `json:"mode"`
	Loadings []Word `json:"loadings"`
}

// TopLoadingsByMode returns, for each component of a model of tensors, TopLoadings
// in each mode of the views that it is in. The columns of such a model are not
// its input's: they are the levels of each mode after the first, end to end.
func (m *Fitted) TopLoadingsByMode(n int) [][]ModeLoadings {
	top, first := make([][]ModeLoadings, m.Size()), 0
	for _, t := range m.Schema.Tensors {
		for _, mode := range t.Modes {
			part := Fitted{Components: data.NewDense(m.Size(), mode.Size)}
			for k := range top {
				copy(part.Components.Row(k), m.Components.Row(k)[first:])
			}
			for k, words := range part.TopLoadings(n) {
				for i, w := range words {
					words[i] = Word{first + w.Column, mode.Level(w.Column), w.Weight}
				}
				if len(words) > 0 {
					top[k] = append(top[k], ModeLoadings{t.Name, mode.Name, words})
				}
			}
			first += mode.Size
		}
	}
	return top
}

// validateTensors checks that the columns are the levels of any tensors.
func (m *Fitted) validateTensors() error {
	left := m.Schema.Width
	for _, t := range m.Schema.Tensors {
		if err := t.Validate(); err != nil {
			return err
		}
		for _, mode := range t.Modes {
			left -= mode.Size
		}
	}
	if m.Schema.Tensors != nil && left != 0 {
		return errors.New("its modes do not match its components")
	}
	return nil
}

// addModes folds the columns into slices that are nearly square, and makes a second view of any that are left.
func addModes(set *data.Set, _ random.Key) {
	side := int(math.Sqrt(float64(set.Cols())))
	if set.Schema.Tensors != nil || side < 2 {
		return
	}
	set.Schema.Tensors = []data.Tensor{data.NewTensor("first", side, set.Cols()/side)}
	if rest := set.Cols() % side; rest > 0 {
		set.Schema.Tensors = append(set.Schema.Tensors, data.NewTensor("second", rest))
	}
}
