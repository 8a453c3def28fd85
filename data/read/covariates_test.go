package read

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
)

func renderCovariates(set *data.Set) string {
	var all []string
	for _, c := range set.Covariates {
		if c.Numbers != nil {
			all = append(all, fmt.Sprint(c.Name, c.Numbers))
		} else {
			all = append(all, fmt.Sprintf("%s%q%s", c.Name, c.Categories, c.Reference))
		}
	}
	return strings.Join(all, " ")
}

// columnOf returns a table of text beside one column.
func columnOf(name string, cells ...string) []string {
	table := "text\t" + name + "\n"
	for _, cell := range cells {
		table += "red green blue\t" + cell + "\n"
	}
	return file("a.tsv", table)
}

func checkCovariates(t *testing.T, e example) {
	inFolder(t, e.files...)
	if e.paths == nil {
		e.paths = e.files[:1]
	}
	for _, size := range []int{blockBytes, 3} {
		withBlocks(size, func() {
			notices := ""
			e.opts.Notice, e.opts.Want = func(message string) { notices += message + "\n" }, WantTokens
			e.opts.MinDF, e.opts.MaxDF = 1, 1
			set, err := Load(t.Context(), e.paths, e.opts)
			if message, fails := strings.CutPrefix(e.want, "error: "); fails {
				if err == nil || !strings.Contains(err.Error(), message) {
					t.Fatalf("got the error %v\nwant %s", err, message)
				}
			} else if err != nil || set.Validate() != nil || renderCovariates(set) != e.want || !strings.Contains(notices, e.notice) {
				if err == nil {
					t.Log(renderCovariates(set), set.Validate())
				}
				t.Fatalf("got %v and %q\nwant %s and %q", err, notices, e.want, e.notice)
			}
		})
	}
}

func TestCovariates(t *testing.T) {
	with := func(specs ...string) Options { return Options{Covariates: specs} }
	beside := func(specs ...string) Options { return Options{Covariates: specs, Metadata: "m.csv"} }
	const counts = "2\n2\n2\n1 1 1\n2 2 3\n"
	for _, e := range []example{
		{name: "missing categories", files: columnOf("party", " Whig ", "NA", "none", ""), opts: with("Party"), want: `Party["Whig" "" "none" ""]`},
		{name: "spellings", files: columnOf("town", "nîmes", "Ni\u0302mes", "Nîmes", "Nîmes."), opts: with("town"), want: `town["Nîmes" "Nîmes" "Nîmes" "Nîmes"]`, notice: "is taken as"},
		{name: "a total", files: file("a.csv", "id,text,pay\na,red green,2\ntotal,,3\nb,red blue,4\nTotal,,9\n"), opts: with("pay"), want: "pay[2 3 4]", notice: "a total"},
		{name: "years", files: columnOf("year", "1999", "", "2001.0"), opts: with("year"), want: "year[1999 NaN 2001]", notice: "year:category"},
		{name: "years as categories", files: columnOf("year", "1999", "2001.0"), opts: with("year:category"), want: `year["1999" "2001"]`},
		{name: "ids", files: columnOf("author_id", "1234567890123456789", "7"), opts: with("author_id"), want: `author_id["1234567890123456789" "7"]`, notice: "as categories"},
		{name: "codes", files: columnOf("zip", "02139", "90210"), opts: with("zip"), want: `zip["02139" "90210"]`},
		{name: "a dummy", files: columnOf("treated", "0", "1.0"), opts: with("treated"), want: `treated["0" "1"]`},
		{name: "booleans", files: columnOf("won", "TRUE", "False"), opts: with("won=TRUE"), want: `won["true" "false"]true`},
		{name: "numbered labels", files: columnOf("label", "3", "5"), opts: Options{LabelCovariate: true}, want: `label["3" "5"]`},
		{name: "labels refused", files: columnOf("label", "3", "5"), opts: Options{LabelCovariate: true, Covariates: []string{NoCovariates}}},
		{name: "dates", files: columnOf("day", "2020-01-01", "2 July 2020", ""), opts: with("day"), want: "day[2020 2020.5 NaN]"},
		{name: "ambiguous dates", files: columnOf("day", "01/02/2020"), opts: with("day"), want: "error: --date-order"},
		{name: "a decimal comma", files: file("a.csv", "text;pay\nred green;1.200,5\nred blue;2,25\n"), opts: with("pay"), want: "pay[1200.5 2.25]"},
		{name: "two decimal marks", files: file("a.csv", "text;pay\nred green;1,5\nred blue;2.25\n"), opts: with("pay"), want: "error: the decimal mark"},
		{name: "a stray word", files: columnOf("age", "31", "40", "refused"), opts: with("age"), want: `error: row 3: the covariate "age": "refused" is not`},
		{name: "a reference", files: columnOf("party", "Whig", "Tory"), opts: with("party=whig"), want: `party["Whig" "Tory"]Whig`},
		{name: "no such reference", files: columnOf("party", "Whig"), opts: with("party=Tory"), want: `error: is never "Tory"`},
		{name: "no such column", files: columnOf("party", "Whig"), opts: with("prty"), want: `error: there is no column "prty"`},
		{name: "no values", files: columnOf("party", "", "NA"), opts: with("party"), want: "error: has no values"},
		{name: "named twice", files: columnOf("a", "1"), opts: with("a", "A:number"), want: "error: twice"},
		{name: "one value a row", files: columnOf("who", strings.Split("abcdefghijklmnopqrstuvwxyz", "")...), opts: with("who"), want: "error: 26 different values"},
		{name: "JSON", files: file("a.jsonl", `{"text":"red green","m":{"n":1.5},"ok":true}`+"\n"+`{"text":"red blue","ok":null}`+"\n"), opts: with("m.n", "ok"), want: `m.n[1.5 NaN] ok["true" ""]`},
		{name: "folders", files: file("d/x/1.txt", "red green", "d/y/2.txt", "red blue"), paths: []string{"d"}, opts: with("label"), want: `label["x" "y"]`},
		{name: "counts alone", files: file("docword.txt", counts), opts: with("party"), want: "error: --metadata"},
		{name: "metadata in order", files: file("docword.txt", counts, "m.csv", "party,age\nWhig,30\nTory,41\n"), opts: beside("age", "party"), want: `age[30 41] party["Whig" "Tory"]`},
		{name: "short metadata", files: file("docword.txt", counts, "m.csv", "party\nWhig\n"), opts: beside("party"), want: "error: it has 1 row, but the input has 2"},
		{name: "metadata by id", files: append(columnOf("id", "a", "b", "c"), "m.csv", "id,age\nc,30\nz,1\na,41\n"), opts: beside("age"), want: "age[41 NaN 30]", notice: `no row for "b"`},
		{name: "repeated ids", files: append(columnOf("id", "a"), "m.csv", "id,age\na,30\na,41\n"), opts: beside("age"), want: "error: two rows have the id"},
		{name: "foreign ids", files: append(columnOf("id", "a"), "m.csv", "id,age\nb,30\n"), opts: beside("age"), want: "error: match none"},
	} {
		t.Run(e.name, func(t *testing.T) { checkCovariates(t, e) })
	}
}

func TestCovariatesFollowTheModel(t *testing.T) {
	like := &data.Schema{Columns: []string{"red"}, Width: 1, Tokenizer: &data.Tokenizer{}, TextColumn: "text", Covariates: []data.CovariateColumn{
		{Name: "wave", Levels: []string{"1", "2"}}, {Name: "age", Numeric: true},
	}}
	for _, e := range []example{
		{name: "unseen", files: columnOf("WAVE", "2.0", "3"), want: `wave["2" "3"]`, notice: `has not seen the "wave" "3"`},
		{name: "absent", files: columnOf("age", "1", "0"), want: "age[1 0]", notice: `lacks the covariate "wave"`},
		{name: "plain lines", files: file("a.txt", "red red\n")},
		{name: "no number", files: columnOf("age", "old"), want: `error: "old" is not a plain`},
	} {
		e.opts.Like = like
		t.Run(e.name, func(t *testing.T) { checkCovariates(t, e) })
	}
}

func TestPreparedCorporaKeepCovariates(t *testing.T) {
	inFolder(t, "a.csv", "text,party,day,wave\nred green,Whig,2020-03-05,1\nred blue,,,2\nblue green,Tory,1999-12-31,3\n")
	opts := Options{Covariates: []string{"party=Whig", "day", "wave:category"}, MinDF: 1, MaxDF: 1}
	want := mustLoad(t, opts, "a.csv")
	if _, err := Prepare(t.Context(), []string{"a.csv"}, opts, "a.corpus"); err != nil {
		t.Fatal(err)
	}
	for _, opts := range []Options{{}, {Like: &want.Schema}, {Covariates: []string{"party", "day", "wave"}}} {
		if got := mustLoad(t, opts, "a.corpus"); got.Hash() != want.Hash() || !got.Covariates[1].Dates {
			t.Errorf("got %s, want %s", renderCovariates(got), renderCovariates(want))
		}
	}
	bare := mustLoad(t, Options{Text: "text", MinDF: 1, MaxDF: 1}, "a.csv")
	if got := mustLoad(t, Options{Covariates: []string{NoCovariates}}, "a.corpus"); got.Hash() != bare.Hash() || got.Hash() == want.Hash() || got.Schema.Covariates != nil {
		t.Error("the covariates were not left out, or are not hashed")
	}
	if got := renderCovariates(want.Pick([]int{2, 0, 1}).Slice(1, 3)); got != `party["Whig" ""]Whig day[2020.1748 NaN] wave["1" "2"]` {
		t.Errorf("picked and sliced, they are %s", got)
	}
}

func FuzzCovariates(f *testing.F) {
	f.Add("a,b:number", "text,a,b\nred green,x,1\nred blue,,2.5\n", "")
	f.Add("a=x,d", "id;text;d\n1;red green;2020-01-02\n2;red blue;3/4/2021\n", "id,a\n2,x\n1,y\n")
	f.Add("label,a:category", `{"text":"red green","label":1,"a":[1]}`, "a\n3\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, specs, table, meta string) {
		opts := Options{Covariates: strings.Split(specs, ","), Stdin: strings.NewReader(table), Threads: 1, MinDF: 1, MaxDF: 1}
		if meta != "" {
			opts.Metadata = filepath.Join(dir, "m.csv")
			if err := os.WriteFile(opts.Metadata, []byte(meta), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if set, err := Load(t.Context(), []string{"-"}, opts); err == nil && set.Validate() != nil {
			t.Fatal(set.Validate())
		}
	})
}
