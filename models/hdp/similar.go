package hdp

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// sampleTokens is about the most tokens whose documents are read to find similar topics.
const sampleTokens = 1 << 21

// docCounts returns the topic counts of evenly spaced documents, as if each were a word.
func (v view) docCounts() *kernels.TopicCounts {
	c, n := &kernels.TopicCounts{Topics: v.counts.Topics, Offsets: []int64{0}}, make([]int64, v.counts.Topics)
	for d := 0; d < v.corpus.Docs(); d += 1 + len(v.z)/sampleTokens {
		start := len(c.Topic)
		for _, k := range v.topicsOf(d) {
			if k&kernels.Repeat == 0 {
				if n[k]++; n[k] == 1 {
					c.Topic = append(c.Topic, k)
				}
			}
		}
		slices.Sort(c.Topic[start:])
		for _, k := range c.Topic[start:] {
			c.Count, n[k] = append(c.Count, n[k]), 0
		}
		c.Offsets = append(c.Offsets, int64(len(c.Topic)))
	}
	return c
}

// profiles holds the square roots of each topic's distribution over a table's rows.
type profiles struct {
	*kernels.TopicCounts
	roots []float32
}

func newProfiles(c *kernels.TopicCounts) (profiles, error) {
	roots, err := memory.Bulk[float32](int64(len(c.Count)))
	if err != nil {
		return profiles{}, err
	}
	p, totals := profiles{c, roots}, c.Totals()
	for i, k := range c.Topic {
		p.roots[i] = float32(math.Sqrt(float64(c.Count[i]) / float64(totals[k])))
	}
	return p, nil
}

// addOverlaps adds to row i of out the Bhattacharyya coefficients of topic first+i with every topic.
func (p profiles) addOverlaps(first int, out *data.Dense) {
	for row := range p.Words() {
		topics, roots := p.Topic[p.Offsets[row]:p.Offsets[row+1]], p.roots[p.Offsets[row]:p.Offsets[row+1]]
		for i, _ := slices.BinarySearch(topics, uint16(first)); i < len(topics) && int(topics[i]) < first+out.Rows; i++ {
			sums, root := out.Row(int(topics[i])-first), roots[i]
			for j, k := range topics {
				sums[k] += root * roots[j]
			}
		}
	}
}

// similarPairs returns disjoint pairs, each of a topic and the larger one that it
// overlaps most. The halves of one topic share its words or its documents.
func (v view) similarPairs() ([]pair, error) {
	words, wordsErr := newProfiles(v.counts)
	defer memory.Release(words.roots)
	docs, docsErr := newProfiles(v.docCounts())
	defer memory.Release(docs.roots)
	if err := cmp.Or(wordsErr, docsErr); err != nil {
		return nil, err
	}
	topics := v.counts.Topics
	all, overlap := make([]pair, topics), make([]float32, topics)
	parallel.Ranges(0, topics, 64, func(_, lo, hi int) {
		sums := data.NewDense(hi-lo, topics)
		words.addOverlaps(lo, sums)
		docs.addOverlaps(lo, sums)
		for k := lo; k < hi; k++ {
			all[k] = pair{k, k}
			for other, sum := range sums.Row(k - lo) {
				if sum > overlap[k] && cmp.Or(cmp.Compare(v.totals[other], v.totals[k]), k-other) > 0 {
					all[k][0], overlap[k] = other, sum
				}
			}
		}
	})
	slices.SortStableFunc(all, func(a, b pair) int { return cmp.Compare(overlap[b[1]], overlap[a[1]]) })
	var pairs []pair
	taken := make([]bool, topics)
	for _, p := range all {
		if p[0] != p[1] && !taken[p[0]] && !taken[p[1]] {
			pairs, taken[p[0]], taken[p[1]] = append(pairs, p), true, true
		}
	}
	return pairs, nil
}
