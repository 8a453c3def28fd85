package cpu

import (
	"math"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// A pass over a matrix of few columns takes a tile of rows at a time, with a row
// in each lane and the zeros filled in. No lane then goes to padding, whatever
// the number of components, and no sum crosses lanes.

// narrow depends on the columns alone, so that a row's result does not depend on the other rows.
func (p nmfPass) narrow() bool {
	const vectors = 4
	m := p.run.matrix
	return m.Len(kernels.ByColumns) <= vectors*floatTilings[p.run.backend.isa].lanes && (m.Dense != nil || !p.Observed)
}

// narrowJobRows is the number of rows in a job.
const narrowJobRows = 16 * maxPanel

// narrowTile is one worker's tile, which is as high as a panel is wide.
type narrowTile struct {
	transposer
	pass       nmfPass
	tiling     tiling[float32]
	rows, cols *factor
	// weights and sums are components × height, and values and means columns × height.
	weights, sums, values, means []float32
	// For the columns' sums.
	byColumn []float32
	space    panels[float32]
}

// narrowTiles holds each worker's tile, which is made when first needed.
type narrowTiles struct {
	nmfPass
	workers []*narrowTile
}

func (p nmfPass) narrowTiles() (_ narrowTiles, jobs int) {
	return narrowTiles{p, make([]*narrowTile, p.run.backend.threads)}, roundUp(p.run.matrix.Len(kernels.ByRows), narrowJobRows) / narrowJobRows
}

func (p nmfPass) newNarrowTile() *narrowTile {
	t := &narrowTile{pass: p, tiling: floatTilings[p.run.backend.isa], rows: p.own, cols: p.other}
	if p.Side == kernels.ByColumns {
		t.rows, t.cols = p.other, p.own
	}
	height := t.tiling.panelWidth()
	lines := func(n int) []float32 { return largeSlice[float32](n * height) }
	t.transposer = transposer{p.Routines, height, lines(t.rows.stride)}
	t.weights, t.sums, t.values, t.means = lines(t.rows.stride), lines(t.rows.stride), lines(t.cols.rows), lines(t.cols.rows)
	t.byColumn = largeSlice[float32](t.cols.rows * t.cols.stride)
	return t
}

// each loads and visits the tiles of a job.
func (n narrowTiles) each(worker, job int, visit func(t *narrowTile, lo, hi int)) {
	if n.workers[worker] == nil {
		n.workers[worker] = n.newNarrowTile()
	}
	t := n.workers[worker]
	for lo, end := job*narrowJobRows, min((job+1)*narrowJobRows, t.rows.rows); lo < end; lo += t.height {
		hi := min(lo+t.height, end)
		t.load(t.weights, t.rows, lo, hi)
		t.loadValues(lo, hi)
		visit(t, lo, hi)
	}
}

func (t *narrowTile) loadValues(lo, hi int) {
	m, tile, height := t.pass.run.matrix, t.values, t.height
	clear(tile)
	if m.Dense != nil {
		for r := lo; r < hi; r++ {
			for c, v := range m.Dense.Row(r) {
				tile[c*height+r-lo] = v
			}
		}
		return
	}
	index, values, at := m.Sparse.Index, m.Sparse.Values[:len(m.Sparse.Index)], m.Sparse.Offsets[lo]
	for lane, end := range m.Sparse.Offsets[lo+1 : hi+1] {
		for ; at < end; at++ {
			tile[int(index[at])*height+lane] = values[at]
		}
	}
}

// multiply sets out to a·tile.
func (t *narrowTile) multiply(out []float32, a matrix, tile []float32) {
	(&panels[float32]{t.tiling, a.cols, t.height, tile}).multiply(out, t.height, a, false)
}

// weigh leaves each entry's weight s in t.means.
func (t *narrowTile) weigh() {
	if t.multiply(t.means, t.cols.view(), t.weights); t.pass.Divergence == kernels.Tables {
		t.Rises(t.means, t.values)
	} else {
		t.Divide(t.means, t.values)
	}
}

func (p nmfPass) updateNarrow(rule kernels.Multiplicative, repeats int) (sums kernels.UpdateSums) {
	tiles, jobs := p.narrowTiles()
	if p.Side == kernels.ByRows {
		return tiles.updateRows(jobs, rule, repeats)
	}
	for range repeats {
		sums = tiles.updateColumns(jobs, rule)
	}
	return sums
}

func (n narrowTiles) updateRows(jobs int, rule kernels.Multiplicative, repeats int) kernels.UpdateSums {
	height := floatTilings[n.run.backend.isa].panelWidth()
	layout := batch{rows: height, rowStep: 1, step: height, size: height * n.own.cols}
	return n.run.backend.eachRescaler(n.own, layout, rule, jobs, func(s *rescaler, worker, job int) {
		n.each(worker, job, func(t *narrowTile, lo, hi int) {
			var unused []float32 // An infinite rate keeps the lanes past the last row at zero.
			for i := 0; hi-lo < height && i < layout.size; i++ {
				if unused = append(unused, 0); i%height >= hi-lo {
					unused[i] = float32(math.Inf(1))
				}
			}
			sum := func() {
				t.weigh()
				t.multiply(t.sums, t.cols.view().transposed(), t.means)
			}
			if n.into != nil {
				sum()
				t.store(t.sums, n.into[0], lo, hi)
				return
			}
			iterate(repeats, t.weights[:layout.size], t.edge, func(last bool) {
				sum()
				s.apply(t.weights[:layout.size], t.sums, unused, last)
			})
			t.store(t.weights, n.own, lo, hi)
		})
	})
}

func (n narrowTiles) updateColumns(jobs int, rule kernels.Multiplicative) kernels.UpdateSums {
	b, totals := n.run.backend, make([]float64, n.own.rows*n.own.stride)
	parallel.Ordered(b.threads, jobs, func(worker, job int) {
		n.each(worker, job, func(t *narrowTile, lo, hi int) {
			t.weigh()
			weights := matrix{t.means, t.cols.rows, hi - lo, t.height, 1}
			t.rows.asPanels(&t.space, 1, b.isa, lo, hi).multiply(t.byColumn, t.cols.stride, weights, lo > job*narrowJobRows)
		})
	}, func(worker, _ int) {
		for i, v := range n.workers[worker].byColumn {
			totals[i] += float64(v)
		}
	})
	sums := make([]float32, len(totals))
	for i, v := range totals {
		sums[i] = float32(v)
	}
	return b.eachRescaler(n.own, n.own.batch(), rule, 1, func(s *rescaler, _, _ int) { n.finish(s, 0, n.own.rows, sums, nil, true) })
}

func (p nmfPass) narrowLoss() float64 {
	tiles, jobs := p.narrowTiles()
	sums := make([]float64, jobs)
	parallel.For(p.run.backend.threads, jobs, func(worker, job int) {
		space, sum := new(piece), 0.0
		tiles.each(worker, job, func(t *narrowTile, _, _ int) {
			t.multiply(t.means, t.cols.view(), t.weights)
			for at := 0; at < len(t.values); at += pieceEntries {
				sum += p.terms(t.values[at:min(at+pieceEntries, len(t.values))], t.means[at:], space)
			}
		})
		sums[job] = sum
	})
	return orderedSum(sums)
}
