package text

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzStopList(f *testing.F) {
	f.Add("# mine\r\nthe, of\rand\n")
	f.Add("\xff\xfea\x00\n\x00b\x00")
	path := filepath.Join(f.TempDir(), "stop.txt")
	f.Fuzz(func(t *testing.T, list string) {
		if err := os.WriteFile(path, []byte(list), 0o600); err != nil {
			t.Fatal(err)
		}
		words, _ := readStopWords(path)
		if slices.ContainsFunc(words, func(w string) bool { return w == "" || !utf8.ValidString(w) || strings.ContainsAny(w, ", \r\n") }) {
			t.Errorf("the words are %q", words)
		}
	})
}
