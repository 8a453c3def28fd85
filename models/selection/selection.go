// Package selection helps to choose a model's size. It fits several sizes and
// seeds to one part of the rows, and scores them on the rest.
package selection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

// Options say what to compare. Only Sizes must be set.
type Options struct {
	Sizes []int
	// Seeds are tried at each size. The default is the configuration's seed and
	// the next two. The configuration's seed also picks the held-out rows.
	Seeds []uint64
	// HeldOut is the fraction of rows that are scored, not fitted; 0 means 0.2.
	HeldOut float64
	// Dir, unless empty, is an existing folder that keeps every fit. A rerun on
	// the same data with the same settings loads finished fits from it, and
	// resumes an interrupted one.
	Dir string
	// Consensus joins each size's fits into one model of all the rows. The
	// configuration must be a models.Ensemble.
	Consensus bool
	// Begin, unless nil, is called before fit number done (from 0) of total.
	Begin func(size int, seed uint64, done, total int)
}

// Resolve checks the options, and config at each size, and fills in the defaults.
func (o *Options) Resolve(config models.Config) error {
	if len(o.Sizes) == 0 {
		return errors.New("there are no sizes to compare")
	}
	if o.HeldOut = cmp.Or(o.HeldOut, 0.2); !(o.HeldOut > 0 && o.HeldOut < 1) {
		return fmt.Errorf("the held-out fraction must be between 0 and 1, not %g", o.HeldOut)
	}
	if seed := config.Training().Seed; len(o.Seeds) == 0 {
		o.Seeds = []uint64{seed, seed + 1, seed + 2}
	}
	o.Sizes, o.Seeds = slices.Compact(slices.Sorted(slices.Values(o.Sizes))), slices.Compact(slices.Sorted(slices.Values(o.Seeds)))
	if _, ok := config.(models.Ensemble); o.Consensus && (!ok || len(o.Seeds) < 2) {
		return errors.New("a consensus needs at least two seeds, and a model that can form one")
	}
	for _, size := range o.Sizes {
		if _, err := configure(config, size, 0); err != nil {
			return err
		}
	}
	return nil
}

// configure returns a resolved copy of config with the given size and seed.
func configure(config models.Config, size int, seed uint64) (models.Config, error) {
	config = models.Clone(config)
	config.Training().Seed = seed
	if e, ok := config.(models.Ensemble); ok {
		e.VaryBySeed()
	}
	if err := models.Set(config, models.SizeSetting, strconv.Itoa(size)); err != nil {
		return nil, err
	}
	return config, config.Resolve()
}

// Split deals heldOut rows, chosen at random, from the rest. Both parts keep
// their order.
func Split(set *data.Set, heldOut int, seed uint64) (training, held *data.Set, err error) {
	if err := set.ValidateAny(); err != nil {
		return nil, nil, err
	}
	rows := set.Rows()
	if heldOut < 1 || heldOut >= rows {
		return nil, nil, fmt.Errorf("the input has too few rows (%d) to hold some out and fit the rest", rows)
	}
	key := random.New(seed, "held-out rows")
	kept, dealt := make([]int, 0, rows-heldOut), make([]int, 0, heldOut)
	for r := range rows {
		if key.At(int64(r)).Below(rows-r) < heldOut-len(dealt) {
			dealt = append(dealt, r)
		} else {
			kept = append(kept, r)
		}
	}
	return set.Pick(kept), set.Pick(dealt), nil
}

// Fit is one size and seed.
type Fit struct {
	Size   int
	Seed   uint64
	Scores []models.Score
	// Path is the model file, where the options name a folder. Reused says that
	// it was there already.
	Path   string
	Reused bool
}

// Result is a finished comparison.
type Result struct {
	Model string
	Sizes []int
	// Fits are in order of size, then seed.
	Fits                      []Fit
	Measures                  []Measure
	TrainingRows, HeldOutRows int
	// Consensus has one for each size, where it was asked for.
	Consensus []Consensus
}

// Run fits spec's model at each size and seed. config gives the other settings,
// and should not be resolved, since some defaults follow from the size.
func Run(ctx context.Context, backend kernels.Backend, spec models.Spec, config models.Config, set *data.Set, opts Options) (*Result, error) {
	if err := opts.Resolve(config); err != nil {
		return nil, err
	}
	heldOut := min(max(int(math.Round(opts.HeldOut*float64(set.Rows()))), 1), set.Rows()-1)
	training, held, err := Split(set, heldOut, config.Training().Seed)
	if err != nil {
		return nil, err
	}
	s := &study{store: newStore(opts.Dir, spec, training), backend: backend, config: config, held: held, keep: opts.Consensus}
	result := &Result{Model: spec.Name, Sizes: opts.Sizes, TrainingRows: training.Rows(), HeldOutRows: held.Rows()}
	for _, size := range opts.Sizes {
		var signatures []signature
		for _, seed := range opts.Seeds {
			if opts.Begin != nil {
				opts.Begin(size, seed, len(result.Fits), len(opts.Sizes)*len(opts.Seeds))
			}
			fit, sign, err := s.try(ctx, size, seed)
			if err != nil {
				return nil, fmt.Errorf("k = %d, seed %d: %w", size, seed, err)
			}
			result.Fits, signatures = append(result.Fits, fit), append(signatures, sign)
		}
		fits := result.Fits[len(result.Fits)-len(signatures):]
		if opts.Consensus {
			c, err := s.consensus(ctx, set, fits)
			if err != nil {
				return nil, fmt.Errorf("the consensus at k = %d: %w", size, err)
			}
			result.Consensus = append(result.Consensus, c)
		}
		if size == 1 {
			continue // one component is always stable
		}
		for i, value := range stability(signatures) {
			fits[i].Scores = append(fits[i].Scores, models.Score{Name: "stability", Value: value})
		}
	}
	result.Measures = measure(result.Sizes, result.Fits)
	return result, nil
}

type study struct {
	store
	backend kernels.Backend
	config  models.Config
	held    *data.Set
	// Where keep is set, kept holds the models that await their consensus.
	keep bool
	kept []models.Model
}

// try fits and scores one model, and lets go of it.
func (s *study) try(ctx context.Context, size int, seed uint64) (fit Fit, sign signature, err error) {
	fit = Fit{Size: size, Seed: seed}
	config, err := configure(s.config, size, seed)
	if err != nil {
		return fit, nil, err
	}
	model, err := s.obtain(ctx, s.backend, config, &fit)
	if err != nil {
		return fit, nil, err
	}
	defer func() { err = errors.Join(err, models.Release(model)) }()
	if s.keep {
		s.kept = append(s.kept, model)
	}
	if fit.Scores, err = s.score(ctx, model); err != nil {
		return fit, nil, err
	}
	sign, err = signatureOf(ctx, s.backend, model, s.held)
	return fit, sign, err
}

func (s *study) score(ctx context.Context, model models.Model) ([]models.Score, error) {
	scores, err := models.Evaluate(ctx, s.backend, model, s.held)
	if err != nil {
		return nil, fmt.Errorf("scoring the held-out rows: %w", err)
	}
	// Few held-out documents make for a noisy NPMI, which the training ones steady.
	if coherence := model.Common().Summary.Coherence; coherence != nil {
		scores = append(scores, models.Score{Name: "training_npmi", Value: eval.MeanCoherence(coherence, model.Common().Components)})
	}
	scorer, ok := model.(models.TrainingScorer)
	if !ok {
		return scores, nil
	}
	more, err := scorer.TrainingScores(ctx, s.backend, s.training)
	return append(scores, more...), err
}
