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

// components returns each topic's distribution of words.
func (m *Model) components() *data.Dense {
	out, shifts := data.NewDense(m.design.Topics, m.design.Words), m.array(network.DecoderShift).Values
	var logit func(k, w int) float32
	if words, topics := m.Embeddings(); words != nil {
		logit = func(k, w int) float32 { return dot(words.Row(w), topics.Row(k)) + shifts[w] }
	} else {
		l := m.linear()
		logit = func(k, w int) float32 { return l.weights.Row(w)[k] + l.shifts[w] }
	}
	parallel.For(0, out.Rows, func(_, k int) {
		for w := range out.Cols {
			out.Row(k)[w] = logit(k, w)
		}
		softmax(out.Row(k))
	})
	return out
}
