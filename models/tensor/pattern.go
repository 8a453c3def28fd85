package tensor

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
)

// factor is one mode's levels × components, with their variances where they are uncertain.
type factor struct{ values, variances *data.Dense }

// moments returns the expectation of valuesᵀ·values.
func (f factor) moments(w *workspace) []float64 {
	gram := w.gram(f.values)
	if f.variances != nil {
		sums, _ := columnSums(f.variances)
		floats.Add(gram, num.Diagonal(sums))
	}
	return gram
}

// pattern is what each of a view's components looks like in a slice.
type pattern struct {
	modes []factor
	// core has a column for each component. For CP it is one row of weights. For
	// Tucker it has a row for each tuple of the modes' columns, the last varying fastest.
	core   *data.Dense
	tucker bool
}

// expand writes the pattern at each of b's fibres in the first columns of out. It
// writes their variances in spread, unless that is nil.
func (p pattern) expand(w *workspace, out, spread *data.Dense, b *block) {
	if !p.tucker {
		khatriRao(w, out, spread, p.modes, b.fibres)
		if slices.ContainsFunc(p.core.Values, func(v float32) bool { return v != 1 }) {
			scaleColumns(out, num.Convert[float64](p.core.Values))
		}
		return
	}
	g := b.group(0)
	w.ranges(b.Modes[0].Size, len(p.core.Values)+b.width/b.Modes[0].Size*p.core.Cols*p.modes[0].values.Cols, func(lo, hi int) {
		newWalk(p, b, out, num.UpTo[int](len(p.modes))).expand(g.columns[g.starts[lo]:g.starts[hi]], 0, p.core.Values)
	})
}

// khatriRao sets row j of out to the product of the factors' rows that tuple j
// names, and that of spread, unless nil, to its variance.
func khatriRao(w *workspace, out, spread *data.Dense, factors []factor, tuples []uint32) {
	n, k := len(factors), factors[0].values.Cols
	w.ranges(out.Rows, n*k, func(lo, hi int) {
		for j := lo; j < hi; j++ {
			tuple, product := tuples[j*n:][:n], out.Row(j)[:k]
			copy(product, factors[0].values.Row(int(tuple[0])))
			if spread == nil {
				for m, f := range factors[1:] {
					for c, v := range f.values.Row(int(tuple[m+1]))[:k] {
						product[c] *= v
					}
				}
				continue
			}
			variance := spread.Row(j)[:k]
			copy(variance, factors[0].variances.Row(int(tuple[0])))
			for m, f := range factors[1:] {
				own := f.variances.Row(int(tuple[m+1]))[:k]
				for c, v := range f.values.Row(int(tuple[m+1]))[:k] {
					variance[c] = variance[c]*(v*v+own[c]) + product[c]*product[c]*own[c]
					product[c] *= v
				}
			}
		}
	})
}

// gram returns the K × K products of the components, summed over every fibre.
func (p pattern) gram(w *workspace) []float64 {
	core := wide(p.core)
	mixed := mat.DenseCopyOf(core)
	for m := 0; p.tucker && m < len(p.modes); m++ {
		rank := p.modes[m].values.Cols
		own := mat.NewDense(rank, rank, p.modes[m].moments(w))
		p.eachSlab(mixed, m, func(slab *mat.Dense) { slab.Mul(own, mat.DenseCopyOf(slab)) })
	}
	var gram mat.Dense
	gram.Mul(core.T(), mixed)
	for m := 0; !p.tucker && m < len(p.modes); m++ {
		floats.Mul(gram.RawMatrix().Data, p.modes[m].moments(w))
	}
	return gram.RawMatrix().Data
}

// eachSlab cuts an array that is laid out like the core, with any number of
// columns, into matrices that have a row for each column of mode m.
func (p pattern) eachSlab(core *mat.Dense, m int, visit func(slab *mat.Dense)) {
	values := core.RawMatrix().Data
	size, rank := len(values), p.modes[m].values.Cols
	for _, before := range p.modes[:m] {
		size /= before.values.Cols
	}
	for slab := range slices.Chunk(values, size) {
		visit(mat.NewDense(rank, size/rank, slab))
	}
}

// walk multiplies by a Tucker pattern's factors, one mode at a time. Fibres that
// agree in their leading modes share that part of the work.
type walk struct {
	pattern
	block *block
	// rows has one for each fibre. order lists the modes to multiply by.
	rows  *data.Dense
	order []int
	// parts[d] is laid out like the core, over the modes after order[d].
	parts [][]float32
}

func newWalk(p pattern, b *block, rows *data.Dense, order []int) *walk {
	w, size := &walk{p, b, rows, order, make([][]float32, len(order))}, p.core.Cols
	for d, m := range slices.Backward(order) {
		w.parts[d], size = make([]float32, size), size*p.modes[m].values.Cols
	}
	return w
}

// cut returns the leading columns that have one level at a depth, that level's row of the factor, and the other columns.
func (w *walk) cut(columns []uint32, depth int) (run []uint32, loadings []float32, rest []uint32) {
	m, n := w.order[depth], 1
	level := w.block.fibre(int(columns[0]))[m]
	for n < len(columns) && w.block.fibre(int(columns[n]))[m] == level {
		n++
	}
	return columns[:n], w.modes[m].values.Row(int(level)), columns[n:]
}

// expand sets the columns' rows to core times their rows of the factors.
func (w *walk) expand(columns []uint32, depth int, core []float32) {
	if depth == len(w.order) {
		copy(w.rows.Row(int(columns[0])), core)
		return
	}
	for part := w.parts[depth]; len(columns) > 0; {
		run, loadings, rest := w.cut(columns, depth)
		clear(part)
		for r, v := range loadings {
			addScaled(part, v, core[r*len(part):])
		}
		w.expand(run, depth+1, part)
		columns = rest
	}
}

// contract is the transpose of expand: it adds to core.
func (w *walk) contract(columns []uint32, depth int, core []float32) {
	if depth == len(w.order) {
		for _, c := range columns {
			addScaled(core, 1, w.rows.Row(int(c)))
		}
		return
	}
	for len(columns) > 0 {
		run, loadings, rest := w.cut(columns, depth)
		part := w.rows.Row(int(run[0]))[:len(w.parts[len(w.parts)-1])]
		if depth+1 < len(w.order) {
			part = w.parts[depth]
			clear(part)
			w.contract(run, depth+1, part)
		}
		for r, v := range loadings {
			addScaled(core[r*len(part):][:len(part)], v, part)
		}
		columns = rest
	}
}
