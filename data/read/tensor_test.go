package read_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/npy"
)

func tensorArray(t testing.TB, values []float32, shape ...int) string {
	var file bytes.Buffer
	if err := npy.Write(&file, values, shape...); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// loadTensors reads inputs that are each a name, as [VIEW=]FILE, and then its content.
func loadTensors(t testing.TB, opts read.Options, inputs ...string) (*data.Set, error) {
	dir, paths := t.TempDir(), []string{}
	for i := 0; i < len(inputs); i += 2 {
		at := strings.Index(inputs[i], "=") + 1
		path := filepath.Join(dir, inputs[i][at:])
		if err := os.WriteFile(path, []byte(inputs[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, inputs[i][:at]+path)
	}
	opts.WantTensors, opts.Want = true, read.WantNumbers
	return read.Load(t.Context(), paths, opts)
}

// spellCells lists a set's shapes and then its cells, with ? for a blank.
func spellCells(set *data.Set) string {
	var words, columns []string
	for _, t := range set.Schema.AsTensors(set.Cols()) {
		words = append(words, strings.ReplaceAll(t.Shape(set.Rows()), " ", "")+string(t.Absent))
		for c := range t.Width() {
			levels, name := make([]uint32, len(t.Modes)), ""
			t.Fibre(levels, c)
			for m, level := range levels {
				name += "," + t.Modes[m].Level(int(level))
			}
			columns = append(columns, name)
		}
	}
	for r := range set.Rows() {
		index, values := set.Counts().Row(r)
		for i, c := range index {
			words = append(words, fmt.Sprint(set.ID(r), columns[c], "=", values[i]))
		}
	}
	for _, b := range set.Blanks {
		words = append(words, set.ID(int(b.Row))+columns[b.Column]+"=?")
	}
	return strings.Join(words, " ")
}

const visits = "who,shop,day,spent\nann,b,2,5\nbob,a,10,1\nann,b,2,7\n"

func TestTensorsAreRead(t *testing.T) {
	long := func(absent string) read.Options { return read.Options{Modes: "who,shop,day", Absent: absent} }
	cube := tensorArray(t, []float32{1, 0, 0, float32(math.NaN()), 0, 0, 3, 0}, 2, 2, 2)
	for _, c := range []struct {
		opts   read.Options
		inputs []string
		want   string
	}{
		{read.Options{}, []string{"x.npy", cube}, "2×2×2 1,1,1=1 1,2,2=NaN 2,2,1=3"},
		{read.Options{Shape: "1,2"}, []string{"x.csv", "id,p,q\nu,1,2\n"}, "1×1×2 u,1,1=1 u,1,2=2"},
		{read.Options{}, []string{"x.csv", "p,q\n1,2\n1,2\n"}, "2×2 1,p=1 1,q=2 2,p=1 2,q=2"},
		{read.Options{Absent: "zero"}, []string{"x.tns", "# three indices each\n9 1 4000000000000 1.5\n#1 1 1 1\n2\t7  3 -2 # the last\n# end"}, "2×2×2zero 2,7,3=-2 9,1,4000000000000=1.5"},
		{read.Options{}, []string{"x.tns", "1 1 1 4\n1 1 2 5\n"}, "1×1×2missing 1,1,1=4 1,1,2=5"},
		{long("zero"), []string{"x.csv", visits}, "2×2×2zero ann,b,2=12 bob,a,10=1"},
		{long("missing"), []string{"x.csv", visits + "bob,b,2.0,NA\n"}, "2×2×2missing ann,b,2=6 bob,a,10=1 bob,b,2=?"},
		{long("zero"), []string{"x.csv", "day,who,shop\n1,u,a\n1,u,a\n"}, "1×1×1zero u,a,1=2"},
		{long("zero"), []string{"x.csv", "who,shop,day,n,note\nu,\u00e9,1,2,new\nu,e\u0301,1,3,old\n"}, "1×1×1zero u,\u00e9,1=5"},
		{long("zero"), []string{"x.jsonl", `{"who":"u","shop":"a","day":3,"n":2.5}`, "y.csv", "n,who,shop,day\n1,v,a,3\n"}, "2×1×1zero u,a,3=2.5 v,a,3=1"},
		{
			read.Options{Modes: "a=who,shop,day", Absent: "a=zero"}, []string{"a=x.csv", visits, "b=y.csv", "id,age\ncy,30\nann,40\n"},
			"3×2×2zero 3×1missing ann,b,2=12 ann,age=40 bob,a,10=1 cy,age=30",
		},
	} {
		if set, err := loadTensors(t, c.opts, c.inputs...); err != nil || set.Validate() != nil {
			t.Errorf("%q: %v", c.inputs, err)
		} else if got := spellCells(set); got != c.want {
			t.Errorf("%q gives %s, not %s", c.inputs, got, c.want)
		}
	}
}

func TestTotalsAmongCellsAreNoticed(t *testing.T) {
	for content, want := range map[string]bool{visits: false, visits + "TOTAL,-,-,13\n": true, visits + "ann,Total,2,12\nbob,b,2,1\n": true} {
		told := false
		opts := read.Options{Modes: "who,shop,day", Absent: "zero", Notice: func(message string) { told = told || strings.Contains(message, "sum up the rest") }}
		if _, err := loadTensors(t, opts, "x.csv", content); err != nil || told != want {
			t.Errorf("%q: the notice is %v, not %v: %v", content, told, want, err)
		}
	}
}

func TestTensorsFollowAModel(t *testing.T) {
	first, err := loadTensors(t, read.Options{Modes: "a=who,shop,day", Absent: "missing"}, "a=x.csv", visits, "b=y.csv", "id,age,kin\nbob,3,4\nann,5,6\n")
	if err != nil {
		t.Fatal(err)
	}
	for want, inputs := range map[string][]string{
		"1×2×2missing 1×2missing cy,a,2=3":          {"a=z.csv", "spent,day,shop,who\n3,2,a,cy\n4,2,new,cy\n"},
		"1×2×2missing 1×2missing cy,age=8 cy,kin=7": {"b=z.csv", "kin,id,age\n7,cy,8\n"},
	} {
		set, err := loadTensors(t, read.Options{Like: &first.Schema}, inputs...)
		if err != nil {
			t.Fatal(err)
		}
		set.Blanks = nil
		if got := spellCells(set); got != want || data.MatchTensors(set.Schema.Tensors, first.Schema.Tensors) != nil {
			t.Errorf("got %s, not %s", got, want)
		}
	}
}

func TestFaultyTensorsAreRefused(t *testing.T) {
	zero, wide, tall := read.Options{Absent: "zero"}, tensorArray(t, make([]float32, 6), 1, 2, 3), tensorArray(t, make([]float32, 6), 1, 3, 2)
	for want, c := range map[string]struct {
		opts   read.Options
		inputs []string
	}{
		"say what the others are":                  {read.Options{Modes: "who,shop,day"}, []string{"x.csv", visits}},
		"name the modes with --modes":              {zero, []string{"x.csv", visits + "bob,a,2,3\nann,a,10,4\nbob,b,10,9\n"}},
		"zero or missing":                          {read.Options{Absent: "none"}, []string{"x.tns", "1 1 1 1\n"}},
		"no column \"week\"":                       {read.Options{Modes: "who,week"}, []string{"x.csv", visits}},
		"name it with --value":                     {read.Options{Modes: "who,shop"}, []string{"x.csv", visits}},
		"not an index":                             {zero, []string{"x.tns", "1 1 1 1\n1 -2 1 1\n"}},
		"has 3 cells":                              {zero, []string{"x.tns", "1 1 1 1\n1 2 1\n"}},
		"line 2: row 2, column \"4\" has no value": {zero, []string{"x.tns", "1 1 1 1\n1 2 1 nan\n"}},
		"2 to 16 modes":                            {zero, []string{"x.tns", "1 1\n"}},
		"starts with the tensor's sizes":           {zero, []string{"x.tns", "3 2\n2 2 2\n1 1 1 1\n2 2 2 1\n"}},
		"first input's have [2 3]":                 {read.Options{}, []string{"x.npy", wide, "y.npy", tall}},
		"has 4 cells":                              {read.Options{Shape: "2,2"}, []string{"x.npy", wide}},
		"say which view":                           {read.Options{}, []string{"a=x.npy", wide, "y.npy", tall}},
		"shares no id":                             {zero, []string{"a=x.tns", "1 1 1 1\n", "b=y.tns", "2 1 1 1\n"}},
	} {
		if _, err := loadTensors(t, c.opts, c.inputs...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
}

func FuzzTensor(f *testing.F) {
	f.Add("# c\n1 2 3 4.5\n2 1 99999999999999999999 nan\n", true)
	f.Add(visits, false)
	f.Fuzz(func(t *testing.T, content string, bare bool) {
		name, opts := "x.tns", read.Options{Absent: "missing", Threads: 1}
		if !bare {
			name, opts.Modes = "x.csv", "who,shop,day"
		}
		set, err := loadTensors(t, opts, name, content)
		if err != nil {
			return
		}
		if err := set.Validate(); err != nil || max(set.Rows(), set.Cols()) > len(content) {
			t.Errorf("%d bytes give %d × %d: %v", len(content), set.Rows(), set.Cols(), err)
		}
	})
}
