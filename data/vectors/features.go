package vectors

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gpufit/gpufit/data"
)

// MaxFeatures is the most features that a vocabulary's words may have between them.
const MaxFeatures = 2 * MaxDim

// Features are what each word of a vocabulary has or lacks.
type Features struct {
	Names []string
	// Has is words × features, and its values are 1.
	Has *data.Sparse
}

// Covered counts the words that have a feature.
func (f *Features) Covered() (words int) {
	for w := range f.Has.Rows() {
		if f.Has.Offsets[w+1] > f.Has.Offsets[w] {
			words++
		}
	}
	return words
}

func newFeatures(names []string) *Features {
	return &Features{Names: names, Has: &data.Sparse{Cols: len(names), Offsets: []int64{0}}}
}

// add appends a word with the given features, which ascend.
func (f *Features) add(features []uint32) {
	m := f.Has
	m.Index, m.Values = append(m.Index, features...), append(m.Values, slices.Repeat([]float32{1}, len(features))...)
	m.Offsets = append(m.Offsets, int64(len(m.Index)))
}

// Binarize makes two features of each dimension (Guo, Che, Wang and Liu 2014). A
// word has "+j" where its j-th value is at least the mean of its positive values,
// and "-j" where that is at most the mean of its negative ones.
func (a *Aligned) Binarize() *Features {
	var names []string
	for j := range a.Values.Cols {
		names = append(names, "+"+strconv.Itoa(j), "-"+strconv.Itoa(j))
	}
	f := newFeatures(names)
	for w := range a.Values.Rows {
		var sums, counts [2]float64
		side := func(x float32) (side int, size float64) {
			if x < 0 {
				return 1, -float64(x)
			}
			return 0, float64(x)
		}
		for _, x := range a.Values.Row(w) {
			if s, size := side(x); size > 0 {
				sums[s], counts[s] = sums[s]+size, counts[s]+1
			}
		}
		var has []uint32
		for j, x := range a.Values.Row(w) {
			if s, size := side(x); size > 0 && size*counts[s] >= sums[s] {
				has = append(has, uint32(2*j+s))
			}
		}
		f.add(has)
	}
	return f
}

// LoadFeatures is ReadFeatures on a named file. Its errors name the file.
func LoadFeatures(ctx context.Context, path string, vocabulary []string) (*Features, error) {
	return load(ctx, path, vocabulary, ReadFeatures)
}

// ReadFeatures reads lines of a word and then the names or numbers of its
// features, parted by blanks, commas or semicolons. A word has the features of
// all its lines, in any letter case. Words outside the vocabulary are passed over.
func ReadFeatures(ctx context.Context, r io.Reader, vocabulary []string) (*Features, error) {
	if len(vocabulary) == 0 {
		return nil, errors.New("the input has no vocabulary to match word features with; give one with --vocab")
	}
	columnsOf, holders := matcher(vocabulary), map[string][]int{}
	err := eachLine(ctx, r, func(number int, line []byte) error {
		word, features, err := splitFeatures(line)
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if columns := columnsOf(word); columns != nil && !isFeatureHeader(number, word) {
			for _, feature := range features {
				holders[feature] = append(holders[feature], columns...)
			}
		}
		if len(holders) > MaxFeatures {
			return fmt.Errorf("it has more than the limit of %d features", MaxFeatures)
		}
		return nil
	})
	if err != nil {
		return nil, err
	} else if len(holders) == 0 {
		return nil, fmt.Errorf("it gives no feature to any of the %d words of the input, such as %q", len(vocabulary), vocabulary[0])
	}
	f, has := newFeatures(slices.Sorted(maps.Keys(holders))), make([][]uint32, len(vocabulary))
	for j, name := range f.Names {
		for _, w := range holders[name] {
			has[w] = append(has[w], uint32(j))
		}
	}
	for _, features := range has {
		f.add(slices.Compact(features))
	}
	return f, nil
}

func isFeatureHeader(number int, word string) bool {
	return number == 1 && (strings.EqualFold(word, "word") || strings.EqualFold(word, "term"))
}

// splitFeatures takes a line apart, and refuses one that is a row of values.
func splitFeatures(line []byte) (word string, features []string, err error) {
	if !utf8.Valid(line) || bytes.ContainsAny(line, "\x00\r") {
		return "", nil, errors.New("it is not UTF-8 text with a word on each line")
	}
	separates := func(r rune) bool { return strings.ContainsRune(" \t,;\"\u00a0", r) }
	word, rest, tabbed := strings.Cut(string(line), "\t")
	if features = strings.FieldsFunc(rest, separates); tabbed {
		word = strings.TrimFunc(word, separates)
	} else if fields := strings.FieldsFunc(word, separates); len(fields) > 0 {
		word, features = fields[0], fields[1:]
	}
	bits := 0
	for _, feature := range features {
		if feature == "0" || feature == "1" {
			bits++
		} else if strings.Contains(feature, ".") && isNumber([]byte(feature)) {
			return "", nil, fmt.Errorf("%.30q is a value, not the name of a feature; embeddings go with --vectors", feature)
		}
	}
	if bits > 2 || bits == 2 && len(features) == 2 && features[0] >= features[1] {
		return "", nil, errors.New("it is a row of 0s and 1s; list the features that the word has, or give the rows with --vectors")
	}
	return word, features, nil
}
