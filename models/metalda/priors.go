package metalda

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/vectors"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/gamma"
	"github.com/gpufit/gpufit/models/topic"
)

// jobRows is the number of documents or words that draw from one key.
const jobRows = 256

// tabulate calls visit on ranges of n rows, in parallel, and returns the sum of
// the tables that they count and of the log-likelihoods that they add to.
func tabulate(g *gamma.Regression, n int, visit func(t gamma.Tally, likelihood *topic.LogProduct, lo, hi int)) (gamma.Tally, float64) {
	tallies, sums := make([]gamma.Tally, parallel.Threads(0)), make([]float64, (n+jobRows-1)/jobRows)
	parallel.Ranges(len(tallies), n, jobRows, func(worker, lo, hi int) {
		if tallies[worker] == nil {
			tallies[worker] = g.NewTally()
		}
		var likelihood topic.LogProduct
		visit(tallies[worker], &likelihood, lo, hi)
		sums[lo/jobRows] = likelihood.Log()
	})
	return gamma.Sum(tallies), floats.Sum(sums)
}

// docPrior is the regression of α on covariates.
type docPrior struct {
	*gamma.Regression
	corpus *data.Corpus
	// patternOf gives each document's row of alpha.
	patternOf []int32
	alpha     *data.Dense
	// factor, on the backend, and buffer hold the documents' topic counts during
	// an update, and otherwise their priors.
	factor kernels.Factor
	buffer *data.Dense
}

func openDocPrior(backend kernels.Backend, corpus *data.Corpus, d design, rows [][]value, cfg *Config) (*docPrior, error) {
	patterns, places := groupRows(rows)
	what := fmt.Sprintf("the priors of %d documents × %d topics", len(rows), cfg.Topics)
	if err := memory.Check(what, 4*int64(len(rows)+len(patterns))*int64(cfg.Topics)); err != nil {
		return nil, err
	}
	factor, err := backend.NewFactor(len(rows), cfg.Topics)
	if err != nil {
		return nil, err
	}
	return &docPrior{
		Regression: gamma.New(d.matrix(patterns), cfg.Topics, float64(cfg.Alpha), kernels.MinPrior, kernels.MaxPrior),
		corpus:     corpus, patternOf: places, alpha: data.NewDense(len(patterns), cfg.Topics),
		factor: factor, buffer: data.NewDense(len(rows), cfg.Topics),
	}, nil
}

// fetch gets the documents' topic counts.
func (p *docPrior) fetch(run kernels.TokenRun) error {
	if err := run.DocCounts(p.factor); err != nil {
		return err
	}
	return p.factor.Download(p.buffer)
}

// draw redraws α given the fetched counts, and returns ln p(topics | α) from before.
func (p *docPrior) draw(key random.Key) float64 {
	sums, exposures := make([]float64, p.alpha.Rows), make([]float64, len(p.patternOf))
	parallel.Ranges(0, len(sums), jobRows, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			for _, a := range p.alpha.Row(i) {
				sums[i] += float64(a)
			}
		}
	})
	tables, likelihood := tabulate(p.Regression, len(p.patternOf), func(t gamma.Tally, likelihood *topic.LogProduct, lo, hi int) {
		r := key.At(0).At(int64(lo)).Rand()
		for d := lo; d < hi; d++ {
			at, length := int(p.patternOf[d]), int64(len(p.corpus.Doc(d)))
			alpha := p.alpha.Row(at)
			for k, n := range p.buffer.Row(d) {
				if n > 0 {
					p.Count(t, at, k, random.Tables(r, int64(n), float64(alpha[k])))
					likelihood.Rise(float64(alpha[k]), float64(n))
				}
			}
			exposures[d] = gamma.Exposure(r, sums[at], length)
			likelihood.Fall(sums[at], float64(length))
		}
	})
	clear(sums)
	for d, at := range p.patternOf {
		sums[at] += exposures[d]
	}
	p.Draw(key.At(1), gamma.Evidence{Tables: tables, Rows: sums}, p.alpha)
	return likelihood
}

// send puts each document's α on the backend.
func (p *docPrior) send() error {
	parallel.Ranges(0, len(p.patternOf), 4*jobRows, func(_, lo, hi int) {
		for d := lo; d < hi; d++ {
			copy(p.buffer.Row(d), p.alpha.Row(int(p.patternOf[d])))
		}
	})
	return p.factor.Upload(p.buffer)
}

// The priors of a symmetric β, but for its rate, and of the shape of the features' prior.
var (
	betaPrior  = topic.GammaPrior{Shape: 1, Least: kernels.MinPrior, Most: kernels.MaxPrior}
	shapePrior = topic.GammaPrior{Shape: 1, Rate: 0.01, Least: 0.1, Most: 1e4}
)

// wordPrior is the regression of β on word features.
type wordPrior struct {
	*gamma.Regression
	*vectors.Features
	// beta is words × topics, and sums adds up its columns.
	beta *data.Dense
	sums []float64
}

func newWordPrior(features *vectors.Features, cfg *Config) (*wordPrior, error) {
	words, terms := features.Has.Rows(), 1+features.Has.Cols
	what := fmt.Sprintf("the priors of %d words and %d features × %d topics", words, terms-1, cfg.Topics)
	if err := memory.Check(what, 8*int64(words+terms*(2+parallel.Threads(0)))*int64(cfg.Topics)); err != nil {
		return nil, errors.Join(err, errors.New("ask for fewer topics, or keep fewer words with --max-vocab"))
	}
	g := gamma.New(features.Has, cfg.Topics, float64(cfg.Beta), 2*kernels.MinCellPrior, kernels.MaxPrior)
	// A word's β is a product of as many factors as it has features, and starts out varying about as much as one.
	g.Shape = max(float64(len(features.Has.Index))/float64(words), 1)
	return &wordPrior{Regression: g, Features: features}, nil
}

// set fills a new β, since a backend may still hold the last one.
func (p *wordPrior) set(priors *kernels.Priors, fill func(beta *data.Dense)) {
	p.beta = data.NewDense(p.Has.Rows(), p.Coefficients.Cols)
	fill(p.beta)
	priors.Word, priors.Shape = 1, &kernels.WordShape{Cells: p.beta}
	p.sums = priors.WordSums(0, p.beta.Rows)
}

// weigh draws the evidence on β, and returns it with ln p(words | topics, β).
func (p *wordPrior) weigh(key random.Key, counts *kernels.TopicCounts) (gamma.Evidence, float64) {
	tables, likelihood := tabulate(p.Regression, counts.Words(), func(t gamma.Tally, likelihood *topic.LogProduct, lo, hi int) {
		r := key.At(int64(lo)).Rand()
		for w := lo; w < hi; w++ {
			topics, ns := counts.Row(w)
			for i, k := range topics {
				beta := float64(p.beta.Row(w)[k])
				p.Count(t, w, int(k), random.Tables(r, ns[i], beta))
				likelihood.Rise(beta, float64(ns[i]))
			}
		}
	})
	r, exposures := key.At(-1).Rand(), make([]float64, counts.Topics)
	for k, total := range counts.Totals() {
		exposures[k] = gamma.Exposure(r, p.sums[k], total)
		likelihood -= topic.LogRiseOf(p.sums[k], total)
	}
	return gamma.Evidence{Tables: tables, Columns: exposures}, likelihood
}

// draw redraws β, and then the shape of its factors' prior.
func (p *wordPrior) draw(key random.Key, e gamma.Evidence, priors *kernels.Priors) {
	p.set(priors, func(beta *data.Dense) { p.Draw(key.At(0), e, beta) })
	p.Shape = shapePrior.Update(key.At(1).Rand(), p.Shape, p.ShapeLikelihood())
}
