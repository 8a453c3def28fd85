package variational

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// batch is the trainer of the methods whose every step visits the whole corpus.
type batch struct {
	*fit
	docs    *data.Sparse
	lengths kernels.Histogram
	warmUp  topic.WarmUp
}

func newBatch(f *fit, passes int) *batch {
	b := &batch{fit: f, docs: (&data.Set{Corpus: f.corpus}).Counts(), lengths: topic.Lengths(f.corpus)}
	if f.Method == Collapsed && !f.NoWarmUp {
		b.warmUp = newWarmUp(f.corpus, f.Topics, min(passes/2, 50))
	}
	return b
}

func (b *batch) Start(restart int) error {
	if err := b.fit.Start(restart); err != nil {
		return err
	}
	return b.run.Load(b.docs)
}

func (b *batch) Step(at train.Position) (train.Outcome, error) {
	early := at.Iteration <= b.warmUp.Sweeps
	e := evidence{lengths: b.lengths, words: b.corpus.Vocabulary, collapsed: b.Method == Collapsed, priors: b.warmUp.At(at.Iteration, b.priors)}
	learning := !b.FixedPriors && !early && at.Iteration > settleSteps
	var err error
	if e.collapsed {
		e.VariationalSums, err = b.run.Collapsed(e.priors, learning)
	} else {
		step := meanField(e.priors)
		step.Measure = learning
		e.VariationalSums, err = b.run.MeanField(step)
	}
	if err != nil {
		return train.Outcome{}, err
	}
	if learning {
		b.priors = e.learn(1)
	}
	return train.Outcome{Objective: e.logLikelihood() / float64(len(b.corpus.Words)), Measured: true, Early: early || at.Iteration <= settleSteps}, nil
}

const sharesMember = "shares"

func (b *batch) Save(file *modelfile.File) error {
	if b.Method == Collapsed {
		shares, err := b.run.Shares()
		if err != nil {
			return err
		}
		modelfile.Put(file, sharesMember, shares)
	}
	return b.fit.Save(file)
}

func (b *batch) Restore(file *modelfile.File) error {
	if err := b.fit.Restore(file); err != nil {
		return err
	}
	if err := b.run.Load(b.docs); err != nil || b.Method != Collapsed {
		return err
	}
	shares, err := modelfile.Get[uint16](file, sharesMember, len(b.docs.Index)*b.Topics)
	if err != nil {
		return err
	}
	return b.run.SetShares(shares)
}
