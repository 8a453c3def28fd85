package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/text"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// Unless flags name others, word vectors are shown by this many frequent words and dimensions.
const (
	shownFrequent   = 15
	shownDimensions = 3
)

// shownWord is a word with those nearest to it, whose weights are cosines.
type shownWord struct {
	Word    string        `json:"word"`
	Tokens  int64         `json:"tokens"`
	Nearest []models.Word `json:"nearest"`
}

// nearest finds the neighbours of the words named, or else of the most frequent.
func (f showFlags) nearest(model models.Model) (shown []shownWord, err error) {
	e := models.EmbeddingOf(model)
	if e == nil && f.words != nil {
		return nil, usagef("--words needs a model of word vectors, such as glove, and this is %s", model.Common().Model)
	} else if e == nil {
		return nil, nil
	}
	words := e.Frequent(shownFrequent)
	if f.words != nil {
		if words, err = columnsOf(e.Schema, f.words); err != nil {
			return nil, err
		}
	}
	for _, w := range words {
		shown = append(shown, shownWord{e.Schema.Column(w), e.Counts[w], e.Nearest(w, f.top)})
	}
	return shown, nil
}

// columnsOf finds each word as it is spelled, or else as the model's tokeniser reads it.
func columnsOf(schema *data.Schema, words []string) ([]int, error) {
	known := make([]string, schema.Width)
	for c := range known {
		known[c] = schema.Column(c)
	}
	read := &data.Set{}
	if schema.Columns != nil {
		encoder, err := text.NewEncoder(*schema, 1)
		if err == nil {
			read, err = encoder.Encode(words)
		}
		if err != nil {
			return nil, err
		}
	}
	columns := make([]int, len(words))
	for i, word := range words {
		if columns[i] = slices.Index(known, word); columns[i] >= 0 {
			continue
		}
		if read.Corpus == nil || len(read.Corpus.Doc(i)) != 1 || read.Unknown[i] > 0 {
			return nil, fmt.Errorf("%q is not one of the model's %s: stop words and rare words are left out, as the fit's --stopwords, --min-df and --max-df say", word, count(schema.Width, "word"))
		}
		columns[i] = int(read.Corpus.Doc(i)[0])
	}
	return columns, nil
}

// printNearest prints the neighbours, and returns the dimensions that are still to be printed.
func (f showFlags) printNearest(w io.Writer, shown shownModel) []shownComponent {
	fmt.Fprintln(w, "word\ttokens\tnearest words")
	for _, word := range shown.Nearest {
		var names []string
		for _, near := range word.Nearest {
			names = append(names, fmt.Sprintf("%s %.2f", plain.Line(near.Word, shownName), near.Weight))
		}
		fmt.Fprintf(w, "%s\t%6d\t%s\n", plain.Line(word.Word, shownName), word.Tokens, strings.Join(names, ", "))
	}
	switch {
	case f.only != nil:
		fmt.Fprintln(w)
		return shown.Components
	case f.words != nil:
		return nil
	}
	fmt.Fprint(w, "\nName other words with --words, and other dimensions with --only.\n\n")
	return shown.Components[:min(shownDimensions, len(shown.Components))]
}
