package pca_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/pca"
	"github.com/gpufit/gpufit/models/train"
)

var backend = cpu.New(0)

var must = assert.NoError

func load(t *testing.T, name string) *data.Set {
	set, err := read.Load(t.Context(), []string{realdata.Path(t, "numeric/"+name+".csv.gz")}, read.Options{})
	must(t, err)
	return set
}

func doubles(set *data.Set) *mat.Dense {
	x, counts := mat.NewDense(set.Rows(), set.Cols(), nil), set.Counts()
	for r := range set.Rows() {
		index, values := counts.Row(r)
		for i, c := range index {
			x.Set(r, int(c), float64(values[i]))
		}
	}
	return x
}

// centred returns set's values less each column's mean and, with standardize, over its deviation.
func centred(set *data.Set, standardize bool) *mat.Dense {
	x := doubles(set)
	for c := range set.Cols() {
		column := mat.Col(nil, c, x)
		mean, deviation := stat.PopMeanStdDev(column, nil)
		if floats.AddConst(-mean, column); standardize && deviation > 0 {
			floats.Scale(1/deviation, column)
		}
		x.SetCol(c, column)
	}
	return x
}

// expectSVD compares a model, and its scores for set, with the exact decomposition of x.
func expectSVD(t *testing.T, m *pca.Model, set *data.Set, x *mat.Dense) {
	t.Helper()
	var svd mat.SVD
	var v mat.Dense
	svd.Factorize(x, mat.SVDThinV)
	svd.VTo(&v)
	values, total, captured := svd.Values(nil), math.Pow(mat.Norm(x, 2), 2), 0.0
	p, err := m.Predict(t.Context(), backend, set, models.PredictOptions{})
	must(t, err)
	components, scores := doubles(&data.Set{Dense: m.Components}), doubles(&data.Set{Dense: p.Weights})
	for k, got := range m.SingularValues {
		want, share := mat.Col(nil, k, &v), values[k]*values[k]/total
		if floats.Max(want) < -floats.Min(want) {
			floats.Scale(-1, want)
		}
		var miss mat.VecDense
		miss.MulVec(x, components.RowView(k))
		miss.SubVec(&miss, scores.ColView(k))
		if cosine := floats.Dot(want, components.RawRowView(k)); !(math.Abs(got/values[k]-1) < 1e-4 && math.Abs(cosine-1) < 1e-3) {
			t.Errorf("component %d has the singular value %g, not %g, and a cosine of %g with the exact one", k, got, values[k], cosine)
		}
		if explained := m.Summary.Factors.Explained[k]; !(math.Abs(explained/share-1) < 2e-4 && miss.Norm(2) < 1e-3*got) {
			t.Errorf("component %d explains %g, not %g, and its scores are off by %g", k, explained, share, miss.Norm(2)/got)
		}
		captured += share
	}
	held, err := m.Score(t.Context(), backend, set)
	if must(t, err); !(math.Abs(held[0].Value-captured) < 1e-4) {
		t.Errorf("the score is %v, not %g", held[0], captured)
	}
}

func TestPCAMatchesAnExactSVD(t *testing.T) {
	digits, wine, far := load(t, "digits"), load(t, "wine"), load(t, "digits")
	for i := range far.Dense.Values {
		far.Dense.Values[i] += 1e6 * float32(i%2)
	}
	text, err := synth.Corpus(synth.Text{Docs: 150, Words: 400, Tokens: 9000, Topics: 6})
	must(t, err)
	for name, c := range map[string]struct {
		set *data.Set
		cfg pca.Config
	}{
		"digits":                      {digits, pca.Config{}},
		"sparse digits":               {&data.Set{Sparse: digits.Counts()}, pca.Config{Components: 20}},
		"standardised sparse digits":  {&data.Set{Sparse: digits.Counts()}, pca.Config{Standardize: true}},
		"far from the origin":         {far, pca.Config{}},
		"sparse, far from the origin": {&data.Set{Sparse: far.Counts()}, pca.Config{}},
		"columns in different units":  {wine, pca.Config{Components: 13}},
		"standardised":                {wine, pca.Config{Components: 5, Standardize: true}},
		"more words than documents":   {text, pca.Config{Components: 8}},
	} {
		t.Run(name, func(t *testing.T) {
			m, err := pca.Fit(t.Context(), backend, c.set, c.cfg)
			must(t, err)
			expectSVD(t, m, c.set, centred(c.set, c.cfg.Standardize))
		})
	}
}

func TestLSAMatchesAnExactSVDOfTFIDF(t *testing.T) {
	text, err := synth.Corpus(synth.Text{Docs: 300, Words: 120, Tokens: 9000, Topics: 6})
	must(t, err)
	x := doubles(text)
	for c := range text.Cols() {
		column := mat.Col(nil, c, x)
		holding := floats.Count(func(v float64) bool { return v > 0 }, column)
		floats.Scale(1+math.Log(float64(1+text.Rows())/float64(1+holding)), column)
		x.SetCol(c, column)
	}
	for r := range text.Rows() {
		floats.Scale(1/max(floats.Norm(x.RawRowView(r), 2), 1e-9), x.RawRowView(r))
	}
	m, err := pca.FitLSA(t.Context(), backend, text, pca.LSAConfig{Components: 8, Options: train.Options{Tolerance: 1e-4}})
	must(t, err)
	expectSVD(t, m, text, x)
}

// The variances are those that R's prcomp gives for the iris measurements.
func TestWeightsCountRows(t *testing.T) {
	iris := load(t, "iris")
	m, err := pca.Fit(t.Context(), backend, iris, pca.Config{})
	if must(t, err); !floats.EqualApprox(m.Variances, []float64{4.2282, 0.2427, 0.0782, 0.0238}, 2e-3) {
		t.Errorf("the variances are %v", m.Variances)
	}
	var rows []int
	weighted := *iris
	for r := range iris.Rows() {
		rows, weighted.Weights = append(rows, slices.Repeat([]int{r}, r%3)...), append(weighted.Weights, float32(r%3))
	}
	for _, set := range []*data.Set{&weighted, {Sparse: iris.Counts(), Weights: weighted.Weights}} {
		m, err = pca.Fit(t.Context(), backend, set, pca.Config{})
		must(t, err)
		expectSVD(t, m, iris.Pick(rows), centred(iris.Pick(rows), false))
	}
}

func TestComponentsPastTheRankAreOrthonormal(t *testing.T) {
	digits := load(t, "digits")
	sets := []*data.Set{digits}
	for first := 0; first < 1200; first += 20 {
		sets = append(sets, digits.Slice(first, first+20))
	}
	for _, set := range sets {
		m, err := pca.Fit(t.Context(), backend, set, pca.Config{Components: 64})
		must(t, err)
		var overlaps mat.Dense
		components := doubles(&data.Set{Dense: m.Components})
		overlaps.Mul(components, components.T())
		if !mat.EqualApprox(&overlaps, mat.NewDiagDense(m.Size(), slices.Repeat([]float64{1}, m.Size())), 1e-4) || m.Variances[m.Size()-1] > 1e-9 {
			t.Errorf("of %d rows, the components are not orthonormal, or the variances are %v", set.Rows(), m.Variances)
		}
	}
}
