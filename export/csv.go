package export

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/describe"
	"github.com/gpufit/gpufit/predict"
)

const (
	summaryWords = 10
	listedWords  = 50
)

// sheet writes CSV a cell at a time. It keeps the first error.
type sheet struct {
	w    io.Writer
	line []byte
	err  error
}

// csvFile returns a file's write function.
func csvFile(fill func(s *sheet)) func(io.Writer) error {
	return func(w io.Writer) error {
		s := &sheet{w: w}
		fill(s)
		return s.err
	}
}

func (s *sheet) text(cells ...string) *sheet {
	for _, cell := range cells {
		s.line = append(plain.AppendCell(s.line, cell), ',')
	}
	return s
}

func (s *sheet) ints(values ...int) *sheet {
	for _, v := range values {
		s.line = append(strconv.AppendInt(s.line, int64(v), 10), ',')
	}
	return s
}

// floats writes the fewest digits that read back as the same values.
func (s *sheet) floats(values ...float32) *sheet {
	for _, v := range values {
		s.line = append(strconv.AppendFloat(s.line, float64(v), 'g', -1, 32), ',')
	}
	return s
}

func (s *sheet) double(v float64) *sheet {
	s.line = append(strconv.AppendFloat(s.line, v, 'g', -1, 64), ',')
	return s
}

// components writes a heading for each component, as predict does.
func (s *sheet) components(m *models.Fitted) *sheet {
	for k := range m.Size() {
		s.text(fmt.Sprintf("%s_%d", m.Summary.Component, k))
	}
	return s
}

func (s *sheet) end() {
	if s.line[len(s.line)-1] = '\n'; s.err == nil {
		_, s.err = s.w.Write(s.line)
	}
	s.line = s.line[:0]
}

func (j Job) csvFiles(ctx context.Context) []file {
	m := j.Model.Common()
	summary := &m.Summary
	top := sync.OnceValue(func() [][]models.Word {
		if summary.HasLoadings() {
			return m.TopLoadings(listedWords)
		}
		return m.TopWords(listedWords, models.Probable)
	})
	files := []file{
		{"summary.csv", csvFile(func(s *sheet) { writeSummary(s, m, j.alpha(), top) })},
		{"components.csv", csvFile(func(s *sheet) { writeComponents(s, m) })},
		when(summary.Words || summary.HasLoadings(), "top_words.csv", csvFile(func(s *sheet) { writeTopWords(s, m, top()) })),
		when(summary.Words && !summary.HasLoadings() && m.Schema.Views != nil, "view_words.csv", csvFile(func(s *sheet) { writeViewWords(s, m) })),
		when(summary.Effects != nil, "effects.csv", csvFile(func(s *sheet) { writeEffects(s, summary) })),
		{"typical.csv", csvFile(func(s *sheet) { writeTypical(s, summary) })},
		{"curve.csv", csvFile(func(s *sheet) { writeCurve(s, summary) })},
		j.edgeList(),
		j.treeSheet(),
		j.outlineSheet(),
		j.driftSheet(),
	}
	files = append(files, j.groupFiles(ctx)...)
	for _, t := range models.Tables(j.Model) {
		files = append(files, file{t.Name + ".csv", csvFile(func(s *sheet) { writeTable(s, t) })})
	}
	return append(files, j.predictions(ctx, predict.CSV))
}

// groupFiles go by the input's labels and times, or else by those of the training data.
func (j Job) groupFiles(ctx context.Context) []file {
	m := j.Model.Common()
	described := sync.OnceValues(func() (models.Summary, error) { return describe.Input(ctx, j.Backend, j.Model, j.Input) })
	grouped := func(name, heading string, inInput bool, groups func(models.Summary) []models.Group) file {
		return when(inInput || groups(m.Summary) != nil, name, csvFile(func(s *sheet) {
			summary := m.Summary
			if inInput {
				summary, s.err = described()
			}
			writeGroups(s, m, heading, groups(summary))
		}))
	}
	return []file{
		grouped("by_label.csv", "label", j.Input != nil && j.Input.Labels != nil, func(s models.Summary) []models.Group { return s.ByLabel }),
		grouped("by_time.csv", "period", j.Input != nil && j.Input.Times != nil, func(s models.Summary) []models.Group { return s.ByTime }),
	}
}

func writeSummary(s *sheet, m *models.Fitted, alpha []float32, top func() [][]models.Word) {
	summary := &m.Summary
	columns := []struct {
		name    string
		present bool
		cell    func(k int)
	}{
		{summary.Component, true, func(k int) { s.ints(k) }},
		{"share", true, func(k int) { s.double(summary.Shares[k]) }},
		{"explained", summary.Factors != nil && summary.Factors.Explained != nil, func(k int) { s.double(summary.Factors.Explained[k]) }},
		{"rows", summary.Clusters != nil, func(k int) { s.ints(summary.Clusters.Sizes[k]) }},
		{"coherence", summary.Coherence != nil, func(k int) { s.double(summary.Coherence[k]) }},
		{"alpha", alpha != nil, func(k int) { s.floats(alpha[k]) }},
		{"top_words", summary.Words || summary.HasLoadings(), func(k int) {
			var words []string
			for _, w := range top()[k][:min(summaryWords, len(top()[k]))] {
				words = append(words, w.Word)
			}
			s.text(strings.Join(words, " "))
		}},
	}
	for k := -1; k < m.Size(); k++ { // -1 is the header
		for _, column := range columns {
			if column.present && k < 0 {
				s.text(column.name)
			} else if column.present {
				column.cell(k)
			}
		}
		s.end()
	}
}

// writeComponents gives words a line each, since a spreadsheet has too few
// columns for a vocabulary. Otherwise a line is a component, like a row of the input.
func writeComponents(s *sheet, m *models.Fitted) {
	if m.Summary.Words {
		s.text("word").components(m).end()
		for w := 0; w < m.Schema.Width && s.err == nil; w++ {
			s.text(m.Schema.Column(w))
			for k := range m.Size() {
				s.floats(m.Components.Row(k)[w])
			}
			s.end()
		}
		return
	}
	s.text(m.Summary.Component)
	for c := range m.Schema.Width {
		s.text(m.Schema.Column(c))
	}
	s.end()
	for k := range m.Size() {
		s.ints(k).floats(m.Components.Row(k)...).end()
	}
}

func writeTopWords(s *sheet, m *models.Fitted, top [][]models.Word) {
	s.text(m.Summary.Component, "rank", "word", "weight").end()
	for k, words := range top {
		for i, w := range words {
			s.ints(k, i+1).text(w.Word).floats(w.Weight).end()
		}
	}
}

func writeViewWords(s *sheet, m *models.Fitted) {
	s.text(m.Summary.Component, "view", "rank", "word", "weight").end()
	for k, views := range m.TopWordsByView(listedWords, models.Probable) {
		for _, view := range views {
			for i, w := range view.Words {
				s.ints(k).text(view.View).ints(i + 1).text(w.Word).floats(w.Weight).end()
			}
		}
	}
}

func writeTypical(s *sheet, summary *models.Summary) {
	s.text(summary.Component, "rank", "id", "weight").end()
	for k, examples := range summary.Typical {
		for i, e := range examples {
			s.ints(k, i+1).text(e.ID).floats(e.Weight).end()
		}
	}
}

func writeGroups(s *sheet, m *models.Fitted, name string, groups []models.Group) {
	s.text(name, "rows").components(m).end()
	for _, g := range groups {
		s.text(g.Name).ints(g.Rows).floats(g.Shares...).end()
	}
}

func writeCurve(s *sheet, summary *models.Summary) {
	s.text("iteration", summary.Curve.Name).end()
	for _, p := range summary.Curve.Points {
		s.ints(p.Iteration).double(p.Objective).end()
	}
}

func writeEffects(s *sheet, summary *models.Summary) {
	s.text(summary.Component, "covariate", "value", "reference", "rows", "base", "change", "low", "high").end()
	for k := range summary.Shares {
		for _, e := range summary.Effects {
			s.ints(k).text(e.Covariate, e.Value, e.Reference).ints(e.Rows).floats(e.Base[k], e.Change[k], e.Low[k], e.High[k]).end()
		}
	}
}

func writeTable(s *sheet, t models.Table) {
	s.text(t.Header...).end()
	for r, name := range t.Names {
		s.text(name).floats(t.Values.Row(r)...).end()
	}
}
