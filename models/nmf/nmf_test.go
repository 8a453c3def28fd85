package nmf_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nmf"
	"github.com/gpufit/gpufit/models/selection"
	"github.com/gpufit/gpufit/models/train"
)

var backend = cpu.New(2)

// solvers are the three ways to fit.
var solvers = map[string]nmf.Config{"hals": {}, "mu": {Method: nmf.Multiplicative}, "kl": {Loss: nmf.KL}}

func fit(t testing.TB, set *data.Set, cfg nmf.Config, rank, iterations int) *nmf.Model {
	t.Helper()
	cfg.Components, cfg.Iterations = rank, iterations
	m, err := nmf.Fit(t.Context(), backend, set, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func weights(t testing.TB, m *nmf.Model, set *data.Set) *data.Dense {
	t.Helper()
	p, err := m.Predict(t.Context(), backend, set, models.PredictOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return p.Weights
}

func filled(rows, cols int, value func(r, c int) float64) *data.Dense {
	m := data.NewDense(rows, cols)
	for i := range m.Values {
		m.Values[i] = float32(value(i/cols, i%cols))
	}
	return m
}

func product(w, h *data.Dense) *data.Dense {
	return filled(w.Rows, h.Cols, func(r, c int) (sum float64) {
		for k, v := range w.Row(r) {
			sum += float64(v) * float64(h.Row(k)[c])
		}
		return sum
	})
}

// planted returns a matrix of the given rank, plus noise, and its components.
func planted(rows, cols, rank int, noise float64) (x, h *data.Dense) {
	r := rand.New(rand.NewPCG(3, 4))
	draw := func(int, int) float64 { return 3 * max(r.NormFloat64(), 0) }
	h = filled(rank, cols, draw)
	clean := product(filled(rows, rank, draw), h)
	return filled(rows, cols, func(i, c int) float64 { return max(float64(clean.Row(i)[c])+noise*r.NormFloat64(), 0) }), h
}

// forms returns a matrix as a dense and as a sparse set.
func forms(x *data.Dense) map[string]*data.Set {
	dense := &data.Set{Dense: x}
	return map[string]*data.Set{"dense": dense, "sparse": {Sparse: dense.Counts()}}
}

// lossOf is the loss from its definition.
func lossOf(loss nmf.Loss, x, fitted *data.Dense) (sum float64) {
	for i, v := range x.Values {
		x, mean := float64(v), float64(fitted.Values[i])
		switch {
		case loss != nmf.KL:
			sum += (x - mean) * (x - mean) / 2
		case x > 0:
			sum += x*math.Log(x/mean) - x + mean
		default:
			sum += mean
		}
	}
	return sum
}

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance*math.Abs(want) }

// The curves are what testdata/curves.py prints with scikit-learn 1.9.
func TestMultiplicativeUpdatesFollowScikitLearn(t *testing.T) {
	x := filled(60, 45, func(r, c int) float64 { return max(float64((r*r+3*c*c+r*c)%11+(r%4)*(c%3)-5), 0) })
	w := filled(60, 5, func(r, k int) float64 { return float64(1+(7*r+3*k*k+r*k)%13) / 16 })
	h := filled(5, 45, func(k, c int) float64 { return float64(1+(5*c+k+c*k*k)%17) / 16 })
	for _, c := range []struct {
		loss   nmf.Loss
		l1, l2 float32
		curve  []float64
	}{
		{nmf.Frobenius, 0, 0, []float64{5558.087, 5383.484, 2675.127, 1898.811}},
		{nmf.Frobenius, 3, 1, []float64{6564.107, 6364.420, 3840.661, 3050.507}},
		{nmf.KL, 0, 0, []float64{3503.209, 3436.986, 1479.093, 1206.718}},
		{nmf.KL, 3, 1, []float64{4474.604, 4407.501, 2554.123, 2295.438}},
	} {
		for form, set := range forms(x) {
			for i, iterations := range []int{1, 2, 10, 50} {
				m := fit(t, set, nmf.Config{Loss: c.loss, Method: nmf.Multiplicative, L1: c.l1, L2: c.l2, StartW: w, StartH: h}, 5, iterations)
				if got := m.Summary.Curve.Objective(); !near(got, c.curve[i], 2e-5) {
					t.Errorf("%s, %s, L1 %g: after %d iterations the objective is %v, not %v", c.loss, form, c.l1, iterations, got, c.curve[i])
				}
			}
		}
	}
}

// A fit is a prefix of a longer one, so fits of each length give the whole curve.
func TestTheLossNeverRises(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		rows, cols := rapid.IntRange(1, 12).Draw(r, "rows"), rapid.IntRange(1, 12).Draw(r, "cols")
		x := &data.Dense{Rows: rows, Cols: cols, Values: rapid.SliceOfN(rapid.SampledFrom([]float32{0, 0, 0, 0.5, 1, 3, 40}), rows*cols, rows*cols).Draw(r, "x")}
		x.Values[0] = 9
		cfg := solvers[rapid.SampledFrom([]string{"hals", "mu", "kl"}).Draw(r, "solver")]
		cfg.L1, cfg.L2 = rapid.SampledFrom([]float32{0, 0.1}).Draw(r, "l1"), rapid.SampledFrom([]float32{0, 0.1, 3}).Draw(r, "l2")
		cfg.ZerosMissing = rapid.Bool().Draw(r, "zeros missing")
		set, rank := forms(x)[rapid.SampledFrom([]string{"dense", "sparse"}).Draw(r, "form")], rapid.IntRange(1, 5).Draw(r, "rank")
		rounding, before := 1e-6*lossOf(nmf.Frobenius, x, data.NewDense(rows, cols)), math.Inf(1)
		for iterations := 1; iterations <= 12; iterations++ {
			now := fit(t, set, cfg, rank, iterations).Summary.Curve.Objective()
			if !(now <= before+rounding) {
				r.Fatalf("iteration %d took the objective from %v to %v", iterations, before, now)
			}
			before = now
		}
	})
}

// Without its bound, the KL update overshoots here.
func TestAStrongL2DoesNotOscillate(t *testing.T) {
	x, _ := planted(20, 15, 2, 1)
	before := math.Inf(1)
	for iterations := 1; iterations <= 10; iterations++ {
		now := fit(t, &data.Set{Dense: x}, nmf.Config{Loss: nmf.KL, L2: 1e4}, 2, iterations).Summary.Curve.Objective()
		if !(now <= before*(1+1e-6)) {
			t.Fatalf("iteration %d took the objective from %v to %v", iterations, before, now)
		}
		before = now
	}
}

func TestTheDefaultMethodReachesALossSooner(t *testing.T) {
	x, _ := planted(300, 80, 8, 1)
	set := &data.Set{Dense: x}
	if quick, slow := fit(t, set, nmf.Config{}, 8, 30), fit(t, set, solvers["mu"], 8, 300); quick.Summary.Curve.Objective() > slow.Summary.Curve.Objective() {
		t.Errorf("30 default iterations reach %v, and 300 multiplicative ones %v", quick.Summary.Curve.Objective(), slow.Summary.Curve.Objective())
	}
}

func TestFitAndPredictAgree(t *testing.T) {
	x, _ := planted(120, 40, 4, 1)
	clear(x.Row(7))
	for r := range x.Rows {
		x.Row(r)[5] = 0
	}
	for name, cfg := range solvers {
		for form, set := range forms(x) {
			m := fit(t, set, cfg, 4, 600)
			w := weights(t, m, set)
			if got, want := lossOf(cfg.Loss, x, product(w, m.Components)), m.Summary.Curve.Objective(); !near(got, want, 2e-3) {
				t.Errorf("%s, %s: the predicted weights have the loss %v, and the fit %v", name, form, got, want)
			}
			for k, examples := range m.Summary.Typical {
				row := w.Row(examples[0].Row)
				if share := row[k] / (row[0] + row[1] + row[2] + row[3]); !near(float64(share), float64(examples[0].Weight), 0.01) {
					t.Errorf("%s, %s: a row's share is %v predicted, and %v fitted", name, form, share, examples[0].Weight)
				}
				if m.Components.Row(k)[5] != 0 || w.Row(7)[k] != 0 {
					t.Errorf("%s, %s: an empty column has the value %v, and an empty row %v", name, form, m.Components.Row(k)[5], w.Row(7)[k])
				}
			}
		}
	}
}

func TestZerosInTheStartCanMove(t *testing.T) {
	x, _ := planted(40, 30, 1, 0)
	w, h := filled(40, 1, func(r, _ int) float64 { return float64(r % 2) }), filled(1, 30, func(int, int) float64 { return 1 })
	for name, cfg := range solvers {
		cfg.StartW, cfg.StartH = w, h
		set := &data.Set{Dense: x}
		if loss := fit(t, set, cfg, 1, 30).Summary.Curve.Objective(); loss > 1e-2 {
			t.Errorf("%s is stuck at a loss of %v", name, loss)
		}
	}
}

func TestTheUnitsDoNotMatter(t *testing.T) {
	x, _ := planted(50, 20, 3, 1)
	for name, cfg := range solvers {
		want := fit(t, &data.Set{Dense: x}, cfg, 3, 20)
		for _, unit := range []float64{0x1p-100, 0x1p80} {
			set := &data.Set{Dense: filled(x.Rows, x.Cols, func(r, c int) float64 { return unit * float64(x.Row(r)[c]) })}
			m := fit(t, set, cfg, 3, 20)
			got, plain := weights(t, m, set).Row(0), weights(t, want, &data.Set{Dense: x}).Row(0)
			if !near(float64(slices.Max(got)), unit*float64(slices.Max(plain)), 1e-3) {
				t.Errorf("%s in units of %g: the weights are %v, against %v", name, unit, got, plain)
			}
		}
	}
}

func TestL1GivesZeros(t *testing.T) {
	x, _ := planted(100, 40, 4, 3)
	zeros := func(l1 float32) int {
		m := fit(t, &data.Set{Dense: x}, nmf.Config{L1: l1}, 4, 100)
		return len(slices.DeleteFunc(m.Components.Values, func(v float32) bool { return v > 0 }))
	}
	if plain, sparse := zeros(0), zeros(100); sparse < plain+20 {
		t.Errorf("the components have %d zeros with the penalty, and %d without", sparse, plain)
	}
	if _, err := nmf.Fit(t.Context(), backend, &data.Set{Dense: x}, nmf.Config{L1: 1e9}); err == nil || !strings.Contains(err.Error(), "penalty") {
		t.Errorf("a penalty that leaves nothing gives %v", err)
	}
}

func TestMissingEntriesAreRecovered(t *testing.T) {
	full, _ := planted(150, 60, 3, 0)
	for i := range full.Values {
		full.Values[i]++ // so that a zero can mean missing
	}
	r := rand.New(rand.NewPCG(5, 6))
	blank := &data.Dense{Rows: full.Rows, Cols: full.Cols, Values: slices.Clone(full.Values)}
	zeroed := &data.Dense{Rows: full.Rows, Cols: full.Cols, Values: slices.Clone(full.Values)}
	for i := range blank.Values {
		if r.IntN(3) == 0 {
			blank.Values[i], zeroed.Values[i] = float32(math.NaN()), 0
		}
	}
	for _, loss := range []nmf.Loss{nmf.Frobenius, nmf.KL} {
		for set, zerosMissing := range map[*data.Set]bool{{Dense: blank, Missing: true}: false, forms(zeroed)["sparse"]: true} {
			m := fit(t, set, nmf.Config{Loss: loss, ZerosMissing: zerosMissing}, 4, 500)
			wrong := lossOf(nmf.Frobenius, full, product(weights(t, m, set), m.Components)) / lossOf(nmf.Frobenius, full, data.NewDense(full.Rows, full.Cols))
			if !(wrong < 1e-3) {
				t.Errorf("%s, zeros missing %t: the completed matrix has a relative squared error of %v", loss, zerosMissing, wrong)
			}
		}
	}
	if _, err := nmf.Fit(t.Context(), backend, &data.Set{Dense: blank, Missing: true}, nmf.Config{Method: nmf.HALS}); err == nil {
		t.Error("hals took missing entries")
	}
}

func TestANegativeValueIsNamed(t *testing.T) {
	for form, set := range forms(&data.Dense{Rows: 3, Cols: 2, Values: []float32{1, 2, 0, 0, -4, 5}}) {
		set.IDs, set.Schema.Columns = []string{"a", "b", "c"}, []string{"height", "mass"}
		if _, err := nmf.Fit(t.Context(), backend, set, nmf.Config{}); err == nil || !strings.Contains(err.Error(), "row c, column height is -4") {
			t.Errorf("%s: %v", form, err)
		}
	}
}

func TestSelectFindsThePlantedRankAndItsConsensus(t *testing.T) {
	x, h := planted(200, 50, 4, 2)
	result, err := selection.Run(t.Context(), backend, nmf.Spec, &nmf.Config{Options: train.Options{Iterations: 60}}, &data.Set{Dense: x},
		selection.Options{Sizes: []int{2, 4, 12}, Consensus: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range result.Measures {
		if m.Name == "held_out_rmse" && m.Best != 4 || m.Name == "stability" && !(m.Mean[1] > 0.95 && m.Mean[2] < 0.8) {
			t.Errorf("%s is %v", m.Name, m.Mean)
		}
	}
	consensus := result.Consensus[1].Model.Common()
	if len(result.Measures) != 3 || consensus.Summary.Rows != x.Rows {
		t.Errorf("there are %d measures, and the consensus has %d rows", len(result.Measures), consensus.Summary.Rows)
	}
	for k := range h.Rows {
		best := 0.0
		for other := range consensus.Size() {
			pair := &data.Dense{Rows: 2, Cols: h.Cols, Values: slices.Concat(h.Row(k), consensus.Components.Row(other))}
			g := product(pair, pair.Transposed()).Values
			best = max(best, float64(g[1])/math.Sqrt(float64(g[0]*g[3])))
		}
		if best < 0.99 {
			t.Errorf("planted component %d has a cosine of %v with the consensus", k, best)
		}
	}
}

// With a component for each column that is not empty, the error tends to 0.
func TestAnExactFitStops(t *testing.T) {
	columns := func(firstUnit float64) *data.Dense {
		r := rand.New(rand.NewPCG(1, 2))
		return filled(300, 5, func(_, c int) float64 { return (1 + 4*r.Float64()) * []float64{firstUnit, 1, 1, 1, 0}[c] })
	}
	for form, set := range forms(columns(1)) {
		// The columns' means are about 3, so the fit should end just below 1e-5 · ½·300·3².
		if curve := fit(t, set, nmf.Config{}, 4, 0).Summary.Curve; !curve.Converged || curve.Objective() > 0.014 || curve.Objective() < 1e-4 {
			t.Errorf("%s: %d iterations reach %v", form, curve.Iterations, curve.Objective())
		}
		if curve := fit(t, set, nmf.Config{}, 4, 200).Summary.Curve; curve.Iterations != 200 {
			t.Errorf("%s: a fit of 200 iterations made %d", form, curve.Iterations)
		}
	}
	if curve := fit(t, &data.Set{Dense: columns(1e3)}, nmf.Config{}, 3, 0).Summary.Curve; curve.Iterations < 20 {
		t.Errorf("a column in large units ended the fit after %d iterations", curve.Iterations)
	}
}

// Columns far from zero give nearly parallel components, which one sweep hardly moves.
func TestFewColumnsGetSeveralSweeps(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	x := filled(300, 4, func(_, c int) float64 { return (1 + 4*r.Float64()) * []float64{30, 1, 1, 1}[c] })
	if loss := fit(t, &data.Set{Dense: x}, nmf.Config{}, 4, 0).Summary.Curve.Objective(); loss > 5 {
		t.Errorf("a matrix that can be fitted exactly is left with a loss of %v", loss)
	}
}
