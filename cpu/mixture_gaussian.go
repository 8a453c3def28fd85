package cpu

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/mix"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// OpenGaussians implements kernels.MixtureBackend.
func (b *Backend) OpenGaussians(spec kernels.GaussianSpec) (kernels.MixtureRun[*kernels.Gaussians], error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	r := &gaussianRun{Routines: b.mixRoutines(), spec: spec, workers: make([]*gaussianWorker, b.threads)}
	r.cols, r.groups = spec.Points.Cols, (spec.Points.Cols+mix.Group-1)/mix.Group
	r.width = mixWidth(r.Routines, r.cols)
	r.means = largeSlice[float32](spec.Components * r.width)
	return r, nil
}

type gaussianRun struct {
	*mix.Routines
	spec                kernels.GaussianSpec
	cols, groups, width int
	workers             []*gaussianWorker // each made when first needed

	// The parameters of the pass under way.
	means     []float32 // components × width
	packed    []float32
	whitening []float32 // the tied factor
	diagonal  bool      // the factors are, whatever their layout
	affine    bool      // packed is for ScoreAffine
	offsets   [mix.Tile]float64
	// No component after the first likely ones can score above ceiling.
	likely  int
	ceiling float32
}

func (r *gaussianRun) Close() error { return nil }

func (r *gaussianRun) Pass(g *kernels.Gaussians, pass kernels.MixturePass) (*kernels.MixtureStats, error) {
	rows := r.spec.Points.Rows
	if err := errors.Join(g.Validate(r.spec), pass.Validate(rows, r.spec.Components)); err != nil {
		return nil, err
	}
	r.pack(g)
	stats := r.spec.NewStats(pass)
	// A job's sums are float32, which bounds its length. They join the totals in
	// the order of the jobs.
	size := mix.Block * min(max(rows/mix.Block/32, 2), 16)
	jobs := (rows + size - 1) / size
	visit := func(worker, job int) {
		if r.workers[worker] == nil {
			r.workers[worker] = newGaussianWorker(r)
		}
		for lo := job * size; lo < min((job+1)*size, rows); lo += mix.Block {
			r.workers[worker].visit(&pass, lo, min(lo+mix.Block, rows))
		}
	}
	if jobs*len(stats.Scatter) > maxHeldSums {
		parallel.Ordered(len(r.workers), jobs, visit, func(worker, _ int) { r.workers[worker].drain(stats) })
		return stats, nil
	}
	parts := make([]*kernels.MixtureStats, jobs)
	parallel.For(len(r.workers), jobs, func(worker, job int) {
		visit(worker, job)
		parts[job] = r.spec.NewStats(pass)
		r.workers[worker].drain(parts[job])
	})
	for _, part := range parts {
		stats.Add(part)
	}
	return stats, nil
}

// Up to maxHeldSums, every job's scatter is held until the pass ends. Such jobs are so
// brief that a thread which waited its turn would sleep for as long as it worked.
const maxHeldSums = 1 << 14

func (r *gaussianRun) pack(g *kernels.Gaussians) {
	peak, bias := kernels.SplitBias(g.Bias)
	for row := range r.offsets {
		r.offsets[row] = peak
	}
	for k := range bias {
		copy(r.means[k*r.width:], g.Means[k*r.cols:][:r.cols])
	}
	// A process's unused clusters come last, with tiny weights. Rows seldom score lower than this.
	usual := float32(2*mix.MinExponent - 4*r.cols)
	for r.likely, r.ceiling = len(bias), -math.MaxFloat32; bias[r.likely-1] < usual; r.likely-- {
		r.ceiling = max(r.ceiling, bias[r.likely-1])
	}
	diagonals := r.diagonals(g.Factors)
	r.packed, r.diagonal, r.affine = r.packed[:0], diagonals != nil, false
	switch {
	case r.diagonal:
		r.packDiagonal(bias, &kernels.Gaussians{Means: g.Means, Factors: diagonals})
	case r.spec.Covariance == kernels.CovarianceTied:
		r.packTied(bias, g.Factors)
	default:
		if size := len(bias) * mix.FullSize(r.cols); cap(r.packed) < size {
			r.packed = largeSlice[float32](size)[:0]
		}
		for k := range bias {
			r.packed = mix.PackFull(r.packed, bias[k], r.mean(k), g.Factors[k*r.cols*r.cols:])
		}
	}
}

// diagonals returns components × columns if each component has a diagonal factor
// of its own, as full ones do at the start of a fit, and otherwise nil.
func (r *gaussianRun) diagonals(factors []float32) (diagonals []float32) {
	switch r.spec.Covariance {
	case kernels.CovarianceDiagonal:
		return factors
	case kernels.CovarianceTied:
		return nil
	}
	for row := range r.spec.Components * r.cols {
		left := factors[row*r.cols:][:row%r.cols]
		if slices.ContainsFunc(left, func(v float32) bool { return v != 0 }) {
			return nil
		}
		diagonals = append(diagonals, factors[row*r.cols+len(left)])
	}
	return diagonals
}

func (r *gaussianRun) mean(k int) []float32 { return r.means[k*r.width:][:r.cols] }

// maxWhitenedMean is how far from the origin, in standard deviations, a mean
// may lie for it to be scaled before it is subtracted. Rounding then moves it
// by under 4e-6 of a standard deviation.
const maxWhitenedMean = 128

func (r *gaussianRun) packDiagonal(bias []float32, g *kernels.Gaussians) {
	means := make([]float32, len(g.Means))
	r.affine = true
	for i, m := range g.Means {
		means[i] = m * g.Factors[i]
		r.affine = r.affine && means[i] >= -maxWhitenedMean && means[i] <= maxWhitenedMean
	}
	if !r.affine {
		means = g.Means
	}
	for k := range bias {
		r.packed = mix.PackDiagonal(r.packed, bias[k], means[k*r.cols:][:r.cols], g.Factors[k*r.cols:])
	}
}

// packTied whitens the means about the heaviest of them, so that each row is
// multiplied by the factor only once. Where they lie too far apart for that,
// it packs the factor for every component.
func (r *gaussianRun) packTied(bias, factor []float32) {
	var origin []float32
	for k := range bias {
		if bias[k] == 0 {
			origin = r.mean(k)
		}
	}
	r.whitening, r.affine = mix.PackFull(r.whitening[:0], 0, origin, factor), true
	whitened, unit := make([]float32, r.cols), make([]float32, r.cols)
	for k := range bias {
		for i := range whitened {
			sum := 0.0
			for j, m := range r.mean(k)[:i+1] {
				sum += float64(factor[i*r.cols+j]) * (float64(m) - float64(origin[j]))
			}
			whitened[i], unit[i] = float32(sum), 1
			r.affine = r.affine && math.Abs(sum) <= maxWhitenedMean
		}
		r.packed = mix.PackDiagonal(r.packed, bias[k], whitened, unit)
	}
	if !r.affine {
		r.packed = r.packed[:0]
		for k := range bias {
			r.packed = mix.PackFull(r.packed, bias[k], r.mean(k), factor)
		}
	}
}

// gaussianWorker is one thread's scratch space, and the sums of its job.
type gaussianWorker struct {
	*mixBlock
	run                           *gaussianRun
	tile, whitened, centred, tail []float32
	staged                        []float32

	touched       []bool // the components that have members
	sizes         []float64
	sums, scatter []float32 // as in kernels.MixtureStats, with every side padded to the width
	// lanes takes their place where a few columns would leave most of a vector empty.
	lanes []float32
}

func newGaussianWorker(r *gaussianRun) *gaussianWorker {
	components, tile := r.spec.Components, r.groups*mix.Group*mix.Tile
	w := &gaussianWorker{
		mixBlock: newMixBlock(r.Routines, r.spec.MixtureSpec), run: r,
		tile: largeSlice[float32](tile), touched: make([]bool, components), sizes: make([]float64, components), sums: largeSlice[float32](components * r.width),
	}
	if r.spec.Covariance == kernels.CovarianceDiagonal {
		w.scatter = largeSlice[float32](components * r.width)
		return w
	}
	w.whitened, w.centred = largeSlice[float32](tile), largeSlice[float32](tile)
	// Lanes visit a whole tile for even one member, which pays among few components.
	const maxLaneSums = 512
	if n := components * mix.LaneSums(r.cols); r.spec.Covariance == kernels.CovarianceFull && r.cols <= len(r.LaneMoments) && n <= maxLaneSums {
		w.lanes = largeSlice[float32](n * r.Lanes)
		return w
	}
	w.staged = largeSlice[float32](mix.Block * mix.StagedStride(r.width))
	w.scatter = largeSlice[float32](r.spec.FactorSize() / r.cols / r.cols * r.width * r.width)
	return w
}

// visit takes the block of rows [lo, hi).
func (w *gaussianWorker) visit(pass *kernels.MixturePass, lo, hi int) {
	r := w.run
	x := r.spec.Points.Values[lo*r.cols:]
	if reach := mix.Block*r.cols + mix.Overrun; len(x) < reach {
		if w.tail == nil {
			w.tail = make([]float32, reach)
		}
		clear(w.tail[copy(w.tail, x):])
		x = w.tail
	}
	clear(w.members)
	for tile := 0; lo+tile*mix.Tile < hi; tile++ {
		first := tile * mix.Tile
		w.Transpose(w.tile, x[first*r.cols:], r.cols, r.groups)
		end := min(lo+first+mix.Tile, hi)
		if w.score(tile, r.likely); w.live < len(w.members) && !(slices.Min(w.peaks[:end-lo-first])+mix.MinExponent > r.ceiling) {
			w.score(tile, len(w.members))
		}
		if w.assign(pass, tile, lo+first, end, &r.offsets); w.lanes != nil {
			w.accumulateLanes(tile)
		}
	}
	for k := 0; k < len(w.members) && w.lanes == nil; k++ {
		if w.members[k] != (mix.Members{}) {
			w.touched[k] = true
			w.accumulate(x, k)
		}
	}
}

// score scores and exponentiates a tile under the first few components.
func (w *gaussianWorker) score(tile, components int) {
	r, scores := w.run, w.scores[tile*mix.Tile:]
	switch {
	case r.diagonal && r.affine:
		w.ScoreAffine(scores, w.tile, r.packed, components, r.cols)
	case r.diagonal:
		w.ScoreDiagonal(scores, w.tile, r.packed, components, r.cols)
	case r.affine:
		w.Whiten(w.whitened, w.tile, r.whitening, w.centred, 1, r.groups)
		w.ScoreAffine(scores, w.whitened, r.packed, components, r.cols)
	default:
		w.ScoreFull(scores, w.tile, r.packed, w.centred, components, r.groups)
	}
	w.live = components
	w.exponentiate(tile)
}

// accumulateLanes adds a tile's members to the lanes of their components' moments.
func (w *gaussianWorker) accumulateLanes(tile int) {
	r, size := w.run, len(w.lanes)/len(w.members)
	for k := range w.live {
		if members := w.members[k][tile]; members != 0 {
			w.touched[k] = true
			w.LaneMoments[r.cols-1](w.lanes[k*size:], w.tile, r.mean(k), w.scores[k*mix.Stride+tile*mix.Tile:], members)
		}
	}
}

// drainLanes moves component k's lanes into stats.
func (w *gaussianWorker) drainLanes(stats *kernels.MixtureStats, k int) {
	cols, lanes := w.run.cols, w.lanes[k*len(w.lanes)/len(w.members):]
	next := func() (sum float64) {
		for _, v := range lanes[:w.Lanes] {
			sum += float64(v)
		}
		clear(lanes[:w.Lanes])
		lanes = lanes[w.Lanes:]
		return sum
	}
	stats.Sizes[k] += next()
	for i := range cols {
		stats.Sums[k*cols+i] += next()
		for j := range i + 1 {
			stats.Scatter[(k*cols+i)*cols+j] += next()
		}
	}
}

// accumulate adds component k's members to its moments.
func (w *gaussianWorker) accumulate(x []float32, k int) {
	r, members := w.run, &w.members[k]
	sums, mean, shares := w.sums[k*r.width:], r.means[k*r.width:][:r.width], w.scores[k*mix.Stride:]
	if r.spec.Covariance == kernels.CovarianceDiagonal {
		w.sizes[k] += float64(w.Moments(sums, w.scatter[k*r.width:], mean, x, shares, members, r.cols))
		return
	}
	w.sizes[k] += float64(w.Stage(sums, w.staged, mean, x, shares, members, r.cols))
	count, scatter := 0, w.scatter
	for _, word := range members {
		count += bits.OnesCount64(word)
	}
	if r.spec.Covariance == kernels.CovarianceFull {
		scatter = scatter[k*r.width*r.width:]
	}
	w.Scatter(scatter, w.staged, count, r.width, r.cols)
}

// drain moves the job's sums into stats.
func (w *gaussianWorker) drain(stats *kernels.MixtureStats) {
	w.mixBlock.drain(stats)
	cols, width := w.run.cols, w.run.width
	move := func(to []float64, from []float32, n int) {
		to = to[:n]
		for j, v := range from[:n] {
			to[j] += float64(v)
		}
		clear(from[:width])
	}
	moveTriangle := func(k int) {
		for i := range cols {
			move(stats.Scatter[(k*cols+i)*cols:], w.scatter[(k*width+i)*width:], i+1)
		}
	}
	for k := range stats.Sizes {
		if !w.touched[k] {
			continue
		}
		if w.lanes != nil {
			w.drainLanes(stats, k)
			continue
		}
		stats.Sizes[k] += w.sizes[k]
		move(stats.Sums[k*cols:], w.sums[k*width:], cols)
		switch w.run.spec.Covariance {
		case kernels.CovarianceDiagonal:
			move(stats.Scatter[k*cols:], w.scatter[k*width:], cols)
		case kernels.CovarianceFull:
			moveTriangle(k)
		}
	}
	if w.run.spec.Covariance == kernels.CovarianceTied && stats.Scatter != nil {
		moveTriangle(0)
	}
	clear(w.sizes)
	clear(w.touched)
}
