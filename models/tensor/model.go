package tensor

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/models"
)

// Model is a fitted decomposition. The columns of its Components are the levels
// of each mode after the first, view after view. They hold the CP factors or, for
// Tucker, each component's leading direction in each mode.
type Model struct {
	*models.Fitted
	Method Method
	Views  []View
	// Sizes are the root mean squares of the training scores. Predict's scores
	// divided by them are the standard scores, to which the rest of the model refers.
	Sizes []float64
	// Mean and Precision, which is K × K, are the prior of the standard scores.
	Mean, Precision []float64
}

// View is the model of one tensor. A slice is Means, plus Scale times the sum over
// the components of their standard scores times their patterns.
type View struct {
	// Factors has one for each mode after the first, of levels × columns of length 1.
	Factors []*data.Dense `json:"-"`
	// Core has a column for each component. For CP it is one row of weights. For
	// Tucker it has a row for each tuple of the factors' columns, the last varying fastest.
	Core *data.Dense `json:"-"`
	// Means is empty, one for all cells, or a whole slice.
	Means []float32 `json:"-"`
	Scale float64   `json:"scale"`
	// Noise is the standard deviation of a cell's error, in units of Scale.
	Noise float64 `json:"noise"`
	// Explained is each component's mean square in the view, over the view's own.
	Explained []float32 `json:"explained"`
	// Inclusion is, for Bayes, each component's probability of being in the view.
	// Where it is below a half, the weight is 0.
	Inclusion []float32 `json:"inclusion,omitempty"`
}

func (m *Model) tensors() []data.Tensor { return m.Schema.AsTensors(m.Schema.Width) }

func (m *Model) patterns() []pattern {
	patterns := make([]pattern, len(m.Views))
	for v, view := range m.Views {
		patterns[v] = pattern{core: view.Core, tucker: m.Method == Tucker}
		for _, f := range view.Factors {
			patterns[v].modes = append(patterns[v].modes, factor{values: f})
		}
	}
	return patterns
}

func member(what string, numbers ...int) string {
	for _, n := range numbers {
		what += fmt.Sprintf("_%d", n)
	}
	return what
}

// Encode implements models.Model.
func (m *Model) Encode(f *modelfile.File) {
	f.PutJSON("views", m.Views)
	modelfile.Put(f, "sizes", m.Sizes)
	modelfile.Put(f, "score_mean", m.Mean)
	modelfile.Put(f, "score_precision", m.Precision, m.Size(), m.Size())
	for v, view := range m.Views {
		modelfile.PutDense(f, member("core", v), view.Core)
		modelfile.Put(f, member("means", v), view.Means, len(view.Means), 1)
		for mode, factor := range view.Factors {
			modelfile.PutDense(f, member("factor", v, mode), factor)
		}
	}
}

var errDamaged = errors.New("its factors do not match its modes and components")

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	m, k := &Model{Fitted: fitted}, fitted.Size()
	var cfg Config
	if err := errors.Join(json.Unmarshal(m.Config, &cfg), f.GetJSON("views", &m.Views)); err != nil {
		return nil, err
	}
	if m.Method = cfg.Method; !slices.Contains(methods, m.Method) || k > MaxRank || len(m.Views) != len(m.tensors()) {
		return nil, errDamaged
	}
	get := func(name string, shape ...int) (values []float64) {
		if err == nil {
			values, err = modelfile.Get[float64](f, name, shape...)
		}
		if err == nil && slices.ContainsFunc(values, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat32) }) {
			err = fmt.Errorf("its %s are not all finite", name)
		}
		return values
	}
	m.Sizes, m.Mean, m.Precision = get("sizes", k), get("score_mean", k), get("score_precision", k, k)
	for v := 0; err == nil && v < len(m.Views); v++ {
		err = m.decodeView(f, v)
	}
	return models.Erase(m, err)
}

func (m *Model) decodeView(f *modelfile.File, v int) (err error) {
	view, t, k := &m.Views[v], m.tensors()[v], m.Size()
	get := func(name string, rows, cols int) *data.Dense {
		matrix, getErr := modelfile.GetFinite(f, name, rows, cols)
		if err = errors.Join(err, getErr); getErr != nil {
			return new(data.Dense)
		}
		return matrix
	}
	view.Core, view.Means = get(member("core", v), -1, k), get(member("means", v), -1, 1).Values
	tuples, sound := 1.0, true
	for mode, size := range t.Sizes() {
		factor := get(member("factor", v, mode), size, -1)
		if view.Factors = append(view.Factors, factor); m.Method == Tucker {
			tuples *= float64(factor.Cols)
		}
		sound = sound && (factor.Cols == k || m.Method == Tucker && factor.Cols > 0 && factor.Cols <= MaxRank)
	}
	if err == nil && (!sound || tuples != float64(view.Core.Rows) || len(view.Means) > 1 && float64(len(view.Means)) != t.Cells() ||
		!(view.Scale > 0 && view.Noise > 0) || len(view.Explained) != k || (len(view.Inclusion) == k) != (m.Method == Bayes)) {
		return errDamaged
	}
	return err
}
