package multinomial

import (
	"errors"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/train"
)

const (
	startIterations = 15 // of k-means
	// Annealing first heeds as much of each document as is firstWords words of
	// the average one, and then growth times more in each pass.
	firstWords, growth = 1.5, 1.25
)

// start returns the statistics of an annealed k-means clustering. Annealing can
// blur faint clusters together for good, so it must beat no annealing to count.
func (t *trainer) start(key random.Key) (*kernels.MixtureStats, error) {
	stats, err := t.partition(key)
	if err != nil {
		return nil, err
	}
	plain, err := t.run.Pass(t.prior.expected(stats, 1), kernels.MixturePass{})
	for heed := firstWords * floats.Sum(stats.Sizes) / floats.Sum(stats.Sums); heed < 1 && err == nil; heed *= growth {
		tempered := t.prior.expected(stats, heed)
		clear(tempered.Bias) // the weights would outvote the words, and empty the small clusters
		stats, err = t.run.Pass(tempered, kernels.MixturePass{})
		err = errors.Join(err, t.ctx.Err())
	}
	if err == nil {
		stats, err = t.run.Pass(t.prior.expected(stats, 1), kernels.MixturePass{})
	}
	if err != nil || plain.LogLikelihood > stats.LogLikelihood {
		return plain, err
	}
	return stats, nil
}

// partition returns the counts of a k-means clustering under cosine distance.
func (t *trainer) partition(key random.Key) (*kernels.MixtureStats, error) {
	docs := &data.Set{Sparse: t.counts, Weights: t.weights}
	clustering, err := kmeans.Fit(t.ctx, t.backend, docs, kmeans.Config{
		Options: train.Options{Seed: uint64(key), Iterations: startIterations}, Clusters: t.Clusters, Restarts: 1,
		Distance: kmeans.Cosine, Weighting: kmeans.BM25,
	})
	if err != nil {
		return nil, err
	}
	labels, err := models.Assign(t.ctx, t.backend, clustering, docs)
	stats := &kernels.MixtureStats{Sizes: make([]float64, t.Clusters), Sums: make([]float64, t.Clusters*t.counts.Cols)}
	for r, k := range labels {
		if k < 0 {
			continue
		}
		weight := kernels.Points{Weights: t.weights}.Weight(r)
		stats.Sizes[k] += weight
		index, values := t.counts.Row(r)
		for i, w := range index {
			stats.Sums[int(k)*t.counts.Cols+int(w)] += weight * float64(values[i])
		}
	}
	return stats, err
}
