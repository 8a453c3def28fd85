package main

import (
	"strings"
	"testing"
)

func TestShowPointsPastWordsThatAllTopicsShare(t *testing.T) {
	s := newShell(t)
	const common, hint = "actin actin actin tubulin tubulin tubulin ", "--by distinctiveness"
	s.write("cells.txt", strings.Repeat(common+"insulin\n"+common+"myosin\n", 20))
	s.ok("fit multinomial cells.txt -k 2 --max-df 1.0 -o cells")
	s.ok("fit lda notes.csv -k 6 --iters 100 -o notes")
	for line, want := range map[string]bool{"show cells -n 2": true, "show cells -n 2 --by probability": false, "show notes": false} {
		if _, notices := s.exits(0, line); strings.Contains(notices, hint) != want {
			t.Errorf("%s says %q", line, notices)
		}
	}
}
