package report

import (
	"cmp"
	"slices"

	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// histograms are the components as masses on a line, in order of position, or
// else as pictures that are Width cells wide.
type histograms struct {
	Positions []float64 `json:"positions,omitempty"`
	Names     []string  `json:"names,omitempty"`
	Width     int       `json:"width,omitempty"`
	Masses    []rounded `json:"masses"`
}

// newHistograms returns nil where the model has none, or they are too large to draw.
func newHistograms(model models.Model) *histograms {
	const maxBins, maxValues = 1 << 14, 1 << 18
	binner, ok := model.(models.Binner)
	m := model.Common()
	if !ok || m.Components.Cols > maxBins || len(m.Components.Values) > maxValues {
		return nil
	}
	bins, h, order := binner.Bins(), new(histograms), make([]int, m.Components.Cols)
	for column := range order {
		order[column] = column
	}
	switch {
	case bins.Positions != nil:
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(bins.Positions[a], bins.Positions[b]) })
		for _, column := range order {
			h.Positions, h.Names = append(h.Positions, bins.Positions[column]), append(h.Names, plain.Line(m.Schema.Column(column), maxName))
		}
	case len(bins.Grid) == 2:
		h.Width = bins.Grid[1]
	default:
		return nil
	}
	for k := range m.Size() {
		masses := make(rounded, len(order))
		for i, column := range order {
			masses[i] = m.Components.Row(k)[column]
		}
		h.Masses = append(h.Masses, masses)
	}
	return h
}
