package kerneltest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// checkInference fits topics to one problem's assignments and applies them to
// another's documents, under that one's terms.
func checkInference(b TokenBackend, training, p problem) (err error) {
	topics := len(p.priors.Doc)
	spec := kernels.InferenceSpec{Counts: countTopics(training.corpus, training.z, topics), Samples: 3, Priors: training.priors}
	if p.terms.Burst == nil {
		p.corpus.Words[0] = uint32(p.corpus.Vocabulary - 1) // likely a word without counts
	}
	keys := make([]random.Key, p.corpus.Docs())
	p.z = nil
	for d := range keys {
		keys[d] = random.New(5, "test").At(int64(d))
		for i := range p.corpus.Doc(d) {
			p.z = append(p.z, uint16(keys[d].At(0).At(int64(i)).Below(topics)))
		}
	}
	inference, err := b.OpenInference(spec)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, inference.Close()) }()
	return p.on(b, func(p problem) error {
		return p.slice(2, 3+len(keys)/3).on(b, func(few problem) error { return checkQueries(b, inference, spec, p, few, keys) })
	})
}

func (p problem) query(keys []random.Key, burn, samples int) kernels.Query {
	docs := p.corpus.Docs()
	return kernels.Query{
		Corpus: p.corpus, Keys: keys[:docs], Burn: burn, Samples: samples, Terms: p.terms,
		Mixtures: slices.Repeat([]float32{float32(math.NaN())}, docs*len(p.priors.Doc)), Topics: slices.Clone(p.z),
	}
}

// checkQueries judges the first two sweeps' draws, the mixtures and counts that
// they add up to, and that the few documents from the third on ignore their neighbours.
func checkQueries(b TokenBackend, inference kernels.Inference, spec kernels.InferenceSpec, p, few problem, keys []random.Key) error {
	one, two, burnt, counted := p.query(keys, 0, 1), p.query(keys, 0, 2), few.query(keys[2:], 1, 1), few.query(keys[2:], 0, 2)
	if inference.Infer(p.query(keys, 0, 0)) == nil {
		return errors.New("inference took a query for no samples")
	}
	var errs [3]error
	var wg sync.WaitGroup
	for i, q := range []kernels.Query{one, two, burnt} {
		wg.Go(func() { errs[i] = inference.Infer(q) })
	}
	wg.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}

	judge, formula := newDrawJudge(), conditional{counts: spec.Counts, priors: spec.Priors, terms: p.terms}
	formula.priors.Word = spec.Smoothing()
	if err := errors.Join(judge.observe(formula, p.corpus, p.z, one.Topics), judge.observe(formula, p.corpus, one.Topics, two.Topics)); err != nil {
		return err
	}
	skipped := p.corpus.Offsets[2]
	if !slices.Equal(burnt.Topics, two.Topics[skipped:][:len(few.z)]) {
		return errors.New("documents drew other topics in another batch")
	}
	countInto := func(f kernels.Factor) error {
		counted.Mixtures, counted.DocCounts = nil, f
		return inference.Infer(counted)
	}
	var err error
	if spec.Counts.Topics <= kernels.MaxRank { // No factor is wider.
		err = checkDocCounts(b, few.corpus, spec.Counts.Topics, countInto, one.Topics[skipped:], burnt.Topics)
	}
	return errors.Join(err, judge.verdict(),
		p.checkMixtures(one.Mixtures, one.Topics),
		p.checkMixtures(two.Mixtures, one.Topics, two.Topics),
		few.checkMixtures(burnt.Mixtures, burnt.Topics))
}

// checkMixtures compares mixtures with the mean of the sampled assignments.
func (p problem) checkMixtures(mixtures []float32, samples ...[]uint16) error {
	prior := p.priors.Doc
	for d := range p.corpus.Docs() {
		if p.docPrior != nil {
			prior = p.docPrior.Row(d)
		}
		total := float64(len(p.corpus.Doc(d))) + kernels.Priors{Doc: prior}.DocSum()
		for k, n := range meanCounts(p.corpus, d, len(prior), samples) {
			got, want := float64(mixtures[d*len(prior)+k]), (float64(prior[k])+n)/total
			if !(math.Abs(got-want) <= 1e-5*want) {
				return fmt.Errorf("document %d has %g of topic %d, want %g", d, got, k, want)
			}
		}
	}
	return nil
}
