package read

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/plain"
)

// A list of a tensor's cells goes through the table readers with the modes in the
// place of covariates, and the value as its one number.

// cellList is set on a loader that reads one, and gathers the cells of all its inputs.
type cellList struct {
	// like is the model's tensor, or nil.
	like *data.Tensor
	// modes and value name the columns, once they are known.
	modes []string
	value string
	// bare is set while a .tns file is read, which has only indices and values.
	bare bool
	// zeros says that absent cells are zeros, so that none can be missing.
	zeros bool

	names  []data.Names
	levels [][]uint32
	values []float32
	// labels and times are by slice, from its first cell.
	labels, times []string
}

func checkAbsent(absent data.Absent) error {
	if absent != "" && absent != data.AbsentZero && absent != data.AbsentMissing {
		return fmt.Errorf("--absent is zero or missing, not %s", quote(string(absent)))
	}
	return nil
}

// loadCells reads a tensor from .tns files or long tables.
func loadCells(ctx context.Context, paths []string, o Options, like *data.Tensor) (*data.Set, error) {
	if o.Text+o.ID+o.Weight+o.Vocab+o.Shape+o.User+o.Item != "" || o.Columns != nil || o.Exclude != nil || o.Transpose || o.prunes() {
		return nil, errors.New("a list of cells takes --modes, --value, --absent, --label and --time: leave out the flags for other columns and for words")
	}
	c := &cellList{like: like, value: o.Value}
	absent := data.Absent(o.Absent)
	if o.Modes != "" {
		c.modes = strings.Split(o.Modes, ",")
	}
	if like != nil && like.Listed {
		absent = cmp.Or(absent, like.Absent)
	}
	o.Modes, o.Value, o.Absent = "", "", ""
	l, err := newLoader(ctx, o)
	if err := cmp.Or(err, checkAbsent(absent)); err != nil {
		return nil, err
	}
	l.cells, l.several, c.zeros = c, len(paths) > 1, absent == data.AbsentZero
	for _, path := range paths {
		if l.current, l.Header, c.bare = path, o.Header, isTNS(path); c.bare {
			l.Header = "no"
		}
		if _, _, err := l.readFile(path); cmp.Or(err, ctx.Err()) != nil {
			return nil, fileError{path, cmp.Or(err, ctx.Err())}
		}
	}
	set, err := l.finishCells(absent)
	if err != nil {
		return nil, fileError{paths[0], err}
	}
	return set, nil
}

// cellFormat returns the format to read a list in.
func (l *loader) cellFormat(in *stream, format Format) (Format, error) {
	switch {
	case l.cells.bare && !format.isBinary():
		return Spaced, nil
	case format.isTable() || format == Lines:
		return l.ratingFormat(in, format)
	}
	return "", fmt.Errorf("it was read as --format %s, but a list of cells is a .tns file or a table with a column for each mode", format)
}

// wantedModes returns the columns that the user names, or else the model.
func (c *cellList) wantedModes() []string {
	if c.modes != nil || c.like == nil {
		return c.modes
	}
	names := []string{c.like.First}
	for _, mode := range c.like.Modes {
		names = append(names, mode.Name)
	}
	return names
}

// planCells is the rest of makePlan, for a list.
func (l *loader) planCells(p *plan) (_ *plan, err error) {
	c := l.cells
	if err := l.namedRoles(p); err != nil {
		return nil, err
	}
	for r := range roles {
		if l.asked(r) != "" && !p.asked[r] {
			return nil, fmt.Errorf("in a list of cells, %s must name a column", r.flag())
		}
	}
	wanted := c.wantedModes()
	if c.bare || p.headerless && len(wanted) > 0 && findColumn(p.names, wanted[0]) < 0 {
		for column := range len(p.names) - len(p.vacant) - 1 {
			p.covariates = append(p.covariates, column)
		}
	} else if p.covariates, err = findColumns(p.names, wanted, "--modes"); err != nil {
		return nil, err
	}
	switch n := len(p.covariates); {
	case n < 2 && c.bare && slices.ContainsFunc(p.rows, func(r sampleRow) bool { return r.extent() > 2 }):
		return nil, errors.New("its first line is no cell, which needs an index for each mode and a value; if the file starts with the tensor's sizes, remove those lines or put # before them")
	case n < 2 || n > data.MaxModes:
		return nil, fmt.Errorf("a tensor has 2 to %d modes, and then a value, but this has %d", data.MaxModes, n)
	case c.names != nil && n != len(c.names), wanted != nil && n != len(wanted), c.like != nil && n != len(c.like.Modes)+1:
		return nil, fmt.Errorf("it has %d modes, which is not as many as --modes, the model or the first input has", n)
	case c.names == nil:
		c.names, c.levels = make([]data.Names, n), make([][]uint32, n)
	}
	for _, column := range p.covariates {
		p.spare[column] = false
	}
	if err := l.planCellValue(p); err != nil {
		return nil, err
	}
	p.listed, p.indices, p.allowMissing, p.vacant = true, c.bare, !c.zeros, nil
	p.style, err = l.chooseStyle(p.table, p.numeric)
	if c.bare {
		p.style, err = numberStyle{point: '.'}, nil
	}
	return p, err
}

// planCellValue finds the column of values. With no other column of numbers, each row counts 1.
func (l *loader) planCellValue(p *plan) (err error) {
	c := l.cells
	var spare []int
	for column, name := range p.names {
		if p.spare[column] && !isAmong(name, indexNames) && (c.bare || p.kinds[column].numeric) {
			spare = append(spare, column)
		}
	}
	switch {
	case c.value != "" && !c.bare:
		if p.numeric, err = findColumns(p.names, []string{c.value}, "--value"); err == nil && (len(p.numeric) > 1 || !p.spare[p.numeric[0]]) {
			err = errors.New("--value must name one column that has no other use")
		}
	case c.like != nil && c.like.Value != "" && !p.headerless:
		p.numeric, err = findColumns(p.names, []string{c.like.Value}, "--value")
	case len(spare) == 1:
		if p.numeric = spare; !p.headerless {
			c.value = p.names[spare[0]]
			l.notice("values from %s", quote(c.value))
		}
	case len(spare) > 1:
		err = fmt.Errorf("it is not clear which of its other columns (%s) holds the values; name it with --value", listOf(p.namesOf(spare), 20))
	default:
		l.notice("it has no column of values, so each row counts 1")
	}
	return err
}

// checkCell refuses a row that lacks a level, or a value that it needs.
func (b *batch) checkCell(cells []cell, line int) {
	for _, c := range b.covariates {
		if level := strings.TrimSpace(view(cells[c].text)); level == "" {
			b.err = cellError{line, c, "is empty, and a cell needs a level in each mode"}
		} else if b.indices && !isDigits(wholeID(level)) {
			b.err = cellError{line, c, fmt.Sprintf("is %s, which is not an index: a whole number", quote(level))}
		}
	}
	for _, c := range b.numeric {
		if !b.allowMissing && !cells[c].isNumber && isMissing(view(cells[c].text)) {
			b.err = cellError{line, c, "has no value, which cannot be with --absent zero; fill it in, or remove the row"}
		}
	}
}

func isDigits(s string) bool {
	for i := range len(s) {
		if s[i]-'0' > 9 {
			return false
		}
	}
	return s != ""
}

func (c *cellList) add(b *batch) {
	first := len(c.values)
	for m, cells := range b.covariateCells {
		for _, level := range cells {
			c.levels[m] = append(c.levels[m], c.names[m].Place(norm.NFC.String(wholeID(level))))
		}
	}
	if c.values = append(c.values, b.values...); b.numeric == nil {
		c.values = append(c.values, slices.Repeat([]float32{1}, b.count)...)
	}
	for to, from := range map[*[]string][]string{&c.labels: b.labels, &c.times: b.times} {
		for i, text := range from {
			if int(c.levels[0][first+i]) == len(*to) {
				*to = append(*to, text)
			}
		}
	}
}

// compareLevels puts whole numbers first, by their size, and then other names.
func compareLevels(a, b string) int {
	switch x, y := isDigits(a), isDigits(b); {
	case x && y:
		p, q := strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
		return cmp.Or(len(p)-len(q), strings.Compare(p, q), strings.Compare(a, b))
	case x:
		return -1
	case y:
		return 1
	}
	return strings.Compare(a, b)
}

// settleModes returns the modes, and each name's place in its mode or -1. Slices
// keep the input's order unless they are numbered, and other levels are sorted.
func (c *cellList) settleModes() (modes []data.Mode, places [][]int32) {
	for m, names := range c.names {
		mode := data.Mode{Size: len(names.List), Levels: slices.Clone(names.List)}
		if m > 0 && c.like != nil {
			mode = c.like.Modes[m-1]
		} else if m > 0 || !slices.ContainsFunc(names.List, func(name string) bool { return !isDigits(name) }) {
			slices.SortFunc(mode.Levels, compareLevels)
		}
		known, own := positions(mode.Levels), dropAll(len(names.List))
		for i, name := range names.List {
			if place, ok := known[name]; ok {
				own[i] = place
			} else if n, end := scanIndex([]byte(name), 0); mode.Levels == nil && end == len(name) && n <= int64(mode.Size) {
				own[i] = int32(n - 1)
			}
		}
		modes, places = append(modes, mode), append(places, own)
	}
	return modes, places
}

// renumber gives each cell its settled levels, and drops those with a level that the model lacks.
func (c *cellList) renumber(places [][]int32) (dropped int) {
	kept := 0
	for i, value := range c.values {
		known := true
		for m, levels := range c.levels {
			place := places[m][levels[i]]
			levels[kept], known = uint32(place), known && place >= 0
		}
		if c.values[kept] = value; known {
			kept++
		}
	}
	for m := range c.levels {
		c.levels[m] = c.levels[m][:kept]
	}
	dropped, c.values = len(c.values)-kept, c.values[:kept]
	return dropped
}

func (l *loader) finishCells(absent data.Absent) (*data.Set, error) {
	c := l.cells
	if len(c.values) == 0 {
		return nil, errors.New("it has no rows")
	}
	modes, places := c.settleModes()
	for _, names := range c.names {
		l.noticeLookalikes(names.List, "levels")
		if at := slices.IndexFunc(names.List, func(name string) bool { return isAmong(name, totalNames) }); at >= 0 && c.like == nil {
			l.notice("%s is read as a level like any other; remove its rows if they sum up the rest", quote(names.List[at]))
		}
	}
	if dropped := c.renumber(places); len(c.values) == 0 {
		return nil, errors.New("none of its cells has only levels that the model knows")
	} else if dropped > 0 {
		l.notice("skipped the cells with a level that the model lacks, %d in all", dropped)
	}
	t := data.NewTensor("", make([]int, len(modes)-1)...)
	for m := range t.Modes {
		t.Modes[m].Size, t.Modes[m].Levels = modes[m+1].Size, modes[m+1].Levels
	}
	if names := c.wantedModes(); names != nil {
		if err := nameModes(&t, names); err != nil {
			return nil, err
		}
	}
	t.Value, t.Absent, t.Listed = c.value, cmp.Or(absent, data.AbsentMissing), true
	set, repeats, err := data.CellList{Tensor: t, Rows: modes[0].Size, Levels: c.levels, Values: c.values}.Set()
	if err != nil {
		return nil, err
	}
	if listed := len(set.Sparse.Values) + len(set.Blanks); absent == "" && float64(listed) < float64(set.Rows())*t.Cells() {
		return nil, fmt.Errorf("it lists %d cells of %s: say what the others are, with --absent zero (as for counts) or --absent missing (as for ratings)", listed, t.Shape(set.Rows()))
	}
	if repeats > 0 {
		l.notice("%s %s an earlier cell, which gets their %s", plain.Count(repeats, "row"), plain.Agree(repeats, "repeats", "repeat"), map[bool]string{true: "mean", false: "sum"}[set.Missing])
	}
	set.IDs = modes[0].Levels
	for to, from := range map[*[]string][]string{&set.Labels: c.labels, &set.Times: c.times} {
		if from != nil {
			*to = make([]string, set.Rows())
		}
		for i, text := range from {
			(*to)[places[0][i]] = text
		}
	}
	_, err = normaliseDates(set.Times, l.DateOrder, &set.Schema)
	return set, err
}
