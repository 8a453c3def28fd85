package prepared

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/text"
	"github.com/gpufit/gpufit/internal/assert"
)

var check = assert.NoError

func checkHolds(t *testing.T, path string, want *data.Set) {
	t.Helper()
	f, err := Open(path)
	check(t, err)
	if !reflect.DeepEqual(f.Set, want) {
		t.Errorf("got %+v, want %+v", f.Set, want)
	}
	check(t, f.Close())
}

// version1 is what testdata/v1.corpus holds. Every release must open that file.
func version1() *data.Set {
	return &data.Set{
		Corpus: data.NewCorpus(3, []uint32{0, 2, 0}, nil, []uint32{1}),
		Schema: data.Schema{
			Columns: []string{"café", "月光", "new_york"}, Width: 3, TextColumn: "body", IDColumn: "id",
			Tokenizer: &data.Tokenizer{Rules: 1, StopWords: []string{"the"}, Phrases: []string{"new york"}, MinLength: 2},
		},
		IDs: []string{"1234567890123456789", "", "a\nb"}, Labels: []string{"x", "", "y"}, Times: []string{"1999", "", "2001-02"},
	}
}

func fixture(tb testing.TB) []byte {
	tb.Helper()
	file, err := os.ReadFile("testdata/v1.corpus")
	check(tb, err)
	return file
}

func TestOpensVersion1(t *testing.T) { checkHolds(t, "testdata/v1.corpus", version1()) }

func TestSaveKeepsEveryKindOfSet(t *testing.T) {
	for _, set := range []*data.Set{
		version1(),
		{Corpus: data.NewCorpus(2, nil, nil), Schema: data.Schema{Width: 2}, Unknown: []int32{3, 0}},
		{Sparse: version1().Counts(), Schema: data.Schema{Width: 3}, Weights: []float32{1, 2, 0.5}},
		{Dense: &data.Dense{Rows: 2, Cols: 1, Values: []float32{-1, 2}}, Schema: data.Schema{Width: 1}, Image: &data.Image{Width: 2, Height: 1}},
	} {
		path := filepath.Join(t.TempDir(), "set")
		check(t, Save(path, set))
		checkHolds(t, path, set)
	}
}

func TestWriterMatchesBuild(t *testing.T) {
	docs, rows := make([]string, 3000), &data.Set{Schema: data.Schema{IDColumn: "key"}}
	for i := range docs {
		if rows.IDs = append(rows.IDs, fmt.Sprint("doc", i)); i%3 > 0 {
			docs[i] = strings.Repeat(fmt.Sprintf("w%d, rare%d. New York runs; running w%d ", i%97, i, i%13), i%7)
		}
	}
	opts := text.Options{FindPhrases: true, Tokenizer: data.Tokenizer{Stem: "english"}}
	want, err := text.Build(docs, opts)
	check(t, err)
	want.IDs, want.Schema.IDColumn = rows.IDs, "key"

	dir := t.TempDir()
	w, err := NewWriter(filepath.Join(dir, "corpus"), opts)
	check(t, err)
	for batch := range slices.Chunk(docs, 700) {
		check(t, w.Add(batch))
	}
	if _, err := w.Finish(&data.Set{IDs: []string{"one"}}); err == nil {
		t.Error("one id was accepted for 3000 rows")
	}
	summary, err := w.Finish(rows)
	check(t, err)
	check(t, w.Close())
	checkHolds(t, filepath.Join(dir, "corpus"), want)
	if summary != (Summary{3000, want.Cols(), int64(len(want.Corpus.Words))}) || len(want.Schema.Tokenizer.Phrases) == 0 {
		t.Errorf("got %+v with phrases %q", summary, want.Schema.Tokenizer.Phrases)
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestWriterMemoryDoesNotGrowWithTokens(t *testing.T) {
	const batches, tokensPerBatch = 40, 100_000
	w, err := NewWriter(filepath.Join(t.TempDir(), "corpus"), text.Options{Threads: 1})
	check(t, err)
	batch := []string{strings.Repeat("aa bb ", tokensPerBatch/2)}
	var before, added, finished runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	for range batches {
		check(t, w.Add(batch))
	}
	runtime.GC()
	runtime.ReadMemStats(&added)
	summary, err := w.Finish(nil)
	check(t, err)
	runtime.ReadMemStats(&finished)
	check(t, w.Close())
	held, allocated := int64(added.HeapAlloc-before.HeapAlloc), int64(finished.TotalAlloc-added.TotalAlloc)
	if summary.Tokens != batches*tokensPerBatch || max(held, allocated) > summary.Tokens {
		t.Errorf("%d tokens held %d bytes, and writing them allocated %d", summary.Tokens, held, allocated)
	}
}

func TestDamageIsAnError(t *testing.T) {
	file := fixture(t)
	for i := range file {
		if _, err := Decode(file[:i]); err == nil || i >= len(Magic) && !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("the first %d bytes give %v", i, err)
		}
		changed := bytes.Clone(file)
		changed[i] ^= 0x10
		if set, err := Decode(changed); err == nil && !reflect.DeepEqual(set, version1()) { // padding may change
			t.Fatalf("a change to byte %d went unnoticed", i)
		}
	}
	file[len(Magic)]++
	if _, err := Decode(file); err == nil || !strings.Contains(err.Error(), "upgrade gpufit") {
		t.Errorf("a newer version gives %v", err)
	}
	for _, path := range []string{"format.go", "testdata"} {
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), path+": not a prepared corpus") {
			t.Errorf("%s gives %v", path, err)
		}
	}
}

// FuzzDecode repairs the directory's checksum, so that changes reach the checks behind it.
func FuzzDecode(f *testing.F) {
	file := fixture(f)
	end := len(file) - footerSize
	start := end - int(binary.LittleEndian.Uint64(file[end:]))
	f.Add(file[:start], file[start:end])
	f.Fuzz(func(t *testing.T, body, directory []byte) {
		footer := binary.LittleEndian.AppendUint64(nil, uint64(len(directory)))
		footer = binary.LittleEndian.AppendUint32(footer, checksum(0, directory))
		set, err := Decode(slices.Concat(body, directory, footer, []byte(Magic)))
		if err != nil {
			return
		}
		if copied := set.Slice(0, set.Rows()); copied.Validate() != nil || copied.Hash() != set.Hash() {
			t.Errorf("the accepted set %+v is not usable", set)
		}
	})
}

// The first release would read these as plain counts or numbers.
func TestOtherKindsOfInputAreNotSaved(t *testing.T) {
	tensor := &data.Set{Dense: data.NewDense(1, 4), Schema: data.Schema{Width: 4, Tensors: []data.Tensor{data.NewTensor("", 2, 2)}}}
	graph := data.NewGraph(data.NewLinks([]string{"a"}, []string{"b"}, nil))
	for _, set := range []*data.Set{tensor, graph, data.NewRankings([]string{"a", "b"}, []uint32{1, 0})} {
		if err := Save(filepath.Join(t.TempDir(), "corpus"), set); err == nil || !strings.Contains(err.Error(), "not rankings, tensors, graphs") {
			t.Errorf("%+v gives %v", set.Schema, err)
		}
	}
}
