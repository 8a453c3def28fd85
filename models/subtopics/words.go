package subtopics

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/gamma"
	"github.com/gpufit/gpufit/models/topic"
)

// The priors of a sub-topic's shape and of a term's precision. Under a vaguer one on the
// shapes, one sub-topic takes nearly all of most topics, and predicts no better.
var shapePrior, precisionPrior = gammaPrior{30, 100}, gammaPrior{2, 0.2}

const (
	mostShape       = 10 // which keeps a divider's sums in range
	centrePrecision = 1  // of the normal prior of a term's centre, whose mean is 0
)

// blockColumns is about how many sub-topics are worked on at a time.
const blockColumns = 128

// regression gives sub-topic s of topic k, which is column k·per + s, the prior
// Gamma(shapes[column], scale exp(weights[column]·features[v])) on word v.
type regression struct {
	per int
	// features is words × terms, and weights is columns × terms. Term 0 is the intercept.
	features, weights *data.Dense
	shapes            []float32
	// exposures has one for each topic: a word's tables are Poisson(β · exposure).
	exposures []float32
}

func newRegression(features *data.Dense, topics, per int) *regression {
	return &regression{per, features, data.NewDense(topics*per, features.Cols), make([]float32, topics*per), make([]float32, topics)}
}

// arrays lists the numbers that are learned.
func (g *regression) arrays() [][]float32 {
	return [][]float32{g.weights.Values, g.shapes, g.exposures}
}

// logOdds returns the weights that give a column's ψ = w·f + ln exposure, the log-odds of its negative binomials.
func (g *regression) logOdds(column int) []float32 {
	w := slices.Clone(g.weights.Row(column))
	w[0] += float32(math.Log(float64(g.exposures[column/g.per])))
	return w
}

// words is the sampler of the sub-topics.
type words struct {
	*regression
	// centres and precisions are the prior of each term's weights.
	centres, precisions []float32
	// drawn is the last draw of the weights. The mean method keeps its mean in weights.
	drawn *data.Dense
	// beta is the words × topics prior of the sweeps, or nil before the first draw.
	// concentrations are the posterior's sums of β by topic.
	beta           *data.Dense
	concentrations []float32

	exact   bool
	threads int
	backend kernels.Backend
	// sums adds up the features. On the backend are the features, the products of all
	// their pairs, and a block of columns, of which buffer is the host's copy.
	sums                []float64
	terms, pairs, block kernels.Factor
	buffer              *data.Dense
	kernels.Closers
}

// blockWidth returns the number of sub-topics that are regressed at a time.
func (c *Config) blockWidth() int {
	blocks := (c.Topics*c.Subtopics + blockColumns - 1) / blockColumns
	return (c.Topics + blocks - 1) / blocks * c.Subtopics
}

// checkRoom refuses priors that are too large for the memory, with so many terms for each word.
func (c *Config) checkRoom(rows, terms int) error {
	what := fmt.Sprintf("the priors of %d words × %d topics", rows, c.Topics)
	if err := memory.Check(what, 4*int64(rows)*int64(terms*(terms+1)+3*c.Topics+2*c.blockWidth())); err != nil {
		return fmt.Errorf("%w; ask for fewer topics or --dimensions, or keep fewer words with --max-vocab", err)
	}
	return nil
}

func openWords(backend kernels.Backend, features *data.Dense, cfg *Config) (_ *words, err error) {
	rows, terms, width := features.Rows, features.Cols, cfg.blockWidth()
	if err := cfg.checkRoom(rows, terms); err != nil {
		return nil, err
	}
	w := &words{
		regression: newRegression(features, cfg.Topics, cfg.Subtopics), centres: make([]float32, terms), precisions: make([]float32, terms),
		concentrations: make([]float32, cfg.Topics), exact: cfg.Method == topic.Exact, threads: kernels.HostThreads(backend),
		backend: backend, sums: make([]float64, terms), buffer: data.NewDense(rows, width), drawn: data.NewDense(cfg.Topics*cfg.Subtopics, terms),
	}
	pairs := &data.Dense{Rows: rows, Cols: terms * (terms + 1) / 2}
	pairs.Values = make([]float32, 0, rows*pairs.Cols)
	for v := range rows {
		for i, x := range features.Row(v) {
			w.sums[i] += float64(x)
			for _, y := range features.Row(v)[:i+1] {
				pairs.Values = append(pairs.Values, x*y)
			}
		}
	}
	var errs [3]error
	w.terms, errs[0] = kernels.UploadFactor(backend, features)
	w.pairs, errs[1] = kernels.UploadFactor(backend, pairs)
	w.block, errs[2] = backend.NewFactor(rows, width)
	w.Add(w.terms, w.pairs, w.block)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// start points the sub-topics in random directions, with priors that add up to about beta.
func (w *words) start(key random.Key, beta float32) {
	r, spread := key.Rand(), 1/math.Sqrt(float64(len(w.centres)))
	w.centres[0] = float32(math.Log(float64(beta) / (shapePrior.mean() * float64(w.per))))
	w.centres[1] = 0.5 // which is about what is learned for frequency
	for column := range w.shapes {
		w.shapes[column] = float32(shapePrior.mean())
		for i, centre := range w.centres {
			w.weights.Row(column)[i], w.precisions[i] = centre+float32(spread*r.NormFloat64()), float32(precisionPrior.mean())
		}
	}
	w.beta = &data.Dense{Rows: w.features.Rows, Cols: len(w.exposures)}
	w.beta.Values = slices.Repeat([]float32{beta}, w.beta.Rows*w.beta.Cols)
	for k := range w.concentrations {
		w.concentrations[k] = beta * float32(w.beta.Rows)
	}
}

// eachWord is sumJobs over the words.
func (w *words) eachWord(width int, job func(lo, hi int, sums []float64)) []float64 {
	return sumJobs(w.threads, w.features.Rows, width, func(_, lo, hi int, sums []float64) { job(lo, hi, sums) })
}

// sumJobs runs jobs over n rows in parallel, and adds up in order the width sums that they make.
func sumJobs(threads, n, width int, job func(worker, lo, hi int, sums []float64)) []float64 {
	parts, sums := make([][]float64, (n+jobRows-1)/jobRows), make([]float64, width)
	parallel.Ranges(threads, n, jobRows, func(worker, lo, hi int) {
		parts[lo/jobRows] = make([]float64, width)
		job(worker, lo, hi, parts[lo/jobRows])
	})
	for _, part := range parts {
		floats.Add(sums, part)
	}
	return sums
}

// likelihood returns ln p(words | topics, β).
func (w *words) likelihood(counts *kernels.TopicCounts, priors kernels.Priors) float64 {
	sum := w.eachWord(1, func(lo, hi int, sums []float64) {
		var p topic.LogProduct
		for v := lo; v < hi; v++ {
			topics, ns := counts.Row(v)
			for i, k := range topics {
				p.Rise(float64(priors.Cell(v, int(k))), float64(ns[i]))
			}
		}
		sums[0] = p.Log()
	})[0]
	totals := counts.Totals()
	for k, prior := range priors.WordSums(0, counts.Words()) {
		sum -= topic.LogRiseOf(prior, totals[k])
	}
	return sum
}

// draw redraws the sub-topics given the counts, and replaces beta, which a backend may
// still hold. The posterior mean of β is added to mean, unless that is nil.
func (w *words) draw(key random.Key, counts *kernels.TopicCounts, mean *data.Dense) error {
	r := key.At(0).Rand()
	for k, n := range counts.Totals() {
		const least = 1e-6 // A topic without tokens has none, and its sub-topics follow their prior.
		w.exposures[k] = float32(max(gamma.Exposure(r, float64(w.concentrations[k]), n), least))
	}
	next, step := data.NewDense(w.beta.Rows, w.beta.Cols), w.buffer.Cols/w.per
	for first := 0; first < next.Cols; first += step {
		b := block{words: w, key: key.At(1).At(int64(first)), first: first, end: min(first+step, next.Cols)}
		if err := b.draw(counts, next, mean); err != nil {
			return err
		}
	}
	w.beta = next
	w.drawPrior(r)
	return nil
}

// drawPrior redraws each term's centre and precision.
func (w *words) drawPrior(r *rand.Rand) {
	column := make([]float64, w.weights.Rows)
	for i := range w.centres {
		for c := range column {
			column[c] = float64(w.drawn.Row(c)[i])
		}
		n, precision := float64(len(column)), float64(w.precisions[i])
		sure := centrePrecision + n*precision
		centre := precision*floats.Sum(column)/sure + r.NormFloat64()/math.Sqrt(sure)
		floats.AddConst(-centre, column)
		w.centres[i] = float32(centre)
		w.precisions[i] = float32(precisionPrior.draw(r, n/2, floats.Dot(column, column)/2))
	}
}
