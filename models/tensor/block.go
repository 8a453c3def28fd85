package tensor

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// block is one view's cells, as a matrix of slices × fibres.
type block struct {
	data.Tensor
	rows, width int
	// fibres holds each column's levels.
	fibres []uint32
	// x is dense, or sparse with zeros for the rest, where the block is complete.
	// Otherwise it is sparse, and holds the known cells.
	x        kernels.Matrix
	complete bool
	// owned says that x's values are not the caller's.
	owned bool
	// unit multiplies x into standard units, in which squares is its sum of squares.
	unit, squares float64
	// cells counts the known ones.
	cells float64

	// These are made on first use.
	run        kernels.MatrixRun
	groups     []grouping
	unfoldings []*unfolding
}

// cutBlocks returns a valid set's views. With whole, a view that lacks no cell is
// complete however it is stored. Without, that depends on no cell of a sparse set,
// and is alike for all the views of a dense one.
func cutBlocks(set *data.Set, whole bool) (blocks []*block) {
	sparse, first := set.Sparse, 0
	if set.Corpus != nil {
		sparse = set.Counts()
	}
	for _, t := range set.Schema.AsTensors(set.Cols()) {
		b := &block{Tensor: t, rows: set.Rows(), width: t.Width(), fibres: allFibres(&t), owned: t.Width() < set.Cols()}
		b.cells = float64(b.rows) * t.Cells()
		if sparse != nil {
			b.x.Sparse = sparseColumns(sparse, first, b.width)
			b.complete = absentAreZeros(set, t)
		} else if b.x.Dense, b.complete = denseColumns(set.Dense, first, b.width), true; set.Missing && (!whole || slices.ContainsFunc(b.x.Values(), isNaN)) {
			b.x, b.complete, b.owned = kernels.Matrix{Sparse: knownCells(b.x.Dense)}, false, true
		}
		if known := float64(len(b.x.Values())); whole && !b.complete && known == b.cells {
			b.x, b.complete = kernels.Matrix{Dense: &data.Dense{Rows: b.rows, Cols: b.width, Values: b.x.Values()}}, true
		} else if !b.complete {
			b.cells = known
		}
		blocks, first = append(blocks, b), first+b.width
	}
	return blocks
}

func absentAreZeros(set *data.Set, t data.Tensor) bool {
	return t.Absent == data.AbsentZero || t.Absent == "" && !set.Missing
}

func allFibres(t *data.Tensor) []uint32 {
	if t.Listed {
		return t.Fibres
	}
	n := len(t.Modes)
	fibres := make([]uint32, t.Width()*n)
	for c := range t.Width() {
		t.Fibre(fibres[c*n:][:n], c)
	}
	return fibres
}

func denseColumns(m *data.Dense, first, width int) *data.Dense {
	if width == m.Cols {
		return m
	}
	out := data.NewDense(m.Rows, width)
	for r := range m.Rows {
		copy(out.Row(r), m.Row(r)[first:])
	}
	return out
}

func sparseColumns(m *data.Sparse, first, width int) *data.Sparse {
	if width == m.Cols {
		return m
	}
	out := &data.Sparse{Cols: width, Offsets: make([]int64, m.Rows()+1)}
	for r := range m.Rows() {
		index, values := m.Row(r)
		for i, _ := slices.BinarySearch(index, uint32(first)); i < len(index) && int(index[i]) < first+width; i++ {
			out.Index, out.Values = append(out.Index, index[i]-uint32(first)), append(out.Values, values[i])
		}
		out.Offsets[r+1] = int64(len(out.Index))
	}
	return out
}

func knownCells(m *data.Dense) *data.Sparse {
	out := &data.Sparse{Cols: m.Cols, Offsets: make([]int64, m.Rows+1), Index: make([]uint32, 0, len(m.Values)), Values: make([]float32, 0, len(m.Values))}
	for r := range m.Rows {
		for c, v := range m.Row(r) {
			if !isNaN(v) {
				out.Index, out.Values = append(out.Index, uint32(c)), append(out.Values, v)
			}
		}
		out.Offsets[r+1] = int64(len(out.Index))
	}
	return out
}

func (b *block) fibre(c int) []uint32 { return b.fibres[c*len(b.Modes):][:len(b.Modes)] }

// hasZeros reports whether the cells that the block leaves out are zeros.
func (b *block) hasZeros() bool { return b.complete && b.x.Sparse != nil }

// place returns column c's among all the fibres, of which there must be few enough.
func (b *block) place(c int) (place int) {
	for m, level := range b.fibre(c) {
		place = place*b.Modes[m].Size + int(level)
	}
	return place
}

// eachValue visits the stored values with their columns.
func (b *block) eachValue(visit func(c int, value *float32)) {
	values := b.x.Values()
	if b.x.Sparse != nil {
		for i, c := range b.x.Sparse.Index {
			visit(int(c), &values[i])
		}
		return
	}
	for r := range b.rows {
		for c := range b.width {
			visit(c, &values[r*b.width+c])
		}
	}
}

// means returns View.Means for a block that has no absent zeros.
func (b *block) means() []float32 {
	sums, counts := make([]float64, b.width), make([]float64, b.width)
	var sum float64
	b.eachValue(func(c int, value *float32) {
		sums[c], counts[c], sum = sums[c]+float64(*value), counts[c]+1, sum+float64(*value)
	})
	if 2*b.cells < float64(b.rows)*b.Cells() {
		return []float32{float32(sum / b.cells)}
	}
	means := slices.Repeat([]float32{float32(sum / b.cells)}, int(b.Cells()))
	for c, count := range counts {
		if count > 0 {
			means[b.place(c)] = float32(sums[c] / count)
		}
	}
	return means
}

// meanOf returns what View.Means hold for column c.
func (b *block) meanOf(means []float32, c int) float32 {
	switch len(means) {
	case 0:
		return 0
	case 1:
		return means[0]
	}
	return means[b.place(c)]
}

// own lets x's values be changed.
func (b *block) own() {
	switch {
	case b.owned:
	case b.x.Dense != nil:
		b.x.Dense = &data.Dense{Rows: b.rows, Cols: b.width, Values: slices.Clone(b.x.Values())}
	default:
		b.x.Sparse = &data.Sparse{Cols: b.width, Offsets: b.x.Sparse.Offsets, Index: b.x.Sparse.Index, Values: slices.Clone(b.x.Values())}
	}
	b.owned = true
}

// standardize subtracts any means, and takes scale as the unit. For 0 it takes,
// and returns, the root mean square.
func (b *block) standardize(means []float32, scale float64) (float64, error) {
	if len(means) > 0 {
		if b.hasZeros() {
			return 0, fmt.Errorf("the model subtracts a mean, so %s cannot have absent cells as zeros: give every cell, or take them as missing", b.title())
		}
		byColumn := make([]float32, b.width)
		for c := range byColumn {
			byColumn[c] = b.meanOf(means, c)
		}
		b.own()
		b.eachValue(func(c int, value *float32) { *value -= byColumn[c] })
	}
	squares := kernels.SquaredNorm(b.x.Values())
	if scale == 0 {
		scale = cmp.Or(math.Sqrt(squares/b.cells), 1)
	}
	if b.unit, b.squares = 1/scale, squares/scale/scale; !(scale >= leastScale && scale <= 1/leastScale && b.squares <= 1e15*b.cells) {
		return 0, fmt.Errorf("the values of %s are too large or too small for 32-bit arithmetic: rescale them", b.title())
	}
	if !b.complete {
		b.own()
		b.eachValue(func(_ int, value *float32) { *value = float32(float64(*value) / scale) })
		b.unit = 1
	}
	return scale, nil
}

// leastScale bounds a view's root mean square, as its inverse does.
const leastScale = 1e-24

func (b *block) title() string {
	if b.Name == "" {
		return "the tensor"
	}
	return fmt.Sprintf("the view %q", b.Name)
}

// multiply sets out to X·by or Xᵀ·by, times scale, for a complete block in standard units.
func (b *block) multiply(w *workspace, out *data.Dense, side kernels.Side, by *data.Dense, scale float64) {
	if b.width == 0 {
		clear(out.Values)
		return
	}
	if b.run == nil {
		b.run = w.openMatrix(b.x)
	}
	w.multiply(out, b.run, side, by)
	factor := float32(scale * b.unit)
	for i := range out.Values {
		out.Values[i] *= factor
	}
}

// Close frees the block's runs, which open again on use.
func (b *block) Close() error {
	open := kernels.Closers{b.run}
	for _, u := range b.unfoldings {
		if u != nil {
			open.Add(u.run)
		}
	}
	b.run, b.unfoldings = nil, nil
	return open.Close()
}

// grouping lists the columns by their level in one mode, and otherwise in order.
// Level l has columns[starts[l]:starts[l+1]].
type grouping struct{ columns, starts []uint32 }

func (g grouping) of(level int) []uint32 { return g.columns[g.starts[level]:g.starts[level+1]] }

func (b *block) group(m int) grouping {
	if b.groups == nil {
		b.groups = make([]grouping, len(b.Modes))
	}
	if g := &b.groups[m]; g.starts == nil {
		levels := make([]uint32, b.width)
		g.starts = make([]uint32, b.Modes[m].Size+1)
		for c := range levels {
			levels[c] = b.fibre(c)[m]
			g.starts[levels[c]+1]++
		}
		for l := range b.Modes[m].Size {
			g.starts[l+1] += g.starts[l]
		}
		g.columns = data.SortedBy([][]uint32{levels}, []int{b.Modes[m].Size})
	}
	return b.groups[m]
}

// unfolding is an incomplete block with the levels of one mode as its rows. Its
// columns are the tuples of a slice and a level of each other mode that occur.
type unfolding struct {
	x      *data.Sparse
	tuples []uint32
	run    kernels.MatrixRun
}

// unfold returns nil after an error.
func (b *block) unfold(w *workspace, mode int) *unfolding {
	if b.unfoldings == nil {
		b.unfoldings = make([]*unfolding, len(b.Modes))
	}
	w.do(func() error {
		if b.unfoldings[mode] != nil {
			return nil
		}
		x := b.x.Sparse
		list := data.CellList{Rows: b.Modes[mode].Size, Values: x.Values, Levels: make([][]uint32, len(b.Modes))}
		for m := range list.Levels {
			list.Levels[m] = make([]uint32, len(x.Index))
			for i, c := range x.Index {
				list.Levels[m][i] = b.fibre(int(c))[m]
			}
		}
		slice := make([]uint32, len(x.Index))
		for r := range b.rows {
			for i := x.Offsets[r]; i < x.Offsets[r+1]; i++ {
				slice[i] = uint32(r)
			}
		}
		list.Levels = slices.Concat(list.Levels[mode:mode+1], [][]uint32{slice}, without(list.Levels, mode))
		list.Tensor = data.NewTensor("", append([]int{b.rows}, without(b.Sizes(), mode)...)...)
		list.Tensor.Absent = data.AbsentMissing
		set, _, err := list.Set()
		if err != nil {
			return err
		}
		b.unfoldings[mode] = &unfolding{set.Sparse, set.Schema.Tensors[0].Fibres, w.openMatrix(kernels.Matrix{Sparse: set.Sparse})}
		return w.err
	})
	if w.err != nil {
		return nil
	}
	return b.unfoldings[mode]
}

func without[T any](all []T, i int) []T { return slices.Concat(all[:i], all[i+1:]) }
