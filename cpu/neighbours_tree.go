package cpu

import (
	"math/bits"
	"slices"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// Rows of up to maxAloneCols columns are searched one query at a time, by direct
// differences. Wider ones are searched by up to blockRows queries together, with
// the product, since boxes then rule out less.
const maxAloneCols = 10

// treeSearch searches dense rows, each query starting in its own leaf.
type treeSearch struct {
	*neighbourRun
	tree  *kernels.RowTree
	trust float64
	// leaves holds the rows by slot. For the product they are less origin, and
	// squares has trust·|y|².
	leaves          panels[float32]
	origin, squares []float32
	workers         []treeWorker
}

type treeWorker struct {
	seekers [blockRows]seeker
	levels  []treeLevel
	// For the product: each seeker's −2(x − origin), some of those, and their scores.
	queries, gathered, scores []float32
}

// treeLevel is the state of a visit to one node.
type treeLevel struct {
	bounds [blockRows][fan]float32
	masks  [blockRows]uint64
	active [blockRows]uint8
}

func newTreeSearch(r *neighbourRun) *treeSearch {
	t := &treeSearch{neighbourRun: r, tree: kernels.NewRowTree(r.References, r.threads), trust: kernels.Trust(r.Cols()), workers: make([]treeWorker, r.threads)}
	if r.Cols() > maxAloneCols {
		var survey kernels.Survey
		survey.Locate(r.Points)
		t.origin = survey.Origin
	}
	return t
}

func (t *treeSearch) pack(changed []int) {
	cols, slots, width := t.Cols(), len(t.tree.Rows), fan
	t.leaves.shape(t.isa, matrix{rows: cols, cols: slots})
	if t.origin != nil {
		width, t.squares = t.leaves.panelWidth(), resizeAligned(t.squares, slots)
	}
	parallel.Ranges(t.threads, len(changed), 16, func(_, lo, hi int) {
		for _, leaf := range changed[lo:hi] {
			rows := t.tree.Rows[leaf*fan:][:fan]
			kernels.PackRows(t.leaves.words[leaf*fan*cols:], width, t.Points, rows, t.origin)
			for i, row := range rows {
				if row >= 0 && t.origin != nil {
					t.squares[leaf*fan+i] = float32(t.trust * t.exactDistance(t.Dense.Row(int(row)), t.origin))
				}
			}
		}
	})
}

func (t *treeSearch) search(s *kernels.NeighbourSearch, found *kernels.Neighbours) {
	t.pack(t.tree.Prepare(*s))
	routes, top := t.tree.Routes(s.Queries), len(t.tree.Levels)-1
	if t.tree.Leaves() <= fan {
		top = 0
	}
	size := min(blockRows, roundUp(len(routes)/(2*t.threads)+1, tileRows))
	parallel.Ranges(t.threads, len(routes), size, func(worker, lo, hi int) {
		w := &t.workers[worker]
		if len(w.levels) <= top {
			w.levels, w.scores = make([]treeLevel, top+1), resizeAligned(w.scores, blockRows*fan)
		}
		seekers := w.seekers[:hi-lo]
		for i, route := range routes[lo:hi] {
			seekers[i].start(t.neighbourRun, s, int(route.Query), found, t.trust)
			seekers[i].home = route.Home
		}
		if t.origin != nil {
			t.searchTogether(w, len(seekers), top)
		}
		for i := range seekers {
			q := &seekers[i]
			if t.origin == nil {
				t.scan(w, q, int(q.home))
				t.descend(w, q, top, 0)
			}
			q.finish()
			*q = seeker{}
		}
	})
}

// measure gives the query's distances from a node's boxes, and those that it cannot skip.
func (t *treeSearch) measure(q *seeker, bounds *[fan]float32, level, node int) uint64 {
	boxes, at := &t.tree.Levels[level], node*fan*len(q.x)
	t.boxDistances(bounds, boxes.Low[at:], boxes.High[at:], q.x)
	mask := t.sift(q, bounds, 0, &boxes.Marks, node*fan)
	if level == 0 && int(q.home)/fan == node {
		mask &^= 1 << (q.home % fan)
	}
	return mask
}

// outranks reports whether the query has better results than any copy of a
// box's sole row can be. Without it many equal rows would each meet all the rest.
func (t *treeSearch) outranks(q *seeker, sole int32) bool {
	cost := t.exact(q, sole)
	return (q.sizes == nil || cost == 0) && !precedes(cost, sole, q.costs[0], q.rows[0])
}

func (t *treeSearch) scan(w *treeWorker, q *seeker, leaf int) {
	t.blockDistances(w.scores, t.leaves.words[leaf*fan*len(q.x):], q.x)
	t.offer(q, (*[fan]float32)(w.scores), &t.tree.Marks, t.tree.Rows, leaf*fan)
}

// descend searches a node for one query. It takes the nearest boxes first while
// that may soon rule out the rest.
func (t *treeSearch) descend(w *treeWorker, q *seeker, level, node int) {
	const nearestFirst = 4
	boxes, bounds := &t.tree.Levels[level], &w.levels[level].bounds[0]
	for mask, visits := t.measure(q, bounds, level, node), 0; mask != 0; visits++ {
		next := bits.TrailingZeros64(mask)
		for rest := mask; rest != 0 && (level > 0 || visits < nearestFirst); rest &= rest - 1 {
			if i := bits.TrailingZeros64(rest); bounds[i] < bounds[next] {
				next = i
			}
		}
		mask &^= 1 << next
		box, slope := node*fan+next, q.slope
		switch sole := boxes.Sole[box]; {
		case sole >= 0 && t.outranks(q, sole):
		case level > 0:
			t.descend(w, q, level-1, box)
		default:
			t.scan(w, q, box)
		}
		if q.slope != slope {
			mask &= t.sift(q, bounds, 0, &boxes.Marks, node*fan)
		}
	}
}

// searchTogether searches for the worker's first n seekers.
func (t *treeSearch) searchTogether(w *treeWorker, n, top int) {
	cols, all := t.Cols(), make([]uint8, n)
	w.queries, w.gathered = resizeAligned(w.queries, n*cols), resizeAligned(w.gathered, n*cols)
	for i := range n {
		q, to := &w.seekers[i], w.queries[i*cols:][:cols]
		for j, v := range q.x {
			to[j] = -2 * (v - t.origin[j])
		}
		all[i], q.offset = uint8(i), float32(t.trust*t.exactDistance(q.x, t.origin))
	}
	for rest := all; len(rest) > 0; {
		home := w.seekers[rest[0]].home
		end := slices.IndexFunc(rest, func(i uint8) bool { return w.seekers[i].home != home })
		if end < 0 {
			end = len(rest)
		}
		t.scanTogether(w, rest[:end], int(home))
		rest = rest[end:]
	}
	t.descendTogether(w, all, top, 0)
}

func (t *treeSearch) descendTogether(w *treeWorker, active []uint8, level, node int) {
	boxes, state, wanted := &t.tree.Levels[level], &w.levels[level], uint64(0)
	for _, i := range active {
		state.masks[i] = t.measure(&w.seekers[i], &state.bounds[i], level, node)
		wanted |= state.masks[i]
	}
	// Boxes whose numbers differ only in low bits are near each other.
	start := int(w.seekers[active[len(active)/2]].home) >> (level * bits.Len(fan-1)) % fan
	for step := range fan {
		next := step ^ start
		if wanted>>next&1 == 0 {
			continue
		}
		box, left := node*fan+next, state.active[:0]
		share, sole := boxes.Shares[box], boxes.Sole[box]
		for _, i := range active {
			q := &w.seekers[i]
			if state.masks[i]>>next&1 != 0 && state.bounds[i][next] <= q.base+q.slope*share && (sole < 0 || !t.outranks(q, sole)) {
				left = append(left, i)
			}
		}
		switch {
		case len(left) == 0:
		case level > 0:
			t.descendTogether(w, left, level-1, box)
		default:
			t.scanTogether(w, left, box)
		}
	}
}

// scanTogether offers a leaf to the listed seekers, which ascend.
func (t *treeSearch) scanTogether(w *treeWorker, active []uint8, leaf int) {
	cols, first := t.Cols(), int(active[0])
	span := int(active[len(active)-1]) + 1 - first
	queries, gather := rowMajor(w.queries[first*cols:], span, cols), 8*len(active) < 7*span
	if gather {
		for at, i := range active {
			copy(w.gathered[at*cols:], w.queries[int(i)*cols:][:cols])
		}
		queries = rowMajor(w.gathered, len(active), cols)
	}
	for j := 0; j < fan; j += t.leaves.panelWidth() {
		t.leaves.multiplyPanel(w.scores[j:], fan, queries, leaf*fan+j, t.squares[leaf*fan+j:], 0)
	}
	for at, i := range active {
		if !gather {
			at = int(i) - first
		}
		t.offer(&w.seekers[i], (*[fan]float32)(w.scores[at*fan:]), &t.tree.Marks, t.tree.Rows, leaf*fan)
	}
}
