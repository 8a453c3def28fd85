package hdp

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
)

// shareRounds is how often an update alternates between tables and shares. Each
// depends strongly on the other, and a round costs little beside a sweep.
const shareRounds = 3

// updateShares draws the documents' tables, then a and γ with π integrated out, then π.
func (s *sampler) updateShares(key random.Key, e topic.Evidence) {
	tables := make(kernels.Histogram, s.Topics)
	for round := range int64(shareRounds) {
		key, alpha := key.At(round), s.Fitted.Priors.Doc
		parallel.Ranges(0, s.Topics, 32, func(_, lo, hi int) {
			for k := lo; k < hi; k++ {
				tables[k] = kernels.Bin{Value: topic.Tables(key.At(int64(k)).Rand(), e.DocTopic[k], float64(alpha[k])), Times: 1}
			}
		})
		r, total, topics := key.At(-1).Rand(), tables.Sum(), float64(s.Topics)
		if !s.FixedPriors {
			s.Doc = s.hyper.doc.Concentration(r, s.Doc, total, e.Lengths)
			s.Gamma = s.hyper.gamma.Update(r, s.Gamma, func(gamma float64) float64 {
				return topic.LogRise(tables, gamma/topics) - topic.LogRiseOf(gamma, total)
			})
		}
		logs := make([]float64, s.Topics)
		for k, b := range tables {
			logs[k] = random.LogGamma(r, s.Gamma/topics+float64(b.Value))
		}
		next, logSum := make([]float32, s.Topics), floats.LogSumExp(logs)
		for k, l := range logs {
			next[k] = float32(min(max(s.Doc*math.Exp(l-logSum), kernels.MinPrior), kernels.MaxPrior))
		}
		s.Fitted.Priors.Doc = next
	}
}

// sumInBlocks adds up what do adds to the width sums for each range of [0, n),
// in an order that does not depend on the number of threads.
func sumInBlocks[T int64 | float64](n, width int, do func(lo, hi int, sums []T)) []T {
	const blocks = 64
	size := max((n+blocks-1)/blocks, 256)
	parts := make([][]T, (n+size-1)/size)
	parallel.Ranges(0, n, size, func(_, lo, hi int) {
		parts[lo/size] = make([]T, width, width+8) // the spare keeps two blocks off one cache line
		do(lo, hi, parts[lo/size])
	})
	sums := make([]T, width)
	for _, part := range parts {
		for i, v := range part {
			sums[i] += v
		}
	}
	return sums
}
