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
	return entries{x.Index[lo:hi], x.Index[min(lo+prefetchEntries, int64(len(x.Index))-(hi-lo)):], x.Values[lo:hi]}
}

// gatherer is one worker's space for the sums of a row.
type gatherer struct {
	nmfPass
	piece
	sum, below, part []float32
	// panels is the other factor, as addRows takes it.
	panels *panels[float32]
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
	n, space := p.own.stride, largeSlice[float32](3*p.own.stride)
	return &gatherer{nmfPass: p, sum: space[:n], below: space[n : 2*n], part: space[2*n:], panels: other}
}

func (p nmfPass) updateSparse(rule kernels.Multiplicative, repeats int) kernels.UpdateSums {
	b, x, jobs := p.run.backend, p.run.sparse(p.Side), p.run.jobs(p.Side)
	fused, other := p.Ratios(p.own.stride), (*panels[float32])(nil)
	if p.Divergence != kernels.KL || p.Observed || fused == nil {
		fused, other = nil, p.other.asPanels(&p.run.packed, b.threads, b.isa, 0, p.other.rows)
	}
	workers := make([]*gatherer, b.threads)
	return b.eachRescaler(p.own, rule, len(jobs)-1, func(s *rescaler, worker, job int) {
		if workers[worker] == nil {
			workers[worker] = p.newGatherer(other)
		}
		g := workers[worker]
		for r := jobs[job]; r < jobs[job+1]; r++ {
			own, lo, hi := p.own.row(r), x.Offsets[r], x.Offsets[r+1]
			for repeat := 1; repeat <= repeats; repeat++ {
				var below []float32
				if fused != nil {
					g.gatherFused(fused, own, x, lo, hi)
				} else {
					below = g.gather(own, x, lo, hi)
				}
				g.finish(s, r, g.sum, below, repeat == repeats)
			}
		}
	})
}

// gatherFused finds a row's KL sums S, in g.sum.
func (g *gatherer) gatherFused(fused update.RatioFunc, own []float32, x *data.Sparse, lo, end int64) {
	const span = 16 * pieceEntries // Longer sums would lose small terms to rounding.
	e := entriesOf(x, lo, min(lo+span, end))
	fused(g.sum, own, g.other.values, e.index, e.ahead, e.values)
	for lo += span; lo < end; lo += span {
		e = entriesOf(x, lo, min(lo+span, end))
		fused(g.part, own, g.other.values, e.index, e.ahead, e.values)
		g.Add(g.sum, g.part)
	}
}

// gather finds a row's sums S, in g.sum, and D, a piece at a time: first the
// means, then the weights, then the weighted rows.
func (g *gatherer) gather(own []float32, x *data.Sparse, lo, end int64) (below []float32) {
	if clear(g.sum); g.Observed {
		below = g.below
		clear(below)
	}
	for ; lo < end; lo += pieceEntries {
		e := entriesOf(x, lo, min(lo+pieceEntries, end))
		means := g.means[:len(e.values)]
		g.Dots(means, own, g.other.values, e.index, e.ahead)
		switch g.Divergence {
		case kernels.Frobenius:
			g.addRows(g.sum, e.index, e.values)
			g.addRows(below, e.index, means)
		case kernels.Tables:
			g.Rises(g.wholeVectors(e.values))
			g.addRows(g.sum, e.index, means)
		case kernels.KL:
			g.Divide(means, e.values)
			if g.addRows(g.sum, e.index, means); g.Observed {
				g.addRows(below, e.index, pieceOfOnes[:len(means)])
			}
		}
	}
	return below
}

var pieceOfOnes = slices.Repeat([]float32{1}, pieceEntries)

// addRows adds the other factor's rows, each times its weight, to sum.
func (g *gatherer) addRows(sum []float32, index []uint32, weights []float32) {
	p := g.panels
	for first := 0; first < p.cols; first += p.panelWidth() {
		panel, width := p.panel(first)
		kmeansISAs[g.run.backend.isa].sparseDots[width/p.lanes-1](g.part[first:], index, weights, panel)
	}
	g.Add(sum, g.part)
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
