package cpu

import (
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// A dense pass makes the fitted values one tile at a time, which stays in cache
// while it is divided into the matrix and multiplied back.
const (
	nmfTileRows = blockRows
	nmfTileCols = 192
)

// denseTiles is the columns' factor, packed for the tiles of each span of columns.
type denseTiles struct {
	nmfPass
	x          matrix
	rows, cols *factor
	across     []panels[float32]
}

func (p nmfPass) tiles() *denseTiles {
	t, b := &denseTiles{nmfPass: p, x: p.run.dense(kernels.ByRows), rows: p.own, cols: p.other}, p.run.backend
	if p.Side == kernels.ByColumns {
		t.rows, t.cols = p.other, p.own
	}
	t.across = make([]panels[float32], roundUp(t.x.cols, nmfTileCols)/nmfTileCols)
	parallel.For(b.threads, len(t.across), func(_, span int) { t.pack(span) })
	return t
}

func (t *denseTiles) span(span int) (lo, hi int) {
	return span * nmfTileCols, min((span+1)*nmfTileCols, t.x.cols)
}

func (t *denseTiles) pack(span int) {
	p := &t.across[span]
	p.pack(t.run.backend.isa, t.cols.view().sliceRows(t.span(span)).transposed())
	p.cols = p.paddedCols() // A tile has room for the padding.
}

// each fits the tile of rows [lo, hi) and a span, and visits its rows beside the matrix's.
func (t *denseTiles) each(tile []float32, lo, hi, span int, visit func(means, values []float32)) matrix {
	first, end := t.span(span)
	t.across[span].multiply(tile, nmfTileCols, t.rows.view().sliceRows(lo, hi), false)
	for r := lo; r < hi; r++ {
		visit(tile[(r-lo)*nmfTileCols:][:end-first], t.x.values[r*t.x.rowStep:][first:end])
	}
	return matrix{tile, hi - lo, end - first, nmfTileCols, 1}
}

type denseWorker struct {
	tile, sums []float32
	space      panels[float32]
}

func (w *denseWorker) reset(sums int) {
	w.tile, w.sums = resizeAligned(w.tile, nmfTileRows*nmfTileCols), resizeAligned(w.sums, sums)
	clear(w.sums)
}

func (p nmfPass) updateDense(rule kernels.Multiplicative, repeats int) (sums kernels.UpdateSums) {
	if p.Side == kernels.ByRows {
		return p.tiles().updateRows(rule, repeats)
	}
	for range repeats {
		sums = p.tiles().updateColumns(rule)
	}
	return sums
}

func (t *denseTiles) updateRows(rule kernels.Multiplicative, repeats int) kernels.UpdateSums {
	b, stride := t.run.backend, t.rows.stride
	workers, down := make([]denseWorker, b.threads), make([]*panels[float32], len(t.across))
	parallel.For(b.threads, len(down), func(_, span int) {
		lo, hi := t.span(span)
		down[span] = t.cols.asPanels(new(panels[float32]), 1, b.isa, lo, hi)
	})
	return b.eachRescaler(t.rows, t.rows.batch(), rule, roundUp(t.x.rows, nmfTileRows)/nmfTileRows, func(s *rescaler, worker, job int) {
		w, lo, hi := &workers[worker], job*nmfTileRows, min((job+1)*nmfTileRows, t.x.rows)
		for repeat := 1; repeat <= repeats; repeat++ {
			w.reset(nmfTileRows * stride)
			for span, p := range down {
				p.multiply(w.sums, stride, t.each(w.tile, lo, hi, span, t.Divide), true)
			}
			t.finish(s, lo, hi, w.sums, nil, repeat == repeats)
		}
	})
}

// updateColumns shares out bands of rows as well as spans, since a tall matrix has few of those.
func (t *denseTiles) updateColumns(rule kernels.Multiplicative) kernels.UpdateSums {
	const bandRows = 16 * nmfTileRows
	b, stride, spans := t.run.backend, t.rows.stride, len(t.across)
	workers, sums := make([]denseWorker, b.threads), make([]float32, spans*nmfTileCols*stride)
	parallel.Ordered(b.threads, roundUp(t.x.rows, bandRows)/bandRows*spans, func(worker, job int) {
		w, band := &workers[worker], job/spans
		w.reset(nmfTileCols * stride)
		for lo, end := band*bandRows, min((band+1)*bandRows, t.x.rows); lo < end; lo += nmfTileRows {
			hi := min(lo+nmfTileRows, end)
			ratios := t.each(w.tile, lo, hi, job%spans, t.Divide)
			t.rows.asPanels(&w.space, 1, b.isa, lo, hi).multiply(w.sums, stride, ratios.transposed(), true)
		}
	}, func(worker, job int) {
		t.Add(sums[job%spans*nmfTileCols*stride:][:nmfTileCols*stride], workers[worker].sums)
	})
	return b.eachRescaler(t.cols, t.cols.batch(), rule, spans, func(s *rescaler, _, span int) {
		lo, hi := t.span(span)
		t.finish(s, lo, hi, sums[lo*stride:], nil, true)
	})
}

func (p nmfPass) denseLoss() float64 {
	t, threads := p.tiles(), p.run.backend.threads
	workers, sums := make([]denseWorker, threads), make([]float64, roundUp(t.x.rows, nmfTileRows)/nmfTileRows)
	parallel.Ranges(threads, t.x.rows, nmfTileRows, func(worker, lo, hi int) {
		w, space, sum := &workers[worker], new(piece), 0.0
		w.reset(0)
		for span := range t.across {
			t.each(w.tile, lo, hi, span, func(means, values []float32) { sum += t.terms(values, means, space) })
		}
		sums[lo/nmfTileRows] = sum
	})
	return orderedSum(sums)
}
