package variational

import (
	"errors"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
)

// The sample of warmCounts has about warmShares/topics tokens, and at least warmTokens.
const (
	warmShares = 1 << 26
	warmTokens = 1 << 18
)

// Start opens the run on its first topics.
func (f *fit) Start(int) (err error) {
	f.priors = kernels.Priors{Doc: slices.Repeat([]float32{f.Alpha}, f.Topics), Word: f.Beta}
	var counts *data.Dense
	switch {
	case f.Earlier != nil:
		f.priors, counts = f.Earlier.Priors, f.Earlier.table()
	case f.Method == Collapsed || f.NoWarmUp:
		counts = f.randomCounts()
	default:
		if counts, err = f.warmCounts(); err != nil {
			return err
		}
	}
	f.run, err = f.open(counts)
	return err
}

// randomCounts returns noise, with one document's words added to each topic,
// which sets the topics apart in fewer passes.
func (f *fit) randomCounts() *data.Dense {
	counts, key := data.NewDense(f.corpus.Vocabulary, f.Topics), random.New(f.seed, "variational start")
	parallel.Ranges(0, len(counts.Values), 1<<16, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			counts.Values[i] = float32(1 + (key.At(int64(i)).Float() - 0.5))
		}
	})
	key = random.New(f.seed, "variational seeds")
	for k := range f.Topics {
		for _, w := range f.corpus.Doc(key.At(int64(k)).Below(f.corpus.Docs())) {
			counts.Row(int(w))[k]++
		}
	}
	return counts
}

// newWarmUp returns the easing of the priors over so many collapsed passes.
func newWarmUp(corpus *data.Corpus, topics, passes int) topic.WarmUp {
	w := topic.NewWarmUp(corpus, topics, passes)
	w.Sweeps = passes
	return w
}

// warmCounts returns the topics of a few collapsed passes over a sample. From
// random topics, mean-field inference commits each word within a pass or two,
// and leaves many topics unused.
func (f *fit) warmCounts() (_ *data.Dense, err error) {
	sample := f.sample(max(warmShares/f.Topics, warmTokens))
	run, err := f.open(f.randomCounts())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	if err := run.Load((&data.Set{Corpus: sample}).Counts()); err != nil {
		return nil, err
	}
	warmUp := newWarmUp(sample, f.Topics, f.warmPasses)
	for pass := 1; pass <= warmUp.Sweeps; pass++ {
		if _, err := run.Collapsed(warmUp.At(pass, f.priors), false); err != nil {
			return nil, err
		}
	}
	counts, err := run.Counts()
	if err != nil {
		return nil, err
	}
	scale := float32(len(f.corpus.Words)) / float32(len(sample.Words))
	for i := range counts.Values {
		counts.Values[i] *= scale
	}
	return counts, nil
}

// sample returns documents from all over the corpus, with about so many tokens.
// A longer document is cut to that length.
func (f *fit) sample(tokens int) *data.Corpus {
	if len(f.corpus.Words) <= tokens {
		return f.corpus
	}
	sample := data.NewCorpus(f.corpus.Vocabulary)
	for _, d := range random.New(f.seed, "variational sample").Rand().Perm(f.corpus.Docs()) {
		doc := f.corpus.Doc(d)
		if sample.Append(doc[:min(len(doc), tokens)]); len(sample.Words) >= tokens {
			break
		}
	}
	return sample
}
