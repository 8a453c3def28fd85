package dtm

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
)

// jobRows is the number of documents that a worker takes at a time.
const jobRows = 256

// sharePrior is the prior of the documents' mixtures.
type sharePrior struct {
	Drift drift
	// Sum is Σα, the same for every document.
	Sum float64
}

// shares is the chain of the topics' shares.
type shares struct {
	sharePrior
	groupOf []int32
	lengths kernels.Histogram
	// alpha is groups × topics: the prior of a new document. priors is that of each
	// training document, and counts receives their topic counts.
	alpha, priors, counts *data.Dense
}

// expectedTables is the mean of random.Tables.
func expectedTables(n, a float64) float64 {
	if n > 16 {
		return a * (mathext.Digamma(a+n) - mathext.Digamma(a))
	}
	tables := 1.0
	for i := 1.0; i < n; i++ {
		tables += a / (a + i)
	}
	return tables
}

// seat turns the counts into expected tables, and returns ln p(topics | priors).
func (s *shares) seat() float64 {
	sums := make([]float64, (len(s.groupOf)+jobRows-1)/jobRows)
	parallel.Ranges(0, len(s.groupOf), jobRows, func(_, lo, hi int) {
		var likelihood topic.LogProduct
		counts, priors := s.counts.Slice(lo, hi).Values, s.priors.Slice(lo, hi).Values
		for i, n := range counts {
			if n > 0 {
				likelihood.Rise(float64(priors[i]), float64(n))
				counts[i] = float32(expectedTables(float64(n), float64(priors[i])))
			}
		}
		sums[lo/jobRows] = likelihood.Log()
	})
	return floats.Sum(sums) - topic.LogRise(s.lengths, s.Sum)
}

// history sums the tables by topic and group.
func (s *shares) history() history {
	topics := s.alpha.Cols
	sums := make([]float64, len(s.alpha.Values))
	for d, g := range s.groupOf {
		row := sums[int(g)*topics:][:topics]
		for k, tables := range s.counts.Row(d) {
			row[k] += float64(tables)
		}
	}
	h := newHistory(topics, s.alpha.Rows)
	for k := range topics {
		for g := range s.alpha.Rows {
			if tables := sums[g*topics+k]; tables > 0 {
				h.add(k, g, tables)
			}
		}
	}
	return h
}

// learnSum moves Σα to where the documents would have that many tables.
func (s *shares) learnSum(tables float64) {
	const steps = 8
	for range steps {
		expected := 0.0
		for _, b := range s.lengths {
			expected += float64(b.Times) * expectedTables(float64(b.Value), s.Sum)
		}
		s.Sum = min(max(s.Sum*tables/expected, kernels.MinPrior), kernels.MaxPrior)
	}
}

// update renews the priors from the counts, and returns their log-likelihood from before.
func (s *shares) update(learn bool) float64 {
	likelihood := s.seat()
	h := s.history()
	total := floats.Sum(h.totals)
	if learn {
		s.learnSum(total)
		s.Drift = s.Drift.learn([]history{h}, 1, false)
	}
	// The undated have the shares of all the documents together.
	f, undated := s.Drift.over(&h), s.alpha.Rows-1
	masses := make([]float64, undated+1)
	floats.AddTo(masses[:undated], f.mass, h.totals[:undated])
	masses[undated] = total + f.Floor*float64(h.width)
	f.means(s.alpha.Values)
	pooled := s.alpha.Row(undated)
	for k := range pooled {
		pooled[k] = float32(f.Floor / masses[undated])
	}
	for _, e := range h.entries {
		pooled[e.item] += e.count / float32(masses[undated])
	}
	parallel.Ranges(0, len(s.groupOf), jobRows, func(_, lo, hi int) {
		for d := lo; d < hi; d++ {
			g, priors, own := int(s.groupOf[d]), s.priors.Row(d), s.counts.Row(d)
			var sum float32
			for k, share := range s.alpha.Row(g) {
				priors[k] = max(share*float32(masses[g])-own[k], float32(f.Floor))
				sum += priors[k]
			}
			scale(priors, float32(s.Sum)/sum)
		}
	})
	scale(s.alpha.Values, float32(s.Sum))
	return likelihood
}

// scale multiplies priors, and keeps them in the kernel's range.
func scale(priors []float32, by float32) {
	for k, p := range priors {
		if priors[k] = p * by; priors[k] < kernels.MinPrior {
			priors[k] = kernels.MinPrior
		} else if priors[k] > kernels.MaxPrior {
			priors[k] = kernels.MaxPrior
		}
	}
}
