package cpu

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/expect"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
)

// inOrder numbers the entries of a span, and those to prefetch past its end.
var inOrder = func() (numbers [expectSpan + prefetchEntries]uint32) {
	for i := range numbers {
		numbers[i] = uint32(i)
	}
	return numbers
}()

// needShares makes the shares, and their places by word, the first time.
func (r *variationalRun) needShares() error {
	if r.places != nil {
		return nil
	}
	what := fmt.Sprintf("the shares of %d entries in %d topics", r.Entries, r.Topics)
	if err := memory.Check(what, int64(r.Entries)*int64(2*r.stride+12)); err != nil {
		return err
	}
	r.shares, r.places = largeSlice[uint16](r.Entries*r.stride), make([]uint32, r.Entries+prefetchEntries)
	next := slices.Clone(r.transposed().Offsets)
	for i, w := range r.docs.Index {
		r.places[next[w]] = uint32(i)
		next[w]++
	}
	return nil
}

func (r *variationalRun) Shares() ([]uint16, error) {
	if err := r.needShares(); err != nil {
		return nil, err
	}
	shares := make([]uint16, 0, r.Entries*r.Topics)
	for row := range slices.Chunk(r.shares, r.stride) {
		shares = append(shares, row[:r.Topics]...)
	}
	return shares, nil
}

func (r *variationalRun) SetShares(shares []uint16) error {
	if err := cmp.Or(r.ValidateShares(shares), r.needShares()); err != nil {
		return err
	}
	for i := range r.Entries {
		copy(r.shares[i*r.stride:], shares[i*r.Topics:][:r.Topics])
	}
	return nil
}

func (r *variationalRun) Collapsed(priors kernels.Priors, measure bool) (*kernels.VariationalSums, error) {
	if err := cmp.Or(r.ValidatePriors(priors), r.needShares()); err != nil {
		return nil, err
	}
	alpha, scales := r.padded(priors.Doc), r.padded(r.CollapsedScales(r.totals, priors.Word))
	for _, e := range r.workers {
		r.loops.Put(e.space, expect.Alpha, alpha)
		r.loops.Put(e.space, expect.Scale, scales)
	}
	tables, likelihood := r.sumJobs(r.Docs, expectDocs, func(e *expecter, lo, hi int) {
		for d := lo; d < hi; d++ {
			r.collapseDoc(e, d, alpha, priors.Word)
		}
	})
	r.totals = r.sumWords(func(e *expecter, w int) {
		clear(e.sum)
		for lo, end := r.byWord.Offsets[w], r.byWord.Offsets[w+1]; lo < end; lo += expectSpan {
			r.addShares(e, r.shares, r.places[lo:], r.byWord.Values[lo:min(lo+expectSpan, end)])
		}
		copy(r.counts.row(w), e.sum)
		r.updates.Add(e.totals, e.sum)
	})
	return r.sums(likelihood, tables, priors.Word, measure), nil
}

// addShares adds Σ c·r to e.sum, over the rows of shares that index names.
func (r *variationalRun) addShares(e *expecter, shares []uint16, index []uint32, values []float32) {
	clear(e.part)
	r.loops.AddShares(e.part, shares, index, index[prefetchEntries:], values)
	r.loops.AddRows(e.sum, e.part, inOrder[:], inOrder[:], shareUnit)
}

var shareUnit = []float32{1.0 / kernels.WholeShare}

// collapseDoc renews a document's shares, and adds to the worker's sums.
func (r *variationalRun) collapseDoc(e *expecter, d int, alpha []float32, beta float32) {
	first, end, stride := r.docs.Offsets[d], r.docs.Offsets[d+1], int64(r.stride)
	copy(e.sum, alpha)
	for lo := first; lo < end; lo += expectSpan {
		r.addShares(e, r.shares[lo*stride:], inOrder[:], r.docs.Values[lo:min(lo+expectSpan, end)])
	}
	r.loops.Put(e.space, expect.DocCounts, e.sum)
	for lo := first; lo < end; lo += pieceEntries {
		some := entriesOf(r.docs, lo, min(lo+pieceEntries, end))
		r.loops.Collapse(e.space, r.counts.values, r.shares[lo*stride:], some.index, some.ahead, some.values, e.means[:], r.stride, beta)
		e.likelihood += r.logSum(e, some.values)
	}
	r.loops.Get(e.space, expect.DocCounts, e.counts)
	for k, a := range alpha {
		e.counts[k] = max(e.counts[k]-a, 0)
	}
	r.addDocTables(e, alpha)
}
