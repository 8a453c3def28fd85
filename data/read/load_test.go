package read

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/npy"
)

var noStopWords = data.Tokenizer{StopWords: []string{}}

const (
	bag    = "3\n3\n3\n1 1 2\n1 3 1\n2 3 5\n"
	banner = "%%MatrixMarket matrix coordinate real general\n"
)

func TestBagsOfWords(t *testing.T) {
	vocab := Options{Vocab: "v"}
	check(t, []example{
		{name: "UCI", files: file("b", bag, "v", "\ufeffant\r\nbee\r\ncat\r\n\r\n"), opts: vocab, want: "ant bee cat | 2 0 1 | 0 0 5 | 0 0 0"},
		{name: "vocabulary beside", files: file("docword.x.txt.gz", gzipped(bag), "vocab.x.txt", "ant\nbee\ncat"), want: "ant bee cat | 2 0 1 | 0 0 5 | 0 0 0", notice: "vocab.x.txt"},
		{name: "truncated", files: file("b", bag[:len(bag)-6]), want: "error: b: line 5: the file ends after 2 entries, but its header promises 3"},
		{name: "cut in a line", files: file("b", bag[:len(bag)-3]), want: `error: b: line 6: expected a document, a word and a finite value, found "2 3"`},
		{name: "gzip cut", files: file("b", gzipped(bag)[:30]), want: "error: b: the gzip data ends early"},
		{name: "too many", files: file("b", bag+"3 1 1\n"), want: "error: line 7: the file has 4 entries, but its header promises 3"},
		{name: "word 0", files: file("b", "1\n2\n1\n1 0 1\n"), want: "error: line 4: word 0 is outside the header's range of 1 to 2"},
		{name: "huge header", files: file("b", "2000000000\n2\n1\n1 1 1\n"), want: "error: over the limit"},
		{name: "huge count", files: file("b", "1\n2\n1\n1 1 4e9\n"), want: "error: row 1 has more than the limit"},
		{name: "many huge counts", files: file("b", strings.Repeat("1 0:16000000\n", 9)), want: "error: the limit for so few counts"},
		{name: "wrong vocabulary", files: file("b", bag, "v", "ant\nbee\n"), opts: vocab, want: "error: b: it has 3 columns, but v has 2 words"},
		{name: "no vocabulary", files: file("b", bag), opts: vocab, want: "error: v: "},
		{name: "pruned", files: file("b", bag, "v", "ant\nbee\ncat\n"), opts: Options{Vocab: "v", MinDF: 2}, want: "cat | 1 | 5 | 0"},
		{name: "pruned away", files: file("b", bag), opts: Options{MinDF: 3}, want: "error: --min-df"},
		{name: "LDA-C", files: file("b", "2 2:1 0:2e0\n0\n1 1:1\n", "v", "ant\nbee\ncat\ndog\n"), opts: vocab, want: "ant bee cat dog | 2 0 1 0 | 0 0 0 0 | 0 1 0 0"},
		{name: "LDA-C cut", files: file("b", strings.Repeat("2 0:1 1:1\n", 12)+"2 0:1"), want: "error: line 13: the line promises 2 words but has 1"},
		{name: "LDA-C beyond", files: file("b", "1 0:1\n1 2:1\n", "v", "ant\nbee\n"), opts: vocab, want: "error: line 2: word id 2 is beyond the 2 words in v"},
		{name: "weights", files: file("b", "1 0:0.5\n"), want: " | 0.5"},
		{name: "weights as tokens", files: file("b", "1 0:1\n1 1:-2\n"), opts: Options{Want: WantTokens}, want: "error: b: line 2: row 2, column 2 is -2"},
		{name: "UCI weights as tokens", files: file("b", "2\n2\n3\n1 1 1\n2 1 0.5\n2 2 -1\n"), opts: Options{Want: WantTokens}, want: "error: b: line 5: row 2, column 1 is 0.5"},
		{name: "joined", files: file("a", "1 0:1\n", "b", "1 2:3\n", "l", "u\nv\n"), paths: file("a", "b"), opts: Options{Label: "l"}, want: " | u: 1 0 0 | v: 0 0 3"},
		{name: "joined by word", files: file("a", "1 0:1\n", "a.vocab", "ant\n", "b", "2 0:3 1:4\n", "b.vocab", "bee\nant\n"), paths: file("a", "b"), want: "ant bee | 1 0 | 4 3"},
		{name: "joined to text", files: file("a", bag, "b", "ant bee\n"), paths: file("a", "b"), want: "error: text and numbers cannot be joined"},
	})
}

func npyOf(values []float32, shape ...int) string {
	var b bytes.Buffer
	_ = npy.Write(&b, values, shape...)
	return b.String()
}

func TestMatrices(t *testing.T) {
	check(t, []example{
		{name: "loose", files: file("m", "%%matrixmarket MATRIX Coordinate Real General\n% note\n\n 2  2  4 \n 2\t1  1e0 \r\n\n1 2 0\n2 1 .5\n1e+00 1 3"), want: " | 3 0 | 1.5 0"},
		{name: "pattern", files: file("m", "%%MatrixMarket matrix coordinate pattern general\n1 2 1\n1 2\n"), want: " | 0 1", notice: "1 row of 2 columns"},
		{name: "complex", files: file("m", "%%MatrixMarket matrix coordinate complex general\n"), want: "error: cannot be read"},
		{name: "NaN", files: file("m", banner+"1 1 1\n1 1 nan\n"), want: "error: m: line 3: expected a row, a column and a finite value"},
		{name: "words in rows", files: file("m", banner+"2 1 1\n2 1 7\n", "v", "ant\nbee\n"), opts: Options{Vocab: "v"}, want: "ant bee | 0 7", notice: "transposed"},
		{name: "wide", files: file("m", banner+"1 16777218 2\n1 16777218 7\n1 1 2\n"), opts: Options{MinDF: 1}, want: "0 16777217 | 2 7"},
		{name: "huge array", files: file("m", "%%MatrixMarket matrix array real general\n2000000000 2000000000\n1\n"), want: "error: has 1 value, but its header promises"},
		{name: "svmlight", files: file("m", "# note\n+1 qid:3 1:0.5 3:2 # why\n1,2\n 2:1\n"), want: " | +1: 0.5 0 2 | 1,2: 0 0 0 | : 0 1 0"},
		{name: "svmlight in doubt", files: file("m.svm", "1 1:5\n", "v", "ant\nbee\n"), opts: Options{Vocab: "v"}, want: "error: pass --first-index"},
		{name: "svmlight told", files: file("m.svm", "1 1:5\n", "v", "ant\nbee\n"), opts: Options{Vocab: "v", FirstIndex: "0"}, want: "ant bee | 1: 0 5"},
		{name: "vector", files: file("m", npyOf([]float32{1, 2})), want: " | 1 | 2"},
		{name: "pictures", files: file("m", npyOf([]float32{1, 2, 3, 4}, 1, 2, 2)), opts: Options{Exclude: []string{"2"}}, want: "0 2 3 | 1 3 4"},
		{name: "array with NaN", files: file("m", npyOf([]float32{1, 2, 3, nan}, 2, 2)), want: "error: row 2, column 2 is missing"},
		{name: "NaN allowed", files: file("m", npyOf([]float32{1, nan}, 1, 2)), opts: Options{AllowMissing: true}, want: " | 1 NaN"},
		{name: "infinity", files: file("m", npyOf([]float32{float32(math.Inf(1))})), opts: Options{AllowMissing: true}, want: "error: is infinite"},
		{name: "dense and sparse", files: file("a", npyOf([]float32{1, 2}, 1, 2), "b", banner+"1 2 1\n1 2 7\n"), paths: file("a", "b"), want: " | 1 2 | 0 7"},
		{name: "unlike widths", files: file("a", npyOf([]float32{1, 2}, 1, 2), "b", npyOf([]float32{1})), paths: file("a", "b"), want: "error: b has 1 column, but a has 2"},
		{name: "wrong format", files: file("a", npyOf([]float32{1})), opts: Options{Format: CSV}, want: "error: its format is npy, not csv"},
		{name: "old workbook", files: file("a.xls", "\xd0\xcf\x11\xe0"), want: "error: save it as .xlsx or CSV"},
	})
}

func TestJoiningLargeMatrices(t *testing.T) {
	defer func(usual int) { releaseBytes = usual }(releaseBytes)
	releaseBytes = 1 << 16
	first, second := make([]float32, 1<<15), make([]float32, 1<<15)
	for i := range first {
		first[i], second[i] = float32(i), float32(-i)
	}
	inFolder(t, "a", npyOf(first, 1<<12, 8), "b", npyOf(second, 1<<12, 8))
	if !slices.Equal(mustLoad(t, Options{}, "a", "b").Dense.Values, slices.Concat(first, second)) {
		t.Error("the values differ")
	}
}

func TestTenX(t *testing.T) {
	sample := func(prefix string) []string {
		return file(
			prefix+"matrix.mtx.gz", gzipped("%%MatrixMarket matrix coordinate integer general\n%metadata_json: {}\n4 2 3\n4 1 2\n2 1 9\n1 2 5\n"),
			prefix+"features.tsv.gz", gzipped("E1\tAnt\tGene Expression\nA1\tCD3\tAntibody Capture\nE2\tBee\tGene Expression\nE3\tBee\tGene Expression\n"),
			prefix+"barcodes.tsv", "AC-1\nGT-1\n")
	}
	const genes = "Ant Bee_E2 Bee_E3 | AC-1: 0 0 2 | GT-1: 5 0 0"
	check(t, []example{
		{name: "folder", files: sample("s/"), paths: file("s"), want: genes, notice: `left out "Antibody Capture"`},
		{name: "its matrix", files: sample("GSM1_"), want: genes},
		{name: "other type", files: sample("s/"), opts: Options{FeatureType: "antibody capture"}, want: "CD3 | AC-1: 9 | GT-1: 0"},
		{name: "samples", files: append(sample("s/a_"), sample("s/b_")...), paths: file("s"), opts: Options{MaxVocab: 1}, want: "Ant | s/a/AC-1: 0 | s/a/GT-1: 5 | s/b/AC-1: 0 | s/b/GT-1: 5"},
		{name: "raw and filtered", files: append(sample("s/raw/"), sample("s/filtered/")...), paths: file("s"), want: "error: in several folders"},
		{name: "wrong barcodes", files: append(sample("s/"), "s/barcodes.tsv", "AC-1\n"), want: "error: the matrix is 4×2, but there are 4 features and 1 barcodes"},
	})
}

var folder = file(
	"d/sea/a.txt", "ships\nboats", "d/sea/deep/b.TXT", "\xff\xfee\x00e\x00l\x00", "d/land/c.gz", gzipped("ant"), "d/land/empty.txt", "",
	"d/.git/x", "hidden", "d/m.gpufit", "model", "d/land/p.png", "\x89PNG", "d/index.csv", "a,b\n")

func TestFoldersAndLines(t *testing.T) {
	check(t, []example{
		{name: "folder", files: folder, paths: file("d"), want: "land/c.gz/land: ant | land/empty.txt/land: | sea/a.txt/sea: ships boats | sea/deep/b.TXT/sea: eel", notice: "skipped"},
		{name: "glob", files: folder, paths: file("d/"), opts: Options{Glob: "deep/*.txt"}, want: "sea/deep/b.TXT/sea: eel"},
		{name: "no match", files: folder, paths: file("d"), opts: Options{Glob: "*.md"}, want: `error: no file in the folder matches --glob "*.md"`},
		{name: "two folders", files: file("u/1", "ant", "v/1", "bee"), paths: file("u", "v"), want: "u/1/u: ant | v/1/v: bee"},
		{name: "files as documents", files: file("a", "ant\nbee", "b", "cat"), paths: file("a", "b"), opts: Options{Format: Folder}, want: "a: ant bee | b: cat"},
		{name: "folder of tables", files: file("d/1.csv", "text\nant\n", "d/2.jsonl", `{"text":"bee"}`, "d/_SUCCESS", ""), paths: file("d"), want: "ant | bee"},
		{name: "undecodable", files: file("d/a", "ant\ncaf\xe9"), paths: file("d"), want: "error: " + filepath.Join("d", "a") + ": line 2: byte 0xE9"},
		{name: "lines", files: file("t.txt", "ant, bee\r\n\r\n\"cat\", dog\r\n"), want: "ant bee |  | cat dog"},
		{name: "lines with times", files: file("t.txt", "ant 10:30\nbee 9:05\n# cat\n"), want: "ant | bee | cat"},
		{name: "lines with a vocabulary", files: file("t.txt", "ant\n"), opts: Options{Vocab: "t.txt"}, want: "error: --vocab names the columns of a matrix"},
		{name: "empty", files: file("t.txt", ""), want: "error: t.txt: it is empty"},
		{name: "bad option", files: file("t.txt", "ant"), opts: Options{Encoding: "klingon"}, want: `error: unknown --encoding "klingon"`},
	})
}

func TestFiles(t *testing.T) {
	inFolder(t, append(file("b", bag, "b.vocab", "", "l", ""), folder...)...)
	got, err := Files(file("d", "b", "-"), Options{Glob: "a.*", Label: "l", ID: "id"})
	if want := file(filepath.Join("d", "sea", "a.txt"), "b", "b.vocab", "l"); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPictures(t *testing.T) {
	picture := image.NewNRGBA(image.Rect(0, 0, 2, 40))
	picture.Set(1, 0, color.NRGBA{10, 20, 30, 255})
	picture.Set(0, 39, color.NRGBA{200, 0, 0, 255})
	var b bytes.Buffer
	_ = png.Encode(&b, picture)
	set := mustLoad(t, Options{Stdin: &b}, "-")
	if got := render(set.Pick([]int{0, 1, 78})); got != "red green blue | 1: 255 255 255 | 2: 10 20 30 | 79: 200 0 0" || *set.Image != (data.Image{Width: 2, Height: 40}) {
		t.Errorf("got %s in %v", got, set.Image)
	}
	_ = jpeg.Encode(&b, image.NewGray(image.Rect(0, 0, 3, 1)), nil)
	if got := render(mustLoad(t, Options{Stdin: &b}, "-")); got != "red green blue | 0 0 0 | 0 0 0 | 0 0 0" {
		t.Errorf("got %s", got)
	}
}

func TestReadingLikeAModel(t *testing.T) {
	for _, c := range []struct {
		name, train, test string
		opts, later       Options
		want              string
		unknown           []int32
	}{
		{name: "text", train: "key,said,kind\n1,ants,u\n2,bees,v\n", opts: Options{Format: CSV, ID: "key", Text: "said", Label: "kind", Tokenizer: data.Tokenizer{Stem: "english"}},
			test: "other,SAID,Key\nant ant ant,bee cats ant,k\n", want: "k: bees ants", unknown: []int32{1}},
		{name: "text as lines", train: "id,text\n1,ant bee\n", test: "bee\n\ncat\n", want: "bee |  | ", unknown: []int32{0, 0, 1}},
		{name: "bag to text", train: bag, opts: Options{Vocab: "v"}, test: "Cat dog cat\n", want: "ant bee cat | 0 0 2", unknown: []int32{1}},
		{name: "bag by word", train: bag, opts: Options{Vocab: "v"}, test: "3 0:1 1:4 2:2\n", later: Options{Vocab: "w"}, want: "ant bee cat | 2 0 1", unknown: []int32{4}},
		{name: "bag by id", train: bag, opts: Options{Vocab: "v"}, test: "2 1:1 7:3\n", want: "ant bee cat | 0 1 0", unknown: []int32{3}},
		{name: "pruned bag by id", train: bag, opts: Options{Vocab: "v", MinDF: 2}, test: bag, want: "cat | 1 | 5 | 0", unknown: []int32{2, 0, 0}},
		{name: "another bag", train: bag, test: "1\n2\n1\n1 1 1\n", want: "error: it has 2 words, but the model was fitted to 3"},
		{name: "no words", train: bag, test: "ant bee\n", want: "error: the model has no words"},
		{name: "counts in a table", train: "ant,bee\n1,2\n", opts: Options{Want: WantTokens}, test: "cat,bee\n3,4\n", later: Options{Want: WantTokens}, want: "ant bee | 0 4", unknown: []int32{3}},
		{name: "svmlight", train: "5 0:1 2:1\n", test: "5 1:7\n", want: " | 5: 0 7 0", unknown: []int32{0}},
		{name: "svmlight from 1", train: "5 1:1 2:1\n", test: "5 0:2 1:7\n", want: " | 5: 7 0", unknown: []int32{2}},
		{name: "numbers", train: "x,kind,y\n1,2,3\n", opts: Options{Label: "kind"}, test: "Y,z,x\n4,5,6\n", want: "x y | 6 4"},
		{name: "numbers with a label", train: "x,kind,y\n1,2,3\n", opts: Options{Label: "kind"}, test: "kind,x,y\n4,5,6\n", want: "x y | 4: 5 6"},
		{name: "numbers lacking", train: "x,y\n1,2\n", test: "x,z\n1,2\n", want: `error: it lacks the model's column "y"`},
		{name: "numbers unnamed", train: "x,y\n1,2\n", test: npyOf([]float32{3, 4}, 1, 2), want: "x y | 3 4"},
		{name: "label by number", train: "7,1.5,2\n", opts: Options{Label: "1"}, test: "3.5,4\n", want: "2 3 | 3.5 4"},
		{name: "numbers too few", train: "x,y\n1,2\n", test: "3.5,4,5\n", want: "error: it has 3 columns, but the model was fitted to 2"},
		{name: "text for numbers", train: "x,y\n1,2\n", test: "ant bee\n", want: "error: the model was fitted to numbers"},
		{name: "dates", train: "d,text\n1/13/2024,ant\n", opts: Options{Time: "d"}, test: "d,text\n1/2/2024,ant\n", want: "2024-01-02: ant", unknown: []int32{0}},
	} {
		t.Run(c.name, func(t *testing.T) {
			inFolder(t, "train", c.train, "test", c.test, "v", "ant\nbee\ncat\n", "w", "cat\ndog\nant\n")
			c.later.Like = &mustLoad(t, c.opts, "train").Schema
			example{paths: file("test"), opts: c.later, want: c.want}.check(t)
			if set, err := Load(t.Context(), file("test"), c.later); err == nil && !slices.Equal(set.Unknown, c.unknown) {
				t.Errorf("unknown: %v", set.Unknown)
			}
		})
	}
}

func TestPrepare(t *testing.T) {
	defer func(window int64, block int) { windowSize, blockBytes = window, block }(windowSize, blockBytes)
	windowSize, blockBytes = 2, 24
	inFolder(t, "t.csv", "id,kind,text\na,u,bee ant bee\nb,v,\nc,u,cat ant\n", "b", bag, "m", banner+"3 2 40\n"+strings.Repeat("3 1 1\n1 2 4\n3 2 2\n2 1 1\n", 10), "n.csv", "ant,bee\n1,0\n2,3\n")
	for path, opts := range map[string]Options{"t.csv": {Label: "kind"}, "b": {MinDF: 2}, "m": {}, "n.csv": {}} {
		opts.Want = WantTokens
		want := mustLoad(t, opts, path)
		size, err := Prepare(t.Context(), file(path), opts, path+".corpus")
		if err != nil || size.Rows != want.Rows() || size.Columns != want.Cols() || size.Tokens != int64(len(want.Corpus.Words)) {
			t.Fatalf("%s: %+v, %v", path, size, err)
		}
		got := mustLoad(t, Options{Label: opts.Label, Stdin: bytes.NewReader(content(t, path+".corpus"))}, "-")
		if render(got) != render(want) || got.Hash() != want.Hash() || got.Schema.TextColumn != want.Schema.TextColumn {
			t.Errorf("%s: got %s, want %s", path, render(got), render(want))
		}
	}
	if got := render(mustLoad(t, Options{MaxVocab: 1}, "n.csv.corpus", "n.csv.corpus")); got != "ant | 1 | 2 | 1 | 2" {
		t.Errorf("joined and pruned: %s", got)
	}
	if _, err := Prepare(t.Context(), file("-"), Options{Stdin: strings.NewReader(bag[:12])}, "failed"); err == nil {
		t.Error("a truncated input was prepared")
	}
	if left, _ := os.ReadDir("."); len(left) != 8 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, path := range fixtures(t, "counts/*") {
		if _, err := Load(ctx, file(path), Options{}); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
