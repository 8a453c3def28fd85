package tensor

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// model turns the best state into a Model, in a form that depends little on the start.
func (t *trainer) model(result *train.Result, set *data.Set) (*Model, error) {
	t.state = t.best
	if t.cfg.Method == Tucker {
		t.turnToAxes(t.workspace)
	}
	t.gatherScales()
	m := &Model{Method: t.cfg.Method, Views: t.views}
	t.state = t.sorted()
	outlines := t.fixSigns()
	m.Sizes = t.sizes()
	m.Mean, m.Precision = t.scorePrior()
	var components []float32
	for v, p := range t.state.views {
		view := &m.Views[v]
		view.Core, view.Noise, view.Explained = p.core, t.noiseOf(v), t.explained(v)
		for mode, f := range p.modes {
			view.Factors = append(view.Factors, f.values)
			components = append(components, outlines[v].modes[mode].values.Values...)
		}
		if t.cfg.Method == Bayes {
			view.Inclusion = t.on.Row(v)
		}
	}
	scaleColumns(t.scores.values, m.Sizes)
	summary, k := models.SummarizeScores(set, t.scores.values), t.cfg.Rank
	summary.Factors = &models.Factors{Signed: true, Measure: "squares"}
	m.Fitted = models.NewFitted(result, (&data.Dense{Rows: len(components) / k, Cols: k, Values: components}).Transposed(), summary)
	m.nameLevels()
	m.Summary.Facts = t.facts(m)
	return m, cmp.Or(t.err, m.Components.Validate())
}

// gatherScales gives the scores a mean square of 1 and the factors' columns length
// 1, and leaves their sizes in the cores. What is not in a view gets zeros there.
func (t *trainer) gatherScales() {
	const negligible = 1e-5 // as a root mean square, where the view's is 1
	sizes := normalize(t.scores.values, math.Sqrt(float64(t.scores.values.Rows)))
	for i := 0; t.scores.variances != nil && i < len(t.scores.variances.Values); i++ {
		size := sizes[i%len(sizes)]
		t.scores.variances.Values[i] = float32(min(float64(t.scores.variances.Values[i])/max(size*size, 1e-30), 1e6))
	}
	for v, p := range t.state.views {
		if scaleColumns(p.core, sizes); p.tucker {
			continue
		}
		for _, f := range p.modes {
			scaleColumns(p.core, normalize(f.values, 1))
		}
		kept := make([]float64, len(sizes))
		for k, weight := range p.core.Values {
			if t.on.Row(v)[k] >= 0.5 && float64(weight) > negligible*math.Sqrt(t.blocks[v].Cells()) {
				kept[k] = 1
			}
		}
		scaleColumns(p.core, kept)
		for _, f := range p.modes {
			scaleColumns(f.values, kept)
		}
	}
}

// sizes returns Model.Sizes, once the scales are gathered.
func (t *trainer) sizes() []float64 {
	sizes := make([]float64, t.cfg.Rank)
	for v, p := range t.state.views {
		_, squares := columnSums(p.core)
		floats.AddScaled(sizes, t.views[v].Scale*t.views[v].Scale, squares)
	}
	for k, square := range sizes {
		sizes[k] = math.Sqrt(square)
	}
	return sizes
}

// sorted puts the largest component first, and returns the state with variances for the scores alone.
func (t *trainer) sorted() *state {
	sizes, order := t.sizes(), num.UpTo[int](t.cfg.Rank)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	s := t.certain()
	s.scores = t.scores
	arrays := []*data.Dense{s.scores.values, s.scores.variances, s.on}
	for _, p := range s.views {
		for m := 0; !p.tucker && m < len(p.modes); m++ {
			arrays = append(arrays, p.modes[m].values)
		}
		arrays = append(arrays, p.core)
	}
	before := make([]float32, len(order))
	for _, m := range arrays {
		for r := 0; m != nil && r < m.Rows; r++ {
			copy(before, m.Row(r))
			for k, from := range order {
				m.Row(r)[k] = before[from]
			}
		}
	}
	return s
}

// fixSigns makes each component's largest loading positive in every mode of the view
// where it is strongest. Elsewhere the first mode takes the sign. It returns the
// patterns as they are shown, with no weight below 0.
func (t *trainer) fixSigns() []pattern {
	outlines, strongest := slices.Clone(t.state.views), make([]float32, t.cfg.Rank)
	for v := range outlines {
		if outlines[v].tucker {
			outlines[v] = outlines[v].outlines()
		}
		for _, f := range outlines[v].modes {
			signs := signsOf(leading(f.values))
			scaleColumns(f.values, signs)
			scaleColumns(outlines[v].core, signs)
		}
		strongest = leading(&data.Dense{Rows: 2, Cols: len(strongest), Values: slices.Concat(strongest, outlines[v].core.Values)})
	}
	scaleColumns(t.scores.values, signsOf(strongest))
	for v, p := range outlines {
		if scaleColumns(p.core, signsOf(strongest)); t.state.views[v].tucker {
			scaleColumns(t.state.views[v].core, signsOf(strongest))
		}
		signs := signsOf(p.core.Values)
		scaleColumns(p.modes[0].values, signs)
		scaleColumns(p.core, signs)
	}
	return outlines
}

// leading returns the value of largest size in each column.
func leading(m *data.Dense) []float32 {
	most := make([]float32, m.Cols)
	for r := range m.Rows {
		for k, v := range m.Row(r) {
			if math.Abs(float64(v)) > math.Abs(float64(most[k])) {
				most[k] = v
			}
		}
	}
	return most
}

func signsOf(values []float32) []float64 {
	signs := make([]float64, len(values))
	for k, v := range values {
		if signs[k] = 1; v < 0 {
			signs[k] = -1
		}
	}
	return signs
}

// scorePrior fits a Gaussian to the scores. The fewer the rows, the wider it is made.
func (t *trainer) scorePrior() (mean, precision []float64) {
	k, n := t.cfg.Rank, float64(t.scores.values.Rows)
	mean, _ = columnSums(t.scores.values)
	if t.cfg.Method == Bayes {
		prior := alike(k, 1)
		return prior.shift, prior.precision
	}
	floats.Scale(1/n, mean)
	covariance := t.scores.moments(t.workspace)
	for i := range covariance {
		covariance[i] = covariance[i]/n - mean[i/k]*mean[i%k]
	}
	floats.Add(covariance, alike(k, 1e-4+1/n).precision)
	inverse := mat.NewDense(k, k, nil)
	t.do(func() error {
		root, err := inverseRoot(covariance, k)
		if err == nil {
			inverse.Mul(mat.NewDense(k, k, root).T(), mat.NewDense(k, k, root))
		}
		return err
	})
	return mean, inverse.RawMatrix().Data
}

// noiseOf returns View.Noise. Least squares weighs the views alike, so they share
// one, which allows for the cells' worth of noise that the scores have fitted.
func (t *trainer) noiseOf(v int) float64 {
	if t.cfg.Method == Bayes || t.isVariational() {
		return 1 / math.Sqrt(float64(t.noise.Values[v]))
	}
	var squares, cells float64
	for v, b := range t.blocks {
		squares, cells = squares+t.leastErrors(v), cells+b.cells
	}
	return math.Sqrt(squares / max(cells-float64(len(t.scores.values.Values)), cells/10))
}

func (t *trainer) explained(v int) []float32 {
	_, squares := columnSums(t.state.views[v].core)
	floats.Scale(1/t.blocks[v].Cells(), squares)
	return num.Convert[float32](squares)
}

// nameLevels turns the input's schema into the model's.
func (m *Model) nameLevels() {
	if m.Schema.Tensors == nil {
		return
	}
	m.Schema.Tensors, m.Schema.Columns = slices.Clone(m.Schema.Tensors), nil
	for v := range m.Schema.Tensors {
		t := &m.Schema.Tensors[v]
		t.Fibres = nil
		for _, mode := range t.Modes {
			prefix := mode.Name + "="
			if len(m.Views) > 1 {
				prefix = t.Name + ":" + prefix
			}
			for level := range mode.Size {
				m.Schema.Columns = append(m.Schema.Columns, prefix+mode.Level(level))
			}
		}
	}
	m.Schema.Width = len(m.Schema.Columns)
}
