package data

import "strings"

// IsMissing recognises the ways that tools and people write "no value".
func IsMissing(s string) bool {
	if s = strings.TrimSpace(s); len(s) > 8 {
		return false
	}
	switch strings.ToLower(s) {
	case "", "na", "n/a", "nan", "-nan", "nat", "null", "none", "<na>", "#n/a", "?", ".", "-", "–", "—", `\n`:
		return true
	}
	return false
}
