package multinomial

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/mixture"
)

// prior is the Dirichlet priors on the weights and on each cluster's words. Its
// methods take the statistics of a pass, and speak of the posterior.
type prior struct {
	weights mixture.WeightPrior
	beta    float64
	threads int
}

// each calls do, in parallel, with each cluster's counts, their place among all
// the counts, and their total with the prior's.
func (p prior) each(s *kernels.MixtureStats, do func(k, first int, counts []float64, total float64)) {
	words := len(s.Sums) / len(s.Sizes)
	parallel.Ranges(p.threads, len(s.Sizes), max(4096/words, 1), func(_, lo, hi int) {
		for k := lo; k < hi; k++ {
			counts := s.Sums[k*words:][:words]
			do(k, k*words, counts, floats.Sum(counts)+p.beta*float64(words))
		}
	})
}

// probabilities returns the expected word probabilities.
func (p prior) probabilities(s *kernels.MixtureStats) *data.Dense {
	out := data.NewDense(len(s.Sizes), len(s.Sums)/len(s.Sizes))
	p.each(s, func(_, first int, counts []float64, total float64) {
		for w, c := range counts {
			out.Values[first+w] = float32((c + p.beta) / total)
		}
	})
	return out
}

// expected returns the expected parameters, with the words' evidence multiplied by heed.
func (p prior) expected(s *kernels.MixtureStats, heed float64) *kernels.Multinomials {
	m := &kernels.Multinomials{Bias: mixture.Logs(p.weights.Mean(s.Sizes)), LogProbabilities: make([]float32, len(s.Sums))}
	p.each(s, func(_, first int, counts []float64, total float64) {
		out, beta, logTotal := m.LogProbabilities[first:][:len(counts)], p.beta, math.Log(total)
		for w, c := range counts {
			out[w] = float32(heed * (roughLog(c+beta) - logTotal))
		}
	})
	return m
}

// draw returns drawn parameters.
func (p prior) draw(s *kernels.MixtureStats, key random.Key) *kernels.Multinomials {
	m := &kernels.Multinomials{Bias: p.weights.DrawLog(key.At(-1).Rand(), s.Sizes), LogProbabilities: make([]float32, len(s.Sums))}
	p.each(s, func(k, first int, counts []float64, _ float64) {
		r, logs := key.At(int64(k)).Rand(), make([]float64, len(counts))
		for w, c := range counts {
			logs[w] = random.LogGamma(r, c+p.beta)
		}
		total := floats.LogSumExp(logs)
		for w, v := range logs {
			m.LogProbabilities[first+w] = float32(v - total)
		}
	})
	return m
}

// logMarginal returns the log probability of the words given the documents' clusters.
func (p prior) logMarginal(s *kernels.MixtureStats) float64 {
	terms, unseen := make([]float64, len(s.Sizes)), num.Lgamma(p.beta)
	p.each(s, func(k, _ int, counts []float64, total float64) {
		sum := num.Lgamma(p.beta*float64(len(counts))) - num.Lgamma(total)
		for _, c := range counts {
			if c > 0 {
				sum += num.Lgamma(c+p.beta) - unseen
			}
		}
		terms[k] = sum
	})
	return floats.Sum(terms)
}
