package glove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

const (
	// steps of conjugate gradients are taken for each word in each half of an iteration.
	steps = 3
	// startLength is about the length of a vector at the start.
	startLength = 1
)

var errOrderLost = errors.New("the order of the words was lost when this prepared corpus was joined, pruned or matched to other words, and glove needs it: give the text itself")

// Fit counts the pairs of words in set, and fits their vectors.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	corpus, bag, err := checkInput(set, &cfg)
	if err != nil {
		return nil, err
	}
	pairs, err := cfg.countPairs(ctx, corpus, bag, kernels.HostThreads(backend))
	if err != nil {
		return nil, err
	}
	defer releasePairs(pairs)
	if len(pairs.Index) == 0 {
		cfg.Noticef("no document has two words, so there are no pairs to learn from and every vector is zero")
	}
	cfg.Ridge = cmp.Or(cfg.Ridge, defaultRidge(len(pairs.Index), pairs.Cols))
	t, err := newTrainer(backend, pairs, &cfg)
	defer func() { err = errors.Join(err, t.open.Close()) }()
	if err != nil {
		return nil, err
	}
	result, err := train.Run(ctx, train.Job{
		Model: Spec.Name, Config: cfg, Options: &cfg.Options, Data: set,
		Objective: "loss", Minimize: true, Items: int64(len(pairs.Index)), Unit: "pairs",
	}, t)
	if err != nil {
		return nil, err
	}
	m := &Model{config: cfg, state: state{Shuffled: bag}, Counts: make([]int64, corpus.Vocabulary)}
	if m.Words, m.Contexts, err = t.finish(); err != nil {
		return nil, err
	}
	for _, w := range corpus.Words {
		m.Counts[w]++
	}
	m.join()
	summary := m.summarize(set, corpus, t.threads)
	summary.Facts = []models.Fact{
		{Name: "pairs", Text: fmt.Sprintf("%d, in windows of %d tokens each side", len(pairs.Index), cfg.Window)},
		{Name: "ridge", Text: fmt.Sprintf("%.3g", cfg.Ridge)},
	}
	if bag {
		summary.Facts = append(summary.Facts, models.Fact{Name: "word order", Text: "none in a bag of words, so each document was shuffled"})
	}
	m.Fitted = models.NewFitted(result, m.vectors.Transposed(), summary)
	return m, nil
}

// checkInput resolves cfg, and returns set's tokens and whether they are a bag of words.
func checkInput(set *data.Set, cfg *Config) (corpus *data.Corpus, bag bool, err error) {
	if err := cmp.Or(cfg.Resolve(), set.Validate()); err != nil {
		return nil, false, err
	}
	if corpus, err = set.Tokens(); err != nil {
		return nil, false, err
	}
	switch bag = isBag(set); {
	case len(corpus.Words) == 0:
		return nil, false, errors.New("the input has no words")
	case set.Weights != nil:
		return nil, false, errors.New("glove takes no row weights")
	case bag && set.Schema.Tokenizer != nil:
		return nil, false, errOrderLost
	case bag:
		cfg.Noticef("a bag of words has no word order, so each document is shuffled: the vectors will tell which words share documents, not which stand together")
	}
	// The model holds both factors, their sum and its transpose.
	what := fmt.Sprintf("%d vectors of %d dimensions", corpus.Vocabulary, cfg.Dimensions)
	return corpus, bag, memory.Check(what, 4*4*int64(corpus.Vocabulary)*int64(cfg.Dimensions+1))
}

// trainer holds the words' factor and then the contexts', each with its biases in a last column.
type trainer struct {
	cfg     *Config
	backend kernels.Backend
	threads int
	pairs   kernels.Weighted
	run     kernels.WeightedRun
	factors [2]kernels.Factor
	errors  kernels.Factor
	open    kernels.Closers
}

// newTrainer returns a trainer to close, even beside an error.
func newTrainer(backend kernels.Backend, pairs kernels.Weighted, cfg *Config) (*trainer, error) {
	t := &trainer{cfg: cfg, backend: backend, threads: kernels.HostThreads(backend), pairs: pairs}
	var errs [4]error
	t.run, errs[0] = backend.OpenWeighted(pairs)
	t.factors[0], errs[1] = backend.NewFactor(pairs.Cols, cfg.Dimensions+1)
	t.factors[1], errs[2] = backend.NewFactor(pairs.Cols, cfg.Dimensions+1)
	t.errors, errs[3] = backend.NewFactor(pairs.Cols, 2)
	t.open.Add(t.run, t.factors[0], t.factors[1], t.errors)
	if errors.Is(errs[0], kernels.ErrNoRoom) {
		return t, fmt.Errorf("%w; the pairs must fit on one GPU, so use --device cpu, or lower --window or --max-vocab", errs[0])
	}
	return t, cmp.Or(errs[:]...)
}

// start returns random vectors with no bias.
func (t *trainer) start() *data.Dense {
	m, key := data.NewDense(t.factors[0].Shape()), random.New(t.cfg.Seed, "glove start")
	width := startLength * math.Sqrt(12/float64(t.cfg.Dimensions))
	parallel.Ranges(t.threads, m.Rows, 1024, func(_, lo, hi int) {
		for w := lo; w < hi; w++ {
			row, key := m.Row(w), key.At(int64(w))
			for k := range t.cfg.Dimensions {
				row[k] = float32(width * (key.At(int64(k)).Float() - 0.5))
			}
		}
	})
	return m
}

// Start leaves the words' factor at zero, since the first step fits it to the other.
func (t *trainer) Start(int) error { return t.factors[1].Upload(t.start()) }

// Step fits the words to the contexts, and then the contexts to the words. The
// counts are symmetric, so one run serves both.
func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	if err := cmp.Or(t.refine(0, steps), t.refine(1, steps)); err != nil {
		return train.Outcome{}, err
	}
	squares, _, err := t.sumErrors()
	return train.Outcome{Objective: t.loss(squares), Measured: true, Early: at.Iteration < 5}, err
}

func (t *trainer) refine(side, steps int) error {
	return t.run.Refine(kernels.Refinement{
		Own: t.factors[side], Other: t.factors[1-side], Errors: t.errors, Steps: steps, Ridge: float32(t.cfg.Ridge * t.cfg.weight(1)),
	})
}

// sumErrors returns Σ f·e² and Σ f·e from the last refinement.
func (t *trainer) sumErrors() (squares, total float64, err error) {
	errs, err := kernels.DownloadFactor(t.errors)
	for w := range errs.Rows {
		squares, total = squares+float64(errs.Row(w)[0]), total+float64(errs.Row(w)[1])
	}
	return squares, total, err
}

// loss is half the weighted squared error of the average pair, as Stanford's program prints it.
func (t *trainer) loss(squares float64) float64 {
	return squares / 2 / float64(max(len(t.pairs.Index), 1))
}

func (t *trainer) Keep() error { return nil }

func (t *trainer) Save(f *modelfile.File) error {
	return cmp.Or(train.SaveFactor(f, wordsMember, t.factors[0]), train.SaveFactor(f, contextsMember, t.factors[1]))
}

func (t *trainer) Restore(f *modelfile.File) error {
	return cmp.Or(train.RestoreFactor(f, wordsMember, t.factors[0]), train.RestoreFactor(f, contextsMember, t.factors[1]))
}
