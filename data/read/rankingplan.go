package read

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/data"
)

// The values of Options.Cells.
const (
	cellRanks  = "ranks"
	cellOrders = "orders"
	cellScores = "scores"
)

const (
	sayRanks  = "--cells ranks (a column for each item, and 1 is best)"
	sayOrders = "--cells orders (a column for each place, holding an item)"
	sayScores = "--cells scores (a column for each item, and the highest is best)"
	sayLong   = "if each row is one user's rank or score of one item, name those columns with --user, --item and --value"
)

var errBareNumbers = errors.New("its numbers could be ranks, items or scores; pass " + sayRanks + ", " + sayOrders + " or " + sayScores)

// validateRankings refuses the options that would otherwise be ignored.
func (o *Options) validateRankings() error {
	switch {
	case !slices.Contains([]string{"", cellRanks, cellOrders, cellScores}, o.Cells):
		return fmt.Errorf("--cells is ranks, orders or scores, not %q", o.Cells)
	case !slices.Contains([]string{"", "random", "cut"}, o.Ties):
		return fmt.Errorf("--ties is random or cut, not %q", o.Ties)
	case o.Places < 0 || o.MaxItems < 0:
		return errors.New("--places and --max-items must be above 0")
	}
	return nil
}

// checkRankingOptions refuses the options that do not go with what is wanted.
func (o *Options) checkRankingOptions() error {
	switch {
	case o.Want != WantRankings && (o.Cells+o.Ties != "" || o.Places+o.MaxItems != 0):
		return errors.New("--cells, --ties, --places and --max-items are for a model of rankings: mallows")
	case o.Want == WantRankings && (o.Text+o.Vocab != "" || o.Transpose || o.tokenises() || o.MinDF+o.MaxDF+float64(o.MaxVocab) != 0):
		return errors.New("rankings take neither --text, --vocab, --transpose nor the flags for words; --columns names their columns, and --max-items keeps the commonest items")
	}
	return nil
}

// rankingFormat returns the format to read rankings in.
func (l *loader) rankingFormat(in *stream, format Format) (Format, error) {
	switch {
	case format == PrefLib || format == NPY || format.isTable():
		return format, nil
	case format == Lines:
		return l.ratingFormat(in, format)
	}
	return "", fmt.Errorf("it was read as --format %s, but %w", format, errNotRankings)
}

var errNotRankings = errors.New("rankings must be a table, a NumPy array or a PrefLib file")

var (
	ordinalWords = []string{"first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth", "eleventh", "twelfth"}
	ordinalName  = regexp.MustCompile(`(?i)^(?:(\d+)(?:st|nd|rd|th)|(` + strings.Join(ordinalWords, "|") + `))(?:[ _.-]*(?:choice|place|pref|preference|pick|rank))?$`)
	numberedName = regexp.MustCompile(`^(.*?)(\d+)(\D*)$`)
	placeStem    = regexp.MustCompile(`(?i)rank|place|choice|pos|pref|top|pick|order`)
	scoreWord    = regexp.MustCompile(`(?i)point|pts|score|rate|rating|stars|votes|borda`)
)

// numberIn returns the number in a name such as "choice_2" or "2nd", and the
// rest of the name, which for an ordinal is ordinalStem.
func numberIn(name string) (number int, stem string, ok bool) {
	if m := ordinalName.FindStringSubmatch(name); m != nil {
		number, _ = strconv.Atoi(m[1])
		return cmp.Or(number, slices.Index(ordinalWords, strings.ToLower(m[2]))+1), ordinalStem, true
	}
	if m := numberedName.FindStringSubmatch(name); m != nil {
		number, err := strconv.Atoi(m[2])
		return number, strings.ToLower(m[1] + "#" + m[3]), err == nil
	}
	return 0, "", false
}

const ordinalStem = "ordinal place"

// numberedColumns returns the largest family among some columns whose names
// differ only by a number, in the order of those numbers. One that speaks of places wins.
func numberedColumns(names []string, among []int) (columns []int, stem string) {
	families, numbers := map[string][]int{}, map[int]int{}
	worth := func(stem string) int {
		if len(families[stem]) > 1 && placeStem.MatchString(stem) {
			return len(families[stem]) + len(names)
		}
		return len(families[stem])
	}
	for _, c := range among {
		if number, own, ok := numberIn(names[c]); ok {
			if families[own], numbers[c] = append(families[own], c), number; worth(own) > worth(stem) {
				stem = own
			}
		}
	}
	if columns = families[stem]; len(columns) < 2 {
		return nil, ""
	}
	slices.SortStableFunc(columns, func(a, b int) int { return cmp.Compare(numbers[a], numbers[b]) })
	return columns, stem
}

// recursBelow reports whether a row has a word that other rows have too, as an
// order has and neither a title nor a header.
func recursBelow(top sampleRow, body []sampleRow) bool {
	words := map[string]bool{}
	for _, cell := range top.cells {
		words[cell] = !isMissing(cell) && !looksNumeric(cell) && !isUsualName(cell)
	}
	return slices.ContainsFunc(body, func(r sampleRow) bool {
		return !slices.Equal(r.cells, top.cells) && slices.ContainsFunc(r.cells, func(cell string) bool { return words[cell] })
	})
}

// rankingTitles lowers a count of titles so that no short ranking is among them.
func rankingTitles(rows []sampleRow, titles int) int {
	for i, row := range rows[:titles] {
		if !slices.ContainsFunc(row.cells, func(cell string) bool { return !isMissing(cell) && !looksNumeric(cell) }) || recursBelow(row, rows[titles+1:]) {
			return i
		}
	}
	return titles
}

// orderTitles counts the titles above the header of a single column of whole orders.
// A line that names no item could still be a ranking of one, so a blank line or the
// header's name must show that the table starts lower.
func (l *loader) orderTitles(rows []sampleRow) int {
	const most = 5
	for i, row := range rows[:min(len(rows), most+2)] {
		if row.extent() > 1 || l.Header == "no" {
			break
		}
		if !strings.ContainsAny(row.cells[0], ">→") && !isBracketed(row.cells[0]) && !holdsOrder(row, rows[i+1:]) {
			continue
		}
		if i < 2 {
			break
		}
		name := rows[i-1].cells[0]
		if row.line-rows[0].line > i || l.isAskedFor(name) || isAmong(name, rankNames) || sameName(name, "order") {
			return i - 1
		}
		break
	}
	return 0
}

// isRankingHeader settles what isHeader would get wrong about rankings.
func (l *loader) isRankingHeader(top sampleRow, body []sampleRow) (header, settled bool, err error) {
	switch series := isSeries(top.cells[:top.extent()]); {
	case series && l.remembered().Header != "":
		return l.remembered().Header == "yes", true, nil
	case series && len(body) > 0 && numericShare(append([]sampleRow{top}, body...)) == 0:
		return true, true, nil
	case series:
		return false, true, errors.New("these numbers could be a ranking or the columns' names; pass --header yes or --header no")
	case slices.ContainsFunc(top.cells, func(name string) bool { return isUsualName(name) || ordinalName.MatchString(name) }):
		return true, true, nil
	case holdsOrder(top, body):
		return false, true, nil
	case numericShare(body) < 0.25 && recursBelow(top, body):
		// A column may name each row's favourite among the other columns, but those then hold numbers.
		return slices.ContainsFunc(body, sampleRow.hasNumber) && !top.hasNumber(), true, nil
	case len(top.cells) == 1 && isSentence(top.cells[0]) && !strings.ContainsAny(top.cells[0], ">→;|,"): // a survey's question
		return true, true, nil
	}
	return false, false, nil
}

// likeRankings returns how the model's rankings, or else those of the first input, were read.
func (l *loader) likeRankings() data.RankingForm {
	if l.Like != nil && l.Like.Rankings != nil {
		return *l.Like.Rankings
	}
	return l.rankings.form
}

// planRankings is the rest of makePlan, for rankings.
func (l *loader) planRankings(p *plan) (_ *plan, err error) {
	if long := l.longColumns(p); long != nil {
		return l.planLongRankings(p, *long)
	}
	p.model, p.vacant = l.Like, nil
	excluded, err := findColumns(p.names, l.Exclude, "--exclude")
	if err := cmp.Or(err, l.namedRoles(p)); err != nil {
		return nil, err
	}
	columns, err := findColumns(p.names, l.Columns, "--columns")
	if err != nil {
		return nil, err
	}
	named := columns != nil
	for _, c := range slices.Concat(excluded, columns) {
		p.spare[c] = false
	}
	p.usualRoles()
	p.takeNamesAsIDs()
	for c, spare := range p.spare {
		if spare && !named {
			columns = append(columns, c)
		}
	}
	columns = slices.DeleteFunc(columns, func(c int) bool { return slices.Contains(excluded, c) })
	if p.cells, columns, err = l.findRankings(p, columns, named); err != nil {
		return nil, err
	}
	if p.cells == cellOrders {
		p.text, p.joiner = columns, p.joinerOf(columns)
	} else {
		p.numeric, p.allowMissing = columns, true
	}
	if len(columns) < 2 && p.joiner == "" && l.Like == nil {
		return nil, fmt.Errorf("rankings need two or more columns, of items or of places, and its columns are %s; one column serves if it holds whole orders, such as eel > tuna; %s", listOf(p.names, 20), sayLong)
	}
	if l.rankings.form.Cells == "" && !l.rankings.guessed { // A guess is made afresh for each input.
		l.rankings.form.Cells, l.rankings.form.PlaceColumns = p.cells, p.namesOf(p.text)
	}
	numbers := slices.Clone(p.numeric)
	if c := p.role[roleWeight]; c >= 0 {
		numbers = append(numbers, c)
	}
	if p.style, err = l.chooseStyle(p.table, numbers); err == nil {
		l.announce(p)
	}
	return p, err
}

// takeNamesAsIDs makes ids of a first column whose words all differ and are no items.
func (p *plan) takeNamesAsIDs() {
	if p.role[roleID] >= 0 || !p.spare[0] || p.kinds[0].numeric || len(p.rows) < 3 || len(p.names) < 2 || p.distinct(0) < len(p.rows) {
		return
	}
	if _, _, numbered := numberIn(p.names[0]); numbered && !p.headerless {
		return
	}
	others, repeats := map[string]bool{}, 0
	for _, row := range p.rows {
		for _, cell := range row.cells[min(1, len(row.cells)):] {
			if others[cell] && !isMissing(cell) {
				repeats++
			}
			others[cell] = true
		}
	}
	if repeats >= len(p.rows) && !slices.ContainsFunc(p.rows, func(r sampleRow) bool { return others[r.cell(0)] }) {
		p.role[roleID], p.spare[0] = 0, false
	}
}

// findRankings decides what a table's cells hold, and which of some columns hold
// it. Columns that the user named are all kept, in their order.
func (l *loader) findRankings(p *plan, columns []int, named bool) (cells string, _ []int, err error) {
	like, cells := l.likeRankings(), l.Cells
	if known, err := findColumns(p.names, like.PlaceColumns, ""); err == nil && known != nil && !named && !p.headerless && cmp.Or(cells, cellOrders) == cellOrders {
		return cellOrders, known, nil
	}
	family, stem := numberedColumns(p.names, columns)
	hasWords := func(c int) bool { return !p.kinds[c].numeric }
	numeric := slices.DeleteFunc(slices.Clone(columns), hasWords)
	filled := slices.DeleteFunc(slices.Clone(numeric), func(c int) bool { return p.kinds[c].filled == 0 })
	wordy := len(filled) < 2 && len(numeric) < len(columns) || placeStem.MatchString(stem) && hasWords(family[0])
	if cells == "" && (wordy || stem == ordinalStem) {
		if cells = cellOrders; !named && family == nil && len(columns) > 1 {
			return "", nil, fmt.Errorf("it is not clear which of its columns (%s) hold the places; name them in order with --columns, or pass --cells orders to take all, or --header no if that row is a ranking; %s", listOf(p.namesOf(columns), 20), sayLong)
		}
	} else if cells == "" && like.Long == nil {
		cells = like.Cells
		if cells == cellOrders && !p.headerless && family == nil {
			cells = ""
		}
	}
	if cells == cellOrders {
		if family != nil && !named {
			columns = family
		}
		return cells, columns, l.checkOrders(p, columns)
	}
	if !named {
		columns = l.itemColumns(p, numeric)
	}
	if cells != "" || len(columns) < 2 {
		return cmp.Or(cells, cellRanks), columns, nil
	}
	if family != nil && (2*len(family) > len(columns) || placeStem.MatchString(stem)) {
		return "", nil, errBareNumbers
	}
	if !slices.ContainsFunc(columns, func(c int) bool { return !scoreWord.MatchString(p.names[c]) }) {
		return "", nil, fmt.Errorf("its columns (%s) are named as scores; pass %s or %s", listOf(p.namesOf(columns), 3), sayScores, sayRanks)
	}
	l.rankings.guessed = true // so every row must count 1, 2, 3, ...
	return cellRanks, columns, nil
}

// itemColumns keeps the columns that a model knows, if it knows any.
func (l *loader) itemColumns(p *plan, columns []int) []int {
	columns = slices.DeleteFunc(columns, func(c int) bool { return p.kinds[c].filled == 0 && p.names[c] == "" })
	if l.Like == nil || p.headerless {
		return columns
	}
	items := positions(l.Like.Columns)
	known := slices.DeleteFunc(slices.Clone(columns), func(c int) bool { _, ok := items[p.names[c]]; return !ok })
	if len(known) < len(items) {
		return columns
	}
	return known
}

// checkOrders refuses a table whose words are places, unless the user says that they are items.
func (l *loader) checkOrders(p *plan, columns []int) error {
	places, filled := 0, 0
	for _, row := range p.rows[:min(len(p.rows), 20)] {
		for _, c := range columns {
			if _, stem, _ := numberIn(row.cell(c)); placeStem.MatchString(stem) {
				places++
			}
			if !isMissing(row.cell(c)) {
				filled++
			}
		}
	}
	if l.Cells == "" && l.Like == nil && places > 0 && places == filled {
		return errors.New("its cells are words for ranks, such as 1st; write them as numbers, or pass --cells orders if they are the items")
	}
	return nil
}

var rankNames = []string{"rank", "ranking", "position", "place"}

// longColumns returns the columns of a table with a row for each user and item, or nil for another table.
func (l *loader) longColumns(p *plan) *data.RatingColumns {
	found := [ratingParts]string{l.User, l.Item, l.Value}
	asked := found != [ratingParts]string{}
	if long := l.likeRankings().Long; long != nil && !asked && findColumn(p.names, long.User) >= 0 && findColumn(p.names, long.Item) >= 0 && findColumn(p.names, long.Value) >= 0 {
		return long
	}
	users := append([]string{"voter", "judge", "respondent"}, ratingNames[userPart]...)
	items := append([]string{"candidate", "alternative", "option"}, ratingNames[itemPart]...)
	for part, usual := range [][]string{users, items, slices.Concat(rankNames, ratingNames[valuePart])} {
		if c := slices.IndexFunc(p.names, func(name string) bool { return slices.Contains(usual, bareName(name)) }); c >= 0 {
			found[part] = cmp.Or(found[part], p.names[c])
		}
	}
	others := slices.DeleteFunc(slices.Clone(p.names), func(name string) bool { return isAside(name) || isAmong(name, found[:valuePart]) })
	if !asked && (found[userPart] == "" || found[itemPart] == "" || found[valuePart] == "" && len(others) != 1 || l.Columns != nil) {
		return nil
	}
	return &data.RatingColumns{User: found[userPart], Item: found[itemPart], Value: found[valuePart]}
}

// planLongRankings reads a table as ratings, which become a ranking for each user.
func (l *loader) planLongRankings(p *plan, long data.RatingColumns) (_ *plan, err error) {
	if l.ID+l.Label+l.Time+l.Weight != "" || l.Columns != nil || l.Exclude != nil || l.Cells == cellOrders {
		return nil, errors.New("its rows each have a user, an item and a value: name those columns with --user, --item and --value, and leave out --cells orders and the flags for other columns")
	}
	l.User, l.Item, l.Value = long.User, long.Item, long.Value
	if p, err = l.planRatings(p); err != nil {
		return nil, err
	} else if p.numeric == nil {
		return nil, errors.New("each row needs a user, an item and a value; name their columns with --user, --item and --value")
	}
	value, like, cells := p.names[p.numeric[0]], l.likeRankings(), l.Cells
	switch {
	case cells != "":
	case like.Long != nil && sameName(like.Long.Value, value):
		cells = like.Cells
	case slices.Contains(rankNames, bareName(value)):
		cells = cellRanks
	case slices.Contains(ratingNames[valuePart], bareName(value)) && bareName(value) != "value":
		cells = cellScores
	default:
		return nil, fmt.Errorf("the column %s could hold ranks or scores; pass --cells ranks if 1 is best, or --cells scores if the highest is", quote(value))
	}
	form := &l.rankings.form
	if form.Long != nil && form.Cells != cells {
		return nil, fmt.Errorf("it holds %s, and the first input %s", cells, form.Cells)
	}
	form.Cells, form.Long, l.set.Schema.Ratings = cells, l.set.Schema.Ratings, nil
	l.notice("each user's items are ranked by %s: %s", quote(value), cellMeanings[cells])
	return p, nil
}

var cellMeanings = map[string]string{cellRanks: "ranks, of which 1 is best", cellOrders: "items, the best first", cellScores: "scores, of which the highest is best"}
