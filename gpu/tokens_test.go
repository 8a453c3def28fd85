//go:build gpu

package gpu

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
)

// samplerTopics has a number of topics for each variant of the token kernel.
var samplerTopics = []int{40, 300, 2100}

// fullSize reports whether tests can afford hardware's sizes.
func fullSize() bool { return emulator.Hardware() && !testing.Short() }

// given returns a function that unwraps a result, and ends the test on an error.
func given[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func noError(t testing.TB, err error) {
	t.Helper()
	given(0, err)(t)
}

func generatedText(t testing.TB, text synth.Text) *data.Corpus {
	return given(given(synth.Corpus(text))(t).Tokens())(t)
}

func evenPriors(topics int, alpha, beta float32) kernels.Priors {
	return kernels.Priors{Doc: slices.Repeat([]float32{alpha}, topics), Word: beta}
}

// openTokenRun opens a run that closes when the test ends.
func openTokenRun(t testing.TB, b *Backend, corpus *data.Corpus, topics int) *tokenRun {
	t.Helper()
	run := given(b.OpenTokens(kernels.TokenSpec{Corpus: corpus, Topics: topics, Seed: 3}))(t)
	t.Cleanup(func() { noError(t, run.Close()) })
	return run.(*tokenRun)
}

// openResident is OpenTokens for a job that must fail when an allocation does, and not stream.
func openResident(b *Backend, spec kernels.TokenSpec) (kernels.TokenRun, error) {
	run, err := b.OpenTokens(spec)
	if err == nil && run.(*tokenRun).pager != nil {
		return nil, errors.Join(errors.New("the run streams"), run.Close())
	}
	return run, err
}

func mixtureQuery(corpus *data.Corpus, topics, burn, samples int) kernels.Query {
	q := kernels.Query{Corpus: corpus, Burn: burn, Samples: samples, Mixtures: make([]float32, corpus.Docs()*topics)}
	q.Topics = make([]uint16, len(corpus.Words))
	for d := range corpus.Docs() {
		q.Keys = append(q.Keys, random.Key(d))
	}
	return q
}

func tokenEffort() kerneltest.TokenEffort {
	if fullSize() {
		return kerneltest.FullEffort
	}
	return kerneltest.EmulatedEffort
}

func TestTokensConform(t *testing.T) { kerneltest.Tokens(t, emulator.Open(t, Open), tokenEffort()) }

func TestTokenTermsConform(t *testing.T) {
	kerneltest.TokenTerms(t, emulator.Open(t, Open), tokenEffort())
}

// tokenJob opens a backend, calls every method of a run and of an inference, and returns all that they gave.
func tokenJob(corpus *data.Corpus, topics int) (results []any, err error) {
	b, err := Open(0)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	run, err := openResident(b, kernels.TokenSpec{Corpus: corpus, Topics: topics})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()

	priors := evenPriors(topics, 0.1, 0.05)
	err0 := run.Sweep(kernels.Sweep{Iteration: 1, Priors: priors})
	counts, err1 := run.Counts()
	err2 := run.Sweep(kernels.Sweep{Iteration: 2, Priors: priors, Table: kernels.TableDrawn, Counts: counts})
	histograms, err3 := run.Histograms()
	z, err4 := run.Assignments()
	if err := errors.Join(err0, err1, err2, err3, err4); err != nil {
		return nil, err
	}
	if err := run.Assign(z); err != nil {
		return nil, err
	}
	in, err := b.OpenInference(kernels.InferenceSpec{Counts: counts, Samples: 1, Priors: priors})
	if err != nil {
		return nil, err
	}
	q := mixtureQuery(corpus, topics, 1, 1)
	return []any{counts, histograms, z, q.Mixtures}, errors.Join(in.Infer(q), in.Close())
}

func TestTokensIgnoreTheScheduleAndTheGPU(t *testing.T) {
	corpus := generatedText(t, synth.Text{Tokens: 600, Docs: 40, Words: 30, Topics: 4})
	for _, topics := range samplerTopics {
		var first []any
		for _, machine := range []emulator.Machine{{}, {Seed: 2, Multiprocessors: 1}, {Seed: 3, Multiprocessors: 7, Capability: 75}} {
			emulator.Configure(t, machine)
			if got := given(tokenJob(corpus, topics))(t); first == nil {
				first = got
			} else if !reflect.DeepEqual(got, first) {
				t.Errorf("%d topics: the results changed with %v", topics, machine)
			}
		}
	}
}

// Hardware has schedules of its own to offer.
func TestTokensRepeat(t *testing.T) {
	emulator.Open(t, Open)
	text := synth.Text{Tokens: 600, Docs: 40, Words: 30}
	if fullSize() {
		text = synth.Text{}
	}
	corpus := generatedText(t, text)
	if !reflect.DeepEqual(given(tokenJob(corpus, 300))(t), given(tokenJob(corpus, 300))(t)) {
		t.Error("two runs gave different results")
	}
}

func TestTokensSurviveEveryDriverFailure(t *testing.T) {
	corpus := data.NewCorpus(2, []uint32{0, 1, 1})
	emulator.FailEach(t, func() error {
		_, err := tokenJob(corpus, 50)
		return err
	})
}

func TestTokensAreRefusedBeforeAllocating(t *testing.T) {
	emulator.Configure(t, emulator.Machine{Memory: 1 << 30})
	b := emulator.Open(t, Open)
	const words, topics = 1 << 20, 5000 // more than 2³² cells
	before := emulator.Count().Allocations
	_, err := b.OpenTokens(kernels.TokenSpec{Corpus: data.NewCorpus(words, []uint32{1}), Topics: topics})
	if refusal, ok := errors.AsType[*MemoryError](err); !ok || refusal.Needed < 8*words*topics {
		t.Errorf("got %v, want a refusal that counts both tables", err)
	}
	if made := emulator.Count().Allocations - before; made > 0 {
		t.Errorf("%d allocations came before the refusal", made)
	}
}

// On a GPU with room, the last words' cells lie past 2³².
func TestTokensAtTheEndOfALargeTable(t *testing.T) {
	b, words := emulator.Open(t, Open), uint32(20)
	if fullSize() && given(b.Room())(t) > 40<<30 {
		words = 440_000
	}
	corpus := data.NewCorpus(int(words), slices.Repeat([]uint32{words - 1, words - 2, 0}, 100))
	run := openTokenRun(t, b, corpus, kernels.MaxTopics)
	before := given(run.Assignments())(t)
	s := kernels.Sweep{Priors: evenPriors(kernels.MaxTopics, 0.01, 0.01)}
	counts := given(run.Counts())(t)
	noError(t, run.Sweep(s))
	s.Counts = counts
	after := given(run.Assignments())(t)
	noError(t, kerneltest.JudgeSweep(corpus, s, before, after))
	moved := given(run.Counts())(t)
	noError(t, run.Assign(after))
	if _, last := moved.Row(int(words - 1)); len(last) == 0 || !reflect.DeepEqual(moved, given(run.Counts())(t)) {
		t.Error("the counts did not follow the tokens")
	}
}

func TestCountsCrossTheBusInRanges(t *testing.T) {
	const topics = 20
	b, corpus := emulator.Open(t, Open), generatedText(t, synth.Text{Tokens: 500, Docs: 10, Words: 200})
	whole, ranged := openTokenRun(t, b, corpus, topics), openTokenRun(t, b, corpus, topics)
	rows := &ranged.table.rows
	rows.topic, rows.count = rows.topic.slice(0, topics), rows.count.slice(0, topics)
	counts := given(whole.Counts())(t)
	if !reflect.DeepEqual(given(ranged.Counts())(t), counts) {
		t.Error("the counts came down differently in ranges")
	}
	noError(t, whole.Sweep(kernels.Sweep{Priors: evenPriors(topics, 0.1, 0.01)}))
	noError(t, ranged.Sweep(kernels.Sweep{Priors: evenPriors(topics, 0.1, 0.01), Counts: counts}))
	if !slices.Equal(given(whole.Assignments())(t), given(ranged.Assignments())(t)) {
		t.Error("the counts went up differently in ranges")
	}
}

func TestHistogramsListLargeValues(t *testing.T) {
	const topics, each = 3000, cellBins + 1
	corpus := data.NewCorpus(2, slices.Repeat([]uint32{0}, each), slices.Repeat([]uint32{1}, each), make([]uint32, minDocBins))
	run := openTokenRun(t, emulator.Open(t, Open), corpus, topics)
	noError(t, run.Assign(slices.Concat(slices.Repeat([]uint16{topics - 1}, 2*each), make([]uint16, minDocBins))))
	want := &kernels.TokenHistograms{DocTopic: make([]kernels.Histogram, topics)}
	want.DocTopic[0], want.DocTopic[topics-1] = kernels.Histogram{{Value: minDocBins, Times: 1}}, kernels.Histogram{{Value: each, Times: 2}}
	want.WordTopic = slices.Concat(want.DocTopic[0], want.DocTopic[topics-1])
	if got := given(run.Histograms())(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v and %v", got.DocTopic[0], got.DocTopic[topics-1], got.WordTopic)
	}
}

func TestWordsTooFrequentAreRefused(t *testing.T) {
	corpus := data.NewCorpus(3, []uint32{2, 0, 2, 2, 1})
	noError(t, checkFrequencies(corpus, 3))
	expectError(t, checkFrequencies(corpus, 2), "word 2 occurs 3 times")
}

func TestLongestFirst(t *testing.T) {
	words := make([]uint32, 40*(maxShortDoc+4))
	rapid.Check(t, func(t *rapid.T) {
		lengths := rapid.SliceOfN(rapid.OneOf(rapid.Int64Range(0, 4), rapid.Int64Range(maxShortDoc-1, maxShortDoc+4)), 0, 40).Draw(t, "lengths")
		corpus, want := data.NewCorpus(1), []uint32{}
		var wantLong, wantFilled int64
		for d, n := range lengths {
			corpus.Offsets, want = append(corpus.Offsets, corpus.Offsets[d]+n), append(want, uint32(d))
			wantLong, wantFilled = wantLong+n/(maxShortDoc+1), wantFilled+min(n, 1)
		}
		corpus.Words = words[:corpus.Offsets[len(lengths)]]
		slices.SortStableFunc(want, func(a, b uint32) int { return int(lengths[b] - lengths[a]) })
		if order, long, filled := longestFirst(corpus, nil); !slices.Equal(order, want) || long != wantLong || filled != wantFilled {
			t.Fatalf("got %v, %d, %d; want %v, %d, %d", order, long, filled, want, wantLong, wantFilled)
		}
	})
}

func TestLDAPredictsAsWellAsOnTheCPU(t *testing.T) {
	text, sweeps := synth.Text{Tokens: 5000, Docs: 250, Words: 150, Topics: 5}, 30
	if fullSize() {
		text, sweeps = synth.Text{Tokens: 1e6, Words: 5000}, 200
	}
	set := given(synth.Corpus(text))(t)
	corpus := given(set.Tokens())(t)
	cut := corpus.Docs() * 4 / 5
	training, heldOut := set.Slice(0, cut), corpus.Slice(cut, corpus.Docs())
	perplexity := func(b kernels.Backend, sweeps int) float64 {
		model := given(lda.Fit(t.Context(), b, training, lda.Config{Topics: 120, Options: train.Options{Iterations: sweeps}}))(t)
		return given(model.Topics.Perplexity(t.Context(), b, heldOut, 20))(t)
	}
	// A model stays on a backend until that closes, so this one is not checked for leaks.
	emulator.Open(t, Open)
	host, device := cpu.New(1), given(Open(0))(t)
	defer func() { noError(t, device.Close()) }()
	untrained, want, got := perplexity(host, 1), perplexity(host, sweeps), perplexity(device, sweeps)
	t.Logf("perplexity %.1f; on the CPU %.1f, and %.1f after one sweep", got, want, untrained)
	if !(math.Abs(got-want) < (untrained-want)/5) {
		t.Error("the two backends differ by more than a fifth of what training gains")
	}
}
