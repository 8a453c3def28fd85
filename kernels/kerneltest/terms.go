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

// TokenTerms checks what models other than plain LDA ask of the token kernel:
// terms, shaped word priors, sweeps over some documents, and documents' counts.
func TokenTerms(t *testing.T, b TokenBackend, effort TokenEffort) {
	for _, c := range append(termCases, termCase{name: "plain", topics: []int{60, 7}}) {
		for _, topics := range c.topics {
			t.Run(fmt.Sprintf("%s/K=%d", c.name, topics), func(t *testing.T) { checkTermCase(t, b, c, topics, effort) })
		}
	}
	for _, j := range termJoints() {
		t.Run("posterior/"+j.name, func(t *testing.T) { must(t, checkPosterior(b, j, effort.Sweeps/5)) })
	}
	t.Run("long document", func(t *testing.T) { must(t, checkLongDocCounts(b)) })
	t.Run("empty priors", func(t *testing.T) { must(t, checkEmptyPriors(b)) })
	t.Run("bad input", func(t *testing.T) { must(t, checkTermRefusals(b)) })
}

// checkTermCase judges the draws. The checks of what does not change with the
// number of topics run at one of them, unless the effort is full.
func checkTermCase(t *testing.T, b TokenBackend, c termCase, topics int, effort TokenEffort) {
	report := func(name string, err error) {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	tokens := min(effort.Tokens/3, effort.Tokens*40/(topics+40))
	report("mean", c.build(topics, tokens).on(b, func(p problem) error { return checkMeanSweeps(b, p) }))
	compared := c.build(topics, min(tokens/5, 600))
	if topics > 1000 || topics != c.topics[0] && effort.Tokens < FullEffort.Tokens {
		return
	}
	if compared.terms.Responses == nil {
		report("inference", checkInference(b, c.build(topics, tokens), c.build(topics, tokens/2)))
	}
	report("drawn", c.build(topics, tokens).on(b, func(p problem) error { return checkDrawnSweep(b, p) }))
	report("subsets", compared.on(b, func(p problem) error { return checkSubsets(b, p) }))
	report("parts", checkParts(b, compared))
}

// checkSubsets requires sweeps over disjoint documents with one table to draw
// what one sweep does, and each to leave the other documents alone.
func checkSubsets(b TokenBackend, p problem) error {
	subsets := [][]int32{{}, {}, {}, {}} // The first stays empty.
	for d := range int32(p.corpus.Docs()) {
		subsets[1+d*d%7%3] = append(subsets[1+d*d%7%3], d)
	}
	spec, s := p.spec(4), p.sweep(5)
	s.Table = kernels.Table(spec.Topics % 2) // either, from case to case
	return withRun(b, spec, p.z, func(run kernels.TokenRun) error {
		whole, err := sweep(run, s)
		if err := errors.Join(err, run.Assign(p.z)); err != nil {
			return err
		}
		want := slices.Clone(p.z)
		for _, s.Docs = range subsets {
			for _, d := range s.Docs {
				copy(want[p.corpus.Offsets[d]:], whole[p.corpus.Offsets[d]:p.corpus.Offsets[d+1]])
			}
			if err := run.Sweep(s); err != nil {
				return err
			}
			if len(s.Docs) > 0 { // Reading the counts must not disturb the table.
				err = checkState(run, spec, want)
			}
			if err != nil {
				return fmt.Errorf("after documents %v: %w", s.Docs, err)
			}
			s.KeepTable = true
		}
		return checkDocCounts(b, p.corpus, spec.Topics, run.DocCounts, whole)
	})
}

// checkDocCounts has fill overwrite a factor, and compares that with the mean
// counts of the sampled assignments.
func checkDocCounts(b TokenBackend, corpus *data.Corpus, topics int, fill func(kernels.Factor) error, samples ...[]uint16) error {
	got := &data.Dense{Rows: corpus.Docs(), Cols: topics, Values: slices.Repeat([]float32{-7}, corpus.Docs()*topics)}
	return withFactor(b, got, func(f kernels.Factor) error {
		if err := errors.Join(fill(f), f.Download(got)); err != nil {
			return err
		}
		for d := range got.Rows {
			for k, want := range meanCounts(corpus, d, topics, samples) {
				if n := float64(got.Row(d)[k]); !(math.Abs(n-want) <= 1e-6*want) {
					return fmt.Errorf("document %d counts %g in topic %d, want %g", d, n, k, want)
				}
			}
		}
		return nil
	})
}

// meanCounts averages document d's topic counts over the sampled assignments.
func meanCounts(corpus *data.Corpus, d, topics int, samples [][]uint16) []float64 {
	counts := make([]float64, topics)
	for _, z := range samples {
		for _, k := range z[corpus.Offsets[d]:corpus.Offsets[d+1]] {
			counts[topicOf(k)] += 1 / float64(len(samples))
		}
	}
	return counts
}

func checkLongDocCounts(b TokenBackend) error {
	p := tokenCase{topics: 3, words: 5, longest: 66000}.build(10)
	return withRun(b, p.spec(1), p.z, func(run kernels.TokenRun) error {
		return checkDocCounts(b, p.corpus, 3, run.DocCounts, p.z)
	})
}

// checkEmptyPriors gives documents priors of nothing but zeros, under which any topic in range will do.
func checkEmptyPriors(b TokenBackend) error {
	for _, topics := range []int{3, 70, 301} {
		p := termCase{}.build(topics, 30)
		p.docPrior = data.NewDense(p.corpus.Docs(), topics)
		for _, p.terms.Uncounted = range []bool{false, true} {
			err := p.on(b, func(p problem) error {
				return withRun(b, p.spec(1), nil, func(run kernels.TokenRun) error {
					z, err := sweep(run, p.sweep(1))
					if err := errors.Join(err, p.spec(1).ValidateAssignments(z)); err != nil {
						return err
					}
					return checkState(run, p.spec(1), z)
				})
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkTermRefusals checks that a backend validates. Package kernels tests each rule.
func checkTermRefusals(b TokenBackend) error {
	p := termCase{features: []feature{ownPriors}}.build(3, 20)
	return p.on(b, func(p problem) error {
		return withFactor(b, data.NewDense(p.corpus.Docs(), 4), func(wide kernels.Factor) error {
			return withRun(b, p.spec(1), nil, func(run kernels.TokenRun) error {
				with := func(terms kernels.Terms) error { return run.Sweep(kernels.Sweep{Priors: p.priors, Terms: terms}) }
				foreign, shaped := foreignFactor{p.terms.DocPrior}, p.priors
				shaped.Shape = &kernels.WordShape{Words: []float32{1}}
				for name, err := range map[string]error{
					"a kept table before the first":    run.Sweep(kernels.Sweep{Priors: p.priors, KeepTable: true}),
					"documents out of order":           run.Sweep(kernels.Sweep{Priors: p.priors, Docs: []int32{1, 0}}),
					"a short word prior":               run.Sweep(kernels.Sweep{Priors: shaped}),
					"misshapen priors":                 with(kernels.Terms{DocPrior: wide}),
					"another backend's priors":         with(kernels.Terms{DocPrior: foreign}),
					"burstiness that it lacks":         with(kernels.Terms{Burst: []float32{1, 1, 1}}),
					"responses without weights":        with(kernels.Terms{Responses: &kernels.Responses{}}),
					"a mark that it lacks":             run.Assign(slices.Repeat([]uint16{kernels.Repeat}, len(p.z))),
					"a misshapen factor for counts":    run.DocCounts(wide),
					"another backend's factor to fill": run.DocCounts(foreign),
				} {
					if err == nil {
						return fmt.Errorf("a run took %s", name)
					}
				}
				return with(p.terms)
			})
		})
	})
}
