package cpu

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/kernels"
)

// BenchmarkSweep times whole sweeps on one thread, count rebuild and table
// included, after 50 sweeps of burn-in.
func BenchmarkSweep(b *testing.B) {
	for _, input := range [][2]string{{"20ng", "20ng/docword.train.txt.gz"}, {"nips", "nips/docword.nips.txt.gz"}} {
		for _, topics := range []int{20, 50, 100, 200, 1000, 10000} {
			b.Run(fmt.Sprintf("%s/K=%d", input[0], topics), func(b *testing.B) { benchmarkSweep(b, input[1], topics) })
		}
	}
}

var must = assert.NoError

func burnIn(b *testing.B, file string, topics int) (*tokenRun, kernels.Sweep) {
	set, err := read.Load(b.Context(), []string{realdata.Path(b, file)}, read.Options{Want: read.WantTokens})
	must(b, err)
	run, err := New(1).OpenTokens(kernels.TokenSpec{Corpus: set.Corpus, Topics: topics})
	must(b, err)
	s := kernels.Sweep{Priors: kernels.Priors{Doc: slices.Repeat([]float32{min(0.1, 100/float32(topics))}, topics), Word: 0.01}}
	for ; s.Iteration < 50; s.Iteration++ {
		must(b, run.Sweep(s))
	}
	return run.(*tokenRun), s
}

func benchmarkSweep(b *testing.B, file string, topics int) {
	run, s := burnIn(b, file, topics)
	burnt := slices.Clone(run.z)
	for _, isa := range ISAs() {
		for _, form := range []tableForm{denseForm, sparseForm} {
			if form == denseForm && topics > 200 {
				continue
			}
			b.Run(fmt.Sprint(isa, "/", formNames[form]), func(b *testing.B) {
				must(b, run.Assign(burnt))
				run.tables = newTokenTables(&Backend{threads: 1, isa: isa, form: form}, run.spec.Corpus.Vocabulary, topics)
				timeSweeps(b, run, s)
			})
		}
	}
}

func timeSweeps(b *testing.B, run *tokenRun, s kernels.Sweep) {
	fastest := time.Hour
	for b.Loop() {
		s.Iteration++
		start := time.Now()
		must(b, run.Sweep(s))
		fastest = min(fastest, time.Since(start))
	}
	b.ReportMetric(float64(fastest)/float64(len(run.z)), "best-ns/token")
}

// BenchmarkTerms times a sweep with each kind of term, from LDA's burnt-in topics.
func BenchmarkTerms(b *testing.B) {
	for _, topics := range []int{20, 50, 100, 200} {
		b.Run(fmt.Sprintf("K=%d", topics), func(b *testing.B) {
			burnt, plain := burnIn(b, "20ng/docword.train.txt.gz", topics)
			for _, c := range termCases {
				b.Run(c.name, func(b *testing.B) {
					s, spec := plain, burnt.spec
					c.add(termMaker{rand.New(rand.NewPCG(1, 2)), spec.Corpus, topics}, &s)
					spec.Bursty = s.Burst != nil
					run, err := New(1).OpenTokens(spec)
					must(b, err)
					must(b, run.Assign(burnt.z))
					timeSweeps(b, run.(*tokenRun), s)
				})
			}
		})
	}
}

// BenchmarkCount times the rebuilding of the counts on one thread, from the random start.
func BenchmarkCount(b *testing.B) {
	for _, tokens := range []int64{1e6, 2e7} {
		set, err := synth.Corpus(synth.Text{Docs: int(tokens / 200), Words: 50000, Tokens: tokens, Topics: 40})
		must(b, err)
		for _, topics := range []int{40, 1000} {
			b.Run(fmt.Sprintf("tokens=%d/K=%d", tokens, topics), func(b *testing.B) {
				opened, err := New(1).OpenTokens(kernels.TokenSpec{Corpus: set.Corpus, Topics: topics})
				must(b, err)
				run, fastest := opened.(*tokenRun), time.Hour
				for b.Loop() {
					start := time.Now()
					_, err := run.counter.count(run.z)
					fastest = min(fastest, time.Since(start))
					must(b, err)
				}
				b.ReportMetric(float64(fastest)/float64(tokens), "best-ns/token")
			})
		}
	}
}
