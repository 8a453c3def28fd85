package variational_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

var (
	backend = cpu.New(2)
	methods = []lda.Method{lda.VB, lda.Online, lda.CVB0}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func planted(docs, topics int) *data.Set {
	return must(synth.Corpus(synth.Text{Docs: docs, Words: 200, Tokens: int64(docs) * 40, Topics: topics}))
}

func perplexity(t *testing.T, m *lda.Model, set *data.Set) float64 {
	return must(m.Topics.Perplexity(t.Context(), backend, set.Corpus, 10))
}

func tokensIn(m *lda.Model) (tokens float64) {
	for _, total := range m.Topics.Counts.Totals() {
		tokens += float64(total) / float64(m.Topics.Samples)
	}
	return tokens
}

func TestStepsMatchScikitLearn(t *testing.T) {
	var want struct {
		Alpha, Beta float32
		Repeats     int
		Docs, Start []float32
		Steps       []struct {
			Rate, Weight float32
			Counts       []float64
		}
	}
	if err := json.Unmarshal(must(os.ReadFile("testdata/sklearn.json")), &want); err != nil || len(want.Steps) == 0 {
		t.Fatal(err)
	}
	run := must(backend.OpenVariational(kernels.VariationalSpec{Counts: &data.Dense{Rows: 10, Cols: 3, Values: want.Start}}))
	if err := run.Load((&data.Set{Dense: &data.Dense{Rows: 8, Cols: 10, Values: want.Docs}}).Counts()); err != nil {
		t.Fatal(err)
	}
	priors := kernels.Priors{Doc: slices.Repeat([]float32{want.Alpha}, 3), Word: want.Beta}
	for s, step := range want.Steps {
		must(run.MeanField(kernels.MeanField{Priors: priors, Repeats: want.Repeats, Rate: step.Rate, Weight: step.Weight}))
		for i, n := range must(run.Counts()).Values {
			if !(math.Abs(float64(n)-step.Counts[i]) < 1e-5+1e-4*step.Counts[i]) {
				t.Fatalf("after step %d, count %d is %g, and scikit-learn's %g", s, i, n, step.Counts[i])
			}
		}
	}
}

func TestMethodsPredictAsTheSamplerDoes(t *testing.T) {
	set := planted(800, 5)
	training, heldOut := set.Slice(0, 600), set.Slice(600, 800)
	want := perplexity(t, must(lda.Fit(t.Context(), backend, training, lda.Config{Topics: 5, Options: train.Options{Iterations: 200}})), heldOut)
	for _, method := range methods {
		cfg := lda.Config{Topics: 5, Method: method}
		if method == lda.Online {
			cfg.Batch = 100
		}
		if got := perplexity(t, must(lda.Fit(t.Context(), backend, training, cfg)), heldOut); !(got < 1.05*want) {
			t.Errorf("%s has a perplexity of %.1f, and the sampler %.1f", method, got, want)
		}
	}
}

func TestPriorsAreLearnedFromEitherSide(t *testing.T) {
	set := planted(150, 4)
	for _, method := range methods {
		end := func(alpha, beta float32, fixed bool) kernels.Priors {
			cfg := lda.Config{Topics: 4, Method: method, Alpha: alpha, Beta: beta, FixedPriors: fixed, Options: train.Options{Iterations: 60}}
			return must(lda.Fit(t.Context(), backend, set, cfg)).Topics.Priors
		}
		low, high := end(0.02, 0.005, false), end(0.5, 0.5, false)
		if ratio := high.DocSum() / low.DocSum(); !(ratio < 2 && high.Word < 3*low.Word) {
			t.Errorf("%s ends on %v from below and on %v from above", method, low, high)
		}
		if p := end(0.5, 0.25, true); p.DocSum() != 2 || p.Word != 0.25 {
			t.Errorf("%s moved fixed priors to %v", method, p)
		}
	}
}

func TestTheTopicsHoldEveryToken(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		docs := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint32Range(0, 11), 0, 30), 0, 12).Draw(t, "docs")
		set := &data.Set{Corpus: data.NewCorpus(12, append(docs, []uint32{3})...)}
		cfg := lda.Config{Topics: rapid.IntRange(1, 20).Draw(t, "topics"), Method: rapid.SampledFrom(methods).Draw(t, "method")}
		if cfg.Iterations = 5; cfg.Method == lda.Online {
			cfg.Batch = rapid.IntRange(1, 20).Draw(t, "batch")
		}
		m := must(lda.Fit(t.Context(), backend, set, cfg))
		rounding := float64(12*cfg.Topics) / 2 / float64(m.Topics.Samples)
		if got, want := tokensIn(m), float64(len(set.Corpus.Words)); !(math.Abs(got-want) <= rounding+1e-3*want) {
			t.Fatalf("the topics hold %g tokens of %g", got, want)
		}
	})
}

// ofTopics returns the documents whose leading planted topic is, or is not, the first document's.
func ofTopics(set *data.Set, first bool) *data.Set {
	var rows []int
	for r, label := range set.Labels {
		if (label == set.Labels[0]) == first {
			rows = append(rows, r)
		}
	}
	return set.Pick(rows)
}

func TestAnUpdateLearnsTheNewAndKeepsTheOld(t *testing.T) {
	set := planted(900, 3)
	old, fresh := ofTopics(set, false), ofTopics(set, true)
	for _, method := range []lda.Method{lda.Mean, lda.VB} {
		before := must(lda.Fit(t.Context(), backend, old, lda.Config{Topics: 4, Method: method, Options: train.Options{Iterations: 50}}))
		counts := slices.Clone(before.Topics.Counts.Count)
		after := must(lda.Update(t.Context(), backend, before, fresh, lda.Config{}))
		if was, now := perplexity(t, before, fresh), perplexity(t, after, fresh); !(now < 0.99*was) {
			t.Errorf("%s: the new documents' perplexity went from %.1f to %.1f", method, was, now)
		}
		if was, now := perplexity(t, before, old), perplexity(t, after, old); !(now < 1.05*was) {
			t.Errorf("%s: the old documents' perplexity went from %.1f to %.1f", method, was, now)
		}
		halved := must(lda.Update(t.Context(), backend, before, fresh, lda.Config{Streaming: lda.Streaming{Retain: 0.5}}))
		for m, want := range map[*lda.Model]int{after: len(set.Corpus.Words), halved: len(old.Corpus.Words)/2 + len(fresh.Corpus.Words)} {
			if got := tokensIn(m); !(math.Abs(got/float64(want)-1) < 1e-3) {
				t.Errorf("%s: the update holds %.0f tokens, not %d", method, got, want)
			}
		}
		// One document must not undo what hundreds have taught.
		nudged := must(lda.Update(t.Context(), backend, before, fresh.Slice(0, 1), lda.Config{}))
		if was, now := before.Topics.Priors.DocSum(), nudged.Topics.Priors.DocSum(); !(math.Abs(now/was-1) < 0.05) {
			t.Errorf("%s: one document moved the sum of alpha from %g to %g", method, was, now)
		}
		if !slices.Equal(counts, before.Topics.Counts.Count) {
			t.Error("the earlier model was changed")
		}
	}
}

func TestAnUpdateResumesOnlyFromTheSameModel(t *testing.T) {
	set, path := planted(60, 2), filepath.Join(t.TempDir(), "checkpoint")
	earlier := func(docs int) *lda.Model {
		return must(lda.Fit(t.Context(), backend, set.Slice(0, docs), lda.Config{Topics: 2, Method: lda.VB}))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cfg := lda.Config{Options: train.Options{Checkpoint: train.Checkpoint{Path: path, Resume: true}, Progress: func(train.Progress) { cancel() }}}
	cfg.Batch = 16
	if _, err := lda.Update(ctx, backend, earlier(20), set, cfg); !errors.As(err, new(*train.Interrupted)) {
		t.Fatal(err)
	}
	if _, err := lda.Update(t.Context(), backend, earlier(30), set, cfg); err == nil {
		t.Error("the update was resumed from another model")
	}
	resumed := must(lda.Update(t.Context(), backend, earlier(20), set, cfg))
	cfg.Checkpoint = train.Checkpoint{}
	if !slices.Equal(resumed.Components.Values, must(lda.Update(t.Context(), backend, earlier(20), set, cfg)).Components.Values) {
		t.Error("the resumed update differs from an unbroken one")
	}
}

// Each word is in one half of a sorted corpus that takes two iterations to visit.
func TestALongPassVisitsTheWholeCorpus(t *testing.T) {
	const docs = 140_000
	corpus := data.NewCorpus(2)
	for d := range docs {
		corpus.Append([]uint32{uint32(2 * d / docs)})
	}
	cfg := lda.Config{Topics: 1, Method: lda.Online, NoWarmUp: true, Streaming: lda.Streaming{Decay: 1}}
	cfg.Iterations = 2
	cfg.Progress = func(p train.Progress) {
		if p.Items != docs/2 {
			t.Errorf("an iteration has %d tokens", p.Items)
		}
	}
	if share := must(lda.Fit(t.Context(), backend, &data.Set{Corpus: corpus}, cfg)).Components.Values[0]; !(math.Abs(float64(share)-0.5) < 2e-4) {
		t.Errorf("the first word has the share %g", share)
	}
}

func TestWrongSettingsAreRefused(t *testing.T) {
	set := planted(20, 2)
	earlier := must(lda.Fit(t.Context(), backend, set, lda.Config{Topics: 2, Method: lda.VB}))
	narrow := must(lda.Fit(t.Context(), backend, &data.Set{Corpus: data.NewCorpus(1, []uint32{0})}, lda.Config{Topics: 2, Method: lda.VB}))
	for want, cfg := range map[string]lda.Config{
		"1 to 1024 topics":    {Method: lda.CVB0, Topics: 1025},
		"for --method online": {Method: lda.VB, Streaming: lda.Streaming{Earlier: earlier}},
		"--bursty":            {Method: lda.VB, Burstiness: topic.Burstiness{Bursty: true}},
		"the decay":           {Method: lda.Online, Streaming: lda.Streaming{Decay: 2}},
		"the offset":          {Method: lda.Online, Streaming: lda.Streaming{Offset: 0.5}},
		"a batch":             {Method: lda.Online, Streaming: lda.Streaming{Batch: -1}},
		"there is none":       {Method: lda.Online, Streaming: lda.Streaming{Retain: 0.5}},
		"--retain must":       {Streaming: lda.Streaming{Earlier: earlier, Retain: 2}},
		"has 2 topics":        {Topics: 3, Streaming: lda.Streaming{Earlier: earlier}},
		"the model has 1":     {Streaming: lda.Streaming{Earlier: narrow}},
		"absent.gpufit":       {Streaming: lda.Streaming{From: "absent.gpufit"}},
	} {
		if _, err := lda.Fit(t.Context(), backend, set, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, and should say %q", err, want)
		}
	}
}

// The file is an online fit of planted(60, 3), with 3 topics.
func TestAVersion1FileOpensAndUpdates(t *testing.T) {
	m, set := must(lda.Load("testdata/v1-online.gpufit")), planted(60, 3)
	if nmi := models.ScoreOf(must(models.Evaluate(t.Context(), backend, m, set)), "nmi"); !(nmi > 0.6) {
		t.Errorf("the NMI with the planted topics is %g", nmi)
	}
	if got := tokensIn(must(lda.Update(t.Context(), backend, m, set, lda.Config{}))); math.Abs(got-4800) > 5 {
		t.Errorf("after an update with its own 2,400 tokens it holds %g", got)
	}
}
