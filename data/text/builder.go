// Package text turns strings into corpora. Build does it in one call, a Builder
// does it batch by batch, and an Encoder reads new text with a saved
// vocabulary. Results never depend on the thread count or on the batches.
//
// docs/text.md lists the rules that decide what a word is.
package text

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
)

// Options say how to build a corpus. The zero value is a good default.
type Options struct {
	Tokenizer data.Tokenizer
	// Limits prune the vocabulary. Each one left at zero is chosen from the
	// number of documents, as DefaultLimits describes.
	Limits Limits
	// FindPhrases adds to Tokenizer.Phrases the runs of up to four words that
	// occur together far more often than chance would have them.
	FindPhrases bool
	// Threads is the number of goroutines; 0 means one per processor.
	Threads int
	// Spill, if set, holds the tokens until the vocabulary is known.
	Spill Spill
	// Allocate, if set, gives Finish the room for the corpus's tokens.
	Allocate func(tokens int64) ([]uint32, error)
}

// Build tokenises docs and prunes their vocabulary. The set has one row for
// each document, blank or not, and its words are ordered by falling frequency.
func Build(docs []string, opts Options) (*data.Set, error) {
	b, err := NewBuilder(opts)
	if err != nil {
		return nil, err
	}
	if err := b.Add(docs); err != nil {
		return nil, err
	}
	return b.Finish()
}

// Builder is Build for documents that arrive in batches. Its methods must not
// run concurrently.
type Builder struct {
	opts     Options
	rules    *rules
	words    *dictionary
	scanners []*scanner
	store    store
}

// NewBuilder checks the options and returns an empty Builder.
func NewBuilder(opts Options) (*Builder, error) {
	r, err := compile(opts.Tokenizer)
	if err = cmp.Or(err, opts.Limits.Validate()); err != nil {
		return nil, err
	}
	return &Builder{
		opts: opts, rules: r, words: newDictionary(), store: store{spill: opts.Spill},
		scanners: make([]*scanner, parallel.Threads(opts.Threads)),
	}, nil
}

// Add tokenises the next documents in parallel, and keeps no reference to them.
// A batch needs some 256 KB of text per thread to keep the threads busy.
func (b *Builder) Add(docs []string) error {
	hasPhrases := b.opts.FindPhrases || len(b.rules.Phrases) > 0
	fresh := func() *scanner { return newScanner(b.resolve, hasPhrases, b.rules.Segmented) }
	for _, scanned := range scanAll(docs, b.scanners, fresh) {
		if err := b.store.add(scanned); err != nil {
			return err
		}
	}
	return nil
}

func (b *Builder) resolve(word []byte) uint32 {
	if !b.rules.keeps(word) {
		return gap
	}
	return b.words.id(word)
}

// Finish returns the documents added so far, as Build would.
func (b *Builder) Finish() (*data.Set, error) {
	plan, err := b.Plan()
	if err != nil {
		return nil, err
	}
	c := data.NewCorpus(plan.Schema.Width)
	if b.opts.Allocate == nil {
		c.Words = make([]uint32, plan.Tokens)
	} else if c.Words, err = b.opts.Allocate(plan.Tokens); err != nil {
		return nil, err
	}
	c.Offsets, c.Words = slices.Grow(c.Offsets, plan.Docs), c.Words[:0]
	if err := plan.Each(func(doc []uint32) error { c.Append(doc); return nil }); err != nil {
		return nil, err
	}
	return &data.Set{Corpus: c, Schema: plan.Schema}, nil
}

// Plan is a corpus whose vocabulary is settled and whose documents can be
// streamed, for corpora too large for Finish. It is valid until the next Add.
type Plan struct {
	Schema data.Schema
	Docs   int
	Tokens int64

	terms   *terms
	columns []int32 // by term; negative where pruned
}

// Plan merges stems, finds phrases and prunes the vocabulary.
func (b *Builder) Plan() (*Plan, error) {
	clear(b.scanners) // their memory is better spent on the corpus
	t, settings, err := b.settleTerms()
	if err != nil {
		return nil, err
	}
	counts, err := t.count()
	if err != nil {
		return nil, err
	}
	if counts.nonBlank == 0 {
		return nil, noWords(b.store.docs)
	}
	kept, err := b.opts.Limits.or(DefaultLimits(counts.nonBlank)).choose(counts, func(id uint32) string { return t.names[id] })
	if err != nil {
		return nil, err
	}
	p := &Plan{
		Schema: data.Schema{Columns: make([]string, len(kept)), Width: len(kept), Tokenizer: &settings},
		Docs:   b.store.docs, terms: t, columns: renumber(kept, len(t.names)),
	}
	for column, id := range kept {
		p.Schema.Columns[column] = t.names[id]
		p.Tokens += int64(counts.words[id].total)
	}
	return p, nil
}

func noWords(docs int) error {
	if docs == 0 {
		return errors.New("there are no documents")
	}
	return fmt.Errorf("none of the %d documents has a word left after stop words, numbers and short words are dropped: check --text and --stopwords", docs)
}

// Each calls visit with the word ids of every document in turn, until it fails.
// The ids are valid only during the call.
func (p *Plan) Each(visit func(doc []uint32) error) error {
	row := 0
	return p.terms.each(func(doc []uint32) error {
		doc, row = appendColumns(doc[:0], doc, p.columns), row+1
		if err := checkLength(row, len(doc)); err != nil {
			return err
		}
		return visit(doc)
	})
}

func checkLength(row, tokens int) error {
	if tokens > data.MaxDocTokens {
		return fmt.Errorf("document %d has %d tokens; the limit is %d, so split it into parts", row, tokens, data.MaxDocTokens)
	}
	return nil
}
