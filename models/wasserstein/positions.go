package wasserstein

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
)

// positionsOf returns the places on a line that the columns' names give, or else their order.
func positionsOf(cfg *Config, set *data.Set) ([]float64, error) {
	names, order := set.Schema.Columns, num.UpTo[float64](set.Cols())
	if len(names) < 2 {
		return order, nil
	}
	if positions := numbersOf(withDecimalPoints(names)); len(positions) == len(names) {
		return positions, nil
	}
	if positions := describedPositions(names); positions != nil {
		return positions, nil
	}
	escape := fmt.Sprintf("or pass --grid %d to take the columns as they stand", len(names))
	wordy := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.ContainsAny(name, "0123456789") })
	switch {
	case len(wordy) > 0 && 2*len(wordy) < len(names):
		return nil, fmt.Errorf("the bins are named by numbers, but the column %q is not: leave it out with --exclude, %s", wordy[0], escape)
	case len(wordy) == len(names) && isAlphabetical(names):
		return nil, fmt.Errorf("the columns (%q, %q, %q, ...) are in alphabetical order, which may not be that of the bins: name them in order with --columns, %s", names[0], names[1], names[2], escape)
	}
	cfg.Noticef("the bins are one apart, in the order of the columns from %q to %q; --grid or --coordinates places them otherwise", names[0], names[len(names)-1])
	return order, nil
}

// isAlphabetical reports whether three words or more are sorted, as a cross-tabulation leaves them. Grades such as A and B+ are no words.
func isAlphabetical(names []string) bool {
	folded := func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) }
	return len(names) > 2 && slices.ContainsFunc(names, func(name string) bool { return len(name) > 2 }) &&
		(slices.IsSorted(names) || slices.IsSortedFunc(names, folded))
}

// decimalComma matches a number whose comma cannot be a mark for thousands.
var decimalComma = regexp.MustCompile(`^-?(0,\d+|\d+,(\d\d?|\d{4,}))$`)

// withDecimalPoints respells names such as 0,5 and 1,5.
func withDecimalPoints(names []string) []string {
	if !slices.ContainsFunc(names, decimalComma.MatchString) {
		return names
	}
	respelt := make([]string, len(names))
	for i, name := range names {
		respelt[i] = strings.Replace(name, ",", ".", 1)
	}
	return respelt
}

// numbersOf returns the values of those names that are numbers.
func numbersOf(names []string) (numbers []float64) {
	for _, name := range names {
		if x, err := strconv.ParseFloat(strings.TrimSpace(name), 64); err == nil && math.Abs(x) <= math.MaxFloat32 {
			numbers = append(numbers, x)
		}
	}
	return numbers
}

const numeral = `(-?\d+(?:\.\d+)?)`

var (
	// A name has one number, or a range. A dash that follows a word is no sign.
	pointName = regexp.MustCompile(`^(\D*\pL-|\D*?)` + numeral + `(\D*)$`)
	rangeName = regexp.MustCompile(`^(\D*\pL-|\D*?)` + numeral + `([^\d,]*?(?:-|–|to)\D*?|, \D*?)` + numeral + `(\D*)$`)
	openEnd   = regexp.MustCompile(`[<>≤≥+]|\b(?:under|over|below|above|less|more|fewer|plus|up|inf|older|younger)\b`)
	connector = regexp.MustCompile(`\b(?:to|and|or|than)\b`)
	interval  = regexp.MustCompile(`^[\[(]([^,]+),([^,]+)[\])]$`)
	thousands = regexp.MustCompile(`\d(?:,\d{3})+\b`)
	unitWord  = regexp.MustCompile(`\pL+`)
)

// bin is what a name such as "5 stars", "15-24", "(0, 10]" or "65+" says.
type bin struct {
	at float64
	// open is set where the bin has one end only, which at is.
	open bool
	// unit is the name's other words.
	unit string
}

func parseBin(name string) (b bin, ok bool) {
	name = strings.ToLower(name)
	if m := interval.FindStringSubmatch(name); m != nil {
		if ends := numbersOf(m[1:]); len(ends) == 2 {
			return bin{at: (ends[0] + ends[1]) / 2}, ends[0] < ends[1]
		}
		name = m[1] + ", " + m[2] // Its comma marks no thousands.
	}
	name = thousands.ReplaceAllStringFunc(name, func(digits string) string { return strings.ReplaceAll(digits, ",", "") })
	var numbers []float64
	if m := rangeName.FindStringSubmatch(name); m != nil {
		if numbers = numbersOf([]string{m[2], m[4]}); len(numbers) < 2 || numbers[0] >= numbers[1] {
			return b, false
		}
	} else if m := pointName.FindStringSubmatch(name); m != nil {
		numbers, b.open = numbersOf(m[2:3]), openEnd.MatchString(name)
	}
	if numbers == nil {
		return b, false
	}
	words := unitWord.FindAllString(connector.ReplaceAllString(openEnd.ReplaceAllString(name, " "), " "), -1)
	for i, word := range words {
		words[i] = strings.TrimSuffix(word, "s")
	}
	b.at, b.unit = (numbers[0]+numbers[len(numbers)-1])/2, strings.Join(slices.Compact(words), " ")
	return b, true
}

// describedPositions returns the middles of bins whose names have numbers in one
// unit, or nil. An open bin lies as far beyond its end as the last middle lies within it.
func describedPositions(names []string) []float64 {
	bins, positions := make([]bin, len(names)), make([]float64, len(names))
	least, most := math.Inf(1), math.Inf(-1)
	for i, name := range names {
		var ok bool
		if bins[i], ok = parseBin(name); !ok || bins[i].unit != bins[0].unit {
			return nil
		}
		if !bins[i].open {
			least, most = min(least, bins[i].at), max(most, bins[i].at)
		}
	}
	for i, b := range bins {
		switch positions[i] = b.at; {
		case !b.open:
		case least > most || b.at >= least && b.at <= most:
			return nil
		default:
			positions[i] += b.at - min(max(b.at, least), most)
		}
	}
	if len(slices.Compact(slices.Sorted(slices.Values(positions)))) < len(names) {
		return nil
	}
	return positions
}
