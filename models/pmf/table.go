package pmf

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
)

// The two sides, as the rows and the columns of the matrix.
const (
	users = 0
	items = 1
)

var sideNames = [2]string{"user", "item"}

// units take a fitted value back to a rating.
type units struct {
	Mean  float64 `json:"mean"`
	Scale float64 `json:"scale"`
	// Low and High bound the training ratings, and so the predictions.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// table is training ratings as a users × items matrix with mean 0 and variance 1.
type table struct {
	*data.Sparse
	units
	// By side: the ids that have a rating, and how many each has.
	ids    [2][]string
	counts [2][]float64
}

func newTable(set *data.Set, noticef func(string, ...any)) (*table, error) {
	r := set.Ratings
	switch err := set.ValidateAny(); {
	case err != nil:
		return nil, err
	case r == nil || len(r.Values) == 0:
		return nil, errors.New("the input has no ratings: rows of a user, an item and a value")
	case len(r.Values) > math.MaxUint32:
		return nil, fmt.Errorf("there are %d ratings; the limit is %d", len(r.Values), uint32(math.MaxUint32))
	}
	if row := slices.IndexFunc(r.Values, func(v float32) bool { return math.IsNaN(float64(v)) }); row >= 0 {
		return nil, fmt.Errorf("row %s has no rating", set.ID(row))
	}
	t := new(table)
	var rows, cols []uint32
	t.ids[users], rows = compact(r.Users, r.User)
	t.ids[items], cols = compact(r.Items, r.Item)
	t.Sparse = (&data.Ratings{Users: t.ids[users], Items: t.ids[items], User: rows, Item: cols, Values: r.Values}).Matrix(noticef)
	t.standardize()
	t.counts = [2][]float64{make([]float64, t.Rows()), make([]float64, t.Cols)}
	for u := range t.Rows() {
		t.counts[users][u] = float64(t.Offsets[u+1] - t.Offsets[u])
	}
	for _, i := range t.Index {
		t.counts[items][i]++
	}
	if t.Low == t.High {
		noticef("every rating is %g, so the model can predict nothing else; it learns from ratings that differ, not from which pairs occur", t.Low)
	}
	return t, nil
}

// compact leaves out the ids that no row has, and renumbers the rows' places.
func compact(ids []string, places []uint32) (used []string, renumbered []uint32) {
	var names data.Names
	known, renumbered := make([]uint32, len(ids)), make([]uint32, len(places))
	for row, p := range places {
		if known[p] == 0 {
			known[p] = names.Place(ids[p]) + 1
		}
		renumbered[row] = known[p] - 1
	}
	return names.List, renumbered
}

func (t *table) standardize() {
	n, sum, squares := float64(len(t.Values)), 0.0, 0.0
	for _, v := range t.Values {
		sum += float64(v)
	}
	t.Mean, t.Low, t.High = sum/n, float64(slices.Min(t.Values)), float64(slices.Max(t.Values))
	for _, v := range t.Values {
		squares += (float64(v) - t.Mean) * (float64(v) - t.Mean)
	}
	t.Scale = cmp.Or(math.Sqrt(squares/n), 1)
	for i, v := range t.Values {
		t.Values[i] = float32((float64(v) - t.Mean) / t.Scale)
	}
}
