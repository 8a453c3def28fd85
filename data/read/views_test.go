package read

import (
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
)

const (
	viewTable = "id,title,body\nx,oak,elm oak elm\ny,,cod\nz,eel,NA\n"
	viewRows  = "title:eel title:oak body:elm body:cod body:oak | x: 0 1 2 0 1 | y: 0 0 0 1 0 | z: 1 0 0 0 0"
	titles    = "id,text\nx,oak\ny,\nz,eel\n"
	twoByTwo  = "%%MatrixMarket matrix coordinate integer general\n2 2 2\n1 1 2\n2 2 1\n"
)

var byColumn, byInput = Options{Views: []string{"title", "body"}}, Options{WantViews: true}

func TestViewsOfATable(t *testing.T) {
	late := strings.Repeat(`{"title":"","pad":"`+strings.Repeat("x", 300)+`"}`+"\n", 1100) + `{"title":"oak","body":"elm"}` + "\n"
	inFolder(t, "late.jsonl", late)
	if set := mustLoad(t, byColumn, "late.jsonl"); renderRow(set, 1100) != "1 1" {
		t.Errorf("a view that the first records lack gives %s", renderRow(set, 1100))
	}
	check(t, []example{
		{name: "columns", files: file("a.csv", viewTable), opts: byColumn, want: viewRows},
		{name: "records", files: file("a.jsonl", `{"id":"x","title":["oak"],"body":"elm oak elm"}`+"\n"+`{"id":"y","body":"cod"}`+"\n"+`{"id":"z","title":"eel","body":null}`), opts: byColumn, want: viewRows},
		{name: "two tables", files: file("a.csv", "id,title,body\nx,oak,elm oak elm\n", "b.csv", "Body,id,Title\ncod,y,\n,z,eel\n"), paths: file("a.csv", "b.csv"), opts: byColumn, want: viewRows},
		{name: "no such column", files: file("a.csv", titles), opts: byColumn, want: `error: --views: there is no column "title"`},
		{name: "not named", files: file("a.csv", viewTable), opts: byInput, want: `error: its columns are "id", "title", "body"`},
		{name: "one view", files: file("a.csv", viewTable), opts: Options{Views: file("body")}, want: "error: two views or more"},
		{name: "named twice", files: file("a.csv", viewTable), opts: Options{Views: file("body", "Body")}, want: `error: two views are called "Body"`},
		{name: "no words", files: file("a.csv", "title,body\n,oak\n,elm\n"), opts: byColumn, want: `error: a.csv: the view "title": none of the 2 documents`},
		{name: "a matrix", files: file("a.mtx", twoByTwo), opts: byColumn, want: "error: holds only one view"},
	})
}

func TestAnInputForEachView(t *testing.T) {
	both := file("title=a.csv", "body=b.csv")
	check(t, []example{
		{name: "by id", files: file("a.csv", titles, "b.csv", "id,text\nz,\nx,elm oak elm\ny,cod\n"), paths: both, opts: byInput, want: viewRows},
		{name: "by order", files: file("title.csv", titles, "body.txt", "elm oak elm\ncod\n\n"), paths: file("title.csv", "body.txt"), opts: byInput, want: viewRows, notice: "same order"},
		{name: "matrices", files: file("a.mtx", twoByTwo, "a.words", "up\ndown\n"), paths: file("p=a.mtx", "q=a.mtx"), opts: Options{WantViews: true, Vocab: "q=a.words"}, want: "p:0 p:1 q:up q:down | 2 0 2 0 | 0 1 0 1"},
		{name: "stems beside counts", files: file("a.txt", "oaks\noak\n", "b.mtx", twoByTwo), paths: file("a.txt", "b.mtx"), opts: Options{WantViews: true, Tokenizer: data.Tokenizer{Stem: "english"}}, want: "a:oak b:0 b:1 | 1 2 0 | 1 0 1"},
		{name: "stems of no text", files: file("a.mtx", twoByTwo), paths: file("p=a.mtx", "q=a.mtx"), opts: Options{WantViews: true, Tokenizer: data.Tokenizer{Stem: "english"}}, want: "error: apply to raw text"},
		{name: "a lacking id", files: file("a.csv", titles, "b.csv", "id,text\nx,elm\ny,cod\nw,oak\n"), paths: both, opts: byInput, want: `error: the view "body" (b.csv) lacks the id "z"`},
		{name: "an id twice", files: file("a.csv", titles, "b.csv", "id,text\nx,elm\ny,cod\nx,oak\n"), paths: both, opts: byInput, want: `error: rows 1 and 3 of the view "body" (b.csv) both have the id "x"`},
		{name: "fewer rows", files: file("a.csv", titles, "b.mtx", twoByTwo), paths: file("a.csv", "b.mtx"), opts: byInput, want: `error: (b.mtx) has 2 rows, but the view "a" (a.csv) has 3`},
		{name: "two orders", files: file("a.csv", titles, "b.csv", "id,text\nz,elm\nx,oak\ny,cod\n", "c.txt", "elm\noak\ncod\n"), paths: file("a.csv", "b.csv", "c.txt"), opts: byInput, want: "error: in different orders"},
		{name: "half named", files: file("a.csv", titles, "b.csv", titles), paths: file("title=a.csv", "b.csv"), opts: byInput, want: "error: say which view b.csv holds"},
	})
}

func TestViewsLikeAModel(t *testing.T) {
	inFolder(t, "a.csv", viewTable)
	like := Options{Like: &mustLoad(t, byColumn, "a.csv").Schema}
	const words = "title:eel title:oak body:elm body:cod body:oak | "
	check(t, []example{
		{name: "the same", files: file("a.csv", viewTable), opts: like, want: viewRows},
		{name: "a column absent", files: file("a.csv", "body\noak eel\n"), opts: like, want: words + "0 0 0 0 1", notice: `no column "title"`},
		{name: "absent from one table", files: file("a.csv", "body\noak\n", "b.csv", "title\noak\n"), paths: file("a.csv", "b.csv"), opts: like, want: words + "0 0 0 0 1 | 0 1 0 0 0"},
		{name: "an input absent", files: file("a.txt", "oak eel\n"), paths: file("Body=a.txt"), opts: like, want: words + "0 0 0 0 1", notice: `no input holds the view "title"`},
		{name: "which view", files: file("a.txt", "oak eel\n"), opts: like, want: "error: say which, as title=FILE"},
		{name: "other columns", files: file("a.csv", titles), opts: like, want: "error: none of the model's views"},
		{name: "another view", files: file("a.txt", "oak\n"), paths: file("tags=a.txt"), opts: like, want: `error: the model has no view "tags"`},
	})
}

func TestPreparedViews(t *testing.T) {
	inFolder(t, "a.csv", viewTable, "b.csv", "title,body\nash oak,cod\n")
	for _, name := range []string{"a", "b"} {
		if _, err := Prepare(t.Context(), file(name+".csv"), byColumn, name+".corpus"); err != nil {
			t.Fatal(err)
		}
	}
	direct, opened := mustLoad(t, byColumn, "a.csv"), mustLoad(t, byInput, "a.corpus")
	if render(opened) != viewRows || opened.Hash() != direct.Hash() {
		t.Errorf("the corpus is %s", render(opened))
	}
	if (&data.Set{Corpus: direct.Corpus}).Hash() == direct.Hash() {
		t.Error("the views are not in the hash")
	}
	if other := mustLoad(t, Options{Like: &opened.Schema}, "b.corpus"); renderRow(other, 0) != "0 1 0 1 0" || other.Unknown[0] != 1 {
		t.Errorf("a corpus with other words gives %s", render(other))
	}
	if _, err := Load(t.Context(), file("a.corpus"), Options{MaxVocab: 2}); err == nil || !strings.Contains(err.Error(), "prepare it again") {
		t.Errorf("pruning gave %v", err)
	}
}

func FuzzValueFor(f *testing.F) {
	f.Add("title,body", "x")
	f.Fuzz(func(t *testing.T, first, second string) {
		if strings.Contains(first+second, "=") {
			return
		}
		names, option := file("a", "b", "c"), "a="+first+",B="+second
		if valueFor(option, "a", names) != first || valueFor(option, "b", names) != second || valueFor(option, "c", names) != "" || valueFor(first, "c", names) != first {
			t.Errorf("%q is misread", option)
		}
	})
}
