package kerneltest

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// conditional is the token kernel's formula, in float64.
type conditional struct {
	counts *kernels.TopicCounts
	priors kernels.Priors
	terms  kernels.Terms
	// lessOwn takes a token's own count out, and marked has the sweep mark repeats.
	lessOwn, marked bool
}

func sweepConditional(s kernels.Sweep, counts *kernels.TopicCounts) conditional {
	return conditional{counts, s.Priors, s.Terms, s.Table == kernels.TableMean, s.Burst != nil}
}

func topicOf(assignment uint16) int { return int(assignment &^ kernels.Repeat) }

// replay works out each token's conditional, given the draws before it.
type replay struct {
	conditional
	corpus   *data.Corpus
	docPrior *data.Dense
	// totals has, for each word, its group's counts and priors summed by topic.
	totals [][]float64
	// evenTotals is those sums without the priors' shape.
	evenTotals []float64
	// By topic: the document's counts, those of its tokens of one word, that
	// word's counts in the table, the exponent, what the shape does to W, and the result.
	n, m, word, exponent, shaping, p []float64
}

func newReplay(c conditional, corpus *data.Corpus) (*replay, error) {
	topics := c.counts.Topics
	row := func() []float64 { return make([]float64, topics) }
	r := &replay{conditional: c, corpus: corpus, n: row(), m: row(), word: row(), exponent: row(), shaping: row(), p: row(), evenTotals: row()}
	var total []float64
	for w := range corpus.Vocabulary {
		if slices.Contains(c.priors.Groups(corpus.Vocabulary), w) {
			total = row()
		}
		r.totals = append(r.totals, total)
		r.readWord(w)
		for k, count := range r.word {
			total[k] += count + float64(c.priors.Cell(w, k))
			r.evenTotals[k] += count + float64(c.priors.Word)
		}
	}
	if c.terms.DocPrior == nil {
		return r, nil
	}
	r.docPrior = data.NewDense(corpus.Docs(), topics)
	return r, c.terms.DocPrior.Download(r.docPrior)
}

func (r *replay) readWord(w int) {
	clear(r.word)
	topics, counts := r.counts.Row(w)
	for i, k := range topics {
		r.word[k] = float64(counts[i])
	}
}

// weight is W for the word that was read last.
func (r *replay) weight(w, k int) float64 {
	return (r.word[k] + float64(r.priors.Cell(w, k))) / r.totals[w][k]
}

// document shows the judge each draw and mark of document d.
func (r *replay) document(d int, before, after []uint16, judge *drawJudge) {
	words := r.corpus.Doc(d)
	clear(r.n)
	for _, z := range before {
		r.n[topicOf(z)]++
	}
	for i, word := range words {
		w, old, drawn := int(word), topicOf(before[i]), topicOf(after[i])
		r.n[old]--
		r.readWord(w)
		if r.marked {
			r.countSame(words[:i], after, word)
			judge.recordMark(after[i]&kernels.Repeat != 0, r.m[drawn]/(r.m[drawn]+float64(r.terms.Burst[drawn])*r.weight(w, drawn)))
		}
		if r.terms.Burst != nil {
			r.countSame(words, slices.Concat(after[:i], before[i:]), word)
			r.m[old]--
		}
		if r.lessOwn && before[i]&kernels.Repeat == 0 {
			r.word[old]--
		}
		r.weigh(d, w)
		judge.record(r.p, r.n, r.word, old, drawn)
		if r.priors.Shape != nil {
			judge.shaping.value(r.p, r.shaping, drawn)
		}
		r.n[drawn]++
	}
}

// countSame sets m to the topics of the tokens that are the given word.
func (r *replay) countSame(words []uint32, z []uint16, word uint32) {
	clear(r.m)
	for i, w := range words {
		if w == word {
			r.m[topicOf(z[i])]++
		}
	}
}

// weigh sets p for a token of word w in document d.
func (r *replay) weigh(d, w int) {
	prior := r.priors.Doc
	if r.docPrior != nil {
		prior = r.docPrior.Row(d)
	}
	for k := range r.p {
		share, x := float64(prior[k]), r.weight(w, k)
		if r.priors.Shape != nil {
			r.shaping[k] = roughLog(x * r.evenTotals[k] / (r.word[k] + float64(r.priors.Word)))
		}
		if !r.terms.Uncounted {
			share += r.n[k]
		}
		if r.terms.Burst != nil {
			burst := float64(r.terms.Burst[k])
			x = (r.m[k] + burst*x) / (r.n[k] + burst)
		}
		r.p[k] = share * x
	}
	if r.terms.Responses != nil {
		r.respond(d)
	}
}

// respond multiplies p by the responses' likelihood with the token in each topic.
func (r *replay) respond(d int) {
	responses, length := r.terms.Responses, float64(len(r.corpus.Doc(d)))
	clear(r.exponent)
	lo, hi := responses.Of(d)
	for j := lo; j < hi; j++ {
		weights, others := responses.WeightsOf(j), 0.0
		for k, u := range weights {
			others += float64(u) * r.n[k]
		}
		for k, u := range weights {
			s := (others + float64(u)) / length
			r.exponent[k] += float64(responses.Linear[j])*s - float64(responses.Quadratic[j])*s*s/2
		}
	}
	for k, p := range r.p {
		r.exponent[k] += math.Log(p) // The largest exponent may be that of a topic without mass.
	}
	top := slices.Max(r.exponent)
	for k, e := range r.exponent {
		r.p[k] = math.Exp(e - top)
	}
}
