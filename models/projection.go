package models

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// Projection is a linear map from rows to a plane. Coordinate j of a row v is
//
//	Σ_i Axes[j][i]·v[Columns[i]] − Origin[j]
//
// The axes are the two directions in which the clusters' means differ most,
// with columns standardised. Where the means span no plane, the rows' own
// principal components make up the rest.
type Projection struct {
	// Plain says that the coordinates are simply the input's one or two columns.
	Plain bool `json:"plain,omitempty"`
	// Form says how v is made from a row's values.
	Form    RowForm      `json:"form,omitempty"`
	Columns []int        `json:"columns"`
	Axes    [2][]float32 `json:"axes"`
	Origin  [2]float64   `json:"origin"`
}

// RowForm is a way of scaling a row.
type RowForm string

// The forms of a row.
const (
	// RowAsRead leaves the values as they are.
	RowAsRead RowForm = ""
	// RowUnit scales the row to length 1.
	RowUnit RowForm = "unit"
	// RowShares scales the row to a total of 1.
	RowShares RowForm = "shares"
	// RowRoots takes the square roots of the row's proportions. It is for words,
	// whose columns are then not standardised.
	RowRoots RowForm = "roots"
)

// Locator returns the function that gives the coordinates of a row of set,
// which must have the model's columns. It is not safe for concurrent use.
func (p *Projection) Locator(set *data.Set) func(row int) (x, y float64) {
	return p.locator(newRowReader(set, p.Form))
}

func (p *Projection) locator(rows *rowReader) func(row int) (x, y float64) {
	axes := make([][2]float64, rows.set.Cols())
	for i, c := range p.Columns {
		axes[c] = [2]float64{float64(p.Axes[0][i]), float64(p.Axes[1][i])}
	}
	return func(row int) (x, y float64) {
		index, values := rows.read(row)
		for i, c := range index {
			x += axes[c][0] * float64(values[i])
			y += axes[c][1] * float64(values[i])
		}
		return x - p.Origin[0], y - p.Origin[1]
	}
}

// columnStats are each column's mean, its standard deviation, and the variance
// of the clusters' means.
type columnStats struct{ mean, spread, between []float64 }

func measureColumns(rows *rowReader, strata []stratum) columnStats {
	width := rows.set.Cols()
	mean, square, between := make([]float64, width), make([]float64, width), make([]float64, width)
	within := make([]float64, width) // one cluster's means
	var touched []uint32
	for _, s := range strata {
		touched = touched[:0]
		for i, r := range s.rows {
			index, values := rows.read(r)
			for j, c := range index {
				v := float64(values[j])
				if within[c] == 0 && v != 0 {
					touched = append(touched, c)
				}
				within[c] += s.weights[i] * v
				square[c] += s.share * s.weights[i] * v * v
			}
		}
		for _, c := range touched {
			mean[c] += s.share * within[c]
			between[c] += s.share * within[c] * within[c]
			within[c] = 0
		}
	}
	const rounding = 1e-12 // of the sums, relative to the squared mean
	for c, m := range mean {
		if variance := square[c] - m*m; variance > rounding*m*m {
			square[c], between[c] = math.Sqrt(variance), max(between[c]-m*m, 0)
		} else {
			square[c], between[c] = 0, 0
		}
	}
	return columnStats{mean: mean, spread: square, between: between}
}

const (
	maxProjected = 512 // columns; those that tell the clusters apart best
	maxFillRows  = 512 // rows whose principal components complete a plane
	powerSteps   = 40
)

// space is the projected columns, centred and scaled.
type space struct {
	rows    *rowReader
	columns []int
	slot    []int // by column: its place in columns, or -1
	// A value v becomes v·scale − shift.
	scale, shift []float64
}

func newSpace(rows *rowReader, stats columnStats) *space {
	s := &space{rows: rows, slot: slices.Repeat([]int{-1}, len(stats.mean))}
	scale := func(c int) float64 {
		if rows.form == RowRoots {
			return 1
		}
		return 1 / stats.spread[c]
	}
	merit := make([]float64, len(stats.mean))
	for c, spread := range stats.spread {
		if spread > 0 {
			// The second term decides only where the clusters do not differ.
			merit[c] = (stats.between[c] + 1e-6*spread*spread) * scale(c) * scale(c)
			s.columns = append(s.columns, c)
		}
	}
	slices.SortFunc(s.columns, func(a, b int) int { return cmp.Or(cmp.Compare(merit[b], merit[a]), a-b) })
	s.columns = s.columns[:min(len(s.columns), maxProjected)]
	slices.Sort(s.columns)
	for i, c := range s.columns {
		s.slot[c], s.scale, s.shift = i, append(s.scale, scale(c)), append(s.shift, stats.mean[c]*scale(c))
	}
	return s
}

// average returns the weighted mean of some rows, times factor.
func (s *space) average(rows []int, weights []float64, factor float64) []float64 {
	mean := make([]float64, len(s.columns))
	for i, r := range rows {
		index, values := s.rows.read(r)
		for j, c := range index {
			if at := s.slot[c]; at >= 0 {
				mean[at] += weights[i] * float64(values[j])
			}
		}
	}
	for i := range mean {
		mean[i] = (mean[i]*s.scale[i] - s.shift[i]) * factor
	}
	return mean
}

// means returns vectors whose scatter is the covariance of the clusters' means.
func (s *space) means(strata []stratum) (vectors [][]float64) {
	for _, st := range strata {
		vectors = append(vectors, s.average(st.rows, st.weights, math.Sqrt(st.share)))
	}
	return vectors
}

// points returns vectors whose scatter estimates the covariance of the rows.
func (s *space) points(strata []stratum) (vectors [][]float64) {
	for _, st := range strata {
		n := min(len(st.rows), max(maxFillRows/len(strata), 1))
		for i := range n {
			row := st.rows[i*len(st.rows)/n]
			vectors = append(vectors, s.average([]int{row}, []float64{1}, math.Sqrt(st.share/float64(n))))
		}
	}
	return vectors
}

func fitProjection(rows *rowReader, strata []stratum, stats columnStats) Projection {
	if width := len(stats.mean); width <= 2 && rows.form == RowAsRead {
		return Projection{Plain: true, Columns: []int{0, 1}[:width], Axes: [2][]float32{[]float32{1, 0}[:width], []float32{0, 1}[:width]}}
	}
	s := newSpace(rows, stats)
	p := Projection{Form: rows.form, Columns: s.columns}
	means := s.means(strata)
	previous := make([]float64, len(s.columns))
	for j := range p.Axes {
		axis, ok := leadingAxis(means, previous)
		if !ok {
			axis, _ = leadingAxis(s.points(strata), previous)
		}
		previous = slices.Clone(axis)
		floats.Mul(axis, s.scale)
		p.Axes[j] = narrow(axis)
		for i, c := range s.columns {
			p.Origin[j] += float64(p.Axes[j][i]) * stats.mean[c]
		}
	}
	return p
}

// leadingAxis finds by power iteration the unit vector, at right angles to
// across, along which the vectors scatter most. Its largest entry is positive.
// It returns zeros and false where they do not scatter.
func leadingAxis(vectors [][]float64, across []float64) ([]float64, bool) {
	const negligible = 1e-9 // a variance; the columns' own are near 1
	axis, next := make([]float64, len(across)), make([]float64, len(across))
	for i := range axis {
		axis[i] = random.New(0, "projection").At(int64(i)).Float() - 0.5
	}
	floats.AddScaled(axis, -floats.Dot(axis, across), across)
	for range powerSteps {
		clear(next)
		for _, v := range vectors {
			floats.AddScaled(next, floats.Dot(v, axis), v)
		}
		floats.AddScaled(next, -floats.Dot(next, across), across)
		length := floats.Norm(next, 2)
		if length < negligible {
			return make([]float64, len(across)), false
		}
		floats.ScaleTo(axis, 1/length, next)
	}
	if floats.Max(axis) < -floats.Min(axis) {
		floats.Scale(-1, axis)
	}
	return axis, true
}
