package cpu

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// The decoders hold a row for each word. Batch normalisation is then within a
// row, and a softmax runs down the lanes. A span of words is one job: it goes
// from its product to its sums while it is in the cache, so the words × batch
// matrix is written once and read once.

// wordSpans cuts the words into jobs, each of which has its own sums.
type wordSpans struct {
	*neuralRun
	size, count int
	tops, sums  *data.Dense // a row for each span
}

func newWordSpans(r *neuralRun, cols int) wordSpans {
	const most = 64
	size := ((r.counts.Cols-1)/(most*blockRows) + 1) * blockRows
	count := (r.counts.Cols + size - 1) / size
	return wordSpans{r, size, count, data.NewDense(count, cols), data.NewDense(count, cols)}
}

func (s *wordSpans) each(do func(worker, span, lo, hi int)) {
	parallel.Ranges(s.threads, s.counts.Cols, s.size, func(worker, lo, hi int) { do(worker, lo/s.size, lo, hi) })
}

// exponentiate takes a span's part in the softmax of a·row + c, for the first n columns.
func (s *wordSpans) exponentiate(span, lo, hi, n int, word func(w int) (row []float32, a, c float32)) {
	top, sums := s.tops.Row(span)[:n], s.sums.Row(span)[:n]
	for i := range top {
		top[i], sums[i] = -math.MaxFloat32, 0
	}
	for w := lo; w < hi; w++ {
		row, a, c := word(w)
		s.Highest(top, row, a, c)
	}
	for w := lo; w < hi; w++ {
		row, a, c := word(w)
		s.AddExp(sums, row, top, a, c)
	}
}

// logSumExp joins the spans' parts.
func (s *wordSpans) logSumExp(top []float32) {
	copy(top, s.tops.Row(0))
	for span := range s.count {
		s.Highest(top, s.tops.Row(span), 1, 0)
	}
	for span := range s.count {
		sums := s.sums.Row(span)[:len(top)]
		s.ScaledExp(sums, s.tops.Row(span), top, sums, 1, 0, 0)
	}
	for i, sum := range s.total(s.sums)[:len(top)] {
		top[i] += float32(math.Log(float64(sum)))
	}
}

// total adds the spans' rows up, in order, into the first.
func (s *wordSpans) total(parts *data.Dense) []float32 {
	for span := 1; span < s.count; span++ {
		s.add(parts.Row(0), parts.Row(span))
	}
	return parts.Row(0)
}

// wordScale turns a word's raw products x into logits a·x + c.
type wordScale struct{ a, c, mean, inverse float32 }

type decoderLayer struct {
	wordSpans
	topics, stride int // stride is the capacity, in whole vectors
	dispersed      bool

	raw               []float32 // words × stride
	scales            []wordScale
	codes             *data.Dense // the code's transpose, topics × stride
	packed            panels[float32]
	losses, pulls     *data.Dense // by span; pulls is the loss's slope along all of a row's logits
	offsets, weighted []float32
	codeParts         *data.Dense // by span, the transpose of the code's gradient
	workers           []decoderWorker
}

type decoderWorker struct {
	gradient []float32 // of blockRows words' raw products
	counts   []float32 // one word's, and zeros between words
	packed   panels[float32]
}

func newDecoderLayer(r *neuralRun, topics int, dispersed bool) (*decoderLayer, error) {
	stride := (r.capacity + maxLanes - 1) / maxLanes * maxLanes
	l := &decoderLayer{
		wordSpans: newWordSpans(r, stride), topics: topics, stride: stride, dispersed: dispersed,
		scales: make([]wordScale, r.counts.Cols), codes: data.NewDense(topics, stride),
		offsets: make([]float32, stride), weighted: make([]float32, stride), workers: make([]decoderWorker, r.threads),
	}
	l.losses, l.pulls, l.codeParts = data.NewDense(l.count, stride), data.NewDense(l.count, stride), &data.Dense{Rows: l.count, Cols: topics * stride}
	for i := range min(l.count, r.threads) {
		l.workers[i] = decoderWorker{gradient: largeSlice[float32](blockRows * stride), counts: make([]float32, stride)}
	}
	var err1, err2 error
	l.raw, err1 = networkFloats(r.counts.Cols, stride)
	l.codeParts.Values, err2 = networkFloats(l.count, topics*stride)
	return l, errors.Join(err1, err2)
}

func (l *decoderLayer) word(w int) (row []float32, a, c float32) {
	return l.raw[w*l.stride:][:l.batch.Rows], l.scales[w].a, l.scales[w].c
}

// padded returns the size of the batch in whole vectors, which spares the products their edges.
func (l *decoderLayer) padded() int { return (l.batch.Rows + maxLanes - 1) / maxLanes * maxLanes }

func (l *decoderLayer) Forward(out []float32, in [][]float32) error {
	n, k, code := l.batch.Rows, l.topics, in[0]
	weights, running, normalizers := rowMajor(in[1], l.counts.Cols, k), in[len(in)-2], in[len(in)-1][:n]
	for b := range n {
		for j, v := range rowOf(code, b, k+1)[:k] {
			l.codes.Values[j*l.stride+b] = v
		}
	}
	l.packed.pack(l.isa, matrix{l.codes.Values, k, l.padded(), l.stride, 1})
	l.entries.byWord()
	l.each(func(_, span, lo, hi int) {
		l.packed.multiply(l.raw[lo*l.stride:], l.stride, weights.sliceRows(lo, hi), false)
		for w := lo; w < hi; w++ {
			row, _, _ := l.word(w)
			sum, squares := l.Moments(row, row[0])
			shift := sum / float32(n)
			mean, inverse := l.track(running, w, row[0]+shift, max(squares/float32(n)-shift*shift, 0))
			l.scales[w] = wordScale{in[2][w] * inverse, in[3][w] - in[2][w]*inverse*mean, mean, inverse}
		}
		l.exponentiate(span, lo, hi, n, l.word)
		if !l.dispersed {
			l.countedLogits(l.losses.Row(span), lo, hi)
		}
	})
	l.logSumExp(normalizers)
	if l.dispersed {
		l.countLosses(normalizers, in[4])
	}
	for b, loss := range l.total(l.losses)[:n] {
		if out[b] = loss + code[b*(k+1)+k]; !l.dispersed {
			out[b] += l.entries.lengths[b] * normalizers[b]
		}
	}
	return nil
}

// countedLogits sets losses to −Σ count·logit over some words.
func (l *decoderLayer) countedLogits(losses []float32, lo, hi int) {
	clear(losses)
	for w := lo; w < hi; w++ {
		row, a, c := l.word(w)
		docs, counts := l.entries.word(w, l.entries.rows.Values)
		for i, b := range docs {
			losses[b] -= counts[i] * (a*row[b] + c)
		}
	}
}

// countLosses sets the spans' negative-binomial losses, and leaves the total pulls in the first row of pulls.
func (l *decoderLayer) countLosses(normalizers, logSizes []float32) {
	for b, length := range l.entries.lengths { // so that a logit less its offset is ln μ
		l.offsets[b] = normalizers[b] - float32(max(math.Log(float64(length)), -kernels.MaxExponent))
	}
	l.each(func(worker, span, lo, hi int) {
		losses, pulls, dense := l.losses.Row(span)[:l.batch.Rows], l.pulls.Row(span), l.workers[worker].counts
		clear(l.losses.Row(span))
		clear(pulls)
		for w := lo; w < hi; w++ {
			docs, counts := l.entries.word(w, l.entries.rows.Values)
			ways := countTable{size: math.Exp(float64(logSizes[w]))}
			for i, b := range docs {
				dense[b] = counts[i]
				losses[b] -= ways.logWays(counts[i])
			}
			row, a, c := l.word(w)
			l.CountLoss(losses, pulls, row, l.offsets, dense, a, c-logSizes[w], float32(ways.size))
			clear(dense)
		}
	})
	l.total(l.pulls)
}

// countTable remembers one function of a word's small counts, which repeat. size is r.
type countTable struct {
	size   float64
	filled int
	values [32]float32
}

// sum returns Σ term(j) for j below count, or false where count is not small and whole.
func (t *countTable) sum(count float32, term func(j float64) float64) (float32, bool) {
	n := int(count)
	if float32(n) != count || uint(n) >= uint(len(t.values)) {
		return 0, false
	}
	for ; t.filled < n; t.filled++ {
		t.values[t.filled+1] = t.values[t.filled] + float32(term(float64(t.filled)))
	}
	return t.values[n], true
}

// logWays returns ln Γ(count + r) − ln Γ(r) − ln count!.
func (t *countTable) logWays(count float32) float32 {
	if v, ok := t.sum(count, func(j float64) float64 { return math.Log((t.size + j) / (j + 1)) }); ok {
		return v
	}
	return float32(-mathext.Lbeta(t.size, float64(count)+1) - math.Log(t.size+float64(count)))
}

// rise returns the derivative of logWays by ln r.
func (t *countTable) rise(count float32) float32 {
	if v, ok := t.sum(count, func(j float64) float64 { return t.size / (t.size + j) }); ok {
		return v
	}
	return float32(t.size * (mathext.Digamma(t.size+float64(count)) - mathext.Digamma(t.size)))
}

func (l *decoderLayer) Backward(gradients [][]float32, outGradient []float32, in [][]float32) error {
	n, k, weights := l.batch.Rows, l.topics, rowMajor(in[1], l.counts.Cols, l.topics)
	for b, u := range outGradient[:n] {
		if l.weighted[b] = u * l.entries.lengths[b]; l.dispersed {
			l.weighted[b] = -u * l.pulls.Values[b]
		}
	}
	l.packed.pack(l.isa, matrix{in[0], n, k, k + 1, 1})
	l.each(func(worker, span, lo, hi int) {
		own := &l.workers[worker]
		for first := lo; first < hi; first += blockRows {
			end := min(first+blockRows, hi)
			for w := first; w < end; w++ {
				l.wordGradient(own.gradient[(w-first)*l.stride:][:n], own.counts, w, gradients, outGradient, in)
			}
			l.packed.multiply(gradients[1][first*k:], k, matrix{own.gradient, end - first, n, l.stride, 1}, false)
			own.packed.pack(l.isa, matrix{own.gradient, end - first, l.padded(), l.stride, 1})
			own.packed.multiply(l.codeParts.Row(span), l.stride, weights.sliceRows(first, end).transposed(), first > lo)
		}
	})
	total := l.total(l.codeParts)
	for b := range n {
		g := rowOf(gradients[0], b, k+1)
		for j := range k {
			g[j] = total[j*l.stride+b]
		}
		g[k] = outGradient[b]
	}
	return nil
}

// wordGradient sets g to the gradient of word w's raw products, and sets those of its own parameters.
func (l *decoderLayer) wordGradient(g, dense []float32, w int, gradients [][]float32, outGradient []float32, in [][]float32) {
	row, a, c := l.word(w)
	mean, inverse := l.scales[w].mean, l.scales[w].inverse
	docs, counts := l.entries.word(w, l.entries.rows.Values)
	sum, moment := l.ScaledExp(g, row, in[len(in)-1], l.weighted, a, c, mean)
	if l.dispersed {
		table, rises := countTable{size: math.Exp(float64(in[4][w]))}, float32(0)
		for i, b := range docs {
			dense[b] = counts[i]
			rises += outGradient[b] * table.rise(counts[i])
		}
		pull, pullMoment, softs := l.CountGradient(g, row, l.offsets, dense, outGradient, a, c-in[4][w], float32(table.size), mean)
		sum, moment, gradients[4][w] = sum+pull, moment+pullMoment, float32(table.size)*softs-pull-rises
		clear(dense)
	} else {
		for i, b := range docs {
			x := outGradient[b] * counts[i]
			g[b], sum, moment = g[b]-x, sum-x, moment-x*(row[b]-mean)
		}
	}
	gradients[2][w], gradients[3][w] = moment*inverse, sum
	n := float32(len(g))
	slope := -a * moment * inverse * inverse / n
	l.Combine(g, g, row, a, slope, -a*sum/n-slope*mean)
}
