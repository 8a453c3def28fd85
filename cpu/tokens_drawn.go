package cpu

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// minLogWeight is where a drawn weight, relative to its topic's largest,
// becomes 0. It keeps the draws clear of slow denormal numbers.
const minLogWeight = -50

// setDrawn draws each topic's weights from Dirichlet(c + β): gamma draws as
// logarithms, then scaled by each topic's largest, then by its sum.
func (t *denseTable) setDrawn(counts []countRange, priors kernels.Priors, key random.Key) {
	t.setWeights(drawnWeights(t.tableShape, priors))
	t.eachRow(counts, func(w int, row []float32, topics []uint16, counts []int64) {
		r := rand.New(&random.Stream{Key: key.At(int64(w))})
		for k := range row {
			shape := float64(priors.Cell(w, k))
			if len(topics) > 0 && int(topics[0]) == k {
				shape += float64(counts[0])
				topics, counts = topics[1:], counts[1:]
			}
			row[k] = float32(random.LogGamma(r, shape))
		}
	})
	groups := priors.Groups(t.words)
	for g, first := range groups[:len(groups)-1] {
		t.normalize(first, groups[g+1]-first)
	}
}

// normalize turns the logarithms in some rows into a distribution for each topic.
func (t *denseTable) normalize(first, words int) {
	peaks := make([][]float32, t.threads)
	for worker := range peaks {
		peaks[worker] = slices.Repeat([]float32{-math.MaxFloat32}, t.topics+cacheLine/4)
	}
	parallel.Ranges(t.threads, words, rangeWords, func(worker, lo, hi int) {
		peak := peaks[worker]
		for w := lo; w < hi; w++ {
			for k, logWeight := range t.row(first + w) {
				if logWeight > peak[k] {
					peak[k] = logWeight
				}
			}
		}
	})
	peak := peaks[0]
	for _, other := range peaks {
		for k := range peak {
			peak[k] = max(peak[k], other[k])
		}
	}

	sums := make([][]float64, (words+rangeWords-1)/rangeWords) // by fixed ranges, to fix the rounding
	parallel.Ranges(t.threads, words, rangeWords, func(_, lo, hi int) {
		sum := make([]float64, t.topics)
		for w := lo; w < hi; w++ {
			row := t.row(first + w)
			for k, logWeight := range row {
				weight := 0.0
				if x := float64(logWeight - peak[k]); x > minLogWeight {
					weight = math.Exp(x)
				}
				row[k], sum[k] = float32(weight), sum[k]+weight
			}
		}
		sums[lo/rangeWords] = sum
	})
	scale := make([]float32, t.topics)
	for k := range scale {
		total := 0.0
		for _, sum := range sums {
			total += sum[k]
		}
		scale[k] = float32(1 / total)
	}
	parallel.Ranges(t.threads, words, rangeWords, func(_, lo, hi int) {
		for w := lo; w < hi; w++ {
			for k, row := 0, t.row(first+w); k < len(row); k++ {
				row[k] *= scale[k]
			}
		}
	})
}
