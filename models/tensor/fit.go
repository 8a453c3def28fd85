package tensor

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/train"
)

// leastError is the least fraction of a sum of squares that float32 can tell from 0.
const leastError = 1e-6

// maxCells keeps a sum of squares in standard units within float32.
const maxCells = 1e32

// state is all that one step hands to the next, in standard units.
type state struct {
	scores factor
	views  []pattern
	// errors has one row, with each view's sum of squared errors, and noise likewise its precision.
	errors, noise *data.Dense
	// on and slabs are views × components, for Bayes: 1 where the component is in
	// the view, and the precision of its loadings there.
	on, slabs *data.Dense
}

func (s *state) arrays() []*data.Dense {
	all := []*data.Dense{s.scores.values, s.scores.variances, s.errors, s.noise, s.on, s.slabs}
	for _, p := range s.views {
		for _, f := range p.modes {
			all = append(all, f.values, f.variances)
		}
		all = append(all, p.core)
	}
	return slices.DeleteFunc(all, func(m *data.Dense) bool { return m == nil })
}

// certain returns s without its variances, sharing the rest.
func (s *state) certain() *state {
	out := *s
	out.scores.variances, out.views = nil, slices.Clone(s.views)
	for v, p := range s.views {
		out.views[v].modes = nil
		for _, f := range p.modes {
			out.views[v].modes = append(out.views[v].modes, factor{values: f.values})
		}
	}
	return &out
}

func (s *state) copyFrom(other *state) {
	from := other.arrays()
	for i, to := range s.arrays() {
		copy(to.Values, from[i].Values)
	}
}

type trainer struct {
	*slicer
	*state
	cfg *Config
	// best is the best restart so far or, for Bayes, the mean of the draws.
	best *state
	// views have their Means and Scale.
	views []View
	// ranks are each view's numbers of columns in the factors.
	ranks [][]int
	// partial says that some view has missing cells, and gaps lists them for Tucker.
	partial bool
	gaps    []*data.Sparse
}

// Fit fits a model to a set's Tensors or, where it has none, to its matrix.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := errors.Join(cfg.Resolve(), set.Validate()); err != nil {
		return nil, err
	}
	switch {
	case set.Rows() == 0 || set.Cols() == 0:
		return nil, errors.New("the input has no cells")
	case set.Weights != nil:
		return nil, errors.New("tensor takes no weights for its rows")
	}
	t := &trainer{cfg: &cfg, slicer: newSlicer(newWorkspace(backend), cutBlocks(set, true))}
	defer t.closeInto(&err)
	if err := t.prepare(ctx); err != nil {
		return nil, err
	}
	items := 0
	for _, b := range t.blocks {
		items += len(b.x.Values())
	}
	result, err := train.Run(ctx, train.Job{
		Model: name, Config: &cfg, Options: &cfg.Options, Data: set, Restarts: cfg.Restarts,
		Objective: "relative squared error", Minimize: true, Items: int64(items), Unit: "cells", StepConverges: true,
	}, t)
	if err != nil {
		return nil, err
	}
	if cfg.Tolerance > 0 && !result.Curve.Converged && cfg.Method != Bayes {
		cfg.Noticef("the error was still changing after %s; --iters and --tol allow more", plain.Count(cfg.Iterations, "iteration"))
	}
	return t.model(result, set)
}

// prepare standardises the blocks, and allocates the state.
func (t *trainer) prepare(ctx context.Context) (err error) {
	if err := t.settleRanks(); err != nil {
		return err
	}
	t.views, t.gaps = make([]View, len(t.blocks)), make([]*data.Sparse, len(t.blocks))
	for v, b := range t.blocks {
		view := &t.views[v]
		if b.cells > maxCells {
			return fmt.Errorf("%s has %.3g cells with its zeros; the limit is %g", b.title(), b.cells, maxCells)
		}
		if len(b.x.Values()) == 0 {
			return fmt.Errorf("%s has no values", b.title())
		}
		if t.cfg.Center && b.hasZeros() {
			return fmt.Errorf("%s cannot be centred, since its absent cells are zeros", b.title())
		} else if t.cfg.Center || t.cfg.Method == Bayes && !b.hasZeros() {
			view.Means = b.means()
		}
		if view.Scale, err = b.standardize(view.Means, 0); err != nil {
			return err
		}
		if t.partial = t.partial || !b.complete; !b.complete && t.cfg.Method == Tucker {
			if t.gaps[v], err = b.densify(); err != nil {
				return err
			}
		}
	}
	t.state, t.best = t.newState(), t.newState()
	return t.refineMeans(ctx)
}

// refineMeans corrects each mean slice that was taken over known cells alone by
// what a first, rough fit expects of the missing ones. Its error would otherwise
// take up a component.
func (t *trainer) refineMeans(ctx context.Context) error {
	rough := func(v int) bool { return !t.blocks[v].complete && len(t.views[v].Means) > 1 }
	if !slices.ContainsFunc(num.UpTo[int](len(t.blocks)), rough) {
		return nil
	}
	t.do(func() error { return t.Start(0) })
	for iteration := 1; iteration <= t.warmUp()/2; iteration++ {
		t.do(ctx.Err)
		t.stepWarm(iteration)
	}
	for v, b := range t.blocks {
		if !rough(v) {
			continue
		}
		// Each column's known cells sum to 0, so only the missing ones count.
		missing := data.NewDense(b.width, t.cfg.Rank)
		sums, _ := columnSums(t.scores.values)
		for c := range b.width {
			copy(missing.Row(c), num.Convert[float32](sums))
		}
		for r := range b.rows {
			index, _ := b.x.Sparse.Row(r)
			for _, c := range index {
				addScaled(missing.Row(int(c)), -1, t.scores.values.Row(r))
			}
		}
		expanded, shifts := data.NewDense(b.width, t.cfg.Rank), make([]float32, len(t.views[v].Means))
		t.state.views[v].expand(t.workspace, expanded, nil, b)
		for c := range b.width {
			shifts[b.place(c)] = float32(dot(missing.Row(c), expanded.Row(c)) / float64(b.rows))
		}
		addScaled(t.views[v].Means, float32(t.views[v].Scale), shifts)
		t.do(kernels.Closers{b, t.slicer}.Close)
		t.do(func() error {
			_, err := b.standardize(shifts, 1)
			return err
		})
	}
	t.joined = nil
	return t.err
}

// settleRanks also refuses a fit that memory cannot hold.
func (t *trainer) settleRanks() error {
	k, given, modes := t.cfg.Rank, t.cfg.Ranks, 0
	room := 10 * float64(t.blocks[0].rows) * float64(k)
	for _, b := range t.blocks {
		ranks, core := slices.Repeat([]int{k}, len(b.Modes)), float64(k)
		for m := 0; t.cfg.Method == Tucker && m < len(ranks); m++ {
			if ranks[m] = min(k, b.Modes[m].Size); modes+m < len(given) {
				ranks[m] = given[modes+m]
			}
			if core *= float64(ranks[m]); ranks[m] > b.Modes[m].Size {
				return fmt.Errorf("the mode %q has %d levels, so its rank cannot be %d", b.Modes[m].Name, b.Modes[m].Size, ranks[m])
			}
		}
		if core > maxCore {
			return fmt.Errorf("a core of %d × %v has over %d values: give lower --ranks, or use cp", k, ranks, maxCore)
		}
		for m, mode := range b.Modes {
			if room += float64(mode.Size) * float64(10*ranks[m]); t.cfg.Method == Tucker {
				room += 3 * float64(mode.Size) * core / float64(ranks[m])
			} else if !b.complete { // its unfolding, and the products for its columns
				tuples := min(b.cells, float64(b.rows)*b.Cells()/float64(mode.Size))
				room += 2*b.cells + tuples*float64(4*k+len(ranks)+20)
			}
		}
		room += float64(b.width) * float64(3*k+16)
		t.ranks, modes = append(t.ranks, ranks), modes+len(ranks)
	}
	if len(given) > 0 && len(given) != modes {
		return fmt.Errorf("there are %d ranks for %d modes after the first, whose rank is k", len(given), modes)
	}
	return checkRoom("the factors and their products", room)
}

func (t *trainer) newState() *state {
	k, views := t.cfg.Rank, len(t.blocks)
	newFactor := func(rows, cols int) (f factor) {
		if f.values = data.NewDense(rows, cols); t.isVariational() {
			f.variances = data.NewDense(rows, cols)
		}
		return f
	}
	s := &state{
		scores: newFactor(t.blocks[0].rows, k), errors: data.NewDense(1, views), noise: data.NewDense(1, views),
		on: data.NewDense(views, k), slabs: data.NewDense(views, k),
	}
	for v, b := range t.blocks {
		p, tuples := pattern{tucker: t.cfg.Method == Tucker}, 1
		for m, mode := range b.Modes {
			if p.modes = append(p.modes, newFactor(mode.Size, t.ranks[v][m])); p.tucker {
				tuples *= t.ranks[v][m]
			}
		}
		p.core = data.NewDense(tuples, k)
		s.views = append(s.views, p)
	}
	return s
}

func (t *trainer) isVariational() bool { return t.cfg.Method == CP && t.partial }

func fillNormal(values []float32, mean, spread float64, key random.Key) {
	for i := range values {
		values[i] = float32(mean + spread*kernels.Normal(key.At(int64(i))))
	}
}

// Start draws the patterns. The scores follow from them.
func (t *trainer) Start(restart int) error {
	for _, m := range t.arrays() {
		clear(m.Values)
	}
	num.Fill(t.noise.Values, 1)
	num.Fill(t.on.Values, 1)
	num.Fill(t.slabs.Values, 1)
	for v, p := range t.state.views {
		key := random.New(t.cfg.Seed, "first factors").At(int64(restart)).At(int64(v))
		for m, f := range p.modes {
			fillNormal(f.values.Values, 0, 1, key.At(int64(m)))
			if p.tucker {
				orthonormalize(f.values, 1)
			} else if t.blocks[v].isScarce() && m != t.blocks[v].largestMode() {
				// So few cells say little through random signs, so it starts near a matrix factorisation.
				fillNormal(f.values.Values, 1, 0.3, key.At(int64(m)))
			}
		}
		if num.Fill(p.core.Values, 1); p.tucker {
			fillNormal(p.core.Values, 0, 1, key.At(data.MaxModes))
		}
	}
	return nil
}

func (t *trainer) Step(at train.Position) (out train.Outcome, err error) {
	before := t.objective()
	switch warmUp := t.warmUp(); {
	case t.cfg.Method == Tucker:
		t.stepTucker(at.Iteration)
	case at.Iteration <= warmUp:
		t.stepWarm(at.Iteration)
		out.Early = true
	case t.cfg.Method == Bayes:
		t.stepGibbs(at.Iteration)
		out.Early = true
	default:
		t.stepCP()
	}
	out.Objective, out.Measured = t.objective(), true
	// Near 0, a change is held against what float32 can resolve.
	out.Converged = at.Iteration > 1 && math.Abs(out.Objective-before) <= t.cfg.Tolerance*max(before, 1e-3)
	return out, t.err
}

func (t *trainer) objective() float64 {
	var errs, squares float64
	for v, b := range t.blocks {
		errs, squares = errs+float64(t.errors.Values[v]), squares+b.squares
	}
	return errs / max(squares, 1)
}

// Keep leaves Bayes's mean in place.
func (t *trainer) Keep() error {
	if t.cfg.Method != Bayes {
		t.best.copyFrom(t.state)
	}
	return nil
}

func (t *trainer) Save(f *modelfile.File) error {
	for i, m := range append(t.arrays(), t.best.arrays()...) {
		modelfile.PutDense(f, "array_"+strconv.Itoa(i), m)
	}
	return nil
}

func (t *trainer) Restore(f *modelfile.File) (err error) {
	for i, m := range append(t.arrays(), t.best.arrays()...) {
		if m.Values, err = modelfile.Get[float32](f, "array_"+strconv.Itoa(i), m.Rows, m.Cols); err != nil {
			return err
		}
	}
	return nil
}
