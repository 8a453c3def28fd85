// Package read turns files into data sets: text in folders, lines and tables;
// bags of words; sparse and dense matrices; and pictures. docs/input.md
// describes the formats and their limits.
package read

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/text"
)

// Want says what a model can take, which settles how a table with both text
// and numbers is read, and how counts are held.
type Want int

const (
	// WantAny gives a Corpus for text and bags of words, and a Sparse or Dense
	// matrix for the rest. A table with text and with two or more numeric
	// columns is read as numbers, unless Options.Text is set.
	WantAny Want = iota
	// WantTokens always gives a Corpus, and refuses values that are not counts.
	// A table is read as text if it has any.
	WantTokens
	// WantNumbers reads a table as numbers, unless Options.Text is set, and a
	// bag of words as a Sparse matrix. Text still gives a Corpus.
	WantNumbers
	// WantRatings reads a table as Ratings. With Like, it may lack the values, or
	// both items and values, and its ids stay its own.
	WantRatings
	// WantRankings reads a table, a NumPy array or a PrefLib file as rankings: a
	// Corpus with Schema.Rankings set. docs/mallows.md describes the layouts.
	WantRankings
)

// Options mirror the command line's input flags. The zero value detects
// everything. Column names match in any letter case.
type Options struct {
	// Format is one of Formats, or empty to detect it from name and content.
	Format Format
	// Encoding names the character set of files with no byte-order mark, as web
	// pages do ("latin1", "shift_jis"). The default is UTF-8.
	Encoding string
	// Glob picks the files of a folder: "*.txt" by name, "2020/*.txt" by path.
	Glob string
	// Sheet names a workbook's sheet, by default the first visible one that
	// is more than a cover, or an array in a NumPy archive.
	Sheet string
	// Vocab is a file of one word a line that names a matrix's columns.
	Vocab string
	// Transpose reads a matrix whose columns are the documents or points.
	Transpose bool
	// FeatureType picks a 10x folder's features: "Gene Expression" by default,
	// or "all".
	FeatureType string
	// FirstIndex is "0" or "1", the id of an svmlight file's first column, or
	// empty to detect it.
	FirstIndex string

	// Text names the column of text; "title,body" joins several.
	Text string
	// Views name two or more columns of text, each with a vocabulary of its own.
	Views []string
	// WantViews refuses an input without views. Under it, or a Like with views, each
	// may instead have its own inputs, given as VIEW=PATH. Vocab, Text, Sheet and
	// FeatureType may then be VIEW=VALUE,VIEW=VALUE, and the other options that name
	// a column, but for ID, apply to the first input. See docs/multiview.md.
	WantViews bool
	// WantTimes takes a column with a usual name, such as date or year, where Time names none.
	WantTimes bool
	// WantTensors keeps an array's shape, and reads a .tns file, or a table with Modes,
	// as a list of cells. Inputs given as VIEW=PATH are tensors that share their first
	// mode, and the next three options and Value may then be VIEW=VALUE,VIEW=VALUE.
	// See docs/tensor.md.
	WantTensors bool
	// Modes names a long table's columns, or an array's axes, joined by commas. Shape
	// folds a matrix's columns into modes of these sizes. Absent is "zero" or
	// "missing", for the cells that a list leaves out.
	Modes, Shape, Absent string
	// ID, Label, Time and Weight each name a column, or else a file with one
	// value a line. Columns called id and label are taken without being named.
	ID, Label, Time, Weight string
	// Covariates name columns that describe the rows, or are "label" for the
	// labels. Each is NAME, NAME:number, NAME:category, or NAME=REFERENCE for
	// categories that are compared with that one. The default is a prepared
	// corpus's own, or else with LabelCovariate the labels; see NoCovariates.
	Covariates     []string
	LabelCovariate bool
	// Metadata is a table that holds covariates which the input lacks. Its rows
	// are matched by id where both have ids, and otherwise by their order.
	Metadata string
	// Links is an edge list that joins the rows by their ids. LinkColumns name its
	// two columns of ids; the default is those with usual names, or the only two.
	Links       string
	LinkColumns []string
	// AllowGraph reads an edge list or an adjacency matrix as data.NewGraph's set. Graph is
	// "yes" or "no" to say whether the input is one, or empty to detect that; what could
	// be either is refused. For an edge list, Weight names the column of the links' weights,
	// or is "none". Label names a table of nodes and their labels, and LabelColumns
	// those two columns. See docs/spectral.md.
	AllowGraph   bool
	Graph        string
	LabelColumns []string
	// User, Item and Value name the columns of ratings. The defaults are columns
	// with usual names, such as userId, or else the first three.
	User, Item, Value string
	// Cells says what a table of rankings holds: "ranks", "orders" or "scores". It
	// may be empty where the table leaves no doubt. Ties is "random", the default,
	// or "cut". Places cuts each ranking to that length, after MaxItems has kept
	// that many of the commonest items.
	Cells, Ties      string
	Places, MaxItems int
	// DateOrder is "dmy" or "mdy", for dates such as 01/02/2024.
	DateOrder string
	// Columns are the numeric columns to fit. The default is all that have no
	// other role and are not in Exclude.
	Columns, Exclude []string
	// Header is "yes" or "no" to say whether a table's first row names its
	// columns, or empty to detect it. Unnamed columns are called 1, 2, ...
	Header string
	// Decimal is "." or ",", for tables whose numbers could be read either way.
	Decimal string
	// AllowMissing reads missing cells as NaN, and a table of ratings as a sparse
	// matrix of users × items, instead of refusing them.
	AllowMissing bool

	// Tokenizer turns text into words. Stop words given in it are dropped from a
	// bag of words too. FindPhrases is as in text.Options.
	Tokenizer   data.Tokenizer
	FindPhrases bool
	// MinDF and MaxDF drop words found in fewer or more documents: a share of
	// the documents below 1, otherwise a number of them (a MaxDF of 1 is all).
	// MaxVocab keeps that many of the most frequent words. Zero is the default,
	// which prunes text and leaves a bag of words or a matrix as it is.
	MinDF, MaxDF float64
	MaxVocab     int
	// KeepCommon makes 1 the default of MaxDF for text.
	KeepCommon bool
	// KeepTexts fills Set.Texts.
	KeepTexts bool

	// Want is what the model takes.
	Want Want
	// Like is the schema of a model's training input. The result then has the
	// model's columns in the model's order: text goes through its tokeniser,
	// words and numeric columns are matched by name (by position where either
	// side has no names), and unknown words are counted in Set.Unknown. Its
	// id, label, time, weight and covariate columns are used where the input has them.
	// Its Given options settle what the input leaves open. Tokenizer and the
	// pruning options are ignored.
	Like *data.Schema

	// OnDisk keeps the values of text, counts and NumPy arrays out of memory: in
	// the input itself, or in unnamed temporary files. They are then read-only, and
	// stay mapped until the program ends. Without it, only what would take half the
	// free memory goes there.
	OnDisk bool

	// Threads is the number of goroutines that parse; 0 means every processor.
	Threads int
	// Stdin is read for the path "-"; nil means os.Stdin.
	Stdin io.Reader
	// Notice, if set, is told each choice made on the user's behalf, one
	// sentence a call.
	Notice func(message string)

	// besideText is set for a view that may be counts, where another may be text.
	besideText bool
	// shaped, if set, is told each array's shape.
	shaped func(shape []int) error
	// mayListCells is set for a tensor's table whose layout no flag or model gives.
	mayListCells bool
}

// Validate checks what can be checked without opening a file.
func (o *Options) Validate() error {
	if o.Format != "" && !slices.Contains(Formats(), o.Format) {
		return fmt.Errorf("unknown --format %q; the formats are %s", o.Format, listOf(Formats(), len(Formats())))
	}
	for _, choice := range [][4]string{
		{"--header", o.Header, "yes", "no"}, {"--decimal", o.Decimal, ".", ","},
		{"--graph", o.Graph, "yes", "no"}, {"--date-order", o.DateOrder, "dmy", "mdy"}, {"--first-index", o.FirstIndex, "0", "1"},
	} {
		if given := choice[1]; given != "" && given != choice[2] && given != choice[3] {
			return fmt.Errorf("%s is %q or %q, not %q", choice[0], choice[2], choice[3], given)
		}
	}
	if _, err := path.Match(o.Glob, ""); err != nil {
		return fmt.Errorf("--glob %q is not a valid pattern", o.Glob)
	}
	if o.Text != "" && len(o.Columns) > 0 {
		return errors.New("--text and --columns cannot be combined: a model is fitted to text or to numbers")
	}
	if _, err := charset(o.Encoding); err != nil {
		return err
	}
	return cmp.Or(o.validateGraph(), o.validateViews(), o.validateRankings(), o.validateCovariates(), o.limits().Validate())
}

// remembered returns what the user said of the model's training input.
func (o *Options) remembered() data.Given {
	if o.Like == nil {
		return data.Given{}
	}
	return o.Like.Given
}

func (o *Options) limits() text.Limits {
	return text.Limits{MinDF: o.MinDF, MaxDF: o.MaxDF, MaxVocab: o.MaxVocab}
}

// tokenises reports whether the user set an option that applies to raw text alone.
func (o *Options) tokenises() bool {
	return o.FindPhrases || o.Tokenizer.Stem != "" || o.Tokenizer.MinLength != 0 || o.Tokenizer.KeepNumbers || o.Tokenizer.Segmented
}

// prunes reports whether the user asked for a matrix to lose words.
func (o *Options) prunes() bool {
	return o.Like == nil && (o.limits() != text.Limits{} || len(o.Tokenizer.StopWords) > 0)
}
