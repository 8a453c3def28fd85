package vae_test

import (
	"fmt"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/vae"
	_ "github.com/gpufit/gpufit/models/vae/autodiff"
)

var specs = []models.Spec{vae.ProdLDASpec, vae.NVDMSpec, vae.ETMSpec, vae.NBVAESpec}

func BenchmarkFit(b *testing.B) {
	const docs, passes = 5000, 4
	for _, spec := range specs {
		for _, words := range []int{2000, 20000} {
			b.Run(fmt.Sprint(spec.Name, "/", words, "words"), func(b *testing.B) {
				set, err := synth.Corpus(synth.Text{Docs: docs, Words: words, Tokens: 80 * docs, Topics: 50})
				must(b, err)
				config := configure(b, spec, "k", "50", "iters", fmt.Sprint(passes))
				for b.Loop() {
					_, err := config.Fit(b.Context(), cpu.New(0), set)
					must(b, err)
				}
				b.ReportMetric(docs*passes*float64(b.N)/b.Elapsed().Seconds(), "docs/s")
			})
		}
	}
}

// configure takes settings' names and values in turn.
func configure(t testing.TB, spec models.Spec, settings ...string) models.Config {
	config := spec.NewConfig()
	for i := 0; i < len(settings); i += 2 {
		must(t, models.Set(config, settings[i], settings[i+1]))
	}
	return config
}

var must = assert.NoError
