package read

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth bounds the nesting of a JSON record.
const maxDepth = 100

var errDeep = errors.New("the JSON is nested deeper than the limit of 100")

// jsonScanner flattens JSON records into named cells. A nested key is
// "user.name", a list of numbers is "x[0]", "x[1]", ..., and a list of strings
// is one cell with spaces between them. Numbers keep their spelling, and strings
// are unescaped in place, which is why encoding/json does not serve.
type jsonScanner struct {
	// text is one record, and ends in a line feed.
	text  []byte
	at    int
	name  []byte
	visit func(name []byte, c cell)
	// labels is the key whose lists are of classes, which semicolons keep apart.
	labels string
	// between, unless 0, joins the strings of other lists in place of a space.
	between byte
	// expected is what was wanted at a fault.
	expected string
}

// record scans one line.
func (s *jsonScanner) record(line []byte) error {
	s.text, s.at, s.name, s.expected = line, 0, s.name[:0], ""
	if s.value(0) && s.peek() != '\n' {
		s.expected = "the end of the line"
	}
	switch {
	case s.expected == "":
		return nil
	case s.expected == "less depth":
		return errDeep
	case s.peek() == '\n':
		return errors.New("the JSON record ends early: the file is truncated, or a record spans lines")
	}
	return errors.New("invalid JSON: expected " + s.expected + ", found " + quoteLine(s.text, s.at))
}

func (s *jsonScanner) fail(expected string) bool {
	s.expected = expected
	return false
}

func (s *jsonScanner) peek() byte {
	s.at = skipBlanks(s.text, s.at)
	return s.text[s.at]
}

// take steps over c if it is next.
func (s *jsonScanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *jsonScanner) value(depth int) bool {
	switch c := s.peek(); {
	case depth > maxDepth:
		return s.fail("less depth")
	case c == '{':
		return s.object(depth)
	case c == '[':
		return s.list(depth)
	case c == '"':
		text, ok := s.str()
		s.visit(s.name, cell{text: text})
		return ok
	}
	if v, end := scanNumber(s.text, s.at, '.'); end > s.at {
		s.visit(s.name, cell{s.text[s.at:end], v, true})
		s.at = end
		return true
	}
	// Python writes the last three.
	for _, word := range []string{"null", "true", "false", "NaN", "Infinity", "-Infinity"} {
		if text := s.text[s.at:min(s.at+len(word), len(s.text))]; string(text) == word {
			if s.at += len(word); word == "null" || word == "NaN" {
				text = nil
			}
			s.visit(s.name, cell{text: text})
			return true
		}
	}
	return s.fail("a value")
}

func (s *jsonScanner) object(depth int) bool {
	s.at++
	outer := len(s.name)
	for first := true; !first || !s.take('}'); first = false {
		if s.peek() != '"' {
			return s.fail("a key in double quotes")
		}
		key, ok := s.str()
		if !ok {
			return false
		}
		if s.name = s.name[:outer]; outer > 0 {
			s.name = append(s.name, '.')
		}
		if s.name = append(s.name, key...); !s.take(':') {
			return s.fail("a colon")
		}
		if !s.value(depth + 1) {
			return false
		}
		if s.take('}') {
			break
		} else if !s.take(',') {
			return s.fail("a comma or a closing brace")
		}
	}
	s.name = s.name[:outer]
	return true
}

func (s *jsonScanner) list(depth int) bool {
	s.at++
	outer := len(s.name)
	var words []byte
	between := cmp.Or(s.between, ' ')
	if outer > 0 && strings.EqualFold(view(s.name), s.labels) {
		between = ';'
	}
	// A record that is itself a list is a row of cells, unless they are all words.
	for i := 0; i > 0 || !s.take(']'); i++ {
		if s.peek() == '"' && (depth > 0 || i == 0 || words != nil) {
			word, ok := s.str()
			if !ok {
				return false
			}
			words = append(append(words, word...), between)
		} else {
			s.name = append(strconv.AppendInt(append(s.name[:outer], '['), int64(i), 10), ']')
			if !s.value(depth + 1) {
				return false
			}
		}
		if s.take(']') {
			break
		} else if !s.take(',') {
			return s.fail("a comma or a closing bracket")
		}
	}
	if s.name = s.name[:outer]; words != nil {
		s.visit(s.name, cell{text: words[:len(words)-1]})
	}
	return true
}

// str returns the string that starts at the scanner's position.
func (s *jsonScanner) str() ([]byte, bool) {
	text, start := s.text, s.at+1
	out, i := start, start
	for {
		next := nextSpecial(text, i)
		if out != i {
			copy(text[out:], text[i:next])
		}
		if out, i = out+next-i, next; i >= len(text)-1 {
			s.at = len(text) - 1
			return nil, s.fail("a closing quote")
		}
		if text[i] == '"' {
			s.at = i + 1
			return text[start:out:out], true
		}
		if c := escapes[text[i+1]]; c != 0 {
			text[out] = c
			out, i = out+1, i+2
			continue
		}
		r, size := unicodeEscape(text[i:])
		if size == 0 {
			s.at = i
			return nil, s.fail("an escape such as \\n or \\u00e9")
		}
		out, i = out+utf8.EncodeRune(text[out:], r), i+size
	}
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// nextSpecial returns the position of the first quote or backslash from i, or
// the end of the text.
func nextSpecial(text []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		w := binary.LittleEndian.Uint64(text[i:])
		quotes, slashes := w^(ones*'"'), w^(ones*'\\')
		if found := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// unicodeEscape reads \uXXXX or a surrogate pair of them. Half of a pair, as a
// clipped post may end in, gives the replacement character.
func unicodeEscape(text []byte) (r rune, size int) {
	if r = hexEscape(text); r < 0 {
		return 0, 0
	}
	if pair := utf16.DecodeRune(r, hexEscape(text[6:])); pair != utf8.RuneError {
		return pair, 12
	}
	return r, 6
}

func hexEscape(text []byte) rune {
	if len(text) < 6 || !bytes.HasPrefix(text, []byte(`\u`)) {
		return -1
	}
	n, err := strconv.ParseUint(view(text[2:6]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(n)
}
