//go:build gpu

package gpu

import "math"

// As in kernels/cuda/kmeans.cu.
const (
	kmeansSide       = 16
	kmeansTile       = 64
	kmeansRowPad     = 8
	kmeansDotStride  = 20
	kmeansNarrowCols = 4
	// kmeansFragmentWords is the 4-byte words that a warp holds of 16 × 16 centres.
	kmeansFragmentWords = 8 * warpSize
)

type denseSearch struct {
	*kmeansRun
	narrow bool
	// scale is the power of two that takes the survey's radius to about 1,000:
	// far from half precision's subnormals, and 60 times under its largest value.
	scale                  float32
	origin, lengths, terms buffer[float32]
	pieces                 buffer[uint32]
}

func newDenseSearch(r *kmeansRun) *denseSearch {
	_, exponent := math.Frexp(r.survey.Radius)
	return &denseSearch{kmeansRun: r, narrow: r.points.Cols() <= kmeansNarrowCols, scale: float32(math.Ldexp(1, 10-exponent))}
}

func (d *denseSearch) plan() []request {
	plan := []request{needReadOnly(&d.values, len(d.points.Dense.Values))}
	if d.narrow {
		return plan
	}
	return append(plan, needReadOnly(&d.origin, d.points.Cols()), need(&d.lengths, d.points.Rows()))
}

func (d *denseSearch) upload() error {
	x := d.points.Dense
	if err := d.values.share(x.Values); err != nil || d.narrow {
		return err
	}
	if err := d.origin.share(d.survey.Origin); err != nil {
		return err
	}
	return d.backend.launch("kmeans.measure_lengths", cover(x.Rows*kmeansTeam, kmeansThreads), d.values, x.Rows, x.Cols, d.origin, d.scale, d.lengths)
}

// centreFragments returns how many fragments of centres there are, padded to whole tiles.
func centreFragments(clusters int) int {
	return cover(clusters, kmeansTile).blocks * (kmeansTile / kmeansSide)
}

func (d *denseSearch) planCentres(clusters int) []request {
	if d.narrow {
		return nil
	}
	fragments, steps := centreFragments(clusters), cover(d.points.Cols(), kmeansSide).blocks
	return []request{needScratch(&d.terms, 2*fragments*kmeansSide), needScratch(&d.pieces, fragments*steps*kmeansFragmentWords)}
}

func (d *denseSearch) search(count int, common []any) error {
	g, cols := cover(count, kmeansThreads), d.points.Cols()
	if d.narrow {
		return d.backend.launch("kmeans.search_narrow", g, append(common, d.centres)...)
	}
	err := d.backend.launch("kmeans.prepare", grid{blocks: centreFragments(d.clusters), threads: kmeansThreads},
		d.centres, d.clusters, cols, d.origin, d.scale, d.pieces, d.terms)
	if err != nil {
		return err
	}
	// Whole rows stay in shared memory only where several tiles of centres use them.
	span := cover(cols, kmeansTile).blocks * kmeansTile
	if d.clusters <= kmeansTile || stagingBytes(span) > d.backend.device.SharedPerBlock {
		span = kmeansTile
	}
	g.shared = stagingBytes(span)
	return d.backend.launch("kmeans.search", g, append(common, d.centres, d.origin, d.scale, d.lengths.input(), d.pieces, d.terms, span)...)
}

func stagingBytes(span int) int { return kmeansThreads * (2*(span+kmeansRowPad) + 4*kmeansDotStride) }
