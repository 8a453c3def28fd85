// Package kerneltest is the conformance suite. It judges a backend's kernels
// against naive float64 references, at awkward sizes and with fixed seeds.
package kerneltest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// TokenEffort sizes the statistical checks to a backend's speed. Their bounds
// tighten as it grows.
type TokenEffort struct {
	// Tokens is the size of each generated corpus.
	Tokens int
	// Sweeps is the length of the chain that is held against an enumerated posterior.
	Sweeps int
}

// Efforts for backends on hardware and on the emulator.
var (
	FullEffort     = TokenEffort{Tokens: 20000, Sweeps: 40000}
	EmulatedEffort = TokenEffort{Tokens: 1500, Sweeps: 2500}
)

// Tokens checks the token kernel.
func Tokens(t *testing.T, b kernels.TokenBackend, effort TokenEffort) {
	for _, c := range tokenCases {
		for _, check := range []struct {
			name string
			run  func(kernels.TokenBackend, tokenCase, TokenEffort) error
		}{{"mean", checkMeanSweeps}, {"drawn", checkDrawnSweep}, {"parts", checkParts}, {"inference", checkInference}} {
			if c.longest > effort.Tokens*10 && check.name == "parts" {
				continue // it would repeat the other checks' longest passes many times
			}
			t.Run(check.name+"/"+c.String(), func(t *testing.T) { must(t, check.run(b, c, effort)) })
		}
	}
	t.Run("posterior", func(t *testing.T) { must(t, checkPosterior(b, effort)) })
	t.Run("no tokens", func(t *testing.T) { must(t, checkNoTokens(b)) })
	t.Run("bad input", func(t *testing.T) { must(t, checkTokenRefusals(b)) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withRun opens a run, gives it the assignments z unless nil, and closes it after use.
func withRun(b kernels.TokenBackend, spec kernels.TokenSpec, z []uint16, use func(kernels.TokenRun) error) error {
	run, err := b.OpenTokens(spec)
	if err != nil {
		return err
	}
	if z != nil {
		err = run.Assign(z)
	}
	if err == nil {
		err = use(run)
	}
	return errors.Join(err, run.Close())
}

// sweep returns a copy of the assignments after one sweep.
func sweep(run kernels.TokenRun, s kernels.Sweep) ([]uint16, error) {
	if err := run.Sweep(s); err != nil {
		return nil, err
	}
	z, err := run.Assignments()
	return slices.Clone(z), err
}

// checkState compares all that a run reports with the assignments it should have.
func checkState(run kernels.TokenRun, spec kernels.TokenSpec, z []uint16) error {
	counts, err1 := run.Counts()
	histograms, err2 := run.Histograms()
	got, err3 := run.Assignments()
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	want, tallies := countTopics(spec.Corpus, z, spec.Topics), tallyTopics(spec.Corpus, z, spec.Topics)
	switch {
	case !slices.Equal(got, z):
		return errors.New("the assignments differ from the reference")
	case counts.Topics != want.Topics || !slices.Equal(counts.Offsets, want.Offsets) ||
		!slices.Equal(counts.Topic, want.Topic) || !slices.Equal(counts.Count, want.Count):
		return errors.New("the counts differ from the reference")
	case !slices.Equal(histograms.WordTopic, tallies.WordTopic) ||
		!slices.EqualFunc(histograms.DocTopic, tallies.DocTopic, slices.Equal[kernels.Histogram]):
		return errors.New("the histograms differ from the reference")
	}
	return nil
}

// checkMeanSweeps follows a run from its start through two sweeps of uneven
// assignments, with the priors changing in between.
func checkMeanSweeps(b kernels.TokenBackend, c tokenCase, effort TokenEffort) error {
	corpus, z, priors := c.build(effort.Tokens)
	words := slices.Clone(corpus.Words)
	spec := kernels.TokenSpec{Corpus: corpus, Topics: c.topics, Seed: 7, FirstDoc: 1 << 33}
	var start []uint16
	for d := range corpus.Docs() {
		for i := range corpus.Doc(d) {
			start = append(start, spec.StartTopic(d, i))
		}
	}
	return withRun(b, spec, nil, func(run kernels.TokenRun) error {
		if err := checkState(run, spec, start); err != nil {
			return fmt.Errorf("at the start: %w", err)
		}
		if err := run.Assign(z); err != nil {
			return err
		}
		judge := newDrawJudge()
		for iteration := 1; iteration <= 2; iteration++ {
			after, err := sweep(run, kernels.Sweep{Iteration: iteration, Priors: priors})
			if err != nil {
				return err
			}
			formula := conditional{countTopics(corpus, z, c.topics), priors.Doc, float64(priors.Word), true}
			if err := judge.observe(formula, corpus, z, after); err != nil {
				return err
			}
			z, priors = after, kernels.Priors{Doc: slices.Clone(priors.Doc), Word: min(2*priors.Word, kernels.MaxPrior)}
			slices.Reverse(priors.Doc)
		}
		if !slices.Equal(words, corpus.Words) {
			return errors.New("the corpus was changed")
		}
		return errors.Join(judge.verdict(), checkState(run, spec, z))
	})
}

// checkDrawnSweep uses counts and a β so large that the drawn table is within
// a few thousandths of its mean, so that the conditionals are known. The
// spread of the draws is checkPosterior's business.
func checkDrawnSweep(b kernels.TokenBackend, c tokenCase, effort TokenEffort) error {
	corpus, z, priors := c.build(effort.Tokens)
	counts := countTopics(corpus, z, c.topics)
	scale := 1 << 30 / slices.Max(counts.Count)
	for i := range counts.Count {
		counts.Count[i] *= min(scale, 1e6)
	}
	priors.Word = 1e5
	spec := kernels.TokenSpec{Corpus: corpus, Topics: c.topics, Seed: 8}
	return withRun(b, spec, z, func(run kernels.TokenRun) error {
		after, err := sweep(run, kernels.Sweep{Iteration: 1, Priors: priors, Table: kernels.TableDrawn, Counts: counts})
		if err != nil {
			return err
		}
		judge := newDrawJudge()
		if err := judge.observe(conditional{counts, priors.Doc, float64(priors.Word), false}, corpus, z, after); err != nil {
			return err
		}
		return errors.Join(judge.verdict(), checkState(run, spec, after))
	})
}

// checkParts requires two runs on parts of a corpus to draw what one run on the
// whole does, and another seed or iteration to draw something else.
func checkParts(b kernels.TokenBackend, c tokenCase, effort TokenEffort) error {
	corpus, z, priors := c.build(effort.Tokens / 4)
	once := func(lo, hi int, seed uint64, s kernels.Sweep) (after []uint16, err error) {
		spec := kernels.TokenSpec{Corpus: corpus.Slice(lo, hi), Topics: c.topics, Seed: seed, FirstDoc: int64(lo)}
		err = withRun(b, spec, z[corpus.Offsets[lo]:corpus.Offsets[hi]], func(run kernels.TokenRun) error {
			after, err = sweep(run, s)
			return err
		})
		return after, err
	}
	docs, cut := corpus.Docs(), corpus.Docs()/3
	for _, table := range []kernels.Table{kernels.TableMean, kernels.TableDrawn} {
		s := kernels.Sweep{Iteration: 3, Priors: priors, Table: table}
		whole, err1 := once(0, docs, 1, s)
		s.Counts = countTopics(corpus, z, c.topics)
		first, err2 := once(0, cut, 1, s)
		second, err3 := once(cut, docs, 1, s)
		reseeded, err4 := once(0, cut, 2, s)
		s.Iteration++
		later, err5 := once(0, cut, 1, s)
		if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
			return err
		}
		if !slices.Equal(whole, slices.Concat(first, second)) {
			return fmt.Errorf("table %d: the parts drew other topics than the whole", table)
		}
		varies := c.topics > 1 && c.alpha > kernels.MinPrior && len(first) > 50
		if varies && (slices.Equal(first, reseeded) || slices.Equal(first, later)) {
			return fmt.Errorf("table %d: the draws ignore the seed or the iteration", table)
		}
	}
	return nil
}

// checkPosterior holds the exact sampler's chain against the enumerated
// posterior of five tokens.
func checkPosterior(b kernels.TokenBackend, effort TokenEffort) error {
	corpus := data.NewCorpus(3, []uint32{0, 0, 1}, nil, []uint32{1, 2})
	priors := kernels.Priors{Doc: []float32{0.6, 1.3}, Word: 0.35}
	want := posterior(corpus, priors)
	got := make([]float64, len(want))
	err := withRun(b, kernels.TokenSpec{Corpus: corpus, Topics: 2, Seed: 9}, nil, func(run kernels.TokenRun) error {
		for iteration := range effort.Sweeps {
			z, err := sweep(run, kernels.Sweep{Iteration: iteration + 1, Priors: priors, Table: kernels.TableDrawn})
			if err != nil {
				return err
			}
			state := 0
			for i, k := range z {
				state += int(k) << i
			}
			got[state]++
		}
		return nil
	})
	chiSquare := 0.0
	for state, p := range want {
		expected := p * float64(effort.Sweeps)
		chiSquare += (got[state] - expected) * (got[state] - expected) / expected
	}
	// Independent draws would give 31 on average; the chain's correlation
	// about doubles that.
	if err == nil && !(chiSquare < 160) {
		err = fmt.Errorf("χ² against the enumerated posterior is %.0f over 32 states", chiSquare)
	}
	return err
}

func checkNoTokens(b kernels.TokenBackend) error {
	for _, corpus := range []*data.Corpus{data.NewCorpus(3), data.NewCorpus(3, nil, nil)} {
		spec := kernels.TokenSpec{Corpus: corpus, Topics: 2}
		priors := kernels.Priors{Doc: []float32{1, 1}, Word: 1}
		err := withRun(b, spec, nil, func(run kernels.TokenRun) error {
			return errors.Join(run.Sweep(kernels.Sweep{Priors: priors}), run.Sweep(kernels.Sweep{Priors: priors, Table: kernels.TableDrawn}), checkState(run, spec, nil))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func checkTokenRefusals(b kernels.TokenBackend) error {
	corpus := data.NewCorpus(3, []uint32{0, 2})
	for name, spec := range map[string]kernels.TokenSpec{
		"no corpus":           {Topics: 2},
		"no topics":           {Corpus: corpus},
		"too many topics":     {Corpus: corpus, Topics: kernels.MaxTopics + 1},
		"a word out of range": {Corpus: data.NewCorpus(2, []uint32{2}), Topics: 2},
		"bad offsets":         {Corpus: &data.Corpus{Offsets: []int64{0, 5}, Vocabulary: 1}, Topics: 2},
	} {
		if withRun(b, spec, nil, func(kernels.TokenRun) error { return nil }) == nil {
			return fmt.Errorf("OpenTokens took %s", name)
		}
	}
	good := kernels.Priors{Doc: []float32{1, 1}, Word: 1}
	return withRun(b, kernels.TokenSpec{Corpus: corpus, Topics: 2}, nil, func(run kernels.TokenRun) error {
		for name, err := range map[string]error{
			"a topic out of range": run.Assign([]uint16{0, 2}),
			"too few topics":       run.Assign([]uint16{0}),
			"a short alpha":        run.Sweep(kernels.Sweep{Priors: kernels.Priors{Doc: []float32{1}, Word: 1}}),
			"a NaN alpha":          run.Sweep(kernels.Sweep{Priors: kernels.Priors{Doc: []float32{1, float32(math.NaN())}, Word: 1}}),
			"a zero beta":          run.Sweep(kernels.Sweep{Priors: kernels.Priors{Doc: good.Doc}}),
			"misshapen counts":     run.Sweep(kernels.Sweep{Priors: good, Counts: countTopics(corpus, []uint16{0, 2}, 3)}),
		} {
			if err == nil {
				return fmt.Errorf("a run took %s", name)
			}
		}
		return run.Sweep(kernels.Sweep{Priors: good})
	})
}
