package read

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/internal/memory"
)

// maxVoters bounds the rankings that the counts of a PrefLib file stand for.
const maxVoters = 1 << 27

// looksLikePrefLib recognises the header that PrefLib has written since 2022.
func looksLikePrefLib(head []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(head), []byte("#")) && bytes.Contains(head, []byte("# ALTERNATIVE NAME "))
}

// prefLib reads PrefLib's ordinal formats, with a row for each voter. A line of
// data is "count: item,item,{tied,tied}". The older layout has a comma for the
// colon, below the number of items, a line "number,name" for each, and a line of totals.
type prefLib struct {
	list *rankingList
	// items gives the place in the list of each number in the file.
	items map[int]uint32
	names map[string]bool
	// The header's promises are -1 where it makes none.
	promisedItems, promisedVoters int
	voters                        int
	old                           bool
	// seenIn is the last line that had each item, and checked the bytes that are known to fit.
	seenIn  map[uint32]int
	checked int64
}

func (l *loader) readPrefLib(in *stream) (*part, error) {
	if l.Want != WantRankings {
		return nil, errors.New("a PrefLib file holds rankings, which this model does not take; mallows does")
	}
	if cmp.Or(l.Cells, cellOrders) != cellOrders || l.Columns != nil || l.Exclude != nil || l.User+l.Item+l.Value != "" {
		return nil, errors.New("a PrefLib file holds orders, and has no columns: leave out --cells and the flags that name columns")
	}
	f := &prefLib{list: &l.rankings, items: map[int]uint32{}, names: map[string]bool{}, seenIn: map[uint32]int{}, promisedItems: -1, promisedVoters: -1}
	err := eachBlock(l, in, wholeLines, func(b block) (block, error) { return b, nil }, func(b block) error {
		for line := range bytes.Lines(b.data) {
			if err := f.line(view(bytes.TrimSpace(line)), b.line); err != nil {
				return lineError(b.line, "%w", err)
			}
			b.line++
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case f.promisedItems >= 0 && f.promisedItems != len(f.items):
		return nil, fmt.Errorf("its header promises %d alternatives, but names %d", f.promisedItems, len(f.items))
	case f.promisedVoters >= 0 && f.promisedVoters != f.voters:
		return nil, fmt.Errorf("its header promises %d voters, but it has %d: the file is truncated or was edited", f.promisedVoters, f.voters)
	}
	return &part{rows: f.voters}, nil
}

func (f *prefLib) line(text string, number int) (err error) {
	before, after, _ := strings.Cut(text, ",")
	switch {
	case text == "":
	case text[0] == '#':
		return f.header(text[1:])
	case len(f.items) == 0 && !f.old && strings.Trim(text, "0123456789") == "":
		f.old = true
		f.promisedItems, err = wholeNumber(text)
	case f.old && len(f.items) < f.promisedItems:
		return f.name(before, after)
	case f.old && f.promisedVoters < 0:
		before, _, _ = strings.Cut(after, ",") // the sum of the counts
		f.promisedVoters, err = wholeNumber(before)
	case f.old:
		return f.order(before, after, number)
	default:
		count, order, found := strings.Cut(text, ":")
		if !found {
			return fmt.Errorf("%s is not a count, a colon and an order", quote(text))
		}
		return f.order(count, order, number)
	}
	return err
}

func wholeNumber(text string) (int, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole number below 2³¹", quote(strings.TrimSpace(text)))
	}
	return int(n), nil
}

func (f *prefLib) header(text string) (err error) {
	key, value, _ := strings.Cut(text, ":")
	key, value = strings.ToUpper(tidyName(key)), strings.TrimSpace(value)
	switch number, names := strings.CutPrefix(key, "ALTERNATIVE NAME "); {
	case names:
		return f.name(number, value)
	case value == "":
	case key == "NUMBER ALTERNATIVES":
		f.promisedItems, err = wholeNumber(value)
	case key == "NUMBER VOTERS":
		f.promisedVoters, err = wholeNumber(value)
	case key == "DATA TYPE" && !isAmong(value, []string{"soc", "soi", "toc", "toi"}):
		return fmt.Errorf("its data type is %s, and only the orders are read: soc, soi, toc and toi", quote(value))
	}
	return err
}

// name adds an item. One whose name is taken gets its number too.
func (f *prefLib) name(number, name string) error {
	n, err := wholeNumber(number)
	if _, named := f.items[n]; err != nil || named {
		return cmp.Or(err, fmt.Errorf("alternative %d is named twice", n))
	}
	for name = strings.Clone(cmp.Or(strings.TrimSpace(name), strconv.Itoa(n))); f.names[name]; {
		name = fmt.Sprintf("%s (%d)", name, n)
	}
	f.items[n], f.names[name] = f.list.items.Place(name), true
	return nil
}

func (f *prefLib) order(count, order string, line int) error {
	voters, err := wholeNumber(count)
	if err != nil {
		return err
	}
	ranking, err := f.entries(order, line)
	if err != nil {
		return err
	}
	if voters > maxVoters-f.voters {
		return fmt.Errorf("the counts come to more than the limit of %d voters", maxVoters)
	}
	f.voters += voters
	const entryBytes = 24 // while the list grows, and then in the corpus
	r := f.list
	if need := entryBytes * (int64(len(r.entries)+len(r.ends)) + int64(voters)*int64(len(ranking)+1)); need > f.checked+64<<20 {
		if err := memory.Check(fmt.Sprintf("the rankings of %d voters", f.voters), need); err != nil {
			return err
		}
		f.checked = need
	}
	for range voters {
		r.entries = append(r.entries, ranking...)
		r.endRow()
	}
	return nil
}

// entries parses an order. The items within braces share a place.
func (f *prefLib) entries(order string, line int) (ranking []placing, _ error) {
	if strings.TrimSpace(order) == "" {
		return nil, nil
	}
	place, tied := 0, false
	for cell := range strings.SplitSeq(order, ",") {
		cell, opens := strings.CutPrefix(strings.TrimSpace(cell), "{")
		cell, closes := strings.CutSuffix(cell, "}")
		if opens && tied || closes && !opens && !tied {
			return nil, errBraces
		}
		if tied = (tied || opens) && !closes; opens && closes && strings.TrimSpace(cell) == "" {
			continue
		}
		n, err := wholeNumber(cell)
		item, named := f.items[n]
		switch {
		case err != nil:
			return nil, err
		case !named:
			return nil, fmt.Errorf("the header names no alternative %d", n)
		case f.seenIn[item] == line:
			return nil, fmt.Errorf("the order has alternative %d twice", n)
		}
		if ranking, f.seenIn[item] = append(ranking, newPlacing(item, float32(place))), line; !tied {
			place++
		}
	}
	if tied {
		return nil, errBraces
	}
	return ranking, nil
}

var errBraces = errors.New("the braces of a tie do not pair up")
