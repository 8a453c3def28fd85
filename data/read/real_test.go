package read

import (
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
