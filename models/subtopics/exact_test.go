package subtopics

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// The tiny problem has layers of 2, 2 and 1 topics, and 2 sub-topics in each. Bit i of a state is token i's topic.
var (
	tinyWords = []int{0, 0, 0, 1, 2, 2, 0}
	tinyDocs  = []int{0, 0, 0, 0, 1, 1, 1}
)

const tinyStates = 1 << 7

// The quantities whose posterior means are compared. The first ones are of the documents' side.
var watched = []string{"a prior of the first token's topic", "a weight of layer 3", "a rate", "the top shape", "β of the first token", "β of an unlikely word", "a shape", "an intercept", "a slope's square", "a precision"}

const watchedOfDocs = 4

// posterior is the distribution of the states, with the means of the watched.
type posterior struct{ states, means []float64 }

func newPosterior() posterior {
	return posterior{make([]float64, tinyStates), make([]float64, len(watched))}
}

func squash(x float64) float64 { return x / (1 + x) }

// sequence returns the probability of a state's tokens, where each comes from one of two Pólya urns.
func sequence(priors [2][]float64, urn, ball func(token int) int) float64 {
	var seen [2][4]float64
	p := 1.0
	for token := range tinyWords {
		u, b := urn(token), ball(token)
		p *= (priors[u][b] + seen[u][b]) / (floats.Sum(priors[u]) + seen[u][3])
		seen[u][b]++
		seen[u][3]++
	}
	return p
}

// story draws from the model as its paper tells it, with no augmentation.
type story struct{ r *rand.Rand }

func (s story) gamma(shape, rate float64) float64 {
	return max(distuv.Gamma{Alpha: shape, Beta: rate, Src: s.r}.Rand(), 1e-200)
}

func (s story) links() []float64 {
	a, b := s.gamma(linkPrior, 1), s.gamma(linkPrior, 1)
	return []float64{a / (a + b), b / (a + b)}
}

// docs returns each document's prior, and the watched given the first token's topic.
func (s story) docs() (alpha [2][]float64, watch func(k int) []float64) {
	top, lower, higher := s.gamma(8, 2), s.gamma(4, 4), s.gamma(4, 4)
	above, below := s.links(), [][]float64{s.links(), s.links()}
	var third float64
	for d := range alpha {
		third, alpha[d] = max(s.gamma(top, higher), 1e-30), make([]float64, 2)
		for j, links := range below {
			floats.AddScaled(alpha[d], s.gamma(max(above[j]*third, 1e-30), lower), links)
		}
	}
	return alpha, func(k int) []float64 { return []float64{alpha[0][k], third, lower, top} }
}

func (s story) words(features *data.Dense) (beta [2][]float64, watch func(k int) []float64) {
	var weights [4][3]float64
	var shapes [4]float64
	var precision float64
	for i := range features.Cols {
		centre := s.r.NormFloat64()
		precision = s.gamma(2, 0.2)
		for c := range weights {
			weights[c][i] = centre + s.r.NormFloat64()/math.Sqrt(precision)
		}
	}
	beta = [2][]float64{make([]float64, 3), make([]float64, 3)}
	for c, w := range weights {
		shapes[c] = s.gamma(30, 100)
		for v := range features.Rows {
			f := features.Row(v)
			beta[c/2][v] += s.gamma(shapes[c], math.Exp(-w[0]*float64(f[0])-w[1]*float64(f[1])-w[2]*float64(f[2])))
		}
	}
	return beta, func(k int) []float64 {
		w := weights[2*k]
		return []float64{beta[k][0], beta[k][2], shapes[2*k], math.Exp(w[0]), w[2] * w[2], precision}
	}
}

// enumerate integrates each state's probability over draws from the priors, whose two sides are independent.
func enumerate(features *data.Dense) posterior {
	s, p := story{rand.New(rand.NewPCG(1, 2))}, newPosterior()
	var docs, words [tinyStates]float64
	var sums [tinyStates][10]float64
	for range 8000 {
		alpha, ofDocs := s.docs()
		beta, ofWords := s.words(features)
		values := [][]float64{append(ofDocs(0), ofWords(0)...), append(ofDocs(1), ofWords(1)...)}
		for state := range tinyStates {
			topicOf := func(token int) int { return state >> token & 1 }
			d := sequence(alpha, func(token int) int { return tinyDocs[token] }, topicOf)
			w := sequence(beta, topicOf, func(token int) int { return tinyWords[token] })
			docs[state], words[state] = docs[state]+d, words[state]+w
			for i, x := range values[state&1] {
				if i == watchedOfDocs {
					d = w
				}
				sums[state][i] += d * squash(x)
			}
		}
	}
	floats.MulTo(p.states, docs[:], words[:])
	floats.Scale(1/floats.Sum(p.states), p.states)
	for state, share := range p.states {
		floats.AddScaled(p.means[:watchedOfDocs], share/docs[state], sums[state][:watchedOfDocs])
		floats.AddScaled(p.means[watchedOfDocs:], share/words[state], sums[state][watchedOfDocs:])
	}
	return p
}

func TestExactMethodSamplesTheEnumeratedPosterior(t *testing.T) {
	const draws = 14_000
	defer func(usual gammaPrior) { topPrior = usual }(topPrior)
	topPrior = gammaPrior{8, 2} // The usual one has much of its mass on weights below leastWeight.
	set := &data.Set{Corpus: data.NewCorpus(3, []uint32{0, 0, 0, 1}, []uint32{2, 2, 0})}
	cfg := Config{Topics: 2, Upper: 2, Subtopics: 2, Method: topic.Exact, Beta: 1, Vectors: &data.Dense{Rows: 3, Cols: 1, Values: []float32{1, 1, -1}}}
	must(t, cfg.Resolve())
	chain, got := &trainer{cfg: &cfg}, newPosterior()
	must(t, chain.open(t.Context(), cpu.New(1), set))
	must(t, chain.Start(0))
	for i := range draws {
		_, err := chain.Step(train.Position{Iteration: 1000 + wordsEvery*i, Last: math.MaxInt32}) // sweeps that draw everything
		must(t, err)
		z, err := chain.Run.Assignments()
		must(t, err)
		state, k, u, w := 0, int(z[0]), chain.upper, chain.words
		for token, topic := range z {
			state |= int(topic) << token
		}
		got.states[state] += 1.0 / draws
		alpha, weights := make([]float32, 2), w.weights.Row(2*k)
		multiply(alpha, u.links[0], u.theta[0].Row(0))
		for i, x := range []float32{
			alpha[k], u.theta[1].Row(1)[0], u.rates[0], u.top[0], w.beta.Row(0)[k], w.beta.Row(2)[k],
			w.shapes[2*k], float32(math.Exp(float64(weights[0]))), weights[2] * weights[2], w.precisions[2],
		} {
			got.means[i] += squash(float64(x)) / draws
		}
	}
	must(t, chain.opened.Close())
	want, distance := enumerate(chain.embedding.features), 0.0
	for s := range tinyStates / 2 { // with the topics' names swapped too
		distance += math.Abs(got.states[s]+got.states[tinyStates-1-s]-want.states[s]-want.states[tinyStates-1-s]) / 2
	}
	t.Logf("the total variation is %.3f, and the means are %.3f for %.3f", distance, got.means, want.means)
	if !(distance < 0.05) {
		t.Error("the states are not drawn from the posterior")
	}
	for i, what := range watched {
		if !(math.Abs(got.means[i]-want.means[i]) < 0.035) {
			t.Errorf("the mean of %s is wrong", what)
		}
	}
}

func TestTablesAreDividedAsNegativeBinomialsGivenTheirSum(t *testing.T) {
	const tables, draws = 6, 40_000
	shapes, odds := []float32{0.3, 1.5}, []float64{0.8, 0.45}
	// The expected groups are those of a Chinese restaurant.
	want, wantGroups := make([]float64, tables+1), make([]float64, tables+1)
	for h := range want {
		want[h] = 1
		for s, n := range []int{h, tables - h} {
			for i := range n {
				want[h] *= (float64(shapes[s]) + float64(i)) / float64(i+1) * odds[s]
				wantGroups[h] += float64(shapes[s]) / (float64(shapes[s]) + float64(i))
			}
		}
	}
	floats.Scale(1/floats.Sum(want), want)
	got, groups, d, r := make([]float64, tables+1), 0.0, newDivider(2), random.New(1, "test").Rand()
	for range draws {
		copy(d.odds, odds)
		d.divide(r, tables, shapes)
		got[d.tables[0]] += 1.0 / draws
		groups += float64(d.groups[0]+d.groups[1]) / draws
	}
	if !floats.EqualApprox(got, want, 0.008) || !(math.Abs(groups-floats.Dot(want, wantGroups)) < 0.02) {
		t.Errorf("the first has %.3f tables, not %.3f, and there are %.3f groups, not %.3f", got, want, groups, floats.Dot(want, wantGroups))
	}
}

func TestEveryTableIsGivenOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shapes := rapid.SliceOfN(rapid.Float32Range(1e-6, mostShape), 1, MaxSubtopics).Draw(t, "shapes")
		d, n := newDivider(len(shapes)), rapid.IntRange(1, 20_000).Draw(t, "tables")
		copy(d.odds, rapid.SliceOfN(rapid.Float64Range(1e-14, 1), len(shapes), len(shapes)).Draw(t, "odds"))
		d.divide(random.Key(rapid.Uint64().Draw(t, "key")).Rand(), n, shapes)
		for s, h := range d.tables {
			if n -= int(h); d.groups[s] > h || (h > 0) != (d.groups[s] > 0) {
				t.Fatalf("%d tables are in %d groups", h, d.groups[s])
			}
		}
		if n != 0 {
			t.Fatalf("%d tables are left", n)
		}
	})
}

func TestCurvesFollowTheirFunctions(t *testing.T) {
	for x := -30.003; x < 30; x += 0.0371 {
		for c, want := range []float64{sigmoid: 0.5 + math.Tanh(x/2)/2, softplus: floats.LogSumExp([]float64{0, x}), meanOmega: math.Tanh(x/2) / (2 * x)} {
			if got := float64(curves()[c].at(float32(x))); !(math.Abs(got-want) < 4e-5*want+1e-15) {
				t.Fatalf("curve %d is %g at %g, not %g", c, got, x, want)
			}
		}
	}
}

var must = assert.NoError
