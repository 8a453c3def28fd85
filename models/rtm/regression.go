package rtm

import (
	"math/rand/v2"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/models/linear"
)

// regression is the logistic regression of links on the products of their
// documents' values. As linear.Features it has a row for each pair: the products
// topic by topic, and then a 1 for the intercept.
type regression struct {
	topics, threads int
	posterior       *linear.Posterior
	// weights holds η and then ν.
	weights linear.Weights
	// Given its Pólya-Gamma variable, pair p's likelihood is exp(a[p]·s − b[p]·s²/2).
	a, b []float32

	// Row p is [starts[p], ends[p]) of index and values.
	starts, ends []int
	index        []uint32
	values       []float32
}

func newRegression(topics int, prior linear.Prior, threads int) (*regression, error) {
	posterior, err := linear.NewPosterior(topics+1, 1, prior, threads)
	return &regression{topics: topics, threads: threads, posterior: posterior, weights: linear.NewWeights(topics+1, 1)}, err
}

// Rows returns the number of pairs.
func (g *regression) Rows() int { return len(g.starts) }

// Row returns a pair's features.
func (g *regression) Row(p int) ([]uint32, []float32) {
	return g.index[g.starts[p]:g.ends[p]], g.values[g.starts[p]:g.ends[p]]
}

// pairsPerJob is how many pairs draw from one generator.
const pairsPerJob = 512

// observe takes the features of some pairs. The first few are links, and each counts weight times.
func (g *regression) observe(docs linear.Features, pairs []data.Edge, links int, weight float64) {
	g.starts, g.ends, g.a, g.b = num.Resize(g.starts, len(pairs)), num.Resize(g.ends, len(pairs)), num.Resize(g.a, len(pairs)), num.Resize(g.b, len(pairs))
	room := 0
	for p, pair := range pairs {
		_, second := pair.Ends()
		topics, _ := docs.Row(second)
		g.starts[p], room = room, room+len(topics)+1
		if g.a[p] = float32(weight / 2); p >= links {
			g.a[p] = -g.a[p]
		}
	}
	g.index, g.values = num.Resize(g.index, room), num.Resize(g.values, room)
	parallel.Ranges(g.threads, len(pairs), pairsPerJob, func(_, lo, hi int) {
		dense := make([]float32, g.topics)
		for p := lo; p < hi; p++ {
			first, second := pairs[p].Ends()
			ours, values := docs.Row(first)
			for i, k := range ours {
				dense[k] = values[i]
			}
			at := g.starts[p]
			theirs, values := docs.Row(second)
			for i, k := range theirs {
				if g.index[at], g.values[at] = k, dense[k]*values[i]; dense[k] != 0 {
					at++
				}
			}
			g.index[at], g.values[at], g.ends[p] = uint32(g.topics), 1, at+1
			for _, k := range ours {
				dense[k] = 0
			}
		}
	})
}

// augment sets each pair's variable from its score, and returns the mean of the
// weights given those variables, and a draw.
func (g *regression) augment(key random.Key, variable func(r *rand.Rand, score float64) float64) (mean, draw linear.Weights, err error) {
	parallel.Ranges(g.threads, g.Rows(), pairsPerJob, func(_, lo, hi int) {
		r, score := key.At(int64(lo)).Rand(), []float64{0}
		for p := lo; p < hi; p++ {
			index, values := g.Row(p)
			g.weights.Apply(score, index, values)
			g.b[p] = float32(variable(r, score[0]))
		}
	})
	return g.posterior.Draw(g, g.a, g.b, key.At(-1))
}
