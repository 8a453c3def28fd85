package models

import (
	"context"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// ViewPredictor is a model that predicts one view of a document from the others.
type ViewPredictor interface {
	// PredictView hides the named view, and returns its n likeliest words in each
	// document, with their probabilities.
	PredictView(ctx context.Context, backend kernels.Backend, set *data.Set, view string, n int) ([][]Word, error)
}

// View returns the common part of a model with views as if it had only view v.
// The components are a copy.
func (m *Fitted) View(v int) *Fitted {
	out, first := *m, m.Schema.ViewBounds()[v]
	out.Schema = m.Schema.View(v)
	out.Components = data.NewDense(m.Size(), out.Schema.Width)
	for k := range m.Size() {
		copy(out.Components.Row(k), m.Components.Row(k)[first:])
	}
	return &out
}

// ViewWords are a component's top words in one view.
type ViewWords struct {
	View  string `json:"view"`
	Words []Word `json:"words"`
}

// TopWordsByView returns, for each component, TopWords in each of the model's views.
func (m *Fitted) TopWordsByView(n int, relevance float64) [][]ViewWords {
	top := make([][]ViewWords, m.Size())
	for v, name := range m.Schema.ViewNames() {
		for k, words := range m.View(v).TopWords(n, relevance) {
			top[k] = append(top[k], ViewWords{name, words})
		}
	}
	return top
}

// addViews makes two views of the halves of the vocabulary, or one of a single word.
func addViews(set *data.Set, _ random.Key) {
	if set.Schema.Views != nil {
		return
	}
	first := (set.Cols() + 1) / 2
	set.Schema.Views = []data.View{{Name: "first", Schema: data.Schema{Width: first}}}
	if rest := set.Cols() - first; rest > 0 {
		set.Schema.Views = append(set.Schema.Views, data.View{Name: "second", Schema: data.Schema{Width: rest}})
	}
}
