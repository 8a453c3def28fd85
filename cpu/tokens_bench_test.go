package cpu

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gpufit/gpufit/data/read"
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

func benchmarkSweep(b *testing.B, file string, topics int) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	set, err := read.Load(b.Context(), []string{realdata.Path(b, file)}, read.Options{Want: read.WantTokens})
	check(err)
	opened, err := New(1).OpenTokens(kernels.TokenSpec{Corpus: set.Corpus, Topics: topics})
	check(err)
	run := opened.(*tokenRun)
	s := kernels.Sweep{Priors: kernels.Priors{Doc: slices.Repeat([]float32{min(0.1, 100/float32(topics))}, topics), Word: 0.01}}
	for ; s.Iteration < 50; s.Iteration++ {
		check(run.Sweep(s))
	}
	burnt := slices.Clone(run.z)
	for _, isa := range ISAs() {
		for _, form := range []tableForm{denseForm, sparseForm} {
			if form == denseForm && topics > 200 {
				continue
			}
			b.Run(fmt.Sprint(isa, "/", formNames[form]), func(b *testing.B) {
				check(run.Assign(burnt))
				run.tables = newTokenTables(&Backend{threads: 1, isa: isa, form: form}, set.Cols(), topics)
				fastest := time.Hour
				for b.Loop() {
					s.Iteration++
					start := time.Now()
					check(run.Sweep(s))
					fastest = min(fastest, time.Since(start))
				}
				b.ReportMetric(float64(fastest)/float64(len(run.z)), "best-ns/token")
			})
		}
	}
}
