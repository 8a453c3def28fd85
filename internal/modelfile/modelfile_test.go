package modelfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
)

var check = assert.NoError

var wantError = assert.Error

// sample is what testdata/v1.gpufit holds. Every release must open that file.
func sample() *File {
	f := New()
	f.Manifest.Model, f.Manifest.Config, f.Manifest.Seed, f.Manifest.InputHash = "lda", []byte(`{"topics":2}`), math.MaxUint64, "ab12"
	f.Manifest.Schema = data.Schema{Columns: []string{"a<b", "月", "c"}, Width: 3, Tokenizer: &data.Tokenizer{Rules: 1, StopWords: []string{}, MinLength: 2}}
	Put(f, "components", []float32{0.5, 0.25, 0.25, 0, 0, 1}, 2, 3)
	Put(f, "state", make([]uint16, 10_000))
	f.PutJSON("history", []float64{-9, -8})
	return f
}

func isSample(f *File) bool {
	var history []float64
	components, err := Get[float64](f, "components", -1, 3)
	state, stateErr := Get[uint16](f, "state")
	return errors.Join(err, stateErr, f.GetJSON("history", &history)) == nil && reflect.DeepEqual(f.Manifest, sample().Manifest) &&
		slices.Equal(components, []float64{0.5, 0.25, 0.25, 0, 0, 1}) && slices.Equal(state, make([]uint16, 10_000)) && slices.Equal(history, []float64{-9, -8})
}

func encode(tb testing.TB, f *File) []byte {
	tb.Helper()
	var b bytes.Buffer
	check(tb, f.Write(&b))
	return b.Bytes()
}

func decode(file []byte) (*File, error) { return Read(bytes.NewReader(file), int64(len(file))) }

func TestRoundTrip(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	check(t, sample().Save(path))
	for _, path := range []string{path, "testdata/v1.gpufit"} {
		f, err := Open(path)
		check(t, err)
		if !isSample(f) || !f.Has("history") || !f.Has("state") || f.Has("alpha") || !slices.Equal(f.Shape("components"), []int{2, 3}) || f.Shape("alpha") != nil {
			t.Errorf("%s holds %+v", path, f)
		}
		_, err = Get[float32](f, "components", 3, 2)
		wantError(t, err, "shape [2 3], not [3 2]")
		_, err = Get[float32](f, "alpha")
		wantError(t, err, "no alpha.npy")
	}
	reopened, err := Open(path)
	check(t, err)
	if !bytes.Equal(encode(t, reopened), encode(t, sample())) {
		t.Error("the same contents gave different bytes")
	}
	if _, err := Open(path + "-absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestBadContentsAreNeverSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	check(t, sample().Save(path))
	for want, spoil := range map[string]func(*File){
		"value 1 is NaN":   func(f *File) { Put(f, "alpha", []float64{1, math.NaN()}) },
		"cannot hold 1":    func(f *File) { Put(f, "alpha", []float64{1}, 2, 2) },
		"history cannot":   func(f *File) { f.PutJSON("history", math.NaN()) },
		"vocab.json":       func(f *File) { f.PutJSON("vocab", 1) },
		"3 column names":   func(f *File) { f.Manifest.Schema.Width = 4 },
		`unknown kind "x"`: func(f *File) { f.Manifest.Kind = "x" },
	} {
		f := sample()
		spoil(f)
		wantError(t, f.Save(path), want)
	}
	if file, err := os.ReadFile(path); err != nil || !bytes.Equal(file, encode(t, sample())) {
		t.Errorf("a refused save changed the file (error %v)", err)
	}
}

// zipOf returns a zip of alternating names and contents, as another tool would write it.
func zipOf(tb testing.TB, members ...string) []byte {
	tb.Helper()
	var b bytes.Buffer
	archive := zip.NewWriter(&b)
	for pair := range slices.Chunk(members, 2) {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: pair[0]})
		check(tb, err)
		_, err = w.Write([]byte(pair[1]))
		check(tb, err)
	}
	check(tb, archive.Close())
	return b.Bytes()
}

func TestUnreadableFiles(t *testing.T) {
	file := encode(t, sample())
	for want, bad := range map[string][]byte{
		"not a gpufit model file": []byte("id,text\n1,hello\n"),
		"no manifest.json":        zipOf(t, "data.npy", ""),
		"no format version":       zipOf(t, "manifest.json", `{"name":"an extension"}`),
		"upgrade gpufit":          zipOf(t, "manifest.json", `{"format":2,"seed":"changed"}`),
		"truncated":               file[:len(file)/2],
		"checksum":                bytes.Replace(file, []byte("lda"), []byte("hdp"), 1),
	} {
		_, err := decode(bad)
		wantError(t, err, want)
	}
	for i := range file {
		changed := bytes.Clone(file)
		changed[i] ^= 0x40
		if f, err := decode(changed); err == nil && !isSample(f) {
			t.Errorf("a change to byte %d went unnoticed", i)
		}
	}
}

// topicTable is like a fitted one: most of each row is its smoothing value.
func topicTable(topics, words int) []float32 {
	random := rand.New(rand.NewPCG(1, 2))
	table := make([]float32, topics*words)
	for row := range slices.Chunk(table, words) {
		scale := 1 / float32(1000+random.IntN(1000))
		for w := range row {
			if row[w] = 0.01 * scale; random.IntN(50) == 0 {
				row[w] += float32(1+random.IntN(9)) * scale
			}
		}
	}
	return table
}

func TestOnlyWhatShrinksIsDeflated(t *testing.T) {
	random, noise := rand.New(rand.NewPCG(1, 2)), make([]float32, 100_000)
	for i := range noise {
		noise[i] = random.Float32()
	}
	f := New()
	Put(f, "topics", topicTable(20, 5000))
	Put(f, "noise", noise)
	if m := f.members["topics.npy"]; int64(len(m.stored)) > m.size/10 || f.members["noise.npy"].method != zip.Store {
		t.Errorf("the topics take %d of %d bytes, and the noise has method %d", len(m.stored), m.size, f.members["noise.npy"].method)
	}
}

// FuzzRead tries its input as a whole file, and as each member of a sound zip.
func FuzzRead(f *testing.F) {
	f.Add(encode(f, sample()))
	f.Add(sample().members["components.npy"].stored)
	f.Add([]byte(`{"format":1,"kind":"model","schema":{"width":1}}`))
	f.Fuzz(func(t *testing.T, b []byte) {
		const manifest = `{"format":1,"kind":"model"}`
		for _, file := range [][]byte{b, zipOf(t, "manifest.json", string(b)), zipOf(t, "manifest.json", manifest, "components.npy", string(b))} {
			opened, err := decode(file)
			if err != nil {
				continue
			}
			if values, err := Get[float32](opened, "components", -1, 3); err == nil && len(values) != 3*opened.Shape("components")[0] {
				t.Errorf("got %d values for shape %v", len(values), opened.Shape("components"))
			}
		}
	})
}

// BenchmarkTopicTable saves and loads 1,000 topics of 20,000 words.
func BenchmarkTopicTable(b *testing.B) {
	table, path := topicTable(1000, 20_000), filepath.Join(b.TempDir(), "model")
	save := func() {
		f := New()
		Put(f, "components", table, 1000, 20_000)
		check(b, f.Save(path))
	}
	save()
	b.Run("save", func(b *testing.B) {
		for b.Loop() {
			save()
		}
	})
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			f, err := Open(path)
			check(b, err)
			_, err = Get[float32](f, "components")
			check(b, err)
		}
	})
}
