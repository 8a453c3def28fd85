package supervised

import (
	"fmt"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

// classTopics is the most topics listed for a class.
const classTopics = 6

// describe completes the summary, with a validation on the rows that basis names.
func (m *Model) describe(v *models.Validation, basis string, facts []models.Fact) {
	s := &m.Summary
	s.Supervision = &models.Supervision{Response: m.Response, Validation: v}
	s.Facts = slices.Insert(facts, 1, models.Fact{
		Name: v.Scores[0].Name, Text: fmt.Sprintf("%.4g on %d %s", v.Scores[0].Value, v.Rows, basis),
	})
	if !s.LabelsAreClasses() {
		s.ByLabel = nil
	}
	if m.Response == models.RealResponse {
		s.Supervision.Classes = []models.ClassComponents{m.topicsFor("higher", 0, 1), m.topicsFor("lower", 0, -1)}
	}
	for j, name := range m.Classes {
		s.Supervision.Classes = append(s.Supervision.Classes, m.topicsFor(name, j, 1))
	}
}

// topicsFor lists the topics that move output j furthest in the direction of
// sign. It leaves out those of under a tenth of the mean size, whose weights
// rest on few tokens, and those with under a tenth of the largest effect.
func (m *Model) topicsFor(name string, j int, sign float64) models.ClassComponents {
	effects, ranks := make([]float64, m.Size()), make([]float64, m.Size())
	for k := range effects {
		weights := m.Weights.Of(k)
		if effects[k] = weights[j]; m.Response == models.ClassResponse { // against the mean rival
			effects[k] -= (floats.Sum(weights) - weights[j]) / float64(max(len(weights)-1, 1))
		}
	}
	floats.AddConst(-floats.Dot(effects, m.Summary.Shares), effects)
	for k, share := range m.Summary.Shares {
		if share*float64(m.Size()) >= 0.1 {
			ranks[k] = sign * effects[k]
		}
	}
	c := models.ClassComponents{Name: name, Components: []int{}, Effects: []float64{}}
	for _, k := range eval.Top(ranks, classTopics) {
		if ranks[k] > max(floats.Max(ranks)/10, 0) {
			c.Components, c.Effects = append(c.Components, k), append(c.Effects, effects[k])
		}
	}
	return c
}

// Tables gives the weights, for the report and for export.
func (m *Model) Tables() []models.Table {
	t := models.Table{
		Name: "response_weights", Title: "Logit of each class for a document wholly of one topic",
		Header: []string{"topic"}, Values: data.NewDense(m.Size(), m.Outputs()),
	}
	if m.Response == models.RealResponse {
		t.Title, t.Header = "Value predicted for a document wholly of one topic", append(t.Header, "value")
	}
	for _, name := range m.Classes {
		t.Header = append(t.Header, plain.Line(name, 0))
	}
	for k := range m.Size() {
		t.Names = append(t.Names, strconv.Itoa(k))
	}
	narrow(t.Values.Values, m.Weights.Values)
	return []models.Table{t}
}
