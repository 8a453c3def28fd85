package metalda

import (
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models/train"
)

// BenchmarkSnippets times ten sweeps, with the draws of the priors that go with them.
func BenchmarkSnippets(b *testing.B) {
	set, err := read.Load(b.Context(), []string{realdata.Path(b, "websnippets/train.jsonl.gz")}, read.Options{Covariates: []string{"label"}, MinDF: 1})
	must(b, err)
	cfg := Config{Topics: 100, FeatureFile: realdata.Path(b, "websnippets/binary_embeddings.txt.gz")}
	must(b, cfg.Resolve())
	chain, err := open(b.Context(), cpu.New(0), set, &cfg)
	must(b, err)
	must(b, chain.Start(0))
	for at := (train.Position{Iteration: 100, Last: 1 << 30}); b.Loop(); {
		for range 10 {
			at.Iteration++
			_, err := chain.Step(at)
			must(b, err)
		}
	}
	must(b, chain.close())
}
