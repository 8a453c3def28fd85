package read

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// noSeparator is the separator of a table with one column.
const noSeparator = '\n'

// maxCells bounds the width of a table.
const maxCells = 1 << 22

var errWide = fmt.Errorf("the row has more than the limit of %d cells", maxCells)

// checkWidth refuses a first row that is too wide to be split, and would so pass for one cell.
func checkWidth(sample block) error {
	if bytes.IndexByte(sample.data, '\n') < maxCells {
		return nil
	}
	for _, separator := range []byte("\t;,|") {
		d := dialect{separator: separator}
		if err := d.split(block{bytes.Clone(sample.data), sample.line}, func([]cell, int) bool { return false }); errors.Is(err, errWide) {
			return err
		}
	}
	return nil
}

// dialect is how delimited text is split into cells. A space as the separator
// stands for any run of spaces and tabs. A cell may be quoted, with its own
// quotes doubled. Where tabs separate, as in files that never quote, a quote
// that does not enclose a whole cell is an ordinary character.
type dialect struct {
	// comments says that # ends a line of spaced cells.
	comments  bool
	separator byte
	// unquoting is set where the writer leaves quotes as they are, so that two
	// of them do not make one cell of all the rows between.
	unquoting bool
	// numbers marks the columns to parse while splitting, with this decimal mark.
	numbers []bool
	point   byte
}

func (l *loader) readCSV(in *stream) (*part, error)    { return l.readDelimited(in, CSV) }
func (l *loader) readTSV(in *stream) (*part, error)    { return l.readDelimited(in, TSV) }
func (l *loader) readSpaced(in *stream) (*part, error) { return l.readDelimited(in, Spaced) }

func (l *loader) readDelimited(in *stream, format Format) (*part, error) {
	sample, err := in.sample(wholeLines)
	if err != nil {
		return nil, err
	}
	if err := checkWidth(sample); err != nil {
		return nil, err
	}
	d := &dialect{separator: ' ', comments: l.cells != nil && l.cells.bare}
	switch {
	case l.Want == WantRatings && doubleColons.Match(sample.data):
		d.separator = ':'
	case format == TSV && (bytes.IndexByte(sample.data, '\t') >= 0 || l.Format == TSV):
		d.separator = '\t'
	case format != Spaced:
		d, _ = l.chooseDialect(sample, true)
	}
	if sample, err = in.sample(d.wholeRecords); err != nil {
		return nil, err
	}
	d.unquoting = d.separator == '\t' && d.hasBareQuote(sample.data)
	t, err := l.findTable(d.sampleRows(sample), "line")
	var p *plan
	if err == nil {
		t.separator = d.separator
		p, err = l.makePlan(t, format)
	}
	if err != nil {
		// A fault in the quoting explains more than what it led to.
		if fault := d.split(sample, func([]cell, int) bool { return true }); fault != nil {
			return nil, fault
		}
		return nil, err
	}
	if p.style.point != d.separator {
		d.numbers, d.point = p.onlyNumbers(), p.style.point
	}
	sink := l.newSink(p)
	return sink.finish(eachBlock(l, in, d.wholeRecords, func(b block) (*batch, error) { return d.parse(b, p), nil }, sink.use))
}

func (d *dialect) parse(b block, p *plan) *batch {
	width := len(p.names)
	needed := width
	for slices.Contains(p.vacant, needed-1) {
		needed--
	}
	if p.cells == cellOrders { // An order may stop short.
		needed = 0
	}
	out := p.newBatch(min(bytes.Count(b.data, newline), len(b.data)/width))
	err := d.split(b, func(cells []cell, line int) bool {
		bare := len(cells) == 1 && cells[0].text == nil
		switch {
		case line < p.first || bare && width > 1:
			return true
		case width == 1 && len(cells) == 1 && !bare && len(cells[0].text) == 0:
			out.add(cells, line) // "" is a blank that was meant
			return out.err == nil
		case len(cells) == width:
		case len(cells) < needed && !sameCells(cells, p.header) && hasContent(cells), len(cells) > width && hasContent(cells[width:]):
			out.err = lineError(line, "the row has %d cells, but the table has %d columns", len(cells), width)
			return false
		default:
			cells = append(cells, make([]cell, max(width-len(cells), 0))...)[:width]
		}
		out.addWritten(cells, line)
		return out.err == nil
	})
	if out.err == nil {
		out.err = err
	}
	return out
}

func hasContent(cells []cell) bool {
	return slices.ContainsFunc(cells, func(c cell) bool { return c.isNumber || len(bytes.TrimSpace(c.text)) > 0 })
}

func sameCells(cells []cell, names []string) bool {
	return slices.EqualFunc(cells, names, func(c cell, name string) bool { return string(bytes.TrimPrefix(c.text, []byte("\ufeff"))) == name })
}

// split calls visit with each record of a block and its line, until it returns
// false. An unquoted, empty cell has nil text. Quotes are undone in place.
func (d *dialect) split(b block, visit func(cells []cell, line int) bool) error {
	var cells []cell
	text, line := b.data, b.line
	for i := 0; i < len(text); line++ {
		first := line
		cells = cells[:0]
		for more := true; more; {
			if len(cells) == maxCells {
				return lineError(first, "%w", errWide)
			}
			if d.separator == ' ' {
				if i = skipBlanks(text, i); text[i] == '#' && d.comments {
					i += bytes.IndexByte(text[i:], '\n')
					if len(cells) > 0 {
						i++
						break
					}
				} else if text[i] == '#' && len(cells) == 0 && text[i+1] == ' ' {
					i = skipBlanks(text, i+1)
				}
			}
			if c := len(cells); c < len(d.numbers) && d.numbers[c] {
				if v, end := scanNumber(text, i, d.point); end > i && (text[end] == d.separator || text[end] == '\n') {
					cells = append(cells, cell{text[i:end], v, true})
					i, more = d.after(text, end)
					continue
				}
			}
			content, end, lines := d.nextCell(text, i)
			if end < 0 {
				return lineError(line, "the quote that opens %s does not close at the end of a cell: the file is truncated, or a quote inside it is not doubled", quoteLine(text, i))
			}
			cells, line = append(cells, cell{text: content}), line+lines
			i, more = d.after(text, end)
		}
		if !visit(cells, first) {
			break
		}
	}
	return nil
}

// after steps over the end of a cell, and reports whether its record goes on.
func (d *dialect) after(text []byte, end int) (next int, more bool) {
	if d.separator == ' ' {
		if end = skipBlanks(text, end); text[end] != '\n' {
			return end, true
		}
	}
	return end + 1, text[end] != '\n'
}

// nextCell returns the cell at text[i:], the position of the separator or line
// feed that ends it, and the line feeds within it. end is -1 for bad quoting.
func (d *dialect) nextCell(text []byte, i int) (content []byte, end, lines int) {
	open := i
	for text[open] == ' ' {
		open++
	}
	if text[open] == '"' {
		if closing, end := d.closeQuote(text, open); end >= 0 {
			content = text[open+1 : closing]
			if lines = bytes.Count(content, newline); lines == 0 || !d.unquoting {
				return undouble(content), end, lines
			}
		} else if d.separator != '\t' && d.separator != noSeparator {
			return nil, -1, 0
		}
	}
	end = d.endOfPlain(text, i)
	if content = text[i:end]; text[end] == '\n' {
		content = bytes.TrimRight(content, "\r")
	}
	if len(content) == 0 {
		content = nil
	}
	return content, end, 0
}

// hasBareQuote reports whether whole records have a quote within an unquoted
// cell, which no writer that quotes would leave.
func (d *dialect) hasBareQuote(records []byte) bool {
	text := bytes.Clone(records)
	for i := 0; i < len(text); {
		quoted := bytes.TrimLeft(text[i:], " ")[0] == '"'
		content, end, _ := d.nextCell(text, i)
		if !quoted && bytes.IndexByte(content, '"') >= 0 {
			return true
		}
		i = end + 1
	}
	return false
}

// endOfPlain returns the end of the unquoted cell at text[i:].
func (d *dialect) endOfPlain(text []byte, i int) int {
	for limit := i + 32; i < limit || d.separator == ' '; i++ {
		if c := text[i]; c == d.separator || c == '\n' || c == '\t' && d.separator == ' ' {
			return i
		}
	}
	for ; ; i += 512 { // in stretches, since either byte may be far off
		stretch := text[i:min(i+512, len(text))]
		n := bytes.IndexByte(stretch, d.separator)
		if n >= 0 {
			stretch = stretch[:n]
		}
		if feed := bytes.IndexByte(stretch, '\n'); feed >= 0 {
			return i + feed
		} else if n >= 0 {
			return i + n
		}
	}
}

// closeQuote returns the quote that closes the one at text[open], and the end
// of the cell. end is -1 if the cell goes on after it, and closing too if the
// text runs out first.
func (d *dialect) closeQuote(text []byte, open int) (closing, end int) {
	for closing = open + 1; ; closing += 2 {
		n := bytes.IndexByte(text[closing:], '"')
		if closing += n; n < 0 || closing+1 >= len(text) {
			return -1, -1
		}
		if text[closing+1] != '"' {
			break
		}
	}
	for end = closing + 1; end < len(text); end++ {
		if c := text[end]; c == d.separator || c == '\n' || c == '\t' && d.separator == ' ' {
			return closing, end
		} else if c != ' ' && c != '\r' {
			return closing, -1
		}
	}
	return -1, -1
}

// undouble halves each pair of quotes in place.
func undouble(content []byte) []byte {
	out := content[:0]
	for {
		n := bytes.IndexByte(content, '"')
		if n < 0 && len(out) == 0 {
			return content
		} else if n < 0 {
			return append(out, content...)
		}
		out, content = append(out, content[:n+1]...), content[n+2:]
	}
}

// wholeRecords returns the length of the complete records in text, looking only
// at its quotes.
func (d *dialect) wholeRecords(text []byte) (whole int) {
	if d.unquoting {
		return wholeLines(text)
	}
	for i := 0; ; {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			n = len(text) - i
		}
		if lines := wholeLines(text[i : i+n]); lines > 0 {
			whole = i + lines
		}
		open := i + n
		if open == len(text) {
			return whole
		}
		if i = open + 1; !d.startsCell(text, open) {
			continue
		}
		if closing, end := d.closeQuote(text, open); closing < 0 {
			return whole
		} else if end >= 0 {
			i = end
		}
	}
}

func (d *dialect) startsCell(text []byte, i int) bool {
	if d.separator == ' ' {
		return i == 0 || strings.IndexByte(" \t\r\n", text[i-1]) >= 0
	}
	for i > 0 && text[i-1] == ' ' {
		i--
	}
	return i == 0 || text[i-1] == d.separator || text[i-1] == '\n'
}

// sampleRows splits the first records of a sample, up to any fault.
func (d *dialect) sampleRows(sample block) (rows []sampleRow) {
	cells := 0
	_ = d.split(block{bytes.Clone(sample.data), sample.line}, func(record []cell, line int) bool {
		row := sampleRow{make([]string, len(record)), line}
		for c := range record {
			row.cells[c] = view(bytes.TrimSpace(record[c].text)) // the clone never changes again
		}
		rows, cells = append(rows, row), cells+len(record)
		return len(rows) < sampleRows && (len(rows) < 60 || cells < 20*sampleRows)
	})
	return rows
}

// chooseDialect finds the separator that gives the most rows the same number of
// cells, and the share of the rows that have that number.
func (l *loader) chooseDialect(sample block, trySpaces bool) (best *dialect, agreement float64) {
	best = &dialect{separator: noSeparator}
	single := slices.DeleteFunc(best.sampleRows(sample), func(r sampleRow) bool { return r.extent() == 0 })
	if len(single) > 0 && (l.isOneColumn(single) || l.Want == WantRankings && areLists(single)) {
		return best, 1
	}
	covered := 0
	for _, separator := range []byte{'\t', ';', ',', '|'} {
		if bytes.IndexByte(sample.data, separator) < 0 {
			continue
		}
		d, counts, rows, lines := &dialect{separator: separator}, map[int]int{}, 0, 0
		for _, row := range d.sampleRows(sample) {
			if lines = row.line; row.extent() > 0 && !strings.HasPrefix(row.cells[0], "#") {
				counts[len(row.cells)]++
				rows++
			}
		}
		most := 0
		for width, n := range counts {
			if width > 1 {
				most = max(most, n)
			}
		}
		if l.Want == WantRankings && most > 0 && most*3 < rows { // Orders differ in length.
			most = (rows - counts[1]) * 2 / 3
		}
		// A wrong separator may stop early at a quote, with all its few rows alike.
		share := float64(most) / float64(max(rows, 1))
		if share >= 0.3 && (share > agreement && 2*lines >= covered || lines > 2*covered && most > 2 && share > 0.9) {
			best, agreement, covered = d, share, lines
		}
	}
	if spaced := (&dialect{separator: ' '}); trySpaces && agreement == 0 && numericShare(single) < 0.5 && numericShare(spaced.sampleRows(sample)) >= 0.6 {
		return spaced, 1
	}
	return best, agreement
}

// isOneColumn recognises a single column whose unquoted cells have commas: text
// under its name, or numbers with decimal commas.
func (l *loader) isOneColumn(lines []sampleRow) bool {
	name := lines[0].cells[0]
	if strings.ContainsAny(name, ",;\t|") {
		return l.Decimal == "," && numericShare(lines) == 1
	}
	for _, line := range lines[1:min(len(lines), 3)] {
		if cells := strings.FieldsFunc(line.cells[0], func(r rune) bool { return strings.ContainsRune(",;\t|\"", r) }); len(cells) > 1 && isUsualName(cells[0]) {
			return false // the name was a title
		}
	}
	return len(lines) > 1 && numericShare(lines) == 1 && !strings.Contains(lines[1].cells[0], " ") || l.isAskedFor(name) || isAmong(name, textNames)
}
