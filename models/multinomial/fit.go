package multinomial

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/mixture"
	"github.com/gpufit/gpufit/models/train"
)

// Fit trains on text, or on a matrix of counts, which need not be whole.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	ctx = cfg.Together(ctx)
	if err := errors.Join(ctx.Err(), set.Validate()); err != nil {
		return nil, err
	}
	t := &trainer{Config: cfg, ctx: ctx, backend: backend, counts: set.Counts(), weights: set.Weights, prior: prior{cfg.weightPrior(), cfg.Beta, kernels.HostThreads(backend)}}
	if words, _ := models.CountWords(set); words == 0 || mixture.TotalWeight(set) == 0 {
		return nil, errors.New("the input has no words to fit")
	}
	if err := mixture.CheckRoom(cfg.Clusters, set.Cols(), int64(set.Cols())); err != nil {
		return nil, err
	}
	drawn := 0
	if cfg.Method == Gibbs {
		drawn = cfg.Clusters * set.Cols()
	}
	if t.run, err = open(backend, t.counts, set.Weights, cfg.Clusters); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.run.Close()) }()
	if err := t.ResolveFor(set, cfg.Clusters, drawn); err != nil {
		return nil, err
	}
	result, err := train.Run(ctx, t.Job(name, t.Config, set, "log-likelihood per token", cfg.Method == Gibbs), t)
	if err != nil {
		return nil, err
	}
	return t.model(set, result)
}

func open(backend kernels.Backend, counts *data.Sparse, weights []float32, clusters int) (kernels.MixtureRun[*kernels.Multinomials], error) {
	return backend.OpenMultinomials(kernels.MultinomialSpec{MixtureSpec: kernels.MixtureSpec{Components: clusters, Weights: weights}, Counts: counts})
}

type trainer struct {
	Config
	ctx     context.Context
	backend kernels.Backend
	counts  *data.Sparse
	weights []float32
	prior   prior
	run     kernels.MixtureRun[*kernels.Multinomials]

	state
	kept state
}

// state is all that one restart carries from an iteration to the next.
type state struct {
	// stats are from the latest pass, and the estimate is the posterior mean
	// given best. For a sampler that is its most probable assignment.
	stats, best *kernels.MixtureStats
	chain       mixture.Chain
	// objective is the latest, and joint the log probability of best.
	objective, joint float64
}

func (t *trainer) Start(restart int) (err error) {
	t.state = state{joint: -math.MaxFloat64}
	t.stats, err = t.start(random.New(t.Seed, "mixture start").At(int64(restart)))
	t.best = t.stats
	return err
}

func (t *trainer) Step(at train.Position) (_ train.Outcome, err error) {
	if t.Method == Gibbs {
		err = t.sweep(at)
	} else {
		t.best = t.stats
		t.stats, err = t.run.Pass(t.prior.expected(t.best, 1), kernels.MixturePass{})
	}
	if err != nil {
		return train.Outcome{}, err
	}
	before := t.objective
	t.objective = t.stats.LogLikelihood / floats.Sum(t.stats.Sums)
	return train.Outcome{Objective: t.objective, Measured: true, Converged: math.Abs(t.objective-before) <= t.Tolerance}, nil
}

// sweep draws all the parameters and then all the documents' clusters.
func (t *trainer) sweep(at train.Position) (err error) {
	key := random.New(t.Seed, "mixture sweep").At(int64(at.Restart)).At(int64(at.Iteration))
	drawn := t.prior.draw(t.stats, key.At(0))
	t.stats, err = t.run.Pass(drawn, kernels.MixturePass{Assignment: kernels.AssignDrawn, Key: key.At(1)})
	if err != nil || !mixture.Sampling(at) {
		return err
	}
	t.chain.Record(at, t.Draws, t.stats.Sizes, drawn.Bias, drawn.LogProbabilities)
	if joint := t.prior.logMarginal(t.stats) + t.prior.weights.LogMarginal(t.stats.Sizes); joint > t.joint {
		t.joint, t.best = joint, t.stats
	}
	return nil
}

func (t *trainer) Keep() error {
	t.kept = t.state
	return nil
}

func (t *trainer) Save(f *modelfile.File) error {
	t.encode(f, "current_")
	if t.kept.stats != nil {
		t.kept.encode(f, "kept_")
	}
	return nil
}

func (t *trainer) Restore(f *modelfile.File) error {
	err := t.decode(f, "current_", t.Clusters, t.counts.Cols)
	if err == nil && f.Has("kept_scores") {
		err = t.kept.decode(f, "kept_", t.Clusters, t.counts.Cols)
	}
	return err
}

func (s *state) encode(f *modelfile.File, prefix string) {
	modelfile.Put(f, prefix+"scores", []float64{s.objective, s.joint})
	modelfile.Put(f, prefix+"sizes", s.stats.Sizes)
	modelfile.Put(f, prefix+"counts", s.stats.Sums)
	modelfile.Put(f, prefix+"best_sizes", s.best.Sizes)
	modelfile.Put(f, prefix+"best_counts", s.best.Sums)
	s.chain.EncodeChain(f, prefix)
}

func (s *state) decode(f *modelfile.File, prefix string, clusters, words int) error {
	err := s.chain.DecodeChain(f, prefix, func(k int) int { return k * words })
	get := func(name string, length int) (values []float64) {
		if err == nil {
			values, err = modelfile.Get[float64](f, prefix+name, length)
		}
		return values
	}
	s.stats = &kernels.MixtureStats{Sizes: get("sizes", clusters), Sums: get("counts", clusters*words)}
	s.best = &kernels.MixtureStats{Sizes: get("best_sizes", clusters), Sums: get("best_counts", clusters*words)}
	scores := get("scores", 2)
	if err != nil {
		return err
	}
	s.objective, s.joint = scores[0], scores[1]
	return s.chain.CheckClusters(clusters)
}

// model ends with a pass under the fitted parameters, so that the summary's
// labels are those of a prediction.
func (t *trainer) model(set *data.Set, result *train.Result) (*Model, error) {
	m := &Model{Weights: t.prior.weights.Mean(t.kept.best.Sizes), Chain: t.kept.chain, WeightPrior: t.prior.weights, Beta: t.Beta}
	components := t.prior.probabilities(t.kept.best)
	m.kernel = multinomials(m.Weights, components)
	a, err := mixture.Assign(t.run, m.kernel, set.Rows(), t.Clusters)
	if err != nil {
		return nil, err
	}
	// A typical document is likely word for word. Without the handicap, the
	// one-word documents would lead every list.
	const handicap = 10
	unlikely := handicap * math.Log(float64(set.Cols()))
	for r, length := range lengths(t.counts) {
		if a.Distances[r] = float32((float64(a.Distances[r]) + unlikely) / (length + handicap)); length == 0 {
			a.Labels[r] = -1
		}
	}
	a.Words = true
	summary := models.SummarizeClusters(set, a)
	a.Release()
	summary.Shares = m.Weights
	summary.Facts = []models.Fact{
		{Name: "method", Text: string(t.Method)},
		{Name: "alpha", Text: fmt.Sprintf("%.3g per cluster, fixed", t.Alpha)}, {Name: "beta", Text: fmt.Sprintf("%.3g, fixed", t.Beta)},
	}
	t.NoticeEmpty(summary.Clusters.Sizes)
	m.Fitted = models.NewFitted(result, components, summary)
	return m, nil
}

// lengths returns each row's number of tokens.
func lengths(counts *data.Sparse) []float64 {
	out := make([]float64, counts.Rows())
	for r := range out {
		_, values := counts.Row(r)
		for _, v := range values {
			out[r] += float64(v)
		}
	}
	return out
}
