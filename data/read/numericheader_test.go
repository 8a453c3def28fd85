package read

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
)

// noise returns rows of random counts or fractions.
func noise(r *rand.Rand, rows, cols int, counts bool) string {
	var b strings.Builder
	for i := range rows * cols {
		if counts {
			fmt.Fprint(&b, r.IntN(6))
		} else {
			fmt.Fprintf(&b, "%.4f", r.Float64())
		}
		b.WriteByte(",\n"[(i%cols+1)/cols])
	}
	return b.String()
}

func TestAScaleAboveNumbersIsTheHeader(t *testing.T) {
	const rows, refused = 200, -1
	for _, c := range []struct {
		top    string
		counts bool
		want   int
	}{
		{"0.5,1,1.5", true, rows}, {"0.5,1,1.5", false, refused}, {"0.1,1,10,100", true, rows},
		{"0.5,1.0,1.5,2.0", false, rows}, {"-1.0,-0.5,0.0,0.5,1.0", false, rows}, {"0.0,0.33,0.67,1.0,1.33", true, rows},
		{"0,1,2", false, rows}, {"0,1,2", true, refused}, {"10,20,30", false, refused},
		{"4000.5,3998.5,3996.5,3994.5,3992.5", false, rows},
		{"1,2,4,8,16,32,64,128", false, refused}, {"1,2,4,8,16,32,64,128,256,512,1024,2048", true, rows},
		{"0.2,0.3,0.9", false, rows + 1}, {"1,2,4", true, rows + 1}, {"0.5,0.1,0.7,0.8,0.9", false, rows + 1},
	} {
		body := noise(rand.New(rand.NewPCG(1, 2)), rows, strings.Count(c.top, ",")+1, c.counts)
		set, err := Load(t.Context(), []string{"-"}, Options{Stdin: strings.NewReader(c.top + "\n" + body)})
		if c.want == refused && (err == nil || !strings.Contains(err.Error(), "--header")) || c.want != refused && (err != nil || set.Rows() != c.want) {
			t.Errorf("%s, above counts %t: want %d rows, but the error is %v", c.top, c.counts, c.want, err)
		}
	}
	check(t, []example{
		{name: "with an index", files: file("t.csv", ",0.5,1.5,4.5\n0,0.3,0.1,0.6\n1,0.9,0.1,0\n"), want: "0.5 1.5 4.5 | 0: 0.3 0.1 0.6 | 1: 0.9 0.1 0"},
		{name: "decimal commas", files: file("t.csv", "0,5;1;1,5\n4;1;2\n1;2;3\n"), want: "0,5 1 1,5 | 4 1 2 | 1 2 3"},
		{name: "every row rises", files: file("t.csv", "0.5,1,1.5,2\n1.5,2,2.5,3\n2.5,3,3.5,4\n"), want: " | 0.5 1 1.5 2 | 1.5 2 2.5 3 | 2.5 3 3.5 4"},
		{name: "one new row", files: file("t.csv", "0.5,1,1.5\n4,1,2\n"), opts: Options{Like: &data.Schema{Columns: []string{"0.5", "1", "1.5"}, Width: 3, Format: "csv"}}, want: "0.5 1 1.5 | 4 1 2"},
	})
}

func TestRandomRowsAreNotTakenForAScale(t *testing.T) {
	r, refusals := rand.New(rand.NewPCG(3, 4)), 0
	for i := range 1000 {
		rows := 3 + r.IntN(30)
		set, err := Load(t.Context(), []string{"-"}, Options{Stdin: strings.NewReader(noise(r, rows, 3+i%7, i%2 == 0)), Threads: 1})
		if err != nil {
			refusals++
		} else if set.Rows() != rows {
			t.Fatalf("table %d lost its first row", i)
		}
	}
	if refusals > 5 {
		t.Errorf("%d of 1,000 tables were refused", refusals)
	}
}

func TestTheFitsEncodingIsSuggested(t *testing.T) {
	inFolder(t, "t.csv", "id,text\n1,caf\xe9 noir\n")
	like := mustLoad(t, Options{Encoding: "windows-1252", MinDF: 1, MaxDF: 1}, "t.csv").Schema
	check(t, []example{
		{name: "the same", files: file("t.csv", "id,text\n2,caf\xe9\n"), opts: Options{Like: &like}, want: "error: was read with --encoding windows-1252"},
		{name: "UTF-8", files: file("t.csv", "id,text\n2,café\n"), opts: Options{Like: &like}, want: "2: café"},
	})
}
