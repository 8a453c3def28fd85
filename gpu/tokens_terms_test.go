//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func filled(rows, cols int, value float32) *data.Dense {
	return &data.Dense{Rows: rows, Cols: cols, Values: slices.Repeat([]float32{value}, rows*cols)}
}

// openFactor uploads a factor that closes when the test ends.
func openFactor(t testing.TB, b *Backend, values *data.Dense) kernels.Factor {
	f := given(kernels.UploadFactor(b, values))(t)
	t.Cleanup(func() { noError(t, f.Close()) })
	return f
}

// slopedResponses gives each document one term, whose weights rise with the topic.
func slopedResponses(docs, topics int) *kernels.Responses {
	r := &kernels.Responses{Weights: data.NewDense(1, topics), Linear: filled(1, docs, 3).Values, Quadratic: filled(1, docs, 6).Values}
	for k := range topics {
		r.Weights.Values[k] = float32(k) / float32(topics)
	}
	return r
}

// The cases that put the mass in one part of the envelope, under the terms that keep it.
func TestEachPartOfTheEnvelopeDrawsTermsExactly(t *testing.T) {
	b, tokens := emulator.Open(t, Open), 1200
	if fullSize() {
		tokens = 100_000
	}
	for i, c := range branchCases() {
		for term, name := range []string{"own priors", "uncounted", "bursty"} {
			if !fullSize() && (c.topics > 2048 || (i+term)%3 == 0) {
				continue
			}
			t.Run(c.name+"/"+name, func(t *testing.T) {
				r, s := rand.New(rand.NewPCG(1, 2)), c.sweep()
				corpus, before := c.corpus(r, tokens)
				if name == "bursty" {
					for k := range c.topics {
						s.Burst = append(s.Burst, []float32{0.5, 3000, 30}[k%8%3])
					}
					corpus = inBags(corpus, before)
				} else {
					priors := data.NewDense(corpus.Docs(), c.topics)
					for at := range priors.Values {
						priors.Values[at] = s.Priors.Doc[at%c.topics] * float32(r.IntN(3)*(1+at%c.topics%4))
					}
					s.DocPrior, s.Uncounted = openFactor(t, b, priors), name == "uncounted"
				}
				run := openTokenRun(t, b, corpus, c.topics)
				run.spec.Bursty = s.Burst != nil
				c.judge(t, run, s, before)
			})
		}
	}
}

// inBags returns a copy of corpus with each document's words in order. It moves their topics z, unless nil, with them.
func inBags(corpus *data.Corpus, z []uint16) *data.Corpus {
	if z == nil {
		z = make([]uint16, len(corpus.Words))
	}
	tokens := make([]uint64, len(z))
	for i, w := range corpus.Words {
		tokens[i] = uint64(w)<<16 | uint64(z[i])
	}
	for d := range corpus.Docs() {
		slices.Sort(tokens[corpus.Offsets[d]:corpus.Offsets[d+1]])
	}
	bags := &data.Corpus{Offsets: corpus.Offsets, Words: make([]uint32, len(z)), Vocabulary: corpus.Vocabulary}
	for i, token := range tokens {
		bags.Words[i], z[i] = uint32(token>>16), uint16(token)
	}
	return bags
}

func TestTermsTakeACountPast16Bits(t *testing.T) {
	const topics, length = 3, maxShortDoc + 40
	if !fullSize() {
		t.Skip("too slow for the emulator")
	}
	b, corpus := emulator.Open(t, Open), data.NewCorpus(2, make([]uint32, length))
	for _, terms := range []kernels.Terms{{DocPrior: openFactor(t, b, filled(1, topics, 30.1))}, {Responses: slopedResponses(1, topics)}} {
		run, before := openTokenRun(t, b, corpus, topics), make([]uint16, length)
		s := kernels.Sweep{Priors: evenPriors(topics, 30.1, 0.01), Terms: terms, Counts: denseCounts(2, topics, func(_, _ int) int64 { return 1e5 })}
		noError(t, run.Assign(before))
		noError(t, run.Sweep(s))
		noError(t, kerneltest.JudgeSweep(corpus, s, before, given(run.Assignments())(t)))
	}
}

func TestLongBurstyDocumentsDrawExactly(t *testing.T) {
	const topics = 70
	corpus := inBags(generatedText(t, synth.Text{Tokens: 800, Docs: 20, Words: 15}), nil)
	run := openTokenRun(t, emulator.Open(t, Open), corpus, topics)
	run.spec.Bursty, run.parts[0].long = true, run.parts[0].filled
	s := kernels.Sweep{Priors: evenPriors(topics, 0.05, 0.1), Terms: kernels.Terms{Burst: filled(1, topics, 20).Values}}
	for s.Iteration = range 2 {
		before := given(run.Assignments())(t)
		s.Counts = given(run.Counts())(t)
		noError(t, run.Sweep(s))
		noError(t, kerneltest.JudgeSweep(corpus, s, before, given(run.Assignments())(t)))
	}
}

// termsJob opens a backend, sweeps and infers under a shape and either burstiness
// or the other terms, and returns what they drew.
func termsJob(corpus *data.Corpus, topics int, bursty bool) (_ []uint16, err error) {
	b, err := Open(0)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	prior, err := kernels.UploadFactor(b, filled(corpus.Docs(), topics, 0.1))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, prior.Close()) }()
	priors := evenPriors(topics, 0.1, 0.05)
	priors.Shape = &kernels.WordShape{Groups: []int{0, 1, corpus.Vocabulary}, Topics: filled(1, topics, 2).Values}
	terms := kernels.Terms{DocPrior: prior, Responses: slopedResponses(corpus.Docs(), topics)}
	if bursty {
		terms = kernels.Terms{Burst: filled(1, topics, 5).Values}
	}
	return sweepAndInfer(b, corpus, kernels.Sweep{Priors: priors, Terms: terms, Docs: []int32{0, 1}}, prior)
}

// sweepAndInfer makes one sweep, infers under its terms, and leaves the documents' counts in out.
func sweepAndInfer(b *Backend, corpus *data.Corpus, s kernels.Sweep, out kernels.Factor) (_ []uint16, err error) {
	topics := len(s.Priors.Doc)
	run, err := openResident(b, kernels.TokenSpec{Corpus: corpus, Topics: topics, Bursty: s.Burst != nil})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	if err := run.Sweep(s); err != nil {
		return nil, err
	}
	z, err := run.Assignments()
	if err != nil {
		return nil, err
	}
	counts := denseCounts(corpus.Vocabulary, topics, func(w, k int) int64 { return int64((w + k) % 3) })
	in, err := b.OpenInference(kernels.InferenceSpec{Counts: counts, Samples: 1, Priors: s.Priors})
	if err != nil {
		return nil, err
	}
	q := mixtureQuery(corpus, topics, 0, 1)
	q.DocPrior, q.Burst = s.DocPrior, s.Burst
	err = cmp.Or(in.Infer(q), run.DocCounts(out))
	return append(z, q.Topics...), errors.Join(err, in.Close())
}

func TestTermsIgnoreTheScheduleAndTheGPU(t *testing.T) {
	corpus := inBags(generatedText(t, synth.Text{Tokens: 120, Docs: 9, Words: 8, Topics: 4}), nil)
	const topics = 2048 // which needs the largest blocks of 8 lanes
	for _, bursty := range []bool{false, true} {
		emulator.Configure(t, emulator.Machine{})
		first := given(termsJob(corpus, topics, bursty))(t)
		emulator.Configure(t, emulator.Machine{Seed: 3, Multiprocessors: 7, Capability: minCapability})
		if !slices.Equal(given(termsJob(corpus, topics, bursty))(t), first) {
			t.Errorf("bursty %t: the draws changed with the machine", bursty)
		}
	}
}

func TestTermsSurviveEveryDriverFailure(t *testing.T) {
	corpus := data.NewCorpus(2, []uint32{0, 1}, nil)
	emulator.FailEach(t, func() error {
		_, err := termsJob(corpus, 2, false)
		return err
	})
}

func TestTermsAndShapesTakeMemoryOnlyWhenNew(t *testing.T) {
	emulator.Use(t)
	run := openTokenRun(t, emulator.Open(t, Open), data.NewCorpus(2, []uint32{0, 1}), 3)
	s := kernels.Sweep{Priors: evenPriors(3, 1, 1)}
	allocates := func() bool {
		before := emulator.Count().Allocations
		noError(t, run.Sweep(s))
		return emulator.Count().Allocations != before
	}
	if allocates() {
		t.Error("a plain sweep allocated")
	}
	cells := filled(2, 3, 1)
	s.Priors.Shape, s.Responses = &kernels.WordShape{Cells: cells}, slopedResponses(1, 3)
	if !allocates() || allocates() {
		t.Error("not just the first sweep with terms allocated")
	}
	firstCell := func() float32 {
		var held [1]float32
		noError(t, run.table.shape.byCell.download(held[:]))
		return held[0]
	}
	cells.Values[0] = 2
	if allocates() || firstCell() != 1 {
		t.Error("the same shape was sent again")
	}
	if s.Priors.Shape = (&kernels.WordShape{Cells: cells}); allocates() || firstCell() != 2 {
		t.Error("a new shape did not take the last one's place")
	}
	s.Priors.Word = kernels.MaxPrior
	expectError(t, run.Sweep(s), "a word's prior")
}

// Less its own count, such a word weighs a billionth of what its cell holds.
func TestWordsSeenOnceUnderTheLeastShapedPrior(t *testing.T) {
	const topics, words = 4, 400
	corpus := data.NewCorpus(words)
	for w := range uint32(words) {
		corpus.Append([]uint32{w})
	}
	run := openTokenRun(t, emulator.Open(t, Open), corpus, topics)
	s := kernels.Sweep{Priors: evenPriors(topics, 1, 1e-5), Counts: given(run.Counts())(t)}
	s.Priors.Shape = &kernels.WordShape{Words: filled(1, words, 2e-4).Values}
	before := given(run.Assignments())(t)
	noError(t, run.Sweep(s))
	noError(t, kerneltest.JudgeSweep(corpus, s, before, given(run.Assignments())(t)))
}
