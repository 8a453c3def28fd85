package vae

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/train"
	"github.com/gpufit/gpufit/models/vae/internal/network"
)

// trainer makes one pass over the rows at each iteration. Only the order goes to
// the backend for that, and only the rows' losses come back.
type trainer struct {
	*problem
	stopping
	net       *network.Network
	learner   network.Learner
	optimiser kernels.Adam
	best      kernels.Tensor
	order     []int32 // the trained rows, then the held-out ones
	// losses has a loss for each place in the order, and so has hostLosses.
	losses     kernels.Tensor
	hostLosses []float32
}

// stopping is the state of early stopping.
type stopping struct {
	// Best is the highest objective since the warm-up, and BestPass its iteration or 0.
	Best     float64 `json:"best"`
	BestPass int     `json:"best_iteration"`
	// Mark is the objective when it last rose by more than the tolerance, at iteration MarkPass.
	Mark     float64 `json:"mark"`
	MarkPass int     `json:"mark_iteration"`
}

func newTrainer(run kernels.NeuralRun, p *problem) (_ *trainer, err error) {
	weights, mask := p.start()
	rows := len(p.trained) + len(p.heldOut)
	t := &trainer{problem: p, order: make([]int32, rows), hostLosses: make([]float32, rows)}
	if t.net, err = network.New(run, p.capacity, p.design, weights); err != nil {
		return nil, err
	}
	t.optimiser = kernels.Adam{Weights: t.net.Weights, Rate: p.Rate}
	for _, tensor := range []*kernels.Tensor{&t.optimiser.Gradient, &t.optimiser.First, &t.optimiser.Second, &t.best} {
		if *tensor, err = run.NewTensor(t.net.Weights.Shape(), nil); err != nil {
			return nil, err
		}
	}
	if mask != nil {
		if t.optimiser.Mask, err = run.NewTensor(t.net.Weights.Shape(), mask); err != nil {
			return nil, err
		}
	}
	if t.losses, err = run.NewTensor(kernels.Shape{Rows: rows, Cols: 1}, nil); err != nil {
		return nil, err
	}
	t.learner, err = network.NewLearner(t.net, t.optimiser)
	return t, err
}

// Start does nothing: there is one restart, and the network is made at its start.
func (t *trainer) Start(int) error { return nil }

// Keep does nothing: the best weights are kept as they are found.
func (t *trainer) Keep() error { return nil }

var errDiverged = errors.New("the loss or a weight is no longer a finite number; try a lower --rate")

func (t *trainer) Step(at train.Position) (out train.Outcome, err error) {
	n := copy(t.order, t.trained)
	copy(t.order[n:], t.heldOut)
	shuffle(t.order[:n], random.New(t.Seed, "order").At(int64(at.Iteration)))
	if err := t.net.Run.SetOrder(t.order); err != nil {
		return out, err
	}
	if err := t.learn(at.Iteration); err != nil {
		return out, err
	}
	// The held-out rows get the same draws every time, so that their ELBO moves with the weights alone.
	for start := n; start < len(t.order); start += t.capacity {
		batch := kernels.Batch{Start: start, Rows: min(t.capacity, len(t.order)-start), DivergenceWeight: 1}
		if err := t.pass(batch, 1, random.New(t.Seed, "held-out noise").At(int64(start)), t.net.Forward); err != nil {
			return out, err
		}
	}
	if err := download(t.losses, t.hostLosses); err != nil {
		return out, err
	}
	if len(t.heldOut) == 0 {
		n = 0
	}
	loss, tokens := 0.0, 0.0
	for i, r := range t.order[n:] {
		loss, tokens = loss+float64(t.hostLosses[n+i]), tokens+t.lengths[r]
	}
	return t.judge(at.Iteration, -loss/tokens)
}

// learn goes through the trained rows in batches of nearly one size, so that
// none is left too small for batch normalisation.
func (t *trainer) learn(iteration int) error {
	const momentum = 0.05
	rows, batches, noise := len(t.trained), t.batches(), random.New(t.Seed, "noise")
	for i := range batches {
		step := (iteration-1)*batches + i + 1
		batch := kernels.Batch{
			Start: i * rows / batches, Rows: (i+1)*rows/batches - i*rows/batches, Training: true,
			Momentum: max(momentum, 1/float32(step)), DivergenceWeight: min(1, float32(step)/float32(t.Warmup)/float32(batches)),
		}
		if err := t.pass(batch, t.Settings.Keep, noise.At(int64(step)), func() error { return t.learner.Learn(step) }); err != nil {
			return err
		}
	}
	return nil
}

// pass runs the network on a batch, and files its losses.
func (t *trainer) pass(batch kernels.Batch, keep float32, key random.Key, run func() error) error {
	if err := cmp.Or(t.net.Run.Select(batch), t.net.Draw(keep, key)); err != nil {
		return err
	}
	if err := run(); err != nil {
		return err
	}
	shape := kernels.Shape{Rows: batch.Rows, Cols: 1}
	return t.losses.View(batch.Start, shape).CopyFrom(t.net.Loss.View(0, shape))
}

// judge keeps the best weights so far, and says whether to stop.
func (t *trainer) judge(iteration int, objective float64) (out train.Outcome, err error) {
	out = train.Outcome{Objective: objective, Measured: true}
	if t.Tolerance == 0 || iteration <= t.Warmup {
		return out, nil
	}
	if t.MarkPass == 0 || objective-t.Mark > t.Tolerance*math.Abs(t.Mark) {
		t.Mark, t.MarkPass = objective, iteration
	}
	if t.BestPass == 0 || objective > t.Best {
		t.Best, t.BestPass, err = objective, iteration, t.best.CopyFrom(t.net.Weights)
	}
	out.Converged = iteration-t.MarkPass >= t.Patience
	return out, err
}

// download refuses values that are not finite.
func download(from kernels.Tensor, to []float32) error {
	err := from.Download(to)
	if err == nil && (&data.Dense{Rows: 1, Cols: len(to), Values: to}).Validate() != nil {
		return errDiverged
	}
	return err
}

const stoppingMember, vectorsMember = "stopping", "vectors"

// vectorsHash identifies the pretrained vectors, which the settings know only by their file's name.
func (p *problem) vectorsHash() string {
	if p.pretrained == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(raw.Bytes(p.pretrained.Values.Values)))
}

// eachState visits the vectors that a checkpoint holds.
func (t *trainer) eachState(visit func(member string, state kernels.Tensor) error) error {
	return cmp.Or(visit("weights", t.net.Weights), visit("adam_first", t.optimiser.First), visit("adam_second", t.optimiser.Second), visit("best_weights", t.best))
}

func (t *trainer) Save(f *modelfile.File) error {
	f.PutJSON(stoppingMember, t.stopping)
	f.PutJSON(vectorsMember, t.vectorsHash())
	values := make([]float32, t.design.Size())
	return t.eachState(func(member string, state kernels.Tensor) error {
		err := download(state, values)
		modelfile.Put(f, member, values)
		return err
	})
}

func (t *trainer) Restore(f *modelfile.File) error {
	var hash string
	if err := f.GetJSON(vectorsMember, &hash); err != nil {
		return err
	} else if hash != t.vectorsHash() {
		return fmt.Errorf("it was made with other word vectors than %s now holds", t.vectors)
	}
	return cmp.Or(f.GetJSON(stoppingMember, &t.stopping), t.eachState(func(member string, state kernels.Tensor) error {
		values, err := modelfile.Get[float32](f, member, t.design.Size())
		if err != nil {
			return err
		}
		return state.Upload(values)
	}))
}
