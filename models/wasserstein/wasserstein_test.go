package wasserstein_test

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/modeltest"
	"github.com/gpufit/gpufit/models/wasserstein"
)

var must = assert.NoError

func matrix(cols int, values ...float32) *data.Dense {
	return &data.Dense{Rows: len(values) / cols, Cols: cols, Values: values}
}

func fit(t *testing.T, set *data.Set, cfg wasserstein.Config) *wasserstein.Model {
	t.Helper()
	model, err := wasserstein.Fit(t.Context(), cpu.New(1), set, cfg)
	must(t, err)
	return model
}

func predict(t *testing.T, model models.Model, set *data.Set) *models.Prediction {
	t.Helper()
	p, err := model.Predict(t.Context(), cpu.New(1), set, models.PredictOptions{})
	must(t, err)
	return p
}

// onCurve puts any input's bins on a curve in the plane, so that the common checks use Sinkhorn's iteration.
type onCurve struct{ wasserstein.Config }

func (c *onCurve) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	cfg := c.Config
	cfg.Restarts, cfg.Regularization, cfg.Coordinates = 1, 0.1, &data.Dense{Cols: 2}
	for bin := 0; set.Validate() == nil && bin < set.Cols(); bin++ {
		cfg.Coordinates = matrix(2, append(cfg.Coordinates.Values, float32(bin), float32(bin%2))...)
	}
	return cfg.Fit(ctx, backend, set)
}

func curveSpec() models.Spec {
	spec := wasserstein.Spec
	spec.NewConfig = func() models.Config { return new(onCurve) }
	return spec
}

func TestSinkhornPassesTheCommonChecks(t *testing.T) {
	modeltest.Run(t, curveSpec(), func(threads int) kernels.Backend { return cpu.New(threads) })
}

// spots returns pictures of 12 × 12, each with a round spot of the given width at (y, x).
func spots(width float64, places ...[2]float64) *data.Set {
	m := data.NewDense(len(places), 144)
	for i := range m.Values {
		dy, dx := float64(i%144/12)-places[i/144][0], float64(i%12)-places[i/144][1]
		m.Values[i] = float32(math.Exp(-(dy*dy + dx*dx) / (2 * width * width)))
	}
	return &data.Set{Dense: m}
}

// A plain entropic barycentre would add ε/2, here about 1, to the variance.
func TestBarycentreOfShiftedSpotsIsTheSpotBetweenThem(t *testing.T) {
	centre := fit(t, spots(1, [2]float64{3, 3}, [2]float64{7, 8}), wasserstein.Config{Clusters: 1, Grid: wasserstein.Grid{12, 12}}).Components.Row(0)
	apart := 0.0
	for i, want := range shares(spots(1, [2]float64{5, 5.5}).Dense.Values) {
		apart += math.Abs(float64(centre[i])-want) / 2
	}
	if !(apart < 0.03) {
		t.Errorf("%.3f of the mass is out of place", apart)
	}
}

// No two of these points overlap, so their Euclidean distances are all alike.
func TestPointMassesClusterByPlace(t *testing.T) {
	set := spots(0.01, [2]float64{0, 0}, [2]float64{11, 9}, [2]float64{0, 2}, [2]float64{11, 11}, [2]float64{0.5, 0.5})
	for _, regularization := range []float64{0.05, 1e-3} {
		model := fit(t, set, wasserstein.Config{Clusters: 2, Restarts: 1, Grid: wasserstein.Grid{12, 12}, Regularization: regularization})
		best := predict(t, model, set).Best
		if best[0] != best[2] || best[1] != best[3] || best[0] == best[1] || best[4] != -1 {
			t.Fatalf("at %g the clusters are %v", regularization, best)
		}
		if inertia := model.Summary.Curve.Objective(); !(math.Abs(inertia-4) < 0.3) {
			t.Errorf("at %g the inertia is %v, where each point is 1 from the middle of its pair", regularization, inertia)
		}
	}
}

// Rows that change cluster must not set the centres swinging, and the bounds must not hide nearer centres.
func TestInertiaFallsSteadilyOnDigits(t *testing.T) {
	set, err := read.Load(t.Context(), []string{realdata.Path(t, "numeric/digits.csv.gz")}, read.Options{})
	must(t, err)
	cfg := wasserstein.Config{Clusters: 10, Restarts: 1, Grid: wasserstein.Grid{8, 8}}
	cfg.Seed, cfg.Iterations = 1, 18
	points := fit(t, set, cfg).Summary.Curve.Points
	for i, p := range points[1:] {
		if change := p.Objective/points[i].Objective - 1; change > 2e-4 || i+2 == len(points) && change < -1e-3 {
			t.Errorf("iteration %d changes the inertia from %v to %v", p.Iteration, points[i].Objective, p.Objective)
		}
	}
}

// The files were fitted with 2 clusters to these rows, on a line and on the grid 2x2.
func TestVersion1Files(t *testing.T) {
	set := &data.Set{Dense: matrix(4, 4, 1, 0, 0, 3, 2, 0, 0, 0, 0, 1, 4, 0, 1, 2, 2)}
	for name, want := range map[string]float64{"line": 0.8, "grid": 0.5333} {
		model, err := wasserstein.Load("testdata/v1-" + name + ".gpufit")
		must(t, err)
		scores, err := model.Score(t.Context(), cpu.New(1), set)
		must(t, err)
		if best := predict(t, model, set).Best; best[0] != best[1] || best[1] == best[2] || best[2] != best[3] || !(math.Abs(scores[0].Value/want-1) < 1e-3) {
			t.Errorf("on the %s the clusters are %v, and the scores %v", name, best, scores)
		}
	}
}

func TestScaleOfCostsAndRowsChangesNothing(t *testing.T) {
	set := drawRows(rand.New(rand.NewPCG(5, 6)), 40, 3)
	want := fit(t, set, wasserstein.Config{Clusters: 3, Cost: matrix(3, 0, 1, 2, 1, 0, 2, 2, 2, 0)})
	for i := range set.Dense.Values {
		set.Dense.Values[i] *= float32(int(1) << (i / 3))
	}
	const c = 0x1p-70
	got := fit(t, &data.Set{Sparse: set.Counts(), Weights: set.Weights}, wasserstein.Config{Clusters: 3, Cost: matrix(3, 0, c, 2*c, c, 0, 2*c, 2*c, 2*c, 0)})
	if !slices.Equal(got.Components.Values, want.Components.Values) || got.Summary.Curve.Objective() != c*want.Summary.Curve.Objective() {
		t.Errorf("the centres are %v, not %v, or the inertia is out of scale", got.Components, want.Components)
	}
}

func TestForbiddenMovesDoNotSetTheRegularisation(t *testing.T) {
	const no = 1e9
	set := &data.Set{Dense: matrix(4, 4, 1, 0, 0, 3, 2, 0, 0, 0, 0, 1, 4, 0, 0, 2, 3)}
	model := fit(t, set, wasserstein.Config{Clusters: 2, Restarts: 1, Cost: matrix(4, 0, 1, no, no, 1, 0, no, no, no, no, 0, 1, no, no, 1, 0)})
	if inertia := model.Summary.Curve.Objective(); !(math.Abs(inertia-0.4) < 0.1) {
		t.Errorf("the inertia is %v, where each row must move a tenth of its mass by 1", inertia)
	}
}

func fileOf(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func named() *data.Set {
	return &data.Set{Dense: matrix(3, 1, 2, 3, 5, 0, 1, 0, 4, 0), Schema: data.Schema{Columns: []string{"a", "b", "c"}}}
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	same := func(text string, got, want wasserstein.Config) {
		got.Clusters, want.Clusters = 1, 1
		if a, b := fit(t, named(), got), fit(t, named(), want); string(a.Config) != string(b.Config) || !slices.Equal(a.Components.Values, b.Components.Values) {
			t.Errorf("%q gives another model", text)
		}
	}
	for _, text := range []string{
		"0,1,3\n1,0,2\n3,2,0", "\ufeff0, 1, 3\r\n1, 0, 2\r\n3, 2, 0\r\n\r\n", "0,1,2\n0,1,3\n1,0,2\n3,2,0\n", ",0,1,2\n0,0,1,3\n1,1,0,2\n2,3,2,0\n",
		"c,a,b\n0,3,2\n3,0,1\n2,1,0\n", "bin,B,a,c\nc,2,3,0\na,1,0,3\nb,0,1,2\n", "c,0,3,2\na,3,0,1\nb,2,1,0\n", `"","V1","V2","V3"` + "\n1,0,1,3\n2,1,0,2\n3,3,2,0",
		"0;1,0;3\n1,0;0;2\n3;2;0", "0.0e+00 1 3\n1  0 2\n3 2 0\n", "Minutes,,,\n,,,\nbin,a,b,c,\na,0,1,3,\n,,,\nb,1,0,2,\nc,3,2,0,\n,,,\n",
		"Minutes, by road\n0;1;3\n1;0;2\n3;2;0", `"c" "a" "b"` + "\nc 0 3 2\na 3 0 1\nb 2 1 0", "# c,a,b\n0,3,2\n3,0,1\n2,1,0\n",
	} {
		same(text, wasserstein.Config{CostFile: fileOf(t, "c.csv", text)}, wasserstein.Config{Cost: matrix(3, 0, 1, 3, 1, 0, 2, 3, 2, 0)})
	}
	for _, text := range []string{"0\t1\n2\t3\n5\t4", "x\ty\n0\t1\n2\t3\n5\t4", "\tx\ty\n0\t0\t1\n1\t2\t3\n2\t5\t4", "b\t2\t3\na\t0\t1\nc\t5\t4", "Bin,x,y\n1,0,1\n2,2,3\n3,5,4", "Shops\nx;y\n0;1\n2,0;3\n5;4"} {
		same(text, wasserstein.Config{CoordinatesFile: fileOf(t, "c.tsv", text)}, wasserstein.Config{Coordinates: matrix(2, 0, 1, 2, 3, 5, 4)})
	}
}

func TestRefusals(t *testing.T) {
	cost := func(text string) wasserstein.Config { return wasserstein.Config{CostFile: fileOf(t, "c.csv", text)} }
	for want, cfg := range map[string]wasserstein.Config{
		"symmetric": cost("0,1,3\n1,0,2\n3,9,0"), "similarities": cost("1,0,0\n0,1,0\n0,0,1"), "negative": cost("0,-1,3\n-1,0,2\n3,2,0"),
		"one row of numbers": cost("0,1\n1,0"), `"x" is not`: cost("0,1,3\n1,0,x\n3,2,0"), `column "c"`: cost("a,b,d\n0,1,3\n1,0,2\n3,2,0"),
		"carriage return": cost("0,1,3\r1,0,2\r3,2,0"), "some commas": cost("0;1;3\n1;0;2,5\n3;2.500;0"), "line 2: the row has 2 cells": cost("0,1,3\n1,0\n3,2,0"),
		"cost matrix:": cost("0,1,inf\n1,0,2\ninf,2,0"), "4 cells": {Grid: wasserstein.Grid{2, 2}}, "only one": {Grid: wasserstein.Grid{3}, CostFile: "c.csv"},
		"with a power": {CostFile: "c.csv", Power: 2}, "1 or 2": {Power: 3}, "regularisation": {Regularization: 1e-9},
	} {
		if _, err := wasserstein.Fit(t.Context(), cpu.New(1), named(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not an error with %q", err, want)
		}
	}
	_, err := wasserstein.Fit(t.Context(), cpu.New(1), &data.Set{Dense: data.NewDense(1, 512*512)}, wasserstein.Config{Grid: wasserstein.Grid{512, 512}, Power: 1})
	if err == nil || !strings.Contains(err.Error(), " need ") || !strings.Contains(err.Error(), "--power 2") {
		t.Errorf("a full matrix of costs between 512² bins gives %v", err)
	}
}

func FuzzGroundFiles(f *testing.F) {
	for _, text := range []string{"0,1,3\n1,0,2\n3,2,0", ",a,b,c\na,0,1,3\nb,1,0,2\nc,3,2,0", "x\n1\n2\n3", "a\nb\nc", ""} {
		f.Add(text, true)
		f.Add(text, false)
	}
	f.Fuzz(func(t *testing.T, text string, square bool) {
		cfg := wasserstein.Config{Clusters: 2, Restarts: 1, CoordinatesFile: fileOf(t, "c.csv", text)}
		if cfg.Iterations = 2; square {
			cfg.CostFile, cfg.CoordinatesFile = cfg.CoordinatesFile, ""
		}
		if model, err := wasserstein.Fit(t.Context(), cpu.New(1), named(), cfg); err == nil {
			must(t, model.Components.Validate())
		}
	})
}
