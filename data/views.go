package data

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/internal/raw"
)

// View is one kind of content that documents have, such as a title, with a
// vocabulary of its own. A set's columns are its views' words end to end, each
// called VIEW:WORD.
type View struct {
	Name string `json:"name"`
	// Schema has the view's Width and says how it was read. Its Columns are nil:
	// Schema.View fills them in.
	Schema Schema `json:"schema"`
}

// ViewNames returns the names of the views.
func (s *Schema) ViewNames() (names []string) {
	for _, v := range s.Views {
		names = append(names, v.Name)
	}
	return names
}

// ViewBounds returns b such that view v has the columns [b[v], b[v+1]). A schema
// without views counts as one.
func (s *Schema) ViewBounds() []int {
	if s.Views == nil {
		return []int{0, s.Width}
	}
	bounds := make([]int, len(s.Views)+1)
	for v, view := range s.Views {
		bounds[v+1] = bounds[v] + view.Schema.Width
	}
	return bounds
}

// View returns the schema that view v would have as an input of its own.
func (s *Schema) View(v int) Schema {
	own, first := s.Views[v].Schema, s.ViewBounds()[v]
	if s.Columns == nil {
		return own
	}
	own.Columns = make([]string, own.Width)
	prefix := s.Views[v].Name + ":"
	for c := range own.Columns {
		own.Columns[c] = strings.TrimPrefix(s.Columns[first+c], prefix)
	}
	return own
}

// ValidateViews checks that any views have distinct names and share out that many columns.
func (s *Schema) ValidateViews(columns int) error {
	left, seen := columns, map[string]bool{"": true}
	for _, v := range s.Views {
		if seen[v.Name] {
			return fmt.Errorf("each view needs a name of its own, which %q is not", v.Name)
		}
		if v.Schema.Views != nil {
			return fmt.Errorf("the view %q has views of its own", v.Name)
		}
		if v.Schema.Width < 1 || v.Schema.Width > left {
			return fmt.Errorf("the view %q cannot have %d of the %d columns", v.Name, v.Schema.Width, columns)
		}
		left, seen[v.Name] = left-v.Schema.Width, true
	}
	if s.Views != nil && (left != 0 || len(s.Views) == 0) {
		return fmt.Errorf("the views have %d of the %d columns", columns-left, columns)
	}
	return nil
}

func (s *Schema) hashedViews() [][]byte {
	var widths []int64
	for _, v := range s.Views {
		widths = append(widths, int64(v.Schema.Width))
	}
	if widths == nil {
		return nil
	}
	return [][]byte{raw.Bytes(widths)}
}

// ViewPart is one view's text or counts, to be joined with others.
type ViewPart struct {
	Name string
	Set  *Set
	// Rows, unless nil, gives each joined row its row in Set.
	Rows []int
}

func (p ViewPart) row(r int) int {
	if p.Rows == nil {
		return r
	}
	return p.Rows[r]
}

func (p ViewPart) rows() int {
	if p.Rows == nil {
		return p.Set.Rows()
	}
	return len(p.Rows)
}

// JoinViews returns one corpus whose documents have every part's tokens. An empty
// row is a missing view. The result's Texts are the parts' joined, its Unknown is
// their sum, and whatever else is known of the rows comes from the first part that
// has it. allocate, unless nil, gives the room for the tokens.
func JoinViews(parts []ViewPart, allocate func(tokens int64) ([]uint32, error)) (_ *Set, err error) {
	if len(parts) == 0 {
		return nil, errors.New("there are no views")
	}
	out, corpora, rows := &Set{}, make([]*Corpus, len(parts)), parts[0].rows()
	for v, p := range parts {
		if corpora[v], err = p.tokens(rows); err != nil {
			return nil, fmt.Errorf("the view %q: %w", p.Name, err)
		}
		out.Schema.addView(p)
		out.describeBy(p)
	}
	if err := out.Schema.ValidateViews(out.Schema.Width); err != nil {
		return nil, err
	}
	c := &Corpus{Offsets: make([]int64, rows+1), Vocabulary: out.Schema.Width}
	for r := range rows {
		length := 0
		for v, p := range parts {
			length += len(corpora[v].Doc(p.row(r)))
		}
		if length > MaxDocTokens {
			return nil, fmt.Errorf("row %s has %d tokens in its views; the limit is %d", out.ID(r), length, MaxDocTokens)
		}
		c.Offsets[r+1] = c.Offsets[r] + int64(length)
	}
	if allocate == nil {
		c.Words = make([]uint32, c.Offsets[rows])
	} else if c.Words, err = allocate(c.Offsets[rows]); err != nil {
		return nil, err
	}
	at, bounds := 0, out.Schema.ViewBounds()
	for r := range rows {
		for v, p := range parts {
			for _, w := range corpora[v].Doc(p.row(r)) {
				c.Words[at], at = w+uint32(bounds[v]), at+1
			}
		}
	}
	out.Corpus = c
	return out, nil
}

// tokens checks that the part has that many rows, and returns its corpus.
func (p ViewPart) tokens(rows int) (*Corpus, error) {
	if err := p.Set.Validate(); err != nil {
		return nil, err
	}
	if p.rows() != rows {
		return nil, fmt.Errorf("it has %d rows, but the first view has %d", p.rows(), rows)
	}
	if i := slices.IndexFunc(p.Rows, func(r int) bool { return r < 0 || r >= p.Set.Rows() }); i >= 0 {
		return nil, fmt.Errorf("it has no row %d", p.Rows[i])
	}
	return p.Set.Tokens()
}

func (s *Schema) addView(p ViewPart) {
	own := p.Set.Schema
	for c := range p.Set.Cols() {
		s.Columns = append(s.Columns, p.Name+":"+own.Column(c))
	}
	own.Width, own.Numbered, own.Columns = p.Set.Cols(), own.Numbered || own.Columns == nil, nil
	s.Views, s.Width = append(s.Views, View{p.Name, own}), len(s.Columns)
}

// describeBy adds what a part knows of the rows.
func (s *Set) describeBy(p ViewPart) {
	from := p.Set
	if p.Rows != nil {
		if from = p.Set.describe(p.Rows); p.Set.IDs == nil {
			from.IDs = nil
		}
	}
	if s.IDs == nil {
		s.IDs, s.Schema.IDColumn = from.IDs, from.Schema.IDColumn
	}
	if s.Labels == nil {
		s.Labels, s.Schema.LabelColumn = from.Labels, from.Schema.LabelColumn
	}
	if s.Times == nil {
		s.Times, s.Schema.TimeColumn, s.Schema.DateOrder = from.Times, from.Schema.TimeColumn, from.Schema.DateOrder
	}
	if s.Weights == nil {
		s.Weights, s.Schema.WeightColumn = from.Weights, from.Schema.WeightColumn
	}
	if s.Covariates == nil {
		s.Covariates, s.Schema.Covariates = from.Covariates, from.Schema.Covariates
	}
	if s.Unknown == nil && from.Unknown != nil {
		s.Unknown = make([]int32, p.rows())
	}
	for r, n := range from.Unknown {
		s.Unknown[r] = int32(min(int64(s.Unknown[r])+int64(n), math.MaxInt32))
	}
	if s.Texts == nil && from.Texts != nil {
		s.Texts = make([]string, p.rows())
	}
	for r, text := range from.Texts {
		if s.Texts[r] != "" && text != "" {
			text = "\n\n" + text
		}
		s.Texts[r] += text
	}
}
