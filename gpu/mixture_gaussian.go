//go:build gpu

package gpu

import (
	"errors"

	"github.com/gpufit/gpufit/kernels"
)

// The shapes in kernels/cuda/mixture_tensor.cu.
const (
	mixTileRows, mixTileDepth = 16, 8
	mixWarpRows               = 4 * mixTileRows
	// With fewer columns than this, most of a tensor core's tile would be padding.
	mixTensorCols = 12
	// mixGroup is the components that one block scores under full covariances.
	mixGroup = 4
)

type gaussianRun struct {
	mixWindow
	spec             kernels.GaussianSpec
	diagonal, tensor bool
	// side is that of a padded factor, and factorStep the distance from one to the next.
	cols, side, factorStep int
	// The moments are summed by slices × components × parts warps.
	slices, parts int

	points buffer[float32]
	// The parameters cross the bus in one copy, and the results in another.
	staging                                  []float32
	parameters, factors, means, bias         buffer[float32]
	packedPoints, packedMeans, packedFactors buffer[float32]
	partials, results                        buffer[float64]
	// sliced is the partials' sizes, sums and scatter.
	sliced []buffer[float64]
}

// OpenGaussians implements kernels.MixtureBackend.
func (b *Backend) OpenGaussians(spec kernels.GaussianSpec) (kernels.MixtureRun[*kernels.Gaussians], error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	k, cols := spec.Components, spec.Points.Cols
	r := &gaussianRun{spec: spec, cols: cols, diagonal: spec.Covariance == kernels.CovarianceDiagonal}
	r.tensor = !r.diagonal && cols >= mixTensorCols && b.device.Capability >= 80
	// The warps fill an H100 a few times over. They are the same on every GPU, and so are the sums.
	factors, scatter, warps, packedCols := k*cols, cols, 8192, 0
	r.parts, r.side = ceilDiv(cols, warpSize), ceilDiv(cols, mixTileDepth)*mixTileDepth
	if r.tensor {
		packedCols, r.side = r.side, r.parts*warpSize
	}
	if !r.diagonal {
		factors, scatter, warps, r.parts = spec.FactorSize()/cols/cols*r.side*r.side, cols*cols, 3072, r.parts*(r.parts+1)/2
	}
	if spec.Covariance == kernels.CovarianceFull {
		r.factorStep = r.side * r.side
	}
	r.mixWindow = newMixWindow(b, spec.MixtureSpec, spec.Points.Rows, packedCols)
	r.slices = min(max(warps/(k*r.parts), 1), r.pitch/mixBatch)

	owners, parameters := r.slices*k, factors+k*cols+k
	plan := []request{
		needReadOnly(&r.points, len(spec.Points.Values)), needScratch(&r.parameters, parameters),
		needScratch(&r.partials, owners*(1+cols+scatter)), needScratch(&r.results, 2+k+k*cols+spec.FactorSize()),
	}
	if r.tensor {
		plan = append(plan, needScratch(&r.packedPoints, r.pitch*packedCols), needScratch(&r.packedMeans, k*mixTileRows*packedCols), needScratch(&r.packedFactors, 2*factors))
	}
	if err := r.open(func() error { return r.points.share(spec.Points.Values) }, plan...); err != nil {
		return nil, err
	}
	parts := carve(r.parameters, factors, k*cols, k)
	r.factors, r.means, r.bias, r.staging = parts[0], parts[1], parts[2], make([]float32, parameters)
	r.sliced = carve(r.partials, owners, owners*cols, owners*scatter)
	return r, nil
}

func (r *gaussianRun) Pass(g *kernels.Gaussians, pass kernels.MixturePass) (*kernels.MixtureStats, error) {
	if err := errors.Join(g.Validate(r.spec), pass.Validate(r.rows, r.spec.Components)); err != nil {
		return nil, err
	}
	peak, bias := kernels.SplitBias(g.Bias)
	err := r.upload(g, bias)
	if err == nil && !pass.RowsOnly {
		err = r.partials.zero()
	}
	if err == nil {
		err = r.visit(r, &pass, peak, r.results)
	}
	if err != nil {
		return nil, err
	}
	return r.collect(r.spec.NewStats(pass))
}

// upload sends the parameters, with full factors transposed and padded.
func (r *gaussianRun) upload(g *kernels.Gaussians, bias []float32) error {
	if r.diagonal {
		copy(r.staging, g.Factors)
	}
	for row := 0; !r.diagonal && row < len(g.Factors)/r.cols; row++ {
		i, factor := row%r.cols, r.staging[row/r.cols*r.side*r.side:]
		for j, f := range g.Factors[row*r.cols:][:i+1] {
			factor[j*r.side+i] = f
		}
	}
	copy(r.staging[r.factors.length:], g.Means)
	copy(r.staging[r.factors.length+r.means.length:], bias)
	if err := r.parameters.upload(r.staging); err != nil || !r.tensor {
		return err
	}
	tiles := int(r.factors.length) / (mixTileRows * mixTileDepth)
	return errors.Join(r.packRows(r.packedMeans, r.means, len(bias), len(bias), true),
		r.backend.launch("mixture_tensor.pack_factors", mixWarpEach(tiles), r.factors, r.side, tiles, r.packedFactors))
}

func (r *gaussianRun) packRows(packed, matrix buffer[float32], rows, tiles int, repeat bool) error {
	return r.backend.launch("mixture_tensor.pack_tiles", mixWarpEach(tiles*ceilDiv(r.cols, warpSize)), matrix, rows, r.cols, tiles, repeat, packed)
}

func (r *gaussianRun) window(lo, hi int) buffer[float32] {
	return r.points.slice(int64(lo*r.cols), int64(hi*r.cols))
}

func (r *gaussianRun) score(lo, hi int) error {
	points, means, factors, rows, k := r.window(lo, hi), r.means, r.factors, hi-lo, r.spec.Components
	name, g := "mixture.score_full", cover(rows, mixThreads)
	if r.diagonal {
		g.blocksY = ceilDiv(k, warpSize)
		return r.backend.launch("mixture.score_diagonal", g, points, rows, r.cols, r.bias, means, factors, k, r.scores, r.pitch)
	}
	if r.tensor {
		warps := ceilDiv(rows, mixWarpRows)
		if err := r.packRows(r.packedPoints, points, rows, warps*mixWarpRows/mixTileRows, false); err != nil {
			return err
		}
		name, g, points, means, factors = "mixture_tensor.score_tensor", mixWarpEach(warps), r.packedPoints, r.packedMeans, r.packedFactors
	}
	g.blocksY = ceilDiv(k, mixGroup)
	return r.backend.launch(name, g, points, rows, r.cols, r.bias, means, factors, r.side, r.factorStep, k, mixGroup, r.scores, r.pitch)
}

func (r *gaussianRun) accumulate(lo, hi int) error {
	name, k := "mixture.moments_full", r.spec.Components
	if r.diagonal {
		name = "mixture.moments_diagonal"
	} else if r.tensor {
		name = "mixture_tensor.moments_tensor"
	}
	return r.backend.launch(name, mixWarpEach(r.slices*k*r.parts), r.window(lo, hi), hi-lo, r.cols, r.means, k,
		r.scores, r.members, r.pitch, r.slices, r.sliced[0], r.sliced[1], r.sliced[2])
}

// collect sums the slices, and a tied scatter's components with them, and fills stats.
func (r *gaussianRun) collect(stats *kernels.MixtureStats) (*kernels.MixtureStats, error) {
	fields, at := [][]float64{stats.Sizes, stats.Sums, stats.Scatter}, int64(2)
	for i, field := range fields {
		if n := int64(len(field)); n > 0 {
			if err := r.backend.launch("mixture.sum_slices", cover(n, mixThreads), r.sliced[i], int(r.sliced[i].length/n), n, r.results.slice(at, at+n)); err != nil {
				return nil, err
			}
			at += n
		}
	}
	results := make([]float64, at)
	if err := r.results.download(results); err != nil {
		return nil, err
	}
	stats.LogLikelihood, stats.Entropy, results = results[0], results[1], results[2:]
	for _, field := range fields {
		results = results[copy(field, results):]
	}
	return stats, nil
}
