package plsi

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/train"
)

var backend = cpu.New(2)

func check[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// distributions returns n rows of the given length, from a value for each place, that sum to 1.
func distributions(n, length int, value func(i, j int) float64) [][]float64 {
	rows := make([][]float64, n)
	for i := range rows {
		for j := range length {
			rows[i] = append(rows[i], value(i, j))
		}
		floats.Scale(1/floats.Sum(rows[i]), rows[i])
	}
	return rows
}

// expect is the E-step, token by token. It gives the counts by document and by word, and the log-likelihood.
func expect(corpus *data.Corpus, theta, phi [][]float64) (docs, words map[[2]int]float64, logLikelihood float64) {
	docs, words = map[[2]int]float64{}, map[[2]int]float64{}
	for d := range corpus.Docs() {
		for _, w := range corpus.Doc(d) {
			p := 0.0
			for k := range phi {
				p += theta[d][k] * phi[k][w]
			}
			for k := range phi {
				docs[[2]int{d, k}] += theta[d][k] * phi[k][w] / p
				words[[2]int{k, int(w)}] += theta[d][k] * phi[k][w] / p
			}
			logLikelihood += math.Log(p)
		}
	}
	return docs, words, logLikelihood
}

func TestItIsEM(t *testing.T) {
	const topics, alpha, beta = 3, 0.25, 0.125
	set := check(synth.Corpus(synth.Text{Docs: 30, Words: 40, Tokens: 600, Topics: topics}))(t)
	counts := check(nonneg.OpenCounts(backend, name, set, topics))(t)
	assert.NoError(t, counts.SetStart(t.Context(), 0))
	start := check(counts.Get())(t)
	assert.NoError(t, counts.Close())
	sums := nonneg.ColumnSums(start[nonneg.H])
	theta := distributions(set.Rows(), topics, func(d, k int) float64 { return float64(start[nonneg.W].Row(d)[k])*sums[k] + 1e-30 })
	phi := distributions(topics, set.Cols(), func(k, w int) float64 { return float64(start[nonneg.H].Row(w)[k]) })
	for iterations := 1; iterations <= 12; iterations++ {
		docs, _, _ := expect(set.Corpus, theta, phi)
		theta = distributions(set.Rows(), topics, func(d, k int) float64 { return docs[[2]int{d, k}] + alpha })
		_, words, _ := expect(set.Corpus, theta, phi)
		phi = distributions(topics, set.Cols(), func(k, w int) float64 { return words[[2]int{k, w}] + beta })
		_, _, want := expect(set.Corpus, theta, phi)
		m := check(Fit(t.Context(), backend, set, Config{Options: train.Options{Iterations: iterations}, Topics: topics, Alpha: alpha, Beta: beta}))(t)
		if got := m.Summary.Curve.Objective() * float64(len(set.Corpus.Words)); !(math.Abs(got-want) < 1e-5*-want) {
			t.Fatalf("after %d iterations the log-likelihood is %v, not %v", iterations, got, want)
		}
	}
}

func perplexity(t *testing.T, m models.Model, set *data.Set) float64 {
	return models.ScoreOf(check(m.Score(t.Context(), backend, set))(t), "perplexity")
}

func TestPerplexityIsOnTheScaleOfLDA(t *testing.T) {
	all := check(synth.Corpus(synth.Text{Docs: 700, Words: 300, Tokens: 60_000, Topics: 4}))(t)
	training, held := all.Slice(0, 600), all.Slice(600, 700)
	m := check(Fit(t.Context(), backend, training, Config{Topics: 4}))(t)
	sampled := check(lda.Fit(t.Context(), backend, training, lda.Config{Options: train.Options{Iterations: 200}, Topics: 4}))(t)
	if got, want := perplexity(t, m, held), perplexity(t, sampled, held); !(math.Abs(got-want) < 0.03*want) {
		t.Errorf("the perplexity is %v, and LDA's %v", got, want)
	}
	m.Components.Values = slices.Repeat([]float32{1.0 / 300}, 4*300)
	if got := perplexity(t, m, held); !(math.Abs(got-300) < 1e-3) {
		t.Errorf("uniform topics score %v, not the 300 words", got)
	}
}

func TestAnEmptyDocumentGetsThePrior(t *testing.T) {
	set := &data.Set{Corpus: data.NewCorpus(3, []uint32{0, 0, 1}, nil, []uint32{2})}
	m := check(Fit(t.Context(), backend, set, Config{Topics: 2}))(t)
	p := check(m.Predict(t.Context(), backend, set, models.PredictOptions{}))(t)
	if !slices.Equal(p.Weights.Row(1), []float32{0.5, 0.5}) || p.Best[1] != -1 || !slices.Equal(p.Columns[0].Values, []float64{3, 0, 1}) {
		t.Errorf("got the mixture %v, the topic %d and %v", p.Weights.Row(1), p.Best[1], p.Columns)
	}
}

// From a random start, the NMI is about 0.25.
func TestShortDocumentsFindTheirSubjects(t *testing.T) {
	set := check(read.Load(t.Context(), []string{realdata.Path(t, "websnippets/train.jsonl.gz")}, read.Options{Want: read.WantTokens, Label: "label"}))(t)
	m := check(Fit(t.Context(), backend, set, Config{}))(t)
	if nmi := models.ScoreOf(check(models.Evaluate(t.Context(), backend, m, set))(t), "nmi"); !(nmi > 0.35) {
		t.Errorf("the NMI is %.3f", nmi)
	}
}
