package models

import (
	"fmt"
	"io"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/models/train"
)

// Manifest names a model and records its configuration, its seed, its input's
// schema and its input's hash.
type Manifest = modelfile.Manifest

// Fitted is the part that all fitted models have. A family's Model embeds it.
type Fitted struct {
	Manifest
	// Components is components × columns: topic-word probabilities, centres or
	// means. Components are numbered from 0 in this order, in every output.
	Components *data.Dense
	Summary    Summary
}

// NewFitted joins a finished run with what it learned.
func NewFitted(result *train.Result, components *data.Dense, summary Summary) *Fitted {
	summary.Curve = result.Curve
	return &Fitted{Manifest: result.Manifest, Components: components, Summary: summary}
}

// Common returns m, so that every model that embeds a Fitted exposes it.
func (m *Fitted) Common() *Fitted { return m }

// Size returns the number of components.
func (m *Fitted) Size() int { return m.Components.Rows }

const (
	componentsMember = "components"
	summaryMember    = "summary"
)

// Save writes a model file. A failure leaves the previous file whole.
func Save(path string, model Model) error {
	f := encode(model)
	defer f.Release()
	return f.Save(path)
}

// Write writes the bytes of a model file to w.
func Write(w io.Writer, model Model) error {
	f := encode(model)
	defer f.Release()
	return f.Write(w)
}

func encode(model Model) *modelfile.File {
	m, f := model.Common(), modelfile.New()
	f.Manifest = m.Manifest
	f.Manifest.Format = modelfile.Version
	modelfile.Put(f, componentsMember, m.Components.Values, m.Components.Rows, m.Components.Cols)
	f.PutJSON(summaryMember, m.Summary)
	model.Encode(f)
	return f
}

// Load opens a model file that holds one of the given models.
func Load(path string, specs ...Spec) (Model, error) {
	f, err := modelfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Release()
	model, err := Decode(f, specs...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return model, nil
}

// LoadAs is Load for one model, whose type is M.
func LoadAs[M Model](path string, spec Spec) (M, error) {
	model, err := Load(path, spec)
	typed, _ := model.(M)
	return typed, err
}

// Decode rebuilds the model in an open file.
func Decode(f *modelfile.File, specs ...Spec) (Model, error) {
	if f.Manifest.Kind != modelfile.KindModel {
		return nil, fmt.Errorf("it is a %s, not a model: finish its fit with --resume", f.Manifest.Kind)
	}
	var names []string
	for _, spec := range specs {
		names = append(names, spec.Name)
		if spec.Name != f.Manifest.Model {
			continue
		}
		fitted, err := decodeFitted(f)
		if err != nil {
			return nil, err
		}
		return spec.Decode(fitted, f)
	}
	if len(names) == 1 {
		return nil, fmt.Errorf("it holds the model %.40q, not %s", f.Manifest.Model, names[0])
	}
	return nil, fmt.Errorf("it holds the model %.40q, which is not among %v: if a later release wrote it, upgrade gpufit", f.Manifest.Model, names)
}

func decodeFitted(f *modelfile.File) (*Fitted, error) {
	m := &Fitted{Manifest: f.Manifest}
	shape := f.Shape(componentsMember)
	if len(shape) == 2 {
		if err := memory.Check(fmt.Sprintf("its %d × %d components", shape[0], shape[1]), 4*int64(shape[0])*int64(shape[1])); err != nil {
			return nil, err
		}
	}
	values, err := modelfile.Get[float32](f, componentsMember, -1, m.Schema.Width)
	if err != nil {
		return nil, err
	}
	m.Components = &data.Dense{Rows: shape[0], Cols: shape[1], Values: values}
	if len(values) == 0 || shape[1] != m.Schema.Width || m.Schema.Columns != nil && len(m.Schema.Columns) != shape[1] {
		return nil, fmt.Errorf("its components have shape %v, for %d columns with %d names", shape, m.Schema.Width, len(m.Schema.Columns))
	}
	if err := m.Schema.ValidateViews(shape[1]); err != nil {
		return nil, err
	}
	if err := m.validateTensors(); err != nil {
		return nil, err
	}
	if err := m.Components.Validate(); err != nil {
		return nil, fmt.Errorf("its components: %w", err)
	}
	if err := f.GetJSON(summaryMember, &m.Summary); err != nil {
		return nil, err
	}
	return m, m.Summary.validate(m.Size(), m.Schema.Width)
}
