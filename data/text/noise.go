package text

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isEncodedData reports whether an ASCII chunk looks like uuencoded or similar
// data: many very short runs of letters between symbols that prose does not put
// inside words. Split into words, it would make topics of its own.
func isEncodedData(chunk []byte) bool {
	const minRuns, minSymbols, meanRunBelow = 4, 3, 3
	if len(chunk) < minRuns+minSymbols {
		return false
	}
	var letters, runs, symbols int
	var previous class
	for _, c := range chunk {
		current := classes[c]
		if current == letter {
			letters++
			if previous != letter {
				runs++
			}
		} else if current == 0 && c != '-' && c != '/' {
			symbols++
		}
		previous = current
	}
	return runs >= minRuns && symbols >= minSymbols && letters < meanRunBelow*runs
}

// findAddress returns the bounds of the first URL or e-mail address in folded
// text, or len(text) twice where there is none.
func findAddress(text []byte) (start, end int) {
	for i, c := range text {
		switch {
		case c == ':' && bytes.HasPrefix(text[i:], []byte("://")):
			return extendLeft(text, i, ""), urlEnd(text, i)
		case c == '.' && i-extendLeft(text, i, "") == 3 && string(text[i-3:i]) == "www":
			return i - 3, urlEnd(text, i)
		case c == '@':
			start, end = extendLeft(text, i, "._%+-"), i+1
			for end < len(text) && isAddressByte(text[end], ".-") {
				end++
			}
			if start < i && bytes.Contains(bytes.Trim(text[i+1:end], "."), []byte(".")) {
				return start, end
			}
		}
	}
	return len(text), len(text)
}

func isAddressByte(c byte, punctuation string) bool {
	return classes[c]&(letter|digit) != 0 || strings.IndexByte(punctuation, c) >= 0
}

func extendLeft(text []byte, i int, punctuation string) int {
	for i > 0 && isAddressByte(text[i-1], punctuation) {
		i--
	}
	return i
}

// urlEnd returns the end of the URL that includes text[i]. In unspaced text
// nothing but the change of script marks it.
func urlEnd(text []byte, i int) int {
	n := bytes.IndexFunc(text[i:], func(r rune) bool {
		if r < utf8.RuneSelf {
			return strings.ContainsRune(` "<>`, r)
		}
		return isUnspaced(r) || !unicode.In(r, unicode.L, unicode.M)
	})
	if n < 0 {
		return len(text)
	}
	return i + n
}
