package vectors_test

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data/vectors"
)

const clean = "the 0.5 -1\nCafé 2 3e-1\n1990 4 5\n"

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func TestFilesAsSavedReadAlike(t *testing.T) {
	for name, text := range map[string]string{
		"GloVe":    clean,
		"word2vec": "3 2\n" + strings.ReplaceAll(clean, "\n", " \n"),
		"Windows":  "\uFEFF3 2\r\n" + strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n",
		"tabs":     strings.ReplaceAll(clean, " ", "\t"),
		"padded":   strings.TrimSpace(strings.ReplaceAll(clean, " ", "   ")),
		"gzip":     gzipped(clean),
	} {
		words, values, err := vectors.Read(t.Context(), strings.NewReader(text))
		if err != nil || !slices.Equal(words, []string{"the", "Café", "1990"}) || !slices.Equal(values.Values, []float32{0.5, -1, 2, 0.3, 4, 5}) {
			t.Errorf("%s: %q, %v, %v", name, words, values, err)
		}
	}
}

func TestWordsHoldBlanks(t *testing.T) {
	words, _, err := vectors.Read(t.Context(), strings.NewReader("a 1 2\n. . . 1 2\nno\u00a0break 1 2\n  1 2\nroute 66 1 2\n"))
	if want := []string{"a", ". . .", "no\u00a0break", "", "route 66"}; err != nil || !slices.Equal(words, want) {
		t.Errorf("%q, %v", words, err)
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "no word vectors",
		"4 2\n" + clean:                    "promises 4 vectors, but there are 3",
		clean + "cut 1":                    "line 4: there are 1 numbers",
		clean + "long 0.1 0.2 0.3":         "line 4: there are 3 numbers",
		clean + "bad 1 nan":                "not a finite number",
		"a 1 2\rb 3 4\r":                   "carriage return",
		"a,1,2\n":                          "expected a word",
		"1 99999999\n":                     "over the limit",
		"1 2\nthe \x00\x00\x80?\x00\x00\n": "binary word2vec",
		gzipped(clean)[:30]:                "truncated",
		"a " + strings.Repeat("1", 2<<20):  "longer than the limit",
	} {
		if _, _, err := vectors.Read(t.Context(), strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

func TestAlignPrefersTheExactSpelling(t *testing.T) {
	const file = "The 1 1\nthe 2 2\nthe 3 3\nCAFE\u0301 4 4\nCafé 5 5\nother 6 6\n"
	a, err := vectors.Align(t.Context(), strings.NewReader(file), []string{"café", "absent", "the"})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(a.Values.Values, []float32{4, 4, 0, 0, 2, 2}) || !slices.Equal(a.Found, []bool{true, false, true}) {
		t.Errorf("%v, %v", a.Values, a.Found)
	}
	if got := a.Coverage([]float64{1, 1, 8}); got != "vectors of dimension 2 cover 2 of 3 words (66.7%) and 90.0% of tokens" {
		t.Error(got)
	}
	if _, err := vectors.Align(t.Context(), strings.NewReader(file), []string{"absent"}); err == nil {
		t.Error("a file with none of the words was taken")
	}
}

// FuzzRead holds that whatever is read survives being written and read again.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{clean, "3 2\n" + clean, gzipped(clean), "a b\t1 2\n  1 2\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = vectors.Align(t.Context(), strings.NewReader(text), []string{"the", "a"})
		words, values, err := vectors.Read(t.Context(), strings.NewReader(text))
		if err != nil {
			return
		}
		var b bytes.Buffer
		if err := vectors.Write(&b, words, values, true); err != nil {
			t.Fatal(err)
		}
		again, same, err := vectors.Read(t.Context(), &b)
		if err != nil || len(again) != len(words) || !slices.Equal(same.Values, values.Values) {
			t.Fatalf("%q, %v became %q, %v, %v", words, values, again, same, err)
		}
	})
}

func TestAHeaderOfPandasIsNoVector(t *testing.T) {
	for _, top := range []string{"\t0\t1\t2", "word 0 1 2"} {
		words, _, err := vectors.Read(t.Context(), strings.NewReader(top+"\ncat 0 1 2\n"))
		if err != nil || !slices.Equal(words, []string{"cat"}) {
			t.Errorf("below %q the words are %q: %v", top, words, err)
		}
	}
}
