package text

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
)

var wantError = assert.Error

var fruit = []string{"apple pear pear fig", "", "apple pear kiwi", "the of 12", "apple plum plum plum plum"}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		limits Limits
		want   string
	}{
		{Limits{}, "plum apple pear fig kiwi"},
		{Limits{MinDF: 2}, "apple pear"},
		{Limits{MinDF: 0.4}, "apple pear"},
		{Limits{MinDF: 1e-9, MaxDF: math.Inf(1)}, "plum apple pear fig kiwi"},
		{Limits{MaxDF: 2}, "plum pear fig kiwi"},
		{Limits{MaxDF: 0.4}, "plum pear fig kiwi"},
		{Limits{MaxDF: 2, MaxVocab: 3}, "plum pear fig"},
	} {
		set := mustBuild(t, fruit, Options{Limits: c.limits})
		if got := strings.Join(set.Schema.Columns, " "); got != c.want || set.Rows() != len(fruit) {
			t.Errorf("%+v keeps %q in %d rows, want %q in %d", c.limits, got, set.Rows(), c.want, len(fruit))
		}
	}
	got := spelled(mustBuild(t, fruit, Options{Limits: Limits{MinDF: 2, MaxDF: 2}}))
	if want := []string{"pear pear", "", "pear", "", ""}; !slices.Equal(got, want) {
		t.Errorf("got rows %q, want %q", got, want)
	}
}

func TestBuildErrors(t *testing.T) {
	for want, opts := range map[string]Options{
		"5 words are in fewer than 4 (--min-df) and 0 in more than 5 (--max-df)": {Limits: Limits{MinDF: 4}},
		"must be positive": {Limits: Limits{MaxDF: math.NaN()}},
		"no stemmer":       {Tokenizer: data.Tokenizer{Stem: "chinese"}},
		"upgrade gpufit":   {Tokenizer: data.Tokenizer{Rules: Rules + 1}},
		"shortest word":    {Tokenizer: data.Tokenizer{MinLength: -1}},
		"never match":      {Tokenizer: data.Tokenizer{Phrases: []string{"bank of america"}}},
		"--stopwords":      {Tokenizer: data.Tokenizer{MinLength: 9}},
	} {
		_, err := Build(fruit, opts)
		wantError(t, err, want)
	}
	_, err := Build(nil, Options{})
	wantError(t, err, "no documents")
}

func TestRealNews(t *testing.T) {
	set := mustBuild(t, realTexts(t, "20ng/train.jsonl.gz"), Options{})
	if set.Rows() != 11314 || set.Cols() < 15_000 || set.Cols() > 25_000 {
		t.Errorf("got %d rows and %d words", set.Rows(), set.Cols())
	}
	top := set.Schema.Columns[:1000]
	for word, want := range map[string]bool{
		"god": true, "windows": true, "hockey": true, "encryption": true, "armenian": true,
		"the": false, "don": false, "ax": false, "g9v": false, "1993": false, "edu": false,
	} {
		if slices.Contains(top, word) != want {
			t.Errorf("%q is among the commonest words: %v, want %v", word, !want, want)
		}
	}
}

func TestRealGermanAndChinese(t *testing.T) {
	stop, err := StopWords("de")
	if err != nil {
		t.Fatal(err)
	}
	words := mustBuild(t, realTexts(t, "multilingual/de_fortunes.jsonl.gz"), Options{Tokenizer: data.Tokenizer{StopWords: stop}}).Schema.Columns
	if !slices.Contains(words, "glück") || slices.Contains(words, "für") || slices.Contains(words, "dass") {
		t.Errorf("the German vocabulary starts %q", words[:20])
	}
	words = mustBuild(t, realTexts(t, "multilingual/zh_poems.jsonl.gz"), Options{}).Schema.Columns
	if !slices.Contains(words[:30], "明月") || slices.ContainsFunc(words, func(w string) bool { return utf8.RuneCountInString(w) > 2 }) {
		t.Errorf("the Chinese vocabulary starts %q", words[:30])
	}
}

func TestThreadsBatchesAndSpillChangeNothing(t *testing.T) {
	docs := realTexts(t, "20ng/test.jsonl.gz")[6000:7000]
	opts := Options{Tokenizer: data.Tokenizer{Stem: "english"}, FindPhrases: true, Threads: 1}
	want := mustBuild(t, docs, opts)
	spill, err := os.Create(filepath.Join(t.TempDir(), "spill"))
	if err != nil {
		t.Fatal(err)
	}
	opts.Threads, opts.Spill = 5, spill
	b, err := NewBuilder(opts)
	if err != nil {
		t.Fatal(err)
	}
	for batch := range slices.Chunk(docs, 333) {
		if err := b.Add(batch); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := b.Finish(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the sets differ (error %v)", err)
	}
	if !slices.Contains(want.Schema.Columns, "united_states") {
		t.Errorf("united_states is not among the %d phrases", len(want.Schema.Tokenizer.Phrases))
	}
	checkEncodesAlike(t, docs, want)
	if err := spill.Close(); err != nil {
		t.Fatal(err)
	}
	_, err = b.Finish()
	wantError(t, err, "reading tokens")
	wantError(t, b.Add(docs[:1]), "writing tokens")
}

// checkEncodesAlike reads training text again, with settings that have been through JSON.
func checkEncodesAlike(t interface{ Fatalf(string, ...any) }, docs []string, want *data.Set) {
	schema := data.Schema{Columns: want.Schema.Columns}
	saved, _ := json.Marshal(want.Schema)
	if err := json.Unmarshal(saved, &schema); err != nil {
		t.Fatalf("%v", err)
	}
	e, err := NewEncoder(schema, 3)
	if err != nil {
		t.Fatalf("%v", err)
	}
	got, err := e.Encode(docs)
	if err != nil || !slices.Equal(spelled(got), spelled(want)) {
		t.Fatalf("the encoder reads the training text differently (error %v)", err)
	}
}

func TestEncoderAgreesWithBuilder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		docs := slices.Repeat(append(rapid.SliceOfN(texts, 0, 6).Draw(t, "docs"), "anchor"), rapid.IntRange(1, 6).Draw(t, "copies"))
		set, err := Build(docs, Options{
			FindPhrases: rapid.Bool().Draw(t, "phrases"),
			Limits:      Limits{MaxVocab: rapid.IntRange(0, 20).Draw(t, "words")},
			Tokenizer: data.Tokenizer{
				Stem:        rapid.SampledFrom(append(StemLanguages(), "", "english")).Draw(t, "stem"),
				StopWords:   rapid.SampledFrom([][]string{nil, {}, {"Cat"}}).Draw(t, "stop"),
				KeepNumbers: rapid.Bool().Draw(t, "numbers"), MinLength: rapid.IntRange(0, 3).Draw(t, "length"),
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		checkEncodesAlike(t, docs, set)
	})
}

func TestFindPhrases(t *testing.T) {
	var docs []string
	for i := range 40 {
		docs = append(docs, fmt.Sprintf("w%d Rio Grande Valley w%d. Salt, pepper. Bread and butter. w%d hot dogs", i, i+1, i+2))
	}
	docs = append(docs, "hot dog", "dog, dog", strings.Repeat("dog. ", 40), strings.Repeat("only_here twice ", 50), "rio grande")
	set := mustBuild(t, docs, Options{FindPhrases: true, Tokenizer: data.Tokenizer{Stem: "english"}})
	if got, want := set.Schema.Tokenizer.Phrases, []string{"hot dog", "rio grande valley"}; !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
	if rows := spelled(set); rows[0] != "w0 rio_grande_valley w1 salt pepper bread butter w2 hot_dogs" || rows[44] != "rio grande" {
		t.Errorf("got rows %q and %q", rows[0], rows[44])
	}
}

func TestPairCountsAreBounded(t *testing.T) {
	var s store
	for d := range uint32(1000) {
		if err := s.add(block{[]uint32{1, 2, 10 + d, 5000 + d}, []int{4}}); err != nil {
			t.Fatal(err)
		}
	}
	pairs, err := (&terms{store: &s}).countPairs(func(uint32) bool { return true }, 100)
	if common := pairs[1<<32|2]; err != nil || len(pairs) > 100 || common.docs != 1000 {
		t.Errorf("%d pairs are held, the common one with %d documents (error %v)", len(pairs), common.docs, err)
	}
}

func TestEncoder(t *testing.T) {
	schema := mustBuild(t, []string{"running dogs"}, Options{Tokenizer: data.Tokenizer{Stem: "english"}}).Schema
	e, err := NewEncoder(schema, 2)
	if err != nil {
		t.Fatal(err)
	}
	docs := []string{"The dog runs 12 miles, zebra", "", "zebra"}
	check := func(set *data.Set, err error) {
		if err != nil || !slices.Equal(spelled(set), []string{"dogs running", "", ""}) || !slices.Equal(set.Unknown, []int32{2, 0, 1}) {
			t.Errorf("got %+v, %v", set, err)
		}
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { check(e.Encode(docs)) })
	}
	wg.Wait()
	for range 2 {
		for batch := range slices.Chunk(docs, 2) {
			if err := e.Add(batch); err != nil {
				t.Fatal(err)
			}
		}
		check(e.Finish())
	}
	_, err = NewEncoder(data.Schema{Width: 3}, 0)
	wantError(t, err, "no vocabulary")
}

func TestEncoderForBagOfWords(t *testing.T) {
	e, err := NewEncoder(data.Schema{Columns: []string{"Paris", "the", "i", "1984", "US", "us"}}, 1)
	if err != nil {
		t.Fatal(err)
	}
	set, err := e.Encode([]string{"I saw the PARIS of 1984, US"})
	if err != nil || spelled(set)[0] != "i the Paris 1984 us" || set.Unknown[0] != 1 {
		t.Errorf("got %q with %v unknown, %v", spelled(set), set.Unknown, err)
	}
}

func TestPrune(t *testing.T) {
	corpus := &data.Set{
		Corpus: data.NewCorpus(5, []uint32{0, 1, 1, 4}, []uint32{0}, []uint32{0, 1, 3, 4, 4, 4}),
		Schema: data.Schema{Columns: []string{"The", "pear", "unused", "fig", "kiwi"}}, IDs: []string{"a", "b", "c"},
	}
	sparse := &data.Set{Sparse: corpus.Counts(), Schema: corpus.Schema, IDs: corpus.IDs}
	dense := &data.Set{Dense: &data.Dense{Rows: 3, Cols: 5, Values: []float32{1, 2, 0, 0, 1, 1, 0, 0, 0, 0, 1, 1, 0, 1, 3}}, Schema: corpus.Schema, IDs: corpus.IDs}
	for _, set := range []*data.Set{corpus, sparse, dense} {
		if got, err := Prune(set, Limits{}, nil); got != set || err != nil {
			t.Errorf("no limits changed the set (error %v)", err)
		}
		got, err := Prune(set, Limits{MaxVocab: 2}, []string{"the"})
		if err != nil {
			t.Fatal(err)
		}
		want := &data.Sparse{Cols: 2, Offsets: []int64{0, 2, 2, 4}, Index: []uint32{0, 1, 0, 1}, Values: []float32{2, 1, 1, 3}}
		if !reflect.DeepEqual(got.Counts(), want) || !slices.Equal(got.Schema.Columns, []string{"pear", "kiwi"}) || got.ID(2) != "c" {
			t.Errorf("got %+v of %q", got.Counts(), got.Schema.Columns)
		}
		_, err = Prune(set, Limits{MinDF: 4}, nil)
		wantError(t, err, "--min-df", "--max-df")
	}
	unnamed := &data.Set{Corpus: corpus.Corpus}
	if got, err := Prune(unnamed, Limits{MinDF: 2, MaxDF: 2}, nil); err != nil || !slices.Equal(got.Schema.Columns, []string{"1", "4"}) {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err := Prune(unnamed, Limits{}, []string{"the"})
	wantError(t, err, "--vocab")
}

func TestStopWords(t *testing.T) {
	for _, name := range StopLanguages() {
		list, err := StopWords(name)
		if err != nil || len(list) < 50 {
			t.Fatalf("%s has %d stop words, %v", name, len(list), err)
		}
		set := mustBuild(t, []string{strings.ToUpper(list[0]) + " zebra " + strings.Join(list, " ")}, Options{Tokenizer: data.Tokenizer{StopWords: list, MinLength: 1}})
		if got := spelled(set)[0]; got != "zebra" {
			t.Errorf("the %s list lets through %q", name, got)
		}
	}
	path := filepath.Join(t.TempDir(), "my, list.txt")
	for _, contents := range []string{"# note\r\nab, é\r\n", "\ufeffab\né", "\xff\xfea\x00b\x00\n\x00\xe9\x00", "ab \xe9"} {
		if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
		if list, err := StopWords(path); contents == "ab \xe9" {
			wantError(t, err, "not UTF-8")
		} else if err != nil || !slices.Equal(list, []string{"ab", "é"}) {
			t.Errorf("%q gives %q, %v", contents, list, err)
		}
	}
	if list, err := StopWords("none"); list == nil || len(list) > 0 || err != nil {
		t.Errorf("none gives %#v, %v", list, err)
	}
	if list, _ := StopWords("en, German"); !slices.Contains(list, "the") || !slices.Contains(list, "und") {
		t.Error("two languages were not joined")
	}
	_, err := StopWords("klingon")
	wantError(t, err, "klingon", "german")
}

// Each stemmer gets scraps of its own language and of others.
func TestStemmersTakeAnyWord(t *testing.T) {
	for _, name := range StemLanguages() {
		l, _ := findLanguage(name)
		scraps := rapid.Map(rapid.SampledFrom(append(builtinStopWords(name), "月", "ß", "я", "𐐨", "'", "_")), func(word string) []rune { return []rune(word) })
		rapid.Check(t, func(t *rapid.T) {
			var word string
			for _, scrap := range rapid.SliceOfN(scraps, 1, 4).Draw(t, "scraps") {
				word += string(scrap[rapid.IntRange(0, len(scrap)-1).Draw(t, "from"):])
			}
			if key := l.key(word); key == "" {
				t.Fatalf("%s stems %q to nothing", name, word)
			}
		})
	}
}
