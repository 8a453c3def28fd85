package modeltest

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/group/grouptest"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// RankTolerance bounds how far a short fit on several ranks is from a lone one:
// in its objective, as a fraction, and in its components, as a fraction of their
// largest value. Only the rounding of sums differs.
const RankTolerance = 1e-4

// Ranks checks each variant of a model that says it Splits. open returns the
// backend of a rank, or that of a lone process for nil.
func Ranks(t *testing.T, spec models.Spec, open func(*group.Group) kernels.Backend) {
	if !models.Splits(spec.NewConfig()) {
		t.Skip("the model does not run on several ranks")
	}
	eachSubject(t, spec, open(nil), effort{rows: 240, iterations: 6}, func(t *testing.T, s subject) {
		config := spec.NewConfig()
		if s.setting != "" {
			must(t, models.Set(config, s.setting, s.value))
		}
		if must(t, config.Resolve()); !models.Splits(config) {
			t.Skip("the variant does not run on several ranks")
		}
		if s.setting != "" {
			s.checkRanks(t, open, t.Context(), t.Context())
			return
		}
		last := &countdown{t.Context(), 0, math.MaxInt}
		s.checkRanks(t, open, t.Context(), t.Context(), last)
		s.checkOneRankCancelled(t, last.looks, open)
	})
}

// onRanks fits on each of some ranks, with the context that it is given.
func (s subject) onRanks(t *testing.T, contexts []context.Context, open func(*group.Group) kernels.Backend) ([]models.Model, []error) {
	fits, errs := make([]models.Model, len(contexts)), make([]error, len(contexts))
	must(t, grouptest.Run(len(contexts), func(g *group.Group) error {
		rank := s
		rank.backend = open(g)
		fits[g.Rank()], errs[g.Rank()] = rank.fit(contexts[g.Rank()], t, func(_ models.Config, opts *train.Options) { opts.Group = g })
		return rank.backend.Close()
	}))
	return fits, errs
}

func (s subject) checkRanks(t *testing.T, open func(*group.Group) kernels.Backend, contexts ...context.Context) {
	fits, errs := s.onRanks(t, contexts, open)
	ranks := len(fits)
	must(t, errors.Join(errs...))
	first := saved(t, fits[0])
	for rank, fit := range fits[1:] {
		if !bytes.Equal(saved(t, fit), first) {
			t.Errorf("ranks 0 and %d of %d have different files", rank+1, ranks)
		}
	}
	got, want := fits[0].Common(), s.model.Common()
	if got.Size() != want.Size() {
		t.Fatalf("%d ranks find %d components, and one %d", ranks, got.Size(), want.Size())
	}
	gap := distance(got.Components, want.Components)
	objective := math.Abs(got.Summary.Curve.Objective()/want.Summary.Curve.Objective() - 1)
	t.Logf("on %d ranks the components differ by %.1e, and the objective by %.1e", ranks, gap, objective)
	if !(gap <= RankTolerance && objective <= RankTolerance) {
		t.Fail()
	}
}

// distance returns how far a row of want can be from its match in got, as a
// fraction of the largest value. Rounding may choose between two restarts that
// differ only in the order of their components.
func distance(got, want *data.Dense) (gap float64) {
	for k := range want.Rows {
		nearest := math.Inf(1)
		for other := range got.Rows {
			worst := 0.0
			for j, v := range want.Row(k) {
				worst = max(worst, math.Abs(float64(got.Row(other)[j]-v)))
			}
			nearest = min(nearest, worst)
		}
		gap = max(gap, nearest)
	}
	return gap / float64(max(slices.Max(want.Values), -slices.Min(want.Values)))
}

// countdown is cancelled once Err has been called so many times.
type countdown struct {
	context.Context
	looks, allowed int
}

func (c *countdown) Err() error {
	if c.looks++; c.looks > c.allowed {
		return context.Canceled
	}
	return nil
}

// checkOneRankCancelled cancels one rank at the start of a fit, within it and at
// its end. The other must stop with it, and not find it gone.
func (s subject) checkOneRankCancelled(t *testing.T, looks int, open func(*group.Group) kernels.Backend) {
	for _, allowed := range []int{0, 1, 2, 3, 5, looks - 1} {
		_, errs := s.onRanks(t, []context.Context{t.Context(), &countdown{t.Context(), 0, min(allowed, looks-1)}}, open)
		if !errors.Is(errs[0], context.Canceled) || !errors.Is(errs[1], context.Canceled) {
			t.Errorf("with rank 1 cancelled after %d looks of %d, the ranks gave %q", allowed, looks, errs)
		}
	}
}
