package vae

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/vae/internal/network"
)

// decodedRows is the size of a batch that goes through the decoder to be scored.
const decodedRows = 256

// Score returns the perplexity, the NPMI on set and the diversity, all as for
// LDA, and then the ELBO per token.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	x, err := nonneg.CountsFor(ctx, m.Fitted, set, models.PredictOptions{})
	if err != nil {
		return nil, err
	}
	corpus, err := set.Tokens()
	if err != nil {
		return nil, err
	}
	const batchValues = 1 << 23
	perplexity, err := eval.Perplexity(corpus, batchValues/m.Size(), func(observed *data.Corpus) (func(int, uint32) float64, error) {
		return m.complete(ctx, backend, (&data.Set{Corpus: observed}).Counts())
	})
	if err != nil {
		return nil, err
	}
	elbo, err := m.elbo(ctx, backend, x)
	if err != nil {
		return nil, err
	}
	return append(topic.Scores(perplexity, m.Components, corpus), models.Score{Name: "elbo", Value: elbo}), nil
}

// complete returns the probability of a document's next word, at the mean of its posterior.
func (m *Model) complete(ctx context.Context, backend kernels.Backend, counts *data.Sparse) (func(doc int, word uint32) float64, error) {
	codes, err := m.encode(ctx, backend, counts, m.design.Simplex)
	if err != nil {
		return nil, err
	}
	if m.design.Decoder == kernels.AdmixtureLayer {
		words := m.Components.Transposed()
		return func(doc int, word uint32) float64 { return float64(dot(codes.Row(doc), words.Row(int(word)))) }, nil
	}
	// A new network's noise is zero, so it decodes those same codes.
	decoder, normalizers := m.linear(), make([]float32, counts.Rows())
	err = m.eachBatch(ctx, backend, counts, decodedRows, network.New, func(net *network.Network, batch kernels.Batch) error {
		part, err := forward(net, batch, net.Normalizers)
		if err == nil {
			copy(normalizers[batch.Start:], part.Values)
		}
		return err
	})
	return func(doc int, word uint32) float64 {
		return math.Exp(float64(dot(codes.Row(doc), decoder.weights.Row(int(word))) + decoder.shifts[word] - normalizers[doc]))
	}, err
}

// elbo estimates the evidence lower bound per token, from one seeded draw for each row that is not empty.
func (m *Model) elbo(ctx context.Context, backend kernels.Backend, x kernels.Matrix) (float64, error) {
	lengths, total := nonneg.Margins(x)[kernels.ByRows], 0.0
	err := m.eachBatch(ctx, backend, x.Sparse, decodedRows, network.New, func(net *network.Network, batch kernels.Batch) error {
		drawErr := net.Draw(1, random.New(0, "ELBO").At(int64(batch.Start)))
		losses, err := forward(net, batch, net.Loss)
		for b := 0; b < batch.Rows && err == nil; b++ {
			if lengths[batch.Start+b] > 0 {
				total -= float64(losses.Values[b])
			}
		}
		return cmp.Or(drawErr, err)
	})
	return total / floats.Sum(lengths), err
}
