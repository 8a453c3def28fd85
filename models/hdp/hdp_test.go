package hdp

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/export"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

var backend = cpu.New(1)

func TestThePlantedNumberOfTopicsIsFound(t *testing.T) {
	set, err := synth.Corpus(synth.Text{Docs: 250, Words: 400, Tokens: 12000, Topics: 8})
	must(t, err)
	var notices []string
	cfg := Config{Options: train.Options{Notice: func(s string) { notices = append(notices, s) }}}
	m, err := Fit(t.Context(), backend, set, cfg)
	must(t, err)
	scores, err := models.Evaluate(t.Context(), backend, m, set)
	must(t, err)
	if nmi := models.ScoreOf(scores, "nmi"); m.Size() < 8 || m.Size() > 10 || !(nmi > 0.8) || notices != nil {
		t.Errorf("8 topics were planted, and %d found, with an NMI of %.2f and the notices %q", m.Size(), nmi, notices)
	}

	cfg.Topics, cfg.Iterations = 4, 100
	m, err = Fit(t.Context(), backend, set, cfg)
	must(t, err)
	if len(notices) != 1 || !strings.Contains(notices[0], "raise -k") || m.Summary.Facts[0].Text != "4 of at most 4; the cap binds" {
		t.Errorf("under a cap of 4 the notices are %q and the facts %v", notices, m.Summary.Facts)
	}
}

// themes has three themes of four words, and two words that every theme uses.
// Document d is on theme d%3.
func themes() *data.Set {
	words := strings.Fields("oak elm ash fir cod eel ray gar tin zinc iron lead the of")
	corpus := data.NewCorpus(len(words))
	for d := range uint32(30) {
		doc := []uint32{12, 13}
		for i := range 9 + d%4 {
			doc = append(doc, d%3*4+(i*i+i/2+d)%4)
		}
		corpus.Append(append(doc, 12+d%2))
	}
	return &data.Set{Corpus: corpus, Schema: data.Schema{Columns: words, Width: len(words)}}
}

func checkThemes(t *testing.T, m models.Model) {
	t.Helper()
	p, err := m.Predict(t.Context(), backend, themes(), models.PredictOptions{})
	must(t, err)
	if first := p.Best[:3]; !slices.Equal(slices.Sorted(slices.Values(first)), []int32{0, 1, 2}) || !slices.Equal(p.Best, slices.Repeat(first, 10)) {
		t.Errorf("the documents' leading topics are %v", p.Best)
	}
}

func checkBackground(t *testing.T, m *NPModel) {
	t.Helper()
	table, sum := m.Tables()[0], float32(0)
	for i, word := range table.Names {
		row := table.Values.Row(i)
		if sum += row[0]; m.Schema.Column(int(row[1])) != word {
			t.Errorf("%s is not column %v", word, row[1])
		}
	}
	if top := slices.Sorted(slices.Values(table.Names[:2])); !slices.Equal(top, []string{"of", "the"}) || !(math.Abs(float64(sum)-1) < 1e-5) {
		t.Errorf("the background is %v, and sums to %v", table.Names, sum)
	}
	if facts := m.Summary.Facts; !strings.HasPrefix(facts[len(facts)-1].Text, strings.Join(table.Names[:5], " ")) {
		t.Errorf("the facts lack the background words: %v", facts)
	}
}

var fixtureConfig = Config{Topics: 8, Options: train.Options{Iterations: 300, Seed: 1}}

func TestSharedWordsAreTheBackground(t *testing.T) {
	m, err := FitNP(t.Context(), backend, themes(), fixtureConfig)
	must(t, err)
	checkThemes(t, m)
	checkBackground(t, m)
}

// The files in testdata are of format version 1, and are never rewritten. They
// come from fixtureConfig on themes, and nplda's is bursty.
func TestVersion1ModelsOpen(t *testing.T) {
	m, err := Load("testdata/v1.gpufit")
	must(t, err)
	checkThemes(t, m)
	np, err := LoadNP("testdata/v1-nplda.gpufit")
	must(t, err)
	checkThemes(t, np)
	checkBackground(t, np)
	if m.Topics.Burst != nil || len(np.Topics.Burst) != np.Size() || len(np.Tables()) != 2 {
		t.Errorf("the burst priors are %v and %v", m.Topics.Burst, np.Topics.Burst)
	}
	if export.MALLET.Check(m) != nil || export.MALLET.Check(np) == nil {
		t.Error("MALLET's format holds hdp, and not nplda")
	}
}

func TestPriorsAtTheEndsOfTheirRangeFit(t *testing.T) {
	for _, v := range []float32{kernels.MinPrior, kernels.MaxPrior} {
		for _, fixed := range []bool{false, true} {
			for _, method := range []topic.Method{topic.Mean, topic.Exact} {
				m, err := FitNP(t.Context(), backend, themes(), Config{
					Topics: 5, Method: method, Alpha: v, Beta: v, Gamma: v, FixedPriors: fixed,
					Burstiness: topic.Burstiness{Bursty: true, BurstPrior: v}, Options: train.Options{Iterations: 60},
				})
				must(t, err)
				must(t, m.Topics.Validate())
			}
		}
	}
}

func TestOnlyTheHalvesOfOneTopicGainByMerging(t *testing.T) {
	set := themes()
	for name, c := range map[string]struct {
		// second says whether a token of theme 0 is in topic 3.
		second func(d int, w uint32) bool
	}{
		"by documents": {func(d int, _ uint32) bool { return d >= 18 }},
		"by words":     {func(_ int, w uint32) bool { return w < 2 }},
	} {
		run, err := backend.OpenTokens(kernels.TokenSpec{Corpus: set.Corpus, Topics: 4})
		must(t, err)
		var z []uint16
		for d := range set.Rows() {
			for _, w := range set.Corpus.Doc(d) {
				if z = append(z, uint16(d%3)); d%3 == 0 && c.second(d, w) {
					z[len(z)-1] = 3
				}
			}
		}
		must(t, run.Assign(z))
		counts, err := run.Counts()
		must(t, err)
		v := view{set.Corpus, z, counts, counts.Totals(), kernels.Priors{Doc: []float32{0.1, 0.1, 0.1, 0.1}, Word: 0.1}}
		pairs, err := v.similarPairs()
		must(t, err)
		if gains := v.gains([]pair{{0, 3}, {1, 2}}); pairs[0] != (pair{0, 3}) || !(gains[0] > 0 && gains[1] < 0) {
			t.Errorf("split %s: the pairs are %v and the gains %v", name, pairs, gains)
		}
	}
}

func TestTheWordLikelihoodIsThatOfAnUrn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prior := rapid.Float32Range(0.01, 5)
		p := kernels.Priors{Doc: []float32{1, 1}, Word: prior.Draw(t, "beta"), Shape: &kernels.WordShape{
			Words: rapid.SliceOfN(prior, 3, 3).Draw(t, "words"), Topics: rapid.SliceOfN(prior, 2, 2).Draw(t, "topics"),
		}}
		counts, seen, want := &kernels.TopicCounts{Topics: 2, Offsets: []int64{0}}, p.WordSums(0, 3), 0.0
		for w := range 3 {
			for k := range 2 {
				n := rapid.Int64Range(0, 20).Draw(t, "count")
				for i := range n {
					want += math.Log((float64(p.Cell(w, k)) + float64(i)) / seen[k])
					seen[k]++
				}
				if n > 0 {
					counts.Topic, counts.Count = append(counts.Topic, uint16(k)), append(counts.Count, n)
				}
			}
			counts.Offsets = append(counts.Offsets, int64(len(counts.Topic)))
		}
		if got := wordLogLikelihood(counts, p); !(math.Abs(got-want) < 1e-8) {
			t.Fatalf("got %v, want %v", got, want)
		}
		byWord, byTopic := wordTables(random.New(1, "test"), counts, p)
		if byWord[0]+byWord[1]+byWord[2] != byTopic[0]+byTopic[1] || byTopic[0] > counts.Totals()[0] {
			t.Fatalf("the tables are %v by word and %v by topic", byWord, byTopic)
		}
	})
}
