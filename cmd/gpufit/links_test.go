package main

import (
	"encoding/csv"
	"strings"
	"testing"
)

// writeLinks links each of the sample's notes to the next, and returns the file's name.
func (s *shell) writeLinks() string {
	rows, err := csv.NewReader(strings.NewReader(s.read("notes.csv"))).ReadAll()
	s.must(err)
	links := "source,target\n"
	for r := 2; r < len(rows); r++ {
		links += rows[r-1][0] + "," + rows[r][0] + "\n"
	}
	s.write("edges", links)
	return "edges"
}

func TestLinks(t *testing.T) {
	s := newShell(t)
	fit := "fit rtm notes.csv -k 3 --iters 5 --links " + s.writeLinks()
	s.ok(fit + " -o m")
	s.contains(s.ok("predict m new-notes.csv --top 2"), "id,topic,link_1,score_1,link_2,score_2,tokens")
	s.write("new.txt", "x1 x2\n")
	s.object("eval m new-notes.csv --links new.txt", "auc", "perplexity")
	links := strings.Fields(s.read("edges"))
	first, _, _ := strings.Cut(links[1], ",")
	_, third, _ := strings.Cut(links[2], ",")
	s.write("held.csv", links[0]+"\n"+first+","+third+"\n")
	scores, notices := s.exits(0, "eval m notes.csv --links held.csv")
	s.contains("\n"+scores, "\nauc ")
	s.contains(notices, "no score but auc is a held-out one")

	s.fails(exitFailure, "eval m notes.csv --links new.txt", `"x1"`)
	s.fails(exitFailure, "select rtm notes.csv -k 2 --links new.txt", `"x1"`)
	s.fails(exitFailure, fit+" -o edges", "edges")
	s.contains(s.read("edges"), "source,target")
	s.fails(exitUsage, "fit rtm notes.csv -o new", "--links")
	s.fails(exitUsage, "fit lda notes.csv --links edges -o new", "takes no links")
	s.fails(exitUsage, "predict m notes.csv --links edges", "reads no links")
	s.fails(exitUsage, "predict m notes.csv --top 101", "at most 100")
}
