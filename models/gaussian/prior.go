package gaussian

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/linalg"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/mixture"
	"github.com/gpufit/gpufit/models/scaling"
)

// Prior is the conjugate prior on each cluster. Every block of the covariances,
// of side p, is inverse Wishart with ν = p + 2 + ExtraFreedom degrees of freedom
// and the scale matrix diag(Variances)·ν/2. A cluster's mean is Gaussian about
// Mean, with the cluster's covariance divided by Strength.
type Prior struct {
	Mean      []float64 `json:"mean"`
	Variances []float64 `json:"variances"`
	Strength  float64   `json:"strength"`
	// ExtraFreedom is 0 unless the prior was learned.
	ExtraFreedom float64 `json:"extra_freedom,omitempty"`
}

// suits reports whether a prior that was read from a file is one of d columns.
func (p Prior) suits(d int) bool {
	return len(p.Mean) == d && len(p.Variances) == d && slices.Min(p.Variances) > 0 && p.Strength > 0 && p.ExtraFreedom >= 0
}

// minVariance keeps squared distances within float32's normal numbers.
const minVariance = 1e-30

// newPrior centres the prior on the data. A cluster's expected variance is the
// given fraction of each column's or, for 0, is judged from near neighbours.
func newPrior(points kernels.Points, columns scaling.Moments, fraction float64, schema *data.Schema) (Prior, error) {
	const sampled, widest = 256, 0.25
	p := Prior{Mean: columns.Mean, Variances: make([]float64, points.Cols()), Strength: 1}
	if fraction > 0 {
		floats.ScaleTo(p.Variances, fraction, columns.Variance)
	} else {
		for j, local := range localVariances(sampleOf(points, sampled).Dense, columns.Variance) {
			p.Variances[j] = min(max(local, 1e-14*columns.Variance[j]), widest*columns.Variance[j])
		}
	}
	narrowest := 1.0
	for j, all := range columns.Variance {
		if all == 0 {
			continue
		}
		if p.Variances[j] < minVariance {
			return p, fmt.Errorf("column %s varies by only %.2g, which float32 cannot square: multiply it by a power of ten", schema.Column(j), math.Sqrt(all))
		}
		// The means must be free to lie anywhere among the data.
		p.Strength, narrowest = min(p.Strength, p.Variances[j]/all), min(narrowest, p.Variances[j])
	}
	for j, all := range columns.Variance {
		if all == 0 {
			p.Variances[j] = narrowest
		}
	}
	return p, nil
}

// narrow lowers each variance to the part of its column's that the other columns
// leave unexplained. The scale matrix is diagonal, so where columns are strongly
// correlated it would otherwise swamp the thin directions of a full covariance,
// and most of all a small cluster's.
func (p Prior) narrow(points kernels.Points, l layout) error {
	const least = 1e-4 // of each variance
	sample := sampleOf(points, 256+4*l.d).Dense
	if sample.Rows < 3*l.d { // Chance would explain too much.
		return nil
	}
	l = l.resized(1)
	freedom, scatter, x := float64(sample.Rows-l.d), l.diagonal(p.Variances), make([]float64, l.d)
	floats.Scale(least*freedom, scatter)
	varies := make([]bool, l.d)
	for r := range sample.Rows {
		l.addOuter(scatter, 0, 1, floats.SubTo(x, num.Convert[float64](sample.Row(r)), p.Mean))
		for j, v := range sample.Row(r) {
			varies[j] = varies[j] || v != sample.Values[j]
		}
	}
	roots, err := l.roots(scatter, true)
	if err != nil {
		return err
	}
	precisions := make([]float64, l.d)
	l.addPrecisions(precisions, freedom, l.inverses(roots))
	for j, precision := range precisions {
		// A constant column has nothing to explain.
		if varies[j] {
			p.Variances[j] = min(p.Variances[j], max(1/precision, minVariance))
		}
	}
	return nil
}

// localVariances estimates each column's variance within a cluster, without
// knowing the clusters, from the gaps between nearest neighbours among some rows.
// Unlike a column's whole variance, it is not inflated by outliers or by the
// space between clusters. It is huge where neighbours never differ.
func localVariances(points *data.Dense, variances []float64) []float64 {
	const medianSquare = 0.455 // of a standard normal
	scales := make([]float32, points.Cols)
	for j, v := range variances {
		if v > 0 {
			scales[j] = float32(1 / math.Sqrt(v))
		}
	}
	gaps := make([][]float64, points.Cols)
	for r := range points.Rows {
		for j, v := range nearest(points, points.Row(r), scales) {
			gap := float64(v) - float64(points.Row(r)[j])
			gaps[j] = append(gaps[j], gap*gap)
		}
	}
	// Among m rows, squared gaps shrink as m^(−2·part), where part is the column's
	// share of the distance between neighbours: 1/d for each of d like columns.
	parts, out := make([]float64, points.Cols), slices.Repeat([]float64{math.MaxFloat64}, points.Cols)
	for j, squares := range gaps {
		slices.Sort(squares)
		parts[j] = squares[len(squares)/2] * float64(scales[j]) * float64(scales[j])
	}
	whole := max(floats.Sum(parts), math.SmallestNonzeroFloat64)
	for j, squares := range gaps {
		if first := slices.IndexFunc(squares, func(v float64) bool { return v > 0 }); first >= 0 {
			out[j] = squares[(first+len(squares))/2] / (2 * medianSquare) * math.Pow(float64(points.Rows), 2*parts[j]/whole)
		}
	}
	return out
}

// nearest returns the nearest of the rows that differ from x, or x if none does.
func nearest(points *data.Dense, x, scales []float32) []float32 {
	best, least := x, float32(math.MaxFloat32)
	for r := range points.Rows {
		distance := float32(0)
		for j, v := range points.Row(r) {
			gap := (v - x[j]) * scales[j]
			distance += gap * gap
		}
		if distance > 0 && distance < least {
			best, least = points.Row(r), distance
		}
	}
	return best
}

// sampleOf returns a copy of up to n rows.
func sampleOf(points kernels.Points, n int) kernels.Points {
	picked := (&data.Set{Dense: points.Dense, Weights: points.Weights}).Pick(sampleRows(points.Rows(), points.Weights, n))
	return kernels.Points{Dense: picked.Dense, Weights: picked.Weights}
}

// sampleRows returns up to n ascending rows, one from each nth of those that have any weight.
func sampleRows(rows int, weights []float32, n int) []int {
	var weighted []int
	for r, w := range weights {
		if w > 0 {
			weighted = append(weighted, r)
			rows = len(weighted)
		}
	}
	picked, key := make([]int, min(rows, n)), random.New(0, "sample of rows")
	for i := range picked {
		lo, hi := i*rows/len(picked), (i+1)*rows/len(picked)
		if picked[i] = lo + key.At(int64(i)).Below(hi-lo); weighted != nil {
			picked[i] = weighted[picked[i]]
		}
	}
	return picked
}

// posterior is the prior updated by statistics.
type posterior struct {
	*statistics
	prior Prior
	// Each cluster has a strength and a centre, and each block degrees of
	// freedom and a scale matrix, with its Cholesky root.
	strengths, centres    []float64
	freedom, scale, roots []float64
	// priorLogDeterminant is that of all the prior's scale matrices.
	priorLogDeterminant float64
}

func (p Prior) update(s *statistics) (*posterior, error) {
	q := &posterior{
		statistics: s, prior: p, strengths: make([]float64, s.k), centres: make([]float64, s.k*s.d),
		freedom: s.counts(s.sizes, s.total), scale: s.diagonal(p.Variances),
	}
	floats.AddConst(q.priorFreedom(), q.freedom)
	floats.Scale(q.priorFreedom()/2, q.scale)
	for b := range q.freedom {
		q.priorLogDeterminant += q.logDeterminant(q.scale, b)
	}
	floats.Add(q.scale, s.scatter)
	apart := make([]float64, s.d)
	for k, size := range s.sizes {
		q.strengths[k] = p.Strength + size
		floats.SubTo(apart, s.mean(k), p.Mean)
		floats.AddScaledTo(q.centres[k*s.d:][:s.d], p.Mean, size/q.strengths[k], apart)
		s.addOuter(q.scale, k, p.Strength*size/q.strengths[k], apart)
	}
	var err error
	q.roots, err = s.roots(q.scale, true)
	return q, err
}

// reordered returns a copy with all the clusters in that order.
func (q *posterior) reordered(order []int) *posterior {
	out := *q
	out.statistics, out.strengths, out.centres = q.pick(order), pickRows(q.strengths, 1, order), pickRows(q.centres, q.d, order)
	out.freedom, out.scale, out.roots = out.counts(out.sizes, out.total), pickRows(q.scale, q.own(), order), pickRows(q.roots, q.own(), order)
	floats.AddConst(q.priorFreedom(), out.freedom)
	return &out
}

func (q *posterior) priorFreedom() float64 { return float64(q.side()+2) + q.prior.ExtraFreedom }

// logMarginal returns the log probability of the rows given their assignment.
func (q *posterior) logMarginal() float64 {
	side := q.side()
	sum := q.priorFreedom()/2*q.priorLogDeterminant - float64(q.blocks())*mathext.MvLgamma(q.priorFreedom()/2, side)
	for b, freedom := range q.freedom {
		sum += mathext.MvLgamma(freedom/2, side) - freedom*q.logDeterminant(q.roots, b)
	}
	for _, strength := range q.strengths {
		sum += float64(q.d) / 2 * math.Log(q.prior.Strength/strength)
	}
	return sum - floats.Sum(q.sizes)/2*(float64(q.d)*math.Log(math.Pi)+logProduct(q.units, 1))
}

// expected returns the posterior means of the parameters.
func (q *posterior) expected(weights mixture.WeightPrior) *Parameters {
	p := &Parameters{Weights: weights.Mean(q.sizes), Means: q.centres, Covariances: slices.Clone(q.scale)}
	for b, freedom := range q.freedom {
		floats.Scale(1/(freedom-float64(q.side()+1)), q.block(p.Covariances, b))
	}
	return p
}

// variational returns Gaussians whose scores are the expected log densities.
func (q *posterior) variational(weights mixture.WeightPrior) *kernels.Gaussians {
	factors, bias, side := q.inverses(q.roots), weights.MeanLog(q.sizes), q.side()
	for b, freedom := range q.freedom {
		floats.Scale(math.Sqrt(freedom), q.block(factors, b))
	}
	for k := range bias {
		// All of a cluster's blocks have the same degrees of freedom.
		bias[k] -= float64(q.d) / 2 * (shortfall(q.freedom[q.blockOf(k, 0)], side)/float64(side) + 1/q.strengths[k])
	}
	return q.gaussians(bias, q.centres, num.Convert[float32](factors))
}

// draw returns Gaussians drawn from the posterior. By Bartlett's decomposition a
// drawn factor is a random lower triangle times the inverse of the scale's root.
func (q *posterior) draw(weights mixture.WeightPrior, key random.Key) *kernels.Gaussians {
	factors, side := q.inverses(q.roots), q.side()
	q.each(func(b int) {
		r, factor, triangle := key.At(int64(b)).Rand(), q.block(factors, b), make([]float64, side*side)
		for i := side - 1; i >= 0; i-- {
			triangle[i*side+i] = math.Sqrt(2 * math.Exp(random.LogGamma(r, (q.freedom[b]-float64(side-1-i))/2)))
			for j := range i {
				triangle[i*side+j] = r.NormFloat64()
			}
		}
		if side == 1 {
			factor[0] *= triangle[0]
		} else {
			linalg.MultiplyLower(factor, triangle, factor, side)
		}
	})
	r, means, noise := key.At(-1).Rand(), slices.Clone(q.centres), make([]float64, q.d)
	for k, strength := range q.strengths {
		q.deviate(noise, r, factors, k)
		floats.AddScaled(means[k*q.d:][:q.d], 1/math.Sqrt(strength), noise)
	}
	return q.gaussians(weights.DrawLog(r, q.sizes), means, num.Convert[float32](factors))
}

// deviate draws x from cluster k's Gaussian, less its mean.
func (l layout) deviate(x []float64, r *rand.Rand, factors []float64, k int) {
	for j := range x {
		if x[j] = r.NormFloat64(); l.side() == 1 {
			x[j] *= math.Sqrt(l.units[j]) / factors[l.at(k, j)]
		}
	}
	if l.side() > 1 {
		blas64.Trsv(blas.NoTrans, lower(l.block(factors, l.blockOf(k, 0)), l.d), blas64.Vector{N: l.d, Inc: 1, Data: x})
	}
}
