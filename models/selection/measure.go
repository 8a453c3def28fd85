package selection

import (
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/models"
)

// Measure is one score across the sizes.
type Measure struct {
	Name     string
	Minimize bool
	// Mean, Low and High are over the seeds, for each size in turn. They are NaN
	// at a size that has no such score.
	Mean, Low, High []float64
	// Best is the size with the best mean, or 0 where none has one.
	Best int
	// Elbow is set for a score that only falls as the size grows, so that Best
	// says little: it is the size after which the fall slows most.
	Elbow int
}

// Score returns the fit's score of that name, or NaN where it has no finite one.
func (f Fit) Score(name string) float64 {
	if v := models.ScoreOf(f.Scores, name); !math.IsInf(v, 0) {
		return v
	}
	return math.NaN()
}

// measure gathers every score that any fit has.
func measure(sizes []int, fits []Fit) []Measure {
	var measures []Measure
	for _, fit := range fits {
		at := 0 // a score that earlier fits lack goes after the one it follows
		for _, s := range fit.Scores {
			known := slices.IndexFunc(measures, func(m Measure) bool { return m.Name == s.Name })
			if known < 0 {
				measures, known = slices.Insert(measures, at, newMeasure(s, sizes, fits)), at
			}
			at = known + 1
		}
	}
	return measures
}

func newMeasure(s models.Score, sizes []int, fits []Fit) Measure {
	m, best := Measure{Name: s.Name, Minimize: s.Minimize}, math.NaN()
	for _, size := range sizes {
		var values []float64
		for _, fit := range fits {
			if v := fit.Score(s.Name); fit.Size == size && !math.IsNaN(v) {
				values = append(values, v)
			}
		}
		if values == nil {
			values = []float64{math.NaN()}
		}
		mean := stat.Mean(values, nil)
		m.Mean, m.Low, m.High = append(m.Mean, mean), append(m.Low, slices.Min(values)), append(m.High, slices.Max(values))
		if m.Best == 0 && !math.IsNaN(mean) || m.Minimize && mean < best || !m.Minimize && mean > best {
			m.Best, best = size, mean
		}
	}
	if m.Minimize {
		m.Elbow = elbow(sizes, m.Mean)
	}
	return m
}

// noise is the fraction of a score's whole fall that it may rise by, from one
// size to the next, and still count as only falling.
const noise = 0.005

// elbow returns the size whose value lies farthest below the straight line from
// the first value to the last. It is 0 where the values rise or do not bend.
func elbow(sizes []int, values []float64) int {
	last := len(values) - 1
	fall := values[0] - values[last]
	if floats.HasNaN(values) || fall <= 0 {
		return 0
	}
	size, deepest := 0, noise*fall
	for i := 1; i <= last; i++ {
		if values[i]-values[i-1] > noise*fall {
			return 0
		}
		line := values[0] - fall*float64(sizes[i]-sizes[0])/float64(sizes[last]-sizes[0])
		if line-values[i] > deepest {
			size, deepest = sizes[i], line-values[i]
		}
	}
	return size
}

// WriteCSV writes one row for each fit: its size, its seed and its scores.
func (r *Result) WriteCSV(w io.Writer) error {
	rows := [][]string{{"k", "seed"}}
	for _, m := range r.Measures {
		rows[0] = append(rows[0], m.Name)
	}
	for _, fit := range r.Fits {
		row := []string{strconv.Itoa(fit.Size), strconv.FormatUint(fit.Seed, 10)}
		for _, m := range r.Measures {
			cell := ""
			if v := fit.Score(m.Name); !math.IsNaN(v) {
				cell = strconv.FormatFloat(v, 'g', -1, 64)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}
