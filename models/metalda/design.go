package metalda

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/models/gamma"
)

// MaxLevels is the most categories in one covariate.
const MaxLevels = 1000

// missingName is what the level "" is called.
const missingName = "(missing)"

// variable says how a covariate becomes terms of the regression: one for each
// level, and then a slope if it is numeric. A numeric one's only level is "",
// and only where numbers were missing.
type variable struct {
	data.CovariateColumn
	// Rows counts the training documents of each term.
	Rows []int `json:"rows"`
	// Mean and Deviation standardise a number, once it is brought within Range.
	Mean      float64    `json:"mean,omitempty"`
	Deviation float64    `json:"deviation,omitempty"`
	Range     [2]float64 `json:"range,omitzero"`
	// Compared are the two numbers whose difference in effect is reported.
	Compared [2]float64 `json:"compared,omitzero"`

	// first is the number of the first term.
	first int
}

// value is one covariate of one document: x in a term. The zero value is unknown.
type value struct {
	term int32
	x    float32
}

func compareValues(a, b value) int { return cmp.Or(cmp.Compare(a.term, b.term), cmp.Compare(a.x, b.x)) }

func newVariable(c *data.Covariate) (variable, error) {
	v := variable{CovariateColumn: c.Column()}
	if len(v.Levels) > MaxLevels {
		return v, fmt.Errorf("the covariate %q has %d categories; the limit is %d", c.Name, len(v.Levels), MaxLevels)
	}
	if v.Numeric {
		v.describeNumbers(c.Numbers)
		return v, nil
	}
	v.Rows = make([]int, len(v.Levels))
	for _, category := range c.Categories {
		level, _ := slices.BinarySearch(v.Levels, category)
		v.Rows[level]++
	}
	if c.Reference != "" && slices.Contains(v.Levels, c.Reference) { // which a sample of the rows may lack
		return v, nil
	}
	most := 0
	for i, level := range v.Levels {
		if level != "" && v.Rows[i] > most {
			v.Reference, most = level, v.Rows[i]
		}
	}
	return v, nil
}

func (v *variable) describeNumbers(numbers []float32) {
	var known []float64
	for _, x := range numbers {
		if !math.IsNaN(float64(x)) {
			known = append(known, float64(x))
		}
	}
	if len(known) < len(numbers) {
		v.Levels, v.Rows = []string{""}, []int{len(numbers) - len(known)}
	}
	v.Rows, v.Deviation = append(v.Rows, len(known)), 1
	if known == nil {
		return
	}
	slices.Sort(known)
	v.Range = [2]float64{known[0], known[len(known)-1]}
	if v.Mean = known[0]; v.Range[0] < v.Range[1] {
		v.Mean, v.Deviation = stat.PopMeanStdDev(known, nil)
	}
	// The quartiles, or the nearest pair beyond them that differ.
	for _, tail := range []float64{0.25, 0.1, 0.01, 0} {
		v.Compared = [2]float64{stat.Quantile(tail, stat.Empirical, known, nil), stat.Quantile(1-tail, stat.Empirical, known, nil)}
		if v.Compared[0] < v.Compared[1] {
			break
		}
	}
}

func (v *variable) standardise(x float64) float64 {
	return (min(max(x, v.Range[0]), v.Range[1]) - v.Mean) / v.Deviation
}

func (v *variable) slope() int32 { return int32(v.first + len(v.Levels)) }

// at returns the value of row r.
func (v *variable) at(c *data.Covariate, r int) value {
	category := ""
	if !v.Numeric {
		category = c.Categories[r]
	} else if x := float64(c.Numbers[r]); !math.IsNaN(x) {
		return value{v.slope(), gamma.Round(v.standardise(x))}
	}
	if level, known := slices.BinarySearch(v.Levels, category); known {
		return value{int32(v.first + level), 1}
	}
	return value{}
}

// design is all the covariates of a model. Term 0 is the intercept.
type design []variable

func newDesign(set *data.Set) (design, error) {
	d := make(design, len(set.Covariates))
	for i := range d {
		var err error
		if d[i], err = newVariable(&set.Covariates[i]); err != nil {
			return nil, err
		}
	}
	return d, d.layOut()
}

// layOut checks the variables, and numbers their terms.
func (d design) layOut() error {
	next := 1
	for i := range d {
		v, terms := &d[i], len(d[i].Levels)
		if v.Numeric {
			terms++
		}
		if terms == 0 || len(v.Rows) != terms || slices.Min(v.Rows) < 0 || slices.Max(v.Rows) == 0 || v.Numeric && !(v.Deviation > 0) {
			return errors.New("a covariate's description is damaged")
		}
		v.first, next = next, next+terms
	}
	return nil
}

// termNames names every term, the intercept included.
func (d design) termNames() []string {
	names := []string{"intercept"}
	for _, v := range d {
		for _, level := range v.Levels {
			names = append(names, v.Name+": "+cmp.Or(level, missingName))
		}
		if v.Numeric {
			names = append(names, fmt.Sprintf("%s: per %.4g", v.Name, v.Deviation))
		}
	}
	return names
}

// encode returns a value for each of a set's rows and each variable. A variable
// that the set lacks is unknown in every row.
func (d design) encode(set *data.Set) ([][]value, error) {
	rows, all := make([][]value, set.Rows()), make([]value, set.Rows()*len(d))
	for r := range rows {
		rows[r] = all[r*len(d) : (r+1)*len(d)]
	}
	for i := range d {
		c := set.Covariate(d[i].Name)
		if c == nil || len(rows) == 0 {
			continue
		}
		if d[i].Numeric != (c.Numbers != nil) {
			return nil, fmt.Errorf("the covariate %q is numeric in only one of the input and the model", c.Name)
		}
		for r := range rows {
			rows[r][i] = d[i].at(c, r)
		}
	}
	return rows, nil
}

// pattern is the documents that have the same values, and so the same α.
type pattern struct {
	values []value
	docs   int
}

// groupRows returns the distinct rows in ascending order, and each row's place among them.
func groupRows(rows [][]value) (patterns []pattern, places []int32) {
	order := num.UpTo[int32](len(rows))
	slices.SortFunc(order, func(a, b int32) int { return slices.CompareFunc(rows[a], rows[b], compareValues) })
	places = make([]int32, len(rows))
	for i, r := range order {
		if i == 0 || !slices.Equal(rows[r], rows[order[i-1]]) {
			patterns = append(patterns, pattern{values: rows[r]})
		}
		places[r] = int32(len(patterns) - 1)
		patterns[places[r]].docs++
	}
	return patterns, places
}

// matrix returns patterns of known values as the features of a gamma.Regression.
func (d design) matrix(patterns []pattern) *data.Sparse {
	m := &data.Sparse{Cols: len(d.termNames()) - 1, Offsets: []int64{0}}
	for _, p := range patterns {
		for _, v := range p.values {
			m.Index, m.Values = append(m.Index, uint32(v.term-1)), append(m.Values, v.x)
		}
		m.Offsets = append(m.Offsets, int64(len(m.Index)))
	}
	return m
}
