package supervised

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/linear"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

var backend = cpu.New(1)

var must = assert.NoError

// likelihood pairs an augmenter with the logarithm of what it stands for.
type likelihood struct {
	augment augmenter
	log     func(y, s float64) float64
}

var (
	normalCase   = likelihood{normal(2), func(y, s float64) float64 { return -(y - s) * (y - s) }}
	logisticCase = likelihood{logistic(2.5, 1, true), func(y, s float64) float64 { return -2.5 * math.Log1p(math.Exp(-y*s)) }}
	hingeCase    = likelihood{hinge(0.8, 1.5), func(y, s float64) float64 { return -1.6 * max(0, 1.5-y*s) }}
)

// If the variable comes from its conditional at s, and the joint is
// exp(a·s − b·s²/2) times a function of the variable, then the mean ratio of the
// joints at s′ and s is the ratio of the likelihoods.
func TestAuxiliaryVariablesIntegrateToTheLikelihood(t *testing.T) {
	const draws = 40000
	matched := likelihood{logistic(2.5, 50, false), logisticCase.log}
	for name, l := range map[string]likelihood{"normal": normalCase, "logistic": logisticCase, "matched": matched, "hinge": hingeCase} {
		r := random.New(1, name).Rand()
		for _, c := range []struct{ y, from, to float64 }{{1, 0, -0.5}, {1, 1, 2.4}, {-1, -2, -0.8}, {-1, 0.5, 1}, {1, 2, 3}} {
			got := 0.0
			for range draws {
				a, b := l.augment(r, c.y, c.from)
				got += math.Exp(a*(c.to-c.from)-b*(c.to*c.to-c.from*c.from)/2) / draws
			}
			if want := math.Exp(l.log(c.y, c.to) - l.log(c.y, c.from)); !(math.Abs(got/want-1) < 0.02) {
				t.Errorf("%s at %+v: the ratio is %.4f, not %.4f", name, c, got, want)
			}
		}
	}
}

const tinyAlpha, tinyBeta, tinyVariance = 0.7, 0.6, 3

// tiny has six tokens, an empty document and an unlabelled one.
func tiny(t *testing.T, response models.Response, labels ...string) *problem {
	set := &data.Set{Corpus: data.NewCorpus(2, []uint32{0, 1}, []uint32{1, 1}, []uint32{0}, nil, []uint32{0}), Labels: append(labels, labels[0], "")}
	p, err := newProblem(sldaName, set, response, &Common{Topics: 2, Alpha: tinyAlpha, Beta: tinyBeta, FixedPriors: true})
	must(t, err)
	return p
}

// enumerate returns the posterior of the assignments, which are the bits of an
// index. Each target's weights are integrated out on a grid.
func enumerate(p *problem, targets [][]float64, log func(y, s float64) float64) []float64 {
	posterior := make([]float64, 1<<len(p.corpus.Words))
	for z := range posterior {
		var cells [2][2]float64
		joint, second := 1.0, make([]float64, p.corpus.Docs()) // each document's share of topic 1
		for d := range second {
			var n [2]float64
			for i, w := range p.corpus.Doc(d) {
				k := z >> (p.corpus.Offsets[d] + int64(i)) & 1
				joint *= (n[k] + tinyAlpha) * (cells[k][w] + tinyBeta) / (cells[k][0] + cells[k][1] + 2*tinyBeta)
				n[k]++
				cells[k][w]++
			}
			second[d] = n[1] / (n[0] + n[1])
		}
		for _, ys := range targets {
			integral := 0.0
			for u := -7.0; u < 7; u += 0.25 {
				for v := -7.0; v < 7; v += 0.25 {
					sum := -(u*u + v*v) / (2 * tinyVariance)
					for d, y := range ys {
						sum += log(y, u+(v-u)*second[d])
					}
					integral += math.Exp(sum)
				}
			}
			joint *= integral
		}
		posterior[z] = joint
	}
	floats.Scale(1/floats.Sum(posterior), posterior)
	return posterior
}

// The chain has the right posterior only if all of its conditionals are those of one joint.
func TestChainsMatchEnumeratedPosteriors(t *testing.T) {
	const sweeps = 25000
	binary, three := [][]float64{{-1, 1, -1}}, [][]float64{{1, -1, -1}, {-1, 1, -1}, {-1, -1, 1}}
	for _, c := range []struct {
		name string
		likelihood
		*problem
		targets [][]float64
	}{
		{"real", normalCase, tiny(t, models.RealResponse, "20", "10", "30"), [][]float64{{0, -math.Sqrt(1.5), math.Sqrt(1.5)}}},
		{"logistic", logisticCase, tiny(t, Auto, "a", "b", "a"), binary},
		{"logistic classes", logisticCase, tiny(t, Auto, "a", "b", "c"), three},
		{"hinge", hingeCase, tiny(t, Auto, "a", "b", "a"), binary},
		{"hinge lists", hingeCase, tiny(t, Auto, "a;b", "b", ";"), [][]float64{{1, -1, -1}, {1, 1, -1}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			learner, err := newGibbs(c.problem, c.augment, linear.Prior{Variance: tinyVariance}, 1)
			must(t, err)
			chain, err := c.open(backend, topic.Exact, learner)
			must(t, err)
			chain.WarmUp = topic.WarmUp{}
			must(t, chain.Start(0))
			want := enumerate(c.problem, c.targets, c.log)
			got := make([]float64, len(want))
			for i := range sweeps {
				_, err := chain.Step(train.Position{Iteration: i + 1, Last: 2 * sweeps})
				must(t, err)
				z, err := chain.Run.Assignments()
				must(t, err)
				index := 0
				for i, k := range z {
					index |= int(k) << i
				}
				got[index] += 0.5 / sweeps
				got[len(got)-1-index] += 0.5 / sweeps // the same, with the topics swapped
			}
			must(t, chain.Close())
			if distance, plain := floats.Distance(got, want, 1)/2, floats.Distance(enumerate(c.problem, nil, nil), want, 1)/2; !(distance < 0.025 && plain > 0.1) {
				t.Errorf("the chain is %.4f from the posterior in total variation, and LDA's posterior %.4f", distance, plain)
			}
		})
	}
}

// primal is the SVM's objective, from its definition.
func primal(s *svm, x *data.Sparse) float64 {
	total, scores := floats.Dot(s.weights.Values, s.weights.Values)/2, make([]float64, s.targets)
	for _, d := range s.labelled {
		index, values := x.Row(d)
		s.weights.Apply(scores, index, values)
		worst, own := 0.0, slices.Index(s.truth[d], 1)
		for j, score := range scores {
			if s.targets < 3 {
				total += s.bound * max(0, s.margin-s.target(d, j)*score)
			} else if j != own {
				worst = max(worst, s.margin+score-scores[own])
			}
		}
		total += s.bound * worst
	}
	return total
}

// No step lowers the SVM's objective, and its slope in a document's shares is
// minus the tilt Σ μ·η that the sweeps get.
func TestTheSVMIsOptimalAndItsDualsAreTheTilt(t *testing.T) {
	for _, labels := range [][]string{{"a", "b", "a"}, {"a", "b", "c"}, {"a;b", "b", ";"}} {
		for _, cost := range []float64{0.4, 30} {
			x := &data.Sparse{Cols: 2, Offsets: []int64{0, 2, 4, 6}, Index: []uint32{0, 1, 0, 1, 0, 1}, Values: []float32{0.9, 0.1, 0.2, 0.8, 0.6, 0.4}}
			s := newSVM(tiny(t, Auto, labels...), cost, 1.3)
			optimum := func() float64 { s.solve(x, 1000, 1); return primal(s, x) }
			best, r := optimum(), random.New(2, "steps").Rand()
			weights, tilt := slices.Clone(s.weights.Values), floats.Dot(s.dualsOf(2), s.weights.Of(0))
			for range 500 {
				for i, w := range weights {
					s.weights.Values[i] = w + 0.01*r.NormFloat64()
				}
				if got := primal(s, x); !(got > best-1e-6) {
					t.Fatalf("%v at cost %v: a step lowers the objective from %v to %v", labels, cost, best, got)
				}
			}
			const step = 1.0 / 4096
			x.Values[4] += step
			if slope := (optimum() - best) / step; !(math.Abs(slope+tilt) < 0.01*(1+math.Abs(tilt))) {
				t.Errorf("%v at cost %v: the slope is %v, and the tilt %v", labels, cost, slope, tilt)
			}
		}
	}
}
