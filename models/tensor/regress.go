package tensor

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// regression is a Bayesian linear regression for each row of a factor. precision
// is the prior's, K × K, and shift is that times its mean.
type regression struct {
	precision, shift []float64
	// draw asks for a draw from each posterior in place of its mean.
	draw bool
	key  random.Key
}

// independent returns a prior with mean 0 and these precisions.
func independent(precisions []float64) regression {
	return regression{precision: num.Diagonal(precisions), shift: make([]float64, len(precisions))}
}

func alike(k int, precision float64) regression {
	return independent(slices.Repeat([]float64{precision}, k))
}

// given returns r with evidence that is the same for every row.
func (r regression) given(noise float64, gram []float64) regression {
	r.precision = floats.AddScaledTo(make([]float64, len(gram)), r.precision, noise, gram)
	return r
}

// solveAlike solves rows that have one precision. out's values hold each row's own part of the shift.
func (w *workspace) solveAlike(out factor, r regression) {
	k, m := len(r.shift), out.values
	root := make([]float64, k*k)
	w.do(func() error {
		inverse, err := inverseRoot(r.precision, k)
		copy(root, inverse)
		return err
	})
	for row, shift := 0, num.Convert[float32](r.shift); row < m.Rows && floats.Norm(r.shift, 1) > 0; row++ {
		addScaled(m.Row(row), 1, shift)
	}
	// In two steps, rounding stays in the directions that matter least.
	w.transform(m, mat.DenseCopyOf(mat.NewDense(k, k, root).T()).RawMatrix().Data)
	if r.draw {
		w.ranges(len(m.Values), 20, func(lo, hi int) {
			for i := lo; i < hi; i++ {
				m.Values[i] += float32(kernels.Normal(r.key.At(int64(i))))
			}
		})
	}
	w.transform(m, root)
	for i := 0; out.variances != nil && i < len(m.Values); i++ {
		out.variances.Values[i] = float32(1 / r.precision[i%k*(k+1)])
	}
}

// design is the other side of kernels.Solve, whose column of biases stays 0.
type design struct {
	factor
	// weights, unless nil, multiply the noise's precision in each column of the matrix.
	weights *data.Dense
}

func (w *workspace) newDesign(rows int, like factor) (d design) {
	if d.values = w.buffer("design", rows, like.values.Cols+1); like.variances != nil {
		d.variances = w.buffer("design variances", rows, like.values.Cols+1)
	}
	return d
}

// solveEach solves each row of a sparse matrix over its own entries, and returns their squared error.
func (w *workspace) solveEach(out factor, run kernels.MatrixRun, d design, noise float64, r regression) float64 {
	const pinned = 1e18 // the precision of a bias
	rows, k := out.values.Rows, out.values.Cols
	s := kernels.Solve{
		Out: w.factor("out", rows, k+1), Other: w.upload("in", d.values), Errors: w.factor("errors", rows, 2), Draw: r.draw, Key: r.key,
		Precision: make([]float32, (k+1)*(k+1)), Shift: append(num.Convert[float32](r.shift), 0), Noise: float32(noise),
	}
	for i := range k {
		copy(s.Precision[i*(k+1):], num.Convert[float32](r.precision[i*k:][:k]))
	}
	if s.Precision[len(s.Precision)-1] = pinned; d.weights != nil {
		s.Scales = w.upload("scales", &data.Dense{Rows: rows, Cols: 1, Values: slices.Repeat([]float32{1}, rows)})
		s.OtherScales = w.upload("weights", d.weights)
	}
	if out.variances != nil {
		s.Variances, s.OtherVariances = w.factor("variances", rows, k+1), w.upload("design variances", d.variances)
	}
	w.do(func() error { return run.Solve(s) })
	result, errs := w.buffer("solved", rows, k+1), w.buffer("errors", rows, 2)
	for to, from := range map[*data.Dense]kernels.Factor{out.values: s.Out, out.variances: s.Variances} {
		if to == nil {
			continue
		}
		w.do(func() error { return from.Download(result) })
		for row := range rows {
			copy(to.Row(row), result.Row(row))
		}
	}
	w.do(func() error { return s.Errors.Download(errs) })
	sums, _ := columnSums(errs)
	return sums[0]
}

// slicer solves for the scores of some views' slices.
type slicer struct {
	*workspace
	blocks []*block
	// joined holds the known cells of the incomplete blocks side by side. Where there
	// are complete ones too, K more columns carry their part of each row's shift.
	joined *data.Sparse
	run    kernels.MatrixRun
}

func newSlicer(w *workspace, blocks []*block) *slicer {
	s := &slicer{workspace: w, blocks: blocks}
	for _, b := range blocks {
		w.open.Add(b)
	}
	w.open.Add(s)
	return s
}

// Close frees the run, which opens again on use.
func (s *slicer) Close() error {
	open := kernels.Closers{s.run}
	s.run = nil
	return open.Close()
}

// solve sets out, given each view's pattern and the precision of its noise.
func (s *slicer) solve(out factor, patterns []pattern, noise []float64, r regression) {
	rows, k := out.values.Rows, out.values.Cols
	var partial []int
	clear(out.values.Values)
	for v, b := range s.blocks {
		if !b.complete {
			if b.width > 0 {
				partial = append(partial, v)
			}
			continue
		}
		expanded, product := s.buffer("fibres", b.width, k), s.buffer("product", rows, k)
		patterns[v].expand(s.workspace, expanded, nil, b)
		b.multiply(s.workspace, product, kernels.ByRows, expanded, noise[v])
		addScaled(out.values.Values, 1, product.Values)
		r = r.given(noise[v], patterns[v].gram(s.workspace))
	}
	if partial == nil {
		s.solveAlike(out, r)
	} else {
		s.solvePartial(out, partial, patterns, noise, r)
	}
}

// carrier is the loading of the columns that carry a shift. Its square, which adds to the precision, is negligible.
const carrier = 1.0 / (1 << 20)

func (s *slicer) solvePartial(out factor, partial []int, patterns []pattern, noise []float64, r regression) {
	carried, lead := 0, noise[partial[0]]
	if slices.ContainsFunc(s.blocks, func(b *block) bool { return b.complete }) {
		carried = out.values.Cols
	}
	if s.joined == nil {
		s.join(partial, carried)
	}
	d, first := s.newDesign(s.joined.Cols, out), 0
	if len(partial) > 1 {
		d.weights = &data.Dense{Rows: s.joined.Cols, Cols: 1, Values: slices.Repeat([]float32{1}, s.joined.Cols)}
	}
	for _, v := range partial {
		b, spread := s.blocks[v], d.variances
		if spread != nil {
			spread = spread.Slice(first, first+b.width)
		}
		patterns[v].expand(s.workspace, d.values.Slice(first, first+b.width), spread, b)
		for c := 0; d.weights != nil && c < b.width; c++ {
			d.weights.Values[first+c] = float32(noise[v] / lead)
		}
		first += b.width
	}
	if carried > 0 {
		s.carry(out.values, d, lead)
	}
	if s.run == nil {
		s.run = s.openMatrix(kernels.Matrix{Sparse: s.joined})
	}
	s.solveEach(out, s.run, d, lead, r)
}

func (s *slicer) join(partial []int, carried int) {
	if s.joined = s.blocks[partial[0]].x.Sparse; len(partial) == 1 && carried == 0 {
		return
	}
	m := &data.Sparse{Offsets: []int64{0}}
	for row := range s.blocks[0].rows {
		m.Cols = 0
		for _, v := range partial {
			index, values := s.blocks[v].x.Sparse.Row(row)
			for _, c := range index {
				m.Index = append(m.Index, uint32(m.Cols)+c)
			}
			m.Values, m.Cols = append(m.Values, values...), m.Cols+s.blocks[v].width
		}
		for range carried {
			m.Index, m.Values, m.Cols = append(m.Index, uint32(m.Cols)), append(m.Values, 0), m.Cols+1
		}
		m.Offsets = append(m.Offsets, int64(len(m.Index)))
	}
	s.joined = m
}

// carry puts each row's shift in its last entries, and their loadings in d's last rows.
func (s *slicer) carry(shifts *data.Dense, d design, noise float64) {
	s.do(s.Close)
	k, root := shifts.Cols, math.Sqrt(noise)
	for c := range k {
		row := d.values.Rows - k + c
		if clear(d.values.Row(row)); d.variances != nil {
			clear(d.variances.Row(row))
		}
		d.values.Row(row)[c] = float32(carrier / root)
	}
	for row := range shifts.Rows {
		_, values := s.joined.Row(row)
		for c, v := range shifts.Row(row) {
			values[len(values)-k+c] = float32(float64(v) / carrier / root)
		}
	}
}
