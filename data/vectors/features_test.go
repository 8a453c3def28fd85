package vectors

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
)

func renderFeatures(f *Features) string {
	words := make([][]string, f.Has.Rows())
	for w := range words {
		features, _ := f.Has.Row(w)
		for _, j := range features {
			words[w] = append(words[w], f.Names[j])
		}
	}
	return fmt.Sprint(words)
}

var featureWords = []string{"cat", "new york", "oak"}

func TestReadFeatures(t *testing.T) {
	for file, want := range map[string]string{
		"cat\t2 7 \nnew york\t7\nelm\t9\n":           "[[2 7] [7] []]",
		"\ufeffCat pet\r\n\r\ncat wild pet\r\noak\n": "[[pet wild] [] []]",
		"word,class\n\"oak\",\"tree\"\n":             "[[] [] [tree]]",
		"cat 0 1\noak 1\n":                           "[[0 1] [] [1]]",
		"cat 0.25 -1.5\n":                            "go with --vectors",
		"oak 1\ncat 0 1 0\n":                         "line 2: it is a row of 0s and 1s",
		"elm tree\n":                                 "no feature to any",
		"caf\xe9 drink\n":                            "not UTF-8",
	} {
		f, err := ReadFeatures(t.Context(), strings.NewReader(file), featureWords)
		got := fmt.Sprint(err)
		if err == nil {
			got = renderFeatures(f)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, not %s", file, got, want)
		}
	}
}

func TestBinarize(t *testing.T) {
	a := Aligned{Values: &data.Dense{Rows: 3, Cols: 4, Values: []float32{3, 1, -1, -2, 0, 0, 0, 0, 1, 0, 1, 0}}}
	if got := renderFeatures(a.Binarize()); got != "[[+0 -3] [] [+0 +2]]" {
		t.Errorf("the features are %s", got)
	}
}

func FuzzReadFeatures(f *testing.F) {
	f.Add("cat\t1 2\nOAK,tree;big\n")
	f.Fuzz(func(t *testing.T, file string) {
		got, err := ReadFeatures(t.Context(), strings.NewReader(file), featureWords)
		if err == nil && (got.Has.Validate() != nil || got.Has.Rows() != len(featureWords) || got.Covered() == 0) {
			t.Fatalf("got %s: %v", renderFeatures(got), got.Has.Validate())
		}
	})
}
