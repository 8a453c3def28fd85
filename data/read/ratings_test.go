package read

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
)

// spellRatings loads text from standard input, and spells each row as user|item|value.
func spellRatings(t *testing.T, text string, opts Options) (string, error) {
	opts.Want, opts.Stdin = WantRatings, strings.NewReader(text)
	set, err := Load(t.Context(), []string{"-"}, opts)
	if err != nil {
		return "", err
	}
	if err := set.ValidateAny(); err != nil {
		t.Fatalf("%q gives an invalid set: %v", text, err)
	}
	var rows []string
	for row, user := range set.Ratings.User {
		r := set.Ratings
		spelled := r.Users[user]
		if r.Item != nil {
			spelled += "|" + r.Items[r.Item[row]]
		}
		if r.Values != nil {
			spelled += fmt.Sprint("|", r.Values[row])
		}
		rows = append(rows, spelled)
	}
	return strings.Join(rows, " "), nil
}

var likeRatings = Options{Like: &data.Schema{Width: 1, Columns: []string{"x"}, Ratings: &data.RatingColumns{User: "who", Item: "what", Value: "how much"}}}

var ratingCases = []struct {
	text string
	opts Options
	want string
}{
	{"userId,movieId,rating,timestamp\n1,31,2.5,1260759144\n1,007,3,1260759179\n", Options{}, "1|31|2.5 1|007|3"},
	{"\ufeffRating;Item ID;User-ID\r\n2,5;b;a\r\n\r\n3;c;a\r\n", Options{}, "a|b|2.5 a|c|3"},
	{"196\t242\t3\t881250949\n186\t302\t3\t891717742\n", Options{}, "196|242|3 186|302|3"},
	{"1::1193::5::978300760\n1::661::3::978302109\n", Options{}, "1|1193|5 1|661|3"},
	{"user,item,rating\n12.0,v2.0,4.0\n12,30.0,3\n1.5,.0,1\n", Options{}, "12|v2.0|4 12|30|3 1.5|.0|1"},
	{"ann heat 4\nbob alien -1\n", Options{}, "ann|heat|4 bob|alien|-1"},
	{"ann,heat,4\nbob,alien,0\n", Options{}, "ann|heat|4 bob|alien|0"},
	{"1,03454X,4\n2,1234,5\n3,1235,1\n", Options{}, "1|03454X|4 2|1234|5 3|1235|1"},
	{",a,b,c\n0,9007199254740993,\"Heat, the\",4\n1,total,é,5\n", Options{}, "9007199254740993|Heat, the|4 total|é|5"},
	{`{"overall":4,"reviewerID":9007199254740993,"asin":"B0","text":"good"}` + "\n", Options{}, "9007199254740993|B0|4"},
	{"a,b,c,d\n1,2,3,4\n", Options{User: "d", Item: "A", Value: "b"}, "4|1|2"},
	{"what,who\nheat,ann\n", likeRatings, "ann|heat"},
	{"who,what,weekday\nann,heat,3\n", likeRatings, "ann|heat"},
	{"user,item,rating\nann,heat,\nbob,heat,2\n", likeRatings, "ann|heat|NaN bob|heat|2"},
	{"ann,heat\nbob,alien\n", likeRatings, "ann|heat bob|alien"},
	{"ann\nbob\n\n", likeRatings, "ann bob"},
	{"userId\n7\n8\n", likeRatings, "7 8"},
}

func TestRatingsAsPeopleSaveThem(t *testing.T) {
	for _, c := range ratingCases {
		if got, err := spellRatings(t, c.text, c.opts); err != nil || got != c.want {
			t.Errorf("%q gives %q, %v; want %q", c.text, got, err, c.want)
		}
	}
}

func TestBadRatingsNameTheirCause(t *testing.T) {
	for _, c := range []struct {
		text string
		opts Options
		want string
	}{
		{"user,item,rating\na,b,1\na,,2\n", Options{}, `line 3: row 2, column "item" is empty`},
		{"user,item,rating\na,b,1\na,c,\n", Options{}, `column "rating" has no rating`},
		{"user,item,rating\na,b,1\na,c,2\na,d,good\n", Options{}, `"good"`},
		{"user,item\na,b\n", Options{}, "--value"},
		{"a,b,c,d\n1,2,3,4\n", Options{}, "--user"},
		{"user,item,rating\n", Options{}, "no rows"},
		{"0,1,2\n5,6,3\n", Options{}, "--header"},
		{"user,item,rating\na,b,1\n", Options{Item: "film"}, `no column "film"`},
		{"user,item,rating\na,b,1\n", Options{Label: "item"}, "--item"},
		{"%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 1\n", Options{}, "must be a table"},
	} {
		if got, err := spellRatings(t, c.text, c.opts); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gives %q, %v; want an error with %q", c.text, got, err, c.want)
		}
	}
}

// FuzzRatings checks that any text gives an error or valid ratings.
func FuzzRatings(f *testing.F) {
	for _, c := range ratingCases {
		f.Add(c.text, c.opts.Like != nil)
	}
	f.Fuzz(func(t *testing.T, text string, like bool) {
		_, _ = spellRatings(t, text, map[bool]Options{true: likeRatings}[like])
	})
}
