//go:build gpu

package gpu

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
)

// withoutDocs returns the memory that a run takes for all but its documents.
func withoutDocs(b *Backend, spec kernels.TokenSpec) int64 {
	return planBytes((&tokenRun{backend: b, spec: spec}).plan()...)
}

// openStreamed opens a run with so much room beside its table, and then lifts the limit.
func openStreamed(b *Backend, spec kernels.TokenSpec, room int64) (*tokenRun, error) {
	b.Limit(b.held+withoutDocs(b, spec)+room, nil)
	defer b.Limit(0, nil)
	run, err := b.OpenTokens(spec)
	if err != nil {
		return nil, err
	}
	return run.(*tokenRun), nil
}

// linkedResponses gives every other document a term with weights of its own.
func linkedResponses(docs, topics int) *kernels.Responses {
	r := &kernels.Responses{Weights: data.NewDense(docs, topics), Offsets: []int64{0}}
	for d := range docs {
		if r.Weights.Row(d)[d%topics] = 20; d%2 == 0 {
			r.Row, r.Linear, r.Quadratic = append(r.Row, int32(docs-1-d)), append(r.Linear, 3), append(r.Quadratic, 0.1)
		}
		r.Offsets = append(r.Offsets, int64(len(r.Row)))
	}
	return r
}

// everyTokenCall makes each call of a run, and each kind of sweep, and returns all the results.
func everyTokenCall(t *testing.T, b *Backend, run *tokenRun) (results []any) {
	defer func() { noError(t, run.Close()) }()
	docs, topics := run.spec.Corpus.Docs(), run.spec.Topics
	own := data.NewDense(docs, topics)
	for i := range own.Values {
		own.Values[i] = 0.01 + float32(i%7)
	}
	prior, counts := given(kernels.UploadFactor(b, own))(t), given(b.NewFactor(docs, topics))(t)
	defer func() { noError(t, errors.Join(prior.Close(), counts.Close())) }()
	sweeps := []kernels.Sweep{
		{}, {Docs: []int32{0, 3, int32(docs - 1)}, KeepTable: true},
		{Table: kernels.TableDrawn, Terms: kernels.Terms{DocPrior: prior, Responses: slopedResponses(docs, topics)}},
		{Terms: kernels.Terms{Responses: linkedResponses(docs, topics)}},
	}
	if run.spec.Bursty {
		sweeps = []kernels.Sweep{{Terms: kernels.Terms{Burst: filled(1, topics, 5).Values}}}
	}
	start := slices.Clone(given(run.Assignments())(t))
	for i, s := range sweeps {
		s.Iteration, s.Priors = i, evenPriors(topics, 0.1, 0.05)
		noError(t, run.Sweep(s))
	}
	noError(t, errors.Join(run.DocCounts(counts), counts.Download(own)))
	results = append(results, start, own, given(run.Counts())(t), given(run.Histograms())(t), slices.Clone(given(run.Assignments())(t)))
	noError(t, run.Assign(start))
	return append(results, given(run.Counts())(t), slices.Clone(given(run.Assignments())(t)))
}

func TestStreamedTokensDrawWhatResidentOnesDo(t *testing.T) {
	b := emulator.Open(t, Open)
	text := synth.Text{Tokens: 1500, Docs: 40, Words: 30, Topics: 4}
	if fullSize() {
		text = synth.Text{Tokens: 3e6, Docs: 20_000, Words: 5000}
	}
	corpus := inBags(generatedText(t, text), nil)
	corpus.Append(nil)
	for _, bursty := range []bool{false, true} {
		spec := kernels.TokenSpec{Corpus: corpus, Topics: 5, Seed: 1, FirstDoc: 1 << 33, Bursty: bursty}
		want := everyTokenCall(t, b, given(b.OpenTokens(spec))(t).(*tokenRun))
		withHosts(t, func(t *testing.T) {
			if fullSize() {
				stageBytes = 64 << 10
			}
			run := given(openStreamed(b, spec, bytesBefore(corpus, corpus.Docs())-1))(t)
			if len(run.parts) < leastChunks {
				t.Errorf("there are %d chunks", len(run.parts))
			}
			if !reflect.DeepEqual(everyTokenCall(t, b, run), want) {
				t.Errorf("bursty %t: streaming changed the results", bursty)
			}
		})
	}
}

// evenDocs returns documents that all have the same tokens.
func evenDocs(docs, length int) *data.Corpus {
	return data.NewCorpus(2, slices.Repeat([][]uint32{slices.Repeat([]uint32{1}, length)}, docs)...)
}

func TestAStreamedSweepReturnsOnlyTheTopics(t *testing.T) {
	emulator.Use(t)
	const docs, length = 200, 4
	b, spec := emulator.Open(t, Open), kernels.TokenSpec{Corpus: evenDocs(docs, length), Topics: 2}
	var notices []string
	b.Limit(withoutDocs(b, spec)+7000, func(text string) { notices = append(notices, text) })
	run := given(b.OpenTokens(spec))(t).(*tokenRun)
	defer func() { noError(t, run.Close()) }()
	var before emulator.Counts
	for range 2 {
		before = emulator.Count()
		noError(t, run.Sweep(kernels.Sweep{Priors: evenPriors(2, 1, 1)}))
	}
	after := emulator.Count()
	in, out := after.StreamedIn-before.StreamedIn, after.StreamedOut-before.StreamedOut
	if want := bytesBefore(spec.Corpus, docs) + 8*int64(len(run.parts)); in != want || out != 2*docs*length {
		t.Errorf("a sweep moved %d bytes in and %d out, want %d and %d", in, out, want, 2*docs*length)
	}
	if after.Allocations != before.Allocations || after.Live != before.Live || b.held > b.limit || len(notices) != 1 {
		t.Errorf("the counts went from %+v to %+v, with %d bytes held of %d and the notices %q", before, after, b.held, b.limit, notices)
	}
}

func TestStreamedTokensTrySmallerChunks(t *testing.T) {
	emulator.Configure(t, emulator.Machine{})
	b, spec := emulator.Open(t, Open), kernels.TokenSpec{Corpus: evenDocs(64, 20), Topics: 2}
	chunks := func(m emulator.Machine) int {
		emulator.Configure(t, m)
		run := given(openStreamed(b, spec, 8000))(t)
		defer func() { noError(t, run.Close()) }()
		return len(run.parts)
	}
	first := chunks(emulator.Machine{})
	if second := chunks(emulator.Machine{FailAllocation: emulator.Count().Allocations}); second <= first {
		t.Errorf("after a failure there were %d chunks, and %d without", second, first)
	}
	if _, err := openStreamed(b, spec, 1000); !errors.Is(err, kernels.ErrNoRoom) || b.held != 0 || b.pinned != 0 {
		t.Errorf("with no room for a document: got %v, with %d bytes held and %d pinned", err, b.held, b.pinned)
	}
}

func TestStreamedTokensSurviveEveryDriverFailure(t *testing.T) {
	stageLittle(t)
	spec, clean := kernels.TokenSpec{Corpus: evenDocs(2, 1), Topics: 2}, 0
	emulator.FailEach(t, func() (err error) {
		b, err := Open(0)
		if err != nil {
			return err
		}
		run := &tokenRun{backend: b, spec: spec}
		defer func() { err = errors.Join(err, run.Close(), b.Close()) }()
		if err := run.stream(); err != nil {
			return err
		}
		if made := emulator.Count().Allocations; clean == 0 {
			clean = made
		} else if made > clean {
			return errors.New("the run tried again")
		}
		return run.start()
	})
}

func TestTokenRowBytesCoverAShape(t *testing.T) {
	const words, topics = 512, 64
	b := emulator.Open(t, Open)
	run, s := openTokenRun(t, b, data.NewCorpus(words, []uint32{1}), topics), kernels.Sweep{Priors: evenPriors(topics, 1, 1)}
	s.Priors.Shape = &kernels.WordShape{Words: filled(1, words, 2).Values}
	plain, shaped := b.held, run.spec
	shaped.Shaped = true
	noError(t, run.Sweep(s))
	if took, said := b.held-plain, words*(b.TokenRowBytes(shaped, 1)-b.TokenRowBytes(run.spec, 1)); took < said || took > said+2048 {
		t.Errorf("the shape took %d bytes, not %d", took, said)
	}
}

func TestDocumentsStreamToLeaveRoomForAShape(t *testing.T) {
	b, spec := emulator.Open(t, Open), kernels.TokenSpec{Corpus: evenDocs(64, 40), Topics: 2, Shaped: true}
	spec.Corpus.Vocabulary = 256
	b.Limit(withoutDocs(b, spec)+planBytes(new(tokenCorpus).plan(b, spec.Corpus)...)+3000, nil)
	run, s := given(b.OpenTokens(spec))(t), kernels.Sweep{Priors: evenPriors(2, 1, 1)}
	s.Priors.Shape = &kernels.WordShape{Words: filled(1, 256, 2).Values}
	noError(t, errors.Join(run.Sweep(s), run.Close()))
}

// The rows' bytes must cover a run's plan, without much to spare.
func TestTokenRowBytesMatchThePlan(t *testing.T) {
	b := &Backend{session: &session{}}
	for _, topics := range []int{1, 20, 48, 49, 1024, 2049, kernels.MaxTopics} {
		for _, words := range []int{100, 5000, 100_000, 3_000_000} {
			spec := kernels.TokenSpec{Corpus: data.NewCorpus(words), Topics: topics}
			var plan int64
			for _, r := range (&tokenRun{backend: b, spec: spec}).plan() {
				plan += r.length * r.size
			}
			rows, byTopic := int64(words)*b.TokenRowBytes(spec, 1), int64(40*topics+64)
			if rows+byTopic < plan || rows > plan+int64(words) {
				t.Errorf("%d words × %d topics: the rows take %d bytes and the plan %d", words, topics, rows, plan)
			}
		}
	}
}
