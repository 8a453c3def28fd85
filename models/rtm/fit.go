package rtm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/linear"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

const (
	maxSubsets  = 16 // under the method mean; each costs a pass over the documents' counts
	cheapWeight = 8  // the largest at which the method mean draws Pólya-Gamma variables exactly
	// variance is that of the normal prior on each η, and on ν.
	variance = 100
)

// Fit trains on text or counts, with set.Links.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	corpus, err := topic.Tokens(name, set)
	if err != nil {
		return nil, err
	}
	if set.Links == nil {
		return nil, errors.New("rtm needs links between the documents")
	}
	links, err := set.Links.Among(set.Rows(), set.ID)
	if err != nil {
		return nil, err
	}
	t, err := open(backend, corpus, links, &cfg)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	if set.Links.Weights != nil {
		cfg.Noticef("rtm counts each link once, whatever its weight")
	}
	if len(t.graph.links) == 0 {
		cfg.Noticef("no link joins two documents that have words, so the topics are LDA's")
	} else if idle := len(links) - len(t.graph.links); idle > 0 {
		cfg.Noticef("%d of the %d links join a document that has no words, and do not shape the topics", idle, len(links))
	}
	result, err := t.Train(ctx, name, &cfg, set, t)
	if err != nil {
		return nil, err
	}
	return t.model(set, links, result)
}

// trainer is a chain whose documents are drawn towards those that they link to.
type trainer struct {
	*topic.Chain
	cfg        *Config
	weight     float64
	graph      *graph
	regression *regression
	// shares is z̄, and follows the run once current is set.
	shares  *linear.Shares
	current bool
	// sum adds up z̄ over the sweeps that are averaged.
	sum *data.Dense

	// Of the sweep in hand. A document's terms are its partners.
	pairs    []data.Edge
	partners neighbours
	subsets  [][]int32
	terms    kernels.Responses
}

func open(backend kernels.Backend, corpus *data.Corpus, links data.Edges, cfg *Config) (_ *trainer, err error) {
	docs, pairs := corpus.Docs(), int64(len(links))*int64(1+cfg.NonLinks)
	if pairs > math.MaxInt32 {
		return nil, fmt.Errorf("the links and non-links come to %d pairs; the limit is %d", pairs, math.MaxInt32)
	}
	bytes := pairs*int64(72+8*min(cfg.Topics, len(corpus.Words)/docs+1)) + 24*int64(docs)*int64(cfg.Topics)
	if err := memory.Check(fmt.Sprintf("%d pairs of documents with %d topics", pairs, cfg.Topics), bytes); err != nil {
		return nil, err
	}
	t := &trainer{cfg: cfg, graph: newGraph(corpus, links), sum: data.NewDense(docs, cfg.Topics)}
	t.weight, t.terms.Weights = cmp.Or(cfg.Weight, t.graph.defaultWeight(corpus)), data.NewDense(docs, cfg.Topics)
	if t.regression, err = newRegression(cfg.Topics, linear.Prior{Variance: variance}, kernels.HostThreads(backend)); err != nil {
		return nil, err
	}
	settings := topic.Settings{Topics: cfg.Topics, Method: cfg.Method, Alpha: cfg.Alpha, Beta: cfg.Beta, FixedPriors: cfg.FixedPriors}
	if t.Chain, err = topic.OpenChain(backend, corpus, settings, &cfg.Options); err != nil {
		return nil, err
	}
	if t.shares, err = linear.NewShares(backend, docs, cfg.Topics); err != nil {
		return nil, errors.Join(err, t.Chain.Close())
	}
	return t, nil
}

// defaultWeight gives all the links together the same say against all the words
// of the linked documents, on any corpus.
func (g *graph) defaultWeight(corpus *data.Corpus) float64 {
	const say = 0.2
	tokens := 0
	for _, d := range g.linked {
		tokens += len(corpus.Doc(d))
	}
	return say * float64(max(tokens, 1)) / float64(max(len(g.links), 1))
}

// Close frees the run and the shares.
func (t *trainer) Close() error { return errors.Join(t.Chain.Close(), t.shares.Close()) }

// Step draws the pairs' variables and weights, and then the topics under them.
func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	if err := t.drawTerms(at); err != nil {
		return train.Outcome{}, err
	}
	if err := t.drawTopics(at); err != nil {
		return train.Outcome{}, err
	}
	if topic.Averaged(at) {
		for d := range t.sum.Rows {
			topics, shares := t.shares.Row(d)
			for i, k := range topics {
				t.sum.Row(d)[k] += shares[i]
			}
		}
	}
	if !topic.Measured(at) {
		return train.Outcome{}, nil
	}
	return t.MeasureTilted(at)
}

// choosePairs samples the non-links, and parts the documents into subsets.
func (t *trainer) choosePairs(at train.Position) {
	key, most := random.New(t.cfg.Seed, "non-links"), math.MaxInt
	if t.Method != topic.Exact {
		key, most = key.At(int64(at.Iteration)), maxSubsets
	} else if t.subsets != nil {
		return
	}
	t.pairs = t.graph.sample(t.pairs, t.cfg.NonLinks, key)
	t.partners.set(t.Corpus.Docs(), t.pairs)
	t.subsets = t.partners.subsets(most)
}

// drawTerms draws the Pólya-Gamma variables and then the weights, and sets the terms that they give.
func (t *trainer) drawTerms(at train.Position) (err error) {
	if !t.current {
		if err := t.shares.Load(t.Run); err != nil {
			return err
		}
		t.current = true
	}
	t.choosePairs(at)
	g, polyaGamma := t.regression, random.PolyaGamma
	if t.Method != topic.Exact && t.weight > cheapWeight {
		polyaGamma = random.PolyaGammaMatched
	}
	g.observe(t.shares, t.pairs, len(t.graph.links), t.weight)
	key := random.New(t.cfg.Seed, "link variables").At(int64(at.Iteration))
	if _, g.weights, err = g.augment(key, func(r *rand.Rand, s float64) float64 { return polyaGamma(r, t.weight, s) }); err != nil {
		return err
	}
	// From a random start, chains and trees of links are explained as well by topics
	// that alternate along them. So the words get the first say on whether links join the unlike.
	for k := 0; k < t.Topics && at.Iteration <= t.WarmUp.Sweeps/2; k++ {
		g.weights.Values[k] = max(g.weights.Values[k], 0)
	}
	r := &t.terms
	r.Offsets, r.Row = t.partners.offsets, t.partners.other
	r.Linear, r.Quadratic = num.Resize(r.Linear, len(r.Row)), num.Resize(r.Quadratic, len(r.Row))
	for i, p := range t.partners.pair {
		r.Linear[i], r.Quadratic[i] = g.a[p], g.b[p]
	}
	for _, docs := range t.subsets {
		t.offer(docs)
	}
	return nil
}

// offer sets the weights that some documents give their partners' terms. A
// partner's z̄ sums to 1, so ν is a part of every weight: u = ν + η∘z̄.
func (t *trainer) offer(docs []int32) {
	eta := t.regression.weights.Values
	level := slices.Repeat([]float32{float32(eta[t.Topics])}, t.Topics)
	parallel.Ranges(t.regression.threads, len(docs), 2048, func(_, lo, hi int) {
		for _, d := range docs[lo:hi] {
			u := t.terms.Weights.Row(int(d))
			copy(u, level)
			topics, shares := t.shares.Row(int(d))
			for i, k := range topics {
				u[k] += float32(eta[k]) * shares[i]
			}
		}
	})
}

// drawTopics sweeps the subsets in turn, each given the others' latest topics.
func (t *trainer) drawTopics(at train.Position) (err error) {
	sweep := t.Sweep(at)
	if len(t.pairs) > 0 {
		sweep.Responses = &t.terms
	}
	for i, docs := range t.subsets {
		if sweep.Docs, sweep.KeepTable = docs, i > 0; i < len(t.subsets)-1 {
			err = t.Run.Sweep(sweep)
		} else {
			err = t.Draw(at, sweep)
		}
		if err != nil {
			return err
		}
		if err := t.shares.Reload(t.Run, docs); err != nil {
			return err
		}
		t.offer(docs)
	}
	return nil
}

const drawnMember, sumMember = "drawn_weights", "share_sums"

// Save adds the weights and the summed shares to the chain's state.
func (t *trainer) Save(f *modelfile.File) error {
	modelfile.Put(f, drawnMember, t.regression.weights.Values)
	modelfile.Put(f, sumMember, t.sum.Values)
	return t.Chain.Save(f)
}

// Restore is the inverse of Save.
func (t *trainer) Restore(f *modelfile.File) (err error) {
	if t.regression.weights.Values, err = modelfile.Get[float64](f, drawnMember, t.Topics+1); err != nil {
		return err
	}
	if t.sum.Values, err = modelfile.Get[float32](f, sumMember, len(t.sum.Values)); err != nil {
		return err
	}
	t.current = false
	return t.Chain.Restore(f)
}

// model ends the fit, and uses up the trainer's sums.
func (t *trainer) model(set *data.Set, links data.Edges, result *train.Result) (*Model, error) {
	topics, err := t.Model(set, result)
	if err != nil {
		return nil, err
	}
	m := &Model{Model: topics, Mixtures: t.sum, Links: links}
	priors := t.Fitted.Priors
	for d := range set.Rows() {
		m.IDs, m.digests = append(m.IDs, set.ID(d)), append(m.digests, digest(t.Corpus.Doc(d)))
		length, mixture := float32(len(t.Corpus.Doc(d))), m.Mixtures.Row(d)
		total := length + float32(priors.DocSum())
		for k, alpha := range priors.Doc {
			mixture[k] = (mixture[k]/float32(t.Fitted.Samples)*length + alpha) / total
		}
	}
	if m.Weights, err = t.refit(m.Mixtures); err != nil {
		return nil, err
	}
	m.Summary.Facts = []models.Fact{
		{Name: "links", Text: fmt.Sprintf("%d, each with %d sampled non-links, at a weight of %.3g", len(links), t.cfg.NonLinks, t.weight)},
		t.PriorFacts()[0], {Name: "beta", Text: fmt.Sprintf("%.3g, fixed", t.Beta)},
	}
	return m, nil
}

// denseRows are linear.Features with every column.
type denseRows struct {
	values  *data.Dense
	columns []uint32
}

func (r denseRows) Rows() int                       { return r.values.Rows }
func (r denseRows) Row(d int) ([]uint32, []float32) { return r.columns, r.values.Row(d) }

// refit returns the most probable weights of the score that prediction uses, by EM.
func (t *trainer) refit(mixtures *data.Dense) ([]float64, error) {
	const steps, cells = 12, 1 << 25 // cells bounds the pairs times the topics squared
	g, err := newRegression(t.Topics, linear.Prior{Variance: 1, Shared: variance}, t.regression.threads)
	if err != nil {
		return nil, err
	}
	docs := denseRows{roots(mixtures), make([]uint32, t.Topics)}
	for k := range docs.columns {
		docs.columns[k] = uint32(k)
	}
	stride := len(t.pairs)/max(cells/(t.Topics*t.Topics), 1000) + 1
	var pairs []data.Edge
	for p := 0; p < len(t.pairs); p += stride {
		pairs = append(pairs, t.pairs[p])
	}
	g.observe(docs, pairs, (len(t.graph.links)+stride-1)/stride, 1)
	for range steps {
		g.weights, _, err = g.augment(0, func(_ *rand.Rand, s float64) float64 {
			mean, _, _ := random.PolyaGammaCumulants(1, s)
			return mean
		})
		if err != nil {
			return nil, err
		}
	}
	return g.weights.Values, nil
}
