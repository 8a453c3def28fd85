//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestVariationalConformance(t *testing.T) {
	b := emulator.Open(t, Open)
	kerneltest.Variational(t, emulator.Hardware() && !testing.Short(), b, b)
}

var variationalSteps = map[string]func(kernels.VariationalRun, kernels.Priors) (*kernels.VariationalSums, error){
	"collapsed": func(run kernels.VariationalRun, p kernels.Priors) (*kernels.VariationalSums, error) {
		return run.Collapsed(p, true)
	},
	"mean-field": func(run kernels.VariationalRun, p kernels.Priors) (*kernels.VariationalSums, error) {
		return run.MeanField(kernels.MeanField{Priors: p, Repeats: 10, Rate: 1, Weight: 1, Measure: true})
	},
}

// onVariational opens a run on a generated corpus.
func onVariational(b *Backend, text synth.Text, use func(kernels.VariationalRun, kernels.Priors) error) error {
	set, err := synth.Corpus(text)
	if err != nil {
		return err
	}
	counts := data.NewDense(text.Words, text.Topics)
	for i := range counts.Values {
		counts.Values[i] = 0.1 + float32(i%97)/97
	}
	run, err := b.OpenVariational(kernels.VariationalSpec{Counts: counts})
	if err != nil {
		return err
	}
	if err = run.Load(set.Counts()); err == nil {
		err = use(run, kernels.Priors{Doc: slices.Repeat([]float32{0.1}, text.Topics), Word: 0.01})
	}
	return errors.Join(err, run.Close())
}

func TestVariationalReportsEachDriverFailure(t *testing.T) {
	emulator.FailEach(t, func() error {
		b, err := Open(0)
		if err != nil {
			return err
		}
		err = onVariational(b, synth.Text{Docs: 2, Words: 4, Tokens: 6, Topics: 2}, func(run kernels.VariationalRun, p kernels.Priors) error {
			_, errField := variationalSteps["mean-field"](run, p)
			_, err := run.Collapsed(p, true)
			return cmp.Or(errField, err)
		})
		return errors.Join(err, b.Close())
	})
}

func BenchmarkVariational(b *testing.B) {
	text, sizes := synth.Text{Docs: 8, Words: 40, Tokens: 100}, []int{20}
	if emulator.Hardware() {
		text, sizes = synth.Text{Docs: 30_000, Words: 50_000, Tokens: 6_000_000}, []int{100, 1024}
	}
	for _, text.Topics = range sizes {
		for _, name := range []string{"mean-field", "collapsed"} {
			b.Run(fmt.Sprintf("%s/K=%d", name, text.Topics), func(b *testing.B) {
				err := onVariational(emulator.Open(b, Open), text, func(run kernels.VariationalRun, p kernels.Priors) error {
					for b.Loop() {
						if _, err := variationalSteps[name](run, p); err != nil {
							return err
						}
					}
					return nil
				})
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(text.Tokens)*float64(b.N)/b.Elapsed().Seconds(), "tokens/s")
			})
		}
	}
}
