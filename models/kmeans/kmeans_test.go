package kmeans_test

import (
	"bytes"
	"context"
	"errors"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/train"
)

var backend = cpu.New(2)

var must = assert.NoError

func near(t rapid.TB, name string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
		t.Errorf("the %s is %v, want %v", name, got, want)
	}
}

func fit(t *testing.T, set *data.Set, cfg kmeans.Config) *kmeans.Model {
	t.Helper()
	m, err := kmeans.Fit(t.Context(), backend, set, cfg)
	must(t, err)
	return m
}

func predict(t *testing.T, m *kmeans.Model, set *data.Set) *models.Prediction {
	t.Helper()
	p, err := m.Predict(t.Context(), backend, set, models.PredictOptions{})
	must(t, err)
	return p
}

func scores(t *testing.T, m *kmeans.Model, set *data.Set) map[string]float64 {
	t.Helper()
	list, err := m.Score(t.Context(), backend, set)
	must(t, err)
	named := map[string]float64{}
	for _, s := range list {
		named[s.Name] = s.Value
	}
	return named
}

func points(cols int, values ...float32) *data.Set {
	return &data.Set{Dense: &data.Dense{Rows: len(values) / cols, Cols: cols, Values: values}}
}

func blobs(t *testing.T, rows, cols, k int, spread float64) *data.Set {
	t.Helper()
	set, err := synth.Blobs(synth.Points{Rows: rows, Cols: cols, Clusters: k, Spread: spread})
	must(t, err)
	return set
}

func mapped(set *data.Set, f func(float32) float32) *data.Set {
	out := points(set.Cols(), slices.Clone(set.Dense.Values)...)
	for i, v := range out.Dense.Values {
		out.Dense.Values[i] = f(v)
	}
	return out
}

func sparse(set *data.Set) *data.Set { return &data.Set{Sparse: set.Counts()} }

func TestFewerDistinctRowsThanClusters(t *testing.T) {
	for _, copies := range []int{4, 3000} { // the larger is seeded from pools
		dense := points(5, slices.Repeat([]float32{0.1, 0, 0, 0, 7, 0, 0.3, 0, 0, 0, 0, 0, 9, 0, 0}, copies)...)
		for _, set := range []*data.Set{dense, sparse(dense)} {
			var notices []string
			m := fit(t, set, kmeans.Config{Clusters: 7, Options: train.Options{Notice: func(s string) { notices = append(notices, s) }}})
			if m.Size() != 3 || m.Summary.Curve.Objective() != 0 || len(notices) != 1 || !strings.Contains(notices[0], "only 3 of the 7 clusters exist: the input has no more distinct") {
				t.Errorf("%d clusters of inertia %g, and the notices %q", m.Size(), m.Summary.Curve.Objective(), notices)
			}
		}
	}
}

// Whatever the input, and however early the fit stops, the model describes a fresh prediction.
func TestSummaryIsAFreshPrediction(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		rows, cols := rapid.IntRange(1, 60).Draw(r, "rows"), rapid.IntRange(1, 7).Draw(r, "cols")
		set := points(cols, rapid.SliceOfN(rapid.SampledFrom([]float32{0, 0, 1, -2, 0.3, 5.5, 1e3}), rows*cols, rows*cols).Draw(r, "values")...)
		set.Dense.Values[0] = 1
		cfg := kmeans.Config{
			Clusters: rapid.IntRange(1, rows).Draw(r, "k"), Restarts: 2, Batch: rapid.IntRange(0, 1).Draw(r, "batches") * 7,
			Distance: rapid.SampledFrom([]kmeans.Distance{kmeans.Euclidean, kmeans.Cosine}).Draw(r, "distance"), Weighting: kmeans.Unweighted,
		}
		cfg.Iterations = rapid.IntRange(1, 3).Draw(r, "iterations")
		if rapid.Bool().Draw(r, "sparse") {
			set = sparse(set)
		}
		m, err := kmeans.Fit(t.Context(), backend, set, cfg)
		must(r, err)
		sizes := make([]int, m.Size())
		for _, k := range predict(t, m, set).Best {
			if k >= 0 {
				sizes[k]++
			}
		}
		if !slices.Equal(sizes, m.Summary.Clusters.Sizes) || slices.Contains(sizes, 0) {
			r.Errorf("the sizes are %v, and a prediction's are %v", m.Summary.Clusters.Sizes, sizes)
		}
		near(r, "objective", m.Summary.Curve.Objective(), scores(t, m, set)["inertia"], 0)
	})
}

func TestEveryRowCounts(t *testing.T) {
	const rows, lone = 60000, 43210
	set := blobs(t, rows, 6, 4, 10)
	set.Dense.Row(lone)[0] = 3000
	for _, batch := range []int{0, 999} {
		m := fit(t, set, kmeans.Config{Clusters: 5, Restarts: 1, Batch: batch})
		best := predict(t, m, set).Best
		if size := m.Summary.Clusters.Sizes[best[lone]]; size != 1 {
			t.Errorf("batch %d: the one far row is in a cluster of %d", batch, size)
		}
		sums := make([]float64, m.Size())
		for r, k := range best {
			sums[k] += float64(set.Dense.Row(r)[1])
		}
		for k, sum := range sums {
			near(t, "centre", float64(m.Components.Row(k)[1]), sum/float64(m.Summary.Clusters.Sizes[k]), 1e-5)
		}
	}
}

func TestOffsetsAndUnitsLeaveTheClusters(t *testing.T) {
	for _, cols := range []int{3, 20} {
		// Multiples of 1/512 are exact beside 1e4.
		set := mapped(blobs(t, 6000, cols, 6, 3), func(v float32) float32 { return float32(math.Round(float64(v)*512) / 512) })
		cfg := kmeans.Config{Clusters: 6, Restarts: 1}
		plain := fit(t, set, cfg)
		want := predict(t, plain, set).Best
		for _, c := range []struct {
			shift, scale float32
			sparse       bool
		}{{1e4, 1, false}, {1e4, 1, true}, {0, 1, true}, {0, 1e-30, false}, {0, 1e30, false}} {
			moved := mapped(set, func(v float32) float32 { return v*c.scale + c.shift })
			if c.sparse {
				moved = sparse(moved)
			}
			m, differ := fit(t, moved, cfg), 0
			for r, k := range predict(t, m, moved).Best {
				if k != want[r] {
					differ++
				}
			}
			// Centres beside 1e4 are rounded to a thousandth, which can move a row on a boundary.
			if differ > 3 {
				t.Errorf("%d columns, %+v: %d rows changed cluster", cols, c, differ)
			}
			near(t, "inertia", m.Summary.Curve.Objective()/float64(c.scale)/float64(c.scale), plain.Summary.Curve.Objective(), 1e-5)
			near(t, "centre", float64((m.Components.Values[0]-c.shift)/c.scale), float64(plain.Components.Values[0]), 1e-2)
		}
	}
}

func TestAFarRowDoesNotHideProgress(t *testing.T) {
	set := blobs(t, 3000, 5, 8, 1)
	start := &data.Dense{Rows: 9, Cols: 5, Values: slices.Clone(set.Dense.Values[:45])}
	want := fit(t, set.Slice(1, set.Rows()), kmeans.Config{Start: start.Slice(1, 9)}).Summary.Curve
	set.Dense.Values[0], start.Values[0] = 1e11, 1e11
	got := fit(t, set, kmeans.Config{Start: start}).Summary.Curve
	near(t, "inertia", got.Objective(), want.Objective(), 1e-3)
}

func TestWeightsCountAsCopies(t *testing.T) {
	text, err := synth.Corpus(synth.Text{Docs: 200, Words: 50, Tokens: 4000, Topics: 3})
	must(t, err)
	for _, set := range []*data.Set{blobs(t, 200, 50, 3, 0.3), text} {
		var copies []int
		weighted := *set
		for r := range set.Rows() {
			weighted.Weights, copies = append(weighted.Weights, float32(r%3)), append(copies, slices.Repeat([]int{r}, r%3)...)
		}
		cfg := kmeans.Config{Start: fit(t, set, kmeans.Config{Clusters: 3}).Components, Standardize: set.Dense != nil}
		got, want := fit(t, &weighted, cfg), fit(t, set.Pick(copies), cfg)
		near(t, "inertia", got.Summary.Curve.Objective(), want.Summary.Curve.Objective(), 1e-6)
	}
}

func TestSeedingFindsEveryBlob(t *testing.T) {
	set := blobs(t, 30000, 16, 150, 20)
	for seed := range uint64(3) {
		c, err := kmeans.Cluster(t.Context(), backend, kernels.Points{Dense: set.Dense}, 150, random.New(seed, "test"), 5)
		must(t, err)
		agreement, err := eval.Labels(c.Labels, set.Labels)
		if must(t, err); agreement.Purity != 1 {
			t.Errorf("seed %d: the purity is %v", seed, agreement.Purity)
		}
	}
}

func TestMiniBatchesOnSortedRows(t *testing.T) {
	set := blobs(t, 20000, 8, 10, 1.5)
	order := make([]int, set.Rows())
	for r := range order {
		order[r] = r
	}
	slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(set.Labels[a], set.Labels[b]) })
	set = set.Pick(order)
	cfg := kmeans.Config{Start: set.Dense.Slice(0, 10)}
	cfg.Iterations = 1
	oneStep, converged := fit(t, set, cfg), fit(t, set, kmeans.Config{Clusters: 10})
	cfg.Batch = 256
	if got, lloyd := fit(t, set, cfg).Summary.Curve.Objective(), oneStep.Summary.Curve.Objective(); got >= lloyd {
		t.Errorf("one pass of batches leaves the inertia %g, and one whole step %g", got, lloyd)
	}
	near(t, "inertia", fit(t, set, kmeans.Config{Clusters: 10, Batch: 256}).Summary.Curve.Objective(), converged.Summary.Curve.Objective(), 1e-3)
}

// With a cluster for each document, the centres are the weighted documents.
func TestWeightings(t *testing.T) {
	set := &data.Set{Corpus: data.NewCorpus(3, []uint32{0, 0, 0, 1}, []uint32{1, 2}, nil)}
	for weighting, ratio := range map[kmeans.Weighting]float64{ // of word 0 to word 1 in the first document
		kmeans.Unweighted: 3,
		kmeans.TFIDF:      3 * (1 + math.Log(4.0/2)) / (1 + math.Log(4.0/3)),
		kmeans.BM25:       3 / (3 + 2.1) * math.Log(1+2.5/1.5) / (1 / (1 + 2.1) * math.Log(1+1.5/2.5)),
	} {
		m := fit(t, set, kmeans.Config{Clusters: 2, Weighting: weighting})
		p := predict(t, m, set)
		centre := m.Components.Row(int(p.Best[0]))
		near(t, string(weighting)+" ratio", float64(centre[0]/centre[1]), ratio, 1e-6)
		near(t, "length", kernels.SquaredNorm(centre), 1, 1e-6)
		if p.Best[2] != -1 || !slices.Equal(p.Columns[0].Values, []float64{0, 0, 1}) {
			t.Errorf("%s: the clusters are %v, at %v", weighting, p.Best, p.Columns[0].Values)
		}
	}
}

func TestSampledSilhouette(t *testing.T) {
	set := blobs(t, 12000, 4, 5, 2)
	m := fit(t, set, kmeans.Config{Clusters: 5})
	near(t, "silhouette", scores(t, m, set)["silhouette"], scores(t, m, set.Slice(0, 2000))["silhouette"], 0.05)
	if _, ok := scores(t, fit(t, set, kmeans.Config{Clusters: 1}), set)["silhouette"]; ok {
		t.Error("one cluster has a silhouette")
	}
}

func TestPaint(t *testing.T) {
	set := points(3, 250, 0, 0, 252, 2, 0, 0, 0, 100, 0, 10, 110, 251, 1, 0, 0, 5, 105)
	m := fit(t, set, kmeans.Config{Clusters: 2, Standardize: true})
	picture, err := m.Paint(predict(t, m, set).Best, data.Image{Width: 3, Height: 2})
	must(t, err)
	red, blue := color.RGBA{251, 1, 0, 255}, color.RGBA{0, 5, 105, 255}
	for i, want := range []color.RGBA{red, red, blue, blue, red, blue} {
		if got := picture.At(i%3, i/3); got != want {
			t.Errorf("pixel %d is %v, want %v", i, got, want)
		}
	}
	if _, err := m.Paint([]int32{0}, data.Image{Width: 3, Height: 2}); err == nil {
		t.Error("one row was painted as six pixels")
	}
}

func TestStartFile(t *testing.T) {
	var file bytes.Buffer
	must(t, npy.Write(&file, []float64{10, 0}, 2, 1))
	path := filepath.Join(t.TempDir(), "start.npy")
	must(t, os.WriteFile(path, file.Bytes(), 0o600))
	m := fit(t, points(1, 1, 3, 11, 13), kmeans.Config{StartFile: path})
	if !slices.Equal(m.Components.Values, []float32{12, 2}) || bytes.Contains(m.Config, []byte("start.npy")) {
		t.Errorf("the centres are %v, and the settings %s", m.Components.Values, m.Config)
	}
}

func TestRefusals(t *testing.T) {
	three, text := points(1, 1, -2, 3), &data.Set{Corpus: data.NewCorpus(2, []uint32{0}, []uint32{1})}
	weighted := func(weights ...float32) *data.Set { return &data.Set{Dense: three.Dense, Weights: weights} }
	one := kmeans.Config{Clusters: 1}
	for _, c := range []struct {
		want string
		set  *data.Set
		cfg  kmeans.Config
	}{
		{"more clusters (4) than rows (3)", three, kmeans.Config{Clusters: 4}},
		{"row 2, column 1 is NaN", points(1, 1, float32(math.NaN())), one},
		{"row 1, column 2 is +Inf", points(2, 1, float32(math.Inf(1))), one},
		{"row 2, column 1 is NaN", &data.Set{Dense: points(1, 1, float32(math.NaN())).Dense, Missing: true}, one},
		{"row 4, column 0 is so far beyond", points(1, 1, 2, 3, 1e20, 5), one},
		{"weight of row 2 is -1", weighted(1, -1, 1), one},
		{"weight of 0", weighted(0, 0, 0), one},
		{"row 2, column 0 is -2: tfidf weights counts", three, kmeans.Config{Clusters: 1, Weighting: kmeans.TFIDF}},
		{"standardising is for numbers", text, kmeans.Config{Clusters: 1, Standardize: true}},
		{"standardising is for numbers", three, kmeans.Config{Standardize: true, Distance: kmeans.Cosine}},
		{"have 2 columns, but the input has 1", three, kmeans.Config{Start: data.NewDense(1, 2)}},
		{"1 starting centres for 2", three, kmeans.Config{Start: data.NewDense(1, 1), Clusters: 2}},
		{"restarts cannot be joined", three, kmeans.Config{Start: data.NewDense(1, 1), Restarts: 2}},
		{"absent.npy", three, kmeans.Config{StartFile: "absent.npy"}},
		{"ask for fewer clusters", &data.Set{Corpus: data.NewCorpus(1<<30, []uint32{0})}, one},
	} {
		if _, err := kmeans.Fit(t.Context(), backend, c.set, c.cfg); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got the error %v, want one with %q", err, c.want)
		}
	}
}

// The common checks are too small to reach pools or mini-batches.
func TestLargeFitsAreTheSameOnAnyThreadsAndResumed(t *testing.T) {
	set := blobs(t, 20000, 9, 12, 1)
	for _, batch := range []int{0, 3000} {
		cfg := kmeans.Config{Clusters: 12, Restarts: 2, Batch: batch}
		cfg.Iterations = 6
		want := fit(t, set, cfg)
		cfg.Checkpoint = train.Checkpoint{Path: filepath.Join(t.TempDir(), "checkpoint"), Resume: true}
		for threads := 1; ; threads++ {
			ctx, cancel := context.WithCancel(t.Context())
			cfg.Progress = func(p train.Progress) {
				if p.Iteration%3 == 0 {
					cancel()
				}
			}
			got, err := kmeans.Fit(ctx, cpu.New(threads), set, cfg)
			if cancel(); errors.As(err, new(*train.Interrupted)) {
				continue
			}
			if must(t, err); threads != 4 || !reflect.DeepEqual(got.Fitted, want.Fitted) {
				t.Errorf("batch %d: the fit differs after %d interruptions", batch, threads-1)
			}
			break
		}
	}
}
