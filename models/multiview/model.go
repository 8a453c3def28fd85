package multiview

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// Model is a fitted multi-view model. Each row of its Components sums to 1 over
// each view's words; View gives one view's, and Schema.Views lists them.
type Model struct {
	*topic.Model
	views []view
}

type view struct {
	span
	name   string
	ranker func() *ranker
}

func newModel(base *topic.Model) *Model {
	m, bounds := &Model{Model: base}, base.Schema.ViewBounds()
	for v, name := range base.Schema.ViewNames() {
		m.views = append(m.views, view{span{bounds[v], bounds[v+1]}, name, sync.OnceValue(func() *ranker { return newRanker(m.View(v)) })})
	}
	return m
}

// tokens returns the corpus of a set that has the model's words and views.
func (m *Model) tokens(set *data.Set) (*data.Corpus, error) {
	corpus, err := m.Tokens(set)
	if err == nil && set.Schema.Views != nil && !slices.Equal(set.Schema.ViewBounds(), m.Schema.ViewBounds()) {
		return nil, fmt.Errorf("the input's views are not the model's, %q: read the input with the model's schema", m.Schema.ViewNames())
	}
	return corpus, err
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	base, err := topic.DecodeModel(fitted, f)
	if err != nil {
		return nil, err
	}
	if fitted.Schema.Views == nil {
		return nil, errors.New("it has no views")
	}
	return models.Erase(newModel(base), checkGroups(base.Topics.Priors, fitted.Schema.ViewBounds()))
}
