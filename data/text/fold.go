package text

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

var caseFold = cases.Fold() // stateless, so goroutines can share it

// fold returns text in NFKC with its case folded, and whether it was ASCII.
// The result is valid until the next call.
func (s *splitter) fold(text []byte) (folded []byte, ascii bool) {
	s.folded = slices.Grow(s.folded[:0], len(text))[:len(text)]
	var all byte
	for i, c := range text {
		all |= c
		s.folded[i] = lowerCase[c]
	}
	if all < utf8.RuneSelf {
		return s.folded, true
	}
	return s.foldUnicode(text), false
}

var lowerCase = func() (table [256]byte) {
	for c := range utf8.RuneSelf {
		table[c] = byte(unicode.ToLower(rune(c)))
	}
	return table
}()

func (s *splitter) foldUnicode(text []byte) []byte {
	s.spare = s.spare[:0]
	for _, r := range string(text) {
		if r = plainRune(r); r >= 0 {
			s.spare = utf8.AppendRune(s.spare, r)
		}
	}
	s.folded = norm.NFKC.Append(s.folded[:0], s.spare...)
	s.spare, _, _ = transform.Append(caseFold, s.spare[:0], s.folded) // valid UTF-8 cannot fail
	if dotted := []byte("i\u0307"); bytes.Contains(s.spare, dotted) { // from Turkish İ
		s.spare = bytes.ReplaceAll(s.spare, dotted, dotted[:1])
	}
	s.folded = norm.NFKC.Append(s.folded[:0], s.spare...)
	return s.folded
}

// plainRune unifies apostrophes, and returns -1 for invisible characters such
// as the soft hyphen and the joiners, which would make one word look like two.
func plainRune(r rune) rune {
	switch {
	case r < utf8.RuneSelf || isCommonHan(r):
		return r
	case r == '’' || r == '‘' || r == '´' || r == 'ʼ':
		return '\''
	case r == '\u200b' || r == '™' || r == '℠': // NFKC would glue "tm" to the word
		return ' '
	case unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		return -1
	}
	return r
}

// spell returns a word from a list as it would come out of running text.
func (s *splitter) spell(word string) string {
	folded, _ := s.fold([]byte(word))
	return string(trimWord(bytes.Trim(folded, ` ."`)))
}
