// Package data holds the inputs that models are fitted to: corpora, sparse and
// dense matrices, and what is known about their rows and columns. Package
// data/read fills them from files, and data/text from strings.
package data

import "strconv"

// Set is one input. Exactly one of Corpus, Sparse, Dense and Ratings is set. Each
// per-row slice is either nil or has one entry for every row.
type Set struct {
	Corpus  *Corpus
	Sparse  *Sparse
	Dense   *Dense
	Ratings *Ratings

	// Schema is what a model remembers in order to read a like input.
	Schema Schema

	// IDs name the rows exactly as the input spells them.
	IDs []string
	// FirstRow is the number of rows that came before these, where they are a
	// slice of an input with no IDs.
	FirstRow int
	// Labels are classes, for scoring and reports; "" means unlabelled.
	Labels []string
	// Times are the rows' years or dates as ISO 8601 prefixes ("1999",
	// "1999-12", "1999-12-31"); "" means undated.
	Times []string
	// Covariates are further things known of the rows, for the models that regress on them.
	Covariates []Covariate
	// Links join rows by their ids, for the models that take them.
	Links *Links
	// Texts are the documents as they were read, kept only on request.
	Texts []string
	// Weights count each row that many times, for the models that take them.
	Weights []float32
	// Unknown counts, per row, the tokens skipped because a model's vocabulary
	// lacks them.
	Unknown []int32
	// Missing is set where Dense holds NaN for missing cells, or the entries that
	// Sparse leaves out are missing. A reader allows either only on request.
	Missing bool
	// Blanks are the cells that a list of a tensor's cells gave with no value, by rows.
	// Slice and Pick leave them out.
	Blanks []Cell
	// Image is set when the rows are a picture's pixels, in reading order.
	Image *Image
}

// Image is the size of a picture in pixels.
type Image struct{ Width, Height int }

// Schema describes an input's columns and how they were read.
type Schema struct {
	// Columns are the words or column names, in column order. It is nil where
	// the input names none. A model file stores it as vocab.json.
	Columns []string `json:"-"`
	// Width is the number of columns.
	Width int `json:"width"`
	// Tokenizer is set where the input was text.
	Tokenizer *Tokenizer `json:"tokenizer,omitempty"`
	// Views is set where the columns are several vocabularies end to end.
	Views []View `json:"views,omitempty"`
	// Tensors is set where the columns are the fibres of tensors, end to end.
	Tensors []Tensor `json:"tensors,omitempty"`

	// Ratings is set where the input was ratings.
	Ratings *RatingColumns `json:"ratings,omitempty"`
	// Pivoted is set instead where ratings were read as a matrix of users × items.
	Pivoted *RatingColumns `json:"pivoted,omitempty"`

	// Graph is set where the input was an edge list, so that the rows are its nodes.
	Graph bool `json:"graph,omitempty"`
	// Rankings is set where each row of the Corpus is a ranking of the columns.
	Rankings *RankingForm `json:"rankings,omitempty"`

	// The table columns that held each role, where the input was a table.
	TextColumn   string `json:"text_column,omitempty"`
	IDColumn     string `json:"id_column,omitempty"`
	LabelColumn  string `json:"label_column,omitempty"`
	TimeColumn   string `json:"time_column,omitempty"`
	WeightColumn string `json:"weight_column,omitempty"`
	// Covariates describes those that the input had.
	Covariates []CovariateColumn `json:"covariates,omitempty"`
	// DateOrder is "dmy" or "mdy" where the times were spelled like 01/02/2024.
	DateOrder string `json:"date_order,omitempty"`

	// Format is the input's format. Transposed says that its columns were read
	// as rows, and FirstIndex is the id of an svmlight file's first column.
	Format     string `json:"format,omitempty"`
	Transposed bool   `json:"transposed,omitempty"`
	FirstIndex int    `json:"first_index,omitempty"`
	// Where only some of a matrix's InputWidth columns were kept, InputColumns
	// gives their places in the input. Numbered says that Columns holds only
	// those numbers, since the input had no names.
	InputWidth   int      `json:"input_width,omitempty"`
	InputColumns []uint32 `json:"input_columns,omitempty"`
	Numbered     bool     `json:"numbered,omitempty"`

	// Given settles what a like input leaves open.
	Given Given `json:"given,omitzero"`
}

// Given holds the reading options that the user set.
type Given struct {
	// Folder says that each file named was one document.
	Folder  bool   `json:"folder,omitempty"`
	Glob    string `json:"glob,omitempty"`
	Sheet   string `json:"sheet,omitempty"`
	Header  string `json:"header,omitempty"`
	Decimal string `json:"decimal,omitempty"`
	// Encoding is only suggested for a like input, since UTF-8 read as another gives wrong words and no error.
	Encoding string `json:"encoding,omitempty"`
	// LinkColumns are the two ends of a graph's links.
	LinkColumns [2]string `json:"link_columns,omitzero"`
}

// Column returns the name of column c, or its number from 0 where it has none.
func (s *Schema) Column(c int) string {
	if s.Columns == nil {
		return strconv.Itoa(c)
	}
	return s.Columns[c]
}

// Rows returns the number of rows.
func (s *Set) Rows() int {
	switch {
	case s.Corpus != nil:
		return s.Corpus.Docs()
	case s.Sparse != nil:
		return s.Sparse.Rows()
	case s.Dense != nil:
		return s.Dense.Rows
	case s.Ratings != nil:
		return len(s.Ratings.User)
	}
	return 0
}

// Cols returns the number of words or columns.
func (s *Set) Cols() int {
	switch {
	case s.Corpus != nil:
		return s.Corpus.Vocabulary
	case s.Sparse != nil:
		return s.Sparse.Cols
	case s.Dense != nil:
		return s.Dense.Cols
	case s.Ratings != nil:
		return len(s.Ratings.Items)
	}
	return 0
}

// ID returns the id of row r: the input's own, or else its number from 1.
func (s *Set) ID(r int) string {
	if s.IDs == nil {
		return strconv.Itoa(s.FirstRow + r + 1)
	}
	return s.IDs[r]
}
