package vae

import (
	"math"
	"runtime"

	"gonum.org/v1/gonum/floats"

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

// components returns a distribution of words for each topic, given the training counts and their mixtures.
func (m *Model) components(counts *data.Sparse, mixtures *data.Dense) *data.Dense {
	words, topics := m.Embeddings()
	if words == nil {
		return m.expertWords(counts, mixtures)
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

// leastLogLift keeps the words that a topic does not favour in the order of their frequency.
const leastLogLift = 0.01

// expertWords ranks words for a product of experts, whose topics are not
// distributions. Its weights alone would put first the rare words that it has
// memorised, so the rows decide. Each row that has a word is shared among the
// topics, which gives a topic a distribution p of words, and the corpus one q.
// A word weighs p·ln(p/q), its part in the divergence between them.
func (m *Model) expertWords(counts *data.Sparse, mixtures *data.Dense) *data.Dense {
	rows := make([]float64, counts.Cols)
	for i, w := range counts.Index {
		rows[w] += float64(min(counts.Values[i], 1))
	}
	shares, all := sharedRows(counts, mixtures, m.affinities(rows)), floats.Sum(rows)
	out := data.NewDense(mixtures.Cols, counts.Cols)
	parallel.For(0, out.Rows, func(_, k int) {
		weights, own, total := make([]float64, out.Cols), 0.0, 0.0
		for w := range weights {
			weights[w] = shares[w*out.Rows+k]
			own += weights[w]
		}
		for w, share := range weights {
			if share > 0 {
				weights[w] *= max(math.Log(share/own*all/rows[w]), leastLogLift)
				total += weights[w]
			}
		}
		for w, weight := range weights {
			out.Row(k)[w] = float32(weight / total)
		}
	})
	return out
}

// affinities returns, for each word, the softmax of the topics' effects on its
// logit. rows has the number of rows with each word.
func (m *Model) affinities(rows []float64) *data.Dense {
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
	scale := float32(effectSize / math.Sqrt(squares/n+kernels.NormEpsilon))
	for w := range shifts {
		row := effects.Row(w)
		for k := range row {
			row[k] *= scale
		}
		softmax(row)
	}
	return effects
}

// sharedRows returns, as words × topics, each topic's shares of the rows that have
// each word. A share goes with the word's affinity and the square of the row's
// mixture, which the prior leaves flat. One job owns a word and takes the rows
// in order, so the sums are the same at any thread count.
func sharedRows(counts *data.Sparse, mixtures, affinities *data.Dense) []float64 {
	shares, jobs := make([]float64, len(affinities.Values)), runtime.GOMAXPROCS(0)
	parallel.For(jobs, jobs, func(_, job int) {
		claims := make([]float64, mixtures.Cols)
		for r := range counts.Rows() {
			index, values := counts.Row(r)
			for i, w := range index {
				if int(w)%jobs != job || values[i] == 0 {
					continue
				}
				affinity, sums, total := affinities.Row(int(w)), shares[int(w)*len(claims):], 0.0
				for k, weight := range mixtures.Row(r) {
					claims[k] = float64(weight) * float64(weight) * float64(affinity[k])
					total += claims[k]
				}
				for k, claim := range claims {
					sums[k] += claim / total
				}
			}
		}
	})
	return shares
}
