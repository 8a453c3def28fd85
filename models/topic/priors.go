package topic

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// Evidence is what the joint likelihood of words and assignments, with both
// Dirichlets integrated out, depends on.
type Evidence struct {
	*kernels.TokenHistograms
	// Lengths tallies the documents by length.
	Lengths kernels.Histogram
	// Words is the size of the vocabulary.
	Words int
	// Originals counts each topic's tokens that are not repeats. It is nil unless
	// the run is bursty, or the evidence is of some words alone.
	Originals []int64
}

// Lengths tallies a corpus's documents by length.
func Lengths(corpus *data.Corpus) kernels.Histogram {
	times := map[int64]int64{}
	for d := range corpus.Docs() {
		times[int64(len(corpus.Doc(d)))]++
	}
	delete(times, 0)
	var h kernels.Histogram
	for _, length := range slices.Sorted(maps.Keys(times)) {
		h = append(h, kernels.Bin{Value: length, Times: times[length]})
	}
	return h
}

// LogLikelihood returns ln p(words, assignments | priors).
func (e Evidence) LogLikelihood(p kernels.Priors) float64 {
	return e.addDocs(e.WordLogLikelihood(float64(p.Word)), p)
}

// WordLogLikelihood returns ln p(words | assignments) under a symmetric β.
func (e Evidence) WordLogLikelihood(beta float64) float64 {
	return rise(num.Lgamma, e.WordTopic, beta) - rise(num.Lgamma, e.topicSizes(), float64(e.Words)*beta)
}

// DocLogLikelihood returns ln p(assignments | α).
func (e Evidence) DocLogLikelihood(p kernels.Priors) float64 { return e.addDocs(0, p) }

func (e Evidence) addDocs(sum float64, p kernels.Priors) float64 {
	for k, h := range e.DocTopic {
		sum += rise(num.Lgamma, h, float64(p.Doc[k]))
	}
	return sum - rise(num.Lgamma, e.Lengths, p.DocSum())
}

// priorSteps is the number of fixed-point steps in one update. Updates recur
// throughout a fit, so one need not converge.
const priorSteps = 8

// Learn returns priors under which the assignments are more likely, by Minka's
// fixed-point iteration (Estimating a Dirichlet distribution, 2000).
func (e Evidence) Learn(p kernels.Priors) kernels.Priors {
	return kernels.Priors{Doc: e.LearnAlpha(p.Doc), Word: e.LearnBeta(p.Word), Shape: p.Shape}
}

// LearnAlpha is Learn for α alone.
func (e Evidence) LearnAlpha(alpha []float32) []float32 {
	next := kernels.Priors{Doc: slices.Clone(alpha)}
	for range priorSteps {
		perDoc := rise(mathext.Digamma, e.Lengths, next.DocSum())
		parallel.Ranges(0, len(next.Doc), 64, func(_, lo, hi int) {
			for k := lo; k < hi; k++ {
				next.Doc[k] = fixedPoint(next.Doc[k], e.DocTopic[k], perDoc)
			}
		})
	}
	return next.Doc
}

// LearnBeta is Learn for a symmetric β alone. Words without tokens leave it as it is.
func (e Evidence) LearnBeta(beta float32) float32 {
	sizes, words := e.topicSizes(), float64(e.Words)
	for step := 0; step < priorSteps && len(e.WordTopic) > 0; step++ {
		beta = fixedPoint(beta, e.WordTopic, words*rise(mathext.Digamma, sizes, words*float64(beta)))
	}
	return beta
}

// OfWords returns the evidence on the β of the group of words [lo, hi), given the run's counts.
func (e Evidence) OfWords(counts *kernels.TopicCounts, lo, hi int) Evidence {
	first, end, totals := counts.Offsets[lo], counts.Offsets[hi], make([]int64, counts.Topics)
	for i := first; i < end; i++ {
		totals[counts.Topic[i]] += counts.Count[i]
	}
	e.TokenHistograms = &kernels.TokenHistograms{DocTopic: e.DocTopic, WordTopic: kernels.HistogramOf(counts.Count[first:end])}
	e.Words, e.Originals = hi-lo, totals
	return e
}

// fixedPoint is one step for one Dirichlet parameter, kept within the kernel's range.
func fixedPoint(value float32, counts kernels.Histogram, denominator float64) float32 {
	v := float64(value)
	return float32(min(max(v*rise(mathext.Digamma, counts, v)/denominator, kernels.MinPrior), kernels.MaxPrior))
}

// topicSizes lists the number of tokens in each topic, unsorted.
func (e Evidence) topicSizes() kernels.Histogram {
	sizes := make(kernels.Histogram, len(e.DocTopic))
	for k, h := range e.DocTopic {
		sizes[k] = kernels.Bin{Value: h.Sum(), Times: 1}
		if e.Originals != nil {
			sizes[k].Value = e.Originals[k]
		}
	}
	return sizes
}

// rise returns the sum of f(x+n) − f(x) over the tallied values n.
func rise(f func(float64) float64, h kernels.Histogram, x float64) float64 {
	sum, base := 0.0, f(x)
	for _, b := range h {
		sum += float64(b.Times) * (f(x+float64(b.Value)) - base)
	}
	return sum
}
