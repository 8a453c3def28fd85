package models

import (
	"time"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// Drifter is a model whose components' words change over the periods that its
// Summary.ByTime lists. Show, export and the report give them by period.
// Its predictions name each row's period in the Texts of the column PeriodColumn.
type Drifter interface {
	Model
	// Course returns a component's word probabilities, as periods × words.
	Course(component int) *data.Dense
}

// PeriodColumn is the column in which a Drifter predicts periods.
const PeriodColumn = "period"

// Courses returns a function that gives a component's Course, and up to n words
// of each period, ranked as by TopWords. It is nil for a model that is no Drifter.
func Courses(model Model, n int, relevance float64) func(component int) (*data.Dense, [][]Word) {
	drifter, ok := model.(Drifter)
	if !ok {
		return nil
	}
	m := model.Common()
	discounts := m.discounts(relevance)
	return func(k int) (*data.Dense, [][]Word) {
		course := drifter.Course(k)
		return course, m.rank(course, n, discounts)
	}
}

// addTimes dates the rows over ten days around a new year, each label a little later than the last.
func addTimes(set *data.Set, key random.Key) {
	if set.Times != nil {
		return
	}
	set.Times = make([]string, set.Rows())
	places := map[string]int{}
	for row, label := range set.Labels {
		if _, seen := places[label]; !seen {
			places[label] = len(places)
		}
		day := 28 + places[label]%3 + key.At(int64(row)).Below(8)
		set.Times[row] = time.Date(1999, time.December, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
}

// Spaced picks up to limit of n periods at even steps, from the first to the last.
func Spaced(n, limit int) []int {
	picks := make([]int, min(n, limit))
	for i := 1; i < len(picks); i++ {
		picks[i] = i * (n - 1) / (len(picks) - 1)
	}
	return picks
}
