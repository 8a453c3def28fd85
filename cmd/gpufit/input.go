package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/text"
	modelinput "github.com/gpufit/gpufit/input"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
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

// options returns the flags as the reader takes them.
func (a *app) options(in *input) (read.Options, error) {
	opts := in.Options
	opts.Threads, opts.Notice = a.threads, a.notice
	opts.OnDisk = in.streams || a.memory > 0 || a.job != nil
	if err := in.check(); err != nil {
		return opts, err
	}
	var err error
	opts.Tokenizer.StopWords, err = text.StopWords(in.stopWords)
	return opts, err
}

// load reads the training input of a model.
func (a *app) load(ctx context.Context, in *input, paths []string, spec models.Spec) (*data.Set, error) {
	return a.read(ctx, in, paths, spec, nil)
}

// loadFor is load for a configuration that may go on from an earlier model.
func (a *app) loadFor(ctx context.Context, in *input, paths []string, spec models.Spec, config models.Config) (_ *data.Set, err error) {
	var earlier models.Model
	if s, ok := config.(models.Streamer); ok {
		in.streams = s.Streams()
		if earlier, err = s.Updates(); err != nil {
			return nil, err
		}
	}
	if earlier == nil {
		return a.load(ctx, in, paths, spec)
	}
	for _, flag := range in.settled {
		if in.cmd.Flags().Changed(flag) {
			return nil, usagef("--%s cannot be given with a model to update, whose words and tokeniser are kept", flag)
		}
	}
	return a.loadLike(ctx, in, paths, earlier)
}

// loadLike reads an input as the model's training input was read.
func (a *app) loadLike(ctx context.Context, in *input, paths []string, model models.Model) (*data.Set, error) {
	m := model.Common()
	spec, err := catalog.Find(m.Model)
	if err != nil {
		return nil, err
	}
	set, err := a.read(ctx, in, paths, spec, &m.Schema)
	if err != nil {
		return nil, err
	}
	if err := m.CheckInput(set); err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
	}
	if known, unknown := models.CountWords(set); m.Summary.Words && unknown > 0 && !set.Matches(m.InputHash) {
		a.noticef("skipped %s (%.1f%%) outside the model's vocabulary", count(int64(unknown), "token"), 100*unknown/(known+unknown))
	}
	if unknown := models.CountUnknown(model, set); unknown > 0 {
		a.noticef("an unknown user or item, in %s (%.1f%%), is taken as the average one", count(unknown, "row"), 100*float64(unknown)/float64(set.Rows()))
	}
	return set, nil
}

// read returns as soon as ctx is cancelled, even where the reader is waiting on a pipe.
func (a *app) read(ctx context.Context, in *input, paths []string, spec models.Spec, like *data.Schema) (*data.Set, error) {
	opts, err := a.options(in)
	if err != nil {
		return nil, err
	}
	opts.Like = like
	if opts, err = modelinput.For(spec, opts); err != nil {
		return nil, usage(err)
	}
	if in.Links != "" && like != nil && in.cmd.Name() != "eval" {
		return nil, usagef("%s reads no links: give --links to fit, select or eval", in.cmd.Name())
	}
	var set *data.Set
	done := make(chan error, 1)
	go func() {
		var err error
		set, err = read.Load(ctx, paths, opts)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil && shapeOf(set).Tokens >= largeCorpus {
			keepHeapTight()
		}
		return set, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// largeCorpus is the number of tokens from which they are most of the program's memory.
const largeCorpus = 8 << 20

// keepHeapTight returns the reader's buffers to the system, and lets garbage
// reach a twentieth of the live data, where Go would let it double. Collections
// stay cheap, since the bulk is arrays without pointers.
func keepHeapTight() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(5)
	}
	debug.FreeOSMemory()
}

// shape is the size of an input.
type shape struct {
	Rows    int   `json:"rows"`
	Columns int   `json:"columns"`
	Tokens  int64 `json:"tokens,omitempty"`
	ratings bool
	graph   bool
	tensors []data.Tensor
}

func shapeOf(set *data.Set) shape {
	s := shape{Rows: set.Rows(), Columns: set.Cols(), ratings: set.Ratings != nil || set.Schema.Rankings != nil, graph: set.Schema.Graph, tensors: set.Schema.Tensors}
	if set.Corpus != nil && set.Schema.Rankings == nil {
		s.Tokens = int64(len(set.Corpus.Words))
	}
	return s
}

func trainingShape(m *models.Fitted) shape {
	return shape{m.Summary.Rows, m.Schema.Width, m.Summary.Tokens, m.Schema.Ratings != nil || m.Schema.Rankings != nil, m.Schema.Graph, m.Schema.Tensors}
}

func (s shape) String() string {
	if s.tensors != nil {
		var shapes []string
		for _, t := range s.tensors {
			shapes = append(shapes, t.Shape(s.Rows))
		}
		return strings.Join(shapes, " and ") + " cells"
	}
	if s.graph {
		return "a graph of " + count(s.Rows, "node")
	}
	if s.ratings {
		return fmt.Sprintf("%s, %s", count(s.Rows, "row"), count(s.Columns, "item"))
	}
	if s.Tokens > 0 {
		return fmt.Sprintf("%s, %s, %s", count(s.Rows, "document"), count(s.Columns, "word"), count(s.Tokens, "token"))
	}
	return fmt.Sprintf("%s, %s", count(s.Rows, "row"), count(s.Columns, "column"))
}
