package mallows

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/train"
)

func (t *trainer) newStats() *kernels.MixtureStats {
	return &kernels.MixtureStats{Sizes: make([]float64, t.Clusters), Sums: make([]float64, t.Clusters*len(t.features))}
}

// add gives cluster k a ranking, which is row r of the input and has these features.
func (t *trainer) add(stats *kernels.MixtureStats, k, r int, features []uint32) {
	weight, counts := rowWeight(t.set, r), t.countsOf(stats, k)
	stats.Sizes[k] += weight
	for _, f := range features {
		counts[f] += weight
	}
}

// countAll returns the statistics of a lone cluster, which no iteration changes.
func (t *trainer) countAll() (*kernels.MixtureStats, error) {
	rows, step := t.set.Rows(), t.set.Rows()
	if t.every {
		step = max(1<<22/(t.positions*t.positions), 1)
	}
	var stats *kernels.MixtureStats
	var room []uint32
	for lo := 0; lo < rows; lo += step {
		m, err := t.encode(t.set.Corpus.Slice(lo, min(lo+step, rows)), 1, t.threads, room)
		if err != nil {
			return nil, err
		}
		if room = m.Index; stats == nil {
			stats = t.newStats()
		}
		for r := range m.Rows() {
			t.add(stats, 0, lo+r, m.Index[m.Offsets[r]:m.Offsets[r+1]])
		}
		if err := t.ctx.Err(); err != nil {
			return nil, err
		}
	}
	return stats, nil
}

// partition returns the statistics of a k-means clustering of some of the rankings.
func (t *trainer) partition(key random.Key) (*kernels.MixtureStats, error) {
	var rows []int
	for r := range t.set.Rows() {
		if informs(t.set, r) {
			rows = append(rows, r)
		}
	}
	if most := max(4096, 200*t.Clusters); len(rows) > most {
		key.At(0).Rand().Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		rows = rows[:most]
	}
	points := bordaPoints(t.set.Pick(rows))
	clustering, err := kmeans.Fit(t.ctx, t.backend, points, kmeans.Config{
		Options: train.Options{Seed: uint64(key.At(1)), Iterations: 10}, Clusters: min(t.Clusters, len(rows)),
		Restarts: min(1+len(rows)/1000, 4), Distance: kmeans.Cosine,
	})
	if err != nil {
		return nil, err
	}
	labels, err := models.Assign(t.ctx, t.backend, clustering, points)
	stats := t.newStats()
	for i, k := range labels {
		if features, _ := t.matrix.Row(rows[i]); k >= 0 {
			t.add(stats, int(k), rows[i], features)
		}
	}
	return stats, err
}

// bordaPoints gives each ranked item its lead over the mean place of the unranked ones.
func bordaPoints(set *data.Set) *data.Set {
	m, lead := set.Counts(), make([]float32, set.Cols())
	for r := range m.Rows() {
		ranking := set.Corpus.Doc(r)
		for j, item := range ranking {
			lead[item] = float32(set.Cols()+len(ranking)-1)/2 - float32(j)
		}
		items, values := m.Row(r)
		for i, item := range items {
			values[i] = lead[item]
		}
	}
	return &data.Set{Sparse: m, Weights: set.Weights}
}

func rowWeight(set *data.Set, r int) float64 { return kernels.Points{Weights: set.Weights}.Weight(r) }

// informs reports whether a row ranks anything, and has any weight.
func informs(set *data.Set, r int) bool { return len(set.Corpus.Doc(r)) > 0 && rowWeight(set, r) > 0 }
