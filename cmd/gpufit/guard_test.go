package main

import (
	"os"
	"testing"
)

func TestAForgottenOutputNameCostsNoData(t *testing.T) {
	s := newShell(t)
	s.ok("fit lda notes.csv -k 2 --iters 1 -o m.gpufit")
	before := s.read("new-notes.csv")
	for _, command := range []string{"fit lda -k 2", "prepare", "report m.gpufit"} {
		s.fails(1, command+" -o new-notes.csv notes.csv", "named like an input")
	}
	if s.read("new-notes.csv") != before {
		t.Error("the file was replaced")
	}
}

func TestResultsDoNotBecomeAFoldersDocuments(t *testing.T) {
	s := newShell(t)
	s.must(os.Mkdir(s.path("docs"), 0o777))
	s.write("docs/a.txt", "ant bee")
	s.write("docs/b.txt", "cat dog")
	s.ok("fit lda docs -k 2 --iters 1 -o docs/m.gpufit")
	s.fails(2, "report docs/m.gpufit docs -o docs/page.html", "would later be read")
	s.fails(2, "export docs/m.gpufit docs --to mallet -o docs/out", "would later be read")
	s.ok("report docs/m.gpufit docs --glob *.txt -o docs/page.html")
}
