package read

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// sampleRows is how many rows decide a table's layout and its columns' kinds.
const sampleRows = 1000

// table is what the start of a table shows.
type table struct {
	names []string
	// headerless is set where the names are only numbers from 1.
	headerless bool
	rows       []sampleRow
	// unit is what the source counts in, "line" or "row", and first is the
	// first of them that can be data.
	unit  string
	first int
	// header is the header as it was written, which may recur between tables
	// that were pasted together.
	header    []string
	separator byte
}

type sampleRow struct {
	cells []string
	line  int
}

func (r sampleRow) cell(c int) string {
	if c < len(r.cells) {
		return r.cells[c]
	}
	return ""
}

// extent counts the cells up to the last that has content.
func (r sampleRow) extent() int {
	n := len(r.cells)
	for n > 0 && strings.TrimSpace(r.cells[n-1]) == "" {
		n--
	}
	return n
}

func (r sampleRow) hasNumber() bool { return slices.ContainsFunc(r.cells, looksNumeric) }

// findTable locates the header and the data in the first rows of a sheet or of
// delimited text.
func (l *loader) findTable(rows []sampleRow, unit string) (*table, error) {
	rows = slices.DeleteFunc(rows, func(r sampleRow) bool { return r.extent() == 0 })
	if len(rows) == 0 {
		return nil, errors.New("it is empty")
	}
	titles := l.countTitles(rows)
	if l.Want == WantRankings {
		titles = rankingTitles(rows, titles)
		titles += l.orderTitles(rows[titles:])
	}
	top, body := rows[titles], rows[titles+1:]
	if titles > 0 {
		l.notice("skipped what stands above the table, which starts at %s %d", unit, top.line)
	}
	t := &table{rows: body, unit: unit, first: top.line + 1}
	width := len(top.cells)
	named, err := l.isHeader(top, body)
	if err != nil {
		return nil, fmt.Errorf("%s %d: %w", unit, top.line, err)
	}
	if !named {
		if l.Header == "" && l.edges == nil {
			l.notice("%s %d is read as data; pass --header yes if it names the columns", unit, top.line)
		}
		for _, row := range body {
			if l.Want == WantRankings { // whose orders differ in length
				width = max(width, len(row.cells))
			}
		}
		t.names, t.headerless, t.rows, t.first = numbersFromOne(width), true, rows[titles:], top.line
		return t, nil
	}
	if name := top.cells[0]; l.Header == "" && width == 1 && !kindOf(body, 0).numeric && !isAmong(name, textNames) && !l.isAskedFor(name) {
		l.notice("%s %d is read as the column's name; pass --header no if it is a document", unit, top.line)
	}
	if l.edges != nil && !l.edges.labels && !l.namesEnds(top) {
		l.notice("%s %d is read as the columns' names: %s", unit, top.line, listOf(top.cells, 4))
	}
	t.header = top.cells
	t.rows = slices.DeleteFunc(body, func(r sampleRow) bool { return slices.Equal(r.cells, top.cells) })
	for _, name := range top.cells {
		t.names = append(t.names, strings.Join(strings.Fields(name), " "))
	}
	t.names[0] = strings.TrimPrefix(t.names[0], "# ") // as NumPy writes a header
	if len(t.rows) > 0 && lacksRowNames(top, t.rows) {
		t.names = slices.Insert(t.names, 0, "")
	}
	return t, nil
}

// lacksRowNames recognises the header that R writes, one cell short of its rows.
func lacksRowNames(header sampleRow, body []sampleRow) bool {
	return body[0].extent() == len(header.cells)+1 && !slices.ContainsFunc(body, func(r sampleRow) bool { return len(r.cells) != len(header.cells)+1 })
}

// countTitles returns how many rows stand above the table.
func (l *loader) countTitles(rows []sampleRow) int {
	if l.edges != nil {
		return l.linkTitles(rows)
	}
	if l.cells != nil && l.cells.bare {
		return 0
	}
	extents := make([]int, len(rows))
	for i, row := range rows {
		extents[i] = row.extent()
	}
	width := slices.Sorted(slices.Values(extents))[len(extents)*3/4]
	top := rows[:min(len(rows)-1, 50)]
	for i, row := range top {
		next := rows[i+1]
		namesOne := slices.ContainsFunc(row.cells, func(name string) bool { return l.isAskedFor(name) || isUsualName(name) })
		switch {
		case strings.HasPrefix(row.cells[0], "#") && !namesOne && (extents[i] != width || !next.hasNumber() && width > 1):
		case namesOne || looksNumeric(row.cells[0]) && extents[i] > 1:
			return i
		case width == 1:
			// Only a later row that is surely the header shows this to be a title.
			return max(slices.IndexFunc(top[:min(len(top), 5)], func(r sampleRow) bool { return l.isAskedFor(r.cells[0]) || sameName(r.cells[0], "text") }),
				lastHeading(rows), i)
		case extents[i] == 1 && (width > 2 || len(row.cells) == 1 && !lacksRowNames(row, rows[i+1:]) || !next.hasNumber()):
		case extents[i] < width && (2*extents[i] <= width || !next.hasNumber()) && !lacksRowNames(row, rows[i+1:]) && (!row.hasNumber() || !next.hasNumber()):
		// A title as wide as the table is told by the names below it.
		case i < 3 && !row.hasNumber() && next.line > row.line+1 && !next.hasNumber() && i+2 < len(rows) && (rows[i+2].hasNumber() || l.namesAColumn(rows[i+1:i+2])):
		default:
			return i
		}
	}
	return len(top)
}

// lastHeading returns the last row of words above a single column of numbers.
func lastHeading(rows []sampleRow) int {
	first := slices.IndexFunc(rows, sampleRow.hasNumber)
	if first < 0 || first > 5 || numericShare(rows[first:]) < 0.9 {
		return 0
	}
	for first > 0 && isMissing(rows[first-1].cells[0]) {
		first--
	}
	return first - 1
}

// isHeader decides whether the first row of a table names its columns.
func (l *loader) isHeader(top sampleRow, body []sampleRow) (bool, error) {
	if l.Header != "" {
		return l.Header == "yes", nil
	}
	if l.edges != nil {
		return l.isLinkHeader(top, body), nil
	}
	if l.Want == WantRatings {
		return l.isRatingHeader(top, body)
	}
	if l.Want == WantRankings {
		if header, settled, err := l.isRankingHeader(top, body); settled {
			return header, err
		}
	}
	if l.Like != nil && len(l.Like.Columns) > 1 && !l.Like.Numbered && endsWith(top.cells, l.Like.Columns) &&
		(l.remembered().Header == "yes" || l.remembered().Header == "" && slices.ContainsFunc(l.Like.Columns, func(name string) bool { return !isDigits(name) })) {
		return true, nil
	}
	denied := l.remembered().Header == "no"
	var numbers []string // the cells of top that are numbers, above numbers
	var columns []int    // and their places
	var prose, recurs bool
	for c, name := range top.cells {
		kind := kindOf(body, c)
		switch {
		case isUsualName(name) || l.isAskedFor(name) && !looksNumeric(name):
			return true, nil
		case kind.numeric && looksNumeric(name), len(body) == 0 && looksNumeric(name):
			numbers, columns = append(numbers, name), append(columns, c)
		case kind.filled > 0 && !isMissing(name) && (kind.numeric || kind.bytes < 36 && headsDigits(name, body, c)):
			return true, nil
		case name != "":
			prose = prose || isSentence(name)
			stem := strings.TrimRight(name, "0123456789") // doc1 is no name for doc2 and doc3
			recurs = recurs || slices.ContainsFunc(body, func(r sampleRow) bool {
				return (r.cell(c) == name || stem != name && strings.TrimRight(r.cell(c), "0123456789") == stem) && !slices.Equal(r.cells, top.cells)
			})
		}
	}
	if numbers == nil || denied {
		return !prose && !recurs && !denied, nil
	}
	if !recurs && !isSeries(numbers) && l.Want != WantRankings && l.cells == nil {
		return isScale(top, body, columns)
	}
	if recurs || !isSeries(numbers) || slices.ContainsFunc(body[:min(len(body), 3)], func(r sampleRow) bool { return len(numbers) > 3 && isSeries(r.cells[min(1, len(r.cells)):]) }) {
		return false, nil
	}
	// pandas numbers its columns from 0, and others head them with years.
	first, _ := strconv.Atoi(numbers[0])
	wholeBelow := len(body) == 0 || !strings.ContainsAny(strings.Join(body[0].cells, ""), ".,")
	switch {
	case top.cells[0] == "" || (first == 0 || first > 1000) && (len(numbers) > 3 || !wholeBelow):
		return true, nil
	case first == 0 || len(numbers) > 3:
		return false, errNumericHeader
	case l.Want == WantRankings || l.cells != nil:
		return false, nil
	}
	return isScale(top, body, columns)
}

// headsDigits reports whether a cell without digits stands above nothing but
// cells that start with one, as dates do.
func headsDigits(name string, body []sampleRow, c int) bool {
	return len(body) > 1 && !strings.ContainsFunc(name, unicode.IsDigit) && !slices.ContainsFunc(body, func(r sampleRow) bool {
		return r.cell(c) == "" || r.cell(c)[0]-'0' > 9
	})
}

func endsWith(cells, names []string) bool {
	return slices.Equal(cells[max(len(cells)-len(names), 0):], names)
}

// isSentence reports whether a cell is too long for a name, and is not a
// survey's question.
func isSentence(cell string) bool {
	unspaced := 0
	for _, r := range cell {
		if unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Thai) {
			unspaced++
		}
	}
	last, _ := utf8.DecodeLastRuneInString(cell)
	return len(strings.Fields(cell))+unspaced/3 >= 6 && !strings.ContainsRune("?:？：", last)
}

// isSeries reports whether cells are two or more whole numbers that rise evenly.
func isSeries(cells []string) bool {
	var last, step int
	for i, s := range cells {
		n, err := strconv.Atoi(s)
		if i == 1 {
			step = n - last
		}
		if err != nil || i > 0 && (step <= 0 || n-last != step) {
			return false
		}
		last = n
	}
	return len(cells) > 2 || len(cells) == 2 && step == 1
}

// columnKind is what a column's sample holds.
type columnKind struct {
	// numeric is set where most of the cells with a value are numbers, so that
	// a stray word is reported and does not cost the column.
	numeric bool
	// filled counts the cells with a value, and words and bytes are their means.
	filled       int
	words, bytes float64
}

func kindOf(rows []sampleRow, c int) (kind columnKind) {
	numbers := 0
	for _, row := range rows {
		switch s := row.cell(c); {
		case looksNumeric(s):
			kind.filled++
			numbers++
		case !isMissing(s):
			kind.filled++
			kind.bytes += float64(len(s))
			kind.words += float64(1 + strings.Count(strings.TrimSpace(s), " "))
			if s[len(s)/2] >= 0x80 && len(s) >= 18 {
				kind.words += 2 // perhaps a script without spaces
			}
		}
	}
	kind.numeric = 2*numbers > kind.filled || kind.filled == 0
	kind.words, kind.bytes = kind.words/float64(max(kind.filled, 1)), kind.bytes/float64(max(kind.filled, 1))
	return kind
}
