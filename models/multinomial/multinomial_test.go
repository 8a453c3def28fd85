package multinomial

import (
	"math"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models"
)

var backend = cpu.New(2)

var must = assert.NoError

func TestClearClustersGiveTheirSmoothedFrequencies(t *testing.T) {
	a, b := slices.Repeat([]uint32{0, 0, 0, 1}, 10), slices.Repeat([]uint32{2}, 30)
	set := &data.Set{Corpus: data.NewCorpus(3, a, b, a, a), Weights: []float32{1, 2, 1, 3}}
	m, err := Fit(t.Context(), backend, set, Config{Clusters: 2, Beta: 0.5})
	must(t, err)
	p, err := m.Predict(t.Context(), backend, &data.Set{Corpus: data.NewCorpus(3, []uint32{0, 1}, nil)}, models.PredictOptions{})
	must(t, err)
	k := int(p.Best[0])
	got := []float64{
		m.Weights[k], float64(m.Components.Row(k)[0]), float64(m.Components.Row(1 - k)[2]),
		math.Exp(p.Columns[0].Values[0]), float64(p.Weights.Row(1)[k]), float64(p.Best[1]),
	}
	want := []float64{
		6.0 / 9, 150.5 / 201.5, 60.5 / 61.5,
		6.0/9*150.5/201.5*50.5/201.5 + 3.0/9*0.5/61.5*0.5/61.5, 6.0 / 9, -1,
	}
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }) {
		t.Errorf("got %v, not %v", got, want)
	}
}

func TestAUniformModelsPerplexityIsTheVocabulary(t *testing.T) {
	set := &data.Set{Corpus: data.NewCorpus(5, []uint32{0, 1, 2, 3, 4})}
	m, err := Fit(t.Context(), backend, set, Config{Clusters: 1})
	must(t, err)
	scores, err := m.Score(t.Context(), backend, set)
	if got := models.ScoreOf(scores, "perplexity"); err != nil || math.Abs(got-5) > 1e-5 {
		t.Errorf("the perplexity is %v: %v", got, err)
	}
}

func TestItFindsTheDomainsOfWebSnippets(t *testing.T) {
	set, err := read.Load(t.Context(), []string{realdata.Path(t, "websnippets/train.jsonl.gz")}, read.Options{Want: read.WantTokens, Label: "label"})
	must(t, err)
	for _, method := range []Method{EM, Gibbs} {
		cfg := Config{Clusters: 8, Method: method}
		cfg.Iterations = 30
		m, err := Fit(t.Context(), backend, set, cfg)
		must(t, err)
		scores, err := models.Evaluate(t.Context(), backend, m, set)
		// EM from a random start reaches about 0.33.
		if nmi := models.ScoreOf(scores, "nmi"); err != nil || nmi < 0.42 {
			t.Errorf("%s: the NMI is %.3f: %v", method, nmi, err)
		}
	}
}
