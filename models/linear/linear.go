// Package linear holds the Bayesian linear regressions of topic models: weights
// on documents' mean topics, under the terms of kernels.Responses.
package linear

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
)

// Features are sparse rows whose columns ascend, such as a *data.Sparse or *Shares.
type Features interface {
	Rows() int
	Row(r int) (index []uint32, values []float32)
}

// Weights holds the weights of several targets, feature by feature, so that
// one pass over a sparse row serves them all.
type Weights struct {
	Targets int
	// Values is features × targets.
	Values []float64
}

// NewWeights returns zeros.
func NewWeights(features, targets int) Weights {
	return Weights{targets, make([]float64, features*targets)}
}

// Of returns each target's weight on feature k.
func (w Weights) Of(k int) []float64 { return w.Values[k*w.Targets:][:w.Targets] }

// Apply sets scores to each target's product with a sparse row.
func (w Weights) Apply(scores []float64, index []uint32, values []float32) {
	if w.Targets == 1 {
		sum := 0.0
		for i, k := range index {
			sum += w.Values[k] * float64(values[i])
		}
		scores[0] = sum
		return
	}
	clear(scores)
	for i, k := range index {
		floats.AddScaled(scores, float64(values[i]), w.Of(int(k)))
	}
}

// Add adds steps[j]·scale times a sparse row to the weights of each target j.
func (w Weights) Add(steps []float64, scale float64, index []uint32, values []float32) {
	if w.Targets == 1 {
		step, values := steps[0]*scale, values[:len(index)]
		for i, k := range index {
			w.Values[k] += step * float64(values[i])
		}
		return
	}
	for i, k := range index {
		floats.AddScaled(w.Of(int(k)), scale*float64(values[i]), steps)
	}
}

// ByTarget returns the weights as targets × features, as kernels.Responses takes them.
func (w Weights) ByTarget() *data.Dense {
	out := data.NewDense(w.Targets, len(w.Values)/w.Targets)
	for i, v := range w.Values {
		out.Row(i % w.Targets)[i/w.Targets] = float32(v)
	}
	return out
}

// Prior is the normal prior of each target's weights, of mean 0. Every weight
// has a part of its own, and one that they all share: over features that sum to
// 1, that is an intercept.
type Prior struct {
	// Variance, which is positive, and Shared are those of the two parts.
	Variance, Shared float64
}

// Posterior is the Gaussian of each target's weights u, given that row x of the
// features contributes the factor exp(a·s − b·s²/2) with s = u·x:
//
//	precision P = (Variance·I + Shared·1·1ᵀ)⁻¹ + Σ b·x·xᵀ        mean = P⁻¹·Σ a·x
//
// It costs a row's non-zeros squared, and gives the same bytes on any number of threads.
type Posterior struct {
	threads int
	prior   Prior
	// shift is Σ a·x, and gram[k] is row k of Σ b·x·xᵀ up to the diagonal.
	shift Weights
	gram  []Weights
}

// NewPosterior makes room for the regressions of several targets on the same features.
func NewPosterior(features, targets int, prior Prior, threads int) (*Posterior, error) {
	threads = parallel.Threads(threads)
	bytes := int64(features) * int64(features) * int64(4*targets+8*min(threads, targets))
	if err := memory.Check(fmt.Sprintf("%d regressions on %d topics", targets, features), bytes); err != nil {
		return nil, err
	}
	p := &Posterior{threads: threads, prior: prior, shift: NewWeights(features, targets)}
	for k := range features {
		p.gram = append(p.gram, NewWeights(k+1, targets))
	}
	return p, nil
}

// Draw returns the posterior's mean, and a draw from it. a and b are rows × targets.
func (p *Posterior) Draw(x Features, a, b []float32, key random.Key) (mean, draw Weights, err error) {
	targets := p.shift.Targets
	mean, draw = NewWeights(len(p.gram), targets), NewWeights(len(p.gram), targets)
	// A job owns some rows of the sums, and so each cell is added up in the order of x.
	jobs := min(p.threads, 16)
	parallel.For(jobs, jobs, func(_, job int) { p.sum(x, a, b, job, jobs) })
	errs := make([]error, targets)
	parallel.For(p.threads, targets, func(_, j int) { errs[j] = p.solve(j, mean, draw, key.At(int64(j))) })
	return mean, draw, errors.Join(errs...)
}

// sum sets the rows of gram that belong to a job. The first job also sets shift.
func (p *Posterior) sum(x Features, a, b []float32, job, jobs int) {
	targets, owned := p.shift.Targets, make([]bool, len(p.gram))
	for k := job; k < len(p.gram); k += jobs {
		owned[k] = true
		clear(p.gram[k].Values)
	}
	if job == 0 {
		clear(p.shift.Values)
	}
	steps := make([]float64, targets)
	for r := range x.Rows() {
		index, values := x.Row(r)
		if job == 0 && widen(steps, a[r*targets:]) {
			p.shift.Add(steps, 1, index, values)
		}
		if !widen(steps, b[r*targets:]) {
			continue
		}
		for i, k := range index {
			if owned[k] {
				p.gram[k].Add(steps, float64(values[i]), index[:i+1], values)
			}
		}
	}
}

// widen fills to, and reports whether any of it is not zero.
func widen(to []float64, from []float32) (some bool) {
	for j, v := range from[:len(to)] {
		to[j], some = float64(v), some || v != 0
	}
	return some
}

// solve sets target j of mean and draw. With P = L·Lᵀ and e standard normal,
// the draw is mean + L⁻ᵀ·e.
func (p *Posterior) solve(j int, mean, draw Weights, key random.Key) error {
	n, r := len(p.gram), key.Rand()
	vector := func() blas64.Vector { return blas64.Vector{N: n, Inc: 1, Data: make([]float64, n)} }
	precision, centre, noise := blas64.Symmetric{Uplo: blas.Lower, N: n, Stride: n, Data: make([]float64, n*n)}, vector(), vector()
	own := 1 / p.prior.Variance
	shared := own * p.prior.Shared / (p.prior.Variance + float64(n)*p.prior.Shared)
	for k, row := range p.gram {
		for i := range k + 1 {
			precision.Data[k*n+i] = row.Of(i)[j] - shared
		}
		// The relative part keeps P positive where the sums' rounding exceeds the prior.
		precision.Data[k*n+k] += own + 1e-13*row.Of(k)[j]
		centre.Data[k], noise.Data[k] = p.shift.Of(k)[j], r.NormFloat64()
	}
	factor, ok := lapack64.Potrf(precision)
	if !ok {
		return errors.New("the precision of the response's weights is not positive definite")
	}
	blas64.Trsv(blas.NoTrans, factor, centre)
	blas64.Trsv(blas.Trans, factor, centre)
	blas64.Trsv(blas.Trans, factor, noise)
	for k, m := range centre.Data {
		mean.Of(k)[j], draw.Of(k)[j] = m, m+noise.Data[k]
	}
	return nil
}
