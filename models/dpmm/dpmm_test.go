package dpmm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/gaussian"
)

func blobs(t *testing.T, p synth.Points) *data.Set {
	t.Helper()
	set, err := synth.Blobs(p)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func fit(t *testing.T, set *data.Set, cfg Config) *Model {
	t.Helper()
	m, err := Fit(t.Context(), cpu.New(2), set, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestItFindsThePlantedNumberOfClusters(t *testing.T) {
	set := blobs(t, synth.Points{Rows: 1500, Cols: 6, Clusters: 5, Spread: 4})
	for _, method := range []gaussian.Method{gaussian.Gibbs, gaussian.Variational} {
		for _, shape := range []gaussian.Shape{gaussian.Full, gaussian.Tied, gaussian.Diagonal, gaussian.Spherical} {
			t.Run(fmt.Sprint(method, "/", shape), func(t *testing.T) {
				m := fit(t, set, Config{Method: method, Settings: gaussian.Settings{Covariance: shape}})
				scores, err := models.Evaluate(t.Context(), cpu.New(2), m, set)
				if nmi := models.ScoreOf(scores, "nmi"); err != nil || m.Size() != 5 || nmi < 0.98 {
					t.Errorf("it uses %d clusters, with an NMI of %.3f: %v", m.Size(), nmi, err)
				}
				if floats.MaxIdx(m.ClusterCounts) != 5 || math.Abs(floats.Sum(m.ClusterCounts)-1) > 1e-9 {
					t.Errorf("the posterior over the number of clusters is %.2f", m.ClusterCounts)
				}
				if !slices.IsSortedFunc(m.Weights, func(a, b float64) int { return int(1000 * (b - a)) }) {
					t.Errorf("the weights %.3f do not descend", m.Weights)
				}
			})
		}
	}
}

// unequal draws k clusters, 7 or more apart, of sizes from 1 to 5 parts and with
// correlations of their own. Column j is multiplied by unit^(j mod 4).
func unequal(rows, cols, k int, unit float64) *data.Set {
	r := rand.New(rand.NewPCG(1, uint64(rows*cols)))
	normals := func(n int, width float64) []float64 {
		out := make([]float64, n)
		for i := range out {
			out[i] = width * r.NormFloat64() / math.Sqrt(float64(cols))
		}
		return out
	}
	var centres [][]float64
	points := &data.Dense{Cols: cols}
	for box := 2.0; len(centres) < k; box *= 1.01 {
		centre := normals(cols, box)
		if slices.ContainsFunc(centres, func(other []float64) bool { return floats.Distance(centre, other, 2) < 7 }) {
			continue
		}
		mixing, width := normals(cols*cols, 0.6), 0.6+0.6*r.Float64()
		for range rows * (k - 1 + 4*len(centres)) / (3 * k * (k - 1)) {
			z := normals(cols, width*math.Sqrt(float64(cols)))
			for j, c := range centre {
				points.Values = append(points.Values, float32((c+0.7*z[j]+floats.Dot(mixing[j*cols:][:cols], z))*math.Pow(unit, float64(j%4))))
			}
			points.Rows++
		}
		centres = append(centres, centre)
	}
	return &data.Set{Dense: points}
}

func TestTheDefaultsFindUnequalClustersOfFewRows(t *testing.T) {
	for _, cols := range []int{2, 8, 20} {
		for _, k := range []int{2, 5, 10} {
			var cfg Config
			cfg.Iterations = 60
			if m := fit(t, unequal(60*k, cols, k, 1), cfg); m.Size() != k {
				t.Errorf("%d clusters of %d columns come out as %d, with the posterior %.2f", k, cols, m.Size(), m.ClusterCounts)
			}
		}
	}
}

// Among many clusters, a split is first tried on the rows near it.
func TestSplitsAreFoundAmongManyClusters(t *testing.T) {
	const places = 22
	points, r := data.NewDense(places*80, 2), rand.New(rand.NewPCG(1, 2))
	for i := range points.Rows {
		points.Row(i)[0], points.Row(i)[1] = float32(1000*(float64(i/80*30)+r.NormFloat64())), float32(r.NormFloat64())
		if i < 4*80 && i%2 == 0 {
			points.Row(i)[1] += 12
		}
	}
	cfg := Config{Cap: 30, Method: gaussian.Variational}
	cfg.Restarts = 1
	if m := fit(t, &data.Set{Dense: points}, cfg); m.Size() != places+4 {
		t.Errorf("%d clusters come out as %d", places+4, m.Size())
	}
}

// The k-means start sees only the widest columns, so it joins clusters that differ in the others.
func TestSplitsPartWhatTheStartJoined(t *testing.T) {
	points, r := data.NewDense(600, 2), rand.New(rand.NewPCG(1, 2))
	for i := range points.Rows {
		points.Row(i)[0], points.Row(i)[1] = float32(1000*r.NormFloat64()), float32(float64(i%2*8)+r.NormFloat64())
	}
	for _, shape := range []gaussian.Shape{gaussian.Full, gaussian.Diagonal} {
		if m := fit(t, &data.Set{Dense: points}, Config{Cap: 4, Settings: gaussian.Settings{Covariance: shape}}); m.Size() != 2 || math.Abs(m.Means[1]-m.Means[3]) < 7 {
			t.Errorf("%s: the means are %.1f", shape, m.Means)
		}
	}
	if m := fit(t, unequal(500, 10, 5, 10), Config{}); m.Size() != 5 {
		t.Errorf("5 clusters in columns of different units come out as %d", m.Size())
	}
}

func TestCorrelatedColumnsDoNotHideClusters(t *testing.T) {
	const cols, hidden, noise = 12, 3, 0.03
	points, r := data.NewDense(600, cols), rand.New(rand.NewPCG(3, 4))
	loadings := make([]float64, cols*hidden)
	for i := range loadings {
		loadings[i] = r.NormFloat64()
	}
	for i := range points.Rows {
		z := []float64{r.NormFloat64(), r.NormFloat64(), r.NormFloat64()}
		z[i%hidden] += 6
		for j := range cols {
			points.Row(i)[j] = float32(floats.Dot(loadings[j*hidden:][:hidden], z) + noise*r.NormFloat64())
		}
	}
	if m := fit(t, &data.Set{Dense: points}, Config{}); m.Size() != hidden {
		t.Errorf("it uses %d clusters, with the posterior %.2f", m.Size(), m.ClusterCounts)
	}
}

func TestTheDefaultsFindTheKindsOfIrisAndWine(t *testing.T) {
	for _, name := range []string{"iris", "wine"} {
		set, err := read.Load(t.Context(), []string{realdata.Path(t, "numeric/"+name+".csv.gz")}, read.Options{Label: "label"})
		if err != nil {
			t.Fatal(err)
		}
		m := fit(t, set, Config{})
		scores, err := models.Evaluate(t.Context(), cpu.New(2), m, set)
		if nmi := models.ScoreOf(scores, "nmi"); err != nil || m.Size() != 3 || nmi < 0.85 {
			t.Errorf("%s has %d clusters, with an NMI of %.3f: %v", name, m.Size(), nmi, err)
		}
	}
}

func TestManyRowsDoNotLeaveAGaussianInPieces(t *testing.T) {
	for _, p := range []synth.Points{{Rows: 50000, Cols: 1, Clusters: 1}, {Rows: 40000, Cols: 2, Clusters: 3, Spread: 3}} {
		if m := fit(t, blobs(t, p), Config{Method: gaussian.Variational}); m.Size() != p.Clusters {
			t.Errorf("%+v gives %d clusters", p, m.Size())
		}
	}
}

func TestTheVariationalBoundNeverFalls(t *testing.T) {
	set := blobs(t, synth.Points{Rows: 300, Cols: 2, Clusters: 6, Spread: 3})
	for _, shape := range []gaussian.Shape{gaussian.Full, gaussian.Tied, gaussian.Diagonal, gaussian.Spherical} {
		cfg := Config{Method: gaussian.Variational, Discount: 0.3, Settings: gaussian.Settings{Covariance: shape}}
		cfg.Iterations, cfg.Restarts = 40, 1
		points := fit(t, set, cfg).Summary.Curve.Points
		for i := 1; i < len(points); i++ {
			if points[i].Objective < points[i-1].Objective-2e-6 {
				t.Errorf("%s: it fell from %v to %v", shape, points[i-1], points[i])
			}
		}
	}
}

func TestAFullCapGetsANoticeAndTheDefaultSuitsFewRows(t *testing.T) {
	set, notices := blobs(t, synth.Points{Rows: 600, Cols: 6, Clusters: 5, Spread: 4}), ""
	cfg := Config{Cap: 3}
	cfg.Notice = func(text string) { notices += text }
	if m := fit(t, set, cfg); m.Size() != 3 || !strings.Contains(notices, "raise the cap") {
		t.Errorf("it uses %d clusters, with the notices %q", m.Size(), notices)
	}
	if m := fit(t, set.Slice(0, 7), Config{}); len(m.ClusterCounts) != 8 {
		t.Errorf("seven rows allow up to %d clusters", len(m.ClusterCounts)-1)
	}
}
