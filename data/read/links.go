package read

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/gpufit/gpufit/data"
)

// An edge list goes through the table readers with one end as the row's id, the
// other as its label, and any weight as its weight.

// endNames are the usual names of a link's two ends, as endName gives them.
var endNames = [][2]string{
	{"source", "target"}, {"from", "to"}, {"src", "dst"}, {"src", "dest"}, {"src", "tgt"}, {"source", "destination"}, {"citing", "cited"},
	{"start", "end"}, {"head", "tail"}, {"parent", "child"}, {"1", "2"}, {"a", "b"}, {"u", "v"}, {"i", "j"},
}

var linkWeightNames = []string{"weight", "weights", "value", "count", "strength"}

// noWeights, as Options.Weight, ignores the weights of a graph's links.
const noWeights = "none"

// endName turns "FromNodeId" into "from", and "doc_1" into "1".
func endName(name string) string {
	name = bareName(name)
	for _, noun := range []string{"document", "doc", "node", "paper", "vertex", "id"} {
		name = strings.TrimSuffix(strings.TrimPrefix(name, noun), noun)
	}
	return name
}

// usualEnds returns the two columns that are named like a link's ends, or nil.
func usualEnds(names []string) []int {
	for _, pair := range endNames {
		from := slices.IndexFunc(names, func(name string) bool { return endName(name) == pair[0] })
		to := slices.IndexFunc(names, func(name string) bool { return endName(name) == pair[1] })
		if from >= 0 && to >= 0 {
			return []int{from, to}
		}
	}
	return nil
}

// edgeList is set on a loader that reads links.
type edgeList struct {
	// known holds the ids of the rows that are linked, where there are such rows.
	known map[string]bool
	// firstRow is set where the first row was taken for a link.
	firstRow []string
	// alone is set where the links are the whole input. weight then names the
	// column of weights, or is "none".
	alone  bool
	weight string
	// like is the schema of the model that such links are read for, if any.
	like *data.Schema
	// probes ends the reading at the first rows, with judgeGraph's verdict.
	probes bool
	// labels is set where each row is instead a node and its label.
	labels bool
}

// Links reads an edge list: a table of any format with a row for each link, under
// the rules of data.NewLinks. Of the options it takes Format, Encoding, Sheet,
// Header, Decimal, LinkColumns, Threads, Stdin and Notice.
func Links(ctx context.Context, path string, opts Options) (*data.Links, error) {
	return new(edgeList).read(ctx, path, opts)
}

var errNoLinks = errors.New("it has no link between two different ids")

func (e *edgeList) read(ctx context.Context, path string, o Options) (*data.Links, error) {
	p, err := e.pairs(ctx, path, o)
	if err != nil {
		return nil, err
	}
	teller := &loader{Options: o, current: path, told: map[string]bool{}}
	links := teller.linksOf(&p.rowInfo)
	if len(links.Edges) == 0 {
		return nil, fileError{path, errNoLinks}
	}
	return links, nil
}

// pairs reads the rows of the table.
func (e *edgeList) pairs(ctx context.Context, path string, o Options) (_ *part, err error) {
	defer nameFile(&err, path)
	l, err := newLoader(ctx, Options{
		Format: o.Format, Encoding: o.Encoding, Sheet: o.Sheet, Header: o.Header, Decimal: o.Decimal,
		Links: path, LinkColumns: o.LinkColumns, Threads: o.Threads, Stdin: o.Stdin, Notice: o.Notice,
	})
	if err != nil {
		return nil, err
	}
	l.edges, l.current = e, path
	p, _, err := l.readFile(path)
	if err != nil {
		return nil, err
	}
	for r := range p.ids {
		p.ids[r], p.labels[r] = e.spelling(p.ids[r]), e.spelling(p.labels[r])
	}
	return p, nil
}

// linksOf joins the pairs, and says what became of those that add no link.
func (l *loader) linksOf(p *rowInfo) *data.Links {
	rows, loops := len(p.ids), 0
	for r := range p.ids {
		if p.ids[r] == p.labels[r] || p.weights != nil && p.weights[r] == 0 {
			loops++
		}
	}
	links := data.NewLinks(p.ids, p.labels, p.weights)
	if n := len(links.Edges); n > 0 && n < rows {
		l.notice("its %d rows give %d links: %d repeat or reverse another, and %d join an id to itself or have weight 0", rows, n, rows-loops-n, loops)
	}
	return links
}

// spelling returns an id as it is, except that 12.0 is 12 unless a row has that very id.
func (e *edgeList) spelling(id string) string {
	if e.alone || e.labels {
		id = nodeName(id)
	}
	if whole := wholeID(id); whole != id && !e.known[id] {
		return whole
	}
	return id
}

// joinLinks gives the set the links of Options.Links. With a model they may also
// name its documents, and so it is the model that checks their ids.
func (l *loader) joinLinks() (err error) {
	if l.Links == "" {
		return nil
	}
	set := l.set
	e := &edgeList{known: make(map[string]bool, set.Rows())}
	for r := range set.Rows() {
		e.known[set.ID(r)] = true
	}
	set.Links, err = e.read(l.ctx, l.Links, Options{Encoding: l.Encoding, Decimal: l.Decimal, LinkColumns: l.LinkColumns, Threads: l.threads, Stdin: l.Stdin, Notice: l.Notice})
	if err != nil {
		return err
	}
	if set.IDs == nil {
		l.notice("the input has no ids, so links name its rows by number, from 1; --id gives it ids")
	}
	if l.Like != nil {
		return nil
	}
	if _, err = set.Links.Among(set.Rows(), set.ID); err == nil {
		return nil
	}
	if unknown, ok := errors.AsType[data.UnknownID](err); ok && slices.Contains(e.firstRow, unknown.ID) {
		err = fmt.Errorf("%w; if the first row is a header, give its two names to --link-columns", err)
	} else if ok {
		err = fmt.Errorf("%w; the input's first id is %s", err, quote(set.ID(0)))
	}
	return fileError{l.Links, err}
}

// linkFormat returns the format to read links in. Ids can look like anything, so
// text is a table with a separator if it has one, and otherwise with spaces.
func (l *loader) linkFormat(in *stream, format Format) (Format, error) {
	switch {
	case format == XLSX || format == Parquet || format == JSONLines || l.Format.isTable():
		return format, nil
	case format.isBinary() || format == MatrixMarket:
		if l.edges.probes {
			return "", errIsMatrix
		}
		return "", fmt.Errorf("it was read as %s, but links must be a table with two ids in each row", format)
	}
	sample, err := in.sample(wholeLines)
	if d, _ := l.chooseDialect(sample, false); d.separator == noSeparator {
		return Spaced, err
	}
	return CSV, err
}

// isComment recognises the lines that published edge lists start with.
func isComment(row sampleRow) bool {
	first := row.cells[0]
	return first == "%" || strings.HasPrefix(first, "% ") || strings.HasPrefix(first, "# ")
}

// linkTitles is countTitles for links. Only a row that cannot be a link is a title.
func (l *loader) linkTitles(rows []sampleRow) int {
	top := rows[:min(len(rows)-1, 50)]
	if header := slices.IndexFunc(top, l.namesEnds); header >= 0 && !slices.ContainsFunc(top[:header], l.edges.hasKnown) {
		return header
	}
	for i, row := range top {
		if !isComment(row) && (row.extent() > 1 || looksNumeric(row.cells[0])) || l.edges.hasKnown(row) {
			return i
		}
	}
	return len(top)
}

// hasKnown reports whether a row, as a link does, starts with a known id.
func (e *edgeList) hasKnown(row sampleRow) bool {
	return e.known[e.spelling(row.cell(0))] || row.extent() == 2 && e.known[e.spelling(row.cell(1))]
}

// namesEnds reports whether a row holds the names of a link's ends. Names such
// as a and b, or doc1 and doc2, could as well be ids.
func (l *loader) namesEnds(row sampleRow) bool {
	if len(l.LinkColumns) == 2 && !looksNumeric(l.LinkColumns[0]) {
		return isAmong(l.LinkColumns[0], row.cells) && isAmong(l.LinkColumns[1], row.cells)
	}
	if like := l.edges.like; like != nil && l.LinkColumns == nil && !looksNumeric(like.Given.LinkColumns[0]) && like.Given.LinkColumns[0] != "" &&
		isAmong(like.Given.LinkColumns[0], row.cells) && isAmong(like.Given.LinkColumns[1], row.cells) {
		return true
	}
	ends := usualEnds(row.cells)
	return ends != nil && len(endName(row.cells[ends[0]])) > 1 && !l.edges.hasKnown(row)
}

// isLinkHeader is isHeader for links. In doubt the row is a link, so that an unknown id in it is reported.
func (l *loader) isLinkHeader(top sampleRow, body []sampleRow) bool {
	if l.edges.labels { // A first row that labels no node is no loss.
		return !slices.ContainsFunc(top.cells[:min(len(top.cells), 2)], func(id string) bool { return l.edges.known[l.edges.spelling(id)] })
	}
	if l.namesEnds(top) || top.cells[0] == "" && top.extent() > 2 && len(body) > 0 && body[0].cell(0) != "" {
		return true
	}
	hasDigit := func(s string) bool { return strings.ContainsFunc(s, unicode.IsDigit) }
	differs := func(c int) bool { // from all the ids below it
		return len(body) > 0 && !looksNumeric(top.cell(c)) && top.cell(c) != "" && !slices.ContainsFunc(body, func(r sampleRow) bool {
			return !slices.Equal(r.cells, top.cells) && !looksNumeric(r.cell(c)) && (hasDigit(top.cell(c)) || !hasDigit(r.cell(c)))
		})
	}
	if !l.edges.hasKnown(top) && (differs(0) && differs(1) || isAmong(top.cell(2), linkWeightNames) ||
		l.edges.alone && top.cell(2) != "" && !looksNumeric(top.cell(2)) && len(body) > 0 && looksNumeric(body[0].cell(2))) {
		return true
	}
	l.edges.firstRow = top.cells
	return false
}

// planLinks is the rest of makePlan, for links.
func (l *loader) planLinks(p *plan) (_ *plan, err error) {
	for c, kind := range p.kinds { // as between doubled separators
		p.spare[c] = p.spare[c] && (!p.headerless || kind.filled != 0 || len(p.names) <= 2)
	}
	if l.edges.probes {
		return nil, l.judgeGraph(p)
	} else if l.edges.labels {
		return l.planNodeLabels(p)
	}
	l.followGraph(p)
	weight := slices.IndexFunc(p.names, func(name string) bool { return isAmong(name, linkWeightNames) })
	if name := l.edges.weight; name != "" && name != noWeights {
		if weight = findColumn(p.names, name); weight < 0 {
			return nil, fmt.Errorf("--weight: there is no column %s; the columns are %s", quote(name), listOf(p.names, 20))
		}
	}
	var spare []int
	for c, name := range p.names {
		if p.spare[c] && c != weight && (len(p.names) == 2 || !isAside(name)) {
			spare = append(spare, c)
		}
	}
	var ends []int
	switch {
	case l.LinkColumns != nil:
		if ends, err = findColumns(p.names, l.LinkColumns, "--link-columns"); err != nil {
			return nil, err
		}
	case len(spare) == 2:
		ends = spare
	case !p.headerless:
		if ends = usualEnds(p.names); l.edges.alone && len(spare) == 3 && weight < 0 {
			if ends, err = l.edges.besideThird(p, spare, ends); err != nil {
				return nil, err
			}
		}
	case len(spare) > 2 && !startsWithIndex(p.rows) || l.edges.alone && len(spare) == 3 && !p.holdsNodes(spare[2]):
		if ends = spare[:2]; weight < 0 && p.kinds[spare[2]].numeric && p.kinds[spare[2]].filled == len(p.rows) {
			weight = spare[2]
		}
	}
	if len(p.names) < 2 {
		return nil, errors.New("it has one column, and a link needs two ids")
	} else if len(ends) != 2 || ends[0] == ends[1] {
		return nil, fmt.Errorf("it is not clear which two of its columns (%s) hold a link's ids; name them with --link-columns", listOf(p.names, 20))
	}
	p.links, p.graph, p.vacant = true, l.edges.alone, nil
	p.role = [roles]int{roleID: ends[0], roleLabel: ends[1], roleTime: -1, roleWeight: -1}
	joined := listOf(p.namesOf(ends), 2)
	if l.edges.alone && l.edges.weight == "" && len(p.rows) > 0 && strings.Contains(p.rows[0].cell(2), "{'weight'") {
		return nil, errors.New("its weights are in Python dictionaries; save it with NetworkX's write_weighted_edgelist, or pass --weight none")
	}
	if weight >= 0 && !slices.Contains(ends, weight) && l.edges.weight != noWeights {
		if l.edges.alone {
			joined += ", with weights from " + quote(p.names[weight])
		}
		p.role[roleWeight] = weight
		p.style, err = l.chooseStyle(p.table, []int{weight})
	}
	p.style.point = cmp.Or(p.style.point, '.')
	if len(p.names) > 2 {
		l.notice("links join the columns %s", joined)
	}
	return p, err
}

// startsWithIndex reports whether the first column may only number the rows.
func startsWithIndex(rows []sampleRow) bool {
	var cells []string
	for _, row := range rows {
		cells = append(cells, row.cell(0))
	}
	return len(cells) > 2 && isSeries(cells)
}

// checkLink refuses a row that lacks an id.
func (b *batch) checkLink(cells []cell, line int) {
	for _, c := range []int{b.role[roleID], b.role[roleLabel]} {
		if len(bytes.TrimSpace(cells[c].text)) == 0 {
			b.err = cellError{line, c, "is empty, and a link needs both its ids"}
		} else if id := view(cells[c].text); b.graph && b.kinds[c].numeric && b.kinds[c].filled > 0 && (isMissing(id) || id[0] == '#') {
			b.err = cellError{line, c, fmt.Sprintf("is %s among numbered nodes, and a link needs both its ids", quote(id))}
		}
	}
}
