package kerneltest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// countTopics is the reference for TokenRun.Counts.
func countTopics(corpus *data.Corpus, z []uint16, topics int) *kernels.TopicCounts {
	rows := make([]map[uint16]int64, corpus.Vocabulary)
	for i, w := range corpus.Words {
		if rows[w] == nil {
			rows[w] = map[uint16]int64{}
		}
		if z[i]&kernels.Repeat == 0 {
			rows[w][z[i]]++
		}
	}
	c := &kernels.TopicCounts{Topics: topics, Offsets: []int64{0}}
	for _, row := range rows {
		for _, k := range slices.Sorted(maps.Keys(row)) {
			c.Topic, c.Count = append(c.Topic, k), append(c.Count, row[k])
		}
		c.Offsets = append(c.Offsets, int64(len(c.Topic)))
	}
	return c
}

// tallyTopics is the reference for TokenRun.Histograms.
func tallyTopics(corpus *data.Corpus, z []uint16, topics int) *kernels.TokenHistograms {
	values := make([][]int64, topics)
	for d := range corpus.Docs() {
		counts := map[uint16]int64{}
		for _, k := range z[corpus.Offsets[d]:corpus.Offsets[d+1]] {
			counts[k&^kernels.Repeat]++
		}
		for k, n := range counts {
			values[k] = append(values[k], n)
		}
	}
	h := &kernels.TokenHistograms{WordTopic: kernels.NewHistogram(nil, countTopics(corpus, z, topics).Count)}
	for _, v := range values {
		h.DocTopic = append(h.DocTopic, kernels.NewHistogram(nil, v))
	}
	return h
}

// drawJudge tests draws against the distributions that they should come from.
// Given the topics before and after a sweep, each token's conditional is known
// exactly. So each feature of a draw has a known mean and variance, and its
// total over all draws must lie near the total of the means.
type drawJudge struct {
	jitter *rand.Rand
	// classes split the topics by whether each is the token's old one, has a
	// count for the word, and has a count in the document.
	classes [8]moments
	// quantiles split the conditional's distribution function, in topic order.
	quantiles [16]moments
	// residues split the topics by number, to expose a lane that is off.
	residues [32]moments
	// surprise is the logarithm of the drawn topic's probability.
	surprise moments
	// shaping is the logarithm of what a shaped prior does to the drawn topic's
	// weight. Errors in that cancel in the other features.
	shaping moments
	// marks split the tokens that may be repeats by the chance of that.
	marks [4]moments
	// impossible counts the marks on tokens that repeat none.
	impossible int
}

// moments sums a feature's departures from its mean, and its variance.
type moments struct{ excess, variance float64 }

func (m *moments) event(happened bool, p float64) {
	if happened {
		m.excess++
	}
	m.excess -= p
	m.variance += p * (1 - p)
}

// value notes a feature that has the given values, for a draw from the weights p.
func (m *moments) value(p, values []float64, drawn int) {
	var total, sum, squares float64
	for k, v := range values {
		total, sum, squares = total+p[k], sum+p[k]*v, squares+p[k]*v*v
	}
	mean := sum / total
	m.excess += values[drawn] - mean
	m.variance += squares/total - mean*mean
}

func newDrawJudge() *drawJudge { return &drawJudge{jitter: rand.New(rand.NewPCG(1, 2))} }

// JudgeSweep checks that a TableMean sweep with s.Counts, which took the
// assignments from before to after, drew from the token kernel's conditionals.
// It serves a backend's tests of cases that are particular to its method.
func JudgeSweep(corpus *data.Corpus, s kernels.Sweep, before, after []uint16) error {
	judge := newDrawJudge()
	if err := judge.observe(sweepConditional(s, s.Counts), corpus, before, after); err != nil {
		return err
	}
	return judge.verdict()
}

// observe replays one sweep.
func (j *drawJudge) observe(c conditional, corpus *data.Corpus, before, after []uint16) error {
	if err := (kernels.TokenSpec{Corpus: corpus, Topics: c.counts.Topics, Bursty: c.marked}).ValidateAssignments(after); err != nil {
		return err
	}
	r, err := newReplay(c, corpus)
	if err != nil {
		return err
	}
	for d := range corpus.Docs() {
		lo, hi := corpus.Offsets[d], corpus.Offsets[d+1]
		r.document(d, before[lo:hi], after[lo:hi], j)
	}
	return nil
}

// record notes one draw from the weights p.
func (j *drawJudge) record(p, n, word []float64, old, drawn int) {
	class := func(k int) int { return bit(k == old) | bit(word[k] > 0)<<1 | bit(n[k] > 0)<<2 }
	total := 0.0
	for _, weight := range p {
		total += weight
	}
	var classes [len(j.classes)]float64
	var residues [len(j.residues)]float64
	var below, mean, square float64
	for k, weight := range p {
		share := weight / total
		classes[class(k)] += share
		residues[k%len(residues)] += share
		if k < drawn {
			below += share
		}
		log := roughLog(share)
		mean, square = mean+share*log, square+share*log*log
	}
	for i, share := range classes {
		j.classes[i].event(class(drawn) == i, share)
	}
	for i, share := range residues {
		j.residues[i].event(drawn%len(residues) == i, share)
	}
	quantile := int((below + j.jitter.Float64()*p[drawn]/total) * float64(len(j.quantiles)))
	for i := range j.quantiles {
		j.quantiles[i].event(quantile == i, 1/float64(len(j.quantiles)))
	}
	j.surprise.excess += roughLog(p[drawn]/total) - mean
	j.surprise.variance += square - mean*mean
}

// recordMark notes one token's mark, which has the probability p.
func (j *drawJudge) recordMark(marked bool, p float64) {
	j.marks[min(int(p*float64(len(j.marks))), len(j.marks)-1)].event(marked, p)
	j.impossible += bit(marked && p == 0)
}

// roughLog is within 0.09 of log₂. Any fixed function serves as a feature, and
// this one is cheap.
func roughLog(x float64) float64 { return float64(int64(math.Float64bits(x)))/(1<<52) - 1023 }

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// verdict fails where a feature is five standard deviations off. The added
// slack allows for the skew of rare events.
func (j *drawJudge) verdict() error {
	var errs []error
	check := func(name string, slack float64, features ...moments) {
		for i, m := range features {
			if deviation := math.Sqrt(max(m.variance, 0)); !(math.Abs(m.excess) <= 5*deviation+slack) {
				errs = append(errs, fmt.Errorf("%s %d is off by %.1f, with a standard deviation of %.1f", name, i, m.excess, deviation))
			}
		}
	}
	check("class (1: old topic, 2: in the word, 4: in the document)", 2.5, j.classes[:]...)
	check("quantile", 2.5, j.quantiles[:]...)
	check("topic modulo 32", 2.5, j.residues[:]...)
	check("log probability", 25, j.surprise)
	check("effect of the shape", 5, j.shaping)
	check("repeat mark", 2.5, j.marks[:]...)
	if j.impossible > 0 {
		errs = append(errs, fmt.Errorf("%d tokens are marked that follow no other of their word and topic", j.impossible))
	}
	return errors.Join(errs...)
}
