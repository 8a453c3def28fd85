package cpu

import (
	"errors"

	"github.com/gpufit/gpufit/cpu/internal/mix"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// OpenMultinomials implements kernels.MixtureBackend.
func (b *Backend) OpenMultinomials(spec kernels.MultinomialSpec) (kernels.MixtureRun[*kernels.Multinomials], error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	routines := b.mixRoutines()
	r := &multinomialRun{spec: spec, threads: b.threads, width: mixWidth(routines, spec.Components)}
	r.table, r.peaks = largeSlice[float32](spec.Counts.Cols*r.width), make([]float32, spec.Counts.Cols)
	const batchBytes = 2 << 20
	blocks := max(batchBytes/(4*mix.Stride*spec.Components), 2*b.threads)
	for range min(blocks, (spec.Counts.Rows()+mix.Block-1)/mix.Block) {
		r.batch = append(r.batch, newMixBlock(routines, spec.MixtureSpec))
	}
	return r, nil
}

// multinomialRun takes a batch of blocks at a time. Threads first share out the
// blocks to assign their rows, and then the components to count their members'
// words, so no thread needs a table of its own and every sum is in row order.
type multinomialRun struct {
	spec           kernels.MultinomialSpec
	threads, width int
	table, peaks   []float32
	batch          []*mixBlock
}

func (r *multinomialRun) Close() error { return nil }

func (r *multinomialRun) Pass(m *kernels.Multinomials, pass kernels.MixturePass) (*kernels.MixtureStats, error) {
	rows := r.spec.Counts.Rows()
	if err := errors.Join(m.Validate(r.spec), pass.Validate(rows, r.spec.Components)); err != nil {
		return nil, err
	}
	parallel.Ranges(r.threads, len(r.peaks), 1024, func(_, lo, hi int) { m.ByWord(r.table, r.peaks, r.width, lo, hi) })
	peak, bias := kernels.SplitBias(m.Bias)
	stats := r.spec.NewStats(pass)
	for first := 0; first < rows; first += len(r.batch) * mix.Block {
		n := min(rows-first, len(r.batch)*mix.Block)
		parallel.Ranges(r.threads, n, mix.Block, func(_, lo, hi int) {
			r.visit(r.batch[lo/mix.Block], &pass, peak, bias, first+lo, first+hi)
		})
		blocks := r.batch[:(n+mix.Block-1)/mix.Block]
		for _, b := range blocks {
			b.drain(stats)
		}
		parallel.For(r.threads, len(stats.Sizes), func(_, k int) { r.count(stats, k, blocks, first) })
	}
	return stats, nil
}

// visit scores and assigns the block of rows [lo, hi).
func (r *multinomialRun) visit(b *mixBlock, pass *kernels.MixturePass, peak float64, bias []float32, lo, hi int) {
	var offsets [mix.Tile]float64
	// A long document is summed in pieces, which keeps float32's rounding small.
	const piece = 256
	sum := make([]float32, r.width)
	clear(b.members)
	for row := range hi - lo {
		index, counts := r.spec.Counts.Row(lo + row)
		offset := peak
		for i, w := range index {
			offset += float64(counts[i]) * float64(r.peaks[w])
		}
		offsets[row%mix.Tile] = offset
		for k := range bias {
			b.scores[k*mix.Stride+row] = bias[k]
		}
		for i := 0; i < len(index); i += piece {
			b.SumRows(sum, r.table, index[i:min(i+piece, len(index))], counts[i:])
			for k := range bias {
				b.scores[k*mix.Stride+row] += sum[k]
			}
		}
		if tile := row / mix.Tile; (row+1)%mix.Tile == 0 || lo+row+1 == hi {
			b.exponentiate(tile)
			b.assign(pass, tile, lo+tile*mix.Tile, lo+row+1, &offsets)
		}
	}
}

// count adds component k's members in blocks, whose rows start at first.
func (r *multinomialRun) count(stats *kernels.MixtureStats, k int, blocks []*mixBlock, first int) {
	size, sums := stats.Sizes[k], stats.Sums[k*len(r.peaks):][:len(r.peaks)]
	for n, b := range blocks {
		for row := range mix.Rows(&b.members[k]) {
			share := float64(b.scores[k*mix.Stride+row])
			index, counts := r.spec.Counts.Row(first + n*mix.Block + row)
			for i, w := range index {
				sums[w] += share * float64(counts[i])
			}
			size += share
		}
	}
	stats.Sizes[k] = size
}
