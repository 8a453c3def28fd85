package pca

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/svd"
	"github.com/gpufit/gpufit/models/terms"
	"github.com/gpufit/gpufit/models/train"
)

// trainer runs a decomposition under the common loop.
type trainer struct {
	*svd.Iteration
	opts   *train.Options
	result *svd.Result
}

func (t *trainer) Start(int) error { return t.Iteration.Start(random.New(t.opts.Seed, "svd")) }

func (t *trainer) Step(train.Position) (train.Outcome, error) {
	change, err := t.Iteration.Step()
	return train.Outcome{Objective: t.Captured(), Measured: true, Converged: change <= t.opts.Tolerance}, err
}

func (t *trainer) Keep() (err error) {
	t.result, err = t.Finish()
	return err
}

// measures name what each model's components explain.
var measures = map[string]string{pcaName: "variance", lsaName: "sum of squares"}

func fit(ctx context.Context, backend kernels.Backend, job train.Job, cfg Config) (_ *Model, err error) {
	set, centred := job.Data, job.Model == pcaName
	s, points, moments, err := learnSpace(set, cfg, centred, kernels.HostThreads(backend))
	if err != nil {
		return nil, err
	}
	k, squares := min(cfg.Components, set.Rows(), set.Cols()), s.squares(moments)
	if k < cfg.Components {
		job.Options.Noticef("k is cut to %[3]d, the most that a %[1]d×%[2]d matrix has", set.Rows(), set.Cols(), k)
	}
	total := floats.Sum(squares)
	if j := floats.MaxIdx(squares); centred && set.Cols() > 2 && squares[j] > 0.9*total {
		job.Options.Noticef("column %s holds %.1f%% of the variance; if the columns have different units, give --standardize", set.Schema.Column(j), 100*squares[j]/total)
	}
	x, roots := weighRows(s.matrix(points), set.Weights)
	a := svd.Operator{Norm: math.Sqrt(total)}
	if centred {
		a.Shift = [2][]float32{kernels.ByRows: roots, kernels.ByColumns: s.centre()}
	}
	x.FactorCols = svd.FactorCols(k)
	if a.Run, err = backend.OpenMatrix(x); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, a.Run.Close()) }()
	t := &trainer{opts: job.Options}
	if t.Iteration, err = svd.NewIteration(backend, a, k); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	job.Objective, job.Items, job.Unit, job.StepConverges = "share of the "+measures[job.Model]+" explained", int64(set.Rows()), "rows", true
	run, err := train.Run(ctx, job, t)
	if err != nil {
		return nil, err
	}
	defer t.result.Release()
	m := &Model{SingularValues: t.result.Values, space: s}
	for _, v := range m.SingularValues {
		m.Variances = append(m.Variances, v*v/degreesOfFreedom(moments.Weight, centred))
	}
	summary := summarize(set, t.result, total, measures[job.Model])
	if summary.Words = set.Corpus != nil || s.Weighting != terms.Unweighted; s.Weighting != terms.Unweighted {
		summary.Facts = append(summary.Facts, models.Fact{Name: "weighting", Text: string(s.Weighting) + ", with rows scaled to length 1"})
	}
	m.Fitted = models.NewFitted(run, complete(t.result), summary)
	offCentre := make([]float32, set.Cols())
	for j, mean := range moments.Mean {
		offCentre[j] = float32(mean - s.mean[j])
	}
	m.usual = m.scoresOf(offCentre)
	return m, nil
}

// degreesOfFreedom divides a sum of squares into a variance. Weights that sum to
// under 2 cannot be counts of rows, so the mean takes none of them.
func degreesOfFreedom(weight float64, centred bool) float64 {
	if centred && weight >= 2 {
		return weight - 1
	}
	return weight
}

// weighRows returns x with each row multiplied by the root of its weight, and those roots.
func weighRows(x kernels.Matrix, weights []float32) (_ kernels.Matrix, roots []float32) {
	roots = slices.Repeat([]float32{1}, x.Len(kernels.ByRows))
	if weights == nil {
		return x, roots
	}
	values := slices.Clone(x.Values())
	var row func(r int) []float32
	if x.Dense != nil {
		x.Dense = &data.Dense{Rows: x.Dense.Rows, Cols: x.Dense.Cols, Values: values}
		row = x.Dense.Row
	} else {
		x.Sparse = &data.Sparse{Cols: x.Sparse.Cols, Offsets: x.Sparse.Offsets, Index: x.Sparse.Index, Values: values}
		row = func(r int) []float32 { return values[x.Sparse.Offsets[r]:x.Sparse.Offsets[r+1]] }
	}
	for r, w := range weights {
		roots[r] = float32(math.Sqrt(float64(w)))
		blas32.Scal(roots[r], vector(row(r)))
	}
	return x, roots
}

func vector(values []float32) blas32.Vector {
	return blas32.Vector{N: len(values), Inc: 1, Data: values}
}

// complete returns the right vectors as rows. Those past the rank become unit
// vectors at right angles to the rest, each from the axis that the rest use least.
// Faint ones, which rounding bends, are put right too.
func complete(r *svd.Result) *data.Dense {
	components, faint := r.Right.Transposed(), 1e-4*r.Values[0]
	if slices.Min(r.Values) > faint {
		return components
	}
	used := make([]float64, components.Cols)
	for k, value := range r.Values {
		row := components.Row(k)
		if value == 0 {
			row[floats.MinIdx(used)] = 1
		}
		if value <= faint {
			for earlier := range k {
				other := vector(components.Row(earlier))
				blas32.Axpy(-blas32.Dot(other, vector(row)), other, vector(row))
			}
			terms.Normalize(row)
		}
		for j, v := range row {
			used[j] += float64(v * v)
		}
	}
	return components
}

// summarize takes the rows' scores from the left vectors, which it overwrites.
func summarize(set *data.Set, r *svd.Result, total float64, measure string) models.Summary {
	for row := range set.Rows() {
		scores := r.Left.Row(row)
		for k, v := range r.Values {
			scores[k] *= float32(v)
		}
	}
	summary := models.SummarizeScores(set, r.Left)
	explained := make([]float64, len(r.Values))
	for k, v := range r.Values {
		explained[k] = min(v*v/cmp.Or(total, 1), 1)
	}
	summary.Factors = &models.Factors{Signed: true, Measure: measure, Explained: explained}
	if set.Corpus != nil {
		summary.Tokens = int64(len(set.Corpus.Words))
	}
	return summary
}
