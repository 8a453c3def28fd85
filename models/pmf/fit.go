package pmf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/train"
)

// side is the users or the items during a fit. values has a column for each
// factor and then the bias. scales is nil unless the method is Robust.
type side struct {
	rows                                    int
	values, variances, scales, errors, ones kernels.Factor
	// draws are those of values that Gibbs has kept, one after another, and
	// spreads are their variances; see keepDraw.
	draws, spreads []float32
}

// state is all that a step hands to the next, besides the sides.
type state struct {
	// Noise is the precision of a standardised rating.
	Noise float64 `json:"noise"`
	// Shapes are those of the gamma priors on each side's noise scales.
	Shapes    [2]float64 `json:"shapes"`
	Objective float64    `json:"objective"`
}

type trainer struct {
	state
	cfg     *Config
	backend kernels.Backend
	table   *table
	run     kernels.MatrixRun
	sides   [2]side
	open    kernels.Closers
	// width is the number of factors, and 1 for the bias.
	width int
}

var objectives = map[Method]string{
	MAP: "log-posterior per rating", Gibbs: "log-likelihood per rating",
	VB: "evidence bound per rating", Sparse: "evidence bound per rating", Robust: "evidence bound per rating",
}

// Fit fits a model to set's Ratings.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	t := &trainer{cfg: &cfg, backend: backend, width: cfg.Rank + 1}
	if t.table, err = newTable(set, cfg.Noticef); err != nil {
		return nil, err
	}
	// On any backend, the host holds the spreads, and the model's means and variances.
	each := 4 * int64(t.width) * int64(t.table.Rows()+t.table.Cols)
	if err := memory.Check(fmt.Sprintf("the factors of %d users and %d items", t.table.Rows(), t.table.Cols), 3*each); err != nil {
		return nil, err
	}
	if cfg.Method == Gibbs {
		const budget = 512 << 20
		cfg.Samples = cmp.Or(cfg.Samples, int(min(max(budget/each, 10), 50)))
		// The model ends with a second copy of them.
		if err := memory.Check(fmt.Sprintf("%d samples of the factors", t.samples()), 2*each*int64(t.samples())); err != nil {
			return nil, err
		}
	}
	defer func() { err = errors.Join(err, t.open.Close()) }()
	if err := t.allocate(); err != nil {
		return nil, err
	}
	result, err := train.Run(ctx, train.Job{
		Model: name, Config: &cfg, Options: &cfg.Options, Data: set,
		Objective: objectives[cfg.Method], Items: int64(len(t.table.Values)), Unit: "ratings", StepConverges: true,
	}, t)
	if err != nil {
		return nil, err
	}
	return t.model(result, set.Rows())
}

func (t *trainer) allocate() (err error) {
	t.run, err = t.backend.OpenMatrix(kernels.Matrix{Sparse: t.table.Sparse})
	t.open.Add(t.run)
	for i := range t.sides {
		s := &t.sides[i]
		s.rows = len(t.table.ids[i])
		filled := func(wanted bool, cols int, value float32) (f kernels.Factor) {
			if wanted && err == nil {
				f, err = kernels.UploadFactor(t.backend, &data.Dense{Rows: s.rows, Cols: cols, Values: slices.Repeat([]float32{value}, s.rows*cols)})
				t.open.Add(f)
			}
			return f
		}
		s.values, s.errors, s.ones = filled(true, t.width, 0), filled(true, 2, 0), filled(true, 1, 1)
		s.spreads = make([]float32, s.rows*t.width)
		s.variances, s.scales = filled(true, t.width, 0), filled(t.cfg.Method == Robust, 1, 1)
	}
	return err
}

// Start draws the items' factors. The users' follow from them.
func (t *trainer) Start(int) error {
	t.state = state{Noise: 1, Shapes: [2]float64{firstShape, firstShape}}
	start, key := data.NewDense(t.sides[items].values.Shape()), random.New(t.cfg.Seed, "item factors")
	for i := range start.Values {
		if i%t.width < t.cfg.Rank {
			start.Values[i] = float32(kernels.Normal(key.At(int64(i))) / math.Sqrt(float64(t.cfg.Rank)))
		}
	}
	return t.sides[items].values.Upload(start)
}

func (t *trainer) Step(at train.Position) (out train.Outcome, err error) {
	method, warmUp := t.cfg.Method, min(10, t.cfg.Iterations/8)
	if method == Sparse {
		warmUp = t.burnIn()
	}
	switch {
	// Priors learned from random factors would shrink them all away.
	case at.Iteration <= warmUp:
		_, squares, err := t.stepMAP(0.5)
		if t.Noise = t.ratings() / squares; err == nil && method == Sparse && at.Iteration == warmUp {
			err = t.turnToAxes()
		}
		return out, err
	// These two take the noise as given. Their own errors would understate it.
	case (method == MAP || method == Gibbs) && at.Iteration <= t.burnIn():
		_, err = t.stepVariational()
		return out, err
	case method == MAP:
		out.Objective, _, err = t.stepMAP(cmp.Or(t.cfg.Penalty, 1))
	case method == Gibbs:
		out.Objective, err = t.stepGibbs(at.Iteration)
	default:
		out.Objective, err = t.stepVariational()
	}
	// Each is a log-density of the ratings in their own units.
	out.Objective = out.Objective/t.ratings() - math.Log(t.table.Scale*math.Sqrt(2*math.Pi))
	out.Measured, out.Converged = true, method != Gibbs && math.Abs(out.Objective-t.Objective) < t.cfg.Tolerance
	t.Objective = out.Objective
	return out, err
}

func (t *trainer) burnIn() int { return min(25, t.cfg.Iterations/4) }

func (t *trainer) ratings() float64 { return float64(len(t.table.Values)) }

// solve returns the plain solve of a side under a prior, whose precision is row-major.
func (t *trainer) solve(which int, precision, shift []float64) kernels.Solve {
	return kernels.Solve{
		Side: kernels.Side(which), Out: t.sides[which].values, Other: t.sides[1-which].values, Errors: t.sides[which].errors,
		Precision: num.Convert[float32](precision), Shift: num.Convert[float32](shift), Noise: float32(t.Noise),
	}
}

// moments returns the sums of a side's values and of their products.
func (t *trainer) moments(s *side) (sums, products []float64, err error) {
	if sums, err = t.backend.Gram(s.ones, s.values); err == nil {
		products, err = t.backend.Gram(s.values, s.values)
	}
	return sums, products, err
}

// squaredError returns the total after the items' solve, which float32 cannot see below a floor.
func (t *trainer) squaredError() (float64, error) {
	const floor = 1e-6
	s := &t.sides[items]
	sums, err := t.backend.Gram(cmp.Or(s.scales, s.ones), s.errors)
	if err != nil {
		return 0, err
	}
	return sums[0] + floor*t.ratings(), nil
}

// Keep does nothing: there is one start, and the model is taken from its end.
func (t *trainer) Keep() error { return nil }

// eachFactor visits the factors that a checkpoint holds.
func (t *trainer) eachFactor(f *modelfile.File, visit func(*modelfile.File, string, kernels.Factor) error) error {
	for i, s := range t.sides {
		for j, factor := range []kernels.Factor{s.values, s.variances, s.scales} {
			if factor == nil {
				continue
			}
			if err := visit(f, sideNames[i]+[]string{"_values", "_variances", "_scales"}[j], factor); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *trainer) Save(f *modelfile.File) error {
	f.PutJSON("state", t.state)
	for i, s := range t.sides {
		modelfile.Put(f, sideNames[i]+"_draws", s.draws, len(s.draws)/(s.rows*t.width), s.rows*t.width)
	}
	modelfile.Put(f, "item_spreads", t.sides[items].spreads)
	return t.eachFactor(f, train.SaveFactor)
}

func (t *trainer) Restore(f *modelfile.File) (err error) {
	err = f.GetJSON("state", &t.state)
	for i := 0; i < len(t.sides) && err == nil; i++ {
		t.sides[i].draws, err = modelfile.Get[float32](f, sideNames[i]+"_draws", -1, t.sides[i].rows*t.width)
	}
	if u, v := &t.sides[users], &t.sides[items]; err == nil && len(u.draws)/u.rows != len(v.draws)/v.rows {
		return errors.New("it has more draws of one side than of the other")
	}
	if s := &t.sides[items]; err == nil {
		s.spreads, err = modelfile.Get[float32](f, "item_spreads", len(s.spreads))
	}
	return cmp.Or(err, t.eachFactor(f, train.RestoreFactor))
}
