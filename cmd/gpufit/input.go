package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/text"
)

// input holds the flags that say how to read files.
type input struct {
	read.Options
	stopWords string
	cmd       *cobra.Command
	// settled names the flags that a fitted model has settled.
	settled []string
	// streams says that the fit takes a few rows at a time.
	streams bool
}

// addInputFlags adds the input flags to cmd. With likeModel it leaves out those
// that a fitted model has already settled.
func addInputFlags(cmd *cobra.Command, likeModel bool) *input {
	in, f := &input{cmd: cmd}, cmd.Flags()
	f.StringVar((*string)(&in.Format), "format", "", "input format (default: detected): "+formatNames())
	f.StringVar(&in.Text, "text", "", "column of text; title,body joins several")
	f.StringVar(&in.ID, "id", "", "column of ids, or a file of one a line")
	f.StringVar(&in.Label, "label", "", "column of labels, or a file of one a line")
	f.StringVar(&in.Time, "time", "", "column of dates or years, or a file of one a line")
	f.StringVar(&in.Weight, "weight", "", "column of row weights, or a file of one a line")
	f.StringVar(&in.Metadata, "metadata", "", "table that holds the covariates, matched by id or else by row")
	f.StringVar(&in.Links, "links", "", "rtm: edge list, a table with the ids of two linked documents in each row")
	f.StringSliceVar(&in.LinkColumns, "link-columns", nil, "an edge list's two columns of ids, as in citing,cited (default: detected)")
	f.StringVar(&in.Graph, "graph", "", "spectral: whether the input is an edge list or an adjacency matrix: yes or no (default: detected, or refused where it could be either)")
	f.StringSliceVar(&in.LabelColumns, "label-columns", nil, "spectral: the columns of nodes and of labels in the table that --label names for a graph (default: detected)")
	f.StringVar(&in.User, "user", "", "ratings: column of users (default: detected)")
	f.StringVar(&in.Item, "item", "", "ratings: column of items (default: detected)")
	f.StringVar(&in.Value, "value", "", "ratings, tensor: column of values (default: detected)")
	f.StringVar(&in.Modes, "modes", "", "tensor: a long table's columns, one for each mode, as in user,film,year; or names for an array's axes")
	f.StringVar(&in.Absent, "absent", "", "tensor: what the cells are that a list leaves out: zero or missing")
	f.StringVar(&in.Cells, "cells", "", "rankings: what a table's cells hold: ranks, orders or scores (default: detected where certain)")
	f.StringVar(&in.Ties, "ties", "", "rankings: random (default) breaks ties, and cut ends a ranking at its first")
	f.IntVar(&in.Places, "places", 0, "rankings: keep only this many places of each (default: all, or 10 of a user's ratings)")
	f.StringVar(&in.Vocab, "vocab", "", "file of one word a line that names a matrix's columns")
	f.StringVar(&in.Encoding, "encoding", "", "character set, such as latin1 (default UTF-8)")
	f.StringVar(&in.Glob, "glob", "", "which files of a folder to read, such as '*.txt'")
	f.StringVar(&in.Sheet, "sheet", "", "sheet of a workbook (default: the first), or array of an .npz")
	f.StringVar(&in.Header, "header", "", "whether a table's first row names its columns: yes or no (default: detected)")
	f.StringVar(&in.Decimal, "decimal", "", "decimal mark of a table's numbers: . or , (default: detected)")
	f.StringVar(&in.DateOrder, "date-order", "", "dmy or mdy, for dates such as 01/02/2024")
	f.StringVar(&in.FeatureType, "feature-type", "", "features of a 10x folder, or all (default: Gene Expression)")
	f.StringVar(&in.FirstIndex, "first-index", "", "id of an svmlight file's first column: 0 or 1 (default: detected)")
	f.BoolVar(&in.Transpose, "transpose", false, "the matrix's columns are the documents or points")
	if !likeModel {
		in.addFittingFlags()
	}
	return in
}

// addFittingFlags adds the flags that a fitted model has settled.
func (in *input) addFittingFlags() {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.SortFlags = false
	f.StringSliceVar(&in.Covariates, "covariates", nil, "columns to regress topics on: NAME, NAME:number, NAME:category, NAME=REFERENCE, label or none")
	f.StringSliceVar(&in.Views, "views", nil, "multiview: columns of text, each with its own words; or give each view an input, as VIEW=FILE")
	f.StringVar(&in.Shape, "shape", "", "tensor: fold a matrix's columns into modes of these sizes, such as 8,8")
	f.StringSliceVar(&in.Columns, "columns", nil, "numeric columns to fit (default: all with no other role)")
	f.StringSliceVar(&in.Exclude, "exclude", nil, "numeric columns to leave out")
	f.Float64Var(&in.MinDF, "min-df", 0, "drop words in fewer documents than this number, or this share if below 1")
	f.Float64Var(&in.MaxDF, "max-df", 0, "drop words in more documents than this number, or this share if up to 1")
	f.IntVar(&in.MaxVocab, "max-vocab", 0, "keep only this many words, the most frequent")
	f.IntVar(&in.MaxItems, "max-items", 0, "rankings: keep only this many items, those in the most rows")
	f.StringVar(&in.stopWords, "stopwords", "", "none, languages or files, joined by commas (default for text: english)")
	f.StringVar(&in.Tokenizer.Stem, "stem", "", "reduce words to their stems in this language, such as english")
	f.IntVar(&in.Tokenizer.MinLength, "min-length", 0, "fewest characters in a word (default 2)")
	f.BoolVar(&in.Tokenizer.KeepNumbers, "keep-numbers", false, "keep words such as 1984")
	f.BoolVar(&in.FindPhrases, "phrases", false, "join words that often occur together, such as new_york")
	f.BoolVar(&in.Tokenizer.Segmented, "segmented", false, "Chinese, Japanese or Thai text already has spaces between its words")
	f.VisitAll(func(flag *pflag.Flag) { in.settled = append(in.settled, flag.Name) })
	in.cmd.Flags().AddFlagSet(f)
}

func formatNames() string {
	var names []string
	for _, format := range read.Formats() {
		names = append(names, string(format))
	}
	return strings.Join(names, ", ")
}

// check refuses flags that are wrong whatever the files hold.
func (in *input) check() error {
	for _, limit := range []struct {
		flag  string
		value float64
	}{{"min-df", in.MinDF}, {"max-df", in.MaxDF}, {"max-vocab", float64(in.MaxVocab)}, {"min-length", float64(in.Tokenizer.MinLength)}} {
		if in.cmd.Flags().Changed(limit.flag) && !(limit.value > 0) {
			return usagef("--%s must be above 0; to keep every word, give --min-df 1 --max-df 1 --min-length 1", limit.flag)
		}
	}
	if in.cmd.Flags().Changed("places") && in.Places == 0 || in.cmd.Flags().Changed("max-items") && in.MaxItems == 0 {
		return usagef("--places and --max-items must be above 0")
	}
	if _, err := text.NewBuilder(text.Options{Tokenizer: in.Tokenizer, Threads: 1}); err != nil {
		return usage(err)
	}
	opts := in.Options
	if in.cmd.Flags().Lookup("covariates") == nil {
		opts.Metadata = "" // It is checked against the model.
	}
	return usage(opts.Validate())
}

// largeCorpus is the number of tokens from which they are most of the program's memory.
const largeCorpus = 8 << 20
