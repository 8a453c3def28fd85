package read

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/npy"
)

func loadRankings(t *testing.T, content string, opts Options) (*data.Set, error) {
	opts.Want, opts.Stdin, opts.Threads = WantRankings, strings.NewReader(content), 1
	return Load(t.Context(), []string{"-"}, opts)
}

// spellRankings gives each ranking's items, with a space between rankings.
func spellRankings(set *data.Set) string {
	rows := make([]string, set.Rows())
	for r := range rows {
		for _, item := range set.Corpus.Doc(r) {
			rows[r] += set.Schema.Column(int(item))
		}
	}
	return strings.Join(rows, " ")
}

const prefLibHeader = "# DATA TYPE: toi\n# NUMBER ALTERNATIVES: 3\n# ALTERNATIVE NAME 1: a\n# ALTERNATIVE NAME 2: b\n# ALTERNATIVE NAME 3: c\n"

type rankingCase struct {
	content string
	opts    Options
	want    string
}

func rankingLayouts() []rankingCase {
	const want = "bca c ab"
	return []rankingCase{
		{"a,b,c\n3,1,2\n,,1\n1,2,\n", Options{}, want},
		{"name;a;b;c;town\nx;3,0;1;2;Oslo\ny;NA;NA;1;Rome\nz;1;2;;Oslo\n", Options{}, want},
		{"id,a,b,c,age\n1,3,1,2,40\n2,,,1,50\n3,1,2,,9\n", Options{Exclude: []string{"age"}}, want},
		{"a,b,c\n9,1,4\n2,2,1\n1,2,\n", Options{Cells: "ranks"}, want},
		{"a,b,c\n-1,2.5,0\n,,1\n7,2,\n", Options{Cells: "scores"}, want},
		{"first,second,third\nb,c,a\nc,,\na,b,\n", Options{}, want},
		{"town,age,size,choice_10,choice_1,choice_2\nOslo,3,4,a,b,c\nRome,4,5,,c,\nOslo,5,5,b,a,\n", Options{}, want},
		{"1st,2nd\n\u00e9 x,b\nb,e\u0301\u00a0x\n", Options{}, "\u00e9 xb b\u00e9 x"},
		{"1,2,3\nb,c,a\nc,,\na,b,\n", Options{}, want},
		{"b,c,a\nc\na,b\n", Options{}, want},
		{"c\nb,c,a\na,b\nb,a,c\n", Options{}, "c bca ab bac"},
		{"best,next,worst\nb,c,a\nc,,\na,b,\n", Options{Cells: "orders"}, want},
		{"id,ranking\n1,b > c > a\n2,c\n3,a > b\n", Options{}, want},
		{`{"1st":"b","2nd":"c","3rd":"a"}` + "\n" + `{"1st":"c"}` + "\n" + `{"1st":"a","2nd":"b"}`, Options{}, want},
		{`{"a":3,"b":1,"c":2}` + "\n" + `{"c":1}` + "\n" + `{"a":1,"b":2,"c":null}`, Options{}, want},
		{"b > c > a\nc\na > b\n", Options{}, want},
		{"['b', 'c', 'a']\n['c']\n['a', 'b']\n", Options{}, want},
		{"order\n[b, c, a]\n[c]\n[a, b]\n", Options{}, want},
		{"Survey, May 2024\n\nMy order\nb > c > a\nc\na > b\n", Options{}, want},
		{"Survey\nMay 2024\nRanking\nc\nb > c > a\na > b\n", Options{}, "c bca ab"},
		{"c\n\na\nb > c > a\n", Options{}, "c a bca"},
		{"order\nd\nb > c > a\na > b\n", Options{}, "d bca ab"},
		{"d -> b\nc -> b\na -> b\n", Options{}, "db cb ab"},
		{"c\nb > c > a\na > b\n", Options{}, "c bca ab"},
		{"Please put all of these fish in order\nb > c > d\nc\n", Options{}, "bcd c"},
		{"who,\"Rank a, b, c\"\nx,\"b, c, a\"\ny,c\nz,\"a, b\"\n", Options{ID: "who"}, want},
		{"id,ranking\n1,b -> c -> a\n2,c\n3,a->b\n", Options{}, want},
		{"id,ranking\n1,b > c > a\n2,c > a = b\n3,a > b ~ c\n", Options{}, "bca c a"},
		{"id,ranking\n1,\"['b', \"\"c, it's\"\"]\"\n2,[]\n3,\"[\"\"\\u00e9\"\"]\"\n", Options{}, "bc, it's  \u00e9"},
		{"id,ranking\n1,\"[2, 3, 1]\"\n2,[3]\n3,[1 2]\n", Options{}, "231 3 12"},
		{`{"id":1,"order":["b","c; d","a"]}` + "\n" + `{"id":2,"order":["c; d"]}`, Options{}, "bc; da c; d"},
		{"1st,2nd,3rd\nb,c,a\nC,,\nA,B,\n", Options{}, want},
		{"1st,2nd\nb,B\nA,a\n", Options{}, "bB Aa"},
		{"user,item,rating\nx,a,1\ny,c,2\nx,b,5\nx,c,3\nz,a,4\nz,b,3\n", Options{}, want},
		{"voter,candidate,rank\nx,a,3\ny,c,1\nx,b,1\nx,c,2\nz,a,1\nz,b,2\n", Options{}, want},
		{prefLibHeader + "# NUMBER VOTERS: 4\n1: 2,3,1\r\n1: 3, {1, 2}\n\n2: 1,2", Options{}, want + " ab"},
		{"3\n1,a\n2,b\n3,c\n3,3,3\n1,2,3,1\n1,3\n1,1,2\n", Options{Format: PrefLib}, want},
		{"2,3,1\n3,1,2\n", Options{Cells: "orders"}, "231 312"},
		{"2,3,1\n3,1,2\n", Options{Cells: "ranks"}, "312 231"},
		{"a,b,c\n3,1,2\n,,1\n1,2,\n", Options{Places: 1}, "b c a"},
		{"a,b,c,d\n1,2,2,4\n", Options{Cells: "ranks", Ties: "cut"}, "a"},
		{"1st,2nd,3rd\nd,c,a\nc,,\na,b,c\n", Options{MaxItems: 2, Places: 1}, "c c a"},
	}
}

func TestLayoutsOfRankings(t *testing.T) {
	for _, c := range rankingLayouts() {
		set, err := loadRankings(t, c.content, c.opts)
		if err != nil || set.ValidateRankings() != nil || spellRankings(set) != c.want {
			t.Errorf("%q gives %v, not %q", c.content, err, c.want)
			if err == nil {
				t.Log(spellRankings(set))
			}
			continue
		}
		// A model reads its own input again with no flags.
		again, err := loadRankings(t, c.content, Options{Like: &set.Schema, Format: c.opts.Format})
		if err != nil || again.Hash() != set.Hash() {
			t.Errorf("%q reads differently for its model: %v", c.content, err)
		}
	}
}

func TestDoubtfulRankingsAreRefused(t *testing.T) {
	for _, c := range []rankingCase{
		{"2,3,1\n3,1,2\n", Options{}, "--cells orders"},
		{"rank1,rank2,rank3\n2,3,1\n3,1,2\n", Options{}, "--cells orders"},
		{"1,2,3\n2,3,1\n", Options{Cells: "ranks"}, "--header"},
		{"a,b,c\n1,2,3\n5,4,4\n", Options{}, "row 2 are not 1, 2, 3"},
		{"a_points,b_points\n1,2\n2,1\n", Options{}, "named as scores"},
		{"a,b,c\n1,0,0\n", Options{Cells: "ranks"}, "ranks start at 1"},
		{"a,b,a\n1,2,3\n", Options{}, "two columns"},
		{"a,b,c\n1st,2nd,3rd\n2nd,1st,3rd\n", Options{Columns: []string{"a", "b", "c"}}, "words for ranks"},
		{"best,next,town\nb,c,Oslo\nc,a,Oslo\n", Options{}, "--columns"},
		{"judge,wine,rank\nx,a,1\nx,b,2\ny,b,1\ny,a,2\n", Options{}, "--item"},
		{"judge,wine,rank\nx,a,1\nx,b,2\ny,b,1\ny,a,2\n", Options{Cells: "ranks"}, "--item"},
		{"1st,2nd\na,b\nb,b\n", Options{}, `row 2: it lists "b" twice`},
		{"user,item,value\nx,a,1\n", Options{}, "ranks or scores"},
		{prefLibHeader + "# NUMBER VOTERS: 4\n1: 2,3,1\n", Options{}, "promises 4 voters, but it has 1"},
		{prefLibHeader + "1: 2,4\n", Options{}, "line 6: the header names no alternative 4"},
		{prefLibHeader + "1: 2,{1,2}\n", Options{}, "twice"},
		{prefLibHeader + "1: 2,{1,3\n", Options{}, "braces"},
		{prefLibHeader + "2000000000: 2\n", Options{}, "limit"},
	} {
		if _, err := loadRankings(t, c.content, c.opts); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gives %v, not %q", c.content, err, c.want)
		}
	}
}

func TestRankingsFollowAModel(t *testing.T) {
	model, err := loadRankings(t, "a,b,c\n0.5,9,2\n", Options{Cells: "scores"})
	if err != nil {
		t.Fatal(err)
	}
	var array bytes.Buffer
	if err := npy.Write(&array, []float32{1, nan, 3}, 1, 3); err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]string{"c,b,a\n1,2,3\n": "abc", "1st,2nd,3rd\nC,z,a\n": "ca", prefLibHeader + "1: 3,1\n": "ca", array.String(): "ca"} {
		if set, err := loadRankings(t, content, Options{Like: &model.Schema}); err != nil || spellRankings(set) != want {
			t.Errorf("%q does not give %q: %v", content, want, err)
		}
	}
}

func TestTiesAreBrokenFairlyInAnyOrderOfTheFile(t *testing.T) {
	var lines []string
	for user := range 900 {
		lines = append(lines, fmt.Sprintf("u%d,a,5", user), fmt.Sprintf("u%d,b,5", user), fmt.Sprintf("u%d,c,5", user), fmt.Sprintf("u%d,d,1", user))
	}
	firsts := func() []string {
		set, err := loadRankings(t, "user,item,rating\n"+strings.Join(lines, "\n"), Options{Places: 1})
		if err != nil {
			t.Fatal(err)
		}
		return strings.Fields(spellRankings(set))
	}
	forwards := firsts()
	slices.Reverse(lines)
	backwards := firsts()
	if slices.Reverse(backwards); !slices.Equal(forwards, backwards) {
		t.Error("the order of the rows changed the rankings")
	}
	for _, item := range []string{"a", "b", "c"} {
		if n := strings.Count(strings.Join(forwards, ""), item); n < 250 || n > 350 {
			t.Errorf("%s won %d of 900 ties among three", item, n)
		}
	}
}

func FuzzRankings(f *testing.F) {
	for i, c := range rankingLayouts() {
		f.Add(c.content, uint8(i))
	}
	huge := regexp.MustCompile(`\d{6}`)
	f.Fuzz(func(t *testing.T, content string, flags uint8) {
		if huge.MatchString(content) {
			t.Skip("so many voters only take time")
		}
		opts := Options{Cells: []string{"", "ranks", "orders", "scores"}[flags%4], Places: int(flags >> 2 & 1), MaxItems: int(flags >> 3 & 2)}
		if flags&32 != 0 {
			opts.Format = PrefLib
		}
		set, err := loadRankings(t, content, opts)
		if err != nil {
			return
		}
		if err := set.ValidateRankings(); err != nil {
			t.Fatal(err)
		}
		if again, err := loadRankings(t, content, Options{Like: &set.Schema}); err == nil && again.ValidateRankings() != nil {
			t.Fatal(again.ValidateRankings())
		}
	})
}
