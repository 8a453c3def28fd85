package read

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/internal/realdata"
)

func TestRealBagsOfWords(t *testing.T) {
	for _, c := range []struct {
		file, vocab         string
		docs, words, tokens int
	}{
		{"20ng/docword.train.txt.gz", "20ng/vocab.txt.gz", 11314, 20556, 1310822},
		{"kos/docword.kos.txt.gz", "kos/vocab.kos.txt.gz", 3430, 6906, 467714},
		{"ap/ap.dat.gz", "ap/vocab.txt.gz", 2246, 10473, 435838},
	} {
		set, err := Load(t.Context(), []string{realdata.Path(t, c.file)}, Options{Vocab: realdata.Path(t, c.vocab)})
		if err != nil {
			t.Fatal(err)
		}
		if err := set.Validate(); err != nil {
			t.Error(err)
		}
		if set.Rows() != c.docs || len(set.Schema.Columns) != c.words || len(set.Corpus.Words) != c.tokens {
			t.Errorf("%s: %d documents, %d words, %d tokens", c.file, set.Rows(), set.Cols(), len(set.Corpus.Words))
		}
	}
}

func TestRealTables(t *testing.T) {
	for _, c := range []struct {
		file, time string
		rows, cols int
		last       string
	}{
		{"numeric/iris.csv.gz", "", 150, 4, "2"},
		{"numeric/wine.csv.gz", "", 178, 13, "2"},
		{"numeric/digits.csv.gz", "", 1797, 64, "8"},
		{"20ng/test.jsonl.gz", "", 7532, 100, "talk.religion.misc"},
		{"sotu/sotu.jsonl.gz", "year", 233, 100, "2021"},
	} {
		opts := Options{Time: c.time}
		if strings.Contains(c.file, "jsonl") {
			opts.MaxVocab = c.cols
		}
		set := mustLoad(t, opts, realdata.Path(t, c.file))
		if about := slices.Concat(set.Labels, set.Times); set.Rows() != c.rows || set.Cols() != c.cols || about[c.rows-1] != c.last {
			t.Errorf("%s: %d×%d, ending in %q", c.file, set.Rows(), set.Cols(), about[c.rows-1])
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, name := range []string{"20ng/docword.train.txt.gz", "ap/ap.dat.gz", "20ng/train.jsonl.gz", "numeric/digits.csv.gz"} {
		b.Run(name, func(b *testing.B) {
			path := realdata.Path(b, name)
			for b.Loop() {
				if _, err := Load(b.Context(), []string{path}, Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
