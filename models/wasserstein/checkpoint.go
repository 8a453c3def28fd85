package wasserstein

import (
	"errors"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
)

const (
	centresMember    = "centres"
	bestMember       = "best_centres"
	labelsMember     = "labels"
	costsMember      = "costs"
	boundsMember     = "bounds"
	logCentresMember = "log_centres"
	scalingsMember   = "scalings"
	potentialsMember = "potentials"
)

func (t *trainer) Save(f *modelfile.File) error {
	modelfile.PutDense(f, centresMember, t.centres)
	if t.best != nil {
		modelfile.PutDense(f, bestMember, t.best)
	}
	modelfile.Put(f, labelsMember, t.labels)
	modelfile.Put(f, costsMember, t.costs)
	modelfile.Put(f, boundsMember, t.bounds.Values)
	if t.exact() {
		return nil
	}
	modelfile.PutDense(f, logCentresMember, t.balancer.logCentres)
	modelfile.PutDense(f, scalingsMember, t.balancer.scalings)
	return t.withState(func(state []float32) error {
		err := t.run.ReadState(state)
		modelfile.Put(f, potentialsMember, state)
		return err
	})
}

func (t *trainer) Restore(f *modelfile.File) error {
	var errs []error
	perCluster := func(member string) *data.Dense {
		m, err := modelfile.GetFinite(f, member, t.cfg.Clusters, t.rows.Cols)
		errs = append(errs, err)
		return m
	}
	centres := perCluster(centresMember)
	if f.Has(bestMember) {
		t.best = perCluster(bestMember)
	}
	if !t.exact() {
		t.balancer = &balancer{perCluster(logCentresMember), perCluster(scalingsMember)}
		state, err := modelfile.GetBulk[float32](f, potentialsMember, len(t.rows.Values))
		defer memory.Release(state)
		errs = append(errs, err, t.run.WriteState(state))
	}
	labels, labelsErr := modelfile.Get[int32](f, labelsMember, t.rows.Rows)
	costs, costsErr := modelfile.Get[float64](f, costsMember, t.rows.Rows)
	bounds, boundsErr := modelfile.GetBulk[float32](f, boundsMember, len(t.bounds.Values))
	defer memory.Release(bounds)
	if err := errors.Join(append(errs, labelsErr, costsErr, boundsErr)...); err != nil {
		return err
	}
	if slices.ContainsFunc(labels, func(k int32) bool { return k < 0 || int(k) >= centres.Rows }) {
		return errors.New("a row is in a cluster that does not exist")
	}
	t.labels, t.costs = labels, costs
	copy(t.bounds.Values, bounds)
	return t.setCentres(centres)
}
