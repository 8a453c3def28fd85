package dtm

import (
	"errors"
	"math/bits"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

const (
	wordsEvery = 20 // sweeps between updates of the words' priors; a multiple of topic.Measured's
	// A chain starts with a memory of startMemory average periods, and with
	// startCentre average periods in its base.
	startMemory, startCentre = 4, 0.5
)

// trainer is LDA's Chain, whose words become (period, word) rows after the warm-up.
type trainer struct {
	*topic.Chain
	progress
	cfg      *Config
	backend  kernels.Backend
	plain    *data.Corpus
	calendar calendar
	layout   *layout
	shares   shares
	cells    *data.Dense
	// factor holds the documents' topic counts during an update, and otherwise their priors.
	factor kernels.Factor
}

// progress is the part of a checkpoint that is JSON, with the sharePrior.
type progress struct {
	// Times is their hash, which the input's does not cover.
	Times string
	// Updates counts those of the words' priors. It is 0 during the warm-up.
	Updates int
	Words   drift
	// PooledBeta is the word prior of the topics without their periods.
	PooledBeta float32
}

func (t *trainer) close() error {
	err := errors.Join(t.Close(), t.factor.Close())
	if t.Corpus != t.plain {
		memory.Release(t.Corpus.Words)
	}
	return err
}

// Step is one sweep, and the updates that are due.
func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	if at.Iteration <= t.WarmUp.Sweeps {
		return t.Chain.Step(at)
	}
	if t.Updates == 0 {
		if err := t.begin(); err != nil {
			return train.Outcome{}, err
		}
	}
	sweep := t.Sweep(at)
	sweep.DocPrior = t.factor
	if err := t.Draw(at, sweep); err != nil || !topic.Measured(at) {
		return train.Outcome{}, err
	}
	docs, err := t.updateShares()
	if err != nil || at.Iteration%wordsEvery != 0 && at.Iteration != at.Last {
		return train.Outcome{}, err
	}
	histories, err := t.learnWords()
	if err != nil {
		return train.Outcome{}, err
	}
	if at.Iteration != at.Last {
		t.setWordPriors(histories)
	}
	return t.Outcome(at, docs+t.Words.logLikelihood(histories)+undatedLogLikelihood(histories, float64(t.PooledBeta))), nil
}

// begin ends the warm-up: it gives the tokens their periods, and the chains their first priors.
func (t *trainer) begin() error {
	priors := t.Fitted.Priors
	if !t.FixedPriors && t.WarmUp.Sweeps > 0 {
		evidence, err := t.Evidence()
		if err != nil {
			return err
		}
		priors = evidence.Learn(priors)
	}
	z, err := t.Run.Assignments()
	if err != nil {
		return err
	}
	if err := t.reopen(z); err != nil {
		return err
	}
	periods := float64(t.calendar.Count)
	t.PooledBeta = priors.Word
	t.Words = drift{
		Memory: max(startMemory*float64(len(z))/periods/float64(t.Topics), 1),
		Floor:  max(float64(t.Beta), least.Floor), Centre: startCentre / periods,
	}
	if t.cfg.Memory != 0 {
		t.Words.Memory = t.cfg.Memory
	}
	t.shares.sharePrior = sharePrior{drift{startMemory * float64(t.plain.Docs()) / periods, 1, startCentre / periods}, priors.DocSum()}
	for d := range t.plain.Docs() {
		copy(t.shares.priors.Row(d), priors.Doc)
	}
	if _, err := t.updateShares(); err != nil {
		return err
	}
	histories, err := t.learnWords()
	if err == nil {
		t.setWordPriors(histories)
	}
	return err
}

// reopen replaces the run with one on the layout's rows, with the topics z unless that is nil.
func (t *trainer) reopen(z []uint16) error {
	corpus, err := t.layout.translate(t.plain, t.shares.groupOf)
	if err != nil {
		return err
	}
	t.Corpus, t.cells = corpus, data.NewDense(corpus.Vocabulary, t.Topics)
	run, err := t.backend.OpenTokens(kernels.TokenSpec{Corpus: corpus, Topics: t.Topics, Seed: t.cfg.Seed, Shaped: true})
	if err != nil {
		return err
	}
	if z != nil {
		err = run.Assign(z)
	}
	err = errors.Join(err, t.Run.Close())
	t.Run = run
	return err
}

// updateShares renews the documents' priors, and returns their part of the log-likelihood.
func (t *trainer) updateShares() (float64, error) {
	if err := t.Run.DocCounts(t.factor); err != nil {
		return 0, err
	}
	if err := t.factor.Download(t.shares.counts); err != nil {
		return 0, err
	}
	likelihood := t.shares.update(!t.FixedPriors)
	return likelihood, t.factor.Upload(t.shares.priors)
}

// learnWords returns the topics' current counts. It learns their drift at ever longer intervals.
func (t *trainer) learnWords() ([]history, error) {
	counts, err := t.Run.Counts()
	if err != nil {
		return nil, err
	}
	defer counts.Release()
	histories := t.layout.histories(counts, 1)
	if t.Updates++; !t.FixedPriors && bits.OnesCount(uint(t.Updates)) == 1 {
		const rounds = 2
		t.Words = t.Words.learn(sample(histories, t.Updates), rounds, t.cfg.Memory != 0)
	}
	return histories, nil
}

func (t *trainer) setWordPriors(histories []history) {
	t.Fitted.Priors.Word, t.Fitted.Priors.Shape = 1, t.layout.shape(t.Words, float64(t.PooledBeta), histories, t.cells)
}

// undatedLogLikelihood is ln p(the undated documents' words | all others') under pooled topics.
func undatedLogLikelihood(histories []history, beta float64) float64 {
	var items, whole topic.LogProduct
	for _, h := range histories {
		undated, mass, dated := len(h.totals)-1, beta*float64(h.width), 0.0
		for i, e := range h.entries {
			if i > 0 && e.item != h.entries[i-1].item {
				dated = 0
			}
			if int(e.group) == undated { // which is an item's last entry
				items.Rise(beta+dated, float64(e.count))
			} else {
				dated, mass = dated+float64(e.count), mass+float64(e.count)
			}
		}
		whole.Rise(mass, h.totals[undated])
	}
	return items.Log() - whole.Log()
}

type checkpoint struct {
	progress
	Shares sharePrior
}

const priorsMember = "document_priors"

// Save adds the chains to LDA's state.
func (t *trainer) Save(f *modelfile.File) error {
	f.PutJSON(name, checkpoint{t.progress, t.shares.sharePrior})
	if t.Updates > 0 {
		modelfile.Put(f, priorsMember, t.shares.priors.Values)
	}
	return t.Chain.Save(f)
}

// Restore is the inverse of Save.
func (t *trainer) Restore(f *modelfile.File) error {
	var c checkpoint
	if err := f.GetJSON(name, &c); err != nil {
		return err
	}
	if c.Times != t.Times {
		return errors.New("it was made with other times")
	}
	if t.progress, t.shares.sharePrior = c.progress, c.Shares; t.Updates == 0 {
		return t.Chain.Restore(f)
	}
	if !t.Words.valid() || !t.shares.Drift.valid() || !(t.shares.Sum > 0) {
		return errors.New("its priors are out of range")
	}
	priors, err := modelfile.Get[float32](f, priorsMember, len(t.shares.priors.Values))
	if err != nil {
		return err
	}
	copy(t.shares.priors.Values, priors)
	if err := errors.Join(t.reopen(nil), t.factor.Upload(t.shares.priors)); err != nil {
		return err
	}
	return t.Chain.Restore(f)
}
