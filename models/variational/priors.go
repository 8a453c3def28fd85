package variational

import (
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/kernels"
)

// settleSteps is the number of steps before priors are learned. The first
// counts say more of the random start than of the data.
const settleSteps = 3

// evidence is a step's sums, with what the kernel leaves to the host.
type evidence struct {
	*kernels.VariationalSums
	priors    kernels.Priors
	lengths   kernels.Histogram
	words     int
	collapsed bool
}

// logLikelihood normalises the documents' weights, which the kernel does not.
func (e evidence) logLikelihood() float64 {
	sum, prior := e.LogLikelihood, e.priors.DocSum()
	for _, bin := range e.lengths {
		length := float64(bin.Value)
		norm := mathext.Digamma(length + prior)
		if e.collapsed {
			norm = math.Log(length - 1 + prior)
		}
		sum -= float64(bin.Times) * length * norm
	}
	return sum
}

// exposure is the denominator of a fixed point, for one group of n tokens whose prior sums to total.
func exposure(n, total float64) float64 {
	return mathext.Digamma(n+total) - mathext.Digamma(total)
}

// learn moves α and β that fraction of the way to their next fixed-point step.
func (e evidence) learn(rate float64) kernels.Priors {
	var perDoc, perTopic float64
	docSum, words := e.priors.DocSum(), float64(e.words)
	for _, bin := range e.lengths {
		perDoc += float64(bin.Times) * exposure(float64(bin.Value), docSum)
	}
	for _, total := range e.Totals {
		perTopic += exposure(total, words*float64(e.priors.Word))
	}
	next := kernels.Priors{Doc: make([]float32, len(e.DocTables)), Word: towards(e.priors.Word, e.WordTables, words*perTopic, rate)}
	for k, tables := range e.DocTables {
		next.Doc[k] = towards(e.priors.Doc[k], tables, perDoc, rate)
	}
	return next
}

// towards moves a prior part of the way to tables/exposed, within the kernels' range.
func towards(prior float32, tables, exposed, rate float64) float32 {
	if !(exposed > 0) {
		return prior
	}
	return float32(min(max((1-rate)*float64(prior)+rate*tables/exposed, kernels.MinPrior), kernels.MaxPrior))
}
