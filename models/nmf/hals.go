package nmf

import (
	"cmp"
	"errors"
	"math"

	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/train"
)

// hals is hierarchical alternating least squares with extrapolation. Each side is
// fitted to where the other is heading, not to where it is.
type hals struct {
	*solver
	momentum
	// lastW is W before its extrapolation, nextW is space, and aheadH is H after its own.
	lastW, nextW, aheadH kernels.Factor
	halfNorm             float64 // ½‖X‖²
	sweeps               [2]int
	tolerance            float64
	// faintest is the result of faintestColumn, or 0 until the fit comes close.
	faintest float64
}

// momentum says how far to extrapolate.
type momentum struct {
	// Stride is the fraction of the last move that is made again, up to Limit.
	Stride float64 `json:"stride"`
	Limit  float64 `json:"limit"`
	// Moving is unset at the start, and after an iteration was discarded.
	Moving bool `json:"moving"`
	// Best is the objective of the solver's factors.
	Best float64 `json:"best"`
}

func newHALS(s *solver, tolerance float64) (*hals, error) {
	x := s.Run.Matrix()
	t := &hals{solver: s, tolerance: tolerance, halfNorm: kernels.SquaredNorm(x.Values()) / 2, momentum: momentum{Stride: 0.5, Limit: 1, Best: math.MaxFloat64}}
	// The sweeps of a side may cost about a quarter of what its product does.
	// However few its entries, a row costs as much as leastEntries to pass through an iteration.
	const leastEntries = 128
	product := float64(len(x.Values()))
	if x.Sparse != nil {
		product *= 8 // A gathered row costs that many that are read in order.
	}
	for _, side := range nonneg.Sides {
		t.sweeps[side] = int(min(1+max(product/float64(x.Len(side)), leastEntries)/float64(4*s.Rank), 10))
	}
	return t, cmp.Or(s.Make(nonneg.W, &s.targets[nonneg.W], &t.lastW, &t.nextW), s.Make(nonneg.H, &s.targets[nonneg.H], &t.aheadH))
}

// descend fits one side to other, and returns half the squared error, less ½‖X‖².
func (t *hals) descend(side kernels.Side, out, start, other kernels.Factor) (float64, error) {
	gram, err := normalEquations(t.Pair, side, t.targets[side], other)
	if err != nil {
		return 0, err
	}
	fit, err := t.Backend.Descend(kernels.Descent{Out: out, Start: start, Targets: t.targets[side], Gram: gram, L1: t.L1, L2: t.L2, Sweeps: t.sweeps[side]})
	return fit / 2, err
}

// try makes an iteration into nextW and aheadH, and returns their objective.
func (t *hals) try() (float64, error) {
	h, stride := t.Factors[nonneg.H], 0.0
	if t.Moving {
		h, stride = t.aheadH, t.Stride
	}
	if _, err := t.descend(nonneg.W, t.nextW, t.Factors[nonneg.W], h); err != nil {
		return 0, err
	}
	if err := t.Backend.Extrapolate(t.lastW, t.lastW, t.nextW, float32(stride)); err != nil {
		return 0, err
	}
	t.lastW, t.nextW = t.nextW, t.lastW
	fit, err := t.descend(nonneg.H, t.aheadH, h, t.nextW)
	if err != nil {
		return 0, err
	}
	trial, loss := [2]kernels.Factor{t.nextW, t.aheadH}, t.halfNorm+fit
	// In a close fit, rounding would swamp that difference.
	if loss < 1e-3*t.halfNorm {
		pair := *t.Pair
		pair.Factors = trial
		loss, err = pair.HalfSquares(false)
	}
	penalty, penaltyErr := t.penalty(trial)
	return loss + penalty, cmp.Or(err, penaltyErr)
}

func (t *hals) Step(at train.Position) (train.Outcome, error) {
	const growth, limitGrowth, shrinkage = 1.05, 1.01, 1.5
	objective, err := t.try()
	switch {
	case err != nil:
		return train.Outcome{}, err
	case t.Moving && !(objective <= t.Best):
		t.Moving, t.Limit, t.Stride = false, t.Stride, t.Stride/shrinkage
	default:
		// Without extrapolation the loss cannot rise, but for rounding.
		t.Moving, t.Best = true, min(t.Best, objective)
		t.Stride, t.Limit = min(t.Limit, growth*t.Stride), min(1, limitGrowth*t.Limit)
		w, h := &t.Factors[nonneg.W], &t.Factors[nonneg.H]
		err = t.Backend.Extrapolate(*h, *h, t.aheadH, float32(t.Stride))
		*w, t.nextW, *h, t.aheadH = t.nextW, *w, t.aheadH, *h
	}
	exact, exactErr := t.exact()
	return train.Outcome{Objective: t.Best * t.lossUnit(), Measured: exact || nonneg.Due(at), Converged: exact}, cmp.Or(err, exactErr)
}

func (t *hals) Save(f *modelfile.File) error {
	f.PutJSON("momentum", t.momentum)
	return errors.Join(t.solver.Save(f), train.SaveFactor(f, "last_w", t.lastW), train.SaveFactor(f, "ahead_h", t.aheadH))
}

func (t *hals) Restore(f *modelfile.File) error {
	return errors.Join(f.GetJSON("momentum", &t.momentum), t.solver.Restore(f), train.RestoreFactor(f, "last_w", t.lastW), train.RestoreFactor(f, "ahead_h", t.aheadH))
}
