//go:build gpu

package gpu

import (
	"slices"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// denseNeighbours holds the leaves of a tree that the host builds, and its two lowest levels.
type denseNeighbours struct {
	*neighbourRun
	tree   *kernels.RowTree
	leaves shipped[float32]
	levels [2]struct {
		low, high shipped[float32]
		marks     shippedMarks
	}
	levelArgs []any
	// ordered holds the rows in their own order, for Distances. It is empty when stale.
	ordered, queries shipped[float32]
	homes            shipped[int32]
}

// packRows returns the listed rows of x in panels of columns × width.
func packRows(x kernels.Points, rows []int32, width int) []float32 {
	panels := make([]float32, ceilDiv(len(rows), width)*width*x.Cols())
	parallel.Ranges(0, len(rows), 16*kernels.Fan, func(_, lo, hi int) {
		kernels.PackRows(panels[lo*x.Cols():], width, x, rows[lo:hi], nil)
	})
	return panels
}

func (d *denseNeighbours) replaced() { d.ordered.held = buffer[float32]{} }

func (d *denseNeighbours) prepare(s kernels.NeighbourSearch) ([]any, []kernels.Route) {
	st, tree := &d.shipping, d.tree
	changed := tree.Prepare(s)
	leaves := sizeShipped(st, &d.leaves, len(tree.Rows)*d.Cols())
	for rest := changed; len(rest) > 0 && d.err == nil; {
		n := 1 // Consecutive leaves go in one copy.
		for n < len(rest) && rest[n] == rest[0]+n && n*kernels.Fan*d.Cols() < neighbourValues {
			n++
		}
		lo, hi := rest[0]*kernels.Fan, (rest[0]+n)*kernels.Fan
		d.err = leaves.slice(int64(lo*d.Cols()), int64(hi*d.Cols())).upload(packRows(d.Points, tree.Rows[lo:hi], kernels.Fan))
		rest = rest[n:]
	}
	d.levelArgs = nil
	for i := range d.levels {
		to, from := &d.levels[i], tree.Levels[i]
		if len(changed) > 0 {
			ship(st, &to.low, from.Low)
			ship(st, &to.high, from.High)
		}
		d.levelArgs = slices.Concat(d.levelArgs, []any{to.low.held, to.high.held}, to.marks.ship(st, from.Marks))
	}
	return append([]any{ship(st, &d.rows, tree.Rows)}, d.marks.ship(st, tree.Marks)...), tree.Routes(s.Queries)
}

func (d *denseNeighbours) search(x kernels.Points, rows []int32, routes []kernels.Route, common []any) {
	st, homes := &d.shipping, make([]int32, len(routes))
	for i, route := range routes {
		homes[i] = route.Home
	}
	d.launchWarps("neighbours_dense", ceilDiv(len(rows), neighbourTogether), slices.Concat(common, []any{
		ship(st, &d.queries, packRows(x, rows, neighbourTogether)), ship(st, &d.homes, homes),
		d.leaves.held, d.Cols(), len(d.tree.Levels[1].Sole) / kernels.Fan,
	}, d.levelArgs)...)
}

func (d *denseNeighbours) block(out buffer[float32], x kernels.Points, rows []int32, lo, hi int) {
	if d.ordered.held.length == 0 {
		ship(&d.shipping, &d.ordered, packRows(d.Points, kernels.AllRows(d.Rows()).Own, kernels.Fan))
	}
	across := ceilDiv(hi, kernels.Fan) - lo/kernels.Fan
	d.launchWarps("neighbours_block", across*ceilDiv(len(rows), neighbourTogether),
		ship(&d.shipping, &d.queries, packRows(x, rows, neighbourTogether)), len(rows), d.ordered.held, d.Cols(), lo, hi, out)
}

// sparseNeighbours holds the rows both by row and by column, and renews both after any change.
type sparseNeighbours struct {
	*neighbourRun
	postings         kernels.Postings
	byRow, byColumn  shippedSparse
	squares, scores  shipped[float32]
	postingArgs      []any
	queries, blockOf shippedSparse
	blockSquares     shipped[float32]
}

func (*sparseNeighbours) replaced() {}

func (p *sparseNeighbours) prepare(s kernels.NeighbourSearch) ([]any, []kernels.Route) {
	st, postings := &p.shipping, &p.postings
	if postings.Prepare(p.References, s) {
		ship(st, &p.rows, postings.Rows)
		p.postingArgs = slices.Concat(p.byRow.ship(st, p.Sparse), p.byColumn.ship(st, postings.Columns),
			[]any{ship(st, &p.squares, postings.Squares), len(postings.Rows), postings.Trust})
	}
	routes := make([]kernels.Route, s.Count())
	for i := range routes {
		routes[i].Query = int32(i)
	}
	return append([]any{p.rows.held}, p.marks.ship(st, postings.Marks)...), routes
}

func (p *sparseNeighbours) search(x kernels.Points, rows []int32, _ []kernels.Route, common []any) {
	const scoreValues = 4 * neighbourValues // of all the warps together
	slots := len(p.postings.Rows)
	warps := ceilDiv(min(len(rows), max(scoreValues/slots, 1)), neighbourWarps) * neighbourWarps
	p.launchWarps("neighbours_sparse", warps, slices.Concat(common, p.queries.ship(&p.shipping, kernels.SelectRows(x.Sparse, rows)),
		p.postingArgs, []any{sizeShipped(&p.shipping, &p.scores, warps*slots)})...)
}

func (p *sparseNeighbours) block(out buffer[float32], x kernels.Points, rows []int32, lo, hi int) {
	st := &p.shipping
	columns, squares := p.ByColumn(lo, hi)
	p.launchWarps("neighbours_sparse_block", len(rows), slices.Concat(p.queries.ship(st, kernels.SelectRows(x.Sparse, rows)), []any{len(rows)},
		p.blockOf.ship(st, columns), []any{ship(st, &p.blockSquares, squares), hi - lo, out})...)
}
