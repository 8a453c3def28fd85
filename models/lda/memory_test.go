package lda_test

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
)

func limitMemory(t *testing.T, bytes int64) {
	before := memory.Limit
	t.Cleanup(func() { memory.Limit = before })
	memory.Limit = func() int64 { return bytes }
}

func expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "not enough memory for "+want) {
		t.Errorf("got %v, want a refusal of %s", err, want)
	}
}

func TestTablesThatCannotFitAreRefusedEarly(t *testing.T) {
	set := &data.Set{Corpus: data.NewCorpus(1000, []uint32{0, 999})}
	cfg := lda.Config{Topics: 10000, Options: train.Options{Iterations: 2}}
	path := filepath.Join(t.TempDir(), "model")
	limitMemory(t, 64<<20) // room for one table of 38 MiB
	if err := models.Save(path, fit(t, set, cfg)); err != nil {
		t.Fatal(err)
	}

	cfg.Progress = func(train.Progress) { t.Error("the refusal did not come by the end of the first sweep") }
	cfg.Method = lda.Exact
	_, err := lda.Fit(t.Context(), backend, set, cfg)
	expectRefusal(t, err, "10000 topics × 1000 words: 38.1 MiB needed")

	limitMemory(t, 32<<20)
	cfg.Method = lda.Mean
	_, err = lda.Fit(t.Context(), nil, set, cfg) // The backend is not reached.
	expectRefusal(t, err, "10000 topics × 1000 words")
	_, err = lda.Load(path)
	expectRefusal(t, err, "its 10000 × 1000 components")

	run, err := backend.OpenTokens(kernels.TokenSpec{Corpus: set.Corpus, Topics: cfg.Topics})
	if err != nil {
		t.Fatal(err)
	}
	priors := kernels.Priors{Doc: slices.Repeat([]float32{1}, cfg.Topics), Word: 1}
	expectRefusal(t, run.Sweep(kernels.Sweep{Priors: priors, Table: kernels.TableDrawn}), "a table of 1000 words × 10000 topics")
}

func TestTokensThatCannotFitGoToDisk(t *testing.T) {
	doc := make([]uint32, 1<<12)
	for i := range doc {
		doc[i] = uint32(i % 7)
	}
	set := &data.Set{Corpus: data.NewCorpus(7, slices.Repeat([][]uint32{doc}, 600)...)}
	cfg := lda.Config{Topics: 3, Options: train.Options{Iterations: 2}}
	whole := fit(t, set, cfg)
	runtime.GC()
	limitMemory(t, memory.Limit()-memory.Free()+8<<20)
	if onDisk := fit(t, set, cfg); !slices.Equal(onDisk.Components.Values, whole.Components.Values) {
		t.Error("the topics differ")
	}
	defer func(before string) { memory.Scratch = before }(memory.Scratch)
	memory.Scratch = filepath.Join(t.TempDir(), "gone")
	runtime.GC()
	if _, err := lda.Fit(t.Context(), backend, set, cfg); err == nil || !strings.Contains(err.Error(), "gone") {
		t.Errorf("with no folder for the tokens' topics, got %v", err)
	}
}
