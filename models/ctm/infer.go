package ctm

import (
	"cmp"
	"context"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// DefaultSweeps is the number of inference sweeps over a new document. It is more
// than LDA's, since mixtures are drawn and not integrated out.
const DefaultSweeps = 100

// startSweeps is the number of LDA's sweeps that give a new document its first topics.
const startSweeps = 10

// Predict infers each document's mixture: the mean of softmax(η) under the fitted μ and Σ.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	corpus, err := m.topics.Tokens(set)
	if err != nil {
		return nil, err
	}
	opts.Iterations = cmp.Or(opts.Iterations, DefaultSweeps)
	return m.topics.Topics.By(m.answer).Predict(ctx, backend, corpus, opts)
}

// Score returns the perplexity under the model's own prior, the NPMI on set and the diversity.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	corpus, err := m.topics.Tokens(set)
	if err != nil {
		return nil, err
	}
	perplexity, err := m.topics.Topics.By(m.answer).Perplexity(ctx, backend, corpus, DefaultSweeps)
	if err != nil {
		return nil, err
	}
	return topic.Scores(perplexity, m.Components, corpus), nil
}

// answer is a topic.Answer. It takes turns between the token kernel and the logit step.
func (m *Model) answer(ctx context.Context, backend kernels.Backend, inference kernels.Inference, q kernels.Query) (err error) {
	docs := q.Corpus.Docs()
	step := kernels.LogitStep{Prior: m.conditionals, Rounds: 1, Keys: make([]random.Key, docs)}
	var total kernels.Factor
	factors, err := openFactors(backend, docs, m.Size(), &step.Counts, &step.Logits, &step.Mixtures, &total)
	defer func() { err = errors.Join(err, factors.Close()) }()
	if err != nil {
		return err
	}
	tokens := kernels.Query{Corpus: q.Corpus, Keys: make([]random.Key, docs), Burn: startSweeps - 1, Samples: 1, DocCounts: step.Counts, Topics: q.Topics}
	for sweep := -settlingScans; sweep < q.Burn+q.Samples; sweep++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		for d, key := range q.Keys {
			key = key.At(int64(sweep + settlingScans))
			tokens.Keys[d], step.Keys[d] = key.At(0), key.At(1)
		}
		if sweep == -settlingScans || sweep >= 0 {
			if err := inference.Infer(tokens); err != nil {
				return err
			}
			tokens.Burn, tokens.DocPrior, tokens.Uncounted = 0, step.Mixtures, true
		}
		if sweep >= q.Burn {
			step.Total = total
		}
		if err := backend.DrawLogits(step); err != nil {
			return err
		}
	}
	mixtures := &data.Dense{Rows: docs, Cols: m.Size(), Values: q.Mixtures}
	if err := total.Download(mixtures); err != nil {
		return err
	}
	for d := range docs {
		for k, sum := range mixtures.Row(d) {
			if mixtures.Row(d)[k] = sum / float32(q.Samples); len(q.Corpus.Doc(d)) == 0 {
				mixtures.Row(d)[k] = float32(m.Mixture[k])
			}
		}
	}
	return nil
}
