package cpu

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// tableForm chooses how a mean table is laid out. Only tests and benchmarks
// force one.
type tableForm int

const (
	fasterForm tableForm = iota
	denseForm
	sparseForm
)

// tokenTable is a sweep's frozen weights, dense or sparse.
type tokenTable struct {
	*draw.Table
	threads, words, topics int
	loops                  draw.Loops
	form                   tableForm

	sparse bool
	// priorFloor holds the running sums of α[k]·Floor[k], and maxFloor the largest Floor.
	priorFloor []float64
	maxFloor   float64
}

var drawLoops = map[ISA]draw.Loops{Portable: draw.Portable, AVX2: draw.AVX2, AVX512: draw.AVX512}

func newTokenTable(b *Backend, words, topics int) *tokenTable {
	return &tokenTable{
		Table: draw.NewTable(topics), threads: b.threads, words: words, topics: topics,
		loops: drawLoops[b.isa],
		form:  b.form,
	}
}

// sparseIsFaster compares the two loops' costs, in nanoseconds as measured. It
// must not depend on the processor, since the two draw differently.
func sparseIsFaster(stride, words int, tokens, blockVisits int64) bool {
	lines := float64(stride / draw.DenseLanes)
	dense := float64(tokens)*(6+3*lines) + float64(words)*lines*6
	return float64(tokens)*22+float64(blockVisits)*3.5 < dense
}

func blocksFor(topics int) int { return max((topics+draw.BlockSize-1)/draw.BlockSize, 1) }

// setMean makes W[w,k] = (c[w,k] + β) / (t[k] + V·β). With lessOwn, a token's
// own count is left out of its draw.
func (t *tokenTable) setMean(counts []countRange, priors kernels.Priors, lessOwn bool) {
	copy(t.Prior, priors.Doc)
	beta := float64(priors.Word)
	perCount, floor := make([]float32, t.topics), make([]float32, t.Stride)
	var tokens, visits int64
	for k, total := range t.totals(counts) {
		scale := 1 / (float64(total) + float64(float64(t.words)*beta))
		perCount[k], floor[k], t.Floor[k] = float32(scale), float32(beta*scale), beta*scale
		tokens += total
	}
	for _, r := range counts {
		visits += r.visits
	}
	clear(t.Own)
	if lessOwn {
		copy(t.Own, perCount)
	}
	if t.sparse = t.form == sparseForm || t.form == fasterForm && sparseIsFaster(t.Stride, t.words, tokens, visits); t.sparse {
		t.fillSparse(counts, perCount)
		return
	}
	t.eachDenseRow(counts, func(_, _ int, row []float32, topics []uint16, counts []int64) {
		copy(row, floor)
		for i, k := range topics {
			row[k] += float32(float32(counts[i]) * perCount[k])
		}
	})
}

func (t *tokenTable) totals(counts []countRange) []int64 {
	parts := make([][]int64, t.threads)
	parallel.For(t.threads, len(counts), func(worker, job int) {
		if parts[worker] == nil {
			parts[worker] = make([]int64, t.topics, t.topics+16)
		}
		r, totals := &counts[job], parts[worker]
		lo, hi := r.Offsets[0], r.Offsets[r.Words()]
		for i, n := range r.Count[lo:hi] {
			totals[r.Topic[lo:hi][i]] += n
		}
	})
	totals := make([]int64, t.topics)
	for _, part := range parts {
		for k, n := range part {
			totals[k] += n
		}
	}
	return totals
}

func (t *tokenTable) fillSparse(counts []countRange, perCount []float32) {
	firsts := make([]int, len(counts)+1)
	for i, r := range counts {
		firsts[i+1] = firsts[i] + r.blocks
	}
	if blocks := firsts[len(counts)]; len(t.Blocks) < blocks {
		t.Blocks = largeSlice[draw.Block](blocks + blocks/8)
	}
	if t.Rows == nil {
		t.Rows = make([]draw.Row, t.words)
	}
	var padding draw.Block
	for i := range padding.Topic {
		padding.Topic[i] = uint16(t.topics)
	}
	parallel.For(t.threads, len(counts), func(_, job int) {
		r, at := &counts[job], firsts[job]
		for w := range r.Words() {
			topics, counts := r.Row(w)
			blocks := t.Blocks[at:][:blocksFor(len(topics))]
			t.Rows[r.first+w] = draw.NewRow(at, len(blocks))
			at += len(blocks)
			blocks[len(blocks)-1] = padding
			for i, k := range topics {
				b := &blocks[uint(i)/draw.BlockSize]
				b.Topic[uint(i)%draw.BlockSize], b.Weight[uint(i)%draw.BlockSize] = k, float32(counts[i])*perCount[k]
			}
		}
	})

	t.priorFloor, t.maxFloor = t.priorFloor[:0], slices.Max(t.Floor)
	sum := 0.0
	for k, floor := range t.Floor {
		sum += float64(float64(t.Prior[k]) * floor)
		t.priorFloor = append(t.priorFloor, sum)
	}
}

// eachDenseRow calls fill on each word's dense row with its counts.
func (t *tokenTable) eachDenseRow(counts []countRange, fill func(worker, w int, row []float32, topics []uint16, counts []int64)) {
	if t.Dense == nil {
		t.Dense = largeSlice[float32](t.words * t.Stride)
	}
	parallel.For(t.threads, len(counts), func(worker, job int) {
		r := &counts[job]
		for w := range r.Words() {
			topics, counts := r.Row(w)
			fill(worker, r.first+w, t.row(r.first+w), topics, counts)
		}
	})
}

func (t *tokenTable) row(w int) []float32 { return t.Dense[w*t.Stride:][:t.topics] }

// minLogWeight is where a drawn weight, relative to its topic's largest,
// becomes 0. It keeps the draws clear of slow denormal numbers.
const minLogWeight = -50

// setDrawn draws each topic's weights from Dirichlet(c + β): gamma draws as
// logarithms, then scaled by each topic's largest, then by its sum.
func (t *tokenTable) setDrawn(counts []countRange, priors kernels.Priors, key random.Key) {
	copy(t.Prior, priors.Doc)
	clear(t.Own)
	t.sparse = false
	peaks := make([][]float32, t.threads)
	for worker := range peaks {
		peaks[worker] = slices.Repeat([]float32{-math.MaxFloat32}, t.Stride+draw.DenseLanes)
	}
	t.eachDenseRow(counts, func(worker, w int, row []float32, topics []uint16, counts []int64) {
		r, peak := rand.New(&random.Stream{Key: key.At(int64(w))}), peaks[worker]
		for k := range row {
			shape := float64(priors.Word)
			if len(topics) > 0 && int(topics[0]) == k {
				shape += float64(counts[0])
				topics, counts = topics[1:], counts[1:]
			}
			if row[k] = float32(random.LogGamma(r, shape)); row[k] > peak[k] {
				peak[k] = row[k]
			}
		}
	})
	peak := peaks[0]
	for _, other := range peaks {
		for k := range peak {
			peak[k] = max(peak[k], other[k])
		}
	}

	sums := make([][]float64, (t.words+rangeWords-1)/rangeWords) // by fixed ranges, to fix the rounding
	parallel.Ranges(t.threads, t.words, rangeWords, func(_, lo, hi int) {
		sum := make([]float64, t.topics)
		for w := lo; w < hi; w++ {
			row := t.row(w)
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
	parallel.Ranges(t.threads, t.words, rangeWords, func(_, lo, hi int) {
		for w := lo; w < hi; w++ {
			for k, row := 0, t.row(w); k < len(row); k++ {
				row[k] *= scale[k]
			}
		}
	})
}
