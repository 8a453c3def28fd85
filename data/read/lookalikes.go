package read

import "golang.org/x/text/unicode/norm"

// noticeLookalikes tells of two names that may be one. They stay apart, since ids can differ by case alone.
func (l *loader) noticeLookalikes(names []string, what string) {
	spellings := map[string]string{}
	for _, name := range names {
		if isDigits(name) {
			continue
		}
		key := categoryKey(norm.NFKC.String(name))
		if other, seen := spellings[key]; seen {
			l.notice("%s and %s are read as two %s; if they are one, spell them alike", quote(other), quote(name), what)
			return
		}
		spellings[key] = name
	}
}
