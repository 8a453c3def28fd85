package vectors

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
)

// Read returns every word of a file, repeats included, and a row for each.
func Read(ctx context.Context, r io.Reader) (words []string, values *data.Dense, err error) {
	values = &data.Dense{}
	values.Rows, err = scan(ctx, r, func(e entry) error {
		start := len(values.Values)
		words, values.Cols = append(words, string(e.word)), e.dim
		values.Values = slices.Grow(values.Values, e.dim)[:start+e.dim]
		return e.parse(values.Values[start:])
	})
	if err != nil {
		return nil, nil, err
	}
	return words, values, nil
}

// Aligned holds a file's vectors in the order of a vocabulary.
type Aligned struct {
	// Values is words × dimension, with zeros for a word that the file lacks.
	Values *data.Dense
	// Found says which words the file has, and Covered counts them.
	Found   []bool
	Covered int
	// Entries is the number of vectors in the file.
	Entries int
}

// Load is Align on a named file. Its errors name the file.
func Load(ctx context.Context, path string, vocabulary []string) (*Aligned, error) {
	return load(ctx, path, vocabulary, Align)
}

func load[T any](ctx context.Context, path string, vocabulary []string, read func(context.Context, io.Reader, []string) (*T, error)) (*T, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	result, err := read(ctx, f, vocabulary)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

// Align keeps the vectors of a vocabulary's words, and holds no others in
// memory. A word takes the first entry with its spelling, or failing that the
// first that differs in letter case or Unicode form alone. It is an error for
// the file to have none of the words.
func Align(ctx context.Context, r io.Reader, vocabulary []string) (*Aligned, error) {
	if len(vocabulary) == 0 {
		return nil, errors.New("the input has no vocabulary to match word vectors with; give one with --vocab")
	}
	columnsOf := matcher(vocabulary)
	a := &Aligned{Found: make([]bool, len(vocabulary))}
	exact := make([]bool, len(vocabulary))
	var err error
	a.Entries, err = scan(ctx, r, func(e entry) error {
		word := string(e.word)
		for _, c := range columnsOf(word) {
			if exact[c] || a.Found[c] && word != vocabulary[c] {
				continue
			}
			if a.Values == nil {
				if err := memory.CheckMachine(fmt.Sprintf("%d vectors of dimension %d", len(vocabulary), e.dim), 4*int64(len(vocabulary))*int64(e.dim)); err != nil {
					return err
				}
				a.Values = data.NewDense(len(vocabulary), e.dim)
			}
			if !a.Found[c] {
				a.Covered++
			}
			a.Found[c], exact[c] = true, word == vocabulary[c]
			if err := e.parse(a.Values.Row(c)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if a.Covered == 0 {
		return nil, fmt.Errorf("none of its %d vectors is for one of the %d words of the input, such as %q", a.Entries, len(vocabulary), vocabulary[0])
	}
	return a, nil
}

// matcher returns a function that finds a word in a vocabulary, in any letter case or Unicode form.
func matcher(vocabulary []string) func(word string) []int {
	folder := cases.Fold()
	fold := func(word string) string { return folder.String(norm.NFKC.String(word)) }
	columns := make(map[string][]int, len(vocabulary))
	for c, word := range vocabulary {
		key := fold(word)
		columns[key] = append(columns[key], c)
	}
	return func(word string) []int { return columns[fold(word)] }
}

// Coverage says in a sentence how much of the vocabulary has vectors. counts,
// which may be nil, has each word's number of tokens.
func (a *Aligned) Coverage(counts []float64) string {
	text := fmt.Sprintf("vectors of dimension %d cover %d of %d words (%.1f%%)",
		a.Values.Cols, a.Covered, len(a.Found), 100*float64(a.Covered)/float64(len(a.Found)))
	var covered, total float64
	for c, n := range counts {
		if total += n; a.Found[c] {
			covered += n
		}
	}
	if total > 0 {
		text += fmt.Sprintf(" and %.1f%% of tokens", 100*covered/total)
	}
	return text
}

// Write writes a row of values for each word: with a header as word2vec does,
// or without as GloVe does. Other tools part fields at spaces, so each space,
// tab or line break in a word becomes an underscore, as does an empty word.
func Write(w io.Writer, words []string, values *data.Dense, header bool) error {
	if len(words) != values.Rows {
		return fmt.Errorf("there are %d words for %d vectors", len(words), values.Rows)
	}
	out := bufio.NewWriter(w) // which keeps its first error for Flush
	if header {
		_, _ = fmt.Fprintln(out, values.Rows, values.Cols)
	}
	underscores := strings.NewReplacer(" ", "_", "\t", "_", "\n", "_", "\r", "_")
	for r, word := range words {
		line := append(out.AvailableBuffer(), underscores.Replace(word)...)
		if word == "" {
			line = append(line, '_')
		}
		for _, x := range values.Row(r) {
			line = strconv.AppendFloat(append(line, ' '), float64(x), 'g', -1, 32)
		}
		_, _ = out.Write(append(line, '\n'))
	}
	return out.Flush()
}
