package variational_test

import (
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models/lda"
)

func BenchmarkNewsgroups(b *testing.B) {
	set, err := read.Load(b.Context(), []string{realdata.Path(b, "20ng/docword.train.txt.gz")}, read.Options{Want: read.WantTokens})
	if err != nil {
		b.Fatal(err)
	}
	for _, method := range []lda.Method{lda.VB, lda.Online, lda.CVB0} {
		b.Run(string(method), func(b *testing.B) {
			cfg := lda.Config{Topics: 100, Method: method}
			cfg.Iterations = 5
			for b.Loop() {
				if _, err := lda.Fit(b.Context(), cpu.New(0), set, cfg); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
