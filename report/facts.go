package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

// facts collects lines, with thousands separated.
type facts []models.Fact

func (f *facts) addf(name, format string, args ...any) {
	if text := message.NewPrinter(language.English).Sprintf(format, args...); text != "" {
		*f = append(*f, models.Fact{Name: name, Text: text})
	}
}

func (p *page) addFacts(v *view) {
	s := &v.Summary
	var headline, model facts
	headline.addf("model", "%s", v.Model)
	headline.addf(p.Noun+"s", "%d", v.Size())
	rows, columns := p.RowNoun+"s", map[bool]string{true: "words", false: "columns"}[s.Words]
	if v.Schema.Ratings != nil {
		rows, columns = "ratings", "items"
	} else if v.Schema.Rankings != nil {
		columns = "items"
	}
	headline.addf(rows, "%d", s.Rows)
	if !v.Schema.Graph {
		headline.addf(columns, "%d", v.Schema.Width)
	}
	if s.Tokens > 0 {
		headline.addf("tokens", "%d", s.Tokens)
	}
	if s.Coherence != nil {
		headline.addf("mean coherence", "%.3f", eval.MeanCoherence(s.Coherence, v.Components))
	}
	model.addf("iterations", "%d%s", s.Curve.Iterations, map[bool]string{true: ", converged"}[s.Curve.Converged])
	if len(s.Curve.Points) > 0 {
		model.addf(s.Curve.Name, "%s", fmt.Sprintf("%.6g", s.Curve.Objective()))
	}
	model = append(model, s.Facts...)
	model.addf("training data’s hash", "%s", v.InputHash)
	if v.input != nil {
		model.addf("input of this report", "%d %s, %s", v.input.Rows(), rows, map[bool]string{true: "the training data", false: "not the training data"}[v.training])
	}
	p.Headline, p.Facts, p.Settings = headline, model, append(configFacts(v.Config), schemaFacts(v.Schema)...)
}

// configFacts lists a configuration's fields by name.
func configFacts(config json.RawMessage) (f facts) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(config, &fields) != nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if text := strings.Trim(string(fields[name]), `"`); text != "null" {
			f.addf(strings.ReplaceAll(name, "_", " "), "%s", plain.Line(text, maxName))
		}
	}
	return f
}

func schemaFacts(s data.Schema) (f facts) {
	f.addf("input format", "%s", s.Format)
	for _, role := range [][2]string{{"text", s.TextColumn}, {"id", s.IDColumn}, {"label", s.LabelColumn}, {"time", s.TimeColumn}, {"weight", s.WeightColumn}} {
		f.addf(role[0]+" column", "%s", role[1])
	}
	if t := s.Tokenizer; t != nil {
		f.addf("tokeniser", "%d stop words, %d phrases, words of %d or more characters, numbers %s",
			len(t.StopWords), len(t.Phrases), t.MinLength, map[bool]string{true: "kept", false: "dropped"}[t.KeepNumbers])
		f.addf("stemmer", "%s", t.Stem)
	}
	return f
}
