package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/models/lda"
)

// Each of the sample's notes has one theme, so α is learned to be tiny.
func TestAModelOfPureDocumentsServesMixedOnes(t *testing.T) {
	s := newShell(t)
	s.ok("fit lda notes.csv -k 6 -o m")
	model, err := lda.Load(s.path("m"))
	if s.must(err); model.Topics.Priors.DocSum() > 0.1 {
		t.Fatalf("alpha is %v, which is not tiny", model.Topics.Priors.Doc)
	}
	s.ok("predict m new-notes.csv -o pure.csv")
	notes, pure := s.table("new-notes.csv")[:6], s.table("pure.csv")
	var mixed strings.Builder
	for _, a := range notes {
		for _, b := range notes {
			fmt.Fprintln(&mixed, a["text"], a["text"], b["text"])
		}
	}
	s.write("mixed.txt", mixed.String())
	s.ok("predict m mixed.txt -o mixed.csv")
	value := func(row map[string]string, column string) float64 {
		v, err := strconv.ParseFloat(row[column], 64)
		s.must(err)
		return v
	}
	worst := 0.0
	for i, row := range s.table("mixed.csv") {
		a, b := pure[i/6], pure[i%6]
		if a["id"] == b["id"] {
			continue
		}
		got, want := value(row, "topic_"+b["topic"]), value(b, "tokens")/value(row, "tokens")
		if worst = max(worst, math.Abs(got-want)); !(math.Abs(got-want) < 0.15) {
			t.Errorf("%s is %.2f of a text with %s, and its topic gets %.2f", b["id"], want, a["id"], got)
		}
	}
	t.Logf("under an alpha of %v, the lesser theme's share is off by at most %.3f", model.Topics.Priors.Doc, worst)
}
