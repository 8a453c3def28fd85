package text

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
)

// spelled returns each row of set as its words joined by spaces.
func spelled(set *data.Set) []string {
	rows := make([]string, set.Rows())
	for d := range rows {
		var words []string
		for _, id := range set.Corpus.Doc(d) {
			words = append(words, set.Schema.Columns[id])
		}
		rows[d] = strings.Join(words, " ")
	}
	return rows
}

func mustBuild(tb testing.TB, docs []string, opts Options) *data.Set {
	tb.Helper()
	set, err := Build(docs, opts)
	if err == nil {
		err = set.Validate()
	}
	if err != nil {
		tb.Fatal(err)
	}
	return set
}

// Saved models depend on these results: a change to one needs a new Rules.
func TestWords(t *testing.T) {
	numbers := data.Tokenizer{KeepNumbers: true, MinLength: 1, StopWords: []string{}}
	for _, c := range []struct {
		name, text, want string
		settings         data.Tokenizer
	}{
		{name: "stop words and case", text: "The QUICK fox, it's said, doesn’t jump.", want: "quick fox jump"},
		{name: "possessives", text: "Mary's dogs' JAMES’S o'clock", want: "mary dogs james o'clock"},
		{name: "punctuation", text: "(well-known) red/green... U.S. *bold* #tag @name", want: "known red green u.s bold tag name"},
		{name: "underscores", text: "_stress_ snake_case ____ ab,_cd_,ef", want: "stress snake_case ab cd ef"},
		{name: "numbers", text: "x 1984 3.14 19th 1990s mp3 3d ٣٤", want: "mp3 3d"},
		{name: "kept numbers", text: "a 1984, 3.14 1,000 19th", want: "a 1984 3.14 1,000 19th", settings: numbers},
		{name: "addresses", text: "visit <https://x.org/a?b=cd> www.site.com/page jo.b@mail.example.org, link:http://ja.org/Müller end", want: "visit link end"},
		{name: "URL in Chinese", text: "访问https://x.org/abc获取", want: "访问 获取"},
		{name: "uuencoding", text: "begin MAX>'AX>'AX>'AX>'AX M9V%G92!O9B!T:&4@=V]R end", want: "begin end"},
		{name: "not uuencoding", text: "tit-for-tat-or-so /usr/lib/x11 AT&T print(x[i]+total)", want: "tit tat usr lib x11 print total"},
		{name: "binary", text: "good\x00word\xff\xfebad\xe4 \x1bend " + strings.Repeat("z", 65), want: "word bad end", settings: data.Tokenizer{StopWords: []string{"GOOD"}}},
		{name: "normal forms", text: "café cafe\u0301 ﬁnal ＷＩＤＥ hy\u00adphen\u00a0gap\u200bzero \ufeffBrand™", want: "café café final wide hyphen gap zero brand"},
		{name: "folding", text: "Straße STRASSE ΟΔΌΣ οδός İstanbul Москва", want: "strasse strasse οδός οδός istanbul москва"},
		{name: "elision", text: "l’homme d'été qu'elle dell'arte c'mon", want: "homme été elle arte c'mon"},
		{name: "Hindi", text: "हिन्दी भाषा, विश्वविद्यालय।", want: "हिन्दी भाषा विश्वविद्यालय"},
		{name: "Tamil and Bengali", text: "தமிழ் மொழி বাংলা", want: "தமிழ் மொழி বাংলা"},
		{name: "Chinese", text: "床前明月光，月。GPU加速", want: "床前 前明 明月 月光 月 gpu 加速"},
		{name: "Japanese", text: "東京のコンピューター", want: "東京 京の コンピューター"},
		{name: "segmented", text: "计算机 的 消しゴム，ภาษา GPU加速器", want: "计算机 的 消しゴム ภาษา gpu 加速器", settings: data.Tokenizer{Segmented: true}},
		{name: "Thai", text: "น้ำดี", want: "น้ํา าดี"},
		{name: "Korean", text: "물 한국어 공부", want: "물 한국어 공부"},
		{name: "emoji", text: "love❤️cats 👨‍👩‍👧", want: "love cats"},
		{name: "stems", text: "Running runs running ran", want: "running running running ran", settings: data.Tokenizer{Stem: "EN"}},
		{name: "German stems", text: "Häuser Haus Hauses Haus", want: "haus haus haus haus", settings: data.Tokenizer{Stem: "german"}},
		{
			name: "phrases", text: "New York City, new-york; new. York, new to York, new york",
			want: "new_york_city new_york new york new york new_york", settings: data.Tokenizer{Phrases: []string{"New York", "new york city"}},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := spelled(mustBuild(t, []string{c.text}, Options{Tokenizer: c.settings}))[0]; got != c.want {
				t.Errorf("got  %+q\nwant %+q", got, c.want)
			}
		})
	}
}

// collect returns what split emits, with "" for each run of gaps.
func collect(split func([]byte, func([]byte)), text []byte) []string {
	words := []string{""}
	split(bytes.Clone(text), func(word []byte) {
		if len(word) > 0 || words[len(words)-1] != "" {
			words = append(words, string(word))
		}
	})
	return words
}

func checkASCII(t interface{ Fatalf(string, ...any) }, text []byte) {
	if got, want := collect(splitASCII, text), collect(new(splitter).splitUnicode, text); !slices.Equal(got, want) {
		t.Fatalf("%q splits into %q, but by the Unicode rules into %q", text, got, want)
	}
}

// No boundary rule looks further than two characters each way, so this covers
// every case of the ASCII fast path.
func TestASCIIPathOnAllShortTexts(t *testing.T) {
	var extend func(text []byte)
	extend = func(text []byte) {
		checkASCII(t, text)
		for i := 0; len(text) < 5 && i < 10; i++ {
			extend(append(text, `a1_.':,;-"`[i]))
		}
	}
	extend(nil)
	for c := byte('!'); c < 0x80; c++ {
		for _, around := range []string{"aa", "11", "a1", "__"} {
			checkASCII(t, []byte{around[0], lowerCase[c], around[1]})
		}
	}
}

func FuzzASCIIPath(f *testing.F) {
	f.Add([]byte(`don't_1,000.5a.b:c;d--"e"`))
	f.Fuzz(func(t *testing.T, text []byte) {
		chunk := make([]byte, len(text))
		for i, c := range text {
			chunk[i] = lowerCase[max(c&0x7f, '!')]
		}
		checkASCII(t, chunk)
	})
}

// checkScanner compares the scanner, cold and warm, with reading each chunk afresh.
func checkScanner(t interface{ Fatalf(string, ...any) }, text string) {
	var want []string
	var s splitter
	for chunk := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' }) {
		chunk = strings.Trim(chunk, "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\x7f")
		want = append(want, slices.DeleteFunc(collect(s.split, []byte(chunk)), func(w string) bool { return w == "" })...)
	}
	d := newDictionary()
	scanner := newScanner(d.id, false, false)
	for range 2 {
		ids := scanner.scan(nil, text)
		words := d.words()
		if !slices.EqualFunc(ids, want, func(id uint32, word string) bool { return words[id] == word }) {
			t.Fatalf("%q gives ids %v of %q, want %q", text, ids, words, want)
		}
	}
}

var pieces = rapid.SampledFrom([]string{
	"a", "B", "the", "cat", "cats", "Running", "run", "abcdefg", "7", " ", " ", " ", "\n", "\x00", ".", "'", "'s", "_", "-", "@", "://",
	"é", "e\u0301", "Σ", "ß", "月", "光", "カ", "हि", "\u00a0", "\u200d", "\xff", "\xe4\xb8",
})

var texts = rapid.Map(rapid.SliceOfN(pieces, 0, 60), func(parts []string) string { return strings.Join(parts, "") })

func TestScannerMatchesPlainReading(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkScanner(t, texts.Draw(t, "text")) })
}

func FuzzScanner(f *testing.F) {
	f.Add("Sixteen_bytes_ok, seventeen_bytes_x! 月光 l’été www.a.b \xff")
	f.Fuzz(func(t *testing.T, text string) { checkScanner(t, text) })
}

func TestScannerMemoryIsBounded(t *testing.T) {
	s := newScanner(func(word []byte) uint32 { return uint32(len(word)) }, false, false)
	for i := range maxMemoEntries + 10 {
		number := strconv.Itoa(i)
		if got, n := s.scan(nil, number+"+ab "+number+"+ab"), uint32(len(number)); !slices.Equal(got, []uint32{n, 2, n, 2}) {
			t.Fatalf("chunk %d gives %v", i, got)
		}
	}
	if s.short.used != 10 || len(s.lists) != 20 {
		t.Errorf("the scanner remembers %d chunks and %d ids, want the last 10 and 20", s.short.used, len(s.lists))
	}
}
