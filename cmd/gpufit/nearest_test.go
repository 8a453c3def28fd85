package main

import (
	"archive/zip"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data/vectors"
	"github.com/gpufit/gpufit/models/glove"
)

func TestWordVectorsAreShownAndExported(t *testing.T) {
	s := newShell(t)
	s.ok("fit glove notes.csv -k 8 --stem english -o m")
	s.contains(s.ok("show m"), "nearest words", "--words", "largest loadings")
	var shown struct{ Nearest []shownWord }
	s.must(json.Unmarshal([]byte(s.ok("show m --words Telescopes,dough -n 4 --json")), &shown))
	if n := shown.Nearest; len(n) != 2 || n[0].Word != "telescope" || len(n[1].Nearest) != 4 || n[1].Tokens == 0 {
		t.Fatalf("got %+v", n)
	}
	s.fails(exitFailure, "show m --words dough,the", `"the" is not one of`)

	s.ok("export m --to vectors -o out")
	model, err := glove.Load(s.path("m"))
	s.must(err)
	words, values, err := vectors.Read(t.Context(), strings.NewReader(s.read("out/vectors.txt")))
	if s.must(err); !slices.Equal(words, model.Schema.Columns) || !slices.Equal(values.Transposed().Values, model.Components.Values) {
		t.Error("the export does not hold the model's vectors")
	}
	s.ok("fit etm notes.csv --vectors out/vectors.txt -k 3 --iters 2 -o other")
	s.ok("fit metalda notes.csv --vectors out/vectors.txt -k 3 --iters 2 -o other")
	s.fails(exitUsage, "show other --words dough", "word vectors")
	s.fails(exitUsage, "export other --to vectors -o out", "word vectors")
}

func TestWordOrderSurvivesPreparingAndItsLossIsNamed(t *testing.T) {
	s := newShell(t)
	components := func(input string) string {
		s.ok("fit glove " + input + " -k 4 --iters 3 -o m")
		archive, err := zip.OpenReader(s.path("m"))
		s.must(err)
		defer func() { s.must(archive.Close()) }()
		member, err := archive.Open("components.npy")
		s.must(err)
		contents, err := io.ReadAll(member)
		s.must(err)
		return string(contents)
	}
	s.ok("prepare notes.csv -o notes.corpus")
	if want := components("notes.csv"); components("notes.corpus") != want || components("notes.csv --memory 64M") != want {
		t.Error("a prepared corpus, or text kept on disk, gives other vectors")
	}
	s.fails(exitFailure, "fit glove notes.corpus --min-df 4 -o new", "order of the words was lost")
	s.ok("prepare notes.csv --min-df 4 -o other.corpus")
	s.fails(exitFailure, "eval m other.corpus", "give the text itself")

	s.ok("bench glove --docs 30 --words 40 -k 3 --write bag.uci")
	_, notices := s.exits(0, "fit glove bag.uci -k 3 -o bag")
	s.contains(notices, "no word order")
	s.contains(s.ok("show bag --words 7"), "shuffled", "nearest words")
	s.object("eval bag bag.uci", "loss")
}
