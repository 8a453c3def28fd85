package lda_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
)

var backend = cpu.New(0)

func fit(t *testing.T, set *data.Set, cfg lda.Config) *lda.Model {
	t.Helper()
	m, err := lda.Fit(t.Context(), backend, set, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func perplexity(t *testing.T, m *lda.Model, set *data.Set) float64 {
	t.Helper()
	p, err := m.Topics.Perplexity(t.Context(), backend, set.Corpus, 0)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// themes returns documents on six themes of ten words each. Document d mixes
// theme d%6 with up to mixed−1 others.
func themes(docs, length, mixed int) *data.Set {
	r, corpus := random.New(1, "themes").Rand(), data.NewCorpus(60)
	for d := range docs {
		chosen := []int{d % 6, r.IntN(6), r.IntN(6)}[:mixed]
		doc := make([]uint32, length)
		for i := range doc {
			doc[i] = uint32(10*chosen[r.IntN(mixed)] + r.IntN(10))
		}
		corpus.Append(doc)
	}
	return &data.Set{Corpus: corpus}
}

// themeOf returns the theme that holds nearly all of a topic's weight, or -1.
func themeOf(topic []float32) int {
	theme, weight := eval.Top(topic, 1)[0]/10, float32(0)
	for _, p := range topic[10*theme:][:10] {
		weight += p
	}
	if weight < 0.95 {
		return -1
	}
	return theme
}

func TestBothMethodsRecoverPlantedTopics(t *testing.T) {
	for _, method := range []lda.Method{lda.Mean, lda.Exact} {
		m := fit(t, themes(600, 40, 2), lda.Config{Topics: 6, Method: method, Options: train.Options{Iterations: 300}})
		var found []int
		for k := range m.Size() {
			found = append(found, themeOf(m.Components.Row(k)))
			sum := float32(0)
			for _, p := range m.Components.Row(k) {
				sum += p
			}
			if !(math.Abs(float64(sum)-1) < 1e-5) {
				t.Errorf("%s: topic %d sums to %v", method, k, sum)
			}
		}
		if slices.Sort(found); !slices.Equal(found, []int{0, 1, 2, 3, 4, 5}) {
			t.Errorf("%s: the topics are the themes %v", method, found)
		}
	}
}

func TestInferenceDoesNotStickUnderATinyAlpha(t *testing.T) {
	set := themes(300, 12, 1)
	m := fit(t, set, lda.Config{Topics: 12})
	if alpha := slices.Max(m.Topics.Priors.Doc); alpha > 0.01 {
		t.Fatalf("documents of one theme should teach a tiny alpha, not %v", alpha)
	}
	p, err := m.Predict(t.Context(), backend, set, models.PredictOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for d, k := range p.Best {
		if got := themeOf(m.Components.Row(int(k))); got != d%6 {
			t.Fatalf("document %d of theme %d was put in a topic of theme %d", d, d%6, got)
		}
	}
}

func TestAnEmptyDocumentGetsThePrior(t *testing.T) {
	m := fit(t, themes(60, 20, 2), lda.Config{Topics: 4, Alpha: 0.5, FixedPriors: true, Options: train.Options{Iterations: 30}})
	p, err := m.Predict(t.Context(), backend, &data.Set{Corpus: data.NewCorpus(60, nil)}, models.PredictOptions{})
	if err != nil || !slices.Equal(p.Weights.Values, []float32{0.25, 0.25, 0.25, 0.25}) || p.Best[0] != -1 || p.Columns[0].Values[0] != 0 {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestTheExtremeSizesFit(t *testing.T) {
	set := themes(30, 20, 2)
	for _, topics := range []int{1, 10000} {
		m := fit(t, set, lda.Config{Topics: topics, Options: train.Options{Iterations: 25}})
		if p := perplexity(t, m, set); m.Size() != topics || !(p > 10 && p < 70) {
			t.Errorf("%d topics: got %d with perplexity %v", topics, m.Size(), p)
		}
	}
}

func TestAToleranceEndsTheRunAfterAveraging(t *testing.T) {
	m := fit(t, themes(300, 40, 2), lda.Config{Topics: 6, Options: train.Options{Tolerance: 1e-3}})
	if curve := m.Summary.Curve; !curve.Converged || curve.Iterations > 300 || m.Topics.Samples < 5 {
		t.Errorf("it ran %d sweeps (converged: %v) and averaged %d", curve.Iterations, curve.Converged, m.Topics.Samples)
	}
}

func load(t *testing.T, file string) *data.Set {
	set, err := read.Load(t.Context(), []string{realdata.Path(t, file)}, read.Options{Want: read.WantTokens})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestLearnedPriorsPredictRealTextNoWorse(t *testing.T) {
	for _, file := range []string{"kos/docword.kos.txt.gz", "ap/ap.dat.gz", "cora/docs.jsonl.gz"} {
		set := load(t, file)
		cut := set.Rows() * 9 / 10
		order := random.New(1, "split").Rand().Perm(set.Rows())
		training, heldOut := set.Pick(order[:cut]), set.Pick(order[cut:])
		cfg := lda.Config{Topics: 50, Options: train.Options{Iterations: 150}}
		learned := perplexity(t, fit(t, training, cfg), heldOut)
		cfg.FixedPriors = true
		if fixed := perplexity(t, fit(t, training, cfg), heldOut); !(learned <= fixed) {
			t.Errorf("%s: perplexity is %.0f with learned priors and %.0f with fixed ones", file, learned, fixed)
		}
	}
}

// Gibbs samplers, tomotopy's and ours, reach an NPMI of 0.22 to 0.25 here by
// seed. The variational fits of gensim and scikit-learn stay under 0.2.
func TestNewsgroupsGivesCoherentTopics(t *testing.T) {
	m := fit(t, load(t, "20ng/docword.train.txt.gz"), lda.Config{Topics: 50, FixedPriors: true, Options: train.Options{Iterations: 200}})
	if npmi := stat.Mean(m.Summary.Coherence, nil); !(npmi > 0.21) {
		t.Errorf("the NPMI is %.3f", npmi)
	}
}
