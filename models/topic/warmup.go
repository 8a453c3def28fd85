package topic

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// WarmUp flattens the priors of a run's first sweeps. Under sparse priors
// tokens settle within a few sweeps of the random start, and then move slowly;
// easing into those priors finds better topics sooner. The zero value is none.
type WarmUp struct {
	// Sweeps is the number of sweeps that it affects.
	Sweeps int
	// Alpha and Beta are the first sweep's priors, where they are the larger.
	Alpha, Beta float64
}

// NewWarmUp returns the warm-up of a run with the given number of sweeps. Each
// prior starts in proportion to the counts that it competes with: α to the mean
// document's length, and β to the mean word-topic count.
func NewWarmUp(corpus *data.Corpus, topics, sweeps int) WarmUp {
	tokens := float64(len(corpus.Words))
	return WarmUp{
		Sweeps: min(sweeps, 160) * 5 / 8,
		Alpha:  min(tokens/float64(corpus.Docs())/1000, 1),
		Beta:   min(tokens/float64(corpus.Vocabulary)/float64(topics)/10, 0.5),
	}
}

// At returns the priors of a sweep, counted from 1. They fall geometrically to p.
func (w WarmUp) At(sweep int, p kernels.Priors) kernels.Priors {
	if sweep > w.Sweeps {
		return p
	}
	raised := kernels.Priors{Doc: make([]float32, len(p.Doc)), Word: w.raise(sweep, p.Word, w.Beta), Shape: p.Shape}
	for k, alpha := range p.Doc {
		raised.Doc[k] = w.raise(sweep, alpha, w.Alpha)
	}
	return raised
}

// firstBurst is the burst prior of the first sweep, under which few tokens are repeats.
const firstBurst = 1e5

// BurstAt is At for burstiness. Bursts hold a word's tokens in their first
// topic, and would keep the topics from parting.
func (w WarmUp) BurstAt(sweep int, burst []float32) []float32 {
	if sweep > w.Sweeps {
		return burst
	}
	raised := slices.Clone(burst)
	for k, b := range burst {
		raised[k] = w.raise(sweep, b, firstBurst)
	}
	return raised
}

func (w WarmUp) raise(sweep int, prior float32, first float64) float32 {
	left := 1 - float64(sweep-1)/float64(w.Sweeps)
	return prior * float32(math.Pow(max(first/float64(prior), 1), left))
}
