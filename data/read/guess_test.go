package read

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"

	"github.com/gpufit/gpufit/data"
)

func TestDocumentsAreNotTakenForIDsOrLabels(t *testing.T) {
	const a, b = "my doctor says that it is serious", "we could not pay the rent in May"
	check(t, []example{
		{name: "beside numbers", files: file("t.csv", "post,x,y\n"+a+",1,2\n"+b+",3,4\n"), want: "x y | 1 2 | 3 4", notice: `--columns): "post"`},
		{name: "short, by its name", files: file("t.csv", "comment,x,y\ntoo dear,1,2\nrude staff,3,4\n"), want: "x y | 1 2 | 3 4"},
		{name: "as the index", files: file("t.csv", ",text\n"+a+",ant\n"+b+",bee\n"), want: "ant | bee"},
		{name: "as the target", files: file("t.csv", "text,target\nant,"+a+"\nbee,"+b+"\n"), want: "ant | bee"},
		{name: "unspaced", files: file("t.csv", "text,target\nant,医生说我的病情很严重\nbee,五月的房租我们付不起\n"), want: "ant | bee"},
		{name: "called id", files: file("t.csv", "id,text\n"+a+" "+b+",ant\n"), want: "ant"},
		{name: "a path called id", files: file("t.csv", "id,text\nAnnual report of 2020 final.pdf,ant\n"), want: "Annual report of 2020 final.pdf: ant"},
		{name: "on request", files: file("t.csv", "text,target\nant,"+a+"\n"), opts: Options{Label: "target"}, want: a + ": ant"},
		{name: "a long label that recurs", files: file("t.csv", "text,label\nant,"+a+"\nbee,"+a+"\n"), want: a + ": ant | " + a + ": bee"},
		{name: "names of several words", files: file("t.csv", "car,x,y\nMazda RX4 Wag,1,2\nHornet 4 Drive,3,4\n"), want: "x y | Mazda RX4 Wag: 1 2 | Hornet 4 Drive: 3 4"},
	})
}

func TestIndexColumnsAreNeverFitted(t *testing.T) {
	var examples []example
	for _, names := range []string{",index", ",Unnamed: 0", "Unnamed: 0.1,Unnamed: 0", "level_0,index", ","} {
		examples = append(examples, example{name: names, files: file("t.csv", names+",x,y\n0,71,1.5,2\n1,38,3,4\n"), want: "x y | 0: 1.5 2 | 1: 3 4"})
	}
	examples = append(examples, example{name: "run together", files: file("t.csv", "userid,PMID,paid\n7,31,1\n4,52,0\n"), want: "paid | 7: 1 | 4: 0"})
	check(t, append(examples, example{name: "a measured index", files: file("t.csv", "x,index\n1,2\n3,4\n"), want: "x index | 1 2 | 3 4"}))
}

func TestOneLostIDDoesNotCostTheOthers(t *testing.T) {
	table := "post_id,text\n,ant\n"
	for i := range 30 {
		table += fmt.Sprintf("p%d,bee\n", i)
	}
	inFolder(t, "t.csv", table)
	if got := render(mustLoad(t, Options{}, "t.csv")); !strings.HasPrefix(got, ": ant | p0: bee") {
		t.Errorf("got %s", got)
	}
}

func TestHeadersAreToldFromDocuments(t *testing.T) {
	check(t, []example{
		{name: "unspaced", files: file("t.csv", strings.Repeat("春", 20)+"\nant\n"), want: strings.Repeat("春春 ", 19) + "| ant"},
		{name: "a form's long name", files: file("t.csv", "Timestamp,Please tell us what you thought of it\n1/2/2024 10:00,ant bee cat\n1/3/2024 9:30,dog eel fox\n"), want: "ant bee cat | dog eel fox"},
		{name: "in doubt", files: file("t.csv", "great bread\nant\n"), want: "ant", notice: "pass --header no if it is a document"},
	})
}

// workbook returns an .xlsx file that fill has written in.
func workbook(t *testing.T, fill func(*excelize.File) error) string {
	book := excelize.NewFile()
	var out strings.Builder
	if err := errors.Join(fill(book), book.Write(&out)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheTrainingInputNeedsNoFlagsAgain(t *testing.T) {
	sheets := workbook(t, func(book *excelize.File) error {
		_, err := book.NewSheet("More")
		return errors.Join(err, book.SetSheetCol("Sheet1", "A1", &[]string{"text", "ant", "bee"}), book.SetSheetCol("More", "A1", &[]string{"text", "bee"}))
	})
	for _, e := range []example{
		{name: "no header", files: file("t.csv", "great bread\nant\n"), opts: Options{Header: "no"}},
		{name: "no header above numbers", files: file("t.csv", "0,1\n5,3\n"), opts: Options{Header: "no"}},
		{name: "numbers as names", files: file("t.csv", "5,20\n1,3\n"), opts: Options{Header: "yes"}},
		{name: "decimal", files: file("t.tsv", "x\ty\n1,234\t5\n"), opts: Options{Decimal: ","}},
		{name: "sheet", files: file("t.xlsx", sheets), opts: Options{Sheet: "more"}},
		{name: "lines", files: file("t", "fox\tant bee cat\ngnu\tdog eel ant\n"), opts: Options{Format: Lines}},
		{name: "a file a document", files: file("a.txt", "ant\nbee\n"), opts: Options{Format: Folder}},
		{name: "glob", files: file("d/a.txt", "ant", "d/b.md", "ant"), paths: file("d"), opts: Options{Glob: "*.txt"}},
	} {
		t.Run(e.name, func(t *testing.T) {
			inFolder(t, e.files...)
			path := append(e.paths, e.files[0])[0]
			set := mustLoad(t, e.opts, path)
			if again := mustLoad(t, Options{Like: &set.Schema}, path); render(again) != render(set) {
				t.Errorf("got %s, want %s", render(again), render(set))
			}
		})
	}
}

func TestANewInputOverridesWhatWasGiven(t *testing.T) {
	inFolder(t, "d/a.csv", "great bread\nant\n", "e/b.tsv", "Text\nant\n")
	set := mustLoad(t, Options{Header: "no", Glob: "*.csv", Sheet: "More"}, "d")
	if got := render(mustLoad(t, Options{Like: &set.Schema}, "e")); got != "ant" {
		t.Errorf("got %s", got)
	}
}

func TestInputsThatNeedAnotherCall(t *testing.T) {
	const bag = "1\n2\n1\n1 2 3\n"
	check(t, []example{
		{name: "a UCI folder", files: file("d/docword.x.txt", bag, "d/vocab.x.txt", "ant\nbee\n"), paths: file("d"), want: `error: "docword.x.txt" suggests a bag of words`},
		{name: "an LDA-C folder", files: file("d/x.dat", "1 1:3\n", "d/vocab.txt", "ant\nbee\n"), paths: file("d"), want: `error: "vocab.txt" suggests a bag of words`},
		{name: "documents after all", files: file("d/vocab.txt", "ant\nbee\n"), paths: file("d"), opts: Options{Format: Folder}, want: "vocab.txt: ant bee"},
		{name: "files as at the fit", files: file("a.txt", "ant\nant\n"), want: "a.txt: ant ant", notice: "with --format lines",
			opts: Options{Like: &data.Schema{Columns: []string{"ant"}, Width: 1, Tokenizer: &data.Tokenizer{}, Given: data.Given{Folder: true}}}},
		{name: "no vocabulary", files: file("docword.x.txt", bag), want: " | 0 3", notice: "--vocab names them"},
		{name: "counts cannot be stemmed", files: file("docword.x.txt", bag), opts: Options{Tokenizer: data.Tokenizer{Stem: "en"}}, want: "error: apply to raw text"},
		{name: "wrapped records", files: file("t.json", `{"data":[{"text":"ant bee cat"},{"text":"dog eel fox"}]}`), want: "error: one object with the rows inside it"},
	})
}

func TestMergedCellsAndRoundedIDs(t *testing.T) {
	merged := workbook(t, func(book *excelize.File) error {
		return errors.Join(book.SetSheetCol("Sheet1", "A1", &[]string{"label", "u", "", "", "v", ""}),
			book.SetSheetCol("Sheet1", "B1", &[]string{"text", "ant", "bee", "cat", "dog", "eel"}),
			book.MergeCell("Sheet1", "A5", "A6"), book.MergeCell("Sheet1", "A2", "A3"))
	})
	check(t, []example{
		{name: "merged", files: file("t.xlsx", merged), want: "u: ant | u: bee | : cat | v: dog | v: eel"},
		{name: "rounded", files: file("t.csv", "id,text\n1.23457E+18,ant\n"), want: "1.23457E+18: ant", notice: "stored as rounded numbers"},
	})
}

func TestAnotherLanguageGetsAHint(t *testing.T) {
	const german = "der die und ist zu das nicht sie sich ein mit den"
	check(t, []example{{name: "German", files: file("t.txt", german), want: german, notice: "--stopwords german"}})
	inFolder(t, "t.txt", "ant bee cat dog eel fox gnu die den hat hen owl")
	mustLoad(t, Options{Format: Lines, Notice: func(message string) { t.Error(message) }}, "t.txt")
}

func TestQuotesBetweenTabs(t *testing.T) {
	check(t, []example{
		{name: "never quoted", files: file("t.tsv", "id\ttext\n1\t\"ant\n2\tbee\n3\tcat\"\n4\tdog \"eel\"\n"), want: "1: ant | 2: bee | 3: cat | 4: dog eel"},
		{name: "quoted", files: file("t.tsv", "id\ttext\n1\t\"ant\n\tbee\"\n2\t\"dog \"\"eel\"\"\"\n"), want: "1: ant bee | 2: dog eel"},
	})
}

func TestAParquetListOfLabelsKeepsItsItemsApart(t *testing.T) {
	type post struct {
		Text []string `parquet:"text,list"`
		Tags []string `parquet:"tags,list"`
	}
	var out strings.Builder
	posts := []post{{[]string{"ant", "bee"}, []string{"on land", "small"}}, {[]string{"cod"}, []string{"at sea"}}, {[]string{"elk"}, nil}}
	if err := parquet.Write(&out, posts); err != nil {
		t.Fatal(err)
	}
	want := "on land;small: ant bee | at sea: cod | : elk"
	check(t, []example{{name: "tags", files: file("t.parquet", out.String()), opts: Options{Label: "tags"}, want: want}})
}

func TestIDsThatPandasKeepsAsARange(t *testing.T) {
	type post struct{ Text string }
	for index, want := range map[string]string{
		`{"kind": "range", "name": "post_id", "start": 1234567890123456789, "stop": 1234567890123456799, "step": 5}`: "1234567890123456789: ant | 1234567890123456794: bee",
		`{"kind": "range", "name": null, "start": 0, "stop": 2, "step": 1}`:                                          "ant | bee",
		`"Text"`: "ant | bee",
	} {
		var out strings.Builder
		if err := parquet.Write(&out, []post{{"ant"}, {"bee"}}, parquet.KeyValueMetadata("pandas", `{"index_columns": [`+index+`]}`)); err != nil {
			t.Fatal(err)
		}
		check(t, []example{{name: want, files: file("t.parquet", out.String()), want: want}})
	}
}

func TestWordsWithDigitsAreToldCheaply(t *testing.T) {
	for cell, want := range map[string]bool{"item7": false, "e5": false, "%": false, "$,5": true, "(.5)": true, "−1 234": true, "-Inf": true} {
		if looksNumeric(cell) != want {
			t.Errorf("%q looks numeric: %t", cell, !want)
		}
	}
	if n := testing.AllocsPerRun(10, func() { looksNumeric("item7") }); n > 1 {
		t.Errorf("a word takes %v allocations", n)
	}
}
