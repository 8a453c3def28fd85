package subtopics

import (
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models/train"
)

// BenchmarkSnippets times a short fit, most of whose sweeps are under the layers and the sub-topics.
func BenchmarkSnippets(b *testing.B) {
	set, err := read.Load(b.Context(), []string{realdata.Path(b, "websnippets/train.jsonl.gz")}, read.Options{MinDF: 1})
	must(b, err)
	cfg := Config{Options: train.Options{Iterations: 300}, Topics: 100, FeatureFile: realdata.Path(b, "websnippets/binary_embeddings.txt.gz")}
	for b.Loop() {
		_, err := Fit(b.Context(), cpu.New(0), set, cfg)
		must(b, err)
	}
}
