package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

// traits are the columns that set each component apart.
type traits struct {
	// Columns name those that any list holds, and ids index them. Mean is
	// their overall mean, for a clustering.
	Columns []string  `json:"columns"`
	Mean    []float32 `json:"mean,omitempty"`
	// Unit says that the values are those of rows scaled to length 1.
	Unit bool `json:"unit"`
	// Shares says that they are those of rows scaled to a total of 1.
	Shares bool        `json:"shares,omitempty"`
	Lists  []traitList `json:"lists"`
}

type traitList struct {
	IDs    []int     `json:"ids"`
	Values []float32 `json:"values"`
	// Scores are the values less the overall mean, in standard deviations. Where
	// the model records neither, they are the values.
	Scores rounded `json:"scores"`
	// columns are the ids' places in the input.
	columns []int
}

func newTraits(m *models.Fitted, shown int) *traits {
	t, ids := &traits{Columns: []string{}}, map[int]int{}
	mean, scale := standardization(m)
	t.Unit = mean != nil && m.Summary.Clusters.Projection.Form == models.RowUnit
	t.Shares = mean != nil && m.Summary.Clusters.Projection.Form == models.RowShares
	scores, sizes := make([]float64, m.Schema.Width), make([]float64, m.Schema.Width)
	for k := range m.Size() {
		centre := m.Components.Row(k)
		for c, v := range centre {
			scores[c] = float64(v)
			if mean != nil {
				scores[c] = min(max((scores[c]-float64(mean[c]))*scale[c], -math.MaxFloat32), math.MaxFloat32)
			}
			sizes[c] = math.Abs(scores[c])
		}
		l := traitList{IDs: []int{}}
		for _, c := range eval.Top(sizes, shown) {
			if sizes[c] == 0 || mean != nil && sizes[c] < 1e-3 {
				break
			}
			if _, ok := ids[c]; !ok {
				ids[c], t.Columns = len(t.Columns), append(t.Columns, columnName(m, c))
				if mean != nil {
					t.Mean = append(t.Mean, mean[c])
				}
			}
			l.IDs, l.Values, l.Scores = append(l.IDs, ids[c]), append(l.Values, centre[c]), append(l.Scores, float32(scores[c]))
			l.columns = append(l.columns, c)
		}
		t.Lists = append(t.Lists, l)
	}
	return t
}

// describe spells a row's values in the columns that set component k apart most.
func (t *traits) describe(k int, row []float32) string {
	const most = 4
	l := t.Lists[k]
	parts := make([]string, min(len(l.IDs), most))
	for i := range parts {
		parts[i] = fmt.Sprintf("%s %v", t.Columns[l.IDs[i]], row[l.columns[i]])
	}
	return strings.Join(parts, ", ")
}

// standardization returns each column's mean and the reciprocal of its standard
// deviation, which is 0 for a constant column, or nil where the model has none.
func standardization(m *models.Fitted) (mean []float32, scale []float64) {
	c := m.Summary.Clusters
	if c == nil || c.Mean == nil {
		return nil, nil
	}
	// A sample can miss a column's rare large values, but the rows cannot vary
	// less than their centres do.
	scale = make([]float64, len(c.Mean))
	for k, share := range m.Summary.Shares {
		for j, v := range m.Components.Row(k) {
			gap := float64(v) - float64(c.Mean[j])
			scale[j] += share * gap * gap
		}
	}
	for j, between := range scale {
		if scale[j] = 0; c.Spread[j] > 0 {
			scale[j] = 1 / max(float64(c.Spread[j]), math.Sqrt(max(between, 0)))
		}
	}
	return c.Mean, scale
}

func columnName(m *models.Fitted, c int) string {
	if !m.Summary.Words && (m.Schema.Columns == nil || m.Schema.Numbered) {
		return "column " + plain.Line(m.Schema.Column(c), maxName)
	}
	return plain.Line(m.Schema.Column(c), maxName)
}

// plane is a clustering in its projection.
type plane struct {
	// Axes describe the two directions; the second is empty for a single column.
	Axes   [2]string      `json:"axes"`
	Sizes  []int          `json:"sizes"`
	Places []models.Place `json:"places"`
	// Points are some of the input's Rows rows.
	Points points `json:"points"`
	Rows   int    `json:"rows"`
}

type points struct {
	X       []float32 `json:"x"`
	Y       []float32 `json:"y"`
	Cluster []int32   `json:"cluster"`
	IDs     []string  `json:"ids"`
	Labels  []string  `json:"labels,omitempty"`
}

func newPlane(v *view) *plane {
	c := v.Summary.Clusters
	p := &plane{
		Axes: [2]string{axisName(v.Fitted, 0), axisName(v.Fitted, 1)}, Sizes: c.Sizes, Places: c.Places,
		Points: points{X: []float32{}, Y: []float32{}},
	}
	if v.input == nil {
		return p
	}
	p.Rows = v.input.Rows()
	locate, pts := c.Projection.Locator(v.input), &p.Points
	for i, r := range v.sample {
		x, y := locate(r)
		if v.sampleBest[i] < 0 || !(math.Abs(x)+math.Abs(y) <= math.MaxFloat32) {
			continue
		}
		pts.X, pts.Y, pts.Cluster = append(pts.X, float32(x)), append(pts.Y, float32(y)), append(pts.Cluster, v.sampleBest[i])
		pts.IDs = append(pts.IDs, plain.Line(v.input.ID(r), maxName))
		if v.input.Labels != nil {
			pts.Labels = append(pts.Labels, plain.Line(v.input.Labels[r], maxName))
		}
	}
	return p
}

// axisName names the columns that weigh most on an axis.
func axisName(m *models.Fitted, axis int) string {
	c := m.Summary.Clusters
	p := &c.Projection
	if p.Plain {
		if axis >= len(p.Columns) {
			return ""
		}
		return columnName(m, p.Columns[axis])
	}
	sizes := make([]float64, len(p.Columns))
	for i, column := range p.Columns {
		if sizes[i] = math.Abs(float64(p.Axes[axis][i])); c.Spread != nil {
			sizes[i] *= float64(c.Spread[column])
		}
	}
	var names []string
	top := eval.Top(sizes, 3)
	for _, i := range top {
		if sizes[i] > sizes[top[0]]/3 {
			names = append(names, fmt.Sprintf("%s %s", map[bool]string{true: "more", false: "less"}[p.Axes[axis][i] > 0], columnName(m, p.Columns[i])))
		}
	}
	return strings.Join(names, ", ")
}
