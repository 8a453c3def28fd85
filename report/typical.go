package report

import (
	"math"
	"strings"
	"unicode"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// example is a typical row. Only an input gives its label and time.
type example struct {
	ID     string  `json:"id"`
	Weight float64 `json:"weight"`
	Label  string  `json:"label,omitempty"`
	Time   string  `json:"time,omitempty"`
	Text   string  `json:"text,omitempty"`
}

func (p *page) addTypical(v *view, d detail) {
	typical := v.Summary.Typical
	if v.ownTypical() {
		typical = v.seen.Typical
	}
	inInput := v.training || v.ownTypical()
	p.Typical = make([][]example, len(typical))
	parallel.For(0, len(typical), func(_, k int) {
		p.Typical[k] = []example{}
		weights := p.Words.weights(k)
		for _, e := range typical[k][:min(len(typical[k]), d.examples)] {
			shown := example{ID: e.ID, Weight: math.Round(1e4*float64(e.Weight)) / 1e4, Text: e.Text}
			if inInput && e.Row >= 0 && e.Row < v.input.Rows() {
				shown.Label, shown.Time = plain.Line(at(v.input.Labels, e.Row, ""), maxName), at(v.input.Times, e.Row, "")
				shown.Text = at(v.input.Texts, e.Row, e.Text)
				if shown.Text == "" && p.Traits != nil && v.input.Dense != nil && v.Schema.Tensors == nil {
					shown.Text = p.Traits.describe(k, v.input.Dense.Row(e.Row))
				}
			}
			shown.Text = passage(shown.Text, weights, d.characters)
			p.Typical[k] = append(p.Typical[k], shown)
		}
	})
	p.TypicalNote = typicalNote(v)
}

func typicalNote(v *view) string {
	switch {
	case v.ownTypical():
		return "From the input, which is not the training data."
	case v.input != nil && !v.training:
		return "From the training data, which is not the input."
	case v.input == nil && (v.Schema.Tokenizer != nil || v.Schema.Views != nil && v.Schema.Views[0].Schema.Tokenizer != nil) && !hasText(v.Summary.Typical):
		return "To see their text, give gpufit report the input too."
	}
	return ""
}

func hasText(typical [][]models.Example) bool {
	for _, examples := range typical {
		if len(examples) > 0 && examples[0].Text != "" {
			return true
		}
	}
	return false
}

// at returns a row's entry in a slice, or otherwise where the slice is nil.
func at(values []string, row int, otherwise string) string {
	if values == nil {
		return otherwise
	}
	return values[row]
}

// weights says how strongly each of a component's listed words points to it:
// the component's part of the word's uses, up to a factor.
func (ws *words) weights(k int) map[string]float64 {
	if ws == nil {
		return nil
	}
	weights := map[string]float64{}
	for i, id := range ws.Lists[k].IDs {
		weights[ws.Terms[id]] = float64(ws.Lists[k].Values[i] / ws.Overall[id])
	}
	return weights
}

// passage cuts a text to the run of about that many characters that weighs most,
// since a long document's opening seldom shows its topic. A word counts once. The
// opening is kept unless another run is clearly better.
func passage(text string, weights map[string]float64, characters int) string {
	const searched, clearly = 1 << 18, 1.5
	fields := strings.Fields(text[:min(len(text), searched)])
	word := func(i int) string {
		return strings.ToLower(strings.TrimFunc(fields[i], func(r rune) bool { return !unicode.IsLetter(r) }))
	}
	inRun, length, weight := map[string]int{}, 0, 0.0
	change := func(i, by int) {
		length += by * (len([]rune(fields[i])) + 1)
		if w := word(i); weights[w] > 0 {
			if inRun[w] += by; inRun[w] == max(by, 0) { // it has just come or just gone
				weight += float64(by) * weights[w]
			}
		}
	}
	start, best, bar := 0, 0, 0.0
	for end := range fields {
		for change(end, 1); length > characters && start < end; start++ {
			change(start, -1)
		}
		if start == 0 {
			bar = clearly * weight
		} else if weight > bar*(1+1e-9) && weight > 1e-9 {
			best, bar = start, weight
		}
	}
	if best == 0 {
		return plain.Line(text, characters)
	}
	return "… " + plain.Line(strings.Join(fields[best:min(len(fields), best+characters)], " "), characters)
}
