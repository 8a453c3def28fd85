package read

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/gpufit/gpufit/data"
)

// A table is taken for an edge list, or for rows, only on evidence. The first
// rows are read as links would be, and the reading ends with one of these.
var (
	errIsGraph = errors.New("it is an edge list")
	errIsRows  = errors.New("it is not an edge list")
	errUnsure  = errors.New("say --graph yes if each row links two nodes, or --graph no if each is a point or a document")
)

// namedLikeLinks matches the names of files such as edges.tsv, cora_links.csv and karate.edgelist.
var namedLikeLinks = regexp.MustCompile(`(^|[^a-z])(edges?|edge_?list|links|cites)([^a-z]|$)`)

var (
	nodeNames      = append([]string{"node", "node_id", "nodeid", "vertex", "name"}, idNames...)
	nodeLabelNames = append([]string{"community", "group"}, labelNames...)
)

// validateGraph checks the options that concern graphs.
func (o *Options) validateGraph() error {
	switch {
	case o.LinkColumns != nil && (len(o.LinkColumns) != 2 || o.Links == "" && o.Graph == "no"):
		return errors.New("--link-columns names two columns of an edge list")
	case o.LabelColumns != nil && (len(o.LabelColumns) != 2 || o.Label == ""):
		return errors.New("--label-columns names two columns, of nodes and of labels, in the table that --label names")
	}
	return nil
}

// readsGraph decides whether the inputs are edge lists.
func (l *loader) readsGraph(paths []string) (graph bool, err error) {
	switch {
	case l.Like != nil:
		if graph = l.Like.Graph; l.Graph != "" && graph != (l.Graph == "yes") {
			return false, fmt.Errorf("--graph %s does not suit the model, which takes the kind of input that it was fitted to", l.Graph)
		}
	case l.Graph == "yes" && !l.AllowGraph:
		return false, errors.New("this model takes no edge list as its input; spectral does")
	case !l.AllowGraph || len(paths) == 0:
	case l.Graph != "" || l.LinkColumns != nil:
		graph = l.Graph != "no"
	case l.unsuitedToGraph() == "" && (l.Format == "" || l.Format.isTable()):
		graph, err = l.probeGraph(paths[0])
	}
	switch {
	case err != nil || graph:
	case l.LinkColumns != nil && l.Links == "":
		err = errors.New("--link-columns names two columns of the file that --links names, or of an input that is an edge list")
	case l.LabelColumns != nil:
		err = errors.New("--label-columns is for the labels of a graph's nodes, and the input is not an edge list")
	}
	return graph, err
}

// unsuitedToGraph names an option that was given and that only rows can have.
func (o *Options) unsuitedToGraph() string {
	for _, option := range []struct {
		name  string
		given bool
	}{
		{"--text", o.Text != ""}, {"--columns", o.Columns != nil}, {"--exclude", o.Exclude != nil}, {"--id", o.ID != ""},
		{"--time", o.Time != ""}, {"--vocab", o.Vocab != ""}, {"--transpose", o.Transpose}, {"--glob", o.Glob != ""}, {"--links", o.Links != ""},
		{"an option for words", o.tokenises() || o.prunes()}, {"an option for ratings", o.User+o.Item+o.Value != ""},
	} {
		if option.given {
			return option.name
		}
	}
	return ""
}

// probeGraph looks at the first rows of an input.
func (l *loader) probeGraph(path string) (bool, error) {
	info, err := os.Stat(path)
	if path == "-" || err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return false, fileError{path, fmt.Errorf("it can be read only once, so %w", errUnsure)}
	} else if err != nil || info.IsDir() {
		return false, nil //nolint:nilerr // The usual reader reports it.
	}
	switch err = l.probe(path); {
	case errors.Is(err, errUnsure):
		return false, err
	case errors.Is(err, errIsGraph):
		l.notice("%s is read as a graph, with a link in each row; pass --graph no if the rows are points or documents", displayName(path))
		return true, nil
	}
	return false, nil
}

// probe returns the verdict on a file, or the error of reading it as links.
func (l *loader) probe(path string) error {
	quiet := l.Options
	quiet.Notice = nil
	_, err := (&edgeList{probes: true}).pairs(l.ctx, path, quiet)
	return err
}

// judgeGraph returns errIsGraph, errIsMatrix, errIsRows or an errUnsure for the start of a table.
func (l *loader) judgeGraph(p *plan) error {
	if p.maySquare() {
		return errIsMatrix
	}
	var columns []int
	for c, name := range p.names {
		if p.spare[c] && (len(p.names) == 2 || !isAside(name)) {
			columns = append(columns, c)
		}
	}
	ends := usualEnds(p.names)
	named := ends != nil && !p.headerless
	if !named {
		ends = columns[:min(len(columns), 2)]
	}
	if len(ends) < 2 || len(p.rows) == 0 {
		return errIsRows
	}
	others := slices.DeleteFunc(slices.Clone(columns), func(c int) bool { return slices.Contains(ends, c) })
	narrow := len(others) == 0 || len(others) == 1 && (p.kinds[others[0]].numeric || p.headerless && strings.HasPrefix(p.rows[0].cell(2), "{"))
	numeric := p.kinds[ends[0]].numeric && p.kinds[ends[1]].numeric
	first, hinted := p.names[ends[0]], namedLikeLinks.MatchString(plainName(l.current))
	switch {
	case !p.holdsNodes(ends[0]) || !p.holdsNodes(ends[1]):
		if claimed := named && namesNodes(first) || hinted && p.headerless; !claimed || !narrow {
			return errIsRows
		}
	case named && namesNodes(first) && (narrow || hinted || ends[0] == columns[0] && p.sharesValues(ends)):
		return errIsGraph
	case named && namesNodes(first):
	case numeric && isAmong(first, []string{"x", "r", "red"}), slices.ContainsFunc(ends, p.describesRows):
		return errIsRows
	case numeric && p.headerless && len(columns) == 4 && !hinted: // as with a weight and a time
	case !narrow && (!hinted || numeric && p.headerless && len(columns) > 4):
		return errIsRows
	case hinted && (p.headerless || named), !numeric && narrow && p.sharesValues(ends):
		return errIsGraph
	}
	return fmt.Errorf("its columns %s could be the two ends of links; %w", listOf(p.namesOf(ends), 2), errUnsure)
}

// describesRows reports whether a column is headed like text or labels, in a row that may have been taken for a link.
func (p *plan) describesRows(c int) bool {
	return isAmong(p.names[c], textNames) || isAmong(p.names[c], labelNames) || p.headerless && isAmong(p.rows[0].cell(c), []string{"text", "label"})
}

// namesNodes reports whether the name of a link's first end would not suit a measurement too.
func namesNodes(name string) bool {
	return isAmong(endName(name), []string{"source", "from", "src", "citing"}) || strings.Contains(bareName(name), "node") || strings.Contains(bareName(name), "vertex")
}

// holdsNodes reports whether a column could name nodes: it has no fractions, negative numbers or prose.
func (p *plan) holdsNodes(c int) bool {
	if !p.kinds[c].numeric {
		return p.kinds[c].words < 5
	}
	return !slices.ContainsFunc(p.rows, func(r sampleRow) bool {
		id := nodeName(wholeID(strings.TrimSpace(r.cell(c))))
		return looksNumeric(id) && strings.Trim(id, "0123456789") != ""
	})
}

// nodeName undoes what tools do to a name unasked: no-break spaces, accents that are
// parted from their letters, and the exponents that NumPy and R give whole numbers.
func nodeName(id string) string {
	const exact = 1e15
	if strings.Contains(id, "e+") || strings.Contains(id, "E+") {
		if v, err := strconv.ParseFloat(id, 64); err == nil && v >= 0 && v < exact && v == math.Trunc(v) {
			return strconv.FormatInt(int64(v), 10)
		}
	}
	return norm.NFC.String(strings.ReplaceAll(id, "\u00a0", " "))
}

// sharesValues reports whether a tenth of the rows have in one column a value that is found in the other.
func (t *table) sharesValues(columns []int) bool {
	seen, shared := map[string]bool{}, 0
	for _, row := range t.rows {
		seen[row.cell(columns[0])] = true
	}
	for _, row := range t.rows {
		if seen[row.cell(columns[1])] {
			shared++
		}
	}
	return 10*shared >= len(t.rows)
}

// followGraph takes the columns that were named for a model's graph, where the table has them.
func (l *loader) followGraph(p *plan) {
	like, has := l.edges.like, func(name string) bool { return name != "" && findColumn(p.names, name) >= 0 }
	if like == nil {
		return
	}
	if ends := like.Given.LinkColumns; l.LinkColumns == nil && has(ends[0]) && has(ends[1]) {
		l.LinkColumns = ends[:]
	}
	if l.edges.weight == "" && (like.WeightColumn == noWeights || has(like.WeightColumn)) {
		l.edges.weight = like.WeightColumn
	}
}

// besideThird returns the ends among three named columns, none of them named like weights.
// usual are those that are named like ends, if any are. A third of numbers is not ignored unasked.
func (e *edgeList) besideThird(p *plan, columns, usual []int) ([]int, error) {
	ends := usual
	if ends == nil {
		ends = columns[:2]
	}
	switch third := columns[slices.IndexFunc(columns, func(c int) bool { return !slices.Contains(ends, c) })]; {
	case !p.kinds[third].numeric:
		return usual, nil
	case e.weight != noWeights:
		return nil, fmt.Errorf("its column %s could hold the links' weights; name it with --weight, or pass --weight none", quote(p.names[third]))
	}
	return ends, nil
}

// loadGraph reads edge lists, or a matrix, as one graph.
func (l *loader) loadGraph(paths []string) (*data.Set, error) {
	if option := l.unsuitedToGraph(); option != "" {
		return nil, fmt.Errorf("%s does not apply to a graph", option)
	}
	if like := l.Like; like != nil {
		l.Sheet, l.Decimal = cmp.Or(l.Sheet, like.Given.Sheet), cmp.Or(l.Decimal, like.Given.Decimal)
	}
	if l.holdsMatrix(paths) {
		return l.loadAdjacency(paths[0])
	}
	var all rowInfo
	for _, path := range paths {
		e := &edgeList{weight: l.Weight, alone: true, like: l.Like}
		p, err := e.pairs(l.ctx, path, l.Options)
		if err != nil {
			return nil, err
		}
		if l.Header == "" && e.mayHaveHeader(p) {
			return nil, fileError{path, fmt.Errorf("its first row (%s) could be a link or the columns' names; pass --header yes or --header no", listOf(e.firstRow, 3))}
		}
		if all.ids != nil && (all.weights == nil) != (p.weights == nil) {
			return nil, fileError{path, errors.New("only one of it and the first input has weights; pass --weight none to ignore them")}
		}
		all.append(&p.rowInfo)
	}
	if len(paths) == 1 {
		l.current = paths[0]
	}
	links := l.linksOf(&all)
	if len(links.IDs) == 0 || len(links.Edges) == 0 && l.Like == nil {
		return nil, fileError{strings.Join(paths, ", "), errNoLinks}
	}
	l.noticeLookalikes(links.IDs, "nodes")
	set := data.NewGraph(links)
	set.Schema.Format, set.Schema.Given = "edge list", l.set.Schema.Given
	set.Schema.WeightColumn = l.Weight
	copy(set.Schema.Given.LinkColumns[:], l.LinkColumns)
	if l.current = l.Label; l.Label == "" {
		return set, nil
	}
	return set, l.labelNodes(set)
}

// mayHaveHeader reports whether the first row was taken for a link, though its
// ends are words that occur nowhere else.
func (e *edgeList) mayHaveHeader(p *part) bool {
	if e.firstRow == nil || p.rows < 2 {
		return false
	}
	ends := []string{p.ids[0], p.labels[0]}
	recurs := func(id string) bool {
		return looksNumeric(id) || slices.Contains(p.ids[1:], id) || slices.Contains(p.labels[1:], id)
	}
	return ends[0] != ends[1] && !slices.ContainsFunc(ends, recurs)
}

// labelNodes gives the nodes the labels in the table that Options.Label names.
func (l *loader) labelNodes(set *data.Set) (err error) {
	if !isFile(l.Label) {
		return fmt.Errorf("--label %s is not a file; for a graph it names a table with a column of nodes and one of labels", quote(l.Label))
	}
	e, rows := &edgeList{labels: true, known: make(map[string]bool, set.Rows())}, make(map[string]int, set.Rows())
	for r, id := range set.IDs {
		e.known[id], rows[id] = true, r
	}
	p, err := e.pairs(l.ctx, l.Label, Options{Encoding: l.Encoding, LinkColumns: l.LabelColumns, Threads: l.threads, Notice: l.Notice})
	if err != nil {
		return err
	}
	defer nameFile(&err, l.Label)
	set.Labels = make([]string, set.Rows())
	found := 0
	for i, id := range p.ids {
		label := p.labels[i]
		switch r, known := rows[id]; {
		case !known || category(label) == "" || set.Labels[r] == label:
		case set.Labels[r] != "":
			return fmt.Errorf("the node %s has two labels, %s and %s", quote(id), quote(set.Labels[r]), quote(label))
		default:
			set.Labels[r] = label
			found++
		}
	}
	if found == 0 {
		return fmt.Errorf("its ids (%s) label none of the graph's nodes (%s)", listOf(p.ids, 2), listOf(set.IDs, 2))
	} else if found < set.Rows() || found < p.rows {
		l.notice("its %d rows label %d of the %d nodes", p.rows, found, set.Rows())
	}
	return nil
}

// planNodeLabels is the rest of makePlan, for a table of nodes and their labels.
func (l *loader) planNodeLabels(p *plan) (_ *plan, err error) {
	usual := func(names []string) int {
		for _, name := range names {
			if c := findColumn(p.names, name); c >= 0 {
				return c
			}
		}
		return -1
	}
	columns := []int{cmp.Or(usual(idNames)+1, usual(nodeNames)+1) - 1, usual(nodeLabelNames)}
	switch {
	case l.LinkColumns != nil:
		if columns, err = findColumns(p.names, l.LinkColumns, "--label-columns"); err != nil {
			return nil, err
		}
	case len(p.names)-len(p.vacant) == 1:
		return nil, errors.New("it has one column, but a graph's labels are matched by node, and need a column of nodes too")
	case len(p.names)-len(p.vacant) == 2 && p.spare[0] && p.spare[1]:
		if columns = []int{0, 1}; usual(nodeNames) == 1 && usual(nodeLabelNames) == 0 {
			columns = []int{1, 0}
		}
	}
	if len(columns) != 2 || slices.Min(columns) < 0 || columns[0] == columns[1] {
		return nil, fmt.Errorf("it is not clear which of its columns (%s) hold the nodes and their labels; name them with --label-columns", listOf(p.names, 20))
	}
	p.role, p.vacant, p.style.point = [roles]int{roleID: columns[0], roleLabel: columns[1], roleTime: -1, roleWeight: -1}, nil, '.'
	return p, nil
}
