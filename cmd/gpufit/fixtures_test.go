package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
	"github.com/gpufit/gpufit/models/modeltest"
)

// inputLike returns a few rows that a model with this schema takes.
func inputLike(spec models.Spec, schema data.Schema) *data.Set {
	const rows = 6
	if schema.Tensors != nil { // whose model has a column for each level, and not for each cell
		schema.Width, schema.Columns = 0, nil
		for _, tensor := range schema.Tensors {
			schema.Width += tensor.Width()
		}
	}
	set := &data.Set{Schema: schema}
	switch {
	case schema.Ratings != nil:
		return data.NewRatings([]string{"1", "2"}, schema.Columns[:2], []float32{1, 2})
	case schema.Graph:
		return data.NewGraph(data.NewLinks([]string{"1", "2"}, []string{"2", "3"}, nil))
	case schema.Rankings != nil:
		set.Corpus = data.NewCorpus(schema.Width, []uint32{0, 1}, []uint32{1})
	case spec.Input == models.Counts || schema.Tokenizer != nil:
		last := uint32(schema.Width - 1)
		set.Corpus = data.NewCorpus(schema.Width, slices.Repeat([][]uint32{{0, 1, 1, 2, last, last}}, rows)...)
	default:
		set.Dense = data.NewDense(rows, schema.Width)
		for i := range set.Dense.Values {
			set.Dense.Values[i] = float32(i % 7)
		}
	}
	return set
}

// The saved files are never rewritten: every later release must open and use them.
func TestEveryModelHasASavedFileThatStillWorks(t *testing.T) {
	s, found := newShell(t), map[string]bool{}
	paths, err := filepath.Glob("../../models/*/testdata/*.gpufit")
	s.must(err)
	for _, path := range paths {
		file, err := os.ReadFile(path)
		s.must(err)
		s.write("m", string(file))
		model, err := catalog.Load(s.path("m"))
		s.must(err)
		spec, err := catalog.Find(model.Common().Model)
		s.must(err)
		found[spec.Name] = true
		errs := useModel(t, model, s.path("m"), inputLike(spec, model.Common().Schema))
		s.must(os.RemoveAll(s.path("m-tables")))
		for _, use := range []string{"show", "report", "export", "input", "predict"} { // Scores may need labels or links.
			if errs[use] != nil {
				t.Errorf("%s: %s: %v", path, use, errs[use])
			}
		}
	}
	for _, spec := range catalog.All() {
		if !found[spec.Name] {
			t.Errorf("no testdata folder under models has a saved file of %s", spec.Name)
		}
	}
}

func TestFilesOfOtherReleases(t *testing.T) {
	s := newShell(t)
	fixture := func(path string) []byte {
		file, err := os.ReadFile(filepath.Join("..", "..", path))
		s.must(err)
		return file
	}
	model, checkpoint, corpus := fixture("models/lda/testdata/v1.gpufit"), fixture("models/lda/testdata/v1.checkpoint"), fixture("data/prepared/testdata/v1.corpus")
	s.write("corpus", string(corpus))
	s.ok("fit lda corpus -k 2 --iters 2 -o m")
	s.ok("predict m corpus")

	corpus[8]++ // the version
	s.write("corpus", string(corpus))
	s.fails(exitFailure, "fit lda corpus -o m", "format version 2, and this release reads version 1: upgrade gpufit")
	const newer, upgrade = "manifest.json /format 2", "format version 2, and this release reads up to 1: upgrade gpufit"
	s.write("m", string(modeltest.Edit(t, model, newer)))
	s.fails(exitFailure, "show m", upgrade)
	s.write("new.checkpoint", string(modeltest.Edit(t, checkpoint, newer)))
	s.fails(exitFailure, "fit lda notes.csv --resume -o new", upgrade)
	s.write("m", string(modeltest.Edit(t, model, `manifest.json /model "later"`)))
	s.contains(s.fails(exitFailure, "predict m notes.csv", `the model "later"`), "upgrade gpufit")
}
