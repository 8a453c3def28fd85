package data

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpufit/gpufit/internal/raw"
)

// Covariate is one thing known of each row, such as its author's party or its
// year. Exactly one of Categories and Numbers is set.
type Covariate struct {
	Name string
	// Categories has "" for a missing value.
	Categories []string
	// Numbers has NaN for a missing value.
	Numbers []float32
	// Reference, unless empty, is the category that the others are compared with.
	Reference string
	// Dates says that Numbers were dates, and are years with a fraction.
	Dates bool
	// Unasked says that it is the rows' labels, taken because no covariate was named.
	Unasked bool
}

// YearOf returns a day as the number that a Covariate holds.
func YearOf(day time.Time) float32 {
	return float32(float64(day.Year()) + float64(day.YearDay()-1)/366)
}

// DateOf is the inverse of YearOf, in ISO 8601.
func DateOf(year float32) string {
	whole, fraction := math.Modf(float64(year))
	return time.Date(int(whole), 1, 1+int(math.Round(366*fraction)), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
}

// CovariateColumn is what a Schema remembers of a Covariate.
type CovariateColumn struct {
	Name      string `json:"name"`
	Numeric   bool   `json:"numeric,omitempty"`
	Dates     bool   `json:"dates,omitempty"`
	Reference string `json:"reference,omitempty"`
	Unasked   bool   `json:"unasked,omitempty"`
	// Levels are the categories that occur, sorted. They include "" where a value is missing.
	Levels []string `json:"levels,omitempty"`
}

// Column describes the covariate.
func (c *Covariate) Column() CovariateColumn {
	levels := map[string]bool{}
	for _, category := range c.Categories {
		levels[category] = true
	}
	return CovariateColumn{Name: c.Name, Numeric: c.Numbers != nil, Dates: c.Dates, Reference: c.Reference, Unasked: c.Unasked, Levels: slices.Sorted(maps.Keys(levels))}
}

// CovariateColumns describes each of the set's covariates.
func (s *Set) CovariateColumns() (columns []CovariateColumn) {
	for _, c := range s.Covariates {
		columns = append(columns, c.Column())
	}
	return columns
}

// Covariate returns the covariate with that name, or nil.
func (s *Set) Covariate(name string) *Covariate {
	if i := slices.IndexFunc(s.Covariates, func(c Covariate) bool { return c.Name == name }); i >= 0 {
		return &s.Covariates[i]
	}
	return nil
}

// Determines reports whether rows with one category in a always have one in b,
// as a speaker has one party. Rows that lack either are passed over.
func Determines(a, b []string) bool {
	if len(a) == 0 || len(a) != len(b) {
		return false
	}
	implied := map[string]string{}
	for r, category := range a {
		if category == "" || b[r] == "" {
			continue
		}
		if first, seen := implied[category]; seen && first != b[r] {
			return false
		}
		implied[category] = b[r]
	}
	return true
}

func (s *Set) validateCovariates() error {
	for i, c := range s.Covariates {
		switch n := len(c.Categories) + len(c.Numbers); {
		case c.Name == "":
			return errors.New("a covariate has no name")
		case s.Covariate(c.Name) != &s.Covariates[i]:
			return fmt.Errorf("two covariates are called %q", c.Name)
		case c.Categories != nil && c.Numbers != nil:
			return fmt.Errorf("the covariate %q has both categories and numbers", c.Name)
		case n != s.Rows():
			return fmt.Errorf("the covariate %q has %d values for %d rows", c.Name, n, s.Rows())
		}
		if r := slices.IndexFunc(c.Numbers, func(x float32) bool { return math.IsInf(float64(x), 0) }); r >= 0 {
			return fmt.Errorf("the covariate %q is infinite in row %d", c.Name, r+1)
		}
	}
	return nil
}

func cutCovariates(all []Covariate, lo, hi int) (out []Covariate) {
	for _, c := range all {
		c.Categories, c.Numbers = cut(c.Categories, lo, hi), cut(c.Numbers, lo, hi)
		out = append(out, c)
	}
	return out
}

func pickCovariates(all []Covariate, rows []int) (out []Covariate) {
	for _, c := range all {
		c.Categories, c.Numbers = pick(c.Categories, rows), pick(c.Numbers, rows)
		out = append(out, c)
	}
	return out
}

// hashedCovariates returns their parts of Set.Hash: none where there are none.
func hashedCovariates(all []Covariate) (parts [][]byte) {
	for _, c := range all {
		var text []byte
		for _, category := range c.Categories {
			text = append(binary.AppendUvarint(text, uint64(len(category))), category...)
		}
		parts = append(parts, []byte(c.Name), []byte(c.Reference), text, raw.Bytes(c.Numbers))
	}
	return parts
}
