package ica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/train"
)

// Fit finds the independent components of set.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := errors.Join(ctx.Err(), cfg.Resolve(), set.Validate()); err != nil {
		return nil, err
	}
	if set.Missing {
		return nil, errMissing
	}
	if set.Rows() == 0 || set.Cols() == 0 || set.Corpus != nil && len(set.Corpus.Words) == 0 {
		return nil, errors.New("the input has no rows, no columns or no words")
	}
	asked := cmp.Or(cfg.Sources, min(set.Cols(), defaultSources))
	t := &trainer{cfg: &cfg}
	if t.workspace, err = openWorkspace(ctx, backend, set, cfg, asked); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.run.Close()) }()
	if t.white, err = t.whiten(asked); err != nil {
		return nil, err
	}
	if t.k, _ = t.white.forward.Dims(); t.k < asked {
		cfg.Noticef("k is cut to %d: the rows vary in no more directions", t.k)
	}
	result, err := train.Run(ctx, train.Job{
		Model: name, Config: &cfg, Options: &cfg.Options, Data: set,
		Objective: "non-Gaussianity", Items: int64(set.Rows()), Unit: "rows", StepConverges: true,
	}, t)
	if err != nil {
		return nil, err
	}
	if t.Abandoned > 0 || cfg.Tolerance > 0 && !result.Curve.Converged {
		result.Curve.Converged = false
		cfg.Noticef("some sources did not settle. Those that are nearly Gaussian cannot be told apart: try a smaller k")
	}
	return t.model(set, result)
}

// state is what a checkpoint holds beside the rotation.
type state struct {
	// Deflation has finished with the first Settled sources, of which Abandoned
	// ran out of patience. The next has been first in line for Waited iterations.
	Settled, Abandoned, Waited int
	// Gaps are E[y·g(y)] − E[g′(y)] for each source y, which is 0 for a Gaussian.
	Gaps []float64
	// Changes are 1 − |cos| of each source's last turn, and Calm counts its
	// successive turns that were within the tolerance and did not grow.
	Changes []float64
	Calm    []int
}

// trainer rotates whitened rows.
type trainer struct {
	*workspace
	cfg      *Config
	white    basis
	k        int
	rotation *mat.Dense
	state
}

func (t *trainer) Start(int) error {
	r, draws := random.New(t.cfg.Seed, name).Rand(), make([]float64, t.k*t.k)
	for i := range draws {
		draws[i] = r.NormFloat64()
	}
	t.rotation, t.state = mat.NewDense(t.k, t.k, draws), state{Gaps: make([]float64, t.k), Changes: make([]float64, t.k), Calm: make([]int, t.k)}
	deflate(t.rotation, 0)
	return nil
}

// Step moves each unsettled direction u to E[z·g(u·z)] − E[g′(u·z)]·u, for whitened rows z.
func (t *trainer) Step(train.Position) (train.Outcome, error) {
	moments, slopes, err := t.means(times(t.rotation.Slice(t.Settled, t.k, 0, t.k), t.white.forward), derivatives[t.cfg.Contrast])
	if err != nil {
		return train.Outcome{}, err
	}
	moved, next := times(moments, t.white.forward.T()), mat.DenseCopyOf(t.rotation)
	for i := t.Settled; i < t.k; i++ {
		old, row := t.rotation.RawRowView(i), moved.RawRowView(i-t.Settled)
		floats.AddScaled(row, -slopes[i-t.Settled], old)
		if t.Gaps[i] = floats.Dot(row, old); floats.Norm(row, 2) != 0 {
			next.SetRow(i, row)
		}
	}
	if t.cfg.Method == Deflation {
		deflate(next, t.Settled)
	} else if next, err = nearestRotation(next); err != nil {
		return train.Outcome{}, err
	}
	steady := t.steady(next)
	if t.rotation = next; t.cfg.Method == Deflation && t.cfg.Tolerance > 0 {
		steady = t.settle(steady)
	}
	return train.Outcome{Objective: floats.Norm(t.Gaps, 1), Measured: true, Converged: steady == t.k}, nil
}

// steady returns how many sources, from the first, have stopped turning. One
// small turn is not enough: turns are also small near a saddle point, where
// sources are still mixed, but there they grow again.
func (t *trainer) steady(next *mat.Dense) int {
	const calmTurns, negligible = 3, 1e-3
	changes := make([]float64, t.k)
	for i := range changes {
		changes[i] = 1 - math.Abs(floats.Dot(next.RawRowView(i), t.rotation.RawRowView(i)))
	}
	if t.cfg.Method == Symmetric {
		changes = slices.Repeat([]float64{floats.Max(changes)}, t.k)
	}
	steady := t.Settled
	for i := t.Settled; i < t.k; i++ {
		if t.Calm[i]++; changes[i] >= t.cfg.Tolerance || changes[i] > t.Changes[i] {
			t.Calm[i] = 0
		}
		if steady == i && (t.Calm[i] >= calmTurns || changes[i] < negligible*t.cfg.Tolerance) {
			steady++
		}
	}
	t.Changes = changes
	return steady
}

// settle fixes the first steady sources, or else gives up on one that has had its turn.
func (t *trainer) settle(steady int) int {
	if t.Waited++; steady == t.Settled && t.Waited >= patience {
		steady, t.Abandoned = steady+1, t.Abandoned+1
	}
	if steady > t.Settled {
		t.Settled, t.Waited = min(steady, t.k-1), 0
	}
	return steady
}

// deflate makes each row from first on a unit vector at right angles to those before it.
func deflate(m *mat.Dense, first int) {
	k, _ := m.Dims()
	for i := first; i < k; i++ {
		row := m.RawRowView(i)
		for axis := 0; ; axis++ { // A row that the others span gives way to an axis that they do not.
			before := floats.Norm(row, 2)
			for j := range i {
				floats.AddScaled(row, -floats.Dot(row, m.RawRowView(j)), m.RawRowView(j))
			}
			if after := floats.Norm(row, 2); after > 1e-8*before || axis == k {
				floats.Scale(1/after, row)
				break
			}
			clear(row)
			row[axis] = 1
		}
	}
}

// nearestRotation returns (m·mᵀ)^(−1/2)·m, or for a singular m another rotation.
func nearestRotation(m *mat.Dense) (*mat.Dense, error) {
	values, vectors, err := eigen(times(m, m.T()))
	if err != nil {
		return nil, err
	}
	if values[len(values)-1] <= 1e-13*values[0] {
		var s mat.SVD
		if !s.Factorize(m, mat.SVDThin) {
			return nil, errRange
		}
		var u, v mat.Dense
		s.UTo(&u)
		s.VTo(&v)
		return times(&u, v.T()), nil
	}
	return times(scaleColumns(mat.DenseCopyOf(vectors.T()), values, -0.5), times(vectors, m)), nil
}

func (*trainer) Keep() error { return nil }

const (
	rotationMember = "rotation"
	stateMember    = "sources"
)

func (t *trainer) Save(f *modelfile.File) error {
	// The rotation is saved with the whitening, whose signs another backend may choose otherwise.
	modelfile.Put(f, rotationMember, t.rotation.RawMatrix().Data)
	modelfile.Put(f, "forward", t.white.forward.RawMatrix().Data)
	modelfile.Put(f, "back", t.white.back.RawMatrix().Data)
	f.PutJSON(stateMember, t.state)
	return f.Err()
}

func (t *trainer) Restore(f *modelfile.File) error {
	t.rotation = mat.NewDense(t.k, t.k, nil)
	for member, m := range map[string]*mat.Dense{rotationMember: t.rotation, "forward": t.white.forward, "back": t.white.back} {
		values, err := modelfile.Get[float64](f, member, len(m.RawMatrix().Data))
		if err != nil {
			return fmt.Errorf("the checkpoint is not of %d sources: %w", t.k, err)
		}
		copy(m.RawMatrix().Data, values)
	}
	if err := f.GetJSON(stateMember, &t.state); err != nil {
		return err
	}
	if t.Settled < 0 || t.Settled >= t.k || len(t.Gaps) != t.k || len(t.Changes) != t.k || len(t.Calm) != t.k {
		return fmt.Errorf("the checkpoint is not of %d sources", t.k)
	}
	return nil
}

// arrange orders the sources by the variance that they explain, and turns each so
// that its largest effect on a column is positive. It returns their shares.
func (t *trainer) arrange() (explained []float64) {
	patterns := scaleColumns(t.held.then(t.white).then(basis{t.rotation, t.rotation}).back, t.units, 1)
	variances, arranged := make([]float64, t.k), mat.NewDense(t.k, t.k, nil)
	for i := range variances {
		variances[i] = floats.Dot(patterns.RawRowView(i), patterns.RawRowView(i))
	}
	for to, from := range eval.Top(variances, t.k) {
		pattern := patterns.RawRowView(from)
		floats.ScaleTo(arranged.RawRowView(to), math.Copysign(1, floats.Max(pattern)+floats.Min(pattern)), t.rotation.RawRowView(from))
		explained = append(explained, min(variances[from]/cmp.Or(t.total, 1), 1))
	}
	t.rotation = arranged
	return explained
}

func (t *trainer) model(set *data.Set, result *train.Result) (*Model, error) {
	explained := t.arrange()
	sources := t.white.then(basis{t.rotation, t.rotation})
	whole := t.held.then(sources)
	m := &Model{Mixing: single(scaleColumns(whole.back, t.standard.Scale, 1)), Unmixing: single(scaleColumns(whole.forward, t.standard.Scale, -1)), Mean: t.standard.Shift}
	if m.Mixing.Validate() != nil || m.Unmixing.Validate() != nil {
		return nil, errRange
	}
	summarizer, directions := models.NewSummarizer(set, t.k), single(scaleColumns(sources.forward, t.scales, -1))
	step := max(1<<18/t.k/kernels.Fan, 1) * kernels.Fan
	lines := data.NewDense(t.k, min(step, set.Rows()))
	for first := 0; first < set.Rows(); first += step {
		lines.Cols = min(step, set.Rows()-first)
		lines.Values = lines.Values[:t.k*lines.Cols]
		if err := t.run.Project(lines, directions, first); err != nil {
			return nil, err
		}
		summarizer.AddScoreLines(first, lines)
	}
	summary := summarizer.Summary()
	summary.Component, summary.Factors = "source", &models.Factors{Signed: true, Measure: "variance", Explained: explained}
	if summary.Shares = []float64{1}; t.k > 1 { // The sources' own variances are all 1.
		summary.Shares = floats.ScaleTo(make([]float64, t.k), 1/floats.Sum(explained), explained)
	}
	summary.Facts = append(summary.Facts, models.Fact{Name: "method", Text: fmt.Sprintf("%s, with the %s contrast", t.cfg.Method, t.cfg.Contrast)})
	loadings := m.Mixing
	if t.cfg.Standardize {
		loadings = single(whole.back)
		summary.Facts = append(summary.Facts, models.Fact{Name: "loadings", Text: "in standard deviations of each column"})
	}
	m.Fitted = models.NewFitted(result, loadings, summary)
	return m, nil
}
