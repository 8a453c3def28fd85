package subtopics

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
)

// jobRows is the number of documents or words that draw from one key.
const jobRows = 256

// linkPrior is the Dirichlet prior of a parent's links.
const linkPrior = 0.05

// The priors of a layer's rate, and of each shape of the top layer.
var ratePrior, topPrior = gammaPrior{4, 4}, gammaPrior{1, 1}

// bridge carries documents' topic counts from a backend, and their priors to it.
type bridge struct {
	backend kernels.Backend
	// factor is documents × topics, and holds the one and then the other. narrow holds θ.
	factor, narrow kernels.Factor
	counts         *data.Dense
}

func openBridge(backend kernels.Backend, docs int, links *data.Dense) (*bridge, error) {
	factor, err := backend.NewFactor(docs, links.Rows)
	if err != nil {
		return nil, err
	}
	theta, err := backend.NewFactor(docs, links.Cols)
	if err != nil {
		return nil, errors.Join(err, factor.Close())
	}
	return &bridge{backend, factor, theta, data.NewDense(docs, links.Rows)}, nil
}

// Close frees the factors.
func (b *bridge) Close() error { return kernels.Closers{b.factor, b.narrow}.Close() }

// send sets factor to theta·linksᵀ.
func (b *bridge) send(theta, links *data.Dense) error {
	if err := b.narrow.Upload(theta); err != nil {
		return err
	}
	return b.backend.Transform(b.factor, b.narrow, links.Transposed().Values, false)
}

// upper is the sampler of the layers above the topics.
type upper struct {
	*network
	weights
	*bridge
	corpus  *data.Corpus
	walkers []*walker
}

func openUpper(backend kernels.Backend, corpus *data.Corpus, cfg *Config) (*upper, error) {
	sizes, threads, cells := cfg.sizes(), kernels.HostThreads(backend), int64(0)
	for t, size := range sizes {
		if cells += int64(corpus.Docs()) * int64(size); t > 0 {
			cells += int64(2+2*threads) * int64(size) * int64(sizes[t-1])
		}
	}
	if err := memory.Check(fmt.Sprintf("the weights of %d documents on layers of %v topics", corpus.Docs(), sizes), 4*cells); err != nil {
		return nil, err
	}
	u := &upper{network: newNetwork(sizes), corpus: corpus}
	u.start(float64(cfg.Alpha) * float64(cfg.Topics))
	u.weights = u.newWeights(corpus.Docs())
	for range threads {
		w := u.newWalker(u.weights)
		for _, links := range u.links {
			w.served = append(w.served, make([]int64, len(links.Values)))
		}
		u.walkers = append(u.walkers, w)
	}
	var err error
	u.bridge, err = openBridge(backend, corpus.Docs(), u.links[0])
	return u, err
}

// start makes all links alike, and gives the topics' prior that sum on average.
func (n *network) start(concentration float64) {
	const startShape = 1 // of a layer's total, which is small enough for documents to take sides
	for t, links := range n.links {
		n.rates[t] = 1
		for i := range links.Values {
			links.Values[i] = 1 / float32(links.Rows)
		}
	}
	for j := range n.top {
		n.top[j] = startShape / float32(len(n.top))
	}
	n.rates[0] = startShape / float32(concentration)
}

// fetch gets the documents' topic counts.
func (u *upper) fetch(run kernels.TokenRun) error {
	if err := run.DocCounts(u.factor); err != nil {
		return err
	}
	return u.factor.Download(u.counts)
}

// sendPriors puts each document's prior on the backend.
func (u *upper) sendPriors() error { return u.send(u.theta[0], u.links[0]) }

// each is sumJobs over the documents.
func (u *upper) each(key random.Key, width int, job func(w *walker, lo, hi int, sums []float64)) []float64 {
	return sumJobs(len(u.walkers), u.corpus.Docs(), width, func(worker, lo, hi int, sums []float64) {
		u.walkers[worker].stream.Key = key.At(int64(lo))
		job(u.walkers[worker], lo, hi, sums)
	})
}

// draw redraws the layers given the fetched counts, and returns ln p(topics | priors)
// from before. The rates and the top shapes stay as they are unless scales is set.
func (u *upper) draw(key random.Key, scales bool) float64 {
	const likelihood, exposure, tables = 0, 1, 2
	sums := u.each(key.At(0), tables+len(u.top), func(w *walker, lo, hi int, sums []float64) {
		w.likelihood = topic.LogProduct{}
		for d := lo; d < hi; d++ {
			sums[exposure] += w.up(d, u.counts.Row(d), len(u.corpus.Doc(d)))
			for j, n := range u.theta[len(u.theta)-1].Row(d) {
				sums[tables+j] += float64(random.Tables(w.r, int64(n), float64(u.top[j])))
			}
		}
		sums[likelihood] = w.likelihood.Log()
	})
	for t := range u.links {
		u.drawLinks(key.At(1).At(int64(t)), t)
	}
	r := key.At(2).Rand()
	for j := 0; scales && j < len(u.top); j++ {
		u.top[j] = bounded(topPrior.draw(r, sums[tables+j], sums[exposure]))
	}
	totals := u.each(key.At(3), len(u.links), func(w *walker, lo, hi int, sums []float64) {
		for d := lo; d < hi; d++ {
			w.down(d, nil)
		}
		for t, theta := range u.theta {
			sums[t] = total(theta.Values[lo*theta.Cols : hi*theta.Cols])
		}
	})
	// A layer's shapes add up to the weights of the layer above.
	totals = append(totals, float64(u.corpus.Docs())*total(u.top))
	for t := 0; scales && t < len(u.rates); t++ {
		u.rates[t] = float32(max(ratePrior.draw(r, totals[t+1], totals[t]), kernels.MinPrior))
	}
	return sums[likelihood]
}

// drawLinks redraws layer t's links from the seats that the walkers tallied, and clears those.
func (u *upper) drawLinks(key random.Key, t int) {
	links := u.links[t]
	parallel.Ranges(len(u.walkers), links.Cols, 16, func(_, lo, hi int) {
		r, logs := key.At(int64(lo)).Rand(), make([]float64, links.Rows)
		for parent := lo; parent < hi; parent++ {
			for child := range logs {
				var seats int64
				for _, w := range u.walkers {
					seats += w.served[t][child*links.Cols+parent]
				}
				logs[child] = random.LogGamma(r, linkPrior+float64(seats))
			}
			sum := floats.LogSumExp(logs)
			for child, log := range logs {
				links.Row(child)[parent] = bounded(math.Exp(log - sum))
			}
		}
	})
	for _, w := range u.walkers {
		clear(w.served[t])
	}
}
