//go:build gpu

package gpu

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

// denseCounts builds a table from a function of the word and the topic.
func denseCounts(words, topics int, count func(w, k int) int64) *kernels.TopicCounts {
	c := &kernels.TopicCounts{Topics: topics, Offsets: []int64{0}}
	for w := range words {
		for k := range topics {
			if n := count(w, k); n > 0 {
				c.Topic, c.Count = append(c.Topic, uint16(k)), append(c.Count, n)
			}
		}
		c.Offsets = append(c.Offsets, int64(len(c.Topic)))
	}
	return c
}

// branchCase puts most of the conditionals' mass in one part of the rejection sampler.
type branchCase struct {
	name           string
	topics, length int // of each document
	alpha, beta    float32
	// count gives the cells of the words in use. One more word evens out the topics' totals.
	count func(w, k int) int64
	// start gives a token's topic, which must have a count.
	start  func(r *rand.Rand, w int) int
	rounds int // 0 for the default
}

const branchWords = 3

func branchCases() []branchCase {
	// These weights differ with the lane, which the judge looks at.
	everywhere := func(w, k int) int64 { return int64(1 + (k+w)%8*3 + k/100) }
	early := func(w, k int) int64 { return everywhere(w, k) * int64(1-min(k/90, 1)) }
	tiered := func(w, k int) int64 { return everywhere(w, k) + 20*int64(1-min(k/60, 1)) }
	single := func(w, k int) int64 { return int64(1 - min(k^w, 1)) }
	below := func(n int) func(*rand.Rand, int) int { return func(r *rand.Rand, _ int) int { return r.IntN(n) } }
	return []branchCase{
		{"head by counts", 400, 20, 1e-5, 0.01, early, below(90), 0},
		{"head by prior", 400, 2, 1, 0.01, early, below(90), 0},
		{"head by prior, less the own topic", 400, 1, 1, 0.01, func(_, k int) int64 { return 2 * single(0, k/3) }, below(3), 0},
		{"floor by tokens", 400, 20, 1e-5, 0.01, everywhere, below(400), 1000},
		{"floor by prior", 400, 2, 1, 0.01, everywhere, below(400), 1000},
		{"floor under the head", 120, 6, 0.02, 0.01, tiered, below(120), 1000},
		{"every part, in 32 lanes", 2100, 10, 0.001, 0.01, tiered, below(200), 0},
		{"the row after one round", 400, 10, 1e-4, 0.01, func(w, k int) int64 { return everywhere(w, k) + 300*single(0, k/200) }, func(r *rand.Rand, _ int) int { return 200 + r.IntN(200) }, 1},
		{"words seen once, under the least beta", 64, 1, 1, kernels.MinPrior, single, func(_ *rand.Rand, w int) int { return w }, 0},
	}
}

func (c branchCase) sweep() kernels.Sweep {
	s := kernels.Sweep{Priors: evenPriors(c.topics, c.alpha, c.beta)}
	for k := range s.Priors.Doc {
		s.Priors.Doc[k] *= float32(1 + k%32/8*2)
	}
	s.Counts = denseCounts(branchWords+1, c.topics, func(w, k int) int64 {
		if w == branchWords {
			return 5000 + 1000*int64(k%2)
		}
		return c.count(w, k)
	})
	return s
}

// corpus returns about that many tokens, and their topics.
func (c branchCase) corpus(r *rand.Rand, tokens int) (corpus *data.Corpus, z []uint16) {
	corpus = data.NewCorpus(branchWords + 1)
	for len(z) < tokens {
		doc := make([]uint32, c.length)
		for i := range doc {
			doc[i] = r.Uint32N(branchWords)
			z = append(z, uint16(c.start(r, int(doc[i]))))
		}
		corpus.Append(doc)
	}
	return corpus, z
}

func (c branchCase) judge(t *testing.T, run *tokenRun, s kernels.Sweep, before []uint16) {
	if c.rounds > 0 {
		run.table.rounds = c.rounds
	}
	noError(t, run.Assign(before))
	noError(t, run.Sweep(s))
	noError(t, kerneltest.JudgeSweep(run.spec.Corpus, s, before, given(run.Assignments())(t)))
}

func TestEachPartOfTheEnvelopeDrawsExactly(t *testing.T) {
	b, tokens := emulator.Open(t, Open), 6000
	if fullSize() {
		tokens = 200_000
	}
	for _, c := range branchCases() {
		t.Run(c.name, func(t *testing.T) {
			corpus, before := c.corpus(rand.New(rand.NewPCG(1, 2)), tokens)
			c.judge(t, openTokenRun(t, b, corpus, c.topics), c.sweep(), before)
		})
	}
}

// The largest blocks must also fit the oldest GPU.
func TestLongCountsDrawWhatShortOnesDo(t *testing.T) {
	if !emulator.Hardware() {
		emulator.Configure(t, emulator.Machine{Capability: minCapability})
	}
	b, corpus := emulator.Open(t, Open), generatedText(t, synth.Text{Tokens: 400, Docs: 21, Words: 20})
	for _, topics := range append([]int{2048, kernels.MaxTopics}, samplerTopics...) {
		short, long := openTokenRun(t, b, corpus, topics), openTokenRun(t, b, corpus, topics)
		long.parts[0].long = long.parts[0].filled - 6
		s := kernels.Sweep{Priors: evenPriors(topics, 0.01, 0.01)}
		noError(t, short.Sweep(s))
		noError(t, long.Sweep(s))
		if !slices.Equal(given(short.Assignments())(t), given(long.Assignments())(t)) {
			t.Errorf("%d topics: the draws depend on the counts' width", topics)
		}
	}
}

func TestHeadsTakeACountPast16Bits(t *testing.T) {
	const topics, length = 50, maxShortDoc + 400
	corpus, before := data.NewCorpus(2, make([]uint32, length)), make([]uint16, length)
	for i := range 300 {
		before[i] = topics - 1
	}
	run := openTokenRun(t, emulator.Open(t, Open), corpus, topics)
	s := kernels.Sweep{Priors: evenPriors(topics, 0.1, 0.01), Counts: denseCounts(2, topics, func(_, _ int) int64 { return 1e5 })}
	s.Counts.Count[0] = 2e5 // so that topic 0 is in the head
	noError(t, run.Assign(before))
	noError(t, run.Sweep(s))
	noError(t, kerneltest.JudgeSweep(corpus, s, before, given(run.Assignments())(t)))
}

// hostTable is a built table in float64.
type hostTable struct {
	topics          int
	weight, excess  []float64 // words × topics
	bound, headMass []float64 // by word
}

func readTable(tb testing.TB, t *topicTable) hostTable {
	read := func(v buffer[float32]) []float32 {
		values := make([]float32, v.length)
		noError(tb, v.download(values))
		return values
	}
	cells, topic, word, lanes := read(t.cells), read(t.topicInfo), read(t.wordInfo), t.sampler.lanes
	h := hostTable{topics: t.topics, weight: make([]float64, len(cells)), excess: make([]float64, len(cells))}
	for i, cell := range cells {
		h.weight[i] = float64(cell+t.smoothing) * float64(topic[i%t.topics*2+1])
	}
	slotMask := map[int]uint32{8: 0xff, 32: 0x1ff}[lanes]
	for i, entry := range read(t.heads) {
		if entry != 0 {
			w, k := i/(lanes*headEntries), int(math.Float32bits(entry)&slotMask)*lanes+i/4%lanes
			h.excess[w*t.topics+k] += float64(entry) * 0x1p-126
		}
	}
	for pair := range slices.Chunk(word, 2) {
		h.bound, h.headMass = append(h.bound, float64(pair[0])), append(h.headMass, float64(pair[1]))
	}
	return h
}

// No count of draws could show an error of a thousandth in the table, so it is checked itself.
func TestFloorsLieBetweenZeroAndTheBound(t *testing.T) {
	const words = 24
	b, r := emulator.Open(t, Open), rand.New(rand.NewPCG(3, 4))
	for _, topics := range []int{49, 97, 2048, 2049, kernels.MaxTopics} {
		counts := denseCounts(words, topics, func(w, _ int) int64 {
			if r.IntN(1+w*w*topics/500) > 0 { // from full rows to nearly empty ones
				return 0
			}
			return int64(math.Pow(2, r.Float64()*float64(w%4*12)))
		})
		run := openTokenRun(t, b, data.NewCorpus(words), topics)
		for _, table := range []kernels.Table{kernels.TableMean, kernels.TableDrawn} {
			noError(t, run.Sweep(kernels.Sweep{Priors: evenPriors(topics, 0.5, 1e-4), Table: table, Counts: counts}))
			h := readTable(t, &run.table)
			for w := range words {
				mass := 0.0
				for i := w * topics; i < (w+1)*topics; i++ {
					mass += 0.5 * h.excess[i]
					if floor := h.weight[i] - h.excess[i]; !(floor >= 0 && floor <= h.bound[w]+h.weight[i]*0x1p-22) {
						t.Fatalf("%d topics, table %d: cell %d has the floor %g under the bound %g", topics, table, i, floor, h.bound[w])
					}
				}
				if !(math.Abs(h.headMass[w]-mass) <= mass*0x1p-20) {
					t.Fatalf("%d topics, table %d: word %d has the prior mass %g, want %g", topics, table, w, h.headMass[w], mass)
				}
			}
		}
	}
}

// Each topic's column is a sample of one Dirichlet, whose marginals are Beta distributions.
func TestDrawnTablesAreDirichlet(t *testing.T) {
	const topics = 5000
	b := emulator.Open(t, Open)
	for _, c := range []struct {
		counts []int64
		beta   float32
	}{
		{[]int64{0, 1, 2, 30}, 0.01}, {[]int64{0, 0, 1}, 0.6}, {[]int64{1e5, 3e5}, 1},
		{slices.Repeat([]int64{0}, 20), 0.01}, // Many of these gamma draws underflow float32.
	} {
		words, total := len(c.counts), 0.0
		for _, n := range c.counts {
			total += float64(n) + float64(c.beta)
		}
		run := openTokenRun(t, b, data.NewCorpus(words), topics)
		counts := denseCounts(words, topics, func(w, _ int) int64 { return c.counts[w] })
		noError(t, run.Sweep(kernels.Sweep{Priors: evenPriors(topics, 1, c.beta), Table: kernels.TableDrawn, Counts: counts}))
		weights := readTable(t, &run.table).weight
		for w, n := range c.counts[:min(words, 4)] {
			shape := float64(n) + float64(c.beta)
			want := distuv.Beta{Alpha: shape, Beta: total - shape}
			for rank, x := range slices.Sorted(slices.Values(weights[w*topics:][:topics])) {
				// Kolmogorov and Smirnov's test at the level 1e-4, short of where float32 rounds to 0 or 1.
				if !(x < 1e-36 || x > 1-1e-5 && x <= 1 || math.Abs(want.CDF(x)-float64(rank)/topics) < 2.23/math.Sqrt(topics)) {
					t.Fatalf("%v: word %d's draw of rank %d is %g, at the quantile %.3f", c, w, rank, x, want.CDF(x))
				}
			}
		}
	}
}

func TestAliasTableHoldsItsWeights(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		weights := rapid.SliceOfN(rapid.Float32Range(kernels.MinPrior, kernels.MaxPrior), 1, 200).Draw(t, "weights")
		sum, got := 0.0, make([]float64, len(weights))
		for _, w := range weights {
			sum += float64(w)
		}
		table := aliasTable(weights)
		for k := range weights {
			keep := float64(table[2*k]) / (1 << 32)
			got[k] += keep
			got[table[2*k+1]] += 1 - keep
		}
		for k, w := range weights {
			if p := got[k] / float64(len(weights)); !(math.Abs(p-float64(w)/sum) < 1e-9) {
				t.Fatalf("outcome %d has the probability %g, want %g", k, p, float64(w)/sum)
			}
		}
	})
}
