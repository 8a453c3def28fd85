package vae

import (
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/vae/internal/network"
)

func dot(x, y []float32) (sum float32) {
	for i, v := range y[:len(x)] {
		sum += x[i] * v
	}
	return sum
}

// linear is a batch-normalised decoder as one map: word w's logit is weights[w]·code + shifts[w].
type linear struct {
	weights *data.Dense
	shifts  []float32
}

func (m *Model) linear() linear {
	raw, scales, shifts, moments := m.array(network.Decoder), m.array(network.DecoderScale), m.array(network.DecoderShift), m.array(network.DecoderMoments)
	l := linear{data.NewDense(raw.Rows, raw.Cols), make([]float32, raw.Rows)}
	for w := range l.shifts {
		gain := scales.Values[w] / float32(math.Sqrt(float64(moments.Row(1)[w]+kernels.NormEpsilon)))
		l.shifts[w] = shifts.Values[w] - gain*moments.Row(0)[w]
		for k, v := range raw.Row(w) {
			l.weights.Row(w)[k] = gain * v
		}
	}
	return l
}

// components returns a distribution of words for each topic, given the training counts.
func (m *Model) components(counts *data.Sparse) *data.Dense {
	words, topics := m.Embeddings()
	if words == nil {
		return m.expertWords(counts)
	}
	out, shifts := data.NewDense(topics.Rows, words.Rows), m.array(network.DecoderShift).Values
	parallel.For(0, out.Rows, func(_, k int) {
		for w, shift := range shifts {
			out.Row(k)[w] = dot(words.Row(w), topics.Row(k)) + shift
		}
		softmax(out.Row(k))
	})
	return out
}

// effectSize is the root mean square that the topics' effects on the logits are scaled to.
const effectSize = 1.5

// expertWords ranks words for a product of experts, whose topics are not
// distributions. Its raw weights would put first the rare words that it has
// memorised. So each word is shared among the topics by the softmax of their
// effects on its logit, which bounds what a rare word can gain, and weighs the
// square root of the number of rows that have it.
func (m *Model) expertWords(counts *data.Sparse) *data.Dense {
	rows := make([]float64, counts.Cols)
	for i, w := range counts.Index {
		rows[w] += float64(min(counts.Values[i], 1))
	}
	l, shifts := m.linear(), m.array(network.DecoderShift).Values
	effects, squares, n := l.weights, 0.0, 0.0
	for w, shift := range shifts {
		for k := range effects.Row(w) {
			effects.Row(w)[k] += l.shifts[w] - shift
			if e := float64(effects.Row(w)[k]); rows[w] > 0 {
				squares, n = squares+e*e, n+1
			}
		}
	}
	scale, totals := float32(effectSize/math.Sqrt(squares/n+kernels.NormEpsilon)), make([]float64, effects.Cols)
	for w := range shifts {
		row := effects.Row(w)
		for k := range row {
			row[k] *= scale
		}
		softmax(row)
		for k := range row {
			row[k] *= float32(math.Sqrt(rows[w]))
			totals[k] += float64(row[k])
		}
	}
	out := effects.Transposed()
	for k, total := range totals {
		for w, v := range out.Row(k) {
			out.Row(k)[w] = float32(float64(v) / total)
		}
	}
	return out
}
