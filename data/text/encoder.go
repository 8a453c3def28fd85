package text

import (
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
)

// An Encoder's ids are gap, unknownWord, the vocabulary's columns from
// firstColumn, and then the other words and phrases that the settings name.
const (
	unknownWord = gap + 1
	firstColumn = gap + 2
)

// Encoder reads text as a model's training text was read, onto the same
// vocabulary. Encode may run concurrently; Add and Finish may not.
type Encoder struct {
	schema   data.Schema
	rules    *rules
	lexicon  lexicon
	phrases  phrases
	threads  int
	scanners sync.Pool // of *[]*scanner, which remember the chunks they have met
	pending  *data.Set
}

// NewEncoder returns an Encoder for a model's or a set's schema. A vocabulary
// that did not come from text is matched by the default rules, except that none
// of its words is dropped. threads is as in Options.
func NewEncoder(schema data.Schema, threads int) (*Encoder, error) {
	if len(schema.Columns) == 0 {
		return nil, errors.New("the model has no vocabulary, so it cannot read text: fit it to text, or with --vocab")
	}
	var settings data.Tokenizer
	if schema.Tokenizer != nil {
		settings = *schema.Tokenizer
	}
	r, err := compile(settings)
	if err != nil {
		return nil, err
	}
	schema.Width = len(schema.Columns)
	e := &Encoder{schema: schema, rules: r, threads: parallel.Threads(threads)}
	e.lexicon = lexicon{language: r.language, ids: make(map[string]uint32, schema.Width), next: uint32(firstColumn + schema.Width)}
	var s splitter
	for column, word := range schema.Columns {
		key := r.language.key(word)
		if schema.Tokenizer == nil {
			key = s.spell(word)
		}
		// Of columns that fold alike, one spelled just so wins, or else the first.
		if _, taken := e.lexicon.ids[key]; !taken || key == word {
			e.lexicon.ids[key] = uint32(firstColumn + column)
		}
	}
	for _, phrase := range r.Phrases {
		e.phrases.add(phrase, e.lexicon.id)
	}
	return e, nil
}

func (e *Encoder) resolve(word []byte) uint32 {
	kept := e.rules.keeps(word)
	if kept || e.schema.Tokenizer == nil {
		if id, ok := e.lexicon.ids[e.rules.language.key(string(word))]; ok {
			return id
		}
	}
	if kept {
		return unknownWord
	}
	return gap
}

// Encode returns one row for each document. Words outside the vocabulary are
// skipped, and counted in the set's Unknown.
func (e *Encoder) Encode(docs []string) (*data.Set, error) {
	set := e.empty()
	if err := e.appendTo(set, docs); err != nil {
		return nil, err
	}
	return set, nil
}

// Add encodes the next documents of the set that Finish will return, and keeps
// no reference to them.
func (e *Encoder) Add(docs []string) error {
	if e.pending == nil {
		e.pending = e.empty()
	}
	return e.appendTo(e.pending, docs)
}

// Finish returns the documents added since the last Finish, as Encode would.
// It never fails: the error lets one interface serve Encoder and Builder.
func (e *Encoder) Finish() (*data.Set, error) {
	set := e.pending
	if e.pending = nil; set == nil {
		set = e.empty()
	}
	return set, nil
}

func (e *Encoder) empty() *data.Set {
	return &data.Set{Corpus: data.NewCorpus(e.schema.Width), Schema: e.schema}
}

func (e *Encoder) appendTo(set *data.Set, docs []string) error {
	scanners, ok := e.scanners.Get().(*[]*scanner)
	if !ok {
		scanners = new(make([]*scanner, e.threads))
	}
	blocks := scanAll(docs, *scanners, func() *scanner { return newScanner(e.resolve, !e.phrases.empty(), e.rules.Segmented) })
	e.scanners.Put(scanners)
	c, size := set.Corpus, 0
	for _, b := range blocks {
		size += len(b.ids)
	}
	c.Words = slices.Grow(c.Words, size)
	for _, b := range blocks {
		for doc := range b.docs {
			columns, unknown := e.columns(e.phrases.join(doc))
			if err := checkLength(c.Docs()+1, len(columns)); err != nil {
				return err
			}
			c.Append(columns)
			set.Unknown = append(set.Unknown, int32(min(unknown, math.MaxInt32)))
		}
	}
	return nil
}

// columns turns ids into columns in place, and counts the words that have none.
func (e *Encoder) columns(ids []uint32) (columns []uint32, unknown int) {
	columns = ids[:0]
	for _, id := range ids {
		if column := id - firstColumn; column < uint32(e.schema.Width) {
			columns = append(columns, column)
		} else if id != gap {
			unknown++
		}
	}
	return columns, unknown
}
