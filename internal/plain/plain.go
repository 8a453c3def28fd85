// Package plain keeps users' text plain text wherever it is shown: in a
// spreadsheet's cell and on a terminal. It also words the counts in messages.
package plain

import (
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Cell returns s as a spreadsheet can safely open it. Text that would be run as
// a formula gets a leading apostrophe; everything else, signed numbers
// included, is unchanged. The result is not yet quoted for CSV.
func Cell(s string) string {
	rest := strings.TrimLeftFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) })
	if first, _ := utf8.DecodeRuneInString(rest); strings.ContainsRune("=+-@＝＋－＠", first) && !isSignedNumber(rest) {
		return "'" + s
	}
	return s
}

// isSignedNumber reports whether s is a sign and then a decimal number.
func isSignedNumber(s string) bool {
	if s[0] != '-' && s[0] != '+' {
		return false
	}
	mantissa, exponent, scientific := strings.Cut(strings.ToLower(s[1:]), "e")
	if exponent != "" && (exponent[0] == '-' || exponent[0] == '+') {
		exponent = exponent[1:]
	}
	return isDigits(strings.Replace(mantissa, ".", "", 1)) && (!scientific || isDigits(exponent))
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// AppendCell appends Cell(s) as one CSV field. It also quotes semicolons and
// tabs, at which some spreadsheets would start a new cell.
func AppendCell(dst []byte, s string) []byte {
	if isSimple(s) {
		return append(dst, s...)
	}
	s = Cell(s)
	if !strings.ContainsAny(s, ",;\"\t\r\n") {
		return append(dst, s...)
	}
	return append(append(append(dst, '"'), strings.ReplaceAll(s, `"`, `""`)...), '"')
}

// isSimple quickly recognises most ids: ASCII digits, letters and underscores.
func isSimple(s string) bool {
	for _, c := range []byte(s) {
		if c-'0' > 9 && (c|0x20)-'a' > 25 && c != '_' {
			return false
		}
	}
	return true
}

// Terminal returns s with every character that could drive a terminal, or
// reorder the text on it, replaced by U+FFFD. Line feeds and tabs stay.
func Terminal(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// TerminalWriter applies Terminal to each write, which must be of whole characters.
type TerminalWriter struct{ io.Writer }

func (w TerminalWriter) Write(text []byte) (int, error) {
	if _, err := io.WriteString(w.Writer, Terminal(string(text))); err != nil {
		return 0, err
	}
	return len(text), nil
}

// Line is Terminal on one line: runs of white space become one space. Where
// limit is positive, longer text is cut to that many characters and an ellipsis.
func Line(s string, limit int) string {
	var line []rune
	for word := range strings.FieldsSeq(s) {
		if line != nil {
			line = append(line, ' ')
		}
		if line = append(line, []rune(word)...); limit > 0 && len(line) > limit {
			line = append(line[:limit], '…')
			break
		}
	}
	return Terminal(string(line))
}
