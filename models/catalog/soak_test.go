package catalog_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
	"github.com/gpufit/gpufit/models/modeltest"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

const usualSweeps, soakSweeps = 1000, 20_000

// soaked is what a run of some length ends with.
type soaked struct {
	perplexity, alphaSum, beta float64
	// growth is how many more bytes were live after the last sweep than after the usual number.
	growth int64
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // Pools take two to empty.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// soak fits a model, named with its settings, and scores it.
func soak(t *testing.T, model string, sweeps int, training, heldOut *data.Set) (s soaked) {
	words := strings.Fields(model + " k=20")
	spec, err := catalog.Find(words[0])
	must(t, err)
	config, backend := spec.NewConfig(), cpu.New(1)
	for _, setting := range words[1:] {
		name, value, _ := strings.Cut(setting, "=")
		must(t, models.Set(config, name, value))
	}
	if !spec.Side.Has(models.SideCovariates) {
		plain := *training
		plain.Covariates, training = nil, &plain
	}
	var early int64
	config.Training().Iterations = sweeps
	config.Training().Progress = func(p train.Progress) {
		switch p.Iteration {
		case usualSweeps / 2:
			early = liveBytes()
		case sweeps - usualSweeps/2: // before the counts are averaged
			s.growth = liveBytes() - early
		}
	}
	m, err := config.Fit(t.Context(), backend, training)
	must(t, err) // A NaN in any measurement ends the fit.
	must(t, models.Save(t.TempDir()+"/model", m))
	scores, err := m.Score(t.Context(), backend, heldOut)
	must(t, err)
	priors := m.(topic.Sampled).GibbsTopics().Priors
	s.perplexity, s.alphaSum, s.beta = models.ScoreOf(scores, "perplexity"), priors.DocSum(), float64(priors.Word)
	t.Logf("%d sweeps: %d topics, perplexity %.1f, alpha %.3g to %.3g with the sum %.3g, beta %.3g, heap %+d bytes\n%v",
		sweeps, m.Common().Size(), s.perplexity, slices.Min(priors.Doc), slices.Max(priors.Doc), s.alphaSum, s.beta, s.growth, m.Common().Summary.Facts)
	return s
}

func TestTwentyThousandSweepsWithLearnedPriors(t *testing.T) {
	modeltest.Long(t)
	opts := read.Options{Want: read.WantTokens, Label: "label", Covariates: []string{"label"}}
	opts.MaxVocab = 1000
	set, err := read.Load(t.Context(), []string{realdata.Path(t, "cora/docs.jsonl.gz")}, opts)
	must(t, err)
	order := random.New(1, "split").Rand().Perm(set.Rows())
	training, heldOut := set.Pick(order[:500]), set.Pick(order[500:])
	t.Logf("%d documents, %d tokens and %d words; %d documents are held out", training.Rows(), len(training.Corpus.Words), set.Cols(), heldOut.Rows())
	for _, model := range []string{"lda", "lda method=exact", "hdp", "nplda bursty=true", "metalda"} {
		t.Run(model, func(t *testing.T) {
			usual, long := soak(t, model, usualSweeps, training, heldOut), soak(t, model, soakSweeps, training, heldOut)
			// Two states of one chain differ by a percent or so.
			if !(long.perplexity < 1.02*usual.perplexity) {
				t.Error("the held-out perplexity has decayed")
			}
			near := func(a, b float64) bool { return a < 2*b && b < 2*a }
			if !near(long.alphaSum, usual.alphaSum) || !near(long.beta, usual.beta) {
				t.Error("the priors have drifted")
			}
			// The curve takes 16 bytes for each tenth sweep.
			if long.growth > 256<<10 {
				t.Error("the heap has grown")
			}
		})
	}
}
