package rtm

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/linear"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

var must = assert.NoError

func newBackend(t testing.TB) kernels.Backend {
	backend := cpu.New(1)
	t.Cleanup(func() { must(t, backend.Close()) })
	return backend
}

// The tiny case has two topics, two words and six tokens.
const tinyPrior, tinyWeight, tinyVariance = 0.8, 1.5, 4

var tinyCorpus = data.NewCorpus(2, []uint32{0, 1}, []uint32{0}, []uint32{1, 1}, []uint32{0})

func tinyTrainer(t *testing.T) *trainer {
	cfg := &Config{Topics: 2, Alpha: tinyPrior, Beta: tinyPrior, Method: topic.Exact, Weight: tinyWeight, NonLinks: 4}
	must(t, cfg.Resolve())
	tr, err := open(newBackend(t), tinyCorpus, data.Edges{data.NewEdge(0, 1), data.NewEdge(2, 3)}, cfg)
	must(t, err)
	t.Cleanup(func() { must(t, tr.Close()) })
	tr.WarmUp = topic.WarmUp{}
	tr.regression, err = newRegression(2, linear.Prior{Variance: tinyVariance}, 1)
	must(t, err)
	must(t, tr.Start(0))
	return tr
}

// A state has a bit for each token's topic. tinyShares returns each document's z̄.
func tinyShares(state int) (shares [4][2]float64) {
	for d := range shares {
		for i := tinyCorpus.Offsets[d]; i < tinyCorpus.Offsets[d+1]; i++ {
			shares[d][state>>i&1] += 1 / float64(len(tinyCorpus.Doc(d)))
		}
	}
	return shares
}

func tinyScore(shares [4][2]float64, pair data.Edge, w []float64) float64 {
	a, b := pair.Ends()
	return w[2] + w[0]*shares[a][0]*shares[b][0] + w[1]*shares[a][1]*shares[b][1]
}

// tinyLDA returns LDA's joint probability of a state, up to a constant.
func tinyLDA(state int) float64 {
	var byDoc [4][2]float64
	var byWord [2][2]float64
	p := 1.0
	for d := range byDoc {
		for i := tinyCorpus.Offsets[d]; i < tinyCorpus.Offsets[d+1]; i++ {
			k, w := state>>i&1, tinyCorpus.Words[i]
			p *= (byDoc[d][k] + tinyPrior) * (byWord[w][k] + tinyPrior) / (byWord[0][k] + byWord[1][k] + 2*tinyPrior)
			byDoc[d][k]++
			byWord[w][k]++
		}
	}
	return p
}

func stateOf(t *testing.T, tr *trainer) (state int) {
	z, err := tr.Run.Assignments()
	must(t, err)
	for i, k := range z {
		state |= int(k) << i
	}
	return state
}

// The kernel's exponent, for the terms that a token gets, must differ between the
// topics as the augmented joint does.
func TestTermsMatchTheJoint(t *testing.T) {
	tr := tinyTrainer(t)
	for sweep := 1; sweep <= 30; sweep++ {
		at := train.Position{Iteration: sweep, Last: 1000}
		must(t, tr.drawTerms(at))
		joint := func(state int) (log float64) {
			for p, pair := range tr.pairs {
				s, kappa := tinyScore(tinyShares(state), pair, tr.regression.weights.Values), -tinyWeight/2
				if tr.graph.links.Has(pair.Ends()) {
					kappa = -kappa
				}
				log += kappa*s - float64(tr.regression.b[p])*s*s/2
			}
			return log
		}
		state := stateOf(t, tr)
		for d := range tinyCorpus.Docs() {
			for i := tinyCorpus.Offsets[d]; i < tinyCorpus.Offsets[d+1]; i++ {
				others, n := tinyShares(state)[d], float64(len(tinyCorpus.Doc(d)))
				others[state>>i&1] -= 1 / n
				var exponent [2]float64
				for j, end := tr.terms.Of(d); j < end; j++ {
					u, a, b := tr.terms.WeightsOf(j), float64(tr.terms.Linear[j]), float64(tr.terms.Quadratic[j])
					for k := range exponent {
						delta := float64(u[k]) / n
						exponent[k] += delta * (a - b*(float64(u[0])*others[0]+float64(u[1])*others[1]) - b*delta/2)
					}
				}
				if got, want := exponent[1]-exponent[0], joint(state|1<<i)-joint(state&^(1<<i)); !(math.Abs(got-want) < 1e-4) {
					t.Fatalf("sweep %d, token %d: the terms give the log-odds %g, and the joint %g", sweep, i, got, want)
				}
			}
		}
		must(t, tr.drawTopics(at))
	}
}

// The chain must visit the states, and draw the weights, as the logistic joint says
// with no Pólya-Gamma variable in it. That checks all three conditionals and the subsets.
func TestChainMatchesTheEnumeratedPosterior(t *testing.T) {
	const sweeps, states, grid = 8000, 64, 17
	tr := tinyTrainer(t)
	got, gotMeans := make([]float64, states), make([]float64, 3)
	for sweep := 1; sweep <= sweeps; sweep++ {
		at := train.Position{Iteration: sweep, Last: 2 * sweeps}
		must(t, tr.drawTerms(at))
		must(t, tr.drawTopics(at))
		state := stateOf(t, tr)
		got[state] += 0.5 / sweeps
		got[states-1-state] += 0.5 / sweeps // The topics' names are arbitrary.
		floats.AddScaled(gotMeans, 1.0/sweeps, tr.regression.weights.Values)
	}
	want, wantMeans, plain := make([]float64, states), make([]float64, 3), make([]float64, states)
	for state := range want {
		shares := tinyShares(state)
		plain[state] = tinyLDA(state)
		for cell := range grid * grid * grid {
			w := []float64{float64(cell%grid - grid/2), float64(cell/grid%grid - grid/2), float64(cell/grid/grid - grid/2)}
			log := -floats.Dot(w, w) / 2 / tinyVariance
			for _, pair := range tr.pairs {
				s := tinyScore(shares, pair, w)
				if tr.graph.links.Has(pair.Ends()) {
					s = -s
				}
				log -= tinyWeight * math.Log1p(math.Exp(s))
			}
			p := plain[state] * math.Exp(log)
			want[state] += p
			floats.AddScaled(wantMeans, p, w)
		}
	}
	floats.Scale(1/floats.Sum(want), wantMeans)
	floats.Scale(1/floats.Sum(want), want)
	floats.Scale(1/floats.Sum(plain), plain)
	distance, without := floats.Distance(got, want, 1)/2, floats.Distance(plain, want, 1)/2
	t.Logf("total variation %.3f; LDA's is %.3f; weights %.2f for %.2f", distance, without, gotMeans, wantMeans)
	if !(distance < 0.05) || without < 0.1 {
		t.Errorf("the chain is %.3f from the posterior, and LDA alone %.3f", distance, without)
	}
	if !floats.EqualApprox(gotMeans, wantMeans, 0.15) || floats.Norm(wantMeans, 2) < 0.5 {
		t.Errorf("the weights have the means %.2f, not %.2f", gotMeans, wantMeans)
	}
}
