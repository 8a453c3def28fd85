package vae

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/vectors"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/train"
	"github.com/gpufit/gpufit/models/vae/internal/network"
)

// ErrNoAutodiff is the error of Fit in a program that does not import package autodiff.
var ErrNoAutodiff = errors.New(`to fit this model, the program must import _ "github.com/gpufit/gpufit/models/vae/autodiff"`)

// Fit trains on text or on a matrix of counts. It leaves config as it is.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, config Config) (_ *Model, err error) {
	if network.NewLearner == nil {
		return nil, ErrNoAutodiff
	}
	config = models.Clone(config).(Config)
	if err := config.Resolve(); err != nil {
		return nil, err
	}
	p, err := newProblem(ctx, set, config.plan())
	if err != nil {
		return nil, err
	}
	run, err := backend.OpenNeural(p.counts, p.capacity)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	t, err := newTrainer(run, p)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.learner.Close()) }()
	job := train.Job{
		Model: p.name, Config: config, Options: config.Training(), Data: set,
		Objective: "ELBO per token", Items: int64(len(p.trained)), Unit: "rows", StepConverges: true,
	}
	if len(p.heldOut) > 0 {
		job.Objective = "held-out ELBO per token"
	}
	result, err := train.Run(ctx, job, t)
	if err != nil {
		return nil, err
	}
	// A finished fit is not thrown away for a late cancellation.
	return t.model(context.WithoutCancel(ctx), backend, set, result)
}

// problem is a training set made ready for a plan.
type problem struct {
	plan
	design  network.Design
	counts  *data.Sparse
	lengths []float64
	totals  []float64 // by word
	// trained and heldOut share the rows that are not empty.
	trained, heldOut []int32
	capacity         int
	pretrained       *vectors.Aligned
}

func newProblem(ctx context.Context, set *data.Set, plan plan) (*problem, error) {
	if err := nonneg.CheckTraining(plan.name, set); err != nil {
		return nil, err
	}
	x, err := nonneg.CountsOf(set)
	if err != nil {
		return nil, err
	}
	margins := nonneg.Margins(x)
	p := &problem{plan: plan, counts: x.Sparse, lengths: margins[kernels.ByRows], totals: margins[kernels.ByColumns]}
	if floats.Sum(p.lengths) == 0 {
		return nil, nonneg.ErrAllZero
	}
	p.design = network.Design{
		Family: network.Families[p.name], Words: set.Cols(), Topics: p.Topics, Hidden: p.Hidden, Dimension: p.dimension, PriorVariance: p.priorVariance,
	}
	if p.vectors != "" {
		if p.pretrained, err = vectors.Load(ctx, p.vectors, set.Schema.Columns); err != nil {
			return nil, err
		}
		p.design.Dimension = p.pretrained.Values.Cols
		p.Noticef("%s", p.pretrained.Coverage(p.totals))
	}
	p.split()
	p.schedule()
	if err := p.design.Validate(); err != nil {
		return nil, err
	}
	return p, p.checkMemory()
}

// checkMemory counts the results too, so that a fit does not fail once it has trained.
func (p *problem) checkMemory() error {
	const copies = 6        // the weights, their gradient, two moments, the best so far and the model's
	const rankingCopies = 4 // of words × topics: the affinities, the shares in float64 and the components
	d, rows := p.design, int64(len(p.lengths))
	values := copies*int64(d.Size()) + int64(d.Topics)*(rows+rankingCopies*int64(d.Words))
	return memory.Check(fmt.Sprintf("a network of %d words × %d hidden units, and %d rows × %d topics", d.Words, d.Hidden, rows, d.Topics), 4*values)
}

// split holds a twentieth of the rows out, where the run is to stop by itself
// and there are enough, and sizes the batches.
func (p *problem) split() {
	const leastHeldOut, mostHeldOut, leastSteps = 10, 2000, 25
	rows := nonEmpty(p.lengths)
	shuffle(rows, random.New(p.Seed, "held-out rows"))
	held := min(len(rows)/20, mostHeldOut)
	if p.Tolerance == 0 || held < leastHeldOut {
		held = 0
	}
	p.heldOut, p.trained = rows[:held], rows[held:]
	if p.capacity = p.Batch; p.Batch == 0 {
		p.capacity = min(max(len(rows)/leastSteps, 32), 200)
	}
	p.capacity = min(p.capacity, len(p.trained))
}

// batches returns the number of steps in a pass.
func (p *problem) batches() int { return (len(p.trained) + p.capacity - 1) / p.capacity }

// schedule sets the default warm-up and patience. A network learns by steps, so
// they last more passes where a pass has few.
func (p *problem) schedule() {
	const usualSteps = 24
	passes := func(usual int) int { return max(usual, (usual*usualSteps+p.batches()-1)/p.batches()) }
	p.Warmup, p.Patience = cmp.Or(p.Warmup, min(passes(20), (p.Iterations+3)/4)), cmp.Or(p.Patience, passes(15))
}

func nonEmpty(lengths []float64) (rows []int32) {
	for r, length := range lengths {
		if length > 0 {
			rows = append(rows, int32(r))
		}
	}
	return rows
}

func shuffle(rows []int32, key random.Key) {
	for i := range rows {
		j := key.At(int64(i)).Below(i + 1)
		rows[i], rows[j] = rows[j], rows[i]
	}
}

// start returns the first weights and, with pretrained vectors, the mask that holds those fixed.
func (p *problem) start() (weights, mask []float32) {
	weights = p.design.Start(random.New(p.Seed, "weights"), p.totals)
	if p.pretrained == nil {
		return weights, nil
	}
	mask = make([]float32, len(weights))
	for i := range mask {
		mask[i] = 1
	}
	// One scale for all the vectors makes the learning rate suit any file.
	squares := 0.0
	for _, v := range p.pretrained.Values.Values {
		squares += float64(v) * float64(v)
	}
	const length = 4
	scale := length / math.Sqrt(max(squares/float64(p.pretrained.Covered), math.SmallestNonzeroFloat64))
	words := p.design.Array(network.WordEmbeddings)
	for w, found := range p.pretrained.Found {
		if !found {
			continue
		}
		clear(words.Of(mask).Row(w))
		for i, v := range p.pretrained.Values.Row(w) {
			words.Of(weights).Row(w)[i] = float32(float64(v) * scale)
		}
	}
	return weights, mask
}

func (t *trainer) model(ctx context.Context, backend kernels.Backend, set *data.Set, result *train.Result) (*Model, error) {
	m := &Model{design: t.design, weights: make([]float32, t.design.Size())}
	kept := t.net.Weights
	if t.BestPass > 0 {
		kept = t.best
	}
	if err := download(kept, m.weights); err != nil {
		return nil, err
	}
	mixtures, err := m.encode(ctx, backend, t.counts, true)
	if err != nil {
		return nil, err
	}
	a := nonneg.Arranged{Weights: mixtures, Components: m.components(t.counts, mixtures)}
	for r, length := range t.lengths {
		for k := range mixtures.Cols {
			mixtures.Row(r)[k] *= float32(length)
		}
	}
	summary := a.Summarize(set, "tokens")
	summary.Component, summary.Words, summary.Tokens, summary.Factors = "topic", true, int64(floats.Sum(t.lengths)), nil
	summary.Facts = []models.Fact{{Name: "network", Text: fmt.Sprintf("two layers of %d units, trained on batches of up to %d rows", t.Hidden, t.capacity)}}
	if t.alpha > 0 {
		summary.Facts = append(summary.Facts, models.Fact{Name: "alpha", Text: fmt.Sprintf("%.3g per topic, fixed", t.alpha)})
	}
	if t.BestPass > 0 {
		summary.Facts = append(summary.Facts, models.Fact{Name: "kept", Text: fmt.Sprintf("iteration %d, whose %s was %.4f", t.BestPass, result.Curve.Name, t.Best)})
	}
	if t.pretrained != nil {
		summary.Facts = append(summary.Facts, models.Fact{Name: "embeddings", Text: t.pretrained.Coverage(t.totals)})
	}
	m.Fitted = models.NewFitted(result, a.Components, summary)
	return m, nil
}
