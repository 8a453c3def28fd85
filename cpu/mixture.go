package cpu

import (
	"math"

	"github.com/gpufit/gpufit/cpu/internal/mix"
	"github.com/gpufit/gpufit/kernels"
)

func (b *Backend) mixRoutines() *mix.Routines {
	if routines := mix.Assembly[string(b.isa)]; routines != nil {
		return routines
	}
	return &mix.Portable
}

// mixWidth returns n rounded up to a whole number of pairs of vectors.
func mixWidth(routines *mix.Routines, n int) int {
	unit := 2 * routines.Lanes
	return (n + unit - 1) / unit * unit
}

// mixBlock turns a block of rows' scores into each component's members and
// their shares. All families use it.
type mixBlock struct {
	*mix.Routines
	spec kernels.MixtureSpec

	// live is the number of leading components that were scored. The others get nothing.
	live int

	scores  []float32 // and then, in their place, the shares
	members []mix.Members
	// The sums of kernels.MixtureStats, less what the family took off the scores.
	logLikelihood, entropy float64

	peaks, totals, gaps, targets, weights mix.Lane
	labels                                [mix.Tile]int32
}

func newMixBlock(routines *mix.Routines, spec kernels.MixtureSpec) *mixBlock {
	return &mixBlock{
		Routines: routines, spec: spec, live: spec.Components,
		scores: largeSlice[float32](spec.Components * mix.Stride), members: make([]mix.Members, spec.Components),
	}
}

// exponentiate finds the peaks of one scored tile of the block.
func (b *mixBlock) exponentiate(tile int) {
	b.Exponentiate(b.scores[tile*mix.Tile:], b.live, &b.peaks, &b.totals, &b.gaps)
}

// assign finishes an exponentiated tile, which holds rows [lo, hi). Row r's
// true scores are higher by offsets[r−lo].
func (b *mixBlock) assign(pass *kernels.MixturePass, tile, lo, hi int, offsets *[mix.Tile]float64) {
	scores, n := b.scores[tile*mix.Tile:], hi-lo
	if b.spec.Weights != nil {
		copy(b.weights[:], b.spec.Weights[lo:hi])
	} else {
		b.weights = ones
	}
	b.measure(pass.Assignment, offsets[:n])
	if pass.Assignment != kernels.AssignSoft || pass.Labels != nil {
		b.label(pass, scores, lo, n)
	}
	b.report(pass, scores, lo, offsets[:n])
	switch {
	case pass.RowsOnly:
	case pass.Assignment == kernels.AssignSoft:
		b.Share(scores, &b.totals, &b.weights, b.members[:b.live], tile)
		if n < mix.Tile {
			for k := range b.members {
				b.members[k][tile] &= 1<<n - 1
			}
		}
	default:
		for row, k := range b.labels[:n] {
			b.members[k][tile] |= 1 << row
			scores[int(k)*mix.Stride+row] = b.weights[row]
		}
	}
}

var ones = func() (lane mix.Lane) {
	for row := range lane {
		lane[row] = 1
	}
	return lane
}()

// measure adds a tile's rows to the log-likelihood and the entropy.
func (b *mixBlock) measure(assignment kernels.Assignment, offsets []float64) {
	var peaks, logs, gaps float64
	if b.spec.Weights == nil {
		// No total is above the number of components, so a tile's product is finite.
		product := 1.0
		for row, offset := range offsets {
			peaks += offset + float64(b.peaks[row])
			gaps += float64(b.gaps[row])
			product *= float64(b.totals[row])
		}
		logs = math.Log(product)
	} else {
		for row, offset := range offsets {
			w := float64(b.weights[row])
			peaks += w * (offset + float64(b.peaks[row]))
			gaps += w * float64(b.gaps[row])
			logs += w * math.Log(float64(b.totals[row]))
		}
	}
	b.logLikelihood += peaks + logs
	switch assignment {
	case kernels.AssignSoft:
		b.entropy += logs - gaps
	case kernels.AssignHard:
		b.entropy += logs
	}
}

func (b *mixBlock) label(pass *kernels.MixturePass, scores []float32, lo, n int) {
	if pass.Assignment != kernels.AssignDrawn {
		b.FirstByMax(scores, b.live, &ones, &b.labels)
		return
	}
	for row, total := range b.totals[:n] {
		b.targets[row] = total * pass.Uniform(b.spec.FirstRow+int64(lo+row))
	}
	b.FirstBySum(scores, b.live, &b.targets, &b.labels)
}

// report fills the pass's outputs for the rows from lo.
func (b *mixBlock) report(pass *kernels.MixturePass, scores []float32, lo int, offsets []float64) {
	if pass.Labels != nil {
		copy(pass.Labels[lo:], b.labels[:len(offsets)])
	}
	if pass.LogDensities != nil {
		for row, offset := range offsets {
			pass.LogDensities[lo+row] = offset + float64(b.peaks[row]) + math.Log(float64(b.totals[row]))
		}
	}
	if components := b.spec.Components; pass.Responsibilities != nil {
		for row := range offsets {
			out := pass.Responsibilities[(lo+row)*components:][:components]
			clear(out[b.live:])
			for k := range b.live {
				if out[k] = scores[k*mix.Stride+row] / b.totals[row]; out[k] < kernels.MinResponsibility {
					out[k] = 0
				}
			}
		}
	}
}

// drain moves the block's sums into stats.
func (b *mixBlock) drain(stats *kernels.MixtureStats) {
	stats.LogLikelihood += b.logLikelihood
	stats.Entropy += b.entropy
	b.logLikelihood, b.entropy = 0, 0
}
