package main

import (
	"fmt"
	"strings"
	"testing"
)

// withDiary returns a shell with a model of a small, dated table.
func withDiary(t *testing.T) *shell {
	s, table := newShell(t), "id,year,text\n"
	for i := range 40 {
		table += fmt.Sprintf("d%d,%d,%s\n", i, 1990+i%4, []string{"Harbour ships sail", "Orchard apples ripen", "Violins play sonatas"}[i%3])
	}
	s.write("diary.csv", table)
	s.ok("fit lda diary.csv -k 3 --iters 20 -o diary.gpufit")
	return s
}

func TestReportCommand(t *testing.T) {
	s := withDiary(t)
	s.object("report diary.gpufit -o alone.html", "model", "files")
	s.contains(s.read("alone.html"), "<title>diary.gpufit</title>", `"harbour"`)
	if strings.Contains(s.read("alone.html"), "Harbour ships") {
		t.Error("the page of the model alone holds a document's text")
	}
	s.ok("report diary.gpufit diary.csv --time year --title Diary -o rich.html")
	s.contains(s.read("rich.html"), "<title>Diary</title>", "Harbour ships sail", `"name":"1993"`)

	s.fails(2, "report diary.gpufit", "-o")
	s.fails(2, "report diary.gpufit --time year -o a.html", "INPUT")
	s.fails(1, "report diary.gpufit -o diary.gpufit", "is the input")
	s.fails(1, "report diary.gpufit diary.csv -o diary.csv", "is the input")
}

func TestExportCommand(t *testing.T) {
	s := withDiary(t)
	s.object("export diary.gpufit diary.csv --to MALLET -o new/folder", "model", "files")
	s.contains(s.read("new/folder/corpus.txt"), "d1\tnone\t orchard apples ripen\n")
	s.ok("export diary.gpufit diary.csv --time year -o tables")
	s.contains(s.read("tables/by_time.csv"), "period,rows,topic_0,topic_1,topic_2\n1990,10,")
	if s.ok("predict diary.gpufit diary.csv") != s.read("tables/rows.csv") {
		t.Error("rows.csv is not what predict writes")
	}

	s.fails(2, "export diary.gpufit --to xml -o out", "csv, npy, mallet, pyldavis, graphml")
	s.fails(1, "export diary.gpufit -o diary.csv", "not a folder")
	s.write("summary.csv", s.read("diary.csv"))
	s.fails(1, "export diary.gpufit summary.csv -o .", "is the input")
	s.ok("fit kmeans diary.csv -k 2 -o clusters.gpufit")
	s.fails(2, "export clusters.gpufit --to mallet -o out", "this is kmeans")
	if s.exists("out") {
		t.Error("a refused export made its folder")
	}
}
