package text

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/arabic"
	"github.com/blevesearch/snowballstem/danish"
	"github.com/blevesearch/snowballstem/dutch"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/finnish"
	"github.com/blevesearch/snowballstem/french"
	"github.com/blevesearch/snowballstem/german"
	"github.com/blevesearch/snowballstem/hungarian"
	"github.com/blevesearch/snowballstem/italian"
	"github.com/blevesearch/snowballstem/norwegian"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/romanian"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/blevesearch/snowballstem/spanish"
	"github.com/blevesearch/snowballstem/swedish"
	"github.com/blevesearch/snowballstem/turkish"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// stopFiles has a model-written list of function words for each language.
//
//go:embed stopwords/*.txt
var stopFiles embed.FS

type language struct {
	name, code string
	stem       func(*snowballstem.Env) bool // nil where there is no stemmer
}

var languages = []language{
	{"arabic", "ar", arabic.Stem},
	{"chinese", "zh", nil},
	{"danish", "da", danish.Stem},
	{"dutch", "nl", dutch.Stem},
	{"english", "en", english.Stem},
	{"finnish", "fi", finnish.Stem},
	{"french", "fr", french.Stem},
	{"german", "de", german.Stem},
	{"hindi", "hi", nil},
	{"hungarian", "hu", hungarian.Stem},
	{"indonesian", "id", nil},
	{"italian", "it", italian.Stem},
	{"japanese", "ja", nil},
	{"norwegian", "no", norwegian.Stem},
	{"polish", "pl", nil},
	{"portuguese", "pt", portuguese.Stem},
	{"romanian", "ro", romanian.Stem},
	{"russian", "ru", russian.Stem},
	{"spanish", "es", spanish.Stem},
	{"swedish", "sv", swedish.Stem},
	{"turkish", "tr", turkish.Stem},
}

func findLanguage(name string) (language, bool) {
	for _, l := range languages {
		if strings.EqualFold(name, l.name) || strings.EqualFold(name, l.code) {
			return l, true
		}
	}
	return language{}, false
}

// StopLanguages returns the names of the built-in stop lists.
func StopLanguages() []string {
	var names []string
	for _, l := range languages {
		names = append(names, l.name)
	}
	return names
}

// StemLanguages returns the names of the stemmers.
func StemLanguages() []string {
	return slices.DeleteFunc(StopLanguages(), func(name string) bool {
		l, _ := findLanguage(name)
		return l.stem == nil
	})
}

// key returns what the forms of one term have in common: the word itself, or
// with a stemmer the stems of its parts between underscores.
func (l language) key(word string) string {
	if l.stem == nil {
		return word
	}
	parts := strings.Split(word, phraseJoint)
	for i, part := range parts {
		env := snowballstem.NewEnv(part)
		if l.stem(env); env.Current() != "" {
			parts[i] = env.Current()
		}
	}
	return strings.Join(parts, phraseJoint)
}

// StopWords returns the stop list that spec names, for data.Tokenizer: "none",
// a language's name or two-letter code, a file, or several of these joined by
// commas. An empty spec gives nil, the default.
//
// A file holds words separated by white space or commas, in UTF-8 or in UTF-16
// with a byte-order mark. Lines that start with # are comments.
func StopWords(spec string) ([]string, error) {
	if spec == "" {
		return nil, nil
	}
	names := strings.Split(spec, ",")
	if _, err := os.Stat(spec); err == nil {
		names = []string{spec}
	}
	words := []string{}
	for _, name := range names {
		name = strings.TrimSpace(name)
		if l, ok := findLanguage(name); ok {
			words = append(words, builtinStopWords(l.name)...)
		} else if !strings.EqualFold(name, "none") {
			list, err := readStopWords(name)
			if err != nil {
				return nil, err
			}
			words = append(words, list...)
		}
	}
	return words, nil
}

func builtinStopWords(name string) []string {
	list, _ := stopFiles.ReadFile("stopwords/" + name + ".txt") // every language has one
	return strings.Fields(string(list))
}

func readStopWords(path string) ([]string, error) {
	list, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("--stopwords %q is neither a file nor one of none, %s", path, strings.Join(StopLanguages(), ", "))
	} else if err != nil {
		return nil, err
	}
	list, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), list)
	if err != nil || !utf8.Valid(list) || slices.Contains(list, 0) {
		return nil, fmt.Errorf("%s is not UTF-8: save the stop list in that encoding", path)
	}
	var words []string
	for _, line := range strings.FieldsFunc(string(list), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if !strings.HasPrefix(line, "#") {
			words = append(words, strings.Fields(strings.ReplaceAll(line, ",", " "))...)
		}
	}
	return words, nil
}

// MissedLanguage names the language whose stop words are many of a text's
// commonest words, or returns "". The words are in order of falling frequency.
func MissedLanguage(words []string) (name string) {
	const top = 20
	most := top / 2
	for _, l := range languages {
		stop, found := setOf(foldList(builtinStopWords(l.name))), 0
		for _, word := range words[:min(len(words), top)] {
			if stop[word] {
				found++
			}
		}
		if found > most {
			name, most = l.name, found
		}
	}
	return name
}
