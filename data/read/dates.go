package read

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/gpufit/gpufit/data"
)

// date is a year, month or day. Its month and day are 0 where not given.
type date struct {
	year, month, day int
	// swappable is set for a spelling such as 01/02/2024, held day first.
	swappable bool
}

// normaliseDates rewrites dates as ISO 8601 prefixes, or returns the row of one
// that it cannot read. order is "dmy", "mdy", or empty to infer it from the
// dates that can be read in only one way, or else to take it from schema, where
// it is then recorded.
func normaliseDates(times []string, order string, schema *data.Schema) (int, error) {
	dates := make([]date, len(times))
	ambiguous := -1
	for r, spelled := range times {
		if isMissing(spelled) {
			continue
		}
		d, ok := parseDate(strings.TrimSpace(spelled))
		if dates[r] = d; !ok {
			return r, fmt.Errorf("%s is not a year or a date with its year in full, such as 2024-12-31", quote(spelled))
		}
		switch {
		case !d.swappable || order != "":
		case d.day > 12:
			order = "dmy"
		case d.month > 12:
			order = "mdy"
		case d.day != d.month && ambiguous < 0:
			ambiguous = r
		}
	}
	order = cmp.Or(order, schema.DateOrder)
	if schema.DateOrder = order; order == "" && ambiguous >= 0 {
		return ambiguous, fmt.Errorf("the day and month of %s are ambiguous; pass --date-order dmy or mdy", quote(times[ambiguous]))
	}
	for r, d := range dates {
		if d.swappable && order == "mdy" {
			d.day, d.month = d.month, d.day
		}
		if isMissing(times[r]) {
			times[r] = ""
		} else if iso, ok := d.iso(); ok {
			times[r] = iso
		} else if d.swappable {
			return r, fmt.Errorf("%s is not a date in the order %s", quote(times[r]), order)
		} else {
			return r, fmt.Errorf("%s is not a date in the calendar", quote(times[r]))
		}
	}
	return 0, nil
}

func (d date) iso() (string, bool) {
	t := time.Date(d.year, time.Month(max(d.month, 1)), max(d.day, 1), 0, 0, 0, 0, time.UTC)
	layout := time.DateOnly
	if d.month == 0 {
		layout = "2006"
	} else if d.day == 0 {
		layout = "2006-01"
	}
	return t.Format(layout), t.Year() == d.year && d.year <= 9999 && int(t.Month()) == max(d.month, 1) && t.Day() == max(d.day, 1)
}

// parseDate reads a date as it is written, ignoring any time of day and zone.
func parseDate(s string) (date, bool) {
	if digits := strings.TrimSuffix(s, ".0"); digits != "" && strings.Trim(digits, "0123456789") == "" {
		return parseDigits(digits)
	}
	numbers, month := dateFields(s)
	n := make([]int, len(numbers))
	for i, number := range numbers {
		if n[i], _ = strconv.Atoi(number); n[i] == 0 || len(number) > 4 {
			return date{}, false
		}
	}
	isYear := func(i int) bool { return len(numbers[i]) == 4 }
	switch {
	case month > 0 && len(n) == 1:
		return date{year: n[0], month: month}, isYear(0)
	case month > 0 && len(n) == 2 && isYear(0):
		return date{year: n[0], month: month, day: n[1]}, true
	case month > 0 && len(n) == 2:
		return date{year: n[1], month: month, day: n[0]}, isYear(1)
	case month != 0:
	case len(n) == 2 && isYear(0):
		return date{year: n[0], month: n[1]}, !strings.Contains(s, ".") // 1999.5 is no month
	case len(n) == 2:
		return date{year: n[1], month: n[0]}, isYear(1)
	case len(n) == 3 && isYear(0):
		return date{year: n[0], month: n[1], day: n[2]}, true
	case len(n) == 3:
		return date{year: n[2], month: n[1], day: n[0], swappable: true}, isYear(2)
	}
	return date{}, false
}

// parseDigits reads a year, YYYYMM, YYYYMMDD, or Unix time in seconds or milliseconds.
func parseDigits(s string) (date, bool) {
	n, _ := strconv.ParseInt(s, 10, 64)
	switch len(s) {
	case 1, 2, 3, 4:
		return date{year: int(n)}, true
	case 6:
		return date{year: int(n / 100), month: int(n % 100)}, n%100 > 0 && n >= 150000 && n < 220000
	case 8:
		return date{year: int(n / 10000), month: int(n / 100 % 100), day: int(n % 100)}, n%100 > 0 && n/100%100 > 0
	case 12, 13:
		n /= 1000
		fallthrough
	case 9, 10:
		t := time.Unix(n, 0).UTC()
		return date{year: t.Year(), month: int(t.Month()), day: t.Day()}, true
	}
	return date{}, false
}

// dateFields returns the numbers in a date and the month that it names in
// English: 0 for none, and -1 if it has a word that does not belong in a date.
func dateFields(s string) (numbers []string, month int) {
	for _, word := range strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return unicode.IsSpace(r) || r == ',' }) {
		if colon := strings.IndexByte(word, ':'); colon >= 0 {
			word, _, _ = strings.Cut(word[:colon], "t")
			if len(word) <= 2 {
				continue
			}
		} else if len(word) == 5 && (word[0] == '+' || word[0] == '-') {
			continue
		}
		for _, field := range strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("-/.年月日", r) }) {
			if suffix := strings.TrimLeft(field, "0123456789"); suffix != field && slices.Contains([]string{"", "st", "nd", "rd", "th"}, suffix) {
				numbers = append(numbers, strings.TrimSuffix(field, suffix))
			} else if m := monthNamed(field); m > 0 {
				month = m
			} else if !strings.Contains(s, ":") && !isWeekday(field) { // a time of day brings "pm" and zones
				return nil, -1
			}
		}
	}
	return numbers, month
}

func monthNamed(word string) int {
	for m := time.January; m <= time.December; m++ {
		if abbreviates(word, m.String()) {
			return int(m)
		}
	}
	return 0
}

func isWeekday(word string) bool {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if abbreviates(word, day.String()) {
			return true
		}
	}
	return false
}

func abbreviates(word, name string) bool {
	return len(word) >= 3 && strings.HasPrefix(strings.ToLower(name), word)
}
