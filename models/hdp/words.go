package hdp

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
)

// spread is the shape of the gamma prior of each b[k] around V·β.
const spread = 2

// isBackground reports whether a shape is nplda's, in which Words is V·ψ and Topics is b/(V·β).
func isBackground(s *kernels.WordShape) bool {
	return s != nil && s.Words != nil && s.Topics != nil && s.Groups == nil && s.Cells == nil
}

// wordLogLikelihood returns ln p(words | topics) under priors of any shape.
func wordLogLikelihood(counts *kernels.TopicCounts, p kernels.Priors) float64 {
	sum := sumInBlocks(counts.Words(), 1, func(lo, hi int, sum []float64) {
		for w := lo; w < hi; w++ {
			topics, cells := counts.Row(w)
			for i, k := range topics {
				sum[0] += topic.LogRiseOf(float64(p.Cell(w, int(k))), cells[i])
			}
		}
	})[0]
	totals := counts.Totals()
	for k, b := range p.WordSums(0, counts.Words()) {
		sum -= topic.LogRiseOf(b, totals[k])
	}
	return sum
}

// wordTables draws the tables of the topics' restaurants, and totals them by word and by topic.
func wordTables(key random.Key, counts *kernels.TopicCounts, p kernels.Priors) (byWord, byTopic []int64) {
	byWord = make([]int64, counts.Words())
	return byWord, sumInBlocks(counts.Words(), counts.Topics, func(lo, hi int, byTopic []int64) {
		r := key.At(int64(lo)).Rand()
		for w := lo; w < hi; w++ {
			topics, cells := counts.Row(w)
			for i, k := range topics {
				tables := random.Tables(r, cells[i], float64(p.Cell(w, int(k))))
				byWord[w] += tables
				byTopic[k] += tables
			}
		}
	})
}

// updateWords draws nplda's b and β, and gives ψ a draw or else its mean.
func (s *sampler) updateWords(key random.Key, counts *kernels.TopicCounts, draw bool) {
	p, r := &s.Fitted.Priors, key.At(0).Rand()
	byWord, byTopic := wordTables(key.At(1), counts, *p)
	relative := slices.Repeat([]float32{1}, s.Topics)
	if !s.FixedPriors {
		relative = s.updateConcentrations(r, byTopic, counts.Totals())
	}
	psi := s.Background.update(key.At(2), byWord, s.hyper.background, draw)
	// The margins allow for rounding.
	least := 2 * kernels.MinCellPrior / float64(p.Word*slices.Min(relative))
	most := 0.99 * kernels.MaxPrior / float64(p.Word*slices.Max(relative))
	words := make([]float32, len(psi))
	for w, v := range psi {
		words[w] = float32(min(max(v*float64(len(psi)), least), most))
	}
	p.Shape = &kernels.WordShape{Words: words, Topics: relative}
}

// updateConcentrations draws each b[k] and then β, and returns b/(V·β).
func (s *sampler) updateConcentrations(r *rand.Rand, tables, tokens []int64) []float32 {
	p, v := &s.Fitted.Priors, float64(s.Corpus.Vocabulary)
	prior := topic.GammaPrior{Shape: spread, Rate: spread / (v * float64(p.Word)), Least: 1e-4, Most: kernels.MaxPrior}
	b, sum := p.WordSums(0, s.Corpus.Vocabulary), 0.0
	for k := range b {
		b[k] = prior.Concentration(r, b[k], tables[k], kernels.Histogram{{Value: tokens[k], Times: 1}})
		sum += b[k]
	}
	p.Word = float32(s.hyper.beta.Update(r, float64(p.Word), func(beta float64) float64 {
		return -spread * (float64(len(b))*math.Log(beta) + sum/(v*beta))
	}))
	relative := make([]float32, len(b))
	for k := range b {
		relative[k] = float32(b[k] / (v * float64(p.Word)))
	}
	return relative
}
