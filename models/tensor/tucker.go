package tensor

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

const (
	// maxCore is the most values in a core.
	maxCore = 1 << 24
	// leastKnown is the least fraction of known cells. With fewer, imputing the rest hardly moves.
	leastKnown = 0.05
)

// densify makes an incomplete block a complete one, and returns the places of its
// missing cells, without values.
func (b *block) densify() (*data.Sparse, error) {
	all := float64(b.rows) * b.Cells()
	if b.cells < leastKnown*all {
		return nil, fmt.Errorf("tucker imputes missing cells, and needs %.0f%% of them known, but %s has %.2g%%: use cp or bayes", 100*leastKnown, b.title(), 100*b.cells/all)
	}
	if err := checkRoom("the imputed tensor", 2*all); err != nil {
		return nil, err
	}
	width := int(b.Cells())
	dense, gaps, known := data.NewDense(b.rows, width), &data.Sparse{Cols: width, Offsets: []int64{0}}, make([]bool, width)
	for r := range b.rows {
		clear(known)
		index, values := b.x.Sparse.Row(r)
		for i, c := range index {
			place := b.place(int(c))
			dense.Row(r)[place], known[place] = values[i], true
		}
		for c, has := range known {
			if !has {
				gaps.Index = append(gaps.Index, uint32(c))
			}
		}
		gaps.Offsets = append(gaps.Offsets, int64(len(gaps.Index)))
	}
	b.Listed, b.Fibres = false, nil
	b.x, b.complete, b.width, b.fibres = kernels.Matrix{Dense: dense}, true, width, allFibres(&b.Tensor)
	return gaps, nil
}

// impute sets view v's missing cells to the model's values or, at first, to the mean of the known ones.
func (t *trainer) impute(v int, expanded *data.Dense, first bool) {
	b, gaps := t.blocks[v], t.gaps[v]
	t.do(b.Close)
	each := func(value func(r, c int) float32) {
		t.ranges(b.rows, len(gaps.Index)/b.rows*t.cfg.Rank, func(lo, hi int) {
			for r := lo; r < hi; r++ {
				for _, c := range gaps.Index[gaps.Offsets[r]:gaps.Offsets[r+1]] {
					b.x.Dense.Row(r)[c] = value(r, int(c))
				}
			}
		})
	}
	if !first {
		each(func(r, c int) float32 { return float32(dot(t.scores.values.Row(r), expanded.Row(c))) })
		return
	}
	each(func(int, int) float32 { return 0 })
	sums, _ := columnSums(&data.Dense{Rows: len(b.x.Values()), Cols: 1, Values: b.x.Values()})
	each(func(int, int) float32 { return float32(sums[0] / b.cells) })
}

// stepTucker moves each mode's basis one power step on, and projects the data on them all for the cores.
func (t *trainer) stepTucker(iteration int) {
	a, k := t.scores.values, t.cfg.Rank
	sum, product := data.NewDense(a.Rows, k), t.buffer("product", a.Rows, k)
	for v, b := range t.blocks {
		expanded := t.buffer("fibres", b.width, k)
		if t.state.views[v].expand(t.workspace, expanded, nil, b); t.gaps[v] != nil {
			t.impute(v, expanded, iteration == 1)
		}
		b.multiply(t.workspace, product, kernels.ByRows, expanded, 1)
		addScaled(sum.Values, 1, product.Values)
	}
	copy(a.Values, sum.Values)
	orthonormalize(a, 1)
	for v, b := range t.blocks {
		p, fibres, squares := t.state.views[v], t.buffer("fibres", b.width, k), b.squares
		b.multiply(t.workspace, fibres, kernels.ByColumns, a, 1)
		for m, f := range slices.Backward(p.modes) {
			y := wide(t.project(b, p, fibres, m))
			var core, basis mat.Dense
			core.Mul(wide(f.values).T(), y)
			basis.Mul(y, core.T())
			copy(f.values.Values, narrow(&basis).Values)
			if orthonormalize(f.values, 1); m == 0 {
				core.Mul(wide(f.values).T(), y)
				copy(p.core.Values, narrow(&core).Values)
			}
		}
		if t.gaps[v] != nil { // The error over the imputed cells too bounds that over the known ones, and meets it.
			squares = kernels.SquaredNorm(b.x.Values())
		}
		t.errors.Values[v] = float32(max(squares-dot(p.core.Values, p.core.Values), 0))
	}
}

// project multiplies fibres by every factor but one mode's, and returns a row for each of its levels.
func (t *trainer) project(b *block, p pattern, fibres *data.Dense, mode int) *data.Dense {
	levels, g := b.Modes[mode].Size, b.group(mode)
	out := t.buffer("projected", levels, len(p.core.Values)/p.modes[mode].values.Cols)
	clear(out.Values)
	t.ranges(levels, out.Cols*(b.width/levels+1), func(lo, hi int) {
		w := newWalk(p, b, fibres, without(num.UpTo[int](len(p.modes)), mode))
		for level := lo; level < hi; level++ {
			w.contract(g.of(level), 0, out.Row(level))
		}
	})
	return out
}

// turnToAxes rotates a Tucker fit so that its components are orthogonal, summed over the views.
func (s *state) turnToAxes(w *workspace) {
	k := s.scores.values.Cols
	gram := mat.NewSymDense(k, nil)
	for _, p := range s.views {
		gram.SymRankK(gram, 1, wide(p.core).T())
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(gram, true) {
		w.do(func() error { return errBrokeDown })
		return
	}
	var axes mat.Dense
	eigen.VectorsTo(&axes)
	values := eigen.Values(nil)
	for c, value := range values {
		if value < 1e-12*values[k-1] { // mere rounding
			axes.SetCol(c, make([]float64, k))
		}
	}
	w.transform(s.scores.values, axes.RawMatrix().Data)
	for _, p := range s.views {
		w.transform(p.core, axes.RawMatrix().Data)
	}
}

// outline returns, for each of a Tucker pattern's components, the leading direction in one mode.
func (p pattern) outline(mode int) *data.Dense {
	f, core := p.modes[mode].values, wide(p.core)
	leading := mat.NewDense(f.Cols, p.core.Cols, nil)
	for k := range p.core.Cols {
		gram := mat.NewSymDense(f.Cols, nil)
		p.eachSlab(mat.NewDense(p.core.Rows, 1, mat.Col(nil, k, core)), mode, func(slab *mat.Dense) { gram.SymRankK(gram, 1, slab) })
		var eigen mat.EigenSym
		if mat.Trace(gram) > 0 && eigen.Factorize(gram, true) {
			var vectors mat.Dense
			eigen.VectorsTo(&vectors)
			leading.SetCol(k, mat.Col(nil, f.Cols-1, &vectors))
		}
	}
	var directions mat.Dense
	directions.Mul(wide(f), leading)
	return narrow(&directions)
}

// outlines returns the CP pattern with one term for each component that comes near a Tucker one.
func (p pattern) outlines() pattern {
	out := pattern{core: data.NewDense(1, p.core.Cols)}
	terms := wide(p.core)
	for m, f := range p.modes {
		directions := p.outline(m)
		out.modes = append(out.modes, factor{values: directions})
		var within mat.Dense
		within.Mul(wide(f.values).T(), wide(directions))
		p.eachSlab(terms, m, func(slab *mat.Dense) {
			slab.Apply(func(r, c int, v float64) float64 { return v * within.At(r, c%p.core.Cols) }, slab)
		})
	}
	sums, _ := columnSums(narrow(terms))
	out.core.Values = num.Convert[float32](sums)
	return out
}
