package kerneltest

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// expectation is a variational run in float64, written from the equations.
type expectation struct {
	docs         *data.Sparse
	counts, base [][]float64
	// shares are by entry, and docCounts are those of the last mean-field step.
	shares, docCounts [][]float64
}

func zeroRows(rows, cols int) [][]float64 { return inFloat64(data.NewDense(rows, cols)) }

func (e *expectation) totals() []float64 {
	totals := make([]float64, len(e.counts[0]))
	for _, row := range e.counts {
		floats.Add(totals, row)
	}
	return totals
}

func geometricMean(shape float64) float64 {
	return math.Exp(mathext.Digamma(max(shape, kernels.MinShape)))
}

func expectedTables(prior, count float64) float64 {
	return min(count, prior*(mathext.Digamma(prior+count)-mathext.Digamma(prior)))
}

func (e *expectation) meanField(step kernels.MeanField) *kernels.VariationalSums {
	words, topics, totals := len(e.counts), len(e.counts[0]), e.totals()
	alpha, beta := num.Convert[float64](step.Priors.Doc), float64(step.Priors.Word)
	table, fresh := zeroRows(words, topics), zeroRows(words, topics)
	for w, row := range e.counts {
		for k, n := range row {
			table[w][k] = geometricMean(n+beta) / geometricMean(totals[k]+float64(words)*beta)
		}
	}
	sums := &kernels.VariationalSums{DocTables: make([]float64, topics)}
	e.docCounts = make([][]float64, e.docs.Rows())
	for d := range e.docCounts {
		index, values := e.docs.Row(d)
		a, m := settleDoc(step, table, index, num.Convert[float64](values))
		for i, w := range index {
			c, norm := float64(values[i]), plainDot(a, table[w])
			sums.LogLikelihood += c * math.Log(norm)
			for k := range a {
				fresh[w][k] += c * a[k] * table[w][k] / norm
			}
		}
		for k := range m {
			sums.DocTables[k] += expectedTables(alpha[k], m[k])
		}
		e.docCounts[d] = m
	}
	rate, weight := float64(step.Rate), float64(step.Weight)
	for w, row := range e.counts {
		for k := range row {
			if rate > 0 {
				row[k] = max(kernels.MinCount, (1-rate)*row[k]+rate*(e.base[w][k]+weight*fresh[w][k]))
			}
		}
	}
	return e.finish(sums, beta, step.Measure)
}

func (e *expectation) finish(sums *kernels.VariationalSums, beta float64, measure bool) *kernels.VariationalSums {
	if sums.Totals = e.totals(); measure {
		for _, n := range slices.Concat(e.counts...) {
			sums.WordTables += expectedTables(beta, n)
		}
	}
	return sums
}

func settleDoc(step kernels.MeanField, table [][]float64, index []uint32, values []float64) (a, m []float64) {
	topics := len(step.Priors.Doc)
	a, m = slices.Repeat([]float64{1}, topics), make([]float64, topics)
	for range step.Repeats {
		before := m
		m = make([]float64, topics)
		for i, w := range index {
			norm := plainDot(a, table[w])
			for k := range m {
				m[k] += values[i] * a[k] * table[w][k] / norm
			}
		}
		for k := range a {
			a[k] = geometricMean(m[k] + float64(step.Priors.Doc[k]))
		}
		if floats.Distance(m, before, 1) <= float64(step.Tolerance)*floats.Sum(values) {
			break
		}
	}
	return a, m
}

func (e *expectation) collapsed(priors kernels.Priors, measure bool) *kernels.VariationalSums {
	words, topics, totals := len(e.counts), len(e.counts[0]), e.totals()
	alpha, beta := num.Convert[float64](priors.Doc), float64(priors.Word)
	sums, fresh := &kernels.VariationalSums{DocTables: make([]float64, topics)}, zeroRows(words, topics)
	for doc := range e.docs.Rows() {
		index, values := e.docs.Row(doc)
		shares, m := e.shares[e.docs.Offsets[doc]:], make([]float64, topics)
		for i, c := range values {
			floats.AddScaled(m, float64(c), shares[i])
		}
		for i, w := range index {
			c, r, d, x := float64(values[i]), shares[i], make([]float64, topics), make([]float64, topics)
			for k := range r {
				d[k] = max(m[k]-r[k], 0) + alpha[k]
				x[k] = (max(e.counts[w][k]-r[k], 0) + beta) / (totals[k] + float64(words)*beta)
			}
			norm := plainDot(d, x)
			sums.LogLikelihood += c * math.Log(norm)
			for k, old := range r {
				r[k] = math.Round(d[k]*x[k]/norm*kernels.WholeShare) / kernels.WholeShare
				m[k] += c * (r[k] - old)
				fresh[w][k] += c * r[k]
			}
		}
		for k := range m {
			sums.DocTables[k] += expectedTables(alpha[k], max(m[k], 0))
		}
	}
	e.counts = fresh
	return e.finish(sums, beta, measure)
}
