package read

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

// quote shows a piece of input in a message.
func quote[S string | []byte](s S) string {
	if len(s) > 60 {
		return strconv.Quote(string(bytes.ToValidUTF8([]byte(s[:60]), nil))) + "..."
	}
	return strconv.Quote(string(s))
}

// quoteLine shows the line that starts at b[i].
func quoteLine(b []byte, i int) string {
	line, _, _ := bytes.Cut(b[i:], newline)
	return quote(bytes.TrimSpace(line))
}

// quoteWord shows the word that starts at b[i].
func quoteWord(b []byte, i int) string { return quote(firstWord(b[i:])) }

// listOf shows up to limit names in a message.
func listOf[S ~string](names []S, limit int) string {
	var shown []string
	for _, name := range names[:min(len(names), limit)] {
		shown = append(shown, quote(string(name)))
	}
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-limit)
	}
	return strings.Join(shown, ", ")
}

// notice tells the user of a choice, about the input being read if there is one.
func (l *loader) notice(format string, args ...any) {
	if l.Notice == nil {
		return
	}
	message := fmt.Sprintf(format, args...)
	if l.told[message] {
		return // as for each of a folder's many like tables
	}
	l.told[message] = true
	if l.current != "" {
		message = displayName(l.current) + ": " + message
	}
	l.Notice(message)
}
