package gaussian

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/internal/large"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/mixture"
)

// Start leaves the statistics that the first iteration updates from.
func (t *trainer) Start(restart int) error {
	t.state = state{progress: progress{Prior: t.prior, Objective: -math.MaxFloat64, Bound: -math.MaxFloat64, Starts: t.Starts}}
	if t.Initial != nil {
		return t.startGiven()
	}
	round, partition, err := t.partition(restart)
	if err != nil {
		return err
	}
	// Only a sampler can end elsewhere from the same start.
	if starts := t.Starts; t.Method != Gibbs && t.kept.stats != nil && slices.Contains(starts, partition) {
		t.state = t.kept
		t.Starts, t.Repeated = starts, true
		return nil
	}
	t.Starts = append(t.Starts, partition)
	g, err := t.alike(round)
	if err != nil {
		return err
	}
	s, err := t.pass(g, kernels.MixturePass{Assignment: kernels.AssignHard})
	if err != nil {
		return err
	}
	if t.Method == Gibbs || t.Method == Variational {
		t.stats, t.parameters = s, t.maximize(s)
	} else if err = t.refit(s); err == nil {
		t.Objective = t.likelihood(t.stats)
	}
	return err
}

func (t *trainer) startGiven() (err error) {
	t.parameters = t.Initial
	if _, err = t.Initial.gaussians(t.layout, false); err != nil {
		return err
	}
	if t.stats, err = t.expect(t.parameters); err == nil && t.Method != Gibbs {
		t.Objective = t.likelihood(t.stats)
	}
	return err
}

// startIterations bounds the Lloyd iterations, each of which saves part of a dearer one of EM.
const startIterations = 100

// alike is Parameters.gaussians for clusters that all have the one covariance that p holds.
func (l layout) alike(p *Parameters) (*kernels.Gaussians, error) {
	one, err := l.resized(1).factors(p.Covariances, false)
	if err != nil {
		return nil, err
	}
	factors := large.Slice[float32](l.size())
	for at := 0; at < len(factors); at += len(one) {
		copy(factors[at:], one)
	}
	return l.gaussians(mixture.Logs(p.Weights), p.Means, factors), nil
}

// partition returns Gaussians, of one covariance, that give the clusters of k-means, and the identity of those.
func (t *trainer) partition(restart int) (*Parameters, random.Key, error) {
	points, variances := t.points, t.startUnits()
	if t.scaling != nil {
		// Only a sample is scaled, so that a large input is never copied.
		points = sampleOf(t.points, max(1<<16, 64*t.k))
		points.Dense = t.scaling.Apply(points.Dense)
	}
	c, err := kmeans.Cluster(t.ctx, t.backend, points, t.k, random.New(t.Seed, "mixture start").At(int64(restart)), startIterations)
	if err != nil {
		return nil, 0, err
	}
	defer c.Release()
	// Round Gaussians of equal weight assign rows as k-means does. Where there
	// are too few distinct rows, the spare clusters lose every tie.
	centres := t.scaling.Restore(c.Centres)
	round := &Parameters{Weights: slices.Repeat([]float64{1 / float64(t.k)}, t.k)}
	for k := range t.k {
		round.Means = append(round.Means, num.Convert[float64](centres.Row(k%centres.Rows))...)
	}
	width := c.Inertia / t.row / float64(points.Rows()*t.d)
	if width == 0 {
		width = floats.Min(floats.DivTo(make([]float64, t.d), t.prior.Variances, variances))
	}
	floats.Scale(width, variances)
	round.Covariances = t.resized(1).diagonal(variances)
	return round, identity(c.Labels, t.k), nil
}

// identity hashes which rows are together, however their k clusters are numbered.
func identity(labels []int32, k int) (key random.Key) {
	firstRows := make([]int64, k)
	for r, label := range labels {
		if firstRows[label] == 0 {
			firstRows[label] = int64(r) + 1
		}
		key = key.At(firstRows[label])
	}
	return key
}

// startUnits returns the variance that counts as 1 in each column, where columns are compared.
func (t *trainer) startUnits() []float64 {
	units := slices.Repeat([]float64{1}, t.d)
	if t.scaling != nil {
		floats.MulTo(units, t.scaling.Scale, t.scaling.Scale)
	}
	return units
}
