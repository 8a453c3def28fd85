package gmm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/gaussian"
)

var (
	backend = cpu.New(2)
	shapes  = []gaussian.Shape{gaussian.Full, gaussian.Tied, gaussian.Diagonal, gaussian.Spherical}
)

var must = assert.NoError

func config(k int, method gaussian.Method, shape gaussian.Shape) Config {
	return Config{Clusters: k, Method: method, Settings: gaussian.Settings{Covariance: shape}}
}

func fit(t *testing.T, set *data.Set, cfg Config) *Model {
	t.Helper()
	m, err := Fit(t.Context(), backend, set, cfg)
	must(t, err)
	return m
}

func logLikelihood(t *testing.T, m *Model, set *data.Set) float64 {
	t.Helper()
	scores, err := m.Score(t.Context(), backend, set)
	must(t, err)
	return scores[0].Value
}

func labels(t *testing.T, m *Model, set *data.Set) []int32 {
	t.Helper()
	best, err := models.Assign(t.Context(), backend, m, set)
	must(t, err)
	return best
}

// blobs returns rows that take turns among round clusters of the given width.
func blobs(rows int, width float64, centres ...[]float64) *data.Set {
	r, points := rand.New(rand.NewPCG(1, 2)), data.NewDense(rows, len(centres[0]))
	for i := range rows {
		for j, c := range centres[i%len(centres)] {
			points.Row(i)[j] = float32(c + width*r.NormFloat64())
		}
	}
	return &data.Set{Dense: points}
}

func threeBlobs(rows int) *data.Set {
	return blobs(rows, 1, []float64{0, 0, 0}, []float64{6, 0, 2}, []float64{0, 7, -3})
}

// mapped returns a copy of set with f applied to each value.
func mapped(set *data.Set, f func(column int, v float32) float32) *data.Set {
	out := data.NewDense(set.Rows(), set.Cols())
	for i, v := range set.Dense.Values {
		out.Values[i] = f(i%out.Cols, v)
	}
	return &data.Set{Dense: out}
}

func eachKind(t *testing.T, check func(t *testing.T, cfg Config)) {
	for _, method := range []gaussian.Method{gaussian.EM, gaussian.Greedy, gaussian.Gradient, gaussian.Gibbs} {
		for _, shape := range shapes {
			t.Run(fmt.Sprint(method, "/", shape), func(t *testing.T) {
				cfg := config(3, method, shape)
				cfg.Restarts = 1
				check(t, cfg)
			})
		}
	}
}

func TestMovingOrRescalingTheDataLeavesTheClusters(t *testing.T) {
	// These values lose nothing when 1e4 is added.
	set := mapped(threeBlobs(600), func(_ int, v float32) float32 { return v + 1e4 - 1e4 })
	eachKind(t, func(t *testing.T, cfg Config) {
		m := fit(t, set, cfg)
		for _, change := range []struct{ scale, shift float32 }{{1, 1e4}, {0x1p-30, 0}, {0x1p30, 0}} {
			changed := mapped(set, func(_ int, v float32) float32 { return v*change.scale + change.shift })
			other := fit(t, changed, cfg)
			gap := logLikelihood(t, other, changed) + 3*math.Log(float64(change.scale)) - logLikelihood(t, m, set)
			if !slices.Equal(labels(t, other, changed), labels(t, m, set)) || math.Abs(gap) > 1e-3 {
				t.Errorf("%+v changes the labels, or the log-likelihood by %g", change, gap)
			}
		}
	})
}

func TestTightClustersFarApartKeepTheirWidth(t *testing.T) {
	const width = 0.01
	set := blobs(3000, width, []float64{-1000, 5}, []float64{0, 5}, []float64{2000, 5})
	eachKind(t, func(t *testing.T, cfg Config) {
		for _, got := range fit(t, set, cfg).Tables()[0].Values.Values {
			if math.Abs(float64(got)/width-1) > 0.1 {
				t.Fatalf("a cluster's standard deviation is %g, not %g", got, width)
			}
		}
	})
}

func TestColumnsThatRepeatOthersOrNeverChangeAreHarmless(t *testing.T) {
	plain := threeBlobs(3000)
	set := &data.Set{Dense: &data.Dense{Rows: plain.Rows(), Cols: 6}}
	for r := range plain.Rows() {
		x := plain.Dense.Row(r)
		set.Dense.Values = append(set.Dense.Values, x[0], x[1], x[2], x[0], x[0]+x[1], 2020)
	}
	eachKind(t, func(t *testing.T, cfg Config) {
		m := fit(t, set, cfg)
		if floats.Min(m.Weights) < 0.32 || cfg.Method != gaussian.Gibbs && !m.Summary.Curve.Converged {
			t.Errorf("the weights are %v after %d iterations", m.Weights, m.Summary.Curve.Iterations)
		}
	})
}

func withNotices(cfg *Config) *strings.Builder {
	notices := new(strings.Builder)
	cfg.Notice = func(text string) { notices.WriteString(text + "\n") }
	return notices
}

func TestACollapsedClusterIsReseededWithANotice(t *testing.T) {
	set := blobs(400, 1, []float64{0, 0}, []float64{8, 0})
	onRow := []float64{float64(set.Dense.Values[0]), float64(set.Dense.Values[1])}
	for name, start := range map[string]gaussian.Parameters{
		"onto one row": {Means: append([]float64{4, 0}, onRow...), Covariances: []float64{16, 0, 0, 1, 1e-8, 0, 0, 1e-8}},
		"onto none":    {Means: []float64{4, 0, 500, 500}, Covariances: []float64{16, 0, 0, 1, 1, 0, 0, 1}},
	} {
		for _, method := range []gaussian.Method{gaussian.EM, gaussian.Greedy, gaussian.Gradient} {
			cfg := config(2, method, gaussian.Full)
			start.Weights, cfg.Initial = []float64{0.5, 0.5}, &start
			notices := withNotices(&cfg)
			if m := fit(t, set, cfg); math.Abs(m.Weights[1]-0.5) > 0.01 || !strings.Contains(notices.String(), "cluster 1 collapsed at iteration 1") {
				t.Errorf("%s, %s: the weights are %v, and the notices %q", name, method, m.Weights, notices)
			}
		}
	}
}

func TestRepeatedRowsAndFarOutliersKeepTheirOwnClusters(t *testing.T) {
	set := blobs(400, 1, []float64{0, 0}, []float64{8, 0})
	set.Dense.Values = append(append(set.Dense.Values, slices.Repeat([]float32{4, 30}, 50)...), 999999, 0)
	set.Dense.Rows += 51
	cfg := config(4, gaussian.EM, gaussian.Full)
	notices := withNotices(&cfg)
	m := fit(t, set, cfg)
	if sizes := slices.Sorted(slices.Values(m.Summary.Clusters.Sizes)); !slices.Equal(sizes, []int{1, 50, 200, 200}) || !strings.Contains(notices.String(), "held at the floor") {
		t.Errorf("the sizes are %v, and the notices %q", sizes, notices)
	}
	// The outlier must not raise the floor under the others.
	if widest := slices.Max(m.Covariances); widest > 1.4 {
		t.Errorf("a variance is %g, not about 1", widest)
	}
}

func TestWeightsCountAsRepeatedRows(t *testing.T) {
	set := blobs(300, 1, []float64{0, 0}, []float64{3, 1})
	var rows []int
	for r := range set.Rows() {
		rows = append(rows, slices.Repeat([]int{r}, r%5)...)
	}
	repeated := set.Pick(rows)
	for r := range set.Rows() {
		set.Weights = append(set.Weights, float32(r%5))
	}
	cfg := config(2, gaussian.EM, gaussian.Full)
	cfg.Iterations, cfg.Initial = 10, &gaussian.Parameters{Weights: []float64{0.5, 0.5}, Means: []float64{0, 0, 1, 1}, Covariances: round(gaussian.Full, 2, 2, 1)}
	got, want := fit(t, set, cfg), fit(t, repeated, cfg)
	if !floats.EqualApprox(slices.Concat(got.Weights, got.Means, got.Covariances), slices.Concat(want.Weights, want.Means, want.Covariances), 1e-5) {
		t.Errorf("weights give %+v, and repeats %+v", got.Parameters, want.Parameters)
	}
}

func TestStandardizeMakesTheUnitsIrrelevant(t *testing.T) {
	set, scales := threeBlobs(600), []float32{1.0 / 1024, 1, 1024}
	stretched := mapped(set, func(j int, v float32) float32 { return v * scales[j] })
	eachKind(t, func(t *testing.T, cfg Config) {
		cfg.Standardize = true
		got, want := fit(t, stretched, cfg), fit(t, set, cfg)
		for i, mean := range want.Means {
			if back := got.Means[i] / float64(scales[i%3]); math.Abs(back-mean) > 1e-3 {
				t.Fatalf("mean %d is %g in the first units, not %g", i, back, mean)
			}
		}
	})
}

func TestGradientAscentReachesEMsOptimumSooner(t *testing.T) {
	set := blobs(4000, 1, []float64{0, 0}, []float64{0, 0}, []float64{2, 0})
	for _, shape := range shapes {
		cfg := config(2, gaussian.EM, shape)
		cfg.Restarts, cfg.Iterations = 1, 1000
		best := fit(t, set, cfg).Summary.Curve
		cfg.Method, cfg.Iterations = gaussian.Gradient, 60
		got := fit(t, set, cfg).Summary.Curve
		if gap := best.Objective() - got.Objective(); math.Abs(gap) > 3e-5 || got.Points[19].Objective <= best.Points[19].Objective {
			t.Errorf("%s: it ends %g short, and after 20 iterations has %v to EM's %v", shape, gap, got.Points[19], best.Points[19])
		}
	}
}

func TestTheObjectiveNeverFalls(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		methods := []gaussian.Method{gaussian.EM, gaussian.Greedy, gaussian.Gradient}
		cfg := config(rapid.IntRange(1, 4).Draw(rt, "k"), rapid.SampledFrom(methods).Draw(rt, "method"), rapid.SampledFrom(shapes).Draw(rt, "shape"))
		cfg.Seed, cfg.Iterations, cfg.Restarts = rapid.Uint64().Draw(rt, "seed"), 15, 1
		points := fit(t, threeBlobs(rapid.IntRange(200, 400).Draw(rt, "rows")), cfg).Summary.Curve.Points
		for i := 1; i < len(points); i++ {
			if points[i].Objective < points[i-1].Objective-1e-5 {
				rt.Fatalf("it fell from %v to %v", points[i-1], points[i])
			}
		}
	})
}

func TestEveryCriterionFindsThePlantedNumberOfClusters(t *testing.T) {
	set := threeBlobs(900)
	for _, shape := range shapes {
		var bic, evidence []float64
		for k := 1; k <= 5; k++ {
			scores, err := fit(t, set, config(k, gaussian.EM, shape)).TrainingScores(t.Context(), backend, set)
			must(t, err)
			bic, evidence = append(bic, models.ScoreOf(scores, "bic")), append(evidence, models.ScoreOf(scores, "log_evidence"))
		}
		if floats.MinIdx(bic) != 2 || floats.MaxIdx(evidence) != 2 {
			t.Errorf("%s: from 1 cluster up, BIC is %.0f and the log evidence %.0f", shape, bic, evidence)
		}
	}
}

func TestSamplesHaveTheModelsMoments(t *testing.T) {
	set := threeBlobs(600)
	for r := range set.Rows() {
		x := set.Dense.Row(r)
		x[1], x[2] = x[1]+0.8*x[0], 3*x[2]
	}
	for _, shape := range shapes {
		cfg := config(3, gaussian.EM, shape)
		cfg.Standardize = true
		m := fit(t, set, cfg)
		rows, clusters := m.Sample(5, 0, 60000)
		if later, _ := m.Sample(5, 2000, 7); !slices.Equal(later.Values, rows.Slice(2000, 2007).Values) {
			t.Errorf("%s: a part of the sample differs from the whole", shape)
		}
		sample := &data.Set{Dense: rows}
		cfg.Initial, cfg.Iterations = &m.Parameters, 5
		again := fit(t, sample, cfg)
		if !floats.EqualApprox(slices.Concat(again.Weights, again.Means, again.Covariances), slices.Concat(m.Weights, m.Means, m.Covariances), 0.08) {
			t.Errorf("%s: the model is %+v, and that of its sample %+v", shape, m.Parameters, again.Parameters)
		}
		if got := labels(t, m, sample); !slices.Equal(got[:10], clusters[:10]) {
			t.Errorf("%s: rows from the clusters %v lie in %v", shape, clusters[:10], got[:10])
		}
	}
}

func TestRefusals(t *testing.T) {
	small, weighted := threeBlobs(4), threeBlobs(4)
	weighted.Weights = []float32{1, 2, 1, 1}
	indefinite := config(1, gaussian.EM, gaussian.Spherical)
	indefinite.Initial = &gaussian.Parameters{Weights: []float64{1}, Means: make([]float64, 3), Covariances: []float64{-1}}
	for message, c := range map[string]struct {
		set *data.Set
		cfg Config
	}{
		"more clusters (5) than rows (4)": {small, Config{Clusters: 5}},
		"is NaN":                          {mapped(small, func(int, float32) float32 { return float32(math.NaN()) }), Config{Clusters: 2}},
		"is -Inf":                         {mapped(small, func(int, float32) float32 { return float32(math.Inf(-1)) }), Config{Clusters: 2}},
		"multiply it by a power of ten":   {mapped(small, func(_ int, v float32) float32 { return v * 1e-20 }), Config{Clusters: 2}},
		"the input is text":               {&data.Set{Corpus: data.NewCorpus(1, []uint32{0})}, Config{Clusters: 1}},
		"does not take row weights":       {weighted, config(2, gaussian.Gibbs, gaussian.Full)},
		"positive definite":               {small, indefinite},
	} {
		if _, err := Fit(t.Context(), backend, c.set, c.cfg); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("wanted an error that says %q, but got %v", message, err)
		}
	}
}
