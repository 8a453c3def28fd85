package text

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/realdata"
)

// realTexts returns the texts of a real JSON Lines file.
func realTexts(tb testing.TB, name string) []string {
	tb.Helper()
	f, err := os.Open(realdata.Path(tb, name))
	if err != nil {
		tb.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	r, err := gzip.NewReader(f)
	if err != nil {
		tb.Fatal(err)
	}
	var docs []string
	for decoder := json.NewDecoder(r); decoder.More(); {
		var row struct{ Text string }
		if err := decoder.Decode(&row); err != nil {
			tb.Fatal(err)
		}
		docs = append(docs, row.Text)
	}
	return docs
}

// BenchmarkBuild times text to a pruned corpus from a cold start. Set the
// threads with -cpu.
func BenchmarkBuild(b *testing.B) {
	for _, c := range []struct {
		name, file string
		opts       Options
	}{
		{"news", "20ng/train.jsonl.gz", Options{}},
		{"speeches", "sotu/sotu.jsonl.gz", Options{}},
		{"german", "multilingual/de_fortunes.jsonl.gz", Options{}},
		{"chinese", "multilingual/zh_poems.jsonl.gz", Options{}},
		{"stemmed", "20ng/train.jsonl.gz", Options{Tokenizer: data.Tokenizer{Stem: "english"}}},
		{"phrases", "20ng/train.jsonl.gz", Options{FindPhrases: true}},
	} {
		b.Run(c.name, func(b *testing.B) {
			docs, size := realTexts(b, c.file), 0
			for _, doc := range docs {
				size += len(doc)
			}
			b.SetBytes(int64(size))
			for b.Loop() {
				if _, err := Build(docs, c.opts); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
