package models

import (
	"math"
	"slices"
	"sync"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/random"
)

// Clusters is what a Summary adds for a clustering. It holds only averages
// over clusters, never one row's values. On a large input, all but Sizes comes
// from a sample of each cluster.
type Clusters struct {
	// Sizes is the number of rows in each cluster.
	Sizes []int `json:"sizes"`
	// Mean and Spread are each column's mean and standard deviation over all
	// clusters. They are nil where the columns are words.
	Mean   []float32 `json:"mean,omitempty"`
	Spread []float32 `json:"spread,omitempty"`
	// Projection maps rows to a plane, and Places are the clusters in it.
	Projection Projection `json:"projection"`
	Places     []Place    `json:"places"`
}

// Place is the mean and covariance of a cluster's rows in a Projection.
type Place struct {
	X     float32 `json:"x"`
	Y     float32 `json:"y"`
	VarX  float32 `json:"var_x"`
	VarY  float32 `json:"var_y"`
	CovXY float32 `json:"cov_xy"`
}

// Assignment is the outcome of a clustering.
type Assignment struct {
	// Clusters is the number of clusters, empty ones included.
	Clusters int
	// Labels holds each row's cluster, or -1 where it has none.
	Labels []int32
	// Distances says how far each row is from its cluster, on any scale: a
	// squared distance, or minus a log density. The nearest rows are the typical
	// ones. With nil there are none.
	Distances []float32
	// Words says that the set holds counts of words.
	Words bool
	// Cosine says that rows were compared by direction, and that the centres have
	// length 1. Columns are then described for rows of that length.
	Cosine bool
	// Shares says that rows were scaled to a total of 1, as the centres are.
	// Columns are then described for such rows.
	Shares bool
}

// NewLabels returns room for the labels and distances of an Assignment, in
// scratch files where memory is short.
func NewLabels(rows int) (labels []int32, distances []float32, err error) {
	if labels, err = memory.Bulk[int32](int64(rows)); err != nil {
		return nil, nil, err
	}
	if distances, err = memory.Bulk[float32](int64(rows)); err != nil {
		memory.Release(labels)
		return nil, nil, err
	}
	return labels, distances, nil
}

// Release ends the life of what NewLabels gave.
func (a Assignment) Release() {
	memory.Release(a.Labels)
	memory.Release(a.Distances)
}

func (a Assignment) form() RowForm {
	switch {
	case a.Words:
		return RowRoots
	case a.Cosine:
		return RowUnit
	case a.Shares:
		return RowShares
	}
	return RowAsRead
}

// SummarizeClusters describes a clustering of set, which must be the input as
// it was read: unscaled, uncentred and with no term weighting. It makes a few
// passes over the labels and reads the values of some thousands of rows. The
// caller adds its Facts.
func SummarizeClusters(set *data.Set, a Assignment) Summary {
	var summary Summary
	var wg sync.WaitGroup
	wg.Go(func() { summary = tally(set, a) })
	clusters := describeClusters(set, a)
	wg.Wait()
	summary.Component, summary.Words, summary.Clusters = "cluster", a.Words, clusters
	if set.Corpus != nil {
		summary.Tokens = int64(len(set.Corpus.Words))
	}
	return summary
}

// tally finds the shares, groups and typical rows. Most rows are in no group
// and are not typical, and cost one addition.
func tally(set *data.Set, a Assignment) Summary {
	s := NewSummarizer(set, a.Clusters)
	grouped := set.Labels != nil || set.Times != nil
	farthest := slices.Repeat([]float32{float32(math.Inf(1))}, a.Clusters) // of a full list of typical rows
	for r, k := range a.Labels {
		weight := rowWeight(set, r)
		if k < 0 || weight == 0 {
			continue
		}
		part := Part{Row: r, Component: int(k), Amount: weight, Weight: 1}
		if a.Distances != nil && a.Distances[r] < farthest[k] {
			part.Rank = -a.Distances[r]
			s.Add(part)
			if best := s.typical[k]; len(best) == typicalRows {
				farthest[k] = -best[typicalRows-1].rank
			}
			continue
		}
		s.amounts[k] += weight
		if grouped {
			s.labels.add(part)
			s.times.add(part)
		}
	}
	return s.Summary()
}

func rowWeight(set *data.Set, r int) float64 {
	if set.Weights == nil {
		return 1
	}
	return float64(set.Weights[r])
}

const (
	// sampledRows are shared equally among the clusters, or sampledDocs, which are dearer.
	sampledRows, sampledDocs = 8192, 4096
	// minSampled rows stand for a cluster however many clusters there are, so
	// that no average is of a few rows unless the cluster has no more.
	minSampled = 32
)

// stratum is the sampled rows of one cluster.
type stratum struct {
	rows []int
	// weights parallel rows and sum to 1.
	weights []float64
	// share is the cluster's fraction of all the weight.
	share float64
}

// sampleClusters counts each cluster's rows, and draws one from each of a
// number of equal runs of them.
func sampleClusters(set *data.Set, a Assignment) (sizes []int, strata []stratum) {
	sizes, strata = make([]int, a.Clusters), make([]stratum, a.Clusters)
	for _, k := range a.Labels {
		if k >= 0 {
			sizes[k]++
		}
	}
	quota, key := max(sampledRows/a.Clusters, minSampled), random.New(0, "cluster summary")
	if a.Words {
		quota = max(sampledDocs/a.Clusters, minSampled)
	}
	nth := func(k, i int) int { // the place, among cluster k's rows, of its i-th sampled one
		runs := min(quota, sizes[k])
		if i >= runs {
			return sizes[k]
		}
		lo, hi := i*sizes[k]/runs, (i+1)*sizes[k]/runs
		return lo + key.At(int64(k)).At(int64(i)).Below(hi-lo)
	}
	skip := make([]int, a.Clusters) // rows to pass before the next sampled one
	for k := range skip {
		skip[k] = nth(k, 0)
	}
	for r, k := range a.Labels {
		if k < 0 {
			continue
		}
		if skip[k]--; skip[k] < 0 {
			s := &strata[k]
			s.rows, s.weights = append(s.rows, r), append(s.weights, rowWeight(set, r))
			skip[k] = nth(int(k), len(s.rows)) - nth(int(k), len(s.rows)-1) - 1
		}
	}
	totals := make([]float64, a.Clusters)
	for k, s := range strata {
		for _, w := range s.weights {
			totals[k] += w * float64(sizes[k]) / float64(len(s.rows))
		}
		strata[k].weights = normalize[float64](s.weights)
	}
	for k, share := range normalize[float64](totals) {
		strata[k].share = share
	}
	return sizes, strata
}

func describeClusters(set *data.Set, a Assignment) *Clusters {
	sizes, strata := sampleClusters(set, a)
	rows := newRowReader(set, a.form())
	if set.Dense == nil && a.Words { // Each sampled row is read three times.
		rows.kept = make(map[int]keptRow, sampledDocs)
	}
	columns := measureColumns(rows, strata)
	c := &Clusters{Sizes: sizes, Projection: fitProjection(rows, strata, columns), Places: make([]Place, a.Clusters)}
	if !a.Words {
		c.Mean, c.Spread = narrow(columns.mean), narrow(columns.spread)
	}
	locate := c.Projection.locator(rows)
	for k, s := range strata {
		c.Places[k] = s.place(locate)
	}
	return c
}

func (s stratum) place(locate func(row int) (x, y float64)) Place {
	xs, ys := make([]float64, len(s.rows)), make([]float64, len(s.rows))
	var x, y, xx, yy, xy float64
	for i, r := range s.rows {
		xs[i], ys[i] = locate(r)
		x, y = x+s.weights[i]*xs[i], y+s.weights[i]*ys[i]
	}
	for i, w := range s.weights {
		dx, dy := xs[i]-x, ys[i]-y
		xx, yy, xy = xx+w*dx*dx, yy+w*dy*dy, xy+w*dx*dy
	}
	v := narrow([]float64{x, y, xx, yy, xy})
	return Place{X: v[0], Y: v[1], VarX: v[2], VarY: v[3], CovXY: v[4]}
}

// narrow converts to float32, keeping every value finite for JSON.
func narrow(values []float64) []float32 {
	out := make([]float32, len(values))
	for i, v := range values {
		out[i] = float32(min(max(v, -math.MaxFloat32), math.MaxFloat32))
	}
	return out
}

// fits reports whether c suits a model of the given shape.
func (c *Clusters) fits(clusters, width int) bool {
	p := c.Projection
	return len(c.Sizes) == clusters && len(c.Places) == clusters &&
		len(c.Mean) == len(c.Spread) && (c.Mean == nil && c.Spread == nil || len(c.Mean) == width) &&
		len(p.Axes[0]) == len(p.Columns) && len(p.Axes[1]) == len(p.Columns) &&
		!slices.ContainsFunc(p.Columns, func(column int) bool { return column < 0 || column >= width })
}
