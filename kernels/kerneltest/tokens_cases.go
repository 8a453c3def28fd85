package kerneltest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// tokenCase is a corpus shape with its priors.
type tokenCase struct {
	topics, words int
	alpha, beta   float32
	// longest is the length of one more document.
	longest int
}

func (c tokenCase) String() string {
	return fmt.Sprintf("K=%d,V=%d,alpha=%g,beta=%g,longest=%d", c.topics, c.words, c.alpha, c.beta, c.longest)
}

var tokenCases = []tokenCase{
	{topics: 1, words: 7, alpha: 0.1, beta: 0.01},
	{topics: 2, words: 1, alpha: 0.5, beta: 0.5},
	{topics: 31, words: 50, alpha: 0.1, beta: 0.01},
	{topics: 33, words: 700, alpha: 0.05, beta: 0.2},
	{topics: 16, words: 300, alpha: kernels.MinPrior, beta: kernels.MinPrior},
	{topics: 130, words: 40, alpha: kernels.MaxPrior / 8, beta: kernels.MaxPrior},
	{topics: 257, words: 1100, alpha: 0.01, beta: 0.05, longest: 700},
	{topics: 1000, words: 90, alpha: 0.02, beta: 0.01},
	{topics: kernels.MaxTopics, words: 30, alpha: 0.001, beta: 0.01},
	{topics: 5, words: 20, alpha: 0.1, beta: 0.01, longest: 66000},
}

// build returns about the given number of tokens, with skewed word frequencies
// and document lengths, and some empty documents. Its assignments are uneven,
// as a fitted model's are, and its α is asymmetric.
func (c tokenCase) build(tokens int) problem {
	r := rand.New(rand.NewPCG(uint64(c.topics), uint64(c.words)))
	skewed := func(n int) int { return int(math.Pow(float64(n+1), r.Float64())) - 1 }
	tokens = min(tokens, 2e7/c.topics) // the reference visits every topic
	corpus := data.NewCorpus(c.words, nil)
	var z []uint16
	add := func(length int) {
		doc, favourite := make([]uint32, length), c.topics-1-skewed(c.topics)
		for i := range doc {
			doc[i] = uint32(skewed(c.words))
		}
		if corpus.Docs()%2 == 0 {
			slices.Sort(doc) // as in a bag of words
		}
		for _, w := range doc {
			k := favourite
			if length <= math.MaxUint16 && r.IntN(2) == 0 { // a huge document gets a huge count
				k = (int(w)*7 + skewed(c.topics)) % c.topics
			}
			z = append(z, uint16(k))
		}
		corpus.Append(doc)
	}
	for len(z) < tokens {
		add(skewed(200))
	}
	add(c.longest)
	add(0)
	priors := kernels.Priors{Doc: make([]float32, c.topics), Word: c.beta}
	for k := range priors.Doc {
		priors.Doc[k] = c.alpha * float32(1+k*k%5)
	}
	return problem{corpus: corpus, z: z, priors: priors}
}
