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

// TokenBackend is the token kernel, with the factors that its terms come in.
type TokenBackend interface {
	kernels.TokenBackend
	NewFactor(rows, cols int) (kernels.Factor, error)
}

// Tokens checks the token kernel on plain LDA.
func Tokens(t *testing.T, b TokenBackend, effort TokenEffort) {
	for _, c := range tokenCases {
		check := func(name string, run func() error) { t.Run(name+"/"+c.String(), func(t *testing.T) { must(t, run()) }) }
		check("mean", func() error { return checkMeanSweeps(b, c.build(effort.Tokens)) })
		check("drawn", func() error { return checkDrawnSweep(b, c.build(effort.Tokens)) })
		if c.longest <= effort.Tokens*10 { // or it would repeat the other checks' longest passes many times
			check("parts", func() error { return checkParts(b, c.build(effort.Tokens/4)) })
		}
		check("inference", func() error { return checkInference(b, c.build(effort.Tokens/2), c.build(effort.Tokens*2/3)) })
	}
	t.Run("posterior", func(t *testing.T) { must(t, checkPosterior(b, plainJoint(), effort.Sweeps)) })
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
// assignments, with the priors and the terms changing in between.
func checkMeanSweeps(b kernels.TokenBackend, p problem) error {
	corpus, z, spec := p.corpus, p.z, p.spec(7)
	words := slices.Clone(corpus.Words)
	spec.FirstDoc = 1 << 33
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
			s := p.sweep(iteration)
			after, err := sweep(run, s)
			if err != nil {
				return err
			}
			if err := judge.observe(sweepConditional(s, countTopics(corpus, z, spec.Topics)), corpus, z, after); err != nil {
				return err
			}
			z = after
			if p, err = p.changed(); err != nil {
				return err
			}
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
func checkDrawnSweep(b kernels.TokenBackend, p problem) error {
	s, spec := p.sweep(1), p.spec(8)
	s.Table, s.Counts, s.Priors.Word = kernels.TableDrawn, countTopics(p.corpus, p.z, spec.Topics), 1e5
	scale := 1 << 30 / slices.Max(s.Counts.Count)
	if s.Priors.Shape != nil { // Its factors take it up to MaxPrior, and it keeps its weight beside the counts.
		s.Priors.Word, scale = 1e4, min(scale, int64(1e4/p.priors.Word))
	}
	for i := range s.Counts.Count {
		s.Counts.Count[i] *= min(scale, 1e6)
	}
	return withRun(b, spec, p.z, func(run kernels.TokenRun) error {
		after, err := sweep(run, s)
		if err != nil {
			return err
		}
		return errors.Join(JudgeSweep(p.corpus, s, p.z, after), checkState(run, spec, after))
	})
}

// checkParts requires two runs on parts of a corpus to draw what one run on the
// whole does, and another seed or iteration to draw something else.
func checkParts(b TokenBackend, p problem) error {
	once := func(lo, hi int, seed uint64, iteration int, table kernels.Table, counts *kernels.TopicCounts) (after []uint16, err error) {
		err = p.slice(lo, hi).on(b, func(part problem) error {
			s, spec := part.sweep(iteration), part.spec(seed)
			s.Table, s.Counts, spec.FirstDoc = table, counts, int64(lo)
			return withRun(b, spec, part.z, func(run kernels.TokenRun) error {
				after, err = sweep(run, s)
				return err
			})
		})
		return after, err
	}
	docs, cut, topics := p.corpus.Docs(), (p.corpus.Docs()+2)/3, len(p.priors.Doc)
	counts := countTopics(p.corpus, p.z, topics)
	for _, table := range []kernels.Table{kernels.TableMean, kernels.TableDrawn} {
		whole, err1 := once(0, docs, 1, 3, table, nil)
		first, err2 := once(0, cut, 1, 3, table, counts)
		second, err3 := once(cut, docs, 1, 3, table, counts)
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
		if !slices.Equal(whole, slices.Concat(first, second)) {
			return fmt.Errorf("table %d: the parts drew other topics than the whole", table)
		}
		if topics == 1 || p.priors.Doc[0] <= kernels.MinPrior || len(first) <= 50 || p.terms.Responses != nil {
			continue // the draws may be all but certain
		}
		reseeded, err1 := once(0, cut, 2, 3, table, counts)
		later, err2 := once(0, cut, 1, 4, table, counts)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		if slices.Equal(first, reseeded) || slices.Equal(first, later) {
			return fmt.Errorf("table %d: the draws ignore the seed or the iteration", table)
		}
	}
	return nil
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

// CheckPosterior holds a chain of exact sweeps against plain LDA's enumerated
// posterior. It suits a sampler that scans the tokens in another order.
func CheckPosterior(b TokenBackend, sweeps int) error { return checkPosterior(b, plainJoint(), sweeps) }
