package tensor_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/tensor"
	"github.com/gpufit/gpufit/models/train"
)

var seeds = flag.Int("seeds", 1, "planted problems of each kind")

func eachSeed(t *testing.T, name string, check func(t *testing.T, r *rand.Rand)) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) { check(t, rand.New(rand.NewPCG(seed, 1))) })
	}
}

func predict(t testing.TB, m *tensor.Model, set *data.Set) *data.Dense {
	p, err := m.Predict(t.Context(), backend, set, models.PredictOptions{})
	must(t, err)
	return p.Weights
}

func scoresOf(t testing.TB, m *tensor.Model, set *data.Set) []models.Score {
	scores, err := m.Score(t.Context(), backend, set)
	must(t, err)
	return scores
}

func TestPlantedFactorsAndMissingCellsAreRecovered(t *testing.T) {
	const noise = 0.3
	for _, sizes := range [][]int{{14, 12}, {6, 7, 5}} {
		for _, method := range []tensor.Method{tensor.CP, tensor.Bayes, tensor.Tucker} {
			for _, missing := range []float64{0, 0.6} {
				eachSeed(t, fmt.Sprint(method, sizes, missing), func(t *testing.T, r *rand.Rand) {
					scores := normal(r, 40, 4)
					p := plant(r, scores, "", noise, missing, sizes...)
					cfg := tensor.Config{Rank: 4, Method: method}
					if method == tensor.Bayes {
						cfg.Iterations = 120
					}
					m := fit(t, p.set, cfg)
					_, match := matchScore(append(p.factors, scores), append(m.Views[0].Factors, predict(t, m, p.set)))
					if method != tensor.Tucker && match < 0.97 {
						t.Errorf("the factor match score is %.3f", match)
					}
					// The mean slice of so few rows is a noisy one.
					limit := map[bool]float64{true: 2 * noise, false: noise}[method == tensor.Bayes]
					if got := fillError(t, m, p.set, p.clean); missing > 0 && !(got < limit) {
						t.Errorf("missing cells are off by %.3f", got)
					}
					if got := scoresOf(t, m, p.set)[0].Value; got < 0.9*noise || got > 1.3*limit {
						t.Errorf("the RMSE is %.3f, where the noise is %g", got, noise)
					}
				})
			}
		}
	}
}

func TestPlantedSharingIsRecovered(t *testing.T) {
	sharing := []string{"11100", "11010", "10001"}
	for name, c := range map[string]struct {
		sizes   [3][]int
		missing float64
	}{
		"tensors":      {sizes: [3][]int{{8, 6}, {5, 9}, {4, 3, 4}}},
		"matrices":     {sizes: [3][]int{{30}, {25}, {20}}},
		"mixed":        {sizes: [3][]int{{8, 6}, {30}, {20}}},
		"one has gaps": {sizes: [3][]int{{8, 6}, {30}, {5, 6}}, missing: 0.4},
	} {
		eachSeed(t, name, func(t *testing.T, r *rand.Rand) {
			scores := normal(r, 200, 5)
			var views []*data.Set
			for v, in := range sharing {
				views = append(views, plant(r, scores, in, 0.5, c.missing*float64(v%2), c.sizes[v]...).set)
			}
			set := join(t, views...)
			m := fit(t, set, tensor.Config{Rank: 8, Method: tensor.Bayes, Options: train.Options{Iterations: 200}})
			partners, match := matchScore([]*data.Dense{scores}, []*data.Dense{predict(t, m, set)})
			got := make([]string, len(sharing))
			for v := range got {
				for _, k := range partners {
					got[v] += map[bool]string{true: "1", false: "0"}[k >= 0 && m.In(k, v)]
				}
			}
			if !slices.Equal(got, sharing) || match < 0.95 || m.Sizes[5] != 0 {
				t.Errorf("the sharing is %v, the scores match by %.3f, and the table is %.2g", got, match, m.Tables()[0].Values.Values)
			}
			if facts := fmt.Sprint(m.Summary.Facts); !strings.Contains(facts, fmt.Sprintf("{shared by a, b, c component %d}", partners[0])) {
				t.Errorf("the facts are %s", facts)
			}
		})
	}
}

func TestAMatrixGetsItsBestApproximation(t *testing.T) {
	x := normal(rand.New(rand.NewPCG(1, 2)), 60, 12)
	wide := mat.NewDense(x.Rows, x.Cols, nil)
	wide.Apply(func(r, c int, _ float64) float64 { return float64(x.Row(r)[c]) }, wide)
	var svd mat.SVD
	svd.Factorize(wide, mat.SVDNone)
	want := math.Pow(mat.Norm(mat.NewVecDense(9, svd.Values(nil)[3:]), 2)/mat.Norm(wide, 2), 2)
	for _, method := range []tensor.Method{tensor.CP, tensor.Tucker} {
		if got := fit(t, &data.Set{Dense: x}, tensor.Config{Rank: 3, Method: method}).Summary.Curve.Objective(); math.Abs(got-want) > 1e-3 {
			t.Errorf("%s leaves %.5f, and the SVD %.5f", method, got, want)
		}
	}
}

// rebuild returns view v's fitted cells from the tables alone, as the docs describe them.
func rebuild(m *tensor.Model, v int, shape data.Tensor, scores *data.Dense) *data.Dense {
	tables := map[string]*data.Dense{}
	for _, table := range m.Tables() {
		tables[table.Name] = table.Values
	}
	out, levels, core := data.NewDense(scores.Rows, shape.Width()), make([]uint32, len(shape.Modes)), tables[fmt.Sprint("core_", v)]
	for i := range out.Values {
		shape.Fibre(levels, i%out.Cols)
		if means := tables[fmt.Sprint("means_", v)]; means != nil {
			out.Values[i] = means.Values[i%out.Cols%means.Rows]
		}
		for j, term := range core.Values {
			k, tuple := j%core.Cols, j/core.Cols
			for mode, level := range slices.Backward(levels) {
				f, column := tables[fmt.Sprint("factor_", v, "_", mode)], k
				if m.Method == tensor.Tucker {
					column, tuple = tuple%f.Cols, tuple/f.Cols
				}
				term *= f.Row(int(level))[column]
			}
			out.Values[i] += term * scores.Row(i / out.Cols)[k]
		}
	}
	return out
}

func TestTheTablesAndTheScoresAgreeWithBruteForce(t *testing.T) {
	must(t, flag.Set("rapid.seed", "1"))
	must(t, flag.Set("rapid.checks", "60"))
	rapid.Check(t, func(rt *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(rt, "seed"), 0))
		scores := normal(r, 12, 3)
		var views, stored []*data.Set
		for range rapid.IntRange(1, 2).Draw(rt, "views") {
			sizes := rapid.SliceOfN(rapid.IntRange(1, 4), 1, 3).Draw(rt, "sizes")
			missing := rapid.SampledFrom([]float64{0, 0.2}).Draw(rt, "missing")
			set := plant(r, scores, "", 1, missing, sizes...).set
			for i := range set.Dense.Values {
				set.Dense.Values[i] *= float32(1 + 9*len(views))
			}
			if views = append(views, set); rapid.Bool().Draw(rt, "listed") {
				set = listed(t, set, map[bool]data.Absent{true: data.AbsentZero, false: data.AbsentMissing}[missing == 0])
			}
			stored = append(stored, set)
		}
		set := join(t, stored...)
		method := rapid.SampledFrom([]tensor.Method{tensor.CP, tensor.Tucker, tensor.Bayes}).Draw(rt, "method")
		m := fit(t, set, tensor.Config{Rank: 2, Method: method, Options: train.Options{Iterations: 12}})
		var squares, cells float64
		for v, view := range views {
			for i, fitted := range rebuild(m, v, view.Schema.Tensors[0], predict(t, m, set)).Values {
				if gap := float64(fitted - view.Dense.Values[i]); !math.IsNaN(float64(view.Dense.Values[i])) {
					squares, cells = squares+gap*gap, cells+1
				}
			}
		}
		if got, want := scoresOf(t, m, set)[1].Value, math.Sqrt(squares/cells); !(math.Abs(got-want) < 0.02+1e-3*want) {
			rt.Fatalf("the RMSE is %g, and from the tables %g", got, want)
		}
		dense := predict(t, m, join(t, views...))
		for i, v := range predict(t, m, set).Values {
			if !(math.Abs(float64(v-dense.Values[i])) <= 0.01*m.Sizes[0]) {
				rt.Fatalf("a score is %g, but %g from the same cells as arrays", v, dense.Values[i])
			}
		}
	})
}

func TestRMSEIsOfCellsThatWereHidden(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	p := plant(r, normal(r, 30, 3), "", 0.5, 0, 4, 7)
	for _, method := range []tensor.Method{tensor.CP, tensor.Tucker} {
		m, squares := fit(t, p.set, tensor.Config{Rank: 5, Method: method}), 0.0
		for fold := range 5 {
			hidden, count := p.set.Pick(r.Perm(30)), 0.0
			whole := &data.Dense{Rows: 30, Cols: 28, Values: slices.Clone(hidden.Dense.Values)}
			for i := range hidden.Dense.Values {
				if i%7%5 == fold {
					hidden.Dense.Values[i], hidden.Missing, count = float32(math.NaN()), true, count+1
				}
			}
			squares += count * math.Pow(fillError(t, m, hidden, whole), 2)
		}
		if got, want := scoresOf(t, m, p.set)[0].Value, math.Sqrt(squares/(30*28)); !(math.Abs(got-want) < 1e-3) {
			t.Errorf("%s scores %g, but filling in hidden cells gives %g", method, got, want)
		}
	}
}

func TestAShapeBeyondAnyIntegerCostsOnlyItsCells(t *testing.T) {
	const size = 20_000
	list := data.CellList{Tensor: data.NewTensor("", size, size, size, size, size), Rows: 2, Levels: make([][]uint32, 6), Values: []float32{3, 4}}
	for m := range list.Levels {
		list.Levels[m] = []uint32{0, uint32(min(m*size+1, size-1))}
	}
	list.Tensor.Absent = data.AbsentZero
	set, _, err := list.Set()
	must(t, err)
	for _, method := range []tensor.Method{tensor.CP, tensor.Tucker} {
		m := fit(t, set, tensor.Config{Rank: 2, Method: method, Options: train.Options{Iterations: 8}})
		if m.Components.Cols != 5*size || !(m.Summary.Curve.Objective() < 1e-3) {
			t.Errorf("%s has %d columns, and leaves %g", method, m.Components.Cols, m.Summary.Curve.Objective())
		}
		if got := predict(t, m, set).Values; !(math.Abs(float64(got[1])-3)+math.Abs(float64(got[2])-4) < 0.01) {
			t.Errorf("%s gives the scores %v", method, got)
		}
	}
}

func TestWrongSettingsAreRefused(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	whole, scarce := plant(r, normal(r, 30, 2), "", 0, 0, 4, 5).set, plant(r, normal(r, 90, 2), "", 0, 0.98, 4, 5).set
	for want, c := range map[string]struct {
		set *data.Set
		tensor.Config
	}{
		"1 ranks for 2 modes": {whole, tensor.Config{Method: tensor.Tucker, Ranks: []int{2}}},
		"cannot be 6":         {whole, tensor.Config{Method: tensor.Tucker, Ranks: []int{2, 6}}},
		"for the method":      {whole, tensor.Config{Ranks: []int{2, 2}}},
		"use cp or bayes":     {scarce, tensor.Config{Method: tensor.Tucker}},
		"cannot be centred":   {listed(t, whole, data.AbsentZero), tensor.Config{Center: true}},
	} {
		if _, err := tensor.Fit(t.Context(), backend, c.set, c.Config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
	turned := plant(r, normal(r, 3, 2), "", 0, 0, 5, 4).set
	if _, err := fit(t, whole, tensor.Config{Rank: 2}).Score(t.Context(), backend, turned); err == nil {
		t.Error("slices of 5 × 4 were taken for 4 × 5")
	}
}

var update = flag.Bool("update", false, "write the files in testdata")

func TestSavedFilesOpen(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	scores := normal(r, 30, 2)
	set := join(t, plant(r, scores, "11", 0.1, 0, 3, 4).set, plant(r, scores, "10", 0.1, 0.2, 6).set)
	for _, method := range []tensor.Method{tensor.Tucker, tensor.Bayes} {
		path := fmt.Sprintf("testdata/%s.gpufit", method)
		if *update {
			must(t, models.Save(path, fit(t, set, tensor.Config{Rank: 2, Method: method, Options: train.Options{Iterations: 60}})))
		}
		m, err := models.LoadAs[*tensor.Model](path, tensor.Spec)
		must(t, err)
		if got := scoresOf(t, m, set)[1].Value; m.Method != method || !(got < 0.2) {
			t.Errorf("%s is by %s, and has an RMSE of %g", path, m.Method, got)
		}
	}
}
