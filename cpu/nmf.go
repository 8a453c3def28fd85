package cpu

import (
	"bytes"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/cpu/internal/update"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

func (b *Backend) updates() *update.Routines { return update.Sets[string(b.isa)] }

// nmfPass is a kernels.NMFPass on the host.
type nmfPass struct {
	kernels.NMFPass
	*update.Routines
	run        *matrixRun
	own, other *factor
	// into, unless nil, takes the sums S and D in place of an update.
	into []*factor
}

func (r *matrixRun) pass(p kernels.NMFPass) (nmfPass, error) {
	own, other, err := kernels.Own[*factor](p.Own, p.Other)
	return nmfPass{p, r.backend.updates(), r, own, other, nil}, err
}

func (r *matrixRun) Update(pass kernels.NMFPass, rule kernels.Multiplicative, repeats int) (kernels.UpdateSums, error) {
	p, err := r.pass(pass)
	if err == nil {
		err = p.ValidateUpdate(r.matrix, rule, repeats)
	}
	if err != nil {
		return kernels.UpdateSums{}, err
	}
	return p.update(rule, repeats), nil
}

func (r *matrixRun) Sums(pass kernels.NMFPass, s, d kernels.Factor) error {
	p, err := r.pass(pass)
	if err == nil {
		p.into, err = kernels.OwnAll[*factor](s, d)
	}
	if err == nil {
		err = p.ValidateSums(r.matrix, s, d)
	}
	if err == nil {
		p.update(kernels.Multiplicative{}, 1)
	}
	return err
}

func (p nmfPass) update(rule kernels.Multiplicative, repeats int) kernels.UpdateSums {
	switch {
	case p.narrow():
		return p.updateNarrow(rule, repeats)
	case p.run.matrix.Dense != nil:
		return p.updateDense(rule, repeats)
	}
	return p.updateSparse(rule, repeats)
}

// finish takes the sums of rows [lo, hi) of the own factor. d may be nil.
func (p *nmfPass) finish(s *rescaler, lo, hi int, sums, d []float32, last bool) {
	if p.into == nil {
		s.apply(p.own.span(lo, hi), sums, d, last)
		return
	}
	copy(p.into[0].span(lo, hi), sums)
	copy(p.into[1].span(lo, hi), d)
}

func (r *matrixRun) Loss(pass kernels.NMFPass) (float64, error) {
	p, err := r.pass(pass)
	if err == nil {
		err = p.Validate(r.matrix)
	}
	switch {
	case err != nil:
		return 0, err
	case p.narrow():
		return p.narrowLoss(), nil
	case r.matrix.Dense != nil:
		return p.denseLoss(), nil
	}
	return p.sparseLoss(), nil
}

// terms returns the loss of up to a piece of values, given their means.
func (p nmfPass) terms(values, means []float32, space *piece) (sum float64) {
	means = means[:len(values)]
	switch {
	case p.Divergence == kernels.Tables:
		return tableTerms(values, means)
	case p.Divergence == kernels.KL:
		if p.Observed {
			for _, mean := range means {
				sum += float64(mean)
			}
		}
		copy(space.means[:], means)
		p.LogRatios(space.wholeVectors(values))
		for i, x := range values {
			sum += float64(x) * (float64(space.means[i]) - 1)
		}
	case p.Observed:
		for i, x := range values {
			d := float64(x - means[i])
			sum += d * d / 2
		}
	default:
		for i, x := range values {
			sum += float64(x) * (float64(x)/2 - float64(means[i]))
		}
	}
	return sum
}

// tableTerms returns Σ ln Γ(μ) − ln Γ(x + μ). The rising products of small counts share their logarithms.
func tableTerms(values, means []float32) (sum float64) {
	product := 1.0
	for i, x := range values {
		if x == 0 {
			continue
		}
		mean := float64(max(means[i], kernels.MinMean))
		if x > 16 || mean > 1e12 || x != float32(int32(x)) {
			top, _ := math.Lgamma(mean + float64(x))
			bottom, _ := math.Lgamma(mean)
			sum += bottom - top
			continue
		}
		rise := 1.0
		for range int(x) {
			rise, mean = rise*mean, mean+1
		}
		if product *= rise; product < 1e-100 || product > 1e100 {
			sum, product = sum-math.Log(product), 1
		}
	}
	return sum - math.Log(product)
}

// batch is the layout of the rows that a rescaler takes at once: component k of
// row i is at i·rowStep + k·step, among size values. The rule has a long chain of
// steps, which the processor overlaps only across several vectors.
type batch struct{ rows, rowStep, step, size int }

// batch returns the layout of a few of the factor's own rows.
func (f *factor) batch() batch {
	const values = 512
	rows := max(values/f.stride, 1)
	return batch{rows, f.stride, 1, rows * f.stride}
}

// span returns rows [lo, hi) with their padding.
func (f *factor) span(lo, hi int) []float32 { return f.values[lo*f.stride : hi*f.stride] }

// rescaler applies a rule to the rows of one job, and keeps their sums.
type rescaler struct {
	rule                  kernels.Multiplicative
	routines              *update.Routines
	scale                 update.ScaleFunc
	rate, below           []float32
	totals, spare         []float32
	shapes, logGammaPrior float64
}

func (b *Backend) newRescaler(rank int, layout batch, rule kernels.Multiplicative) *rescaler {
	n, space := layout.size, largeSlice[float32](4*layout.size)
	s := &rescaler{rule: rule, routines: b.updates(), scale: b.updates().Scale, rate: space[:n], below: space[n : 2*n], totals: space[2*n : 3*n], spare: space[3*n:]}
	for i := range s.rate {
		s.rate[i] = float32(math.Inf(1))
	}
	rates := make([]float32, rank)
	copy(rates, rule.Rate)
	for i := range layout.rows {
		for k, rate := range rates {
			s.rate[i*layout.rowStep+k*layout.step] = rate
		}
	}
	if rule.Geometric {
		s.scale = b.updates().ScaleGeometric
		s.logGammaPrior, _ = math.Lgamma(float64(rule.Prior))
	}
	return s
}

// apply updates rows from their sums; d may be nil. Only a last update is counted.
// There may be several batches of rows, and the last need not be whole.
func (s *rescaler) apply(rows, sums, d []float32, last bool) {
	totals := s.spare
	if last {
		if totals = s.totals; s.rule.Measure {
			s.measure(rows, sums)
		}
	}
	for at := 0; at < len(rows); at += len(s.rate) {
		rate := s.rate[:min(len(s.rate), len(rows)-at)]
		if d != nil {
			rate = s.below[:copy(s.below, rate)]
			s.routines.Add(rate, d[at:])
		}
		s.scale(rows[at:][:len(rate)], sums[at:], rate, totals, s.rule.Prior, s.rule.L2)
	}
}

func (s *rescaler) measure(row, sum []float32) {
	prior := float64(s.rule.Prior)
	for k, a := range row {
		// Most shapes are next to the prior, where the term is −(n − prior)²·ψ′/2.
		if extra := float64(a * sum[k]); extra > 1e-3*prior {
			logGamma, _ := math.Lgamma(prior + extra)
			s.shapes += logGamma - s.logGammaPrior - extra*mathext.Digamma(prior+extra)
		}
	}
}

// eachRescaler runs numbered jobs, and adds up their sums in order.
func (b *Backend) eachRescaler(own *factor, layout batch, rule kernels.Multiplicative, jobs int, do func(s *rescaler, worker, job int)) kernels.UpdateSums {
	width := own.cols + 1
	workers, parts := make([]*rescaler, b.threads), make([]float64, jobs*width)
	parallel.For(b.threads, jobs, func(worker, job int) {
		if workers[worker] == nil {
			workers[worker] = b.newRescaler(own.cols, layout, rule)
		}
		s, part := workers[worker], parts[job*width:][:width]
		clear(s.totals)
		s.shapes = 0
		do(s, worker, job)
		for i := range layout.rows {
			for k := range own.cols {
				part[k] += float64(s.totals[i*layout.rowStep+k*layout.step])
			}
		}
		part[own.cols] = s.shapes
	})
	total := make([]float64, width)
	for part := range slices.Chunk(parts, width) {
		floats.Add(total, part)
	}
	return kernels.UpdateSums{Means: total[:own.cols], Shapes: total[own.cols]}
}

// iterate has the effect of n calls of step, whose only state is values. Rows that
// have converged come back to the very same bytes, and those rounds are skipped.
// before is space for a copy.
func iterate(n int, values, before []float32, step func(last bool)) {
	const round = 4 // Rounding often leaves a cycle of two.
	for done := 0; done < n; done++ {
		if done%round == 0 && n-done > round {
			if done > 0 && bytes.Equal(raw.Bytes(values), raw.Bytes(before[:len(values)])) {
				done += (n - 1 - done) / round * round
			}
			copy(before, values)
		}
		step(done == n-1)
	}
}

// factorJobRows is the number of a factor's rows in a job that reads each once.
const factorJobRows = 512

// Rescale implements kernels.NMFBackend.
func (b *Backend) Rescale(own, s, d kernels.Factor, rule kernels.Multiplicative) (kernels.UpdateSums, error) {
	f, err := kernels.OwnAll[*factor](own, s, d)
	if err == nil {
		err = rule.Validate(own, s, d)
	}
	if err != nil {
		return kernels.UpdateSums{}, err
	}
	return b.eachRescaler(f[0], f[0].batch(), rule, roundUp(f[0].rows, factorJobRows)/factorJobRows, func(s *rescaler, _, job int) {
		lo, hi := job*factorJobRows, min((job+1)*factorJobRows, f[0].rows)
		s.apply(f[0].span(lo, hi), f[1].span(lo, hi), f[2].span(lo, hi), true)
	}), nil
}

// Extrapolate implements kernels.NMFBackend.
func (b *Backend) Extrapolate(out, from, to kernels.Factor, step float32) error {
	f, err := kernels.OwnAll[*factor](out, from, to)
	if err == nil {
		err = kernels.ValidateAlike(out, from, to)
	}
	if err != nil {
		return err
	}
	parallel.Ranges(b.threads, len(f[0].values), factorJobRows*f[0].stride, func(_, lo, hi int) {
		b.updates().Extrapolate(f[0].values[lo:hi], f[1].values[lo:hi], f[2].values[lo:hi], step)
	})
	return nil
}
