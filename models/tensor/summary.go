package tensor

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
)

// leastExplained is the part of a view that a component must explain to count as
// in it, under the methods that have no switches.
const leastExplained = 0.01

// In reports whether component k is in view v. For Bayes, that is more likely
// than not. Otherwise it explains 1% of the view.
func (m *Model) In(k, v int) bool {
	if m.Method == Bayes {
		return m.Views[v].Inclusion[k] >= 0.5
	}
	return m.Views[v].Explained[k] >= leastExplained
}

func (t *trainer) facts(m *Model) []models.Fact {
	facts := []models.Fact{{Name: "method", Text: string(m.Method)}}
	for v, b := range t.blocks {
		text := b.Shape(b.rows)
		if all := float64(b.rows) * b.Cells(); b.cells < all {
			text += fmt.Sprintf(", %.3g%% known", 100*b.cells/all)
		} else if b.hasZeros() {
			text += fmt.Sprintf(", %.3g%% listed and the rest zeros", 100*float64(len(b.x.Values()))/all)
		}
		if m.Method == Tucker {
			core := data.NewTensor("", t.ranks[v]...)
			text += ", core " + core.Shape(m.Size())
		}
		text += fmt.Sprintf(", RMSE %.4g", m.Views[v].Scale*math.Sqrt(float64(t.errors.Values[v])/b.cells))
		facts = append(facts, models.Fact{Name: strings.TrimSpace("tensor " + b.Name), Text: text})
	}
	return append(facts, m.sharing()...)
}

// sharing lists the components by the views that they are in.
func (m *Model) sharing() (facts []models.Fact) {
	for k, size := range m.Sizes {
		var in []string
		for v, t := range m.tensors() {
			if m.In(k, v) {
				in = append(in, t.Name)
			}
		}
		var kind string
		switch {
		case size == 0:
			kind = "unused"
		case len(m.Views) == 1:
			continue
		case len(in) == 0:
			kind = "under 1% of every view"
		case len(in) == 1:
			kind = "only in " + in[0]
		default:
			kind = "shared by " + strings.Join(in, ", ")
		}
		if at := slices.IndexFunc(facts, func(f models.Fact) bool { return f.Name == kind }); at >= 0 {
			facts[at].Text = strings.Replace(facts[at].Text, "component ", "components ", 1) + ", " + strconv.Itoa(k)
		} else {
			facts = append(facts, models.Fact{Name: kind, Text: "component " + strconv.Itoa(k)})
		}
	}
	return facts
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

// Tables implements models.Tabulator. With Predict's scores, the factors, the
// cores and the means give the fitted cells.
func (m *Model) Tables() (tables []models.Table) {
	if len(m.Views) > 1 || m.Method == Bayes {
		tables = append(tables, m.sharingTable())
	}
	for v, t := range m.tensors() {
		view, of := m.Views[v], ""
		if t.Name != "" {
			of = " in " + t.Name
		}
		columns := "component_"
		if m.Method == Tucker {
			columns = "basis_"
		}
		for mode, f := range view.Factors {
			names := make([]string, f.Rows)
			for level := range names {
				names[level] = t.Modes[mode].Level(level)
			}
			tables = append(tables, models.Table{
				Name: member("factor", v, mode), Title: "The factor of " + t.Modes[mode].Name + of,
				Header: append([]string{t.Modes[mode].Name}, numbered(columns, f.Cols)...), Names: names, Values: f,
			})
		}
		if tables = append(tables, m.coreTable(v, of)); len(view.Means) > 0 {
			tables = append(tables, models.Table{
				Name: member("means", v), Title: "The mean that was subtracted" + of, Header: []string{"cell", "mean"},
				Names: numbered("", len(view.Means)), Values: &data.Dense{Rows: len(view.Means), Cols: 1, Values: view.Means},
			})
		}
	}
	return tables
}

func (m *Model) sharingTable() models.Table {
	table := models.Table{
		Name: "sharing", Title: "Which views each component is in (1 or 0), and how much of each it explains",
		Header: []string{"component"}, Names: numbered("", m.Size()),
	}
	var columns []float32
	add := func(what string, values func(v int) []float32) {
		for v, t := range m.tensors() {
			table.Header, columns = append(table.Header, strings.TrimSpace(what+" "+t.Name)), append(columns, values(v)...)
		}
	}
	add("in", func(v int) []float32 {
		in := make([]float32, m.Size())
		for k := range in {
			if m.In(k, v) {
				in[k] = 1
			}
		}
		return in
	})
	if add("explains", func(v int) []float32 { return m.Views[v].Explained }); m.Method == Bayes {
		add("probability", func(v int) []float32 { return m.Views[v].Inclusion })
	}
	table.Values = (&data.Dense{Rows: len(table.Header) - 1, Cols: m.Size(), Values: columns}).Transposed()
	return table
}

// coreTable gives view v's core for Predict's scores and in the input's units.
func (m *Model) coreTable(v int, of string) models.Table {
	view := m.Views[v]
	core, scales := &data.Dense{Rows: view.Core.Rows, Cols: m.Size(), Values: slices.Clone(view.Core.Values)}, make([]float64, m.Size())
	for k, size := range m.Sizes {
		if size > 0 {
			scales[k] = view.Scale / size
		}
	}
	scaleColumns(core, scales)
	table := models.Table{
		Name: member("core", v), Title: "The components' weights" + of, Values: core,
		Header: append([]string{"core"}, numbered("component_", m.Size())...), Names: []string{"weight"},
	}
	if m.Method != Tucker {
		return table
	}
	table.Title, table.Names = "The core"+of+", with a row for each tuple of basis vectors", make([]string, core.Rows)
	for row := range table.Names {
		rest, tuple := row, make([]string, len(view.Factors))
		for mode, f := range slices.Backward(view.Factors) {
			tuple[mode], rest = strconv.Itoa(rest%f.Cols), rest/f.Cols
		}
		table.Names[row] = strings.Join(tuple, " ")
	}
	return table
}
