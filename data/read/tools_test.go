package read

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// fixtures returns the files that testdata/make.py wrote with SciPy, pandas,
// pyarrow, openpyxl, gensim and scikit-learn.
func fixtures(tb testing.TB, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join("testdata", pattern))
	if paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, ".vocab") }); len(paths) == 0 {
		tb.Fatalf("no file matches %s", pattern)
	}
	return paths
}

func content(tb testing.TB, path string) []byte {
	b, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return b
}

func TestCountsAsToolsWriteThem(t *testing.T) {
	want := [][]float32{{2, 0, 1, 0, 0}, {0, 0, 0, 0, 0}, {0, 300, 0, 0, 1}, {1, 0, 0, 4, 2}}
	squeeze, _ := zstd.NewWriter(nil)
	for _, path := range fixtures(t, "counts/*") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			for _, c := range []struct {
				path string
				opts Options
			}{
				{path, Options{}}, {path, Options{Want: WantTokens}}, {path, Options{Want: WantNumbers}},
				{"-", Options{Stdin: bytes.NewReader(content(t, path))}},
				{"-", Options{Stdin: strings.NewReader(gzipped(string(content(t, path))))}},
				{"-", Options{Stdin: bytes.NewReader(squeeze.EncodeAll(content(t, path), nil))}},
			} {
				set := mustLoad(t, c.opts, c.path)
				if set.Rows() != len(want) || c.opts.Want != WantAny && (set.Corpus != nil) != (c.opts.Want == WantTokens) {
					t.Fatalf("%s, want %d: %s", c.path, c.opts.Want, render(set))
				}
				for r := range want {
					if !slices.Equal(denseRow(set, r), want[r]) {
						t.Fatalf("%s, want %d: %s", c.path, c.opts.Want, render(set))
					}
				}
			}
		})
	}
}

func TestTextAsToolsWriteIt(t *testing.T) {
	const want = "1234567890123456789/sea/2024-01-02: ships boats harbour | 1234567890123456790/none/2024-03-04: | 1234567890123456791/food/1999-12-31: café bread"
	for _, path := range fixtures(t, "posts/*") {
		set := mustLoad(t, Options{Time: "day", KeepTexts: true}, path)
		if got := render(set); got != want {
			t.Errorf("%s: %s", path, got)
		}
		if !slices.Equal(set.Texts, []string{"Ships, \"boats\"\nharbour", "", "Café bread 😀"}) || set.Schema.TextColumn != "Text" {
			t.Errorf("%s: column %q has %q", path, set.Schema.TextColumn, set.Texts)
		}
	}
}

func TestSymmetricMatrices(t *testing.T) {
	for pattern, want := range map[string]string{"plain*": " | 1 2 3 | 2 0 0.5 | 3 0.5 7", "skew*": " | 0 -2 -3 | 2 0 -0.5 | 3 0.5 0"} {
		for _, path := range fixtures(t, "symmetric/"+pattern) {
			if got := render(mustLoad(t, Options{}, path)); got != want || !bytes.Contains(content(t, path), []byte("symmetric")) {
				t.Errorf("%s: %s", path, got)
			}
		}
	}
}

func TestTransposing(t *testing.T) {
	for _, name := range []string{"scipy.mtx", "array.mtx", "csr.npz", "csc.npz", "coo.npz", "int.npy", "fortran.npy", "index.csv", "pandas.xlsx", "savetxt.txt"} {
		path := filepath.Join("testdata", "counts", name)
		set := mustLoad(t, Options{Transpose: true}, path)
		if set.Rows() != 5 || !slices.Equal(denseRow(set, 4), []float32{0, 0, 1, 2}) {
			t.Errorf("%s: %s", name, render(set))
		}
		if again := mustLoad(t, Options{Like: &set.Schema}, path); again.Hash() != set.Hash() {
			t.Errorf("%s, as the model's input was read: %s", name, render(again))
		}
	}
}

func TestTruncatedFilesAreRefused(t *testing.T) {
	for _, pattern := range []string{"*/*.np?", "*/*.parquet", "*/*.xlsx", "*/*.json", "counts/*.mtx", "counts/*.bow"} {
		for _, path := range fixtures(t, pattern) {
			whole := content(t, path)
			if _, err := Load(t.Context(), []string{"-"}, Options{Stdin: bytes.NewReader(whole[:len(whole)-9])}); err == nil {
				t.Errorf("%s loads without its last bytes", path)
			}
		}
	}
}

func TestChangedWorkbookIsRefused(t *testing.T) {
	file := content(t, "testdata/counts/pandas.xlsx")
	file[bytes.Index(file, []byte("sheet1.xml"))+400] ^= 1
	if _, err := Load(t.Context(), []string{"-"}, Options{Stdin: bytes.NewReader(file)}); err == nil || !strings.Contains(err.Error(), "the zip data") {
		t.Errorf("got %v", err)
	}
}

func TestChangedArchiveIsRefused(t *testing.T) {
	file := content(t, "testdata/counts/csc.npz")
	changed := bytes.Replace(file, []byte{0, 0, 0x96, 0x43}, []byte{0, 0, 0x97, 0x43}, 1) // 300 becomes 302
	if _, err := Load(t.Context(), []string{"-"}, Options{Stdin: bytes.NewReader(changed)}); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v", err)
	}
}
