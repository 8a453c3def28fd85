package subtopics

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/models/gamma"
	"github.com/gpufit/gpufit/models/topic"
)

// The range of a weight θ, and the least of a link Φ. No product of two is subnormal.
const (
	leastWeight = 1e-15
	mostWeight  = 1e4
)

// network is what all documents share of the upper layers. Layer 0 of it is the
// model's second. A document's weights on layer t are
//
//	θ[t] ~ Gamma(shape links[t+1]·θ[t+1], rate rates[t])
//
// with the shapes top in the last layer, and its topics' prior is links[0]·θ[0].
type network struct {
	// links[t] is children × parents, and each column sums to 1.
	links []*data.Dense
	rates []float32
	top   []float32
}

func newNetwork(sizes []int) *network {
	n := &network{rates: make([]float32, len(sizes)-1), top: make([]float32, sizes[len(sizes)-1])}
	for t, parents := range sizes[1:] {
		n.links = append(n.links, data.NewDense(sizes[t], parents))
	}
	return n
}

// arrays lists all of the network's numbers.
func (n *network) arrays() [][]float32 {
	all := [][]float32{n.rates, n.top}
	for _, links := range n.links {
		all = append(all, links.Values)
	}
	return all
}

// means returns the prior means of a document's prior on the topics, and then of its weights on each layer.
func (n *network) means() [][]float32 {
	means := make([][]float32, len(n.links)+1)
	shape := slices.Clone(n.top)
	for t, links := range slices.Backward(n.links) {
		for j := range shape {
			shape[j] = bounded(float64(shape[j]) / float64(n.rates[t]))
		}
		means[t+1], shape = shape, make([]float32, links.Rows)
		multiply(shape, links, means[t+1])
	}
	means[0] = shape
	return means
}

func bounded(weight float64) float32 { return float32(min(max(weight, leastWeight), mostWeight)) }

// multiply sets out to m·x.
func multiply(out []float32, m *data.Dense, x []float32) {
	for i := range out {
		var sum float32
		for j, v := range m.Row(i)[:len(x)] {
			sum += v * x[j]
		}
		out[i] = sum
	}
}

func total(values []float32) (sum float64) {
	for _, v := range values {
		sum += float64(v)
	}
	return sum
}

// normalise scales values, not all zero, to a sum of 1.
func normalise(values []float32) []float32 {
	sum := total(values)
	for i, v := range values {
		values[i] = float32(float64(v) / sum)
	}
	return values
}

// weights are the documents' own part of a network.
type weights struct {
	// theta[t] is documents × topics. Between the ways up and down it holds counts.
	theta []*data.Dense
	// exposures is documents × layers: a layer's counts are Poisson(θ · exposure).
	exposures *data.Dense
}

// newWeights starts each document at the prior mean.
func (n *network) newWeights(docs int) weights {
	w := weights{exposures: data.NewDense(docs, len(n.links))}
	for _, mean := range n.means()[1:] {
		w.theta = append(w.theta, &data.Dense{Rows: docs, Cols: len(mean), Values: slices.Repeat(mean, docs)})
	}
	return w
}

// seat is a table in a child's restaurant, and so a count of the parent that serves it.
type seat struct{ child, parent int32 }

// walker takes documents up and down a network, one at a time.
type walker struct {
	*network
	weights
	stream random.Stream
	r      *rand.Rand
	// served, unless nil, tallies the seats of each layer as children × parents.
	served [][]int64
	// likelihood gathers p(topics | prior) of the documents that go up.
	likelihood topic.LogProduct

	seats              []seat
	shape, odds, piled []float32
	_                  [64]byte // keeps two walkers off one cache line
}

func (n *network) newWalker(w weights) *walker {
	widest := 0
	for _, links := range n.links {
		widest = max(widest, links.Cols)
	}
	out := &walker{network: n, weights: w, shape: make([]float32, widest), odds: make([]float32, widest), piled: make([]float32, widest)}
	out.r = rand.New(&out.stream)
	return out
}

// shapeOf returns the shapes of document d's prior on layer t, until the next call.
func (w *walker) shapeOf(d, t int) []float32 {
	if t == len(w.links)-1 {
		return w.top
	}
	shape := w.shape[:w.links[t].Cols]
	multiply(shape, w.links[t+1], w.theta[t+1].Row(d))
	return shape
}

// pile returns the running sums of a·b, until the next call.
func (w *walker) pile(a, b []float32) []float32 {
	var sum float32
	piled, b := w.piled[:len(a)], b[:len(a)]
	for j, v := range a {
		sum += v * b[j]
		piled[j] = sum
	}
	return piled
}

func (w *walker) pick(piled []float32) int32 {
	u := float32(w.r.Float64()) * piled[len(piled)-1]
	// Counting, unlike a search, has no branch to mispredict.
	passed := int32(len(piled) - 1)
	for _, sum := range piled[:passed] {
		passed -= int32(math.Float32bits(u-sum) >> 31)
	}
	return passed
}

// up turns document d's weights into counts, given its counts in the topics. It
// returns the exposure of the top layer's shapes.
func (w *walker) up(d int, counts []float32, length int) float64 {
	concentration := total(w.theta[0].Row(d))
	exposure := gamma.Exposure(w.r, concentration, int64(length))
	if w.served != nil {
		w.likelihood.Fall(concentration, float64(length))
	}
	for t, links := range w.links {
		own := w.theta[t].Row(d)
		w.seats = w.seats[:0]
		for child, n := range counts {
			if n == 0 {
				continue
			}
			piled := w.pile(links.Row(child), own)
			prior := float64(piled[len(piled)-1])
			for range random.Tables(w.r, int64(n), prior) {
				w.seats = append(w.seats, seat{int32(child), w.pick(piled)})
			}
			if t == 0 && w.served != nil {
				w.likelihood.Rise(prior, float64(n))
			}
		}
		w.reseat(t, w.shapeOf(d, t), own)
		w.exposures.Row(d)[t] = float32(exposure)
		counts, exposure = own, math.Log1p(exposure/float64(w.rates[t]))
	}
	return exposure
}

// reseat redraws each seat's parent with θ integrated out, and counts the parents. Given
// θ alone, a parent that has no seat would have too small a weight to ever gain one.
func (w *walker) reseat(t int, shape, counts []float32) {
	clear(counts)
	for _, s := range w.seats {
		counts[s.parent]++
	}
	odds := w.odds[:len(counts)]
	for j := range odds {
		odds[j] = shape[j] + counts[j]
	}
	move := func(j int32, by float32) {
		counts[j] += by
		odds[j] = shape[j] + counts[j]
	}
	for _, s := range w.seats {
		move(s.parent, -1)
		parent := w.pick(w.pile(w.links[t].Row(int(s.child)), odds))
		if move(parent, 1); w.served != nil {
			w.served[t][int(s.child)*len(counts)+int(parent)]++
		}
	}
}

// down turns document d's counts into new weights. see, unless nil, gets the
// shapes that each layer's were drawn with.
func (w *walker) down(d int, see func(t int, shapes []float32)) {
	for t := len(w.links) - 1; t >= 0; t-- {
		own, scale := w.theta[t].Row(d), 1/float64(w.rates[t]+w.exposures.Row(d)[t])
		shapes := w.odds[:len(own)]
		for j, shape := range w.shapeOf(d, t) {
			shapes[j] = shape + own[j]
			own[j] = bounded(random.GammaOrZero(w.r, float64(shapes[j])) * scale)
		}
		if see != nil {
			see(t, shapes)
		}
	}
}

// gammaPrior is a gamma distribution.
type gammaPrior struct{ shape, rate float64 }

func (p gammaPrior) mean() float64 { return p.shape / p.rate }

// draw draws x given the likelihood x^count · exp(−x·exposure).
func (p gammaPrior) draw(r *rand.Rand, count, exposure float64) float64 {
	return random.GammaOrZero(r, p.shape+count) / (p.rate + exposure)
}
