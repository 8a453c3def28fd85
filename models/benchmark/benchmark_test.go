package benchmark

import (
	"reflect"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
)

func TestEveryBackendDoesTheSameWork(t *testing.T) {
	set, err := synth.Corpus(synth.Text{Docs: 100, Words: 200, Topics: 3})
	if err != nil {
		t.Fatal(err)
	}
	config := &lda.Config{Topics: 3}
	runs, err := Compare(t.Context(), config, set, cpu.New(1), cpu.New(2))
	if err != nil {
		t.Fatal(err)
	}
	for _, run := range runs {
		m := run.Model.Common()
		// The whole fit includes the iterations, so it cannot have the higher rate.
		if whole := float64(m.Summary.Tokens) * (DefaultIterations - 1) / run.Fit.Seconds(); run.Iterations != DefaultIterations || m.Summary.Rows != 90 || !(run.Rate >= whole) {
			t.Errorf("%d iterations on %d rows, at %g %s/s against %g overall", run.Iterations, m.Summary.Rows, run.Rate, run.Unit, whole)
		}
	}
	if perplexity := models.ScoreOf(runs[0].Scores, "perplexity"); !(perplexity < 0.75*float64(set.Cols())) || !reflect.DeepEqual(runs[0].Scores, runs[1].Scores) {
		t.Errorf("the scores are %v and %v", runs[0].Scores, runs[1].Scores)
	}
	if config.Iterations != 0 || config.Progress != nil {
		t.Error("the caller's configuration was changed")
	}
}
