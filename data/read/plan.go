package read

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/data"
)

// plan says what becomes of each column of a table.
type plan struct {
	*table
	// text holds the columns that make up the document, or else numeric holds
	// those that are fitted, in the result's order.
	text, numeric []int
	// views shares text out among the views, if there are any. An absent one has nil.
	views [][]int
	// role holds each role's column or -1, and asked those that the user named.
	role  [roles]int
	asked [roles]bool
	// covariates holds each wanted covariate's column or -1, and measures those
	// among them that may be read as numbers.
	covariates, measures []int
	// vacant columns had neither a name nor a value in the sample.
	vacant []int
	style  numberStyle
	// keepBlank is set where a row with no content is a row all the same.
	keepBlank    bool
	allowMissing bool
	transpose    bool
	ratings      bool
	links        bool
	// graph is set where the links are the whole input.
	graph bool
	// cells is what the cells of a table of rankings hold. The places of orders
	// are the text columns, or else lie in one of them, between joiners.
	cells, joiner string
	// listed is set for a list of a tensor's cells, and indices where its levels are whole numbers.
	listed, indices bool

	// model is the schema to follow: the model's or the first input's, if any.
	model *data.Schema
	kinds []columnKind
	// spare columns have no use yet.
	spare []bool
}

func (l *loader) makePlan(t *table, format Format) (*plan, error) {
	p := &plan{table: t, allowMissing: l.AllowMissing, transpose: l.transposes(format), spare: slices.Repeat([]bool{true}, len(t.names))}
	if p.model = l.Like; l.Like == nil && len(l.parts) > 0 && l.parts[0].format.isTable() {
		first := l.set.Schema
		first.Columns, first.Width = l.parts[0].columns, l.parts[0].cols
		p.model = &first
	}
	if p.transpose {
		p.model = nil
	}
	for c, name := range t.names {
		if p.kinds = append(p.kinds, kindOf(t.rows, c)); (name == "" || t.headerless && c == len(t.names)-1 && c > 0) && p.kinds[c].filled == 0 {
			p.vacant, p.spare[c] = append(p.vacant, c), false
		}
	}
	if l.Want == WantRatings {
		return l.planRatings(p)
	}
	if l.Want == WantRankings {
		return l.planRankings(p)
	}
	if l.edges != nil {
		return l.planLinks(p)
	}
	if l.cells != nil {
		return l.planCells(p)
	}
	if l.described != nil {
		return l.planMetadata(p)
	}
	if err := cmp.Or(l.namedRoles(p), l.namedValues(p)); err != nil {
		return nil, err
	}
	p.usualRoles()
	if l.WantTimes && l.Time == "" && l.Like == nil {
		p.usualTime()
	}
	if err := l.planCovariates(p); err != nil {
		return nil, err
	}
	if p.text == nil && p.numeric == nil {
		if err := l.usualValues(p); err != nil {
			return nil, err
		}
		if p.listsRatings() {
			return l.planPivot(t, format)
		}
		if keys := l.cellKeys(p); keys != nil {
			return nil, fmt.Errorf("it may list a tensor's cells, by %s; name the modes with --modes, or the columns of a matrix with --columns", listOf(p.namesOf(keys), 8))
		}
	}
	if first := slices.IndexFunc(p.kinds, func(k columnKind) bool { return k.filled > 0 }); (p.numeric != nil || p.headerless) && p.role[roleID] < 0 &&
		first >= 0 && p.spare[first] && !p.kinds[first].numeric && (p.transpose || p.distinct(first) == len(p.rows) && !p.holdsDocuments(first)) {
		p.role[roleID] = first
	}
	p.keepBlank = len(t.names)-len(p.vacant) == 1 || p.role[roleID] < 0 && (p.text != nil || l.AllowMissing)
	numbers := slices.Concat(p.numeric, p.measures)
	if p.role[roleWeight] >= 0 {
		numbers = append(numbers, p.role[roleWeight])
	}
	var err error
	if p.style, err = l.chooseStyle(t, numbers); err != nil {
		return nil, err
	}
	l.announce(p)
	return p, nil
}

// findText returns the columns that a name stands for: one, or several joined by commas.
func findText(names []string, name string) ([]int, error) {
	if findColumn(names, name) >= 0 {
		return findColumns(names, []string{name}, "--text")
	}
	return findColumns(names, strings.Split(name, ","), "--text")
}

// namedValues takes the text or the numbers that the user or the model names.
func (l *loader) namedValues(p *plan) error {
	excluded, err := findColumns(p.names, l.Exclude, "--exclude")
	switch {
	case err != nil:
	case l.views != nil || l.WantViews:
		err = l.planViews(p)
	case l.Text != "":
		p.text, err = findText(p.names, l.Text)
	case len(l.Columns) > 0:
		p.numeric, err = findColumns(p.names, l.Columns, "--columns")
		p.numeric = slices.DeleteFunc(p.numeric, func(c int) bool { return slices.Contains(excluded, c) })
	case p.model == nil:
	case p.model.TextColumn != "":
		p.text, _ = findText(p.names, p.model.TextColumn) // a table without it may have other text
	default:
		err = l.followModel(p)
	}
	for _, c := range slices.Concat(excluded, p.text, p.numeric) {
		p.spare[c] = false
	}
	return err
}

// followModel takes the model's numeric columns by name, if the table has them all.
func (l *loader) followModel(p *plan) error {
	model := p.model
	if model.Columns == nil || model.Numbered || model.Tokenizer != nil {
		return nil
	}
	places := map[string][]int{}
	for c, name := range p.names {
		places[name] = append(places[name], c)
	}
	var found []int
	for _, name := range model.Columns {
		var c int
		if same := places[name]; len(same) > 0 {
			c, places[name] = same[0], same[1:]
		} else if c = findColumn(p.names, name); c >= 0 && slices.Contains(found, c) {
			c = -1
		}
		switch {
		case c >= 0:
			found = append(found, c)
		case p.headerless || l.Want == WantTokens || l.Like != nil && l.likeWords():
			return nil
		case l.Like == nil:
			return fmt.Errorf("it lacks the first input's column %s; its columns are %s", quote(name), listOf(p.names, 20))
		default:
			return fmt.Errorf("it lacks the model's column %s; its columns are %s", quote(name), listOf(p.names, 20))
		}
	}
	if l.Want != WantTokens { // counts are matched later, so that unknown words are counted
		p.numeric = found
	}
	return nil
}

// usualValues decides between the spare columns of text and of numbers.
func (l *loader) usualValues(p *plan) (err error) {
	var numbers, words, prose []int
	filled := 0
	for c, kind := range p.kinds {
		named := isAmong(p.names[c], textNames)
		switch {
		case !p.spare[c]:
		case kind.numeric && (!named || kind.filled > 0):
			numbers, filled = append(numbers, c), filled+min(kind.filled, 1)
		case named || kind.words >= 3:
			words, prose = append(words, c), append(prose, c)
		default:
			words = append(words, c)
		}
	}
	asText := filled == 0 && words != nil || prose != nil && filled < 2
	switch {
	case p.transpose || l.Vocab != "" || l.Want == WantNumbers && l.Like == nil:
		asText = false
	case p.model != nil && (p.model.Tokenizer != nil || p.model.TextColumn != ""), l.Want == WantTokens:
		asText = prose != nil || words != nil && filled < 2
	case p.model != nil && (l.Like == nil || !l.likeWords()):
		asText = false
	}
	switch {
	case asText:
		p.text, err = p.chooseText(words)
	case len(p.rows) == 0:
		err = errors.New("it has no rows")
	case filled == 0:
		err = fmt.Errorf("none of its columns (%s) holds numbers to fit; name them with --columns, or text with --text", listOf(p.names, 20))
	default:
		p.numeric = numbers
	}
	for _, c := range slices.Concat(p.text, p.numeric) {
		p.spare[c] = false
	}
	return err
}

// chooseText returns the only one of the candidates that can be the document.
func (p *plan) chooseText(candidates []int) ([]int, error) {
	longest := slices.MaxFunc(candidates, func(a, b int) int { return cmp.Compare(p.kinds[a].bytes, p.kinds[b].bytes) })
	for _, test := range []func(c int) bool{
		func(int) bool { return true },
		func(c int) bool { return sameName(p.names[c], "text") },
		func(c int) bool { return p.kinds[c].words >= 2.5 || isAmong(p.names[c], textNames) },
		func(c int) bool { return 4*p.kinds[c].bytes > p.kinds[longest].bytes },
	} {
		if passed := slices.DeleteFunc(slices.Clone(candidates), func(c int) bool { return !test(c) }); len(passed) == 1 {
			return passed, nil
		}
	}
	return nil, fmt.Errorf("several columns could be the text (%s); choose one with --text, or join them with commas", listOf(p.namesOf(candidates), 20))
}

func (t *table) namesOf(columns []int) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = t.names[c]
	}
	return names
}

// describing returns the columns that describe the rows, with -1 for each that is absent.
func (p *plan) describing() []int { return slices.Concat(p.role[:], p.covariates) }

// used reports, for each column, whether its cells are needed.
func (p *plan) used() []bool {
	used := make([]bool, len(p.names))
	for _, c := range slices.Concat(p.text, p.numeric, p.describing()) {
		if c >= 0 {
			used[c] = true
		}
	}
	return used
}

// onlyNumbers reports, for each column, whether it is needed as a number alone.
func (p *plan) onlyNumbers() []bool {
	only, describing := make([]bool, len(p.names)), p.describing()
	for _, c := range p.numeric {
		only[c] = !slices.Contains(describing, c)
	}
	return only
}

// announce tells the user what is fitted and what is not, and records it in the schema.
func (l *loader) announce(p *plan) {
	schema := &data.Schema{}
	if l.Like == nil && len(l.parts) == 0 && !p.transpose {
		schema = &l.set.Schema
	}
	var said, left []string
	switch {
	case p.cells != "":
		said = append(said, fmt.Sprintf("%s, from %s", cellMeanings[p.cells], listOf(p.namesOf(slices.Concat(p.text, p.numeric)), 4)))
	case p.views != nil:
		said = append(said, "views from "+listOf(p.namesOf(p.text), 5))
	case p.text != nil:
		schema.TextColumn = strings.Join(p.namesOf(p.text), ",")
		said = append(said, "text from "+listOf(p.namesOf(p.text), 5))
	default:
		said = append(said, "numbers from "+listOf(p.namesOf(p.numeric), 4))
	}
	for r := range roles {
		if c := p.role[r]; c >= 0 && p.names[c] == "" {
			said = append(said, fmt.Sprintf("%ss from the unnamed column", r))
		} else if c >= 0 {
			*r.in(schema) = p.names[c]
			said = append(said, fmt.Sprintf("%ss from %s", r, quote(p.names[c])))
		}
	}
	for c, used := range p.used() {
		if !used && !slices.Contains(p.vacant, c) {
			left = append(left, p.names[c])
		}
	}
	if left != nil && p.cells != "" {
		said = append(said, "not used (see --columns): "+listOf(left, 12))
	} else if left != nil {
		said = append(said, "not used (see --text, --label, --time and --columns): "+listOf(left, 12))
	}
	if c := p.role[roleID]; c >= 0 && slices.ContainsFunc(p.rows, func(r sampleRow) bool { return isRounded(r.cell(c)) }) {
		l.notice("some ids are stored as rounded numbers, like 1.23E+18; to keep every digit, save them as text")
	}
	if len(said) > 1 || p.cells != "" || p.text != nil && l.Text == "" && l.Views == nil {
		l.notice("%s", strings.Join(said, "; "))
	}
}

// isRounded recognises a long id that a spreadsheet has made a number of.
func isRounded(id string) bool {
	return strings.Contains(strings.ToLower(id), "e+") && looksNumeric(id)
}
