package ica_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/ica"
	"github.com/gpufit/gpufit/models/train"
)

var backend = cpu.New(0)

// planted mixes Laplace and uniform sources of equal variance, and returns the columns × sources mixing.
func planted(seed uint64, rows, cols, k int) (*data.Set, *mat.Dense) {
	r := rand.New(rand.NewPCG(seed, 1))
	mixing, x, s := mat.NewDense(cols, k, nil), data.NewDense(rows, cols), make([]float64, k)
	mixing.Apply(func(int, int, float64) float64 { return r.NormFloat64() }, mixing)
	for row := range rows {
		for i := range s {
			if s[i] = (r.ExpFloat64() - r.ExpFloat64()) / math.Sqrt2; i%2 == 1 {
				s[i] = (2*r.Float64() - 1) * math.Sqrt(3)
			}
		}
		for j := range cols {
			x.Row(row)[j] = float32(3 + floats.Dot(s, mixing.RawRowView(j)))
		}
	}
	return &data.Set{Dense: x}, mixing
}

func double(m *data.Dense) *mat.Dense {
	out := mat.NewDense(m.Rows, m.Cols, nil)
	out.Apply(func(i, j int, _ float64) float64 { return float64(m.Row(i)[j]) }, out)
	return out
}

// amari is 0 where unmixing·mixing is a scaled permutation, and at most 1.
func amari(m *ica.Model, mixing mat.Matrix) (index float64) {
	var p mat.Dense
	p.Mul(double(m.Unmixing), mixing)
	k := m.Size()
	for i := range k {
		for _, line := range [][]float64{mat.Row(nil, i, &p), mat.Col(nil, i, &p)} {
			index += floats.Norm(line, 1)/floats.Norm(line, math.Inf(1)) - 1
		}
	}
	return index / float64(2*k*(k-1))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sources(t *testing.T, m *ica.Model, set *data.Set) *mat.Dense {
	return double(must(m.Predict(t.Context(), backend, set, models.PredictOptions{})).Weights)
}

func TestPlantedSourcesAreRecovered(t *testing.T) {
	for _, cols := range []int{5, 9, 40} {
		set, mixing := planted(1, 8000, cols, 5)
		for _, method := range []ica.Method{ica.Symmetric, ica.Deflation} {
			for _, contrast := range []ica.Contrast{ica.LogCosh, ica.Exp, ica.Cube} {
				m := must(ica.Fit(t.Context(), backend, set, ica.Config{Method: method, Contrast: contrast, Sources: 6}))
				if m.Size() != 5 || !m.Summary.Curve.Converged {
					t.Fatalf("%s, %s on %d columns: %d sources, converged %t", method, contrast, cols, m.Size(), m.Summary.Curve.Converged)
				}
				if index := amari(m, mixing); !(index < 0.035) {
					t.Errorf("%s, %s on %d columns: the Amari index is %.4f", method, contrast, cols, index)
				}
			}
		}
	}
}

func TestFitsDoNotStopAtSaddlePoints(t *testing.T) {
	set, mixing := planted(1, 8000, 5, 5)
	for _, seed := range []uint64{8, 66} { // These starts pass close to one.
		m := must(ica.Fit(t.Context(), backend, set, ica.Config{Method: ica.Deflation, Options: train.Options{Seed: seed}}))
		if index := amari(m, mixing); !(index < 0.035) {
			t.Errorf("seed %d: the Amari index is %.4f", seed, index)
		}
	}
}

func TestEverySeedGivesTheSameOrderAndSigns(t *testing.T) {
	set, _ := planted(2, 5000, 4, 4)
	first := must(ica.Fit(t.Context(), backend, set, ica.Config{}))
	for seed := range uint64(4) {
		m := must(ica.Fit(t.Context(), backend, set, ica.Config{Options: train.Options{Seed: seed + 1}}))
		if !mat.EqualApprox(double(m.Components), double(first.Components), 0.02) {
			t.Errorf("seed %d gives the mixing %v, not %v", seed+1, m.Components.Values, first.Components.Values)
		}
	}
	if explained := first.Summary.Factors.Explained; math.Abs(floats.Sum(explained)-1) > 1e-4 || slices.Max(explained) != explained[0] {
		t.Errorf("the sources explain %v", explained)
	}
}

func TestSourcesAreWhiteAndMixBack(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		cols := rapid.IntRange(1, 7).Draw(r, "cols")
		set, _ := planted(rapid.Uint64Range(0, 50).Draw(r, "seed"), 300, cols, cols)
		unit := math.Pow(10, float64(rapid.IntRange(-8, 8).Draw(r, "unit")))
		for row := range set.Rows() {
			set.Dense.Row(row)[0] *= float32(unit)
		}
		m := must(ica.Fit(t.Context(), backend, set, ica.Config{Options: train.Options{Iterations: 3}}))
		s := sources(t, m, set)
		var covariance, mixed mat.Dense
		covariance.Mul(s.T(), s)
		covariance.Scale(1.0/300, &covariance)
		if !mat.EqualApprox(&covariance, mat.NewDiagDense(cols, slices.Repeat([]float64{1}, cols)), 1e-3) {
			r.Fatalf("the sources' covariance is %v", mat.Formatted(&covariance))
		}
		mixed.Mul(s, double(m.Mixing))
		if got, want := mixed.At(7, 0)+m.Mean[0], float64(set.Dense.Row(7)[0]); math.Abs(got-want) > 1e-3*unit {
			r.Fatalf("the sources mix to %v, not %v", got, want)
		}
	})
}

func TestStandardLoadingsAreCorrelations(t *testing.T) {
	set, _ := planted(5, 500, 4, 4)
	for row := range set.Rows() {
		set.Dense.Row(row)[1] *= 1000
	}
	m := must(ica.Fit(t.Context(), backend, set, ica.Config{Sources: 3, Standardize: true}))
	s, x := sources(t, m, set), double(set.Dense)
	for i, loading := range m.Components.Values {
		source, column := mat.Col(nil, i/4, s), mat.Col(nil, i%4, x)
		r, spread := stat.Correlation(source, column, nil), stat.PopStdDev(column, nil)
		if !(math.Abs(float64(loading)-r) < 1e-3 && math.Abs(float64(m.Mixing.Values[i])/spread-r) < 1e-3) {
			t.Errorf("value %d has the loading %v and the mixing %v, for a correlation of %v and a spread of %v", i, loading, m.Mixing.Values[i], r, spread)
		}
	}
}

func TestNearlyEqualSensorsAreUnmixed(t *testing.T) {
	set, mixing := planted(3, 8000, 3, 3)
	for row := range set.Rows() {
		x := set.Dense.Row(row)
		x[2] = x[1] + 1e-4*x[2]
	}
	floats.AddScaledTo(mixing.RawRowView(2), mixing.RawRowView(1), 1e-4, mixing.RawRowView(2))
	if m := must(ica.Fit(t.Context(), backend, set, ica.Config{})); m.Size() != 3 || !(amari(m, mixing) < 0.025) {
		t.Errorf("there are %d sources, with an Amari index of %.4f", m.Size(), amari(m, mixing))
	}
}

func TestRoundingOfFarValuesIsNoSource(t *testing.T) {
	set, _ := planted(4, 2000, 4, 2)
	for i := range set.Dense.Values {
		set.Dense.Values[i] += 1e4
	}
	if m := must(ica.Fit(t.Context(), backend, set, ica.Config{})); m.Size() != 2 {
		t.Errorf("two sources were taken for %d", m.Size())
	}
}

func TestFewerSourcesSpanThePrincipalComponents(t *testing.T) {
	for _, cols := range []int{6, 36} {
		set, _ := planted(5, 1000, cols, 6)
		var pc stat.PC
		if !pc.PrincipalComponents(double(set.Dense), nil) {
			t.Fatal("the reference failed")
		}
		m := must(ica.Fit(t.Context(), backend, set, ica.Config{Sources: 2}))
		want := math.Sqrt(floats.Sum(pc.VarsTo(nil)[2:]) * 999 / 1000 / float64(cols))
		if got := models.ScoreOf(must(m.Score(t.Context(), backend, set)), "rmse"); math.Abs(got/want-1) > 1e-4 {
			t.Errorf("on %d columns the error is %v, and that of the best plane %v", cols, got, want)
		}
	}
}

func TestWeightsCountRowsAndSparseRowsAreDenseOnes(t *testing.T) {
	set, _ := planted(6, 600, 3, 3)
	var repeated []int
	weighted := &data.Set{Sparse: &data.Sparse{Cols: 3, Offsets: []int64{0}, Values: set.Dense.Values}}
	for row := range set.Rows() {
		repeated, weighted.Weights = append(repeated, slices.Repeat([]int{row}, row%3)...), append(weighted.Weights, float32(row%3))
		weighted.Sparse.Index, weighted.Sparse.Offsets = append(weighted.Sparse.Index, 0, 1, 2), append(weighted.Sparse.Offsets, int64(3*row+3))
	}
	cfg := ica.Config{Options: train.Options{Iterations: 30}}
	got, want := must(ica.Fit(t.Context(), backend, weighted, cfg)), must(ica.Fit(t.Context(), backend, set.Pick(repeated), cfg))
	if !mat.EqualApprox(sources(t, got, weighted), sources(t, want, set), 1e-3) {
		t.Errorf("weights give %v, and repeats %v", got.Unmixing.Values, want.Unmixing.Values)
	}
}

func TestGaussianSourcesAreReported(t *testing.T) {
	r, x := rand.New(rand.NewPCG(1, 1)), data.NewDense(300, 12)
	for i := range x.Values {
		x.Values[i] = float32(r.NormFloat64())
	}
	var notices string
	m := must(ica.Fit(t.Context(), backend, &data.Set{Dense: x}, ica.Config{Options: train.Options{Notice: func(s string) { notices += s }}}))
	if m.Summary.Curve.Converged || !strings.Contains(notices, "did not settle") {
		t.Errorf("the fit converged %t, with the notices %q", m.Summary.Curve.Converged, notices)
	}
}

func TestTypicalRowsHaveTheHighestSources(t *testing.T) {
	set, _ := planted(8, 140_000, 2, 2) // more than one slice of the summary
	m := must(ica.Fit(t.Context(), backend, set, ica.Config{}))
	s := sources(t, m, set)
	for k, typical := range m.Summary.Typical {
		values := mat.Col(nil, k, s)
		slices.Sort(values)
		for i, example := range typical {
			if got, want := s.At(example.Row, k), values[len(values)-1-i]; math.Abs(got-want) > 1e-5 {
				t.Errorf("typical row %d of source %d has %v, want %v", i, k, got, want)
			}
		}
	}
}

func TestSavedFileOpens(t *testing.T) {
	set, mixing := planted(7, 2000, 3, 3)
	m := must(ica.Load("testdata/v1.gpufit"))
	// By numerical integration the approximation gives 0.104 for a Laplace source and 0.057 for a uniform one.
	got := models.ScoreOf(must(m.Score(t.Context(), backend, set)), "negentropy")
	if index := amari(m, mixing); !(index < 0.05) || math.Abs(got-0.265) > 0.05 {
		t.Errorf("the Amari index is %.4f and the negentropy %.4f", index, got)
	}
}

func BenchmarkFit(b *testing.B) {
	for _, shape := range [][3]int{{1_000_000, 4, 4}, {100_000, 64, 64}, {20_000, 500, 20}} {
		b.Run(fmt.Sprint(shape), func(b *testing.B) {
			set, _ := planted(1, shape[0], shape[1], shape[2])
			for b.Loop() {
				must(ica.Fit(b.Context(), backend, set, ica.Config{Sources: shape[2]}))
			}
		})
	}
}
