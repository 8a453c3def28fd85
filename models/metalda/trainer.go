package metalda

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/gamma"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

const (
	docEvery   = 5   // sweeps between draws of α
	earlyBeta  = 300 // sweeps in which β is drawn at every measurement, whatever it costs
	rareBeta   = 50  // sweeps between later draws that are costly
	meanWindow = 100 // the most sweeps that the mean coefficients span
	leastDraws = 8   // of the effects; a short run makes them up from its last sweep
	soundDraws = 40  // of the effects, below which the user is warned
)

// trainer is the Chain with the two regressions.
type trainer struct {
	*topic.Chain
	progress
	cfg     *Config
	design  design
	docs    *docPrior
	words   *wordPrior // nil without features
	effects *effects
}

// progress is the part of a checkpoint that is JSON.
type progress struct {
	// Regressing is set from the first draw of α.
	Regressing        bool
	DocMean, WordMean mean
}

// mean averages draws of a regression's coefficients.
type mean struct {
	Sum   []float64
	Draws int
}

func (m *mean) add(g *gamma.Regression) {
	if m.Draws++; m.Sum == nil {
		m.Sum = make([]float64, len(g.Coefficients.Values))
	}
	for i, b := range g.Coefficients.Values {
		m.Sum[i] += float64(b)
	}
}

// of returns the mean, or g's own coefficients before any draw.
func (m *mean) of(g *gamma.Regression) *data.Dense {
	out := *g.Coefficients
	out.Values = slices.Clone(out.Values)
	for i, sum := range m.Sum {
		out.Values[i] = float32(sum / float64(m.Draws))
	}
	return &out
}

func (t *trainer) close() error { return errors.Join(t.Close(), t.docs.factor.Close()) }

func (t *trainer) key(purpose string, iteration int) random.Key {
	return random.New(t.cfg.Seed, purpose).At(int64(iteration))
}

// Step is one sweep, and the draws of the priors that are due.
func (t *trainer) Step(at train.Position) (train.Outcome, error) {
	if !t.Learning(at) {
		return t.Chain.Step(at)
	}
	sweep := t.Sweep(at)
	if t.Regressing {
		sweep.DocPrior = t.docs.factor
	}
	measured := topic.Measured(at)
	if err := t.Draw(at, sweep); err != nil || !measured && at.Iteration%docEvery != 0 {
		return train.Outcome{}, err
	}
	docs, err := t.drawAlpha(at)
	if err != nil || !measured {
		return train.Outcome{}, err
	}
	words, err := t.drawBeta(at)
	return t.Outcome(at, docs+words), err
}

// late reports whether a sweep's coefficients join the fitted mean.
func late(at train.Position) bool { return at.Last-at.Iteration <= min(at.Last/4, meanWindow) }

// begin works out the priors from the coefficients.
func (t *trainer) begin() {
	t.Regressing = true
	t.docs.Rates(t.docs.Coefficients, t.docs.alpha)
	if w := t.words; w != nil {
		w.set(&t.Fitted.Priors, func(beta *data.Dense) { w.Rates(w.Coefficients, beta) })
	}
}

// drawAlpha redraws α, and returns the documents' part of the log-likelihood.
func (t *trainer) drawAlpha(at train.Position) (float64, error) {
	if !t.Regressing {
		t.begin()
	}
	if err := t.docs.fetch(t.Run); err != nil {
		return 0, err
	}
	likelihood := t.docs.draw(t.key("alpha", at.Iteration))
	if 2*at.Iteration > at.Last {
		t.effects.add(t.docs.Coefficients)
	}
	if late(at) {
		t.DocMean.add(t.docs.Regression)
	}
	return likelihood, t.docs.send()
}

// drawBeta redraws β, and returns the words' part of the log-likelihood.
func (t *trainer) drawBeta(at train.Position) (float64, error) {
	key := t.key("beta", at.Iteration)
	if t.words == nil {
		return t.drawSymmetricBeta(key)
	}
	counts, err := t.Run.Counts()
	if err != nil {
		return 0, err
	}
	defer counts.Release()
	evidence, likelihood := t.words.weigh(key.At(0), counts)
	costly := 2*len(t.words.Has.Index) > len(t.Corpus.Words)
	if costly && at.Iteration > earlyBeta && at.Iteration%rareBeta != 0 && at.Iteration != at.Last {
		return likelihood, nil
	}
	t.words.draw(key.At(1), evidence, &t.Fitted.Priors)
	if late(at) {
		t.WordMean.add(t.words.Regression)
	}
	return likelihood, nil
}

func (t *trainer) drawSymmetricBeta(key random.Key) (float64, error) {
	e, err := t.Evidence()
	if err != nil {
		return 0, err
	}
	prior := betaPrior
	prior.Rate = 1 / float64(t.Beta)
	beta := prior.Update(key.Rand(), float64(t.Fitted.Priors.Word), e.WordLogLikelihood)
	t.Fitted.Priors.Word = float32(beta)
	return e.WordLogLikelihood(beta), nil
}

// finish settles the fitted priors after the last sweep.
func (t *trainer) finish(sweeps int) error {
	if !t.Regressing {
		t.begin()
	}
	if t.effects.draws < leastDraws && t.effects.comparisons != nil {
		if err := t.docs.fetch(t.Run); err != nil {
			return err
		}
		for t.effects.draws < leastDraws {
			t.docs.draw(t.key("alpha", sweeps+1+t.effects.draws))
			t.effects.add(t.docs.Coefficients)
			t.DocMean.add(t.docs.Regression)
		}
	}
	evidence, err := t.Evidence()
	if err != nil {
		return err
	}
	const rounds = 8 // of Learn, which does not converge in one
	plain := kernels.Priors{Doc: t.Fitted.Priors.Doc, Word: t.Beta}
	for range rounds {
		plain = evidence.Learn(plain)
	}
	t.Fitted.Priors.Doc = plain.Doc
	t.docs.Rates(t.DocMean.of(t.docs.Regression), t.docs.alpha)
	if w := t.words; w != nil {
		w.set(&t.Fitted.Priors, func(beta *data.Dense) { w.Rates(t.WordMean.of(w.Regression), beta) })
	}
	return nil
}

// checkpoint is the JSON member of one.
type checkpoint struct {
	progress
	Draws int
	Shape float64
	// Features is the hash of the word features, which the input's does not cover.
	Features string
}

func (t *trainer) featureHash() string {
	if t.words == nil {
		return ""
	}
	return (&data.Set{Sparse: t.words.Has}).Hash()
}

// Save adds the regressions and the effects' sums to the Chain's state. The
// priors are stored as they are, since building them again would round otherwise.
func (t *trainer) Save(f *modelfile.File) error {
	c := checkpoint{progress: t.progress, Draws: t.effects.draws, Features: t.featureHash()}
	modelfile.Put(f, coefficientsMember, t.docs.Coefficients.Values)
	modelfile.Put(f, "pattern_alpha", t.docs.alpha.Values)
	modelfile.Put(f, "effect_sums", t.effects.sums)
	if t.words != nil {
		c.Shape = t.words.Shape
		modelfile.Put(f, featureMember, t.words.Coefficients.Values)
	}
	f.PutJSON(name, c)
	return t.Chain.Save(f)
}

// Restore is the inverse of Save.
func (t *trainer) Restore(f *modelfile.File) error {
	var c checkpoint
	if err := errors.Join(f.GetJSON(name, &c), t.Chain.Restore(f)); err != nil {
		return err
	}
	if c.Features != t.featureHash() {
		return errors.New("the word features have changed since the checkpoint")
	}
	if c.Draws < 0 || c.Draws > t.cfg.Iterations+leastDraws {
		return fmt.Errorf("it has %d draws of the effects, which is outside the run", c.Draws)
	}
	t.progress, t.effects.draws = c.progress, c.Draws
	err := errors.Join(
		restore(f, coefficientsMember, t.docs.Coefficients.Values), restore(f, "pattern_alpha", t.docs.alpha.Values),
		restore(f, "effect_sums", t.effects.sums), t.DocMean.check(t.docs.Regression))
	if w := t.words; w != nil {
		w.Shape, err = c.Shape, errors.Join(err, restore(f, featureMember, w.Coefficients.Values), t.WordMean.check(w.Regression))
		if shape := t.Fitted.Priors.Shape; t.Regressing && (shape == nil || shape.Cells == nil) {
			return errors.New("the checkpoint lacks the words' priors")
		} else if t.Regressing {
			w.set(&t.Fitted.Priors, func(beta *data.Dense) { copy(beta.Values, shape.Cells.Values) })
		}
	}
	if err != nil || !t.Regressing {
		return err
	}
	return t.docs.send()
}

func (m *mean) check(g *gamma.Regression) error {
	if m.Sum != nil && len(m.Sum) != len(g.Coefficients.Values) {
		return errors.New("the checkpoint's mean coefficients have the wrong size")
	}
	return nil
}

func restore[T float32 | float64](f *modelfile.File, member string, into []T) error {
	values, err := modelfile.Get[T](f, member, len(into))
	copy(into, values)
	return err
}
