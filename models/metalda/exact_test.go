package metalda

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/vectors"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// The tiny problem has two topics. Bit i of a state is token i's topic.
var (
	tinyWords  = []int{0, 0, 1, 0, 2, 2}
	tinyDocs   = []int{0, 0, 0, 1, 2, 2}
	tinyGroups = []int{0, 0, 1}
	tinyScores = []float64{-1.21875, 0, 1.21875} // 1, 2 and 3, standardised and rounded
)

const tinyPrior, tinyStates = 0.7, 1 << 6

// urns returns the probability that urns with these priors give, in turn, each token's ball.
func urns(priors [][]float64, pick func(token int) (urn, ball int)) float64 {
	var drawn [3][3]float64
	p := 1.0
	for token := range tinyWords {
		urn, ball := pick(token)
		total := 0.0
		for b, prior := range priors[urn] {
			total += prior + drawn[urn][b]
		}
		p *= (priors[urn][ball] + drawn[urn][ball]) / total
		drawn[urn][ball]++
	}
	return p
}

// posterior is the distribution of the states, with the means of the
// squashed first token's α and β, and of the last token's α, in the first's topic.
type posterior struct {
	states [tinyStates]float64
	means  [3]float64
}

// squash bounds a prior, whose heavy tail would make its mean noisy.
func squash(prior float64) float64 { return prior / (1 + prior) }

// enumerate integrates each state's probability over draws from the priors.
func enumerate(withFeatures bool) (p posterior) {
	r := rand.New(rand.NewPCG(1, 2))
	var docs, words [tinyStates]float64
	var means [tinyStates][3]float64
	for range 10_000 {
		alpha, beta := [][]float64{{0, 0}, {0, 0}, {0, 0}}, make([][]float64, 2)
		shared, shape := tinyPrior*r.ExpFloat64(), distuv.Gamma{Alpha: 4, Beta: 2, Src: r}.Rand()
		for k := range 2 {
			base, groups, slope := tinyPrior*r.ExpFloat64(), []float64{r.ExpFloat64(), r.ExpFloat64()}, r.ExpFloat64()
			for d := range alpha {
				alpha[d][k] = base * groups[tinyGroups[d]] * math.Pow(slope, tinyScores[d])
			}
			if beta[k] = []float64{shared, shared, shared}; withFeatures {
				factor := distuv.Gamma{Alpha: shape, Beta: shape, Src: r}
				base, a, b := tinyPrior*r.ExpFloat64(), factor.Rand(), factor.Rand()
				beta[k] = []float64{base * a, base * a * b, base}
			}
		}
		for s := range tinyStates {
			d := urns(alpha, func(i int) (int, int) { return tinyDocs[i], s >> i & 1 })
			w := urns(beta, func(i int) (int, int) { return s >> i & 1, tinyWords[i] })
			docs[s], words[s] = docs[s]+d, words[s]+w
			means[s][0] += d * squash(alpha[0][s&1])
			means[s][1] += w * squash(beta[s&1][0])
			means[s][2] += d * squash(alpha[2][s&1])
		}
	}
	total := 0.0
	for s := range tinyStates {
		total += docs[s] * words[s]
	}
	for s := range tinyStates {
		p.states[s] = docs[s] * words[s] / total
		for i, weight := range []float64{docs[s], words[s], docs[s]} {
			p.means[i] += p.states[s] * means[s][i] / weight
		}
	}
	return p
}

func sample(t *testing.T, withFeatures bool, draws int) (p posterior) {
	set := &data.Set{Corpus: data.NewCorpus(3, []uint32{0, 0, 1}, []uint32{0}, []uint32{2, 2}), Covariates: []data.Covariate{
		{Name: "group", Categories: []string{"a", "a", "b"}}, {Name: "score", Numbers: []float32{1, 2, 3}},
	}}
	cfg := Config{Topics: 2, Method: topic.Exact, Alpha: tinyPrior, Beta: tinyPrior}
	if withFeatures {
		cfg.Features = &vectors.Features{Names: []string{"a", "b"}, Has: &data.Sparse{Cols: 2, Offsets: []int64{0, 1, 3, 3}, Index: []uint32{0, 0, 1}, Values: []float32{1, 1, 1}}}
	}
	must(t, cfg.Resolve())
	chain, err := open(t.Context(), cpu.New(1), set, &cfg)
	must(t, err)
	must(t, chain.Start(0))
	for i := range draws {
		_, err := chain.Step(train.Position{Iteration: 1000 + rareBeta*i, Last: math.MaxInt32}) // sweeps that draw both priors
		must(t, err)
		z, err := chain.Run.Assignments()
		must(t, err)
		state, k := 0, int(z[0])
		for _, topic := range slices.Backward(z) {
			state = 2*state + int(topic)
		}
		p.states[state] += 1 / float64(draws)
		for i, prior := range []float32{chain.docs.buffer.Row(0)[k], chain.Fitted.Priors.Cell(0, k), chain.docs.buffer.Row(2)[k]} {
			p.means[i] += squash(float64(prior)) / float64(draws)
		}
	}
	must(t, chain.close())
	return p
}

func TestExactMethodSamplesTheEnumeratedPosterior(t *testing.T) {
	defer func(usual topic.GammaPrior) { shapePrior = usual }(shapePrior)
	shapePrior.Shape, shapePrior.Rate = 4, 2 // under which features matter
	for _, withFeatures := range []bool{false, true} {
		got, want := sample(t, withFeatures, 8000), enumerate(withFeatures)
		distance := 0.0
		for s := range tinyStates / 2 { // with the topics' names swapped too
			distance += math.Abs(got.states[s]+got.states[tinyStates-1-s]-want.states[s]-want.states[tinyStates-1-s]) / 2
		}
		if !(distance < 0.04) {
			t.Errorf("with features %t, the total variation is %.3f", withFeatures, distance)
		}
		for i := range got.means {
			if !(math.Abs(got.means[i]-want.means[i]) < 0.03) {
				t.Errorf("with features %t, the priors' squashed means are %.3f, not %.3f", withFeatures, got.means, want.means)
			}
		}
	}
}

var must = assert.NoError
