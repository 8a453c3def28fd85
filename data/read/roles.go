package read

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/data"
)

// role is a column that describes the rows and is not fitted.
type role int

const (
	roleID role = iota
	roleLabel
	roleTime
	roleWeight
	roles
)

func (r role) String() string { return [roles]string{"id", "label", "time", "weight"}[r] }
func (r role) flag() string   { return "--" + r.String() }

// in returns the field of a schema that names the role's column.
func (r role) in(s *data.Schema) *string {
	return [roles]*string{&s.IDColumn, &s.LabelColumn, &s.TimeColumn, &s.WeightColumn}[r]
}

// asked returns the column or file that the user gave for a role.
func (o *Options) asked(r role) string { return [roles]string{o.ID, o.Label, o.Time, o.Weight}[r] }

// The usual names of columns, the likeliest first.
var (
	idNames    = []string{"id", "_id", "doc_id", "docid", "document_id"}
	indexNames = []string{"", "index", "level_0", "rownames", "row.names", "...1", "#"}
	// idStems make an id's name with no break before "id", which alone would take in "paid".
	idStems    = []string{"user", "customer", "client", "patient", "subject", "sample", "item", "product", "order", "movie", "post", "tweet", "doc", "row", "record", "object", "pm", "uu", "gu", "u"}
	labelNames = []string{"label", "labels", "class", "target", "category", "cluster"}
	timeNames  = []string{"date", "datetime", "timestamp", "created_at", "published", "year"}
	textNames  = []string{"text", "full_text", "body", "content", "document", "message", "abstract", "review", "comment", "tweet"}
)

func sameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

func isAmong(name string, names []string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return sameName(name, other) })
}

// isUsualName reports whether a cell is far likelier to be a name than a value.
func isUsualName(name string) bool { return isAmong(name, []string{"id", "label", "text"}) }

// namesAnID recognises names such as user_id, userId, userid and "Sample ID".
func namesAnID(name string) bool {
	stem := name[:max(len(name)-2, 0)]
	switch suffix := name[len(stem):]; {
	case stem == "" || !strings.EqualFold(suffix, "id"):
		return isAmong(name, idNames)
	case strings.ContainsAny(stem[len(stem)-1:], "_ .-"), isAmong(stem, idStems):
		return true
	default:
		return suffix[0] == 'I' && stem != strings.ToUpper(stem)
	}
}

// isAskedFor reports whether the options, or the model, name a column so.
func (l *loader) isAskedFor(name string) bool {
	if name == "" || looksNumeric(name) {
		return false
	}
	if l.namesRatingPart(name) || isAmong(name, l.covariateNames()) || isAmong(name, l.viewNames()) {
		return true
	}
	if l.cells != nil && isAmong(name, l.cells.wantedModes()) {
		return true
	}
	if like := l.Like; like != nil && isAmong(name, []string{like.TextColumn, like.IDColumn, like.LabelColumn}) {
		return true
	}
	return isAmong(name, append(strings.Split(l.Text, ","), l.ID, l.Label, l.Time, l.Weight)) || isAmong(name, l.Columns)
}

// findColumn returns the column with that name, in that letter case if there is
// one, or else -1.
func findColumn(names []string, name string) int {
	if c := slices.Index(names, name); c >= 0 {
		return c
	}
	return slices.IndexFunc(names, func(other string) bool { return sameName(name, other) })
}

// findColumns returns the columns that a flag names. The name of a list stands
// for all of its items.
func findColumns(names, wanted []string, flag string) (columns []int, err error) {
	for _, name := range wanted {
		before := len(columns)
		if c := findColumn(names, name); c >= 0 {
			if slices.Contains(names[c+1:], names[c]) && flag != "--exclude" {
				return nil, fmt.Errorf("%s: two columns are called %s", flag, quote(names[c]))
			}
			columns = append(columns, c)
		}
		for c, other := range names {
			if list, _, isItem := strings.Cut(other, "["); isItem && sameName(list, name) || flag == "--exclude" && other == name {
				columns = append(columns, c)
			}
		}
		if len(columns) == before {
			return nil, fmt.Errorf("%s: there is no column %s; the columns are %s", flag, quote(name), listOf(names, 20))
		}
	}
	return columns, nil
}

// distinct counts the different values in a column's sample.
func (t *table) distinct(c int) int {
	seen := map[string]bool{}
	for _, row := range t.rows {
		seen[row.cell(c)] = true
	}
	delete(seen, "")
	return len(seen)
}

// isDistinct reports whether a column's sample could identify its rows, but for
// the odd one that is repeated or has no value.
func (t *table) isDistinct(c int) bool { return 20*t.distinct(c) >= 19*len(t.rows) }

// holdsDocuments reports whether a column has sentences that seldom recur. A
// model file keeps ids and labels, so such a column gets neither role unasked.
func (p *plan) holdsDocuments(c int) bool {
	kind := p.kinds[c]
	if isAmong(p.names[c], []string{"id", "label"}) && kind.words < 8 && kind.bytes < 100 {
		return false // such names are believed of titles and paths with spaces
	}
	if kind.words < 3 || kind.bytes < 24 {
		return isAmong(p.names[c], textNames) && kind.words >= 2
	}
	return 2*p.distinct(c) > kind.filled || kind.bytes > 100
}

// countsRows reports whether a column just numbers the rows.
func (t *table) countsRows(c int) bool {
	if len(t.rows) < 20 || t.headerless || len(t.names) < 3 {
		return false
	}
	first, _ := strconv.Atoi(t.rows[0].cell(c))
	for r, row := range t.rows {
		if row.cell(c) != strconv.Itoa(first+r) {
			return false
		}
	}
	return first == 0 || first == 1
}

// namedRoles gives each role the column that the user, or else the model, names.
func (l *loader) namedRoles(p *plan) error {
	for r := range roles {
		p.role[r] = -1
		name := l.asked(r)
		switch {
		case name != "" && findColumn(p.names, name) < 0 && isFile(name):
		case name != "":
			found, err := findColumns(p.names, []string{name}, r.flag())
			if err != nil {
				return err
			}
			p.role[r], p.asked[r] = found[0], true
		case p.model != nil && *r.in(p.model) != "" && (!p.headerless || len(p.names) > p.model.Width || p.model.Tokenizer != nil):
			p.role[r] = findColumn(p.names, *r.in(p.model))
		}
		if p.role[r] >= 0 {
			p.spare[p.role[r]] = false
		}
	}
	return nil
}

// usualRoles takes the columns that are named like ids and labels out of the
// spare ones, and gives the likeliest of each its role if that is open.
func (p *plan) usualRoles() {
	take := func(r role, c int, fits bool) {
		if c < 0 || !p.spare[c] || p.holdsDocuments(c) {
			return
		}
		if p.spare[c] = false; p.role[r] < 0 && fits {
			p.role[r] = c
		}
	}
	for _, name := range labelNames {
		take(roleLabel, findColumn(p.names, name), true)
	}
	for _, name := range idNames {
		take(roleID, findColumn(p.names, name), true)
	}
	for c, name := range p.names {
		if namesAnID(name) {
			take(roleID, c, p.isDistinct(c))
		}
	}
	// pandas writes its index first in text, and last in Parquet. A table that is
	// read and saved again gains one more each time.
	first, leading := true, true
	for c, name := range p.names {
		if p.kinds[c].filled == 0 || len(p.names) == 1 {
			continue
		}
		leading = leading && (isAmong(name, indexNames) || strings.HasPrefix(name, "Unnamed: 0") || first && p.countsRows(c))
		if first = false; leading || strings.HasPrefix(name, "__index_level_") {
			take(roleID, c, true)
		}
	}
}

// usualTime takes the rows' times from a spare column with a usual name.
func (p *plan) usualTime() {
	for _, name := range timeNames {
		if c := findColumn(p.names, name); c >= 0 && p.spare[c] {
			p.role[roleTime], p.spare[c] = c, false
			return
		}
	}
}
