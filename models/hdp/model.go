package hdp

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// Model is a fitted hdp. Its components are the topics in use, the largest first.
type Model = topic.Model

// NPModel is a fitted nplda.
type NPModel struct{ *topic.Model }

// Load opens a file of hdp that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// LoadNP opens a file of nplda that models.Save wrote.
func LoadNP(path string) (*NPModel, error) { return models.LoadAs[*NPModel](path, NPSpec) }

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	return models.Erase(topic.DecodeModel(fitted, f))
}

func decodeNP(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	m, err := topic.DecodeModel(fitted, f)
	if err != nil {
		return nil, err
	}
	if !isBackground(m.Topics.Priors.Shape) {
		return nil, errors.New("it has no background words")
	}
	return &NPModel{m}, nil
}

// Background returns every word with its probability in ψ, the likeliest first.
// They are the words that many topics share.
func (m *NPModel) Background() []models.Word {
	scaled := m.Topics.Priors.Shape.Words
	words := make([]models.Word, len(scaled))
	for w, v := range scaled {
		words[w] = models.Word{Column: w, Word: m.Schema.Column(w), Weight: v / float32(len(scaled))}
	}
	slices.SortStableFunc(words, func(a, b models.Word) int { return cmp.Compare(b.Weight, a.Weight) })
	return words
}

func (m *NPModel) backgroundFact() models.Fact {
	const shown = 15
	var names []string
	for _, w := range m.Background()[:min(shown, m.Schema.Width)] {
		names = append(names, w.Word)
	}
	return models.Fact{Name: "background words", Text: strings.Join(names, " ")}
}

// Tables lists the background words, and any burstiness. Each word has its
// column too, since an exported array has no names.
func (m *NPModel) Tables() []models.Table {
	words := m.Background()
	t := models.Table{
		Name: "background", Title: "Background words, which every topic draws on",
		Header: []string{"word", "probability", "column"}, Names: make([]string, len(words)), Values: data.NewDense(len(words), 2),
	}
	for i, w := range words {
		t.Names[i] = w.Word
		copy(t.Values.Row(i), []float32{w.Weight, float32(w.Column)})
	}
	return append([]models.Table{t}, m.Model.Tables()...)
}
