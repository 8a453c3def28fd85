package text

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/words"
)

// splitter finds the words of a chunk: a run of text without ASCII white space.
type splitter struct {
	segmented     bool // as in data.Tokenizer
	folded, spare []byte
}

// split calls emit with each folded word of chunk, and with nil at anything
// that a phrase must not cross. A word is valid only during the call.
func (s *splitter) split(chunk []byte, emit func(word []byte)) {
	text, ascii := s.fold(chunk)
	if ascii && isEncodedData(text) {
		emit(nil)
		return
	}
	for {
		start, end := findAddress(text)
		if ascii {
			splitASCII(text[:start], emit)
		} else {
			s.splitUnicode(text[:start], emit)
		}
		if start == end {
			return
		}
		emit(nil)
		text = text[end:]
	}
}

// splitUnicode splits at the word boundaries of Unicode Standard Annex 29.
// Those fall around every character of an unspaced script, so a run of such
// characters gives its overlapping pairs instead, or in segmented text itself.
func (s *splitter) splitUnicode(text []byte, emit func([]byte)) {
	pending, previous := -1, -1 // where the run's unemitted part and its last character start
	endRun := func(end int) {
		if pending >= 0 {
			emit(text[pending:end])
		}
		pending, previous = -1, -1
	}
	for segments := words.FromBytes(text); segments.Next(); {
		segment, start := segments.Value(), segments.Start()
		switch first, _ := utf8.DecodeRune(segment); {
		case !isUnspaced(first) && (!s.segmented || !unicode.Is(unicode.Katakana, first)):
			endRun(start)
			emitSegment(segment, bytes.ContainsFunc(segment, isWordRune), emit)
		case previous < 0:
			pending, previous = start, start
		case !s.segmented:
			emit(nil) // overlapping pairs would make nonsense as phrases
			emit(text[previous:segments.End()])
			emit(nil)
			pending, previous = -1, start
		}
	}
	endRun(len(text))
}

// splitASCII is splitUnicode for lower-case ASCII.
func splitASCII(text []byte, emit func([]byte)) {
	for start, end := 0, 0; start < len(text); start = end {
		var seen class
		for ; end < len(text); end++ {
			c := classes[text[end]]
			if c&(letter|digit|underscore) == 0 && (end == start || !joins(text, end)) {
				break
			}
			seen |= c
		}
		end = max(end, start+1)
		emitSegment(text[start:end], seen&(letter|digit) != 0, emit)
	}
}

// joins reports whether the punctuation at text[i] is inside a word, as in
// "don't" and "1,000".
func joins(text []byte, i int) bool {
	if i+1 == len(text) {
		return false
	}
	around, c := classes[text[i-1]]&classes[text[i+1]], classes[text[i]]
	return around&letter != 0 && c&joinsLetters != 0 || around&digit != 0 && c&joinsDigits != 0
}

// class is the set of roles that a byte can play.
type class uint8

const (
	letter class = 1 << iota
	digit
	underscore
	joinsLetters
	joinsDigits
	nonASCII

	wordByte = letter | digit | nonASCII
)

var classes = func() (table [256]class) {
	for c := range table {
		switch {
		case c >= utf8.RuneSelf:
			table[c] = nonASCII
		case unicode.IsLetter(rune(c)):
			table[c] = letter
		case unicode.IsDigit(rune(c)):
			table[c] = digit
		}
	}
	table['_'], table[':'], table[','], table[';'] = underscore, joinsLetters, joinsDigits, joinsDigits
	table['.'], table['\''] = joinsLetters|joinsDigits, joinsLetters|joinsDigits
	return table
}()

func emitSegment(segment []byte, isWord bool, emit func([]byte)) {
	if isWord {
		emit(trimWord(segment))
	} else if string(segment) != "-" && string(segment) != " " {
		emit(nil)
	}
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func isCommonHan(r rune) bool { return 0x4e00 <= r && r <= 0x9fff }

// isUnspaced reports whether r is a letter of a script written without spaces.
// Katakana is not: its runs are loanwords, which stay whole.
func isUnspaced(r rune) bool {
	const firstThai = 0x0e01
	return isCommonHan(r) || r >= firstThai && unicode.IsLetter(r) &&
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// elided are the French and Italian words that lose a vowel to the next word.
var elided = setOf([]string{
	"c", "d", "j", "l", "m", "n", "s", "t", "qu", "jusqu", "lorsqu", "puisqu", "quoiqu",
	"all", "dall", "dell", "nell", "sull", "un", "quest", "quell",
})

// trimWord removes emphasising underscores, a possessive "'s" and an elided
// article. It also restores, in place, the Greek final sigma that folding lost.
func trimWord(word []byte) []byte {
	if len(word) == 0 {
		return word
	}
	if classes[word[0]]&wordByte == 0 || classes[word[len(word)-1]]&wordByte == 0 {
		word = bytes.Trim(word, "_'")
	}
	if i := bytes.IndexByte(word, '\''); i >= 0 {
		if word = bytes.TrimSuffix(word, []byte("'s")); i < len(word) && elided[string(word[:i])] {
			if next, _ := utf8.DecodeRune(word[i+1:]); bytes.ContainsRune([]byte("aeiouyhàâèéêìîòôùœ"), next) {
				word = word[i+1:]
			}
		}
	}
	if bytes.HasSuffix(word, []byte("σ")) {
		copy(word[len(word)-len("ς"):], "ς")
	}
	return word
}
