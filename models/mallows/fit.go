package mallows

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
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/mixture"
	"github.com/gpufit/gpufit/models/train"
)

// Fit trains on rankings, as data.NewRankings makes and read.WantRankings reads them.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	ctx = cfg.Together(ctx)
	if err := cmp.Or(ctx.Err(), set.ValidateRankings()); err != nil {
		return nil, err
	}
	t := &trainer{Config: cfg, ctx: ctx, backend: backend, threads: kernels.HostThreads(backend), set: set}
	if err := t.open(); err != nil {
		return nil, err
	}
	if t.run != nil {
		defer func() { err = errors.Join(err, t.run.Close()) }()
	}
	settings := mixture.Settings{Options: t.Options, Restarts: t.Restarts}
	result, err := train.Run(ctx, settings.Job(name, t.Config, set, "log-likelihood per ranking", t.Method == Gibbs), t)
	if err != nil {
		return nil, err
	}
	return t.model(result)
}

type trainer struct {
	Config
	*layout
	ctx     context.Context
	backend kernels.Backend
	threads int
	set     *data.Set
	prior   prior
	// A mixture has its features in matrix and run, and a lone cluster its statistics in all.
	matrix *data.Sparse
	run    kernels.MixtureRun[*kernels.Multinomials]
	terms  []float32
	all    *kernels.MixtureStats

	state
	kept state
}

// cluster is one component's parameters.
type cluster struct {
	// place is each item's in the centre, from 0, and theta each position's dispersion.
	place []int32
	theta []float64
}

func (c cluster) clone() cluster { return cluster{slices.Clone(c.place), slices.Clone(c.theta)} }

// state is all that one restart carries from an iteration to the next.
type state struct {
	clusters []cluster
	// stats are from the latest pass, and objective is its log-likelihood per ranking.
	stats     *kernels.MixtureStats
	objective float64
	// A sampler sums the statistics of the sweeps whose draws it saves.
	summed *kernels.MixtureStats
	draws  []draws
}

// open checks that the rankings can be fitted, and readies their features.
func (t *trainer) open() (err error) {
	informed := false
	for r := range t.set.Rows() {
		if w := rowWeight(t.set, r); !(w >= 0 && w <= math.MaxFloat32) {
			return fmt.Errorf("row %s has the weight %v: weights must be finite and not negative", t.set.ID(r), w)
		}
		informed = informed || informs(t.set, r)
	}
	if !informed || t.set.Cols() < 2 {
		return errors.New("there is nothing to fit: that takes two items or more, and a row that ranks one")
	}
	if err := t.resolveFor(t.set); err != nil {
		return err
	}
	if t.layout, err = newLayout(t.set.Corpus, t.Clusters); err != nil {
		return err
	}
	if err := memory.Check(fmt.Sprintf("%d draws (--draws) of %d orders of %d items", t.Draws, t.Clusters, t.items),
		int64(t.Draws)*int64(t.Clusters)*int64(4*t.items+8*t.positions)); err != nil {
		return err
	}
	t.prior = prior{items: t.items, shared: cmp.Or(t.Dispersions, t.positions) - 1, weight: t.PriorWeight, mode: t.PriorDispersion}
	if t.Clusters == 1 {
		t.all, err = t.countAll()
		return err
	}
	if t.matrix, err = t.encode(t.set.Corpus, t.Clusters, t.threads, nil); err != nil {
		return err
	}
	t.matrix.Values, t.terms = slices.Repeat([]float32{1}, len(t.matrix.Index)), make([]float32, t.Clusters*len(t.features))
	t.run, err = t.backend.OpenMultinomials(kernels.MultinomialSpec{MixtureSpec: kernels.MixtureSpec{Components: t.Clusters, Weights: t.set.Weights}, Counts: t.matrix})
	return err
}

func (t *trainer) countsOf(stats *kernels.MixtureStats, k int) []float64 {
	return stats.Sums[k*len(t.features):][:len(t.features)]
}

// eachCluster calls do, in parallel, with each cluster's counts.
func (t *trainer) eachCluster(stats *kernels.MixtureStats, do func(k int, counts []float64)) {
	parallel.For(t.threads, t.Clusters, func(_, k int) { do(k, t.countsOf(stats, k)) })
}

func (t *trainer) Start(restart int) (err error) {
	t.state = state{stats: t.all, clusters: make([]cluster, t.Clusters), draws: make([]draws, t.Clusters)}
	key := random.New(t.Seed, "mallows start").At(int64(restart))
	if t.all == nil {
		if t.stats, err = t.partition(key); err != nil {
			return err
		}
	}
	t.eachCluster(t.stats, func(k int, counts []float64) {
		c := cluster{make([]int32, t.items), slices.Repeat([]float64{1}, t.positions)}
		for item, at := range key.At(2).At(int64(k)).Rand().Perm(t.items) {
			c.place[item] = int32(at)
		}
		t.clusters[k] = t.maximise(c, counts)
	})
	return nil
}

// maximise finds the best centre for a cluster's dispersions, and then the best dispersions for that.
func (t *trainer) maximise(c cluster, counts []float64) cluster {
	c.place, _ = t.contest(counts, c.theta).search(c.place, quickWork)
	t.prior.modes(c.theta, t.evidence(counts, c.place))
	return c
}

// redraw moves a cluster's centre and then its dispersions, keeping to their posterior.
func (t *trainer) redraw(r *rand.Rand, c cluster, counts []float64) evidence {
	t.contest(counts, c.theta).shuffle(r, c.place)
	e := t.evidence(counts, c.place)
	t.prior.draw(r, c.theta, e)
	return e
}

func (t *trainer) Step(at train.Position) (_ train.Outcome, err error) {
	if t.Method == Gibbs {
		err = t.sweep(at)
	} else {
		t.eachCluster(t.stats, func(k int, counts []float64) { t.clusters[k] = t.maximise(t.clusters[k], counts) })
		err = t.pass(mixture.Logs(t.weightPrior().Mean(t.stats.Sizes)), kernels.MixturePass{})
	}
	if err != nil {
		return train.Outcome{}, err
	}
	before := t.objective
	t.objective = t.stats.LogLikelihood / mixture.TotalWeight(t.set)
	return train.Outcome{Objective: t.objective, Measured: true, Converged: math.Abs(t.objective-before) <= t.Tolerance*max(math.Abs(before), 1)}, nil
}

// pass shares the rankings among the clusters.
func (t *trainer) pass(logWeights []float64, pass kernels.MixturePass) (err error) {
	if t.all != nil {
		c := t.clusters[0]
		t.stats = &kernels.MixtureStats{Sizes: t.all.Sizes, Sums: t.all.Sums, LogLikelihood: t.evidence(t.all.Sums, c.place).logLikelihood(c.theta, t.items)}
		return nil
	}
	parallel.For(t.threads, t.Clusters, func(_, k int) { t.logTerms(t.terms[k*len(t.features):], t.clusters[k]) })
	t.stats, err = t.run.Pass(&kernels.Multinomials{Bias: logWeights, LogProbabilities: t.terms}, pass)
	return err
}

// sweep draws all the parameters and then all the rankings' clusters.
func (t *trainer) sweep(at train.Position) error {
	key := random.New(t.Seed, "mallows sweep").At(int64(at.Restart)).At(int64(at.Iteration))
	t.eachCluster(t.stats, func(k int, counts []float64) { t.redraw(key.At(int64(k)).Rand(), t.clusters[k], counts) })
	logWeights := t.weightPrior().DrawLog(key.At(-1).Rand(), t.stats.Sizes)
	if err := t.pass(logWeights, kernels.MixturePass{Assignment: kernels.AssignDrawn, Key: key.At(-2)}); err != nil {
		return err
	}
	if stride := (at.Last - at.Last/2 + t.Draws - 1) / t.Draws; !mixture.Sampling(at) || (at.Last-at.Iteration)%stride != 0 {
		return nil
	}
	if t.summed == nil {
		t.summed = t.newStats()
	}
	t.summed.Add(t.stats)
	for k, c := range t.clusters {
		t.draws[k].places, t.draws[k].thetas = append(t.draws[k].places, c.place...), append(t.draws[k].thetas, c.theta...)
	}
	return nil
}

func (t *trainer) Keep() error {
	t.kept = t.state
	return nil
}

func (t *trainer) Save(f *modelfile.File) error {
	t.save(f, "current_")
	if t.kept.stats != nil {
		t.kept.save(f, "kept_")
	}
	return nil
}

func (t *trainer) Restore(f *modelfile.File) (err error) {
	if t.state, err = t.restore(f, "current_"); err == nil && f.Has("kept_objective") {
		t.kept, err = t.restore(f, "kept_")
	}
	return err
}

// save stores each cluster as its draws, followed by its present values.
func (s *state) save(f *modelfile.File, prefix string) {
	var all draws
	for k, c := range s.clusters {
		all.places = append(append(all.places, s.draws[k].places...), c.place...)
		all.thetas = append(append(all.thetas, s.draws[k].thetas...), c.theta...)
	}
	items, positions := len(s.clusters[0].place), len(s.clusters[0].theta)
	saved := len(s.draws[0].places)/items + 1
	modelfile.Put(f, prefix+"places", all.places, len(s.clusters), saved, items)
	modelfile.Put(f, prefix+"dispersions", all.thetas, len(s.clusters), saved, positions)
	modelfile.Put(f, prefix+"objective", []float64{s.objective})
	modelfile.Put(f, prefix+"sizes", s.stats.Sizes)
	modelfile.Put(f, prefix+"counts", s.stats.Sums)
	if s.summed != nil {
		modelfile.Put(f, prefix+"summed_sizes", s.summed.Sizes)
		modelfile.Put(f, prefix+"summed_counts", s.summed.Sums)
	}
}

func (t *trainer) restore(f *modelfile.File, prefix string) (s state, _ error) {
	places, err := modelfile.Get[int32](f, prefix+"places", t.Clusters, -1, t.items)
	get := func(name string, shape ...int) (values []float64) {
		if err == nil {
			values, err = modelfile.Get[float64](f, prefix+name, shape...)
		}
		return values
	}
	stats := func(name string) *kernels.MixtureStats {
		return &kernels.MixtureStats{Sizes: get(name+"sizes", t.Clusters), Sums: get(name+"counts", t.Clusters*len(t.features))}
	}
	saved := len(places) / (t.Clusters * t.items)
	thetas, objective := get("dispersions", t.Clusters, saved, t.positions), get("objective", 1)
	if s.stats = stats(""); saved > 1 {
		s.summed = stats("summed_")
	}
	if err != nil || saved == 0 {
		return s, cmp.Or(err, errNotOrders)
	}
	// Larger counts than the rankings can give would make the sampler's steps endlessly small.
	most := 2 * mixture.TotalWeight(t.set)
	for stats, sweeps := range map[*kernels.MixtureStats]int{s.stats: 1, s.summed: saved - 1} {
		if stats != nil && slices.ContainsFunc(slices.Concat(stats.Sizes, stats.Sums), func(n float64) bool { return n < 0 || n > most*float64(sweeps) }) {
			return s, errors.New("its counts are not those of these rankings")
		}
	}
	s.objective = objective[0]
	for k := range t.Clusters {
		own := draws{places[k*saved*t.items:][:saved*t.items], thetas[k*saved*t.positions:][:saved*t.positions]}
		c := cluster{own.places[(saved-1)*t.items:], own.thetas[(saved-1)*t.positions:]}.clone()
		if err := c.validate(); err != nil {
			return s, err
		}
		s.clusters = append(s.clusters, c)
		s.draws = append(s.draws, draws{slices.Clip(own.places[:(saved-1)*t.items]), slices.Clip(own.thetas[:(saved-1)*t.positions])})
	}
	return s, nil
}
