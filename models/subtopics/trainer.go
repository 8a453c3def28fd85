package subtopics

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

const (
	layersEvery = 5   // sweeps between draws of the layers
	earlyWords  = 300 // sweeps in which the sub-topics are drawn at every measurement
	wordsEvery  = 20  // sweeps between their later draws
	meanWindow  = 100 // the most sweeps that the fitted means span
	firstDraws  = 20  // the most draws of the layers that come before any sweep under them
)

// trainer is the Chain with the layers above it and the sub-topics below.
type trainer struct {
	*topic.Chain
	progress
	cfg       *Config
	embedding embedding
	upper     *upper
	words     *words
	opened    kernels.Closers
	// sum and betaSum add up the last Draws.
	sum     parameters
	betaSum *data.Dense
}

// progress is the part of a checkpoint that is JSON.
type progress struct {
	// Begun is set from the first draw of the layers and the sub-topics.
	Begun bool
	Draws int
	// Embeddings is their hash, which the input's does not cover.
	Embeddings string
}

// Step is one sweep, and the draws that are due.
func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	if !t.Settled(at) && at.Iteration < at.Last {
		return t.Chain.Step(at)
	}
	sweep := t.Sweep(at)
	if t.Begun {
		sweep.DocPrior = t.upper.factor
	}
	if err := t.Draw(at, sweep); err != nil || !topic.Measured(at) && (!t.Begun || at.Iteration%layersEvery != 0) {
		return train.Outcome{}, err
	}
	return t.update(at)
}

// update redraws the layers and, after a measured sweep, perhaps the sub-topics.
func (t *trainer) update(at train.Position) (train.Outcome, error) {
	key := random.New(t.cfg.Seed, name).At(int64(at.Iteration))
	if err := t.upper.fetch(t.Run); err != nil {
		return train.Outcome{}, err
	}
	if !t.Begun {
		t.Begun = true
		t.words.start(key.At(0), t.Beta)
		for i := range min(firstDraws, at.Last) {
			t.upper.draw(key.At(1).At(int64(i)), false)
		}
	}
	likelihood := t.upper.draw(key.At(2), true)
	if err := t.upper.sendPriors(); err != nil || !topic.Measured(at) {
		return train.Outcome{}, err
	}
	counts, err := t.Run.Counts()
	if err != nil {
		return train.Outcome{}, err
	}
	defer counts.Release()
	likelihood += t.words.likelihood(counts, t.Fitted.Priors)
	if at.Iteration <= earlyWords || at.Iteration%wordsEvery == 0 || at.Iteration == at.Last {
		err = t.drawWords(key.At(3), counts, at.Last-at.Iteration <= min(at.Last/4, meanWindow))
	}
	return t.Outcome(at, likelihood), err
}

// drawWords redraws the sub-topics. A late draw joins the fitted means, with that of the layers.
func (t *trainer) drawWords(key random.Key, counts *kernels.TopicCounts, late bool) error {
	var mean *data.Dense
	if late {
		mean = t.betaSum
	}
	if err := t.words.draw(key, counts, mean); err != nil {
		return err
	}
	if t.setBeta(t.words.beta); late {
		t.Draws++
		sums := t.sum.arrays()
		for i, values := range t.current().arrays() {
			addScaled(sums[i], 1, values)
		}
	}
	return nil
}

func (t *trainer) current() parameters { return parameters{t.upper.network, t.words.regression} }

func (t *trainer) setBeta(beta *data.Dense) {
	t.Fitted.Priors.Word, t.Fitted.Priors.Shape = 1, &kernels.WordShape{Cells: beta}
}

// state lists the arrays that a checkpoint has beside the Chain's.
func (t *trainer) state() [][]float32 {
	all := slices.Concat(t.current().arrays(), t.sum.arrays(), [][]float32{t.words.centres, t.words.precisions, t.words.concentrations, t.betaSum.Values})
	for _, theta := range t.upper.theta {
		all = append(all, theta.Values)
	}
	return all
}

func stateMember(i int) string { return fmt.Sprint("state_", i) }

// Save adds the layers and the sub-topics to the Chain's state.
func (t *trainer) Save(f *modelfile.File) error {
	t.Embeddings = t.embedding.hash
	f.PutJSON(name, t.progress)
	for i, values := range t.state() {
		modelfile.Put(f, stateMember(i), values)
	}
	return t.Chain.Save(f)
}

// Restore is the inverse of Save.
func (t *trainer) Restore(f *modelfile.File) error {
	if err := errors.Join(f.GetJSON(name, &t.progress), t.Chain.Restore(f)); err != nil {
		return err
	}
	if t.Embeddings != t.embedding.hash {
		return errors.New("the word embeddings have changed since the checkpoint")
	}
	for i, into := range t.state() {
		values, err := modelfile.Get[float32](f, stateMember(i), len(into))
		if err != nil {
			return err
		}
		copy(into, values)
	}
	if !t.Begun {
		return nil
	}
	shape := t.Fitted.Priors.Shape
	if shape == nil || shape.Cells == nil {
		return errors.New("the checkpoint lacks the words' priors")
	}
	t.words.beta = shape.Cells
	return t.upper.sendPriors()
}
