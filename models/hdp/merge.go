package hdp

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
)

// pair is two topics that might be one. The first is the larger.
type pair [2]int

// mergeWhenDue searches for merges at every update while it finds some, and ever more seldom after.
func (s *sampler) mergeWhenDue() (merged bool, err error) {
	if s.MergeIn--; s.MergeIn > 0 {
		return false, nil
	}
	if merged, err = s.merge(); merged {
		s.MergeGap = 1
	} else {
		s.MergeGap = 2 * max(s.MergeGap, 1)
	}
	s.MergeIn = s.MergeGap
	return merged, err
}

// merge joins the pairs of similar topics that are likelier as one.
func (s *sampler) merge() (merged bool, err error) {
	counts, err := s.Run.Counts()
	if err != nil {
		return false, err
	}
	defer counts.Release()
	z, err := s.Run.Assignments()
	if err != nil {
		return false, err
	}
	v := view{corpus: s.Corpus, z: z, counts: counts, totals: counts.Totals(), priors: s.Fitted.Priors}
	pairs, err := v.similarPairs()
	if err != nil {
		return false, err
	}
	into, alpha := make([]uint16, s.Topics), slices.Clone(v.priors.Doc)
	for k := range into {
		into[k] = uint16(k)
	}
	for i, gain := range v.gains(pairs) {
		if keep, gone := pairs[i][0], pairs[i][1]; gain > 0 {
			into[gone], merged = uint16(keep), true
			alpha[keep], alpha[gone] = min(alpha[keep]+alpha[gone], kernels.MaxPrior), kernels.MinPrior
		}
	}
	if !merged {
		return false, nil
	}
	next, err := memory.Bulk[uint16](int64(len(z)))
	if err != nil {
		return false, err
	}
	defer memory.Release(next)
	for i, k := range z {
		next[i] = into[k&^kernels.Repeat] | k&kernels.Repeat
	}
	s.Fitted.Priors.Doc = alpha
	return true, s.Run.Assign(next)
}

// view is a state of the chain. Its methods leave out the repeats of a bursty run.
type view struct {
	corpus *data.Corpus
	z      []uint16
	counts *kernels.TopicCounts
	totals []int64
	priors kernels.Priors
}

func (v view) topicsOf(d int) []uint16 { return v.z[v.corpus.Offsets[d]:v.corpus.Offsets[d+1]] }

// gains estimates, for disjoint pairs, the log of how much likelier the words are
// with the pair as one topic. For any division z of the pair's tokens that is
//
//	ln p(words | one topic) − ln p(words, z | two) + ln p(z | words, two)
//
// The last term is taken as the product of each token's conditional, as in the
// acceptance ratio of a split-merge move (Jain and Neal 2004). It is costly and
// negative, so a pair that loses without it does not get it.
func (v view) gains(pairs []pair) []float64 {
	index := slices.Repeat([]int{-1}, v.counts.Topics)
	for i, p := range pairs {
		index[p[0]], index[p[1]] = i, i
	}
	t := trial{view: v, pairs: pairs, index: index, sums: v.priors.WordSums(0, v.counts.Words())}
	gains, docs := sumInBlocks(v.counts.Words(), len(pairs), t.addWords), sumInBlocks(v.corpus.Docs(), len(pairs), t.addDivisions)
	for i, p := range pairs {
		a, b := v.totals[p[0]], v.totals[p[1]]
		gains[i] += docs[i] + topic.LogRiseOf(t.sums[p[0]], a) + topic.LogRiseOf(t.sums[p[1]], b) - topic.LogRiseOf(t.sums[p[0]], a+b)
		if gains[i] <= 0 {
			index[p[0]], index[p[1]] = -1, -1
		}
	}
	if slices.Max(index) >= 0 {
		for i, sum := range sumInBlocks(v.corpus.Docs(), len(pairs), t.addConditionals) {
			gains[i] += sum
		}
	}
	return gains
}

// trial weighs some pairs.
type trial struct {
	view
	pairs []pair
	// index gives each topic's pair, or −1, and sums the total of its word priors.
	index []int
	sums  []float64
}

func (t trial) count(w, k int) int64 {
	topics, counts := t.counts.Row(w)
	if i, ok := slices.BinarySearch(topics, uint16(k)); ok {
		return counts[i]
	}
	return 0
}

// addWords adds what moving the smaller topic's counts changes in the Dirichlet-multinomials' numerators.
func (t trial) addWords(lo, hi int, gains []float64) {
	for w := lo; w < hi; w++ {
		topics, counts := t.counts.Row(w)
		for j, k := range topics {
			if i := t.index[k]; i >= 0 && t.pairs[i][1] == int(k) {
				keep := t.pairs[i][0]
				gains[i] += topic.LogRiseOf(float64(t.priors.Cell(w, keep))+float64(t.count(w, keep)), counts[j]) - topic.LogRiseOf(float64(t.priors.Cell(w, int(k))), counts[j])
			}
		}
	}
}

// eachDoc visits documents with the counts of their tokens in the pairs' topics. visit may clear those.
func (t trial) eachDoc(lo, hi int, visit func(d int, tokens []int, n []int64)) {
	n, tokens := make([]int64, t.counts.Topics), []int(nil)
	for d := lo; d < hi; d++ {
		z := t.topicsOf(d)
		tokens = tokens[:0]
		for j, k := range z {
			if k&kernels.Repeat == 0 && t.index[k] >= 0 {
				n[k]++
				tokens = append(tokens, j)
			}
		}
		visit(d, tokens, n)
		for _, j := range tokens {
			n[z[j]] = 0
		}
	}
}

// addDivisions takes away the prior of each document's division of a pair's tokens.
func (t trial) addDivisions(lo, hi int, gains []float64) {
	t.eachDoc(lo, hi, func(d int, tokens []int, n []int64) {
		z := t.topicsOf(d)
		for _, j := range tokens {
			if n[z[j]] == 0 {
				continue
			}
			i := t.index[z[j]]
			a, b := t.pairs[i][0], t.pairs[i][1]
			alphaA, alphaB := float64(t.priors.Doc[a]), float64(t.priors.Doc[b])
			gains[i] += topic.LogRiseOf(alphaA+alphaB, n[a]+n[b]) - topic.LogRiseOf(alphaA, n[a]) - topic.LogRiseOf(alphaB, n[b])
			n[a], n[b] = 0, 0
		}
	})
}

// addConditionals adds the log-probability of each token's topic, within its pair.
func (t trial) addConditionals(lo, hi int, gains []float64) {
	t.eachDoc(lo, hi, func(d int, tokens []int, n []int64) {
		weight := func(w, k int, own int64) float64 {
			word := (float64(t.priors.Cell(w, k)) + float64(t.count(w, k)-own)) / (t.sums[k] + float64(t.totals[k]-own))
			return (float64(t.priors.Doc[k]) + float64(n[k]-own)) * word
		}
		z, words := t.topicsOf(d), t.corpus.Doc(d)
		for _, j := range tokens {
			w, k := int(words[j]), int(z[j])
			i := t.index[k]
			gains[i] -= math.Log(1 + weight(w, t.pairs[i][0]+t.pairs[i][1]-k, 0)/weight(w, k, 1))
		}
	})
}
