package kernels

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
)

// Fan is the number of rows in a leaf of a RowTree, and of boxes in a node.
const Fan = 64

// The groups that belong to no row.
const (
	mixedGroup = -1
	newGroup   = -2
)

// Marks describe rows, or boxes of rows, to one search. With t the greatest
// cost of interest, a query of share s can skip an entry that is of its own
// group, or whose squared distance is over t·(s + Shares[i]).
type Marks struct {
	// Shares is 1/(2·size), the greatest in a box, or NaN where there is no live row.
	Shares []float32
	// Groups is a row's group, or its number if the search has none. A box of
	// several groups matches no query.
	Groups []int32
}

// Mark returns the share and the group of query i.
func (s NeighbourSearch) Mark(i int) (share float32, group int32) {
	if s.AreNew() {
		return 0.5, newGroup
	}
	return s.markRow(s.Own[i])
}

func (s NeighbourSearch) markRow(row int32) (share float32, group int32) {
	share, group = 0.5, row
	if s.Sizes != nil {
		share /= s.Sizes[row]
	}
	if s.Groups != nil {
		group = s.Groups[row]
	}
	return share, group
}

// Size returns the size of query i.
func (s NeighbourSearch) Size(i int) float32 {
	if s.Sizes == nil || s.AreNew() {
		return 1
	}
	return s.Sizes[s.Own[i]]
}

// Limit returns the greatest cost of interest to query i.
func (s NeighbourSearch) Limit(i int) float64 {
	if s.Within == nil {
		return math.Inf(1)
	}
	return s.Within[i]
}

func (m *Marks) resize(n int) {
	m.Shares, m.Groups = num.Resize(m.Shares, n), num.Resize(m.Groups, n)
}

// describe marks the listed rows, of which −1 is none.
func (m *Marks) describe(s NeighbourSearch, rows []int32) {
	m.resize(len(rows))
	for i, row := range rows {
		if m.Shares[i], m.Groups[i] = float32(math.NaN()), mixedGroup; row >= 0 {
			m.Shares[i], m.Groups[i] = s.markRow(row)
		}
	}
}

// summarize marks n boxes, each of Fan entries below.
func (m *Marks) summarize(below Marks, n int) {
	m.resize(n)
	for i := range n {
		share, group := float32(math.NaN()), int32(mixedGroup)
		for j := i * Fan; j < min((i+1)*Fan, len(below.Shares)); j++ {
			switch s := below.Shares[j]; {
			case math.IsNaN(float64(s)):
			case math.IsNaN(float64(share)):
				share, group = s, below.Groups[j]
			case below.Groups[j] != group:
				group = mixedGroup
				fallthrough
			default:
				share = max(share, s)
			}
		}
		m.Shares[i], m.Groups[i] = share, group
	}
}

// Boxes are one level of a RowTree: whole nodes of Fan bounding boxes.
type Boxes struct {
	Marks
	// Low and High are nodes × columns × Fan.
	Low, High []float32
	// Sole is the lowest row of a box that is one point, and otherwise −1.
	Sole []int32
}

// RowTree orders the dense rows of a neighbours run as a k-d tree does, so that
// a search can rule out many at once by their bounding box. It guides a
// backend's speed, not its results.
type RowTree struct {
	// Rows has the row in each slot of each leaf, or −1, and Marks describes them.
	Rows []int32
	Marks
	// Levels[0] has a box for each leaf, and each later level one for each node of
	// the level before. There are at least two, and the last is one node.
	Levels []Boxes

	references *References
	threads    int
	slots      []int32 // of each row
	cuts       []cut   // before each leaf
	placed     int     // rows, when it was built
	plain      bool    // the marks are current for a search with no groups or sizes
}

type cut struct {
	column int
	value  float32
}

// NewRowTree returns a tree that is empty until its first Prepare.
func NewRowTree(references *References, threads int) *RowTree {
	return &RowTree{references: references, threads: threads}
}

// Leaves returns the number of leaves.
func (t *RowTree) Leaves() int { return len(t.Rows) / Fan }

// Prepare brings the tree up to date for a search. It returns the leaves whose
// rows have changed, in order, which are all of them if it has been rebuilt.
func (t *RowTree) Prepare(s NeighbourSearch) (changed []int) {
	r := t.references
	if t.Rows == nil || 10*r.Live < 7*t.placed || 2*len(r.changed) > t.placed {
		t.build()
		for leaf := range t.Leaves() {
			changed = append(changed, leaf)
		}
	} else {
		for _, row := range r.changed {
			if slot := int(t.slots[row]); slot >= 0 {
				if changed = append(changed, slot/Fan); r.Retired[row] {
					t.Rows[slot], t.slots[row] = -1, -1
				}
			}
		}
		slices.Sort(changed)
		changed = slices.Compact(changed)
	}
	r.changed = r.changed[:0]
	t.enclose(slices.Clone(changed))
	plain := s.Groups == nil && s.Sizes == nil
	if len(changed) > 0 || !plain || !t.plain {
		t.describe(s, t.Rows)
		below := t.Marks
		for i := range t.Levels {
			t.Levels[i].summarize(below, len(t.Levels[i].Sole))
			below = t.Levels[i].Marks
		}
	}
	t.plain = plain
	return changed
}

func wholeFans(n int) int { return max((n+Fan-1)/Fan, 1) * Fan }

// liveRows lists the rows that are not retired, and then −1 up to a whole leaf.
func (r *References) liveRows() []int32 {
	rows := slices.Repeat([]int32{-1}, wholeFans(r.Live))[:0]
	for row, retired := range r.Retired {
		if !retired {
			rows = append(rows, int32(row))
		}
	}
	return rows[:wholeFans(r.Live)]
}

func (t *RowTree) build() {
	r := t.references
	t.Rows, t.placed, t.Levels = r.liveRows(), r.Live, nil
	t.cuts = make([]cut, t.Leaves())
	keys := make([]uint64, r.Live)
	for span := 1 << bits.Len(uint(t.Leaves()-1)); span > 1; span /= 2 {
		parallel.For(t.threads, (t.Leaves()+span-1)/span, func(_, part int) {
			if lo, hi := part*span*Fan, min((part+1)*span*Fan, r.Live); hi-lo > span/2*Fan {
				t.cuts[part*span+span/2] = t.divide(t.Rows[lo:hi], keys[lo:hi], span/2*Fan)
			}
		})
	}
	t.slots = slices.Repeat([]int32{-1}, r.Rows())
	for slot, row := range t.Rows[:r.Live] {
		t.slots[row] = int32(slot)
	}
	for n := t.Leaves(); n > 1 || len(t.Levels) < 2; n = wholeFans(n) / Fan {
		size := wholeFans(n)
		t.Levels = append(t.Levels, Boxes{
			Low:  slices.Repeat([]float32{math.MaxFloat32}, size*r.Cols()),
			High: slices.Repeat([]float32{-math.MaxFloat32}, size*r.Cols()),
			Sole: slices.Repeat([]int32{-1}, size),
		})
	}
}

// divide puts first the left rows that are lowest in the column that varies most.
func (t *RowTree) divide(rows []int32, keys []uint64, left int) cut {
	const sample = 32
	x := t.references.Dense
	sums, squares, origin := make([]float32, x.Cols), make([]float32, x.Cols), x.Row(int(rows[0]))
	for i := range sample {
		for j, v := range x.Row(int(rows[(2*i+1)*len(rows)/(2*sample)])) {
			d := v - origin[j]
			sums[j], squares[j] = sums[j]+d, squares[j]+d*d
		}
	}
	for j, sum := range sums {
		squares[j] -= sum * (sum / sample)
	}
	column := slices.Index(squares, slices.Max(squares))
	for i, row := range rows { // The bits of a key order by value, and then by row.
		b := math.Float32bits(x.Values[int(row)*x.Cols+column])
		keys[i] = uint64(b^(uint32(int32(b)>>31)|1<<31))<<32 | uint64(row)
	}
	selectKey(keys, left)
	for i, key := range keys {
		rows[i] = int32(uint32(key))
	}
	return cut{column, x.Row(int(rows[left]))[column]}
}

// selectKey moves the n least of some distinct keys to the front, and the next to keys[n].
func selectKey(keys []uint64, n int) {
	for state := uint64(len(keys)); len(keys) > 1; {
		state = state*6364136223846793005 + 1442695040888963407
		at, last := int(state>>33)%len(keys), len(keys)-1
		pivot, below := keys[at], 0
		keys[at] = keys[last]
		for i, key := range keys[:last] { // without a branch to mispredict
			keys[i], keys[below] = keys[below], key
			_, less := bits.Sub64(key, pivot, 0)
			below += int(less)
		}
		keys[last], keys[below] = keys[below], pivot
		switch {
		case n < below:
			keys = keys[:below]
		case n > below:
			keys, n = keys[below+1:], n-below-1
		default:
			return
		}
	}
}

// enclose renews the boxes of some leaves, and those above them.
func (t *RowTree) enclose(boxes []int) {
	cols := t.references.Cols()
	for level, to := range t.Levels {
		parallel.Ranges(t.threads, len(boxes), 16, func(_, lo, hi int) {
			low, high := make([]float32, cols), make([]float32, cols)
			for _, box := range boxes[lo:hi] {
				sole := t.measure(level, box, low, high)
				for j := range cols {
					at := (box/Fan*cols+j)*Fan + box%Fan
					to.Low[at], to.High[at] = low[j], high[j]
				}
				if to.Sole[box] = -1; slices.Equal(low, high) {
					to.Sole[box] = sole
				}
			}
		})
		for i := range boxes {
			boxes[i] /= Fan
		}
		boxes = slices.Compact(boxes)
	}
}

// measure gives the corners of a box, and the lowest of the rows that its entries name.
func (t *RowTree) measure(level, box int, low, high []float32) int32 {
	rows := t.Rows
	if level > 0 {
		below := t.Levels[level-1]
		for j := range low {
			at := (box*len(low) + j) * Fan
			low[j], high[j] = slices.Min(below.Low[at:at+Fan]), slices.Max(below.High[at:at+Fan])
		}
		rows = below.Sole
	} else {
		for j := range low {
			low[j], high[j] = math.MaxFloat32, -math.MaxFloat32
		}
		live := make([]int32, 0, Fan)
		for _, row := range rows[box*Fan:][:Fan] {
			if row >= 0 {
				live = append(live, row)
			}
		}
		row := func(i int) []float32 { return t.references.Dense.Row(int(live[min(i, len(live)-1)])) }
		for i := 0; i < len(live); i += 4 {
			stretch(low, high, row(i), row(i+1), row(i+2), row(i+3))
		}
	}
	return slices.MinFunc(rows[box*Fan:][:Fan], func(a, b int32) int { return cmp.Compare(uint32(a), uint32(b)) })
}

// stretch widens a box to hold four rows, without a branch to mispredict.
func stretch(low, high, a, b, c, d []float32) {
	high, a, b, c, d = high[:len(low)], a[:len(low)], b[:len(low)], c[:len(low)], d[:len(low)]
	for j := range low {
		low[j] = min(low[j], min(a[j], b[j]), min(c[j], d[j]))
		high[j] = -min(-high[j], min(-a[j], -b[j]), min(-c[j], -d[j])) // Go's max negates at every step.
	}
}

// Route is a query and the leaf that it lies in.
type Route struct{ Query, Home int32 }

// Routes lists queries in the tree's order, in which those that follow each
// other search much the same leaves.
func (t *RowTree) Routes(q Queries) []Route {
	homes, starts := make([]int32, q.Count()), make([]int32, t.Leaves()+1)
	for i := range homes {
		if q.AreNew() {
			homes[i] = t.home(q.New.Dense.Row(i))
		} else {
			homes[i] = t.slots[q.Own[i]] / Fan
		}
		starts[homes[i]+1]++
	}
	for leaf := range t.Leaves() {
		starts[leaf+1] += starts[leaf]
	}
	routes := make([]Route, len(homes))
	for i, home := range homes {
		routes[starts[home]] = Route{int32(i), home}
		starts[home]++
	}
	return routes
}

func (t *RowTree) home(x []float32) int32 {
	leaf := 0
	for half := 1 << bits.Len(uint(t.Leaves()-1)) / 2; half > 0; half /= 2 {
		if right := leaf + half; right < len(t.cuts) && x[t.cuts[right].column] > t.cuts[right].value {
			leaf = right
		}
	}
	return int32(leaf)
}

// PackRows writes the listed rows of x, less origin unless that is nil, as panels
// of columns × width, a multiple of 4. It writes zeros for a row of −1, and after
// the last up to a multiple of 4.
func PackRows(panels []float32, width int, x Points, rows []int32, origin []float32) {
	cols := x.Cols()
	if origin == nil {
		origin = make([]float32, cols)
	}
	row := func(i int) []float32 {
		if i >= len(rows) || rows[i] < 0 {
			return origin
		}
		return x.Dense.Values[int(rows[i])*cols:]
	}
	for first := 0; first < len(rows); first += width {
		for i := first; i < min(first+width, len(rows)); i += 4 {
			a, b, c, d := row(i)[:len(origin)], row(i + 1)[:len(origin)], row(i + 2)[:len(origin)], row(i + 3)[:len(origin)]
			to := panels[first*cols+i-first:]
			for j, o := range origin {
				four := (*[4]float32)(to[j*width:])
				four[0], four[1], four[2], four[3] = a[j]-o, b[j]-o, c[j]-o, d[j]-o
			}
		}
	}
}
