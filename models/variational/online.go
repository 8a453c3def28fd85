package variational

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// Schedule says how online inference steps. Step t, from 0, takes up to Batch
// documents, and has the rate (Offset + t)^−Decay.
type Schedule struct {
	Batch         int
	Decay, Offset float64
}

// Resolve checks the schedule and fills in its defaults. The first steps after
// a warm-up are short, so as to keep what it found.
func (s *Schedule) Resolve(warmUp bool) error {
	if warmUp {
		s.Offset = cmp.Or(s.Offset, 16)
	}
	*s = Schedule{cmp.Or(s.Batch, 1024), cmp.Or(s.Decay, 0.5), cmp.Or(s.Offset, 1)}
	switch {
	case s.Batch < 1:
		return fmt.Errorf("a batch has at least one document, not %d", s.Batch)
	case !(s.Decay > 0 && s.Decay <= 1):
		return fmt.Errorf("the decay must be above 0 and at most 1, not %g", s.Decay)
	case !(s.Offset >= 1 && s.Offset <= 1e9):
		return fmt.Errorf("the offset must be from 1 to 1e9, not %g", s.Offset)
	}
	return nil
}

const (
	// roundDocs is about the most documents in an iteration, so that a long
	// pass has progress, checkpoints and a prompt end.
	roundDocs = 1 << 17
	// leastRounds is the default number of iterations, unless a pass has more.
	leastRounds = 20
)

// online is the trainer of stochastic inference. A pass deals the documents out
// at random, in blocks of neighbours that keep reads from a mapped file long.
type online struct {
	*fit
	// A pass has so many blocks, batches and iterations.
	blocks, batches, rounds int
	// order holds the blocks of the pass numbered dealt.
	order []int
	dealt int
}

func newOnline(f *fit, job *train.Job) *online {
	docs, size := f.corpus.Docs(), f.Schedule.Batch
	block := max(min(docs>>16, size/16), 1)
	o := &online{fit: f, blocks: (docs-1)/block + 1, dealt: -1}
	o.batches = (o.blocks-1)/(size/block) + 1
	o.rounds = min((docs-1)/roundDocs+1, o.batches)
	job.Items /= int64(o.rounds)
	job.Options.Iterations = cmp.Or(job.Options.Iterations, max(leastRounds, o.rounds))
	return o
}

// part returns the i-th of so many nearly equal parts of [0, n).
func part(i, parts, n int) (lo, hi int) { return i * n / parts, (i + 1) * n / parts }

// draw returns the documents of a batch.
func (o *online) draw(pass, batch int) *data.Corpus {
	if pass != o.dealt {
		o.order, o.dealt = random.New(o.seed, "online order").At(int64(pass)).Rand().Perm(o.blocks), pass
	}
	lo, hi := part(batch, o.batches, o.blocks)
	docs := data.NewCorpus(o.corpus.Vocabulary)
	for _, block := range slices.Sorted(slices.Values(o.order[lo:hi])) {
		for d, end := part(block, o.blocks, o.corpus.Docs()); d < end; d++ {
			docs.Append(o.corpus.Doc(d))
		}
	}
	return docs
}

func (o *online) Step(at train.Position) (train.Outcome, error) {
	pass := (at.Iteration - 1) / o.rounds
	likelihood, tokens := 0.0, 0
	for batch, end := part((at.Iteration-1)%o.rounds, o.rounds, o.batches); batch < end; batch++ {
		docs := o.draw(pass, batch)
		if len(docs.Words) == 0 {
			continue
		}
		sum, err := o.update(docs, pass*o.batches+batch)
		if err != nil {
			return train.Outcome{}, err
		}
		likelihood, tokens = likelihood+sum, tokens+len(docs.Words)
	}
	return train.Outcome{Objective: likelihood / float64(max(tokens, 1)), Measured: tokens > 0 || at.Iteration == at.Last, Early: at.Iteration <= settleSteps}, nil
}

// update makes step t, and returns the documents' log-likelihood before it.
func (o *online) update(docs *data.Corpus, t int) (float64, error) {
	if err := o.run.Load((&data.Set{Corpus: docs}).Counts()); err != nil {
		return 0, err
	}
	tokens, rate := float64(len(o.corpus.Words)), math.Pow(o.Schedule.Offset+float64(t), -o.Schedule.Decay)
	step := meanField(o.priors)
	step.Rate, step.Weight = float32(rate), float32(tokens/float64(len(docs.Words)))
	step.Measure = !o.FixedPriors && t >= settleSteps
	sums, err := o.run.MeanField(step)
	if err != nil {
		return 0, err
	}
	e := evidence{VariationalSums: sums, priors: o.priors, lengths: topic.Lengths(docs), words: docs.Vocabulary}
	if step.Measure {
		next := e.learn(rate)
		o.Earlier.restrain(next.Doc, o.priors.Doc, rate, tokens)
		o.priors = next
	}
	return e.logLikelihood(), nil
}

const earlierMember = "earlier"

func (o *online) Save(file *modelfile.File) error {
	file.PutJSON(earlierMember, o.Earlier.hash())
	return o.fit.Save(file)
}

func (o *online) Restore(file *modelfile.File) error {
	var hash string
	if err := file.GetJSON(earlierMember, &hash); err != nil {
		return err
	}
	if hash != o.Earlier.hash() {
		return errors.New("it was updating another model")
	}
	return o.fit.Restore(file)
}
