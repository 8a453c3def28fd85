package gaussian

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/mixture"
	"github.com/gpufit/gpufit/models/scaling"
	"github.com/gpufit/gpufit/models/train"
)

// Settings are those that the Gaussian mixtures share.
type Settings struct {
	Covariance Shape `json:"covariance" flag:"covariance" choices:"full,tied,diagonal,spherical" help:"full (default), tied, diagonal or spherical"`
	// Standardize affects the start and the spherical shape. The other shapes fit
	// each column's scale in any case.
	Standardize bool    `json:"standardize" flag:"standardize" help:"treat each column in units of its standard deviation; results stay in the input's units"`
	PriorScale  float64 `json:"prior_scale" flag:"prior-scale" help:"a cluster's expected variance, as a fraction of each column's (default: judged from near neighbours)"`

	mixture.Settings
}

// Validate checks the settings and fills in the shape.
func (s *Settings) Validate() error {
	if s.PriorScale != 0 && !(s.PriorScale >= 1e-12 && s.PriorScale <= 1e6) {
		return fmt.Errorf("the prior scale must be from 1e-12 to 1e6, not %g", s.PriorScale)
	}
	s.Covariance = cmp.Or(s.Covariance, Full)
	return errors.Join(s.Covariance.validate(), s.Settings.Validate())
}

// Method is a way of fitting.
type Method string

// The methods.
const (
	EM          Method = "em"
	Greedy      Method = "greedy"
	Gradient    Method = "gradient"
	Gibbs       Method = "gibbs"
	Variational Method = "variational"
)

// methods gives each one's objective and its iteration, which returns that
// objective's sum over the rows.
var methods = map[Method]struct {
	objective string
	step      func(*trainer, train.Position) (float64, error)
}{
	EM:          {"log-likelihood per row", (*trainer).em},
	Greedy:      {"classification log-likelihood per row", (*trainer).em},
	Gradient:    {"log-likelihood per row", (*trainer).gradient},
	Gibbs:       {"log-likelihood per row", (*trainer).gibbs},
	Variational: {"evidence bound per row", (*trainer).variational},
}

// Plan is a fit, as a model's valid configuration describes it.
type Plan struct {
	// Model is the model's name, and Config points to its configuration, which holds Settings.
	Model  string
	Config any
	*Settings

	Clusters int
	Method   Method
	Weights  mixture.WeightPrior
	// Floor is added to every variance by the methods that have no prior. 0 means
	// a floor that scales with the data.
	Floor float64
	// Initial, unless nil, takes the place of the k-means start.
	Initial *Parameters
}

// Fit carries out a plan.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, plan Plan) (_ *Model, err error) {
	t := &trainer{Plan: plan, ctx: plan.Together(ctx), backend: backend}
	if err := t.open(set); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.run.Close()) }()
	result, err := train.Run(ctx, t.Job(t.Model, t.Config, set, methods[t.Method].objective, t.Method == Gibbs), t)
	if err != nil {
		return nil, err
	}
	return t.model(set, result)
}

// trainer is a fit under way.
type trainer struct {
	Plan
	layout
	ctx     context.Context
	backend kernels.Backend
	points  kernels.Points
	run     kernels.MixtureRun[*kernels.Gaussians]

	scaling *scaling.Scaling // nil unless standardising
	prior   Prior
	learns  bool      // the prior, from the clusters
	floors  []float64 // laid out as one cluster's covariance is
	// row is the weight of the lightest row.
	row float64

	state
	kept state
}

func (t *trainer) open(set *data.Set) (err error) {
	if err := errors.Join(t.ctx.Err(), set.Validate()); err != nil {
		return err
	}
	if t.points.Dense, err = denseRows(set); err != nil {
		return err
	}
	t.points.Weights = set.Weights
	t.layout = layout{shape: t.Covariance, k: t.Clusters, d: set.Cols(), units: slices.Repeat([]float64{1}, set.Cols()), threads: kernels.HostThreads(t.backend)}
	parameters := int64(t.d)
	if t.shape == Full {
		parameters += int64(t.d) * int64(t.d)
	}
	if err := mixture.CheckRoom(t.k, t.d, parameters); err != nil {
		return err
	}
	if t.run, err = t.layout.open(t.backend, t.points.Dense, set.Weights); err != nil {
		return err
	}
	if err := t.prepare(set); err != nil {
		return errors.Join(err, t.run.Close())
	}
	return nil
}

// prepare fills in all that depends on the data.
func (t *trainer) prepare(set *data.Set) (err error) {
	if mixture.TotalWeight(set) == 0 {
		return mixture.ErrNoRows
	}
	drawn := 0
	if t.Method == Gibbs {
		drawn = t.drawSize(t.k)
	}
	if t.Initial != nil {
		t.Restarts = cmp.Or(t.Restarts, 1)
	}
	if err := t.ResolveFor(set, t.k, drawn); err != nil {
		return err
	}
	columns := scaling.Measure(t.points, t.threads)
	if t.prior, err = newPrior(t.points, columns, t.PriorScale, &set.Schema); err != nil {
		return err
	}
	if t.Standardize {
		if t.scaling = columns.Standard(); t.shape == Spherical {
			t.units = t.startUnits()
		}
	}
	floors := slices.Repeat([]float64{t.Floor}, t.d)
	if t.Floor == 0 {
		floats.ScaleTo(floors, floorFraction, t.prior.Variances)
	}
	t.floors, t.row = t.resized(1).diagonal(floors), columns.Weight/float64(set.Rows())
	for _, w := range set.Weights {
		if w > 0 {
			t.row = min(t.row, float64(w))
		}
	}
	t.learns = t.Weights.Process && t.shape == Full && t.PriorScale == 0
	if t.side() > 1 && t.PriorScale == 0 {
		return t.prior.narrow(t.points, t.layout)
	}
	return nil
}

// maxDenseValues is the most values that a sparse input may unpack to.
const maxDenseValues = 1 << 30

func denseRows(set *data.Set) (*data.Dense, error) {
	switch {
	case set.Dense != nil:
		return set.Dense, nil
	case set.Corpus != nil:
		return nil, errors.New("a Gaussian mixture needs numbers, and the input is text: the model multinomial clusters documents")
	case set.Cols() > maxDenseValues/max(set.Rows(), 1):
		return nil, fmt.Errorf("a Gaussian mixture needs dense rows, and this sparse %d×%d matrix would be over %d values: try the model multinomial or kmeans", set.Rows(), set.Cols(), maxDenseValues)
	}
	dense := data.NewDense(set.Rows(), set.Cols())
	for r := range dense.Rows {
		kernels.Points{Sparse: set.Sparse}.CopyRow(dense.Row(r), r)
	}
	return dense, nil
}

func (l layout) open(backend kernels.Backend, points *data.Dense, weights []float32) (kernels.MixtureRun[*kernels.Gaussians], error) {
	return backend.OpenGaussians(kernels.GaussianSpec{
		MixtureSpec: kernels.MixtureSpec{Components: l.k, Weights: weights}, Points: points, Covariance: kernelLayouts[l.shape],
	})
}

func (t *trainer) pass(g *kernels.Gaussians, pass kernels.MixturePass) (*statistics, error) {
	stats, err := t.run.Pass(g, pass)
	if err != nil {
		return nil, err
	}
	return t.statistics(stats, g.Means), nil
}

func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	if t.Repeated {
		return train.Outcome{Objective: t.Objective / t.stats.total, Measured: true, Converged: true}, nil
	}
	before := t.Objective
	objective, err := methods[t.Method].step(t, at)
	if err != nil {
		return train.Outcome{}, err
	}
	t.Objective = objective
	// A fall counts too: it means that rounding, or sampling, now outweighs the gains.
	converged := objective-before <= t.Tolerance*t.stats.total && t.Moved < at.Iteration
	return train.Outcome{Objective: objective / t.stats.total, Measured: true, Converged: converged}, nil
}

func (t *trainer) Keep() error {
	t.kept = t.state
	return nil
}

// model ends with a pass under the fitted parameters, so that the summary's
// labels are those of a prediction.
func (t *trainer) model(set *data.Set, result *train.Result) (_ *Model, err error) {
	m := &Model{Parameters: *t.kept.parameters, Chain: t.kept.chain, Prior: t.kept.Prior, WeightPrior: t.Weights, layout: t.layout}
	run := t.run
	if t.Weights.Process {
		t.prune(m)
		// The rows are uploaded again for fewer clusters, but never twice at once.
		if err := t.run.Close(); err != nil {
			return nil, err
		}
		if run, err = m.layout.open(t.backend, t.points.Dense, nil); err != nil {
			return nil, err
		}
		t.run = run
	}
	components := &data.Dense{Rows: m.layout.k, Cols: t.d, Values: num.Convert[float32](m.Means)}
	m.Means = num.Convert[float64](components.Values)
	if m.kernel = t.kept.kernel; t.kept.factored != t.kept.parameters {
		if m.kernel, err = m.gaussians(m.layout, true); err != nil {
			return nil, err
		}
	}
	assignment, err := mixture.Assign(run, m.kernel, set.Rows(), components.Rows)
	defer assignment.Release()
	if err != nil {
		return nil, err
	}
	summary := models.SummarizeClusters(set, assignment)
	summary.Shares, summary.Facts = m.Weights, t.facts(m)
	if !t.Weights.Process {
		t.NoticeEmpty(summary.Clusters.Sizes)
	}
	t.noticeCollapsed()
	m.Fitted = models.NewFitted(result, components, summary)
	return m, nil
}

func (t *trainer) facts(m *Model) []models.Fact {
	facts := []models.Fact{{Name: "method", Text: string(t.Method)}, {Name: "covariance", Text: string(t.shape)}}
	if t.Standardize {
		facts[1].Text += ", of standardised columns"
	}
	if t.kept.Reseeds > 0 {
		facts = append(facts, models.Fact{Name: "collapsed clusters reseeded", Text: fmt.Sprint(t.kept.Reseeds)})
	}
	if t.Weights.Process {
		facts = append(facts, t.processFacts(m)...)
	}
	return facts
}
