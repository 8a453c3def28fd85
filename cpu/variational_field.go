package cpu

import (
	"cmp"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

func (r *variationalRun) MeanField(step kernels.MeanField) (*kernels.VariationalSums, error) {
	if err := step.Validate(r.VariationalShape); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.reserve(&r.table, r.Words, "words"), r.reserve(&r.weights, r.Docs, "documents")); err != nil {
		return nil, err
	}
	beta, byWord := step.Priors.Word, r.transposed()
	alpha, scales := r.padded(step.Priors.Doc), r.padded(r.MeanFieldScales(r.totals, beta))
	parallel.Ranges(r.backend.threads, r.Words, expectWords, func(_, lo, hi int) {
		for w := lo; w < hi; w++ {
			if byWord.Offsets[w] < byWord.Offsets[w+1] {
				r.loops.Table(r.table[w*r.stride:][:r.stride], r.counts.row(w), scales, beta)
			}
		}
	})
	tables, likelihood := r.sumJobs(r.Docs, expectDocs, func(e *expecter, lo, hi int) {
		for d := lo; d < hi; d++ {
			r.fitDoc(e, d, &step, alpha)
		}
	})
	if step.Rate > 0 {
		r.totals = r.sumWords(func(e *expecter, w int) {
			own, base := e.zeros, e.zeros
			if r.base != nil {
				base = r.base.row(w)
			}
			if byWord.Offsets[w] < byWord.Offsets[w+1] {
				own = r.table[w*r.stride:][:r.stride]
			}
			r.ratios(e, own, r.weights, byWord, w)
			r.loops.Blend(r.counts.row(w), base, own, e.sum, e.totals, step.Rate, step.Weight)
		})
	}
	return r.sums(likelihood, tables, beta, step.Measure), nil
}

// fitDoc leaves a document's a in r.weights, and adds to the worker's sums.
func (r *variationalRun) fitDoc(e *expecter, d int, step *kernels.MeanField, alpha []float32) {
	own, length := r.weights[d*r.stride:][:r.stride], 0.0
	_, values := r.docs.Row(d)
	for _, c := range values {
		length += float64(c)
	}
	for k := range own {
		own[k], e.counts[k] = 1, 0
	}
	for range step.Repeats {
		r.ratios(e, own, r.table, r.docs, d)
		if r.loops.Settle(e.counts, own, e.sum, alpha) <= step.Tolerance*float32(length) {
			break
		}
	}
	if step.DocCounts != nil {
		copy(step.DocCounts[d*r.Topics:], e.counts[:r.Topics])
	}
	r.addDocTables(e, alpha)
	for lo, end := r.docs.Offsets[d], r.docs.Offsets[d+1]; lo < end; lo += pieceEntries {
		some := entriesOf(r.docs, lo, min(lo+pieceEntries, end))
		r.updates.Dots(e.means[:len(some.values)], own, r.table, some.index, some.ahead)
		e.likelihood += r.logSum(e, some.values)
	}
	e.likelihood -= length * math.Log(kernels.TableScale)
}

// ratios sets e.sum to Σ c·b/(own·b), over a row of x whose entries name the rows b of other.
func (r *variationalRun) ratios(e *expecter, own, other []float32, x *data.Sparse, row int) {
	fused, span := r.updates.Ratios(r.stride), int64(expectSpan)
	if fused == nil {
		span = pieceEntries
	}
	clear(e.sum)
	for lo, end := x.Offsets[row], x.Offsets[row+1]; lo < end; lo += span {
		some := entriesOf(x, lo, min(lo+span, end))
		if fused != nil {
			fused(e.part, own, other, some.index, some.ahead, some.values)
		} else {
			means := e.means[:len(some.values)]
			r.updates.Dots(means, own, other, some.index, some.ahead)
			r.updates.Divide(means, some.values)
			clear(e.part)
			r.loops.AddRows(e.part, other, some.index, some.index, means)
		}
		r.updates.Add(e.sum, e.part)
	}
}
