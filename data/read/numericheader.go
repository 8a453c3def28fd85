package read

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

var errNumericHeader = errors.New("these numbers could be data or the columns' names; pass --header yes or --header no")

// run is what is regular about a row of numbers.
type run struct {
	// direction is 1 where they rise throughout, -1 where they fall, and otherwise 0.
	direction int
	// uneven is the most that a step differs from their mean, as a share of it.
	uneven float64
	whole  bool
}

// runOf describes some columns of a row.
func runOf(row sampleRow, columns []int) run {
	values := make([]float64, len(columns))
	for i, c := range columns {
		var err error
		if values[i], err = strconv.ParseFloat(strings.Replace(row.cell(c), ",", ".", 1), 64); err != nil {
			return run{}
		}
	}
	step := (values[len(values)-1] - values[0]) / float64(len(values)-1)
	r := run{whole: !slices.ContainsFunc(values, func(v float64) bool { return v != math.Trunc(v) })}
	for i, v := range values[1:] {
		if !((v-values[i])*step > 0) {
			return run{whole: r.whole}
		}
		r.uneven = max(r.uneven, math.Abs((v-values[i])/step-1))
	}
	r.direction = int(math.Copysign(1, step))
	return r
}

// isScale decides whether a first row of numbers in the given columns names them, as
// bins, times or wavelengths do: by being regular in a way that no row below it is.
// The fewer the columns, the likelier that is by chance.
func isScale(top sampleRow, body []sampleRow, columns []int) (bool, error) {
	n := len(columns)
	if n < 3 || len(body) < 2 {
		return false, nil
	}
	first := runOf(top, columns)
	if first.direction == 0 {
		return false, nil
	}
	const rounding = 0.05 // as in 0.33, 0.67, 1
	even, sorted, whole := first.uneven <= rounding, true, true
	for _, row := range body {
		r := runOf(row, columns)
		alike := r.direction == first.direction
		even, sorted, whole = even && !(alike && r.uneven <= first.uneven+1e-6), sorted && !alike, whole && r.whole
	}
	rises, many := first.direction > 0, len(body) >= 10
	switch {
	case rises && !first.whole && whole && (many || first.uneven <= rounding): // bins above counts
	case even && (n > 4 || n > 3 && rises && !first.whole), sorted && n >= 12 && many:
	case (even || sorted) && top.cells[0] == "" && body[0].cell(0) != "": // above the rows' names
	case even && (n > 3 || rises && many), sorted && (n >= 12 || n >= 6 && many):
		return false, errNumericHeader
	default:
		return false, nil
	}
	return true, nil
}
