package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gpufit/gpufit/data"
)

// Rules is the version of the rules that split and fold words. A change to
// their results needs a new version, with the old one kept for saved models.
const Rules = 1

// maxWordLength is the most characters in a word. Longer runs are hashes,
// encoded data or keyboard noise.
const maxWordLength = 64

// rules are complete settings, ready for use.
type rules struct {
	data.Tokenizer
	stop     map[string]bool
	language language // the stemmer's; zero for none
}

// compile checks the settings and fills in their defaults.
func compile(t data.Tokenizer) (*rules, error) {
	switch {
	case t.Rules < 0 || t.Rules > Rules:
		return nil, fmt.Errorf("the text was read by version %d of the tokeniser, and this release has up to %d: upgrade gpufit", t.Rules, Rules)
	case t.MinLength < 0 || t.MinLength > maxWordLength:
		return nil, fmt.Errorf("the shortest word length is %d: it must be from 1 to %d", t.MinLength, maxWordLength)
	}
	r := &rules{Tokenizer: t}
	r.Rules, r.MinLength = Rules, cmp.Or(t.MinLength, 2)
	if t.Stem != "" && t.Stem != "none" {
		if r.language, _ = findLanguage(t.Stem); r.language.stem == nil {
			return nil, fmt.Errorf("there is no stemmer for %q: choose from %s", t.Stem, strings.Join(StemLanguages(), ", "))
		}
	}
	r.Stem = r.language.name
	if t.Rules == 0 {
		if t.StopWords == nil {
			t.StopWords = builtinStopWords("english")
		}
		r.StopWords = foldList(t.StopWords)
	}
	r.stop = setOf(r.StopWords)
	if t.Rules == 0 {
		return r, r.foldPhrases()
	}
	return r, nil
}

// foldList spells words as the tokeniser does, sorted and without repeats.
func foldList(words []string) []string {
	var s splitter
	out := make([]string, 0, len(words))
	for _, word := range words {
		if word = s.spell(word); word != "" {
			out = append(out, word)
		}
	}
	slices.Sort(out)
	return slices.Compact(out)
}

func setOf(words []string) map[string]bool {
	set := make(map[string]bool, len(words))
	for _, word := range words {
		set[word] = true
	}
	return set
}

// foldPhrases spells the phrases as the tokeniser does, and refuses any that
// could never match.
func (r *rules) foldPhrases() error {
	s := splitter{segmented: r.Segmented}
	given := r.Phrases
	r.Phrases = nil
	for _, phrase := range given {
		var words []string
		usable := true
		for field := range strings.FieldsSeq(phrase) {
			s.split([]byte(field), func(word []byte) {
				words, usable = append(words, string(word)), usable && r.keeps(word)
			})
		}
		if !usable || len(words) < 2 {
			return fmt.Errorf("the phrase %q can never match: it needs two words or more, and no punctuation, stop word or other dropped word", phrase)
		}
		r.Phrases = append(r.Phrases, strings.Join(words, " "))
	}
	return nil
}

// keeps reports whether a folded word counts as a token.
func (r *rules) keeps(word []byte) bool {
	length := utf8.RuneCount(word)
	if length == 0 || length > maxWordLength || r.stop[string(word)] {
		return false
	}
	first, _ := utf8.DecodeRune(word)
	if length < r.MinLength && !isUnspaced(first) && !unicode.Is(unicode.Hangul, first) {
		return false
	}
	return r.KeepNumbers || unicode.IsLetter(first) || !isNumber(string(word))
}

// isNumber reports whether word has no letters, beyond the ending of an
// English ordinal or decade.
func isNumber(word string) bool {
	i := strings.IndexFunc(word, unicode.IsLetter)
	return i < 0 || slices.Contains([]string{"s", "st", "nd", "rd", "th"}, word[i:])
}
