package hdp

import (
	"testing"

	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// BenchmarkParts times a sweep beside the host's work: an update follows every
// tenth sweep, and a search for merges some of the updates.
func BenchmarkParts(b *testing.B) {
	set, err := read.Load(b.Context(), []string{realdata.Path(b, "kos/docword.kos.txt.gz")}, read.Options{Want: read.WantTokens})
	must(b, err)
	corpus, err := topic.Tokens(name, set)
	must(b, err)
	for _, model := range []string{name, npName} {
		cfg := Config{Options: train.Options{Iterations: 30}}
		must(b, cfg.Resolve())
		s, err := open(backend, corpus, &cfg, model == npName)
		must(b, err)
		must(b, s.Start(0))
		at := train.Position{Last: 1000}
		for at.Iteration < cfg.Iterations {
			at.Iteration++
			_, err := s.Step(at)
			must(b, err)
		}
		run := func(part string, do func() error) {
			b.Run(model+"/"+part, func(b *testing.B) {
				for b.Loop() {
					must(b, do())
				}
			})
		}
		run("sweep", func() error { at.Iteration++; return s.Run.Sweep(s.Sweep(at)) })
		run("update", func() error { _, err := s.update(at, true); return err })
		run("merge", func() error { _, err := s.merge(); return err })
		must(b, s.Close())
	}
}
