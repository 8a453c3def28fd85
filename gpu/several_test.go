//go:build gpu

package gpu

import (
	"reflect"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
	"github.com/gpufit/gpufit/split"
)

// fitOn fits LDA on the first so many GPUs, each with that much memory, and returns the notices too.
func fitOn(t *testing.T, gpus int, memory int64, set *data.Set, topics, sweeps int) (model *lda.Model, notices string) {
	devices := []kernels.Backend{emulator.Open(t, Open)}
	if len(given(Devices())(t).Devices) < gpus {
		t.Skipf("this needs %d GPUs", gpus)
	}
	for index := 1; index < gpus; index++ {
		devices = append(devices, emulator.Open(t, func(int) (*Backend, error) { return Open(index) }))
	}
	b := split.New(split.Options{Memory: memory, Notice: func(text string) { notices += text + "\n" }}, devices[0], devices[1:]...)
	model = given(lda.Fit(t.Context(), b, set, lda.Config{Topics: topics, Options: train.Options{Iterations: sweeps}}))(t)
	return model, notices
}

func TestSeveralGPUsAndStreamingFitTheSameLDA(t *testing.T) {
	const topics, sweeps = 3, 2
	set := given(synth.Corpus(synth.Text{Tokens: 4400, Docs: 220, Words: 20, Topics: topics}))(t)
	spec := kernels.TokenSpec{Corpus: given(set.Tokens())(t), Topics: topics}
	want, _ := fitOn(t, 1, 0, set, topics, sweeps)
	for name, c := range map[string]struct{ gpus, streams int }{"streamed": {1, 1}, "two": {2, 0}, "two streamed": {2, 2}} {
		t.Run(name, func(t *testing.T) {
			var memory int64
			if c.streams > 0 {
				part := spec
				part.Corpus = spec.Corpus.Slice(0, spec.Corpus.Docs()/c.gpus)
				memory = withoutDocs(nil, part) + 11_000
			}
			got, notices := fitOn(t, c.gpus, memory, set, topics, sweeps)
			if !reflect.DeepEqual(got.Topics.Counts, want.Topics.Counts) || !reflect.DeepEqual(got.Topics.Priors, want.Topics.Priors) {
				t.Error("the model differs from one GPU's")
			}
			if strings.Count(notices, "stream through") != c.streams {
				t.Errorf("the notices are %q", notices)
			}
		})
	}
}

// A table that is larger than each GPU's memory is swept in blocks. The counts must still be the tokens'.
func TestSeveralGPUsShardALargeTable(t *testing.T) {
	const topics, memory = 16, 120 << 10
	set := given(synth.Corpus(synth.Text{Tokens: 200, Docs: 10, Words: 1000, Topics: 4}))(t)
	corpus := given(set.Tokens())(t)
	if table := int64(8 * corpus.Vocabulary * topics); table < memory {
		t.Fatalf("the table takes only %d bytes", table)
	}
	model, notices := fitOn(t, 2, memory, set, topics, 2)
	if !strings.Contains(notices, "blocks of words") {
		t.Errorf("the notices are %q", notices)
	}
	want, got, counts := make([]int64, corpus.Vocabulary), make([]int64, corpus.Vocabulary), model.Topics.Counts
	for _, w := range corpus.Words {
		want[w]++
	}
	for w := range got {
		for _, n := range counts.Count[counts.Offsets[w]:counts.Offsets[w+1]] {
			got[w] += n
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Error("the words' counts are not their frequencies")
	}
}
