package kmeans

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/scaling"
	"github.com/gpufit/gpufit/models/space"
)

// Clustering is a set of centres and what they make of some rows.
type Clustering struct {
	Centres *data.Dense
	// Labels holds each row's nearest centre, and Distances its squared distance from it.
	Labels    []int32
	Distances []float32
	// Inertia is the weighted sum of the distances.
	Inertia float64
}

// Release ends the life of Labels and Distances, which may lie in scratch files.
func (c *Clustering) Release() { models.Assignment{Labels: c.Labels, Distances: c.Distances}.Release() }

// Cluster is plain Euclidean k-means, for starting other models: greedy
// k-means++ from key, then up to the given number of Lloyd iterations. It
// returns fewer than k centres only where there are fewer distinct rows, or
// where the last iteration left a cluster empty.
func Cluster(ctx context.Context, backend kernels.Backend, points kernels.Points, k int, key random.Key, iterations int) (*Clustering, error) {
	return cluster(ctx, backend, points, k, key, iterations, false)
}

// ClusterDirections is Cluster for rows of length 1, with centres of that length.
func ClusterDirections(ctx context.Context, backend kernels.Backend, points kernels.Points, k int, key random.Key, iterations int) (*Clustering, error) {
	return cluster(ctx, backend, points, k, key, iterations, true)
}

func cluster(ctx context.Context, backend kernels.Backend, points kernels.Points, k int, key random.Key, iterations int, spherical bool) (_ *Clustering, err error) {
	if err := points.ValidateShape(); err != nil {
		return nil, err
	}
	if err := checkSize(points.Rows(), points.Cols(), k); err != nil {
		return nil, err
	}
	var moments scaling.Moments
	if spherical {
		moments = space.AboutOrigin(points)
	} else {
		moments = scaling.Measure(points, kernels.HostThreads(backend))
	}
	l, err := openLloyd(backend, points, moments)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.run.Close()) }()
	l.spherical = spherical
	centres, err := l.seed(ctx, k, key)
	for previous := math.Inf(1); err == nil && iterations > 0; iterations-- {
		var inertia float64
		if inertia, _, err = l.step(centres); inertia >= previous*(1-defaultTolerance) {
			break
		}
		previous, err = inertia, errors.Join(err, ctx.Err())
	}
	if err != nil {
		return nil, err
	}
	return l.finish(centres)
}

// lloyd moves centres among points on a backend.
type lloyd struct {
	backend kernels.Backend
	threads int
	run     kernels.KMeansRun
	points  kernels.Points
	// spherical keeps the centres at length 1.
	spherical bool
	// mean is the points' own, or the origin where they are spherical, and
	// scatter is their inertia about it.
	mean    []float64
	scatter float64
	// What the last call of nearest found.
	labels    []int32
	distances []float32
}

func openLloyd(backend kernels.Backend, points kernels.Points, moments scaling.Moments) (l *lloyd, err error) {
	if moments.Weight == 0 {
		return nil, errors.New("there is nothing to cluster: every row is empty or has a weight of 0")
	}
	l = &lloyd{backend: backend, threads: kernels.HostThreads(backend), points: points, mean: moments.Mean}
	for _, variance := range moments.Variance {
		l.scatter += variance * moments.Weight
	}
	l.run, err = backend.OpenKMeans(points)
	return l, err
}

// checkSize refuses a fit that cannot be made, before anything is allocated for it.
func checkSize(rows, cols, k int) error {
	if err := kernels.ValidateClusters(k); err != nil {
		return err
	}
	if k > rows {
		return fmt.Errorf("there are more clusters (%d) than rows (%d)", k, rows)
	}
	if size := k * cols; size > maxCentreValues {
		return fmt.Errorf("%d centres of %d columns are %d values, and the limit is %d: ask for fewer clusters, or drop columns or rare words", k, cols, size, maxCentreValues)
	}
	return memory.Check(fmt.Sprintf("%d centres of %d columns", k, cols), centreBytes*int64(k)*int64(cols))
}

// maxCentreValues bounds clusters × columns, and a fit holds about centreBytes for each.
const maxCentreValues, centreBytes = 1 << 29, 40

func (l *lloyd) nearest(centres *data.Dense) (err error) {
	if l.labels == nil {
		if l.labels, l.distances, err = models.NewLabels(l.points.Rows()); err != nil {
			return err
		}
	}
	return l.run.Nearest(centres, l.labels, l.distances)
}

// measure calls nearest and returns the inertia.
func (l *lloyd) measure(centres *data.Dense) (inertia float64, err error) {
	if err := l.nearest(centres); err != nil {
		return 0, err
	}
	for r, d := range l.distances {
		inertia += l.points.Weight(r) * float64(d)
	}
	return inertia, nil
}

// step assigns the rows and moves each centre to the mean of its own. It
// returns their inertia about the new centres, and whether any centre moved.
func (l *lloyd) step(centres *data.Dense) (inertia float64, moved bool, err error) {
	sums, err := l.run.Step(centres)
	if err == nil && slices.Contains(sums.Weights, 0) {
		sums, err = l.refill(centres, sums)
	}
	if err != nil {
		return 0, false, err
	}
	moves := make([]bool, centres.Rows)
	explained := l.sumClusters(centres, func(k int, centre []float32) float64 {
		weight, sum := sums.Weights[k], sums.Sums[k*centres.Cols:][:centres.Cols]
		var divisor float64
		if moves[k], divisor = l.recentre(centre, sum, weight); l.spherical {
			return 2*divisor - weight // explain, for c = sum/|sum| and m = 0
		}
		return l.explain(centre, sum, weight)
	})
	inertia, err = l.unexplained(centres, explained)
	return inertia, slices.Contains(moves, true), err
}

// sumClusters totals a function of each centre, in parallel where they are large.
func (l *lloyd) sumClusters(centres *data.Dense, of func(k int, centre []float32) float64) (total float64) {
	parts := make([]float64, centres.Rows)
	kernels.EachCentre(l.threads, centres.Rows, centres.Cols, func(k int) { parts[k] = of(k, centres.Row(k)) })
	for _, part := range parts { // floats.Sum's order depends on the slice's address
		total += part
	}
	return total
}

// recentre sets a centre from the sum and weight of its rows, unless they give
// it no place, and reports whether it changed and what the sum was divided by.
func (l *lloyd) recentre(centre []float32, sum []float64, weight float64) (moved bool, divisor float64) {
	divisor = weight
	if l.spherical && weight > 0 {
		divisor = math.Sqrt(floats.Dot(sum, sum))
	}
	if !(divisor > 0) {
		return false, 0
	}
	factor, changes := 1/divisor, uint32(0)
	for j, s := range sum {
		v := float32(s * factor)
		changes |= math.Float32bits(v) ^ math.Float32bits(centre[j])
		centre[j] = v
	}
	return changes != 0, divisor
}

// explain returns how much less inertia some rows have about a centre than
// about the mean m: 2(c−m)·Σw(x−m) − Σw·|c−m|².
func (l *lloyd) explain(centre []float32, sum []float64, weight float64) (total float64) {
	for j, m := range l.mean {
		d := float64(centre[j]) - m
		total += d * (2*(sum[j]-weight*m) - weight*d)
	}
	return total
}

// unexplained returns the inertia. It measures that afresh where it is so small
// a part of the scatter that the subtraction would leave only rounding.
func (l *lloyd) unexplained(centres *data.Dense, explained float64) (float64, error) {
	const leastPart = 1e-6
	if inertia := l.scatter - explained; inertia > leastPart*l.scatter {
		return inertia, nil
	}
	return l.measure(centres)
}

// refill returns a copy of sums in which the empty clusters have taken the rows
// farthest from their centres.
func (l *lloyd) refill(centres *data.Dense, sums *kernels.ClusterSums) (*kernels.ClusterSums, error) {
	sums = &kernels.ClusterSums{Weights: slices.Clone(sums.Weights), Sums: slices.Clone(sums.Sums)}
	x := make([]float32, centres.Cols)
	err := l.pairEmpty(centres, sums.Weights, func(k, row int) {
		from, w := int(l.labels[row]), l.points.Weight(row)
		const rounding = 1e-9
		if sums.Weights[from] -= w; sums.Weights[from] < rounding*w {
			sums.Weights[from] = 0
		}
		sums.Weights[k] = w
		l.points.CopyRow(x, row)
		for j, v := range x {
			sums.Sums[from*len(x)+j] -= w * float64(v)
			sums.Sums[k*len(x)+j] = w * float64(v)
		}
	})
	return sums, err
}

// pairEmpty offers the clusters of no weight the rows farthest from their
// centres, one each, while there are rows that lie on none.
func (l *lloyd) pairEmpty(centres *data.Dense, weights []float64, take func(k, row int)) error {
	var empty []int
	for k, w := range weights {
		if w == 0 {
			empty = append(empty, k)
		}
	}
	if err := l.nearest(centres); err != nil {
		return err
	}
	for r, w := range l.points.Weights {
		if w == 0 {
			l.distances[r] = 0
		}
	}
	for i, row := range eval.Top(l.distances, len(empty)) {
		if l.distances[row] > 0 {
			take(empty[i], row)
		}
	}
	return nil
}

// finish labels the rows, and drops the centres that none with weight chose.
func (l *lloyd) finish(centres *data.Dense) (*Clustering, error) {
	for {
		inertia, err := l.measure(centres)
		if err != nil {
			return nil, err
		}
		used := make([]bool, centres.Rows)
		for r, k := range l.labels {
			if l.points.Weight(r) > 0 {
				used[k] = true
			}
		}
		if !slices.Contains(used, false) {
			return &Clustering{Centres: centres, Labels: l.labels, Distances: l.distances, Inertia: inertia}, nil
		}
		kept := &data.Dense{Cols: centres.Cols}
		for k := range used {
			if used[k] {
				kept.Rows, kept.Values = kept.Rows+1, append(kept.Values, centres.Row(k)...)
			}
		}
		centres = kept
	}
}
