package topic

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// generate draws a corpus from LDA, and returns the evidence of its true assignments.
func generate(t *testing.T, priors kernels.Priors, docs, length, words int) (Evidence, *data.Corpus, []uint16) {
	src := rand.NewPCG(1, 2)
	draw := func(prior []float64) distuv.Categorical {
		return distuv.NewCategorical(distmv.NewDirichlet(prior, src).Rand(nil), src)
	}
	var topics []distuv.Categorical
	var alpha []float64
	for _, a := range priors.Doc {
		topics, alpha = append(topics, draw(slices.Repeat([]float64{float64(priors.Word)}, words))), append(alpha, float64(a))
	}
	corpus := data.NewCorpus(words)
	var z []uint16
	for d := range docs {
		mixture, doc := draw(alpha), make([]uint32, d%(2*length))
		for i := range doc {
			k := int(mixture.Rand())
			doc[i], z = uint32(topics[k].Rand()), append(z, uint16(k))
		}
		corpus.Append(doc)
	}
	run, err := cpu.New(1).OpenTokens(kernels.TokenSpec{Corpus: corpus, Topics: len(alpha)})
	if err == nil {
		err = run.Assign(z)
	}
	if err != nil {
		t.Fatal(err)
	}
	histograms, _ := run.Histograms()
	return Evidence{TokenHistograms: histograms, Lengths: Lengths(corpus), Words: words}, corpus, z
}

func TestLogLikelihoodIsTheProductOfPredictives(t *testing.T) {
	p := kernels.Priors{Doc: []float32{0.25, 1, 2}, Word: 0.125}
	evidence, corpus, z := generate(t, p, 30, 10, 12)
	want, inTopic, inWord := 0.0, map[uint16]float64{}, map[[2]int]float64{}
	for d := range corpus.Docs() {
		inDoc := map[uint16]float64{}
		for i, w := range corpus.Doc(d) {
			k := z[corpus.Offsets[d]+int64(i)]
			cell := [2]int{int(w), int(k)}
			want += math.Log((inDoc[k] + float64(p.Doc[k])) / (float64(i) + 3.25) * (inWord[cell] + 0.125) / (inTopic[k] + 1.5))
			inDoc[k]++
			inWord[cell]++
			inTopic[k]++
		}
	}
	if got := evidence.LogLikelihood(p); !(math.Abs(got-want) < 1e-9) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLearningFindsThePlantedPriors(t *testing.T) {
	planted := kernels.Priors{Doc: []float32{0.1, 0.2, 0.4, 0.8, 0.3}, Word: 0.15}
	evidence, _, _ := generate(t, planted, 3000, 30, 1000)
	p := kernels.Priors{Doc: slices.Repeat([]float32{5}, 5), Word: 0.001}
	for range 20 {
		next := evidence.Learn(p)
		if before, after := evidence.LogLikelihood(p), evidence.LogLikelihood(next); !(after > before-1e-6) {
			t.Fatalf("an update lowered the likelihood from %v to %v", before, after)
		}
		p = next
	}
	got, want := slices.Concat(p.Doc, []float32{p.Word}), slices.Concat(planted.Doc, []float32{planted.Word})
	for i := range want {
		if !(math.Abs(float64(got[i]/want[i])-1) < 0.1) {
			t.Fatalf("learned α and β %v, want about %v", got, want)
		}
	}
}

func TestAnUnusedTopicKeepsAValidPrior(t *testing.T) {
	evidence, _, _ := generate(t, kernels.Priors{Doc: []float32{1, 1}, Word: 1}, 20, 5, 9)
	evidence.DocTopic = append(evidence.DocTopic, nil)
	if err := evidence.Learn(kernels.Priors{Doc: []float32{1, 1, 1}, Word: 1}).Validate(3, evidence.Words); err != nil {
		t.Error(err)
	}
}
