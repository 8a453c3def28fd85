package kmeans_test

import (
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/kmeans"
)

// reference is scikit-learn's result, as testdata/reference.py wrote it.
type reference struct {
	Data, Variant               string
	Inertia, Silhouette, Median float64
	Centres                     []float64
}

func eachReference(t *testing.T, check func(*testing.T, reference, *data.Set)) {
	text, err := os.ReadFile("testdata/reference.json")
	must(t, err)
	var references []reference
	must(t, json.Unmarshal(text, &references))
	for _, ref := range references {
		t.Run(ref.Data+" "+ref.Variant, func(t *testing.T) { check(t, ref, load(t, "numeric/"+ref.Data+".csv.gz")) })
	}
}

func TestMatchesScikitLearnFromTheSameStart(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference, set *data.Set) {
		start := data.NewDense(len(ref.Centres)/set.Cols(), set.Cols())
		for i := range start.Values {
			start.Values[i] = 0.618*set.Dense.Values[i] + 0.382*set.Dense.Values[i+len(start.Values)]
			if ref.Variant == "empty" && i/start.Cols == 1 {
				start.Values[i] += 1000
			}
		}
		for r := 0; ref.Variant == "weighted" && r < set.Rows(); r++ {
			set.Weights = append(set.Weights, float32(1+r%4))
		}
		cfg := kmeans.Config{Start: start, Standardize: ref.Variant == "standardized"}
		cfg.Tolerance = 1e-12
		m := fit(t, set, cfg)
		for i, want := range ref.Centres {
			if got := float64(m.Components.Values[i]); !(math.Abs(got-want) <= 1e-5+1e-6*math.Abs(want)) {
				t.Fatalf("value %d of the centres is %v, want %v", i, got, want)
			}
		}
		got := scores(t, m, set)
		near(t, "inertia", got["inertia"], ref.Inertia, 1e-6)
		if ref.Silhouette != 0 {
			near(t, "silhouette", got["silhouette"], ref.Silhouette, 1e-6)
		}
	})
}

func TestDefaultStartIsAsGoodAsScikitLearns(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference, set *data.Set) {
		for seed := uint64(0); ref.Median != 0 && seed < 10; seed++ {
			cfg := kmeans.Config{Clusters: len(ref.Centres) / set.Cols()}
			cfg.Seed = seed
			if got := fit(t, set, cfg).Summary.Curve.Objective(); !(got <= 1.01*ref.Median) {
				t.Errorf("seed %d gives the inertia %g, and scikit-learn's median is %g", seed, got, ref.Median)
			}
		}
	})
}

func TestClustersNewsgroups(t *testing.T) {
	set := load(t, "20ng/train.jsonl.gz")
	for _, cfg := range []kmeans.Config{{}, {Weighting: kmeans.TFIDF}, {Batch: 2000}} {
		cfg.Clusters = 20
		m := fit(t, set, cfg)
		agreement, err := eval.Labels(predict(t, m, set).Best, set.Labels)
		must(t, err)
		t.Logf("weighting %q, batch %d: NMI %.3f, inertia %.1f in %d iterations", cfg.Weighting, cfg.Batch, agreement.NMI, m.Summary.Curve.Objective(), m.Summary.Curve.Iterations)
		if agreement.NMI < 0.4 || !m.Summary.Words {
			t.Errorf("weighting %q, batch %d: the NMI is %.3f, and Words is %v", cfg.Weighting, cfg.Batch, agreement.NMI, m.Summary.Words)
		}
	}
}
