package cpu

import (
	"math"

	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
)

// admixtureLayer needs a row's probabilities at its own words alone.
type admixtureLayer struct {
	wordSpans
	topics        int
	probabilities []float32 // words × topics
	ratios        []float32 // count over probability, beside the batch's values
	columns       []float32 // a value for each topic
}

func newAdmixtureLayer(r *neuralRun, topics int) (_ *admixtureLayer, err error) {
	l := &admixtureLayer{wordSpans: newWordSpans(r, topics), topics: topics, columns: make([]float32, topics)}
	l.probabilities, err = networkFloats(r.counts.Cols, topics)
	return l, err
}

func (l *admixtureLayer) Forward(out []float32, in [][]float32) error {
	k, rows := l.topics, &l.entries.rows
	l.each(func(_, span, lo, hi int) {
		l.exponentiate(span, lo, hi, k, func(w int) ([]float32, float32, float32) { return rowOf(in[1], w, k), 1, in[2][w] })
	})
	l.logSumExp(l.columns)
	l.each(func(_, _, lo, hi int) {
		for w := lo; w < hi; w++ {
			l.ScaledExp(rowOf(l.probabilities, w, k), rowOf(in[1], w, k), l.columns, l.ones, 1, in[2][w], 0)
		}
	})
	l.ratios = num.Resize(l.ratios, len(rows.Values))
	parallel.Ranges(l.threads, l.batch.Rows, layerJobRows, func(_, lo, hi int) {
		for b := lo; b < hi; b++ {
			code, loss := rowOf(in[0], b, k+1), 0.0
			for i := rows.Offsets[b]; i < rows.Offsets[b+1]; i++ {
				p := l.Dot(rowOf(l.probabilities, int(rows.Index[i]), k), code)
				l.ratios[i] = rows.Values[i] / p
				loss -= float64(rows.Values[i]) * math.Log(float64(p))
			}
			out[b] = float32(loss) + code[k]
		}
	})
	return nil
}

func (l *admixtureLayer) Backward(gradients [][]float32, outGradient []float32, in [][]float32) error {
	k, rows := l.topics, &l.entries.rows
	clear(l.columns) // becomes Σ_w probability·gradient
	for b := range l.batch.Rows {
		g := rowOf(gradients[0], b, k+1)
		index, _ := rows.Row(b)
		l.Gather(g[:k], l.probabilities, k, index, l.ratios[rows.Offsets[b]:])
		l.Combine(g[:k], g, g, -outGradient[b], 0, 0)
		l.MulAdd(l.columns, g, rowOf(in[0], b, k+1), l.columns)
		g[k] = outGradient[b]
	}
	l.entries.byWord()
	l.each(func(_, _, lo, hi int) {
		for w := lo; w < hi; w++ {
			docs, ratios := l.entries.word(w, l.ratios)
			for i, b := range docs {
				ratios[i] *= outGradient[b]
			}
			g, p := rowOf(gradients[1], w, k), rowOf(l.probabilities, w, k)
			l.Gather(g, in[0], k+1, docs, ratios)
			l.Combine(g, g, l.columns, -1, -1, 0)
			gradients[2][w] = l.Dot(g, p)
			l.MulAdd(g, g, p, l.zeros)
		}
	})
	return nil
}
