package multiview

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/modeltest"
	"github.com/gpufit/gpufit/models/train"
)

const plantedTopics, plantedWords = 4, 60

// planted draws one topic a document, and its views' words from topics of the given β.
func planted(t *testing.T, seed uint64, docs int, betas ...float64) *data.Set {
	var parts []data.ViewPart
	for v, beta := range betas {
		prior := distmv.NewDirichlet(slices.Repeat([]float64{beta}, plantedWords), rand.NewPCG(1, uint64(v)))
		var topics []distuv.Categorical
		for k := range plantedTopics {
			topics = append(topics, distuv.NewCategorical(prior.Rand(nil), rand.NewPCG(seed, uint64(10*v+k))))
		}
		corpus := data.NewCorpus(plantedWords)
		for d := range docs {
			words := make([]uint32, 15)
			for i := range words {
				words[i] = uint32(topics[d%plantedTopics].Rand())
			}
			corpus.Append(words)
		}
		parts = append(parts, data.ViewPart{Name: string(rune('a' + v)), Set: &data.Set{Corpus: corpus}})
	}
	set, err := data.JoinViews(parts, nil)
	must(t, err)
	return set
}

func fit(t *testing.T, set *data.Set, topics int) *Model {
	m, err := Fit(t.Context(), modeltest.ShapesAnnounced{Backend: cpu.New(1)}, set, Config{Topics: topics, Options: train.Options{Iterations: 200}})
	must(t, err)
	return m
}

func score(t *testing.T, m *Model, set *data.Set) func(name string) float64 {
	scores, err := m.Score(t.Context(), cpu.New(1), set)
	must(t, err)
	return func(name string) float64 { return models.ScoreOf(scores, name) }
}

func TestEachViewLearnsItsBetaAndIsPredictedWhenHidden(t *testing.T) {
	betas := []float64{0.05, 1}
	m := fit(t, planted(t, 1, 400, betas...), plantedTopics)
	of := score(t, m, planted(t, 2, 100, betas...))
	for i, v := range m.views {
		if ratio := float64(m.Topics.Priors.Cell(v.lo, 0)) / betas[i]; !(ratio > 0.6 && ratio < 1.6) {
			t.Errorf("view %s learned %.2f times its beta", v.name, ratio)
		}
		if hidden, base := of(v.name+"_hidden_perplexity"), of(v.name+"_frequency_perplexity"); !(hidden < 0.85*base) {
			t.Errorf("view %s has perplexity %.1f when hidden, and %.1f by frequency", v.name, hidden, base)
		}
	}
}

func TestAHiddenViewIsNotRead(t *testing.T) {
	m, held := fit(t, planted(t, 1, 200, 0.05, 0.05), plantedTopics), planted(t, 2, 40, 0.05, 0.05)
	for d := range held.Rows() - 1 { // Each document gets the next one's view b, of another topic.
		copy(held.Corpus.Doc(d)[15:], held.Corpus.Doc(d + 1)[15:])
	}
	if of := score(t, m, held); !(of("b_hidden_perplexity") > 2*of("b_frequency_perplexity")) {
		t.Errorf("an unrelated view has perplexity %.1f, and %.1f by frequency", of("b_hidden_perplexity"), of("b_frequency_perplexity"))
	}
	hidden, err := m.PredictView(t.Context(), cpu.New(1), held, "b", 1)
	must(t, err)
	held.Corpus = m.views[1].hide(held.Corpus)
	p, err := m.Predict(t.Context(), cpu.New(1), held, models.PredictOptions{Top: 1})
	must(t, err)
	for d, words := range hidden {
		if a, b := p.Columns[2].Texts[d], p.Columns[4].Texts[d]; a != "" || b != words[0].Word {
			t.Fatalf("row %d predicts %q and %q, where hiding b gives %v", d, a, b, words)
		}
	}
	if v := score(t, m, held)("b_hidden_perplexity"); !math.IsNaN(v) {
		t.Errorf("an absent view scores %v", v)
	}
}

func TestAUniformModelScoresItsVocabularies(t *testing.T) {
	set := &data.Set{Corpus: data.NewCorpus(5, []uint32{0, 1, 2, 3, 4}, []uint32{0, 1, 2, 3, 4})}
	if _, err := Fit(t.Context(), cpu.New(1), set, Config{}); err == nil || !strings.Contains(err.Error(), "no views") {
		t.Errorf("an input without views gave %v", err)
	}
	set = Spec.Side.Generate(set, 0)
	of := score(t, fit(t, set, 1), set)
	for name, want := range map[string]float64{"perplexity": 5, "first_hidden_perplexity": 3, "first_frequency_perplexity": 3, "second_hidden_perplexity": 2} {
		if !(math.Abs(of(name)-want) < 1e-5) {
			t.Errorf("%s is %v, not %v", name, of(name), want)
		}
	}
}

func TestTheRankerAgreesWithScoringEveryWord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		topics, words, n := rapid.IntRange(1, 9).Draw(t, "topics"), rapid.IntRange(1, 40).Draw(t, "words"), rapid.IntRange(1, 12).Draw(t, "n")
		phi := &data.Dense{Rows: topics, Cols: words, Values: rapid.SliceOfN(rapid.Float32Range(0, 1), topics*words, topics*words).Draw(t, "phi")}
		mixture, all := make([]float32, topics), make([]float64, words)
		for _, k := range rapid.SliceOfN(rapid.IntRange(0, topics-1), 8, 8).Draw(t, "eighths") {
			mixture[k] += 1.0 / 8
			for w, p := range phi.Row(k) {
				all[w] += float64(p) / 8
			}
		}
		top, sorted := newRanker(&models.Fitted{Components: phi}).top(mixture, n), slices.Sorted(slices.Values(all))
		if len(top) != min(n, words) {
			t.Fatalf("there are %d words", len(top))
		}
		for i, w := range top {
			if want := sorted[words-1-i]; !(math.Abs(float64(w.Weight)-want) < 1e-6 && math.Abs(all[w.Column]-want) < 1e-6) {
				t.Fatalf("word %d is %v, where it should have %v", i, w, want)
			}
		}
	})
}

// The file was fitted to generated rows, in which each tree goes with "wood" and each fish with "sea".
func TestVersion1FileStillPredicts(t *testing.T) {
	m, err := Load("testdata/v1.gpufit")
	must(t, err)
	cod := uint32(slices.Index(m.Schema.Columns, "body:cod"))
	set := &data.Set{Corpus: data.NewCorpus(m.Schema.Width, []uint32{cod, cod, cod})}
	words, err := m.PredictView(t.Context(), cpu.New(1), set, "title", 1)
	must(t, err)
	if w := words[0][0]; w.Word != "sea" || !(w.Weight > 0.9) {
		t.Errorf("the likeliest title is %v", w)
	}
}
