package read

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/gpufit/gpufit/data"
)

const (
	// listMark joins the strings of a JSON or Parquet list that is an order.
	listMark = '\x1f'
	// bracketed is the joiner of a list that is written out in a cell, as pandas saves one.
	bracketed = "[]"
	// tiedBit marks a cell of writtenOrders that shares the place of the one before it.
	tiedBit = 1 << 31
)

var (
	quotedItem = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`)
	bareNumber = regexp.MustCompile(`^[\d\s]*$`)
)

// betweenStrings returns what joins the strings of a list that holds no labels.
func (l *loader) betweenStrings() byte {
	if l.Want == WantRankings {
		return listMark
	}
	return ' '
}

// joinerOf returns what stands between the items where one column holds whole orders.
func (p *plan) joinerOf(columns []int) string {
	if len(columns) != 1 {
		return ""
	}
	some := func(test func(cell string) bool) bool {
		return slices.ContainsFunc(p.rows, func(r sampleRow) bool { return test(strings.TrimSpace(r.cell(columns[0]))) })
	}
	if some(isBracketed) && !some(func(cell string) bool { return !isBracketed(cell) && !isMissing(cell) || strings.Contains(cell, "] >") }) {
		return bracketed
	}
	for _, joiner := range []string{string(listMark), "->", "→", ">", ";", "|", ","} {
		if some(func(cell string) bool { return strings.Contains(cell, joiner) }) {
			return joiner
		}
	}
	return ""
}

// holdsOrder reports whether a row has a whole order, as those below it do, and is so no
// header. A question may list the items too, but does not start with one, or join them by >.
func holdsOrder(top sampleRow, body []sampleRow) bool {
	split := func(cell string) []string {
		items := strings.FieldsFunc(cell, func(r rune) bool { return strings.ContainsRune(">→=;|,", r) })
		for i, item := range items {
			items[i] = strings.ToLower(strings.Trim(item, ` -[]()'"`))
		}
		return items
	}
	for c, cell := range top.cells {
		own := split(cell)
		if !strings.ContainsAny(cell, ">→") {
			own = own[:min(len(own), 1)]
		}
		for _, row := range body[:min(len(body), 50)] {
			below := row.cell(c)
			if items := split(below); len(items) > 1 && !looksNumeric(below) && slices.ContainsFunc(own, func(item string) bool { return item != "" && slices.Contains(items, item) }) {
				return true
			}
		}
	}
	return false
}

func isBracketed(cell string) bool {
	return len(cell) > 1 && (cell[0] == '[' && cell[len(cell)-1] == ']' || cell[0] == '(' && cell[len(cell)-1] == ')')
}

// areLists reports whether each line below the first is one list in square brackets.
func areLists(lines []sampleRow) bool {
	return len(lines) > 1 && !slices.ContainsFunc(lines[1:], func(r sampleRow) bool {
		return !isBracketed(r.cells[0]) || strings.LastIndexByte(r.cells[0], '[') != 0
	})
}

// itemsWithin returns the items of a list such as ['eel', 'tuna'], [eel, tuna] or [3 1 2].
func itemsWithin(cell string) []string {
	if cell = strings.TrimSpace(cell); isBracketed(cell) {
		cell = strings.TrimSpace(cell[1 : len(cell)-1])
	}
	if bareNumber.MatchString(cell) {
		return strings.Fields(cell)
	}
	if cell[0] != '\'' && cell[0] != '"' {
		return strings.Split(cell, ",")
	}
	items := quotedItem.FindAllString(cell, -1)
	for i, item := range items {
		items[i] = strings.ReplaceAll(item[1:len(item)-1], `\'`, "'")
		if plain, err := strconv.Unquote(`"` + items[i] + `"`); err == nil {
			items[i] = plain
		}
	}
	return items
}

// writtenOrders are a batch's orders. Their cells are numbered by spelling as the
// batches are parsed, in parallel, so that few are left to look up in turn.
type writtenOrders struct {
	spellings data.Names
	// Row r has the cells before ends[r].
	cells []uint32
	ends  []int
}

func (w *writtenOrders) add(cells []cell, columns []int, joiner string) {
	switch joiner {
	case "":
		for _, c := range columns {
			w.put(view(cells[c].text), 0)
		}
	case bracketed:
		for _, name := range itemsWithin(view(cells[columns[0]].text)) {
			w.put(name, 0)
		}
	case ">":
		for place := range strings.SplitSeq(view(cells[columns[0]].text), joiner) {
			tied := uint32(0)
			for name := range strings.SplitSeq(strings.ReplaceAll(place, " ~ ", "="), "=") {
				w.put(name, tied)
				tied = tiedBit
			}
		}
	default:
		for name := range strings.SplitSeq(view(cells[columns[0]].text), joiner) {
			w.put(name, 0)
		}
	}
	w.ends = append(w.ends, len(w.cells))
}

func (w *writtenOrders) put(name string, tied uint32) {
	w.cells = append(w.cells, w.spellings.Place(name)|tied)
}

// addOrders adds the first rows of a batch of orders.
func (r *rankingList) addOrders(w *writtenOrders, rows int) {
	items := make([]int, len(w.spellings.List))
	for i, name := range w.spellings.List {
		if items[i], name = -1, strings.TrimSpace(name); !isMissing(name) {
			items[i] = int(r.items.Place(wholeID(name)))
		}
	}
	if room := len(w.cells); cap(r.entries)-len(r.entries) < room {
		r.entries = slices.Grow(r.entries, max(room, len(r.entries)))
	}
	r.written = true
	from := 0
	for _, to := range w.ends[:rows] {
		start, place, last := len(r.entries), 0, -1
		for at, spelling := range w.cells[from:to] {
			if spelling&tiedBit == 0 {
				place = at
			}
			if item := items[spelling&^tiedBit]; item >= 0 {
				r.entries, last = append(r.entries, newPlacing(uint32(item), float32(place))), at
			}
		}
		if r.endRow(); len(r.entries)-start <= last {
			r.gaps++
		}
		from = to
	}
}

// tidyName removes the differences between spellings that cannot be seen.
func tidyName(name string) string { return strings.Join(strings.Fields(norm.NFC.String(name)), " ") }

// joinSpellings makes one item of names that look the same. So it does of names in
// written orders that differ in letter case, unless a row has both, as a row of ids may.
func (l *loader) joinSpellings() {
	r := &l.rankings
	r.rename(tidyName)
	var known []string
	if l.Like != nil {
		known = l.Like.Columns
	}
	exact, usual := positions(known), map[string]string{}
	fold := func(name string) string { return strings.ToLower(strings.TrimSuffix(norm.NFKC.String(name), ".")) }
	for _, name := range slices.Backward(slices.Concat(known, r.items.List)) {
		usual[fold(name)] = name
	}
	joined := func(name string) string {
		if _, ok := exact[name]; ok {
			return name
		}
		return usual[fold(name)]
	}
	odd := slices.IndexFunc(r.items.List, func(name string) bool { return joined(name) != name })
	if odd < 0 {
		return
	}
	first, second := quote(joined(r.items.List[odd])), quote(r.items.List[odd])
	if !r.written || r.repeats(joined) {
		l.notice("%s and %s are counted as two items; spell them alike if they are one", first, second)
		return
	}
	l.notice("names that differ only in case, such as %s and %s, are counted as one item", first, second)
	r.rename(joined)
}

// renamed returns the items under new names, and each old one's place among those.
func (r *rankingList) renamed(name func(string) string) (items data.Names, places []uint32) {
	for _, old := range r.items.List {
		places = append(places, items.Place(name(old)))
	}
	return items, places
}

func (r *rankingList) rename(name func(string) string) {
	items, places := r.renamed(name)
	for i := 0; i < len(r.entries) && len(items.List) < len(places); i++ {
		r.entries[i] = r.entries[i].withItem(places[r.entries[i].item()])
	}
	r.items = items
}

// repeats reports whether new names would give some row an item twice.
func (r *rankingList) repeats(name func(string) string) bool {
	items, places := r.renamed(name)
	seenIn := make([]int, len(items.List))
	for row := range r.ends {
		for _, e := range r.row(row) {
			item := places[e.item()]
			if seenIn[item] == row+1 {
				return true
			}
			seenIn[item] = row + 1
		}
	}
	return false
}
