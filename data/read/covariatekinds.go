package read

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/gpufit/gpufit/data"
)

// category spells a cell as a category, so that one value is the same from any
// tool: 3.0 is 3, and TRUE is true. It is "" where the value is missing.
func category(cell string) string {
	cell = norm.NFKC.String(strings.TrimSpace(cell))
	whole, fraction, _ := strings.Cut(cell, ".")
	switch {
	case isMissing(cell) && !strings.EqualFold(cell, "none"): // which is an answer, as to a party or a religion
		return ""
	case strings.EqualFold(cell, "true"), strings.EqualFold(cell, "false"):
		return strings.ToLower(cell)
	case fraction != "" && strings.Trim(fraction, "0") == "" && isWhole(whole):
		return whole
	}
	return cell
}

func isWhole(s string) bool {
	s = strings.TrimPrefix(s, "-")
	return s != "" && strings.Trim(s, "0123456789") == ""
}

// convertCovariate turns cells, which it may change, into a covariate. locate
// says where a row is.
func (l *loader) convertCovariate(w wanted, cells []string, locate func(row int, err error) error) (data.Covariate, error) {
	if l.Like == nil && !slices.ContainsFunc(cells, func(cell string) bool { return category(cell) != "" }) {
		return data.Covariate{}, fmt.Errorf("the covariate %s has no values", quote(w.Name))
	}
	census := takeCensus(cells)
	if !w.settled {
		var err error
		if w.Numeric, err = l.isMeasure(w.Name, census); err != nil {
			return data.Covariate{}, err
		}
	}
	c := data.Covariate{Name: w.Name, Reference: w.Reference, Unasked: w.Unasked}
	if !w.Numeric {
		c.Categories = cells
		err := l.settleCategories(w, &c)
		return c, err
	}
	c.Dates = w.Dates || census.mostly(census.dates)
	var row int
	var err error
	if census.mostly(census.dates) {
		c.Numbers, row, err = l.decimalYears(cells)
	} else {
		c.Numbers, row, err = plainNumbers(cells)
	}
	if err != nil && l.Like == nil {
		err = fmt.Errorf("%w; correct it, or ask for %s:category", err, w.Name)
	}
	if err != nil {
		return c, locate(row, fmt.Errorf("the covariate %s: %w", quote(w.Name), err))
	}
	if !w.settled {
		l.notice("the covariate %s is read as %s, with one trend; %s:category gives each value its own effect",
			quote(w.Name), map[bool]string{false: "numbers", true: "dates"}[c.Dates], w.Name)
	}
	return c, nil
}

// census counts the kinds of value in a column.
type census struct {
	filled, distinct int
	// numbers includes whole, which includes codes (with a leading zero) and bits (0 or 1).
	numbers, whole, codes, bits int
	// dates are not also numbers.
	dates int
}

func takeCensus(cells []string) (c census) {
	times := map[string]int{}
	for _, cell := range cells {
		times[cell]++
	}
	for cell, n := range times {
		if isMissing(cell) {
			continue
		}
		c.filled, c.distinct = c.filled+n, c.distinct+1
		if !looksNumeric(cell) {
			if _, ok := parseDate(cell); ok {
				c.dates += n
			}
			continue
		}
		c.numbers += n
		if cell = category(cell); isWhole(cell) {
			c.whole += n
			if cell == "0" || cell == "1" {
				c.bits += n
			} else if cell[0] == '0' {
				c.codes += n
			}
		}
	}
	return c
}

func (c census) mostly(n int) bool { return 2*n > c.filled }

// isMeasure decides whether a column holds amounts, and not names for groups.
func (l *loader) isMeasure(name string, c census) (bool, error) {
	schema := &l.set.Schema
	named := namesAnID(name) || l.namesLabels(name) || isAmong(name, labelNames) || sameName(name, schema.IDColumn)
	numeric := c.mostly(c.numbers) || c.mostly(c.dates)
	coded := c.whole == c.numbers && c.mostly(c.numbers) && (named || c.codes > 0 || c.bits == c.numbers)
	if numeric && !coded {
		return true, nil
	}
	if c.distinct >= 20 && c.mostly(c.distinct) {
		fix := name + ":category"
		if coded {
			fix = name + ":number or " + fix
		}
		return false, fmt.Errorf("the covariate %s has %d different values in %d rows, as ids and free text do, and so little to compare; leave it out, or insist with %s",
			quote(name), c.distinct, c.filled, fix)
	}
	if coded && c.bits < c.numbers {
		l.notice("the covariate %s is read as categories; %s:number fits one trend instead", quote(name), name)
	}
	return false, nil
}

// categoryKey is the same for spellings that differ only in letter case, spacing or a final full stop.
func categoryKey(category string) string {
	return strings.TrimSuffix(strings.ToLower(strings.Join(strings.Fields(category), " ")), ".")
}

// settleCategories gives each category one spelling: the model's, or else its
// commonest. It finds the reference, or reports the categories that a model lacks.
func (l *loader) settleCategories(w wanted, c *data.Covariate) error {
	times := map[string]int{}
	for _, cell := range c.Categories {
		times[cell]++
	}
	cells := slices.Sorted(maps.Keys(times))
	slices.SortStableFunc(cells, func(a, b string) int { return times[b] - times[a] })
	spellings, settled := map[string]string{"": ""}, map[string]string{}
	if l.Like != nil {
		for _, level := range w.Levels {
			spellings[categoryKey(level)] = level
		}
	}
	var fresh []string
	for _, cell := range cells {
		level := category(cell)
		usual, known := spellings[categoryKey(level)]
		if _, exact := slices.BinarySearch(w.Levels, level); exact {
			usual = level
		}
		if !known {
			usual, spellings[categoryKey(level)], fresh = level, level, append(fresh, level)
		} else if usual != level && l.Like == nil {
			l.notice("in the covariate %s, %s is taken as %s", quote(w.Name), quote(level), quote(usual))
		}
		settled[cell] = usual
	}
	for r, cell := range c.Categories {
		c.Categories[r] = settled[cell]
	}
	if l.Like != nil && fresh != nil {
		l.notice("the model has not seen the %s %s, so the average effect is used there", quote(w.Name), listOf(fresh, 5))
	}
	if l.Like == nil && w.Reference != "" {
		if c.Reference = spellings[categoryKey(w.Reference)]; c.Reference == "" {
			return fmt.Errorf("--covariates: %s is never %s; its values are %s", quote(w.Name), quote(w.Reference), listOf(fresh, 20))
		}
	}
	return nil
}

// plainNumbers parses cells, or returns the row of one that is no number.
func plainNumbers(cells []string) (numbers []float32, row int, err error) {
	numbers = make([]float32, len(cells))
	for r, cell := range cells {
		var ok bool
		if numbers[r], ok = (numberStyle{point: '.'}).parse([]byte(cell)); ok {
			continue
		}
		if numbers[r] = nan; !isMissing(cell) {
			return nil, r, fmt.Errorf("%s is not a plain, finite number", quote(cell))
		}
	}
	return numbers, 0, nil
}

// decimalYears is plainNumbers for dates, each of which becomes the start of its period.
func (l *loader) decimalYears(cells []string) (years []float32, row int, err error) {
	if row, err := normaliseDates(cells, l.DateOrder, &l.set.Schema); err != nil {
		return nil, row, err
	}
	years = slices.Repeat([]float32{nan}, len(cells))
	for r, iso := range cells {
		if t, err := time.Parse(time.DateOnly[:len(iso)], iso); err == nil && iso != "" {
			years[r] = data.YearOf(t)
		}
	}
	return years, 0, nil
}
