package nmf_test

import (
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models/nmf"
)

// BenchmarkFit times whole fits of 30 iterations to 20 Newsgroups, on one thread.
func BenchmarkFit(b *testing.B) {
	set, err := read.Load(b.Context(), []string{realdata.Path(b, "20ng/docword.train.txt.gz")}, read.Options{})
	if err != nil {
		b.Fatal(err)
	}
	for _, loss := range []nmf.Loss{nmf.Frobenius, nmf.KL} {
		b.Run(string(loss), func(b *testing.B) {
			cfg := nmf.Config{Components: 50, Loss: loss}
			cfg.Iterations = 30
			for b.Loop() {
				if _, err := nmf.Fit(b.Context(), cpu.New(1), set, cfg); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
