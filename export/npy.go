package export

import (
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/predict"
)

func (j Job) npyFiles(ctx context.Context) []file {
	m := j.Model.Common()
	files := []file{
		{"shares.npy", array(m.Summary.Shares)},
		{"components.npy", array(m.Components.Values, m.Components.Rows, m.Components.Cols)},
		{"columns.json", func(w io.Writer) error { return writeNames(w, m.Schema.Width, m.Schema.Column) }},
		when(m.Summary.Coherence != nil, "coherence.npy", array(m.Summary.Coherence)),
		when(j.alpha() != nil, "alpha.npy", array(j.alpha())),
	}
	var effects []float32
	for _, e := range m.Summary.Effects {
		effects = append(effects, slices.Concat(e.Base, e.Change, e.Low, e.High)...)
	}
	files = append(files,
		when(effects != nil, "effects.npy", array(effects, len(m.Summary.Effects), 4, m.Size())),
		when(effects != nil, "effects.json", func(w io.Writer) error {
			return writeNames(w, len(m.Summary.Effects), func(i int) string { return m.Summary.Effects[i].Name() })
		}))
	files = append(files, j.driftArrays()...)
	for _, t := range models.Tables(j.Model) {
		files = append(files, file{t.Name + ".npy", array(t.Values.Values, t.Values.Rows, t.Values.Cols)})
	}
	return append(files,
		when(j.Input != nil, "ids.json", func(w io.Writer) error { return writeNames(w, j.Input.Rows(), j.Input.ID) }),
		j.predictions(ctx, predict.NPY))
}

func array[T raw.Number](values []T, shape ...int) func(io.Writer) error {
	return func(w io.Writer) error { return npy.Write(w, values, shape...) }
}

// writeNames writes a JSON array. NumPy's own strings would pad every name to
// the longest, or need a pickle.
func writeNames(w io.Writer, n int, name func(int) string) error {
	names := make([]string, n)
	for i := range names {
		names[i] = name(i)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(names)
}
