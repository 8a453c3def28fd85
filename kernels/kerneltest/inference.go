package kerneltest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// checkInference judges the first two sweeps' draws, the mixtures that they
// add up to, and that a document's result ignores its neighbours.
func checkInference(b kernels.TokenBackend, c tokenCase, effort TokenEffort) (err error) {
	training, z, priors := c.build(effort.Tokens / 2)
	spec := kernels.InferenceSpec{Counts: countTopics(training, z, c.topics), Samples: 3, Priors: priors}
	corpus, _, _ := c.build(effort.Tokens * 2 / 3)
	corpus.Words[0] = uint32(c.words - 1) // likely a word without counts
	keys := make([]random.Key, corpus.Docs())
	var start []uint16
	for d := range keys {
		keys[d] = random.New(5, "test").At(int64(d))
		for i := range corpus.Doc(d) {
			start = append(start, uint16(keys[d].At(0).At(int64(i)).Below(c.topics)))
		}
	}
	inference, err := b.OpenInference(spec)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, inference.Close()) }()
	query := func(lo, hi, burn, samples int) kernels.Query {
		part := corpus.Slice(lo, hi)
		return kernels.Query{
			Corpus: part, Keys: keys[lo:hi], Burn: burn, Samples: samples,
			Mixtures: slices.Repeat([]float32{float32(math.NaN())}, (hi-lo)*c.topics), Topics: slices.Clone(start[corpus.Offsets[lo]:corpus.Offsets[hi]]),
		}
	}

	docs, few := corpus.Docs(), corpus.Docs()/3
	one, two, burnt := query(0, docs, 0, 1), query(0, docs, 0, 2), query(2, few+2, 1, 1)
	if inference.Infer(query(0, docs, 0, 0)) == nil {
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

	judge, formula := newDrawJudge(), conditional{spec.Counts, priors.Doc, float64(spec.Smoothing()), false}
	if err := errors.Join(judge.observe(formula, corpus, start, one.Topics), judge.observe(formula, corpus, one.Topics, two.Topics)); err != nil {
		return err
	}
	if !slices.Equal(burnt.Topics, two.Topics[corpus.Offsets[2]:corpus.Offsets[few+2]]) {
		return errors.New("documents drew other topics in another batch")
	}
	return errors.Join(judge.verdict(),
		checkMixtures(corpus, priors.Doc, one.Mixtures, one.Topics),
		checkMixtures(corpus, priors.Doc, two.Mixtures, one.Topics, two.Topics),
		checkMixtures(burnt.Corpus, priors.Doc, burnt.Mixtures, burnt.Topics))
}

// checkMixtures compares mixtures with the mean of the sampled assignments.
func checkMixtures(corpus *data.Corpus, alpha, mixtures []float32, samples ...[]uint16) error {
	want := make([]float64, len(alpha))
	for d := range corpus.Docs() {
		total := float64(len(corpus.Doc(d)))
		for k, a := range alpha {
			want[k] = float64(a)
			total += float64(a)
		}
		for _, z := range samples {
			for _, k := range z[corpus.Offsets[d]:corpus.Offsets[d+1]] {
				want[k] += 1 / float64(len(samples))
			}
		}
		for k := range want {
			if got := float64(mixtures[d*len(alpha)+k]); !(math.Abs(got*total/want[k]-1) < 1e-5) {
				return fmt.Errorf("document %d has %g of topic %d, want %g", d, got, k, want[k]/total)
			}
		}
	}
	return nil
}
