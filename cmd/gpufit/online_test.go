package main

import (
	"math"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/models/lda"
)

// pipes runs a command line on a file as its standard input.
func (s *shell) pipes(name, line string) {
	s.Helper()
	cmd := s.command(line)
	cmd.Stdin = strings.NewReader(s.read(name))
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("gpufit %s: %v\n%s", line, err, out)
	}
}

func TestOnlineLDAReadsAPipeAndUpdatesAModel(t *testing.T) {
	s := newShell(t)
	s.ok("fit lda notes.csv --method online -k 3 --stem english -o old.gpufit")
	s.pipes("notes.csv", "fit lda - --method online -k 3 --stem english -o piped.gpufit")
	if s.read("piped.gpufit") != s.read("old.gpufit") {
		t.Error("a pipe gives another model than its file")
	}
	s.pipes("new-notes.csv", "fit lda - --from old.gpufit -o new.gpufit")
	s.contains(s.ok("show new.gpufit"), "earlier model")
	s.ok("export new.gpufit new-notes.csv --to mallet -o mallet")

	held := func(name string) (tokens float64) {
		m, err := lda.Load(s.path(name))
		s.must(err)
		for _, total := range m.Topics.Counts.Totals() {
			tokens += float64(total) / float64(m.Topics.Samples)
		}
		return tokens
	}
	added := s.object("predict old.gpufit new-notes.csv -o rows.csv", "tokens")["tokens"].(float64)
	if got := held("new.gpufit") - held("old.gpufit"); math.Abs(got-added) > 1 {
		t.Errorf("the update added %g tokens, and the input has %g that the model knows", got, added)
	}

	s.fails(2, "fit lda new-notes.csv --from old.gpufit --min-df 2 -o x.gpufit", "--min-df")
	s.fails(2, "fit lda new-notes.csv --from old.gpufit --method vb -o x.gpufit", "--method online")
	s.fails(1, "fit lda new-notes.csv --from old.gpufit -o old.gpufit", "old.gpufit")
}
