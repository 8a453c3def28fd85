package tensor

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// batch is some of an input's rows, in the model's standard units.
type batch struct {
	*slicer
	model *Model
	// rows are their places in the input, or nil for all.
	rows []int
	// whole says that they lack no cell.
	whole bool
}

// eachBatch visits an input's rows. Those that lack no cell come apart from the rest.
func (m *Model) eachBatch(ctx context.Context, backend kernels.Backend, set *data.Set, visit func(batch) error) error {
	if err := cmp.Or(ctx.Err(), m.CheckColumns(set)); err != nil {
		return err
	}
	if err := data.MatchTensors(set.Schema.AsTensors(set.Cols()), m.tensors()); err != nil || set.Rows() == 0 {
		return err
	}
	kinds, isWhole := map[bool][]int{}, wholeRows(set)
	for r := range set.Rows() {
		whole := isWhole(r)
		kinds[whole] = append(kinds[whole], r)
	}
	for _, whole := range []bool{true, false} {
		b, part := batch{model: m, whole: whole}, set.Slice(0, set.Rows())
		if kinds[whole] == nil {
			continue
		} else if len(kinds) > 1 {
			b.rows, part = kinds[whole], set.Pick(kinds[whole])
		}
		if part.Dense != nil {
			part.Missing = !whole
		}
		if err := b.visit(backend, part, visit); err != nil {
			return err
		}
	}
	return nil
}

// wholeRows returns the test of whether a row lacks no cell.
func wholeRows(set *data.Set) func(r int) bool {
	tensors := set.Schema.AsTensors(set.Cols())
	return func(r int) bool {
		if set.Sparse == nil {
			return set.Dense == nil || !set.Missing || !slices.ContainsFunc(set.Dense.Row(r), isNaN)
		}
		index, _ := set.Sparse.Row(r)
		end := 0
		for _, t := range tensors {
			end += t.Width()
			known, _ := slices.BinarySearch(index, uint32(end))
			if index = index[known:]; !absentAreZeros(set, t) && float64(known) < t.Cells() {
				return false
			}
		}
		return true
	}
}

func (b batch) visit(backend kernels.Backend, set *data.Set, visit func(batch) error) (err error) {
	m := b.model
	if err := checkRoom("the patterns of the input's fibres", float64(set.Cols())*float64(3*m.Size()+16)); err != nil {
		return err
	}
	b.slicer = newSlicer(newWorkspace(backend), cutBlocks(set, false))
	defer b.closeInto(&err)
	for v, block := range b.blocks {
		if _, err := block.standardize(m.Views[v].Means, m.Views[v].Scale); err != nil {
			return err
		}
	}
	err = visit(b)
	return cmp.Or(b.err, err)
}

// scores returns the batch's standard scores. Where the method is least squares and no
// cell is missing, the prior only settles what the cells leave open.
func (b batch) scores() *data.Dense {
	if b.whole && b.model.Method != Bayes {
		return b.scoresUnder(b.model.patterns(), 1e-4)
	}
	return b.scoresUnder(b.model.patterns(), 1)
}

// scoresUnder returns the posterior means under some patterns, with the prior given that weight.
func (b batch) scoresUnder(patterns []pattern, weight float64) *data.Dense {
	m, k := b.model, b.model.Size()
	noise := make([]float64, len(m.Views))
	for v, view := range m.Views {
		noise[v] = 1 / (view.Noise * view.Noise)
	}
	var shift mat.VecDense
	precision := floats.ScaleTo(make([]float64, k*k), weight, m.Precision)
	shift.MulVec(mat.NewDense(k, k, precision), mat.NewVecDense(k, m.Mean))
	out := factor{values: data.NewDense(b.blocks[0].rows, k)}
	b.solve(out, patterns, noise, regression{precision: precision, shift: shift.RawVector().Data})
	if out.values.Validate() != nil {
		b.do(func() error { return errBrokeDown })
	}
	return out.values
}

func (m *Model) standardScores(ctx context.Context, backend kernels.Backend, set *data.Set) (*data.Dense, error) {
	all := data.NewDense(set.Rows(), m.Size())
	return all, m.eachBatch(ctx, backend, set, func(b batch) error {
		scores := b.scores()
		if b.rows == nil {
			copy(all.Values, scores.Values)
		}
		for i, r := range b.rows {
			copy(all.Row(r), scores.Row(i))
		}
		return nil
	})
}

// Predict gives each slice's scores. Its leading component is the one whose score
// is furthest above its usual value, or none where the slice has no value.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.TokenTopics {
		return nil, models.ErrNoTokenTopics
	}
	scores, err := m.standardScores(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	scaleColumns(scores, m.Sizes)
	p, above := &models.Prediction{Best: make([]int32, scores.Rows), Weights: scores}, make([]float64, m.Size())
	for r := range p.Best {
		for k, v := range scores.Row(r) {
			if above[k] = float64(v) - m.Mean[k]*m.Sizes[k]; m.Sizes[k] == 0 {
				above[k] = math.Inf(-1)
			}
		}
		if p.Best[r] = int32(floats.MaxIdx(above)); isEmpty(set, r) || m.Sizes[0] == 0 {
			p.Best[r] = -1
		}
	}
	return p, nil
}

func isEmpty(set *data.Set, r int) bool {
	if set.Dense != nil {
		return !slices.ContainsFunc(set.Dense.Row(r), func(v float32) bool { return !isNaN(v) })
	}
	return set.Sparse != nil && set.Sparse.Offsets[r] == set.Sparse.Offsets[r+1]
}

// Fill implements models.Filler. Each slice's known cells give its scores, and those the rest.
func (m *Model) Fill(ctx context.Context, backend kernels.Backend, set *data.Set, visit func(data.Cell, float32) error) (err error) {
	scores, err := m.standardScores(ctx, backend, set)
	if err != nil {
		return err
	}
	w := newWorkspace(backend)
	defer w.closeInto(&err)
	expanded, means, scales := data.NewDense(set.Cols(), m.Size()), make([]float32, 0, set.Cols()), make([]float64, 0, set.Cols())
	for v, b := range cutBlocks(set.Slice(0, 0), false) {
		m.patterns()[v].expand(w, expanded.Slice(len(means), len(means)+b.width), nil, b)
		for c := range b.width {
			means, scales = append(means, b.meanOf(m.Views[v].Means, c)), append(scales, m.Views[v].Scale)
		}
	}
	estimate := func(cell data.Cell) {
		c := int(cell.Column)
		w.do(func() error {
			return visit(cell, means[c]+float32(scales[c]*dot(scores.Row(int(cell.Row)), expanded.Row(c))))
		})
	}
	for _, cell := range set.Blanks {
		estimate(cell)
	}
	for r := 0; set.Dense != nil && r < set.Rows(); r++ {
		w.do(ctx.Err)
		for c, v := range set.Dense.Row(r) {
			if isNaN(v) {
				estimate(data.Cell{Row: uint32(r), Column: uint32(c)})
			}
		}
	}
	return w.err
}

// folds is the number of parts that Score hides in turn.
const folds = 5

// Score gives "rmse", in which each cell is predicted from other cells of its slice:
// every fifth level of each view's largest mode is hidden in turn. Then come
// "reconstruction_rmse", with nothing hidden, and each view's own "rmse_VIEW".
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	held, seen, cells := make([]float64, len(m.Views)), make([]float64, len(m.Views)), make([]float64, len(m.Views))
	err := m.eachBatch(ctx, backend, set, func(b batch) error {
		scores := b.scores()
		for v, block := range b.blocks {
			seen[v] += block.squares - b.gain(block, scores, m.patterns()[v])
			held[v], cells[v] = held[v]+block.squares, cells[v]+block.cells
		}
		for fold := 0; fold < folds && ctx.Err() == nil; fold++ {
			scores := b.scoresUnder(b.masked(func(level int) bool { return level%folds != fold }), 1)
			for v, p := range b.masked(func(level int) bool { return level%folds == fold }) {
				held[v] -= b.gain(b.blocks[v], scores, p)
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	if floats.Sum(cells) == 0 {
		return nil, errors.New("the input has no known cell to score")
	}
	rmse := func(name string, squares []float64, lo, hi int) models.Score {
		total := 0.0
		for v := lo; v < hi; v++ {
			total += max(squares[v], 0) * m.Views[v].Scale * m.Views[v].Scale
		}
		return models.Score{Name: name, Value: math.Sqrt(total / floats.Sum(cells[lo:hi])), Minimize: true}
	}
	scores := []models.Score{rmse("rmse", held, 0, len(held)), rmse("reconstruction_rmse", seen, 0, len(seen))}
	for v, t := range m.tensors() {
		if len(m.Views) > 1 && cells[v] > 0 {
			scores = append(scores, rmse("rmse_"+t.Name, held, v, v+1))
		}
	}
	return scores, nil
}

// masked returns the model's patterns with zeros at all but some levels of each view's largest mode.
func (b batch) masked(keeps func(level int) bool) []pattern {
	patterns := b.model.patterns()
	for v, p := range patterns {
		f := &p.modes[b.blocks[v].largestMode()]
		kept := data.NewDense(f.values.Rows, f.values.Cols)
		for level := range kept.Rows {
			if keeps(level) {
				copy(kept.Row(level), f.values.Row(level))
			}
		}
		f.values = kept
	}
	return patterns
}

// gain returns how much of a block's sum of squares its fitted values take away.
func (b batch) gain(block *block, scores *data.Dense, p pattern) (gain float64) {
	expanded := b.buffer("fibres", block.width, scores.Cols)
	if p.expand(b.workspace, expanded, nil, block); block.complete {
		product := b.buffer("product", scores.Rows, scores.Cols)
		block.multiply(b.workspace, product, kernels.ByRows, expanded, 1)
		return 2*dot(product.Values, scores.Values) - floats.Dot(b.gram(scores), p.gram(b.workspace))
	}
	for r := range scores.Rows {
		index, values := block.x.Sparse.Row(r)
		for i, c := range index {
			fitted := dot(scores.Row(r), expanded.Row(int(c)))
			gain += fitted * (2*float64(values[i]) - fitted)
		}
	}
	return gain
}
