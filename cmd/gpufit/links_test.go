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

func TestGraph(t *testing.T) {
	s := newShell(t)
	const triangles = "1\t2\n2\t10\n10\t1\n10\t4\n4\t5\n5\t007\n007\t4\n"
	s.write("edges.tsv", triangles)
	s.write("pairs.tsv", triangles)
	s.write("teams.csv", "id,label\n5,x\n1,y\n007,x\n10,y\n")
	s.contains(s.ok("fit spectral edges.tsv -k 2 -o m"), "1 of 7", "conductances")
	s.contains(s.ok("predict m pairs.tsv"), "id,cluster,support\n1,0,1\n2,0,1\n4,1,", "\n007,1,1\n")
	s.object("eval m pairs.tsv --label teams.csv", "nmi", "modularity", "normalized_cut")
	s.ok("export m --to csv -o tables")
	s.contains(s.read("tables/cut.csv"), "conductance")

	s.fails(exitFailure, "fit spectral pairs.tsv -k 2 -o new", "--graph yes")
	s.contains(s.ok("fit spectral pairs.tsv -k 2 --graph no -o new"), "neighbours")
	s.fails(exitFailure, "fit spectral edges.tsv -k 2 --label teams.csv -o teams.csv", "teams.csv")
	s.fails(exitFailure, "fit spectral edges.tsv -k 2 --neighbours 3 -o new", "a graph already")
	s.fails(exitFailure, "fit kmeans edges.tsv --graph yes -o new", "spectral does")
	s.fails(exitUsage, "fit spectral teams.csv --links edges.tsv -o new", "as the input")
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
