package read

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/plain"
)

// ratedPlaces is the default length of a ranking that is made from a user's ratings.
const ratedPlaces = 10

// rankingList gathers the rankings of all inputs, before they are sorted.
type rankingList struct {
	items data.Names
	// Row r has the entries before ends[r].
	entries []placing
	ends    []int
	form    data.RankingForm
	// guessed is set where only their values say that the cells are ranks.
	guessed bool
	// written is set where cells name the items, which people then spell as they like.
	written bool
	// gaps counts the orders that skip a place.
	gaps int
}

// placing is an item below a key, so that entries sort with the best first.
type placing uint64

func newPlacing(item uint32, rank float32) placing {
	key := math.Float32bits(rank + 0) // which makes one number of −0 and 0
	if key ^= 1 << 31; rank < 0 {
		key = ^math.Float32bits(rank)
	}
	return placing(key)<<32 | placing(item)
}

func (e placing) item() uint32                 { return uint32(e) }
func (e placing) key() uint32                  { return uint32(e >> 32) }
func (e placing) withItem(item uint32) placing { return e>>32<<32 | placing(item) }

func (r *rankingList) start(row int) int {
	if row == 0 {
		return 0
	}
	return r.ends[row-1]
}

func (r *rankingList) row(row int) []placing { return r.entries[r.start(row):r.ends[row]] }
func (r *rankingList) endRow()               { r.ends = append(r.ends, len(r.entries)) }

// add adds a batch of a table with a row for each ranking. first rows came before it.
func (r *rankingList) add(l *loader, b *batch, first int) error {
	if b.cells != cellOrders {
		names := b.namesOf(b.numeric)
		if b.headerless {
			names = l.unnamedItems(len(names))
		}
		return r.addNumbers(b.cells, names, b.values, first)
	}
	r.addOrders(&b.orders, b.count)
	return nil
}

// unnamedItems names the columns of a matrix: as a model with so many does, or by number.
func (l *loader) unnamedItems(count int) []string {
	if l.Like != nil && len(l.Like.Columns) == count && l.likeRankings().Long == nil && l.likeRankings().Cells != cellOrders {
		return l.Like.Columns
	}
	return numbersFromOne(count)
}

// addNumbers adds whole rows of a matrix, in which NaN is a blank.
func (r *rankingList) addNumbers(cells string, names []string, values []float32, first int) error {
	items := make([]uint32, len(names))
	for c := 0; c < len(names) && cells != cellOrders; c++ {
		if items[c] = r.items.Place(names[c]); slices.Contains(items[:c], items[c]) {
			return fmt.Errorf("two columns are called %s", quote(names[c]))
		}
	}
	seen := make([]bool, len(names)+1)
	for row := range slices.Chunk(values, max(len(names), 1)) {
		if first++; r.guessed && !countsUp(row, seen) {
			return fmt.Errorf("the numbers in row %d are not 1, 2, 3, ... in some order, so they could be ranks or scores; pass %s or %s, or leave out other columns with --exclude", first, sayRanks, sayScores)
		}
		for c, v := range row {
			switch {
			case !finite(v):
			case cells == cellOrders:
				r.entries = append(r.entries, newPlacing(r.items.Place(strconv.FormatFloat(float64(v), 'f', -1, 32)), float32(c)))
			case cells == cellScores:
				r.entries = append(r.entries, newPlacing(items[c], -v))
			case v < 1:
				return fmt.Errorf("row %d, column %s: %w", first, quote(names[c]), errLowRank(v))
			default:
				r.entries = append(r.entries, newPlacing(items[c], v))
			}
		}
		r.endRow()
	}
	return nil
}

func errLowRank(v float32) error {
	return fmt.Errorf("%v is no rank: ranks start at 1, and an unranked item is left blank", v)
}

// countsUp reports whether a row's values are 1 to their number, in any order.
func countsUp(row []float32, seen []bool) bool {
	clear(seen)
	count, highest := 0, 0
	for _, v := range row {
		if !finite(v) {
			continue
		}
		if v < 1 || v > float32(len(row)) || v != float32(int(v)) || seen[int(v)] {
			return false
		}
		seen[int(v)], count, highest = true, count+1, max(highest, int(v))
	}
	return count == highest
}

// addArray takes over the rows of a NumPy array.
func (l *loader) addArray(p *part) error {
	cells, r := l.Cells, &l.rankings
	if like := l.likeRankings(); like.Long == nil {
		cells = cmp.Or(cells, like.Cells)
	}
	if cells == "" {
		return errBareNumbers
	}
	r.form.Cells = cmp.Or(r.form.Cells, cells)
	first := 0
	for _, values := range p.dense {
		if err := r.addNumbers(cells, l.unnamedItems(p.cols), values, first); err != nil {
			return err
		}
		first += len(values) / p.cols
	}
	p.dense = nil
	return nil
}

// addRatings makes a row of each user's ratings.
func (l *loader) addRatings() error {
	r, all := &l.rankings, &l.ratings
	if len(all.User) != l.rows {
		return errors.New("only some of the inputs have a row for each user and item")
	}
	all.Users, all.Items = all.users.List, all.items.List
	r.items, l.set.IDs = all.items, all.Users
	m := all.Matrix(l.notice)
	for user := range m.Rows() {
		items, values := m.Row(user)
		for i, v := range values {
			if r.form.Cells == cellScores {
				v = -v
			} else if v < 1 {
				return fmt.Errorf("user %s: %w", quote(all.Users[user]), errLowRank(v))
			}
			if finite(v) {
				r.entries = append(r.entries, newPlacing(items[i], v))
			}
		}
		r.endRow()
	}
	return nil
}

func (l *loader) finishRankings() error {
	r, set := &l.rankings, l.set
	if r.form.Long != nil {
		if err := l.addRatings(); err != nil {
			return fileError{l.parts[0].path, err}
		}
	}
	l.joinSpellings()
	counts, err := l.countItems()
	if err != nil {
		return err
	}
	like := l.likeRankings()
	r.form.Places, r.form.Ties = cmp.Or(l.Places, like.Places), cmp.Or(l.Ties, like.Ties)
	if r.form.Places == 0 && r.form.Long != nil && r.form.Cells == cellScores {
		r.form.Places = ratedPlaces
		l.notice("each user's ranking is their %d best items; --places sets how many", ratedPlaces)
	}
	if r.gaps > 0 {
		l.notice("%s %s later items move up", plain.Count(r.gaps, "ranking"), plain.Agree(r.gaps, "skips a place; its", "skip a place; their"))
	}
	if l.Like == nil {
		form := r.form // a copy, so that the schema does not keep the entries alive
		set.Schema.Rankings, set.Schema.Columns = &form, r.commonest(counts, l.MaxItems)
		set.Schema.Width = len(set.Schema.Columns)
	}
	if err := l.keepItems(); err != nil {
		return fileError{l.parts[0].path, err}
	}
	l.sortRankings()
	return nil
}

// countItems returns the number of rows that have each item, and refuses a row that has one twice.
func (l *loader) countItems() ([]int, error) {
	r := &l.rankings
	counts, seenIn := make([]int, len(r.items.List)), make([]int, len(r.items.List))
	for row := range r.ends {
		for _, e := range r.row(row) {
			if seenIn[e.item()] == row+1 {
				return nil, l.rowError(row, fmt.Errorf("it lists %s twice, which an order cannot; if the columns are items and not places, they must hold numbers", quote(r.items.List[e.item()])))
			}
			seenIn[e.item()] = row + 1
			counts[e.item()]++
		}
	}
	return counts, nil
}

// commonest returns the items, or up to limit of those in the most rows.
func (r *rankingList) commonest(counts []int, limit int) []string {
	if limit == 0 || limit >= len(counts) {
		return r.items.List
	}
	names, places := slices.Clone(r.items.List), positions(r.items.List)
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[places[b]], counts[places[a]]), cmp.Compare(a, b))
	})
	return names[:limit]
}

// keepItems renumbers the items as the schema's columns, and drops the others.
func (l *loader) keepItems() error {
	r, columns := &l.rankings, positions(l.set.Schema.Columns)
	places := make([]int, len(r.items.List))
	for item, name := range r.items.List {
		place, known := columns[name]
		if places[item] = int(place); !known {
			places[item] = -1
		}
	}
	all, kept, at, example := len(r.entries), 0, 0, ""
	for row, end := range r.ends {
		for ; at < end; at++ {
			if e := r.entries[at]; places[e.item()] >= 0 {
				r.entries[kept] = e.withItem(uint32(places[e.item()]))
				kept++
			} else if example == "" {
				example = r.items.List[e.item()]
			}
		}
		r.ends[row] = kept
	}
	switch {
	case all == 0:
		return errors.New("no row ranks any item")
	case kept == 0:
		return fmt.Errorf("no row ranks one of the model's items, which are %s", listOf(l.set.Schema.Columns, 4))
	case kept < all && l.Like != nil:
		l.notice("skipped %d of %d entries, whose items the model lacks, such as %s; later items move up", all-kept, all, quote(example))
	}
	return nil
}
