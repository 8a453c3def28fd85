package cpu

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/cpu/internal/update"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// prefetchEntries is how far ahead of its use a factor's row is asked for.
const prefetchEntries = 8

// entries are some of one row's, with the indexes to prefetch beside them.
type entries struct {
	index, ahead []uint32
	values       []float32
}

func entriesOf(x *data.Sparse, lo, hi int64) entries {
	return entries{x.Index[lo:hi], aheadOf(x, lo, hi), x.Values[lo:hi]}
}

func aheadOf(x *data.Sparse, lo, hi int64) []uint32 {
	return x.Index[min(lo+prefetchEntries, int64(len(x.Index))-(hi-lo)):]
}

// gatherer is one worker's space for the sums of a batch of rows.
type gatherer struct {
	nmfPass
	piece
	sums, below, before, part []float32
	// panels is the other factor, as addRows takes it.
	panels *panels[float32]
	sparse *kmeansRoutines
}

// pieceEntries is the most entries whose gathered rows are kept in cache between two loops.
const pieceEntries = 256

// piece is space for the means of some entries, and for a copy of their values.
type piece struct{ means, values [pieceEntries]float32 }

// wholeVectors returns the means and the values, with zeros up to the end of a vector.
func (p *piece) wholeVectors(values []float32) (_, _ []float32) {
	n := roundUp(len(values), maxLanes)
	clear(p.values[copy(p.values[:], values):n])
	clear(p.means[len(values):n])
	return p.means[:n], p.values[:n]
}

func (p nmfPass) newGatherer(other *panels[float32]) *gatherer {
	n := p.own.batch().size
	g := &gatherer{nmfPass: p, sums: largeSlice[float32](n), before: make([]float32, n), part: largeSlice[float32](p.own.stride), panels: other, sparse: kmeansISAs[p.run.backend.isa]}
	if p.Observed {
		g.below = largeSlice[float32](n)
	}
	return g
}

func (p nmfPass) updateSparse(rule kernels.Multiplicative, repeats int) kernels.UpdateSums {
	b, x, jobs := p.run.backend, p.run.sparse(p.Side), p.run.jobs(p.Side)
	fused, other := p.Ratios(p.own.stride), (*panels[float32])(nil)
	if p.Divergence != kernels.KL || p.Observed || fused == nil {
		fused, other = nil, p.other.asPanels(&p.run.packed, b.threads, b.isa, 0, p.other.rows)
	}
	workers, layout := make([]*gatherer, b.threads), p.own.batch()
	return b.eachRescaler(p.own, layout, rule, len(jobs)-1, func(s *rescaler, worker, job int) {
		if workers[worker] == nil {
			workers[worker] = p.newGatherer(other)
		}
		g := workers[worker]
		for lo, hi := jobs[job], jobs[job]+1; lo < jobs[job+1]; lo, hi = hi, hi+1 {
			// Short rows go together, as long as they fit in one piece.
			for hi < min(lo+layout.rows, jobs[job+1]) && x.Offsets[hi+1]-x.Offsets[lo] <= pieceEntries {
				hi++
			}
			iterate(repeats, p.own.span(lo, hi), g.before, func(last bool) {
				if fused != nil {
					g.gatherFused(fused, x, lo, hi)
				} else {
					g.gather(x, lo, hi)
				}
				g.finish(s, lo, hi, g.sums, g.below, last)
			})
		}
	})
}

// gatherFused finds the KL sums S of rows [lo, hi), in g.sums.
func (g *gatherer) gatherFused(fused update.RatioFunc, x *data.Sparse, lo, hi int) {
	const span = 16 * pieceEntries // Longer sums would lose small terms to rounding.
	for r := lo; r < hi; r++ {
		own, first, end := g.own.row(r), x.Offsets[r], x.Offsets[r+1]
		sum, last := g.sums[(r-lo)*len(own):][:len(own)], min(first+span, end)
		fused(sum, own, g.other.values, x.Index[first:last], aheadOf(x, first, last), x.Values[first:last])
		for first += span; first < end; first += span {
			e := entriesOf(x, first, min(first+span, end))
			fused(g.part, own, g.other.values, e.index, e.ahead, e.values)
			g.Add(sum, g.part)
		}
	}
}

// gather finds the sums S and D of rows [lo, hi), in g.sums and g.below, a piece
// at a time: first the means, then the weights, then the weighted rows.
func (g *gatherer) gather(x *data.Sparse, lo, hi int) {
	for first, more := x.Offsets[lo], false; !more || first < x.Offsets[hi]; first, more = first+pieceEntries, true {
		end := min(first+pieceEntries, x.Offsets[hi])
		values, means := x.Values[first:end], g.means[:end-first]
		addRows := func(sums, weights []float32) {
			for r := lo; r < hi; r++ {
				from, to := max(x.Offsets[r], first), min(x.Offsets[r+1], end)
				g.sumRows(sums[(r-lo)*len(g.part):][:len(g.part)], x.Index[from:to], weights[from-first:to-first], more)
			}
		}
		for r := lo; r < hi; r++ {
			from, to := max(x.Offsets[r], first), min(x.Offsets[r+1], end)
			g.Dots(means[from-first:to-first], g.own.row(r), g.other.values, x.Index[from:to], aheadOf(x, from, to))
		}
		switch g.Divergence {
		case kernels.Frobenius:
			addRows(g.sums, values)
			addRows(g.below, means)
		case kernels.Tables:
			g.Rises(g.wholeVectors(values))
			addRows(g.sums, means)
		case kernels.KL:
			g.Divide(means, values)
			if addRows(g.sums, means); g.Observed {
				addRows(g.below, pieceOfOnes)
			}
		}
	}
}

var pieceOfOnes = slices.Repeat([]float32{1}, pieceEntries)

// sumRows sets sum to that of the other factor's rows, each times its weight, or adds that to it.
func (g *gatherer) sumRows(sum []float32, index []uint32, weights []float32, add bool) {
	p, out := g.panels, sum
	if add {
		out = g.part
	}
	for first := 0; first < p.cols; first += p.panelWidth() {
		panel, width := p.panel(first)
		g.sparse.sparseDots[width/p.lanes-1](out[first:], index, weights, panel)
	}
	if add {
		g.Add(sum, g.part)
	}
}

func (p nmfPass) sparseLoss() float64 {
	x, jobs := p.run.sparse(p.Side), p.run.jobs(p.Side)
	sums := make([]float64, len(jobs)-1)
	parallel.For(p.run.backend.threads, len(sums), func(_, job int) {
		space, sum := new(piece), 0.0
		for r := jobs[job]; r < jobs[job+1]; r++ {
			for lo, end := x.Offsets[r], x.Offsets[r+1]; lo < end; lo += pieceEntries {
				e := entriesOf(x, lo, min(lo+pieceEntries, end))
				p.Dots(space.means[:len(e.values)], p.own.row(r), p.other.values, e.index, e.ahead)
				sum += p.terms(e.values, space.means[:], space)
			}
		}
		sums[job] = sum
	})
	return orderedSum(sums)
}

// orderedSum adds in an order that does not depend on the slice's address.
func orderedSum(values []float64) float64 { return floats.SumCompensated(values) }
