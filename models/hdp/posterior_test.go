package hdp

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// restaurant draws from a Pitman-Yor process one customer at a time.
type restaurant struct {
	concentration, discount float64
	base                    func() int
	dishes, sizes           []int
	seated                  int
}

func (c *restaurant) reset(concentration float64) {
	c.concentration, c.dishes, c.sizes, c.seated = concentration, c.dishes[:0], c.sizes[:0], 0
}

func (c *restaurant) draw(r *rand.Rand) int {
	u := r.Float64() * (float64(c.seated) + c.concentration)
	c.seated++
	for i, n := range c.sizes {
		if u -= float64(n) - c.discount; u < 0 {
			c.sizes[i]++
			return c.dishes[i]
		}
	}
	c.dishes, c.sizes = append(c.dishes, c.base()), append(c.sizes, 1)
	return c.dishes[len(c.dishes)-1]
}

// The tiny problem. Its words are numbered by first appearance, and the last is unused.
const tinyTopics, tinyWords = 2, 3

var tinyDocs = [][]uint32{{0, 0, 0, 1}, {0, 0, 0}}

func tinyPrior(mean float64) topic.GammaPrior {
	return topic.GammaPrior{Shape: 2, Rate: 2 / mean, Least: 1e-4, Most: 1e3}
}

var tinyHyper = hyperpriors{doc: tinyPrior(2), gamma: tinyPrior(3), beta: tinyPrior(0.6), background: tinyPrior(1), burst: tinyPrior(2)}

// draw is one state of either model, as the values that are compared.
type draw struct {
	z                                    []uint16
	doc, gamma, beta, discount, c, burst float64
}

var statistics = []string{"z0=z1", "z0=z3", "z0=z4", "z4=z6", "ln a", "ln γ", "ln β", "discount", "ln c", "ln B of z0"}

func (d draw) statistics(np, bursty bool) []float64 {
	same := func(i, j int) float64 {
		if (d.z[i]^d.z[j])&^kernels.Repeat == 0 {
			return 1
		}
		return 0
	}
	s := []float64{same(0, 1), same(0, 3), same(0, 4), same(4, 6), math.Log(d.doc), math.Log(d.gamma), math.Log(d.beta), 0, 0, 0}
	if np {
		s[7], s[8] = d.discount, math.Log(d.c)
	}
	if bursty {
		s[9] = math.Log(d.burst)
	}
	return s
}

// simulate runs the generative story, with none of the sampler's code, and keeps the runs that write tinyDocs.
func simulate(np, bursty bool, wanted int) (kept [][]float64) {
	r := rand.New(rand.NewPCG(1, 2))
	from := func(p topic.GammaPrior) float64 { return distuv.Gamma{Alpha: p.Shape, Beta: p.Rate, Src: r}.Rand() }
	anyWord := func() int { return r.IntN(tinyWords) }
	shares, background := &restaurant{base: func() int { return r.IntN(tinyTopics) }}, &restaurant{base: anyWord}
	doc := &restaurant{base: func() int { return shares.draw(r) }}
	var topics, variants [tinyTopics]restaurant
	for k := range topics {
		topics[k].base, variants[k].base = anyWord, func() int { return topics[k].draw(r) }
		if np {
			topics[k].base = func() int { return background.draw(r) }
		}
	}
	source := &topics
	if bursty {
		source = &variants
	}
runs:
	for len(kept) < wanted {
		d := draw{doc: from(tinyHyper.doc), gamma: from(tinyHyper.gamma), beta: from(tinyHyper.beta), c: from(tinyHyper.background)}
		d.discount = leastDiscount + (mostDiscount-leastDiscount)*r.Float64()
		shares.reset(d.gamma)
		background.reset(d.c)
		background.discount = d.discount
		var burst [tinyTopics]float64
		for k := range topics {
			burst[k] = from(tinyHyper.burst)
			if topics[k].reset(tinyWords * d.beta); np {
				topics[k].reset(from(topic.GammaPrior{Shape: spread, Rate: spread / (tinyWords * d.beta)}))
			}
		}
		var seen []int
		for _, words := range tinyDocs {
			doc.reset(d.doc)
			for k := range variants {
				variants[k].reset(burst[k])
			}
			for _, want := range words {
				k := doc.draw(r)
				w := source[k].draw(r)
				if !slices.Contains(seen, w) {
					seen = append(seen, w)
				}
				if slices.Index(seen, w) != int(want) {
					continue runs
				}
				d.z = append(d.z, uint16(k))
			}
		}
		d.burst = burst[d.z[0]]
		kept = append(kept, d.statistics(np, bursty))
	}
	return kept
}

func sample(t *testing.T, np, bursty bool, steps int) (states [][]float64) {
	cfg := Config{Topics: tinyTopics, Method: topic.Exact, Alpha: 1, Beta: 0.5, Burstiness: topic.Burstiness{Bursty: bursty}}
	must(t, cfg.Resolve())
	s, err := open(cpu.New(1), data.NewCorpus(tinyWords, tinyDocs...), &cfg, np)
	must(t, err)
	s.hyper, s.WarmUp = tinyHyper, topic.WarmUp{}
	must(t, s.Start(0))
	const burn = 100
	for i := range burn + steps {
		at := train.Position{Iteration: i + 1, Last: 1 << 30}
		must(t, s.Draw(at, s.Sweep(at)))
		_, err := s.update(at, true)
		must(t, err)
		z, err := s.Run.Assignments()
		must(t, err)
		d := draw{z: z, doc: s.Doc, gamma: s.Gamma, beta: float64(s.Fitted.Priors.Word), discount: s.Background.Discount, c: s.Background.Concentration}
		if bursty {
			d.burst = float64(s.Burst[z[0]&^kernels.Repeat])
		}
		states = append(states, d.statistics(np, bursty))
	}
	return states[burn:]
}

var must = assert.NoError

// meanOf returns a column's mean, with a standard error from the means of batches.
func meanOf(rows [][]float64, column int) (mean, se float64) {
	const batches = 40
	means, size := make([]float64, batches), len(rows)/batches
	for i, row := range rows[:size*batches] {
		means[i/size] += row[column] / float64(size)
	}
	mean, sd := stat.MeanStdDev(means, nil)
	return mean, sd / math.Sqrt(batches)
}

func TestTheExactMethodSamplesThePosterior(t *testing.T) {
	const n = 6000
	for _, c := range []struct{ np, bursty bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			got, want := sample(t, c.np, c.bursty, n), simulate(c.np, c.bursty, n)
			for i, name := range statistics {
				a, seA := meanOf(got, i)
				b, seB := meanOf(want, i)
				if se := math.Hypot(seA, seB); !(math.Abs(a-b) <= 4*se) {
					t.Errorf("the mean of %s is %.4f, and should be %.4f ± %.4f", name, a, b, se)
				}
			}
		})
	}
}

// Drawing customers from ψ, and then ψ given them, must keep the prior (Geweke 2004).
// Their number swings, as the tables of the topics' restaurants do.
func TestTheBackgroundUpdateKeepsItsPrior(t *testing.T) {
	const words, n = 4, 16000
	prior, p, r := tinyPrior(2), newPitmanYor(words), rand.New(rand.NewPCG(3, 4))
	psi := slices.Repeat([]float64{1.0 / words}, words)
	var states [][]float64
	for i := range n {
		customers, from := make([]int64, words), distuv.NewCategorical(psi, r)
		for range []int{1, 25}[i%2] {
			customers[int(from.Rand())]++
		}
		psi = p.update(random.New(1, "test").At(int64(i)), customers, prior, true)
		// Two customers share a table with this probability, and otherwise a word by chance.
		shared := (1 - p.Discount) / (1 + p.Concentration)
		states = append(states, []float64{p.Discount, p.Concentration, floats.Dot(psi, psi) - shared - (1-shared)/words, p.Discount * p.Discount})
	}
	for i, want := range []float64{0.5, 2, 0, 0.25 + 0.9*0.9/12} {
		if got, se := meanOf(states, i); !(math.Abs(got-want) <= 4*se) {
			t.Errorf("statistic %d has the mean %.4f ± %.4f, not %.4f", i, got, se, want)
		}
	}
}
