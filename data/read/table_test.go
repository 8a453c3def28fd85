package read

import (
	"fmt"
	"strings"
	"testing"
)

func TestNumericTablesAsSaved(t *testing.T) {
	var examples []example
	for name, content := range map[string]string{
		"clean":           "id,x,y\na,1.5,2000\nb,-3,4\n",
		"mark and CRLF":   "\ufeffid,x,y\r\na,1.5,2000\r\nb,-3,4",
		"lone returns":    "id,x,y\ra,1.5,2000\rb,-3,4\r",
		"semicolons":      "id;x;y\na;1,5;2.000\nb;-3;4\n",
		"sep line":        "sep=;\nid;x;y\na;1.5;2000\nb;-3;4\n",
		"quoted commas":   "id,x,y\na,\"1,5\",2 000\nb,−3,4\n",
		"thousands":       "id,x,y\na,1.5,\"2,000\"\nb,-3,4\n",
		"tabs":            "id\tx\ty\na\t1,5\t2e3\nb\t-3\t+4\n",
		"bars and spaces": "id | x | y\n a | 1.5 | 2000 \n\"b\" | -3 | 4\n",
		"title":           "Results, spring,\nBy us,,\n,,\nid,x,y\na,1.5,2000\nb,-3,4\n",
		"comments":        "# made today\n# by us, for you, gladly\nid,x,y\na,1.5,2000\nb,-3,4\n",
		"blank rows":      "\nid,x,y\n\na,1.5,2000\n,,\nb,-3,4\n,,\n\n",
		"empty columns":   ",id,x,y,\n,a,1.5,2000,\n,b,-3,4,\n",
		"last separator":  "id,x,y\na,1.5,2000,\nb,-3,4,\n",
		"pasted together": "id,x,y\na,1.5,2000\n\ufeffid,x,y\nb,-3,4\n",
		"total":           "id,x,y\na,1.5,2000\nb,-3,4\nTotal,-1.5,2004\n,,\n",
		"row names of R":  "\"x\" \"y\"\n\"a\" 1.5 2000\n\"b\" -3 4\n",
		"unnamed index":   ",x,y\na,1.5,2000\nb,-3,4\n",
		"names as ids":    "town,x,y\na,1.5,2000\nb,-3,4\n",
	} {
		examples = append(examples, example{name: name, files: file("t.csv", content), want: "x y | a: 1.5 2000 | b: -3 4"})
	}
	check(t, examples)
}

func TestNumericColumns(t *testing.T) {
	const survey = "user_id,Class,note,w,x,y\n7,1,quite good on the whole,2,1,2\n9,0,not bad at all really,0.5,3,4\n"
	counted := "No,x,y\n"
	for i := range 20 {
		counted += fmt.Sprintf("%d,5,6\n", i+1)
	}
	check(t, []example{
		{name: "roles", files: file("t.csv", survey), want: "w x y | 7/1: 2 1 2 | 9/0: 0.5 3 4", notice: `ids from "user_id"; labels from "Class"; not used (see --text, --label, --time and --columns): "note"`},
		{name: "weight", files: file("t.csv", survey), opts: Options{Want: WantNumbers, Weight: "W", Exclude: []string{"Y"}}, want: "x | 7/1/2: 1 | 9/0/0.5: 3"},
		{name: "chosen", files: file("t.csv", survey), opts: Options{Columns: []string{"y", "class"}}, want: "y Class | 7: 2 1 | 9: 4 0"},
		{name: "topic model", files: file("t.csv", survey), opts: Options{Want: WantTokens, Text: "NOTE", Label: "x", Tokenizer: noStopWords}, want: "7/1: quite good on the whole | 9/3: not bad at all really"},
		{name: "counts", files: file("t.csv", "doc,ant,bee\nu,1,0\nv,0,2\n"), opts: Options{Want: WantTokens}, want: "ant bee | u: 1 0 | v: 0 2"},
		{name: "not counts", files: file("t.csv", "ant,bee\n1,0\n0,2.5\n"), opts: Options{Want: WantTokens}, want: `error: t.csv: row 2, column "bee" is 2.5`},
		{name: "label file", files: file("t.csv", "x,label\n1,5\n2,6\n", "l", "label\nu\nv\n\n"), opts: Options{Label: "l"}, want: "x | u: 1 | v: 2"},
		{name: "short label file", files: file("t.csv", "x\n1\n2\n", "l", "u\n"), opts: Options{Label: "l"}, want: "error: l has 1 line, but the input has 2 rows"},
		{name: "no such column", files: file("t.csv", survey), opts: Options{Label: "kind"}, want: `error: --label: there is no column "kind"; the columns are "user_id"`},
		{name: "row numbers", files: file("t.csv", counted), opts: Options{Exclude: []string{"y"}}, want: "x" + countedRows(20), notice: `ids from "No"`},
		{name: "no header", files: file("t.csv", "1.5,2,setosa\n3,4,setosa\n"), want: "1 2 | 1.5 2 | 3 4", notice: "line 1 is read as data"},
		{name: "years", files: file("t.csv", "land,2019,2020\nu,1.5,2\nv,3,4\n"), want: "2019 2020 | u: 1.5 2 | v: 3 4"},
		{name: "doubtful header", files: file("t.csv", "0,1\n5,3\n4,4\n"), want: "error: line 1: these numbers could be data or the columns' names"},
		{name: "header denied", files: file("t.csv", "0,1\n5,3\n"), opts: Options{Header: "no"}, want: " | 0 1 | 5 3"},
		{name: "one column", files: file("t.csv", "x\n1,5\n2,25\n3\n"), want: "x | 1.5 | 2.25 | 3"},
		{name: "total in the middle", files: file("t.csv", "firm,x,y\nTotal,1,2\nShell,3,4\n"), want: "x y | Total: 1 2 | Shell: 3 4"},
		{name: "doubtful comma", files: file("t.tsv", "x\ty\n1,234\t5\n"), want: `error: line 2, column "x": the mark in "1,234" could be decimal or for thousands`},
		{name: "doubtful point", files: file("t.csv", "x;y\n1.234;5\n"), want: "error: could be decimal or for thousands"},
		{name: "mark given", files: file("t.csv", "x;y\n1.234;5\n"), opts: Options{Decimal: ","}, want: "x y | 1234 5"},
		{name: "missing", files: file("t.csv", "x,y\n1,2\n\n3,NA\n"), want: `error: t.csv: line 4: row 2, column "y" is missing`},
		{name: "missing in one column", files: file("t.csv", "x\n1\n\n3\n"), want: `error: line 3: row 2, column "x" is missing`},
		{name: "missing allowed", files: file("t.csv", "x,y\n1,\n,\nnan,4\n"), opts: Options{AllowMissing: true}, want: "x y | 1 NaN | NaN NaN | NaN 4"},
		{name: "stray word", files: file("t.csv", "x,y\n1,2\n3,4\nfive,6\n"), want: `error: row 3, column "x" is "five"`},
		{name: "prices", files: file("t.csv", "x,y\n$1,2\n$3,4\n"), want: `error: row 1, column "x" is "$1"`},
		{name: "overflow", files: file("t.csv", "x,y\n1,1e39\n"), want: `error: row 1, column "y"`},
		{name: "short row", files: file("t.csv", "x,y,z\n1,2,3\n4,5,6\n7,8"), want: "error: line 4: the row has 2 cells, but the table has 3 columns"},
		{name: "long row", files: file("t.csv", "x,y\n1,2\n3,4\n5,6\n7,8\n1,2,3\n"), want: "error: line 6: the row has 3 cells"},
		{name: "joined by name", files: file("a.csv", "id,x,y\nu,1,2\n", "b.csv", "Y,z,X\n4,9,3\n"), paths: file("a.csv", "b.csv"), want: "x y | u: 1 2 | 2: 3 4"},
		{name: "joined unlike", files: file("a.csv", "x,y\n1,2\n", "b.csv", "x,z\n3,4\n"), paths: file("a.csv", "b.csv"), want: `error: b.csv: it lacks the first input's column "y"`},
		{name: "vectors", files: file("t.jsonl", `{"id":1e2,"v":[1,2],"n":5}`+"\n"+`{"v":[3,4],"id":"b"}`), opts: Options{Columns: []string{"v"}}, want: "v[0] v[1] | 1e2: 1 2 | b: 3 4"},
	})
}

func countedRows(n int) (s string) {
	for i := range n {
		s += fmt.Sprintf(" | %d: 5", i+1)
	}
	return s
}

func TestTextTables(t *testing.T) {
	long := strings.Repeat("ant ", 100_000)
	check(t, []example{
		{name: "blank lines stay rows", files: file("t.csv", "\ufefftext\nant, bee\n\n\ncat\n\"\"\n\n"), want: "ant bee |  |  | cat | "},
		{name: "blank with no id", files: file("t.csv", "text,label\nant,u\n,\n\nbee,v\n,\n"), want: "u: ant | : | v: bee"},
		{name: "NA is a word", files: file("t.csv", "id,text\n007,null\n1.50,NA\n"), want: "007: null | 1.50: na"},
		{name: "no header", files: file("t.tsv", "ham\tant bee\nspam\t\"cat\" dog\nham\t\"eel\n"), opts: Options{Label: "1"}, want: "ham: ant bee | spam: cat dog | ham: eel"},
		{name: "numbered ids", files: file("t", "d1\tant bee cat\nd2\tdog eel fox\n"), want: "d1: ant bee cat | d2: dog eel fox"},
		{name: "indented prose", files: file("t", "\tant\n\tbee\n"), want: "ant | bee"},
		{name: "title like a name", files: file("t.csv", "Review\nid,text\n1,ant\n2,bee\n"), want: "1: ant | 2: bee"},
		{name: "title", files: file("t.csv", "My posts\n\ntext\nant\nbee\n"), want: "ant | bee"},
		{name: "only candidate", files: file("t.csv", "who,said,year\nann,ant bee cat dog,1999\nbo,eel fox gnu,2000\n"), want: "ant bee cat dog | eel fox gnu", notice: `text from "said"`},
		{name: "two candidates", files: file("t.csv", "q,a\nant bee cat,dog eel fox\n"), want: `error: several columns could be the text ("q", "a")`},
		{name: "joined", files: file("t.csv", "q,a\nant bee cat,dog eel fox\n"), opts: Options{Text: "A,q"}, want: "dog eel fox ant bee cat"},
		{name: "open quote", files: file("t.csv", "id,text\n1,ant\n2,\"bee\ncat"), want: "error: t.csv: line 3: the quote that opens"},
		{name: "lines within cells", files: file("t.csv", "id,text\n1,\"ant\n\nbee\"\n2,cat\n3,dog\n4,eel\n5,fox,gnu\n"), want: "error: line 8: the row has 3 cells"},
		{name: "long cell", files: file("t.csv", "id,text\n1,\""+long+"\n\"\n2,bee\n"), want: "1: " + long + "| 2: bee"},
		{name: "undecodable", files: file("t.csv", "id,text\n1,ant\n2,caf\xe9\n"), want: "error: t.csv: line 3: byte 0xE9 is not UTF-8 text; name the file's encoding with --encoding"},
		{name: "decoded", files: file("t.csv", "id,text\n2,caf\xe9\n"), opts: Options{Encoding: "latin-1"}, want: "2: café"},
		{name: "wrong encoding", files: file("t.csv", "id,text\n2,caf\xe9\n"), opts: Options{Encoding: "shift_jis"}, want: "error: line 2: the text cannot be decoded as shift_jis"},
		{name: "UTF-16 unmarked", files: file("t.txt", "a\x00n\x00t\x00\n\x00"), want: "error: --encoding utf-16le"},
		{name: "JSON", files: file("t", `{"id":1234567890123456789,"user":{"text":"x","kind":"u"},"text":"caf\u00e9\tant \ud83d"}`+"\n\n"+`{"id":"b","Text":["bee","cat"]}`+"\n{}"),
			opts: Options{Label: "user.kind"}, want: "1234567890123456789/u: café ant | b/: bee cat | /:"},
		{name: "JSON cut short", files: file("t.jsonl", "{\"text\":\"ant\"}\n{\"text\":\"be"), want: "error: t.jsonl: line 2: the JSON record ends early"},
		{name: "JSON of columns", files: file("t.json", `{"text":{"0":"ant","1":"bee","2":"cat"}}`), want: "error: one object of columns"},
		{name: "JSON strings", files: file("t.json", `["ant bee", "cat"]`), want: "ant bee | cat"},
		{name: "JSON too deep", files: file("t.jsonl", `{"a":`+strings.Repeat("[", 200)), want: "error: nested deeper"},
	})
}

func TestLateKey(t *testing.T) {
	inFolder(t, "t.jsonl", strings.Repeat(`{"text":"ant bee cat dog eel fox gnu"}`+"\n", 8000)+`{"text":"ant","kind":"u"}`)
	if set := mustLoad(t, Options{Label: "kind", MaxDF: 1}, "t.jsonl"); set.Labels[0] != "" || set.Labels[8000] != "u" {
		t.Errorf("the labels are %q ... %q", set.Labels[0], set.Labels[8000])
	}
	if _, err := Load(t.Context(), file("t.jsonl"), Options{Label: "sort"}); err == nil || !strings.Contains(err.Error(), `no record has the key "sort"`) {
		t.Errorf("got %v", err)
	}
}

func TestDates(t *testing.T) {
	var examples []example
	for dates, want := range map[string]string{
		"1999|1790.0|7||NA":                          "1999|1790|0007||",
		"2024-1-2|2024/02|2024-03-04T23:59:00-08:00": "2024-01-02|2024-02|2024-03-04",
		"20240102|202402|1704153600|1704153600000":   "2024-01-02|2024-02|2024-01-02|2024-01-02",
		"01/02/2024|13.02.2024 10:30":                "2024-02-01|2024-02-13",
		"01/02/2024|2/13/2024 1:05 PM":               "2024-01-02|2024-02-13",
		"March 4th, 2024|4-Mar-2024|Sept 1999":       "2024-03-04|2024-03-04|1999-09",
		"Wed Oct 10 20:19:24 +0000 2018|2024年3月4日":   "2018-10-10|2024-03-04",
		"03/03/2024|01/02/2024":                      `error: row 2: the day and month of "01/02/2024" are ambiguous`,
		"13/02/2024|02/13/2024":                      `error: row 2: "02/13/2024" is not a date in the order dmy`,
		"2023-02-29":                                 "error: is not a date in the calendar",
		"01/02/24":                                   "error: with its year in full",
		"1999.5":                                     "error: is not a year or a date",
		"spring 2024":                                "error: is not a year or a date",
	} {
		if !strings.HasPrefix(want, "error") {
			want = strings.ReplaceAll(want, "|", ": ant | ") + ": ant"
		}
		table := "when\ttext\n" + strings.ReplaceAll(dates, "|", "\tant\n") + "\tant\n"
		examples = append(examples, example{name: dates, files: file("t.tsv", table), opts: Options{Time: "when"}, want: want})
	}
	check(t, append(examples, example{
		name: "order given", files: file("t.txt", "ant\n", "d", "01/02/2024\n"), opts: Options{Time: "d", DateOrder: "mdy"}, want: "2024-01-02: ant",
	}))
}
