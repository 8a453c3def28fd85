package ctm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/train"
)

const (
	plantedTopics = 6
	topicWords    = 8
)

// plant draws documents in which topics 0 and 1 go together, and less so 2 and 3.
// Topic k has its own words, from k·topicWords. It returns the logits less their means.
func plant(docs, length int) (*data.Set, *mat.Dense) {
	r := rand.New(rand.NewPCG(3, 4))
	corpus, centred := data.NewCorpus(plantedTopics*topicWords), mat.NewDense(docs, plantedTopics, nil)
	for d := range docs {
		eta, weights, doc := centred.RawRowView(d), make([]float64, plantedTopics), make([]uint32, length)
		for k := range eta {
			eta[k] = 1.5 * r.NormFloat64()
		}
		eta[1], eta[3] = 0.8*eta[0]+math.Sqrt(1-0.64)*eta[1], 0.7*eta[2]+math.Sqrt(1-0.49)*eta[3]
		floats.AddConst(-floats.Sum(eta)/plantedTopics, eta)
		for k, logit := range eta {
			weights[k] = math.Exp(logit)
		}
		mixture := distuv.NewCategorical(weights, r)
		for i := range doc {
			doc[i] = uint32(int(mixture.Rand())*topicWords + r.IntN(topicWords))
		}
		corpus.Append(doc)
	}
	return &data.Set{Corpus: corpus, Schema: data.Schema{Width: corpus.Vocabulary}}, centred
}

// plantedAs returns the planted topic that each of a model's stands for.
func plantedAs(t *testing.T, m *Model) []int {
	t.Helper()
	found := make([]int, m.Size())
	for k := range found {
		found[k] = eval.Top(m.Components.Row(k), 1)[0] / topicWords
	}
	if len(slices.Compact(slices.Sorted(slices.Values(found)))) != plantedTopics {
		t.Fatalf("the topics found are %v", found)
	}
	return found
}

func TestItFindsThePlantedCorrelations(t *testing.T) {
	set, logits := plant(1000, 80)
	m, err := Fit(t.Context(), cpu.New(0), set, Config{Topics: plantedTopics, Options: train.Options{Iterations: 400, Seed: 1}})
	must(t, err)
	var want mat.SymDense
	stat.CorrelationMatrix(&want, logits, nil)
	found := plantedAs(t, m)
	for at, got := range m.Correlations().Values {
		if i, j := found[at/plantedTopics], found[at%plantedTopics]; !(math.Abs(float64(got)-want.At(i, j)) < 0.1) {
			t.Errorf("topics %d and %d have the correlation %.2f, want %.2f", i, j, got, want.At(i, j))
		}
	}
	var pairs [][2]int
	for _, e := range m.Graph().Edges {
		pairs = append(pairs, [2]int{min(found[e.From], found[e.To]), max(found[e.From], found[e.To])})
	}
	if !slices.Equal(pairs, [][2]int{{0, 1}, {2, 3}}) {
		t.Errorf("the graph links %v", pairs)
	}
}

// The file in testdata is of format version 1, and is never rewritten. It is a
// fit of six topics to plant(300, 80), with 400 sweeps and the seed 1.
func openFixture(t *testing.T) *Model {
	m, err := Load("testdata/v1.gpufit")
	must(t, err)
	return m
}

// A short document's posterior mixture is an integral over the fitted prior,
// which importance sampling finds without the sampler.
func TestInferenceFollowsTheFittedPrior(t *testing.T) {
	m := openFixture(t)
	doc, found := []uint32{0, 1, 2}, plantedAs(t, m)
	var cholesky mat.Cholesky
	cholesky.Factorize(mat.NewSymDense(plantedTopics, m.Covariance))
	r, want := rand.New(rand.NewPCG(5, 6)), make([]float64, plantedTopics)
	for range 100000 {
		var logits []float32
		for _, v := range distmv.NormalRand(nil, m.Mean, &cholesky, r) {
			logits = append(logits, float32(v))
		}
		mixture, likelihood := shares(logits), 1.0
		for _, w := range doc {
			var p float64
			for k, share := range mixture {
				p += share * float64(m.Components.Row(k)[w])
			}
			likelihood *= p
		}
		floats.AddScaled(want, likelihood, mixture)
	}
	floats.Scale(1/floats.Sum(want), want)
	set := &data.Set{Corpus: data.NewCorpus(m.Schema.Width, doc, nil), Schema: m.Schema}
	p, err := m.Predict(t.Context(), cpu.New(1), set, models.PredictOptions{Iterations: 10000})
	must(t, err)
	for k, got := range p.Weights.Row(0) {
		if !(math.Abs(float64(got)-want[k]) < 0.025) || p.Weights.Row(1)[k] != float32(m.Mixture[k]) {
			t.Errorf("topic %d has the shares %.3f and, with no words, %.3f; want %.3f and %.3f", k, got, p.Weights.Row(1)[k], want[k], m.Mixture[k])
		}
	}
	if partner, stranger := want[slices.Index(found, 1)], want[slices.Index(found, 4)]; !(partner > 2*stranger) {
		t.Errorf("words of one topic give its partner the share %.3f, and another topic %.3f", partner, stranger)
	}
}

// Adding any linear function of the logits to them all changes no mixture.
func TestCorrelationsIgnoreTheCommonLevel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(2, 6).Draw(t, "topics")
		root := mat.NewDense(n, n, rapid.SliceOfN(rapid.Float64Range(-1, 1), n*n, n*n).Draw(t, "root"))
		for k := range n {
			root.Set(k, k, 3)
		}
		correlations := func() []float32 {
			var covariance mat.Dense
			covariance.Mul(root, root.T())
			return Prior{Mean: make([]float64, n), Covariance: covariance.RawMatrix().Data}.Correlations().Values
		}
		before, level := correlations(), rapid.SliceOfN(rapid.Float64Range(-5, 5), n, n).Draw(t, "level")
		for k := range n {
			floats.Add(root.RawRowView(k), level)
		}
		for i, after := range correlations() {
			if !(math.Abs(float64(after-before[i])) < 1e-5) {
				t.Fatalf("correlation %d went from %g to %g", i, before[i], after)
			}
		}
	})
}
