package read

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gpufit/gpufit/data"
)

// Ratings go through the table readers with the user as the row's id, the item
// as its label, and the rating as its one number.

// The parts of a rating, in the order of a table that does not name them.
const (
	userPart = iota
	itemPart
	valuePart
	ratingParts
)

var ratingFlags = [ratingParts]string{"--user", "--item", "--value"}

// ratingNames are each part's usual names, the likeliest first, as bareName gives them.
var ratingNames = [ratingParts][]string{
	{"user", "uid", "username", "customer", "reviewer", "member", "visitor", "person", "rater"},
	{"item", "iid", "movie", "product", "asin", "isbn", "book", "film", "anime", "song", "track", "artist", "business", "game", "recipe", "joke"},
	{"rating", "ratings", "value", "score", "stars", "overall", "bookrating", "rate"},
}

// doubleColons starts the older MovieLens files. Split at each colon, they have empty columns between the parts.
var doubleColons = regexp.MustCompile(`^\w+::\w+::`)

// bareName turns "User-ID", "userId" and "user_id" into "user".
func bareName(name string) string {
	name = strings.ToLower(strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), ""))
	if len(name) > len("uid") {
		return strings.TrimSuffix(name, "id")
	}
	return name
}

// isAside reports whether a column's name says that it is no part of a rating.
func isAside(name string) bool {
	return isAmong(name, indexNames) || isAmong(name, []string{"id", "timestamp", "time", "date"})
}

// namedParts returns the columns that the user names, and those that the model does.
func (o *Options) namedParts() (asked, remembered [ratingParts]string) {
	if o.Like != nil {
		if named := cmp.Or(o.Like.Ratings, o.Like.Pivoted); named != nil {
			remembered = [ratingParts]string{named.User, named.Item, named.Value}
		}
	}
	return [ratingParts]string{o.User, o.Item, o.Value}, remembered
}

// namesRatingPart reports whether ratings are wanted, and a cell names one of their parts.
func (o *Options) namesRatingPart(name string) bool {
	asked, remembered := o.namedParts()
	return o.Want == WantRatings && (isAmong(name, asked[:]) || isAmong(name, remembered[:]) ||
		slices.ContainsFunc(ratingNames[:], func(names []string) bool { return slices.Contains(names, bareName(name)) }))
}

// isRatingHeader is isHeader for ratings, whose ids may be any words or numbers.
func (l *loader) isRatingHeader(top sampleRow, body []sampleRow) (bool, error) {
	if n := len(top.cells); n >= ratingParts && slices.Equal(top.cells[n-ratingParts:], []string{"0", "1", "2"}) {
		return false, errors.New("these numbers could be a rating or the columns' names; pass --header yes or --header no")
	}
	for c, name := range top.cells {
		if kind := kindOf(body, c); !top.hasNumber() && (l.namesRatingPart(name) || isUsualName(name) || kind.numeric && kind.filled > 0) {
			return true, nil
		}
	}
	return false, nil
}

// checkRatingOptions refuses the options that would otherwise be ignored.
func (o *Options) checkRatingOptions() error {
	if o.Want != WantRatings {
		if o.User+o.Item+o.Value != "" && o.Want != WantRankings {
			return errors.New("--user, --item and --value are for a model of ratings: pmf or nmf")
		}
		return nil
	}
	if o.Text+o.ID+o.Label+o.Time+o.Weight+o.Vocab != "" || o.Columns != nil || o.Exclude != nil || o.Transpose || o.MinDF+o.MaxDF+float64(o.MaxVocab) != 0 {
		return errors.New("ratings have only a user, an item and a value: name those columns with --user, --item and --value, and leave out the flags for other columns and for words")
	}
	return nil
}

var errNotRatings = errors.New("ratings must be a table with a row for each user, item and value, such as CSV, JSON Lines, Parquet or a workbook")

// ratingFormat returns the format to read ratings in. What looked like prose is a table.
func (l *loader) ratingFormat(in *stream, format Format) (Format, error) {
	switch {
	case format.isTable():
		return format, nil
	case format != Lines:
		return "", fmt.Errorf("it was read as --format %s, but %w", format, errNotRatings)
	}
	sample, err := in.sample(wholeLines)
	if d, _ := l.chooseDialect(sample, false); err == nil && d.separator == noSeparator && numericShare((&dialect{separator: ' '}).sampleRows(sample)) > 0.3 {
		return Spaced, nil
	}
	return CSV, err
}

// findRatingParts returns each part's column, or -1. Named ones come first, and the
// rest take the spare columns in order.
func (l *loader) findRatingParts(p *plan) (found [ratingParts]int, err error) {
	asked, remembered := l.namedParts()
	found = [ratingParts]int{-1, -1, -1}
	take := func(part, c int) {
		if found[part] < 0 && c >= 0 && p.spare[c] {
			found[part], p.spare[c] = c, false
		}
	}
	for part, name := range asked {
		if name == "" {
			continue
		}
		columns, err := findColumns(p.names, []string{name}, ratingFlags[part])
		if err != nil {
			return found, err
		}
		if take(part, columns[0]); found[part] < 0 {
			return found, fmt.Errorf("%s names a column that is empty, or has another use", ratingFlags[part])
		}
	}
	for part, name := range remembered {
		if name != "" {
			take(part, findColumn(p.names, name))
		}
		for _, usual := range ratingNames[part] {
			take(part, slices.IndexFunc(p.names, func(name string) bool { return bareName(name) == usual }))
		}
	}
	var spare []int
	for c, name := range p.names {
		if p.spare[c] && (p.kinds[c].filled > 0 || !p.headerless) && (len(p.names) == 1 || !isAside(name)) {
			spare = append(spare, c)
		}
	}
	var open []int
	for part, c := range found {
		if c < 0 {
			open = append(open, part)
		}
	}
	// Names that mean nothing to us settle a part only where there is no choice.
	// A model's own names settle that the other columns are not its parts.
	if !p.headerless && (len(spare) > len(open) || l.Like != nil && found[userPart] >= 0 && found[itemPart] >= 0) {
		return found, nil
	}
	for i, c := range spare[:min(len(spare), len(open))] {
		take(open[i], c)
	}
	return found, nil
}

// planRatings is the rest of makePlan, for ratings.
func (l *loader) planRatings(p *plan) (_ *plan, err error) {
	found, err := l.findRatingParts(p)
	if err != nil {
		return nil, err
	}
	var names [ratingParts]string
	var said []string
	for part, c := range found {
		what := ratingFlags[part][2:]
		if c >= 0 {
			names[part], said = p.names[c], append(said, fmt.Sprintf("%ss from %s", what, quote(p.names[c])))
		} else if l.Like == nil || part == userPart {
			return nil, fmt.Errorf("it is not clear which of its columns (%s) holds each rating's %s; name it with %s", listOf(p.names, 20), what, ratingFlags[part])
		}
	}
	l.notice("%s", strings.Join(said, "; "))
	if l.set.Schema.Ratings == nil {
		l.set.Schema.Ratings = &data.RatingColumns{User: names[userPart], Item: names[itemPart], Value: names[valuePart]}
	}
	p.ratings, p.allowMissing, p.vacant = true, l.Like != nil, nil
	p.role = [roles]int{roleID: found[userPart], roleLabel: found[itemPart], roleTime: -1, roleWeight: -1}
	if found[valuePart] >= 0 && found[itemPart] >= 0 {
		p.numeric = []int{found[valuePart]}
	}
	p.style, err = l.chooseStyle(p.table, p.numeric)
	return p, err
}

// checkRating refuses a row that lacks an id or, in training, its value.
func (b *batch) checkRating(cells []cell, line int) {
	for _, c := range b.role {
		if c >= 0 && strings.TrimSpace(view(cells[c].text)) == "" {
			b.err = cellError{line, c, "is empty, and a rating needs both its ids"}
		}
	}
	for _, c := range b.numeric {
		if !b.allowMissing && !cells[c].isNumber && isMissing(view(cells[c].text)) {
			b.err = cellError{line, c, "has no rating; fill it in, or remove the row"}
		}
	}
}

// ratingList gathers the ratings of all inputs.
type ratingList struct {
	data.Ratings
	users, items data.Names
}

// wholeID turns 12.0 into 12. pandas writes whole numbers so once their column has held a gap.
func wholeID(id string) string {
	if digits, cut := strings.CutSuffix(id, ".0"); cut && digits != "" && strings.Trim(digits, "0123456789") == "" {
		return digits
	}
	return id
}

func (r *ratingList) add(b *batch) {
	for _, id := range b.ids {
		r.User = append(r.User, r.users.Place(wholeID(id)))
	}
	for _, id := range b.labels {
		r.Item = append(r.Item, r.items.Place(wholeID(id)))
	}
	r.Values = append(r.Values, b.values...)
}

func (l *loader) finishRatings() error {
	r := l.ratings.Ratings
	r.Users, r.Items = l.ratings.users.List, l.ratings.items.List
	if n := len(r.User); cmp.Or(len(r.Item), n) != n || cmp.Or(len(r.Values), n) != n {
		return errors.New("only some of the inputs have a column of items, or of values")
	}
	if l.pivots {
		return l.pivot(&r)
	}
	l.set.Ratings, l.set.Schema.Columns, l.set.Schema.Width = &r, r.Items, len(r.Items)
	return nil
}
