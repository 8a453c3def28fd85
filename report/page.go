package report

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// page is the data that the scripts draw. Slices that say nothing else are
// indexed by component.
type page struct {
	title string
	// Noun and RowNoun are what a component and a row are called.
	Noun     string        `json:"noun"`
	RowNoun  string        `json:"rowNoun"`
	Headline []models.Fact `json:"headline"`
	Facts    []models.Fact `json:"facts"`
	Settings []models.Fact `json:"settings"`
	Curve    train.Curve   `json:"curve"`
	Graph    *graph        `json:"graph,omitempty"`
	Tree     *tree         `json:"tree,omitempty"`
	Tables   []table       `json:"tables"`

	Shares    []float64       `json:"shares"`
	Coherence []float64       `json:"coherence,omitempty"`
	Factors   *models.Factors `json:"factors,omitempty"`
	// One of Words and Traits is set, and at most one of Map and Plane.
	Words   *words    `json:"words,omitempty"`
	Traits  *traits   `json:"traits,omitempty"`
	Map     *topicMap `json:"map,omitempty"`
	Plane   *plane    `json:"plane,omitempty"`
	Scatter *scatter  `json:"scatter,omitempty"`
	Effects *effects  `json:"effects,omitempty"`
	ByLabel *grouping `json:"byLabel,omitempty"`
	ByTime  *grouping `json:"byTime,omitempty"`
	Drift   *drift    `json:"drift,omitempty"`
	// Orders are set where the components are orders of items.
	Orders     []models.Order `json:"orders,omitempty"`
	Histograms *histograms    `json:"histograms,omitempty"`

	Supervision *supervision `json:"supervision,omitempty"`

	Typical     [][]example `json:"typical"`
	TypicalNote string      `json:"typicalNote,omitempty"`
}

// rounded is numbers that are written to four significant digits.
type rounded []float32

// MarshalJSON writes the numbers as an array.
func (r rounded) MarshalJSON() ([]byte, error) {
	text := []byte{'['}
	for i, v := range r {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendFloat(text, float64(v), 'g', 4, 32)
	}
	return append(text, ']'), nil
}

type grouping struct {
	FromInput bool    `json:"fromInput"`
	Groups    []group `json:"groups"`
}

type group struct {
	Name   string  `json:"name"`
	Rows   int     `json:"rows"`
	Shares rounded `json:"shares"`
}

// table is the top left of a models.Table that has Rows rows.
type table struct {
	Title  string    `json:"title"`
	Header []string  `json:"header"`
	Names  []string  `json:"names"`
	Values []rounded `json:"values"`
	Rows   int       `json:"rows"`
}

// detail is how much is kept of each component. It falls as their number grows,
// which keeps the page to a few megabytes.
type detail struct{ words, columns, examples, characters int }

func detailFor(components int) detail {
	switch {
	case components <= 200:
		return detail{words: 25, columns: 20, examples: 10, characters: 420}
	case components <= 2000:
		return detail{words: 20, columns: 12, examples: 4, characters: 280}
	}
	return detail{words: 10, columns: 6, examples: 2, characters: 120}
}

// maxName is the most characters shown of a word, a column's name or a label.
const maxName = 200

func newPage(v *view, title string, tables []models.Table) *page {
	s, d := &v.Summary, detailFor(v.Size())
	p := &page{
		title: plain.Line(cmp.Or(title, v.Model), 0), Noun: cmp.Or(s.Component, "component"), RowNoun: "row",
		Curve: s.Curve, Shares: s.Scree(), Coherence: s.Coherence, Factors: s.Factors, Tables: []table{},
		ByLabel: v.grouping(v.seen.ByLabel, s.ByLabel), ByTime: v.grouping(v.seen.ByTime, s.ByTime),
	}
	switch {
	case s.Words:
		p.RowNoun = "document"
	case v.Schema.Ratings != nil:
		p.RowNoun = "user"
	case v.Schema.Graph:
		p.RowNoun = "node"
	case v.Schema.Rankings != nil:
		p.RowNoun = "ranking"
	}
	if s.Words && !s.Signed() {
		var profiles []profile
		p.Words, profiles = newWords(v.Fitted, d.words)
		if s.Clusters == nil {
			p.Map = newTopicMap(profiles, s.Shares, v.Schema.Width)
		}
	} else {
		p.Traits = newTraits(v.Fitted, d.columns)
	}
	if s.Clusters != nil {
		p.Plane = newPlane(v)
	}
	p.Scatter, p.Supervision = v.scatter, newSupervision(v)
	if !s.LabelsAreClasses() {
		p.ByLabel = nil
	}
	p.Effects = newEffects(s.Effects)
	for _, t := range tables {
		if !t.Private {
			p.Tables = append(p.Tables, newTable(t))
		}
	}
	p.addTypical(v, d)
	p.addFacts(v)
	return p
}

func newTable(t models.Table) table {
	const maxRows, maxColumns = 200, 40
	rows, columns := min(t.Values.Rows, maxRows), min(t.Values.Cols, maxColumns)
	out := table{Title: t.Title, Header: t.Header[:columns+1], Names: t.Names[:rows], Rows: t.Values.Rows}
	if columns < t.Values.Cols {
		out.Title += fmt.Sprintf(" (the first %d of %d columns)", columns, t.Values.Cols)
	}
	for r := range rows {
		out.Values = append(out.Values, t.Values.Row(r)[:columns])
	}
	return out
}
