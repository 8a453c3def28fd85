package nonneg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/topic"
)

// Arranged is a factorisation in its fitted form.
type Arranged struct {
	// Weights is rows × components, and Components is components × columns.
	Weights, Components *data.Dense
	// Component k is Order[k] of the factors, and its row of H summed to Scales[k].
	Order  []int
	Scales []float32
}

// Arrange moves the scale of each component into its weights, which it
// multiplies by unit, and puts the largest first. The weights take the place of f[W].
func Arrange(f Factors, unit float64) (*Arranged, error) {
	sums, masses := ColumnSums(f[H]), ColumnSums(f[W])
	for k := range masses {
		masses[k] *= sums[k]
	}
	a := &Arranged{Order: eval.Top(masses, len(masses))}
	if masses[a.Order[0]] == 0 {
		return nil, errors.New("every component became zero: the penalty is too strong for this input")
	}
	for _, k := range a.Order {
		a.Scales = append(a.Scales, float32(sums[k]))
	}
	a.Weights, a.Components = a.reorder(f[W]), a.Pick(f[H]).Transposed()
	for k, from := range a.Order {
		if sums[from] > 0 {
			row, inverse := a.Components.Row(k), 1/sums[from]
			for c, v := range row {
				row[c] = float32(float64(v) * inverse)
			}
		}
	}
	return a, ScaleWeights(a.Weights, a.Scales, unit)
}

// Pick returns a copy of a factor with its components in order.
func (a *Arranged) Pick(m *data.Dense) *data.Dense {
	return a.reorder(&data.Dense{Rows: m.Rows, Cols: m.Cols, Values: slices.Clone(m.Values)})
}

// reorder is Pick in place.
func (a *Arranged) reorder(m *data.Dense) *data.Dense {
	from := make([]float32, m.Cols)
	for r := range m.Rows {
		row := m.Row(r)
		copy(from, row)
		for k, at := range a.Order {
			row[k] = from[at]
		}
	}
	return m
}

// ScaleWeights multiplies each column of w by its scale and by unit.
func ScaleWeights(w *data.Dense, scales []float32, unit float64) error {
	for r := range w.Rows {
		row := w.Row(r)
		for k, scale := range scales {
			row[k] = float32(float64(row[k]) * float64(scale) * unit)
		}
	}
	if w.Validate() != nil {
		return errors.New("the values are too large for float32 weights: scale the input down")
	}
	return nil
}

// Unscaled returns Hᵀ, given the components and their scales.
func Unscaled(components *data.Dense, scales []float32) *data.Dense {
	h := components.Transposed()
	for c := range h.Rows {
		row := h.Row(c)
		for k, scale := range scales {
			row[k] *= scale
		}
	}
	return h
}

// Summarize describes the training set from its weights. measure names what they share out.
func (a *Arranged) Summarize(set *data.Set, measure string) models.Summary {
	totalOf := func(r int) (total float64) {
		for _, w := range a.Weights.Row(r) {
			total += float64(w)
		}
		return total
	}
	s, rows, mean := models.NewSummarizer(set, a.Weights.Cols), set.Rows(), 0.0
	for r := range rows {
		mean += totalOf(r) / float64(rows)
	}
	for r := range rows {
		total := totalOf(r)
		for k, w := range a.Weights.Row(r) {
			// Adding to the total keeps the smallest rows from leading every list.
			if amount := float64(w); amount > 0 {
				s.Add(models.Part{Row: r, Component: k, Amount: amount, Weight: float32(amount / total), Rank: float32(amount / (total + mean/4))})
			}
		}
	}
	summary := s.Summary()
	summary.Component, summary.Factors = "component", &models.Factors{Measure: measure}
	summary.Words = set.Corpus != nil || set.Sparse != nil && set.Schema.Columns != nil && !set.Schema.Numbered
	if set.Corpus != nil {
		summary.Component, summary.Tokens, summary.Coherence = "topic", int64(len(set.Corpus.Words)), eval.Coherence(a.Components, set.Corpus)
	}
	if at := slices.Index(summary.Shares, 0); at >= 0 {
		summary.Facts = []models.Fact{{Name: "unused", Text: fmt.Sprintf("%d of the %d components have no weight", len(summary.Shares)-at, len(summary.Shares))}}
	}
	return summary
}

// TopicScores returns the NPMI on set and the diversity, where set is text.
func TopicScores(components *data.Dense, set *data.Set) []models.Score {
	if set.Corpus == nil {
		return nil
	}
	return topic.Scores(0, components, set.Corpus)[1:]
}

// Prediction gives rows their weights. tokens, unless nil, is the rows' counts.
// A row with no tokens or no weights has no leading component.
func Prediction(weights *data.Dense, tokens []float64) *models.Prediction {
	p := &models.Prediction{Best: make([]int32, weights.Rows), Weights: weights}
	for r := range p.Best {
		row := weights.Row(r)
		if p.Best[r] = -1; slices.Max(row) > 0 && (tokens == nil || tokens[r] > 0) {
			p.Best[r] = int32(slices.Index(row, slices.Max(row)))
		}
	}
	if tokens != nil {
		p.Columns = []models.Column{{Name: "tokens", Values: tokens}}
	}
	return p
}

// GetAmounts reads a member of a model file whose values are not negative.
func GetAmounts(f *modelfile.File, name string, shape ...int) ([]float32, error) {
	values, err := modelfile.Get[float32](f, name, shape...)
	if err != nil {
		return nil, err
	}
	return values, CheckAmounts(name, values)
}

// CheckAmounts checks values that came from a model file.
func CheckAmounts(name string, values []float32) error {
	if slices.ContainsFunc(values, func(v float32) bool { return !(v >= 0) }) {
		return fmt.Errorf("its %s are not all numbers from 0 up", name)
	}
	return nil
}
