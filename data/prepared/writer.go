package prepared

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/text"
	"github.com/gpufit/gpufit/internal/atomicfile"
	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/internal/raw"
)

// Writer tokenises a stream of documents into a prepared corpus. The tokens
// wait in a temporary file beside it until the vocabulary is known, so memory
// grows with the documents and the distinct words but not with the tokens.
type Writer struct {
	path    string
	builder *text.Builder
	spill   *mapped.Scratch
}

// Summary is the size of a corpus that was written.
type Summary struct {
	Rows, Columns int
	Tokens        int64
}

// NewWriter starts a corpus that Finish will write to path. Close it in any case.
func NewWriter(path string, opts text.Options) (*Writer, error) {
	spill, err := mapped.NewScratch(mapped.Beside(path))
	if err != nil {
		return nil, fmt.Errorf("writing %s: %w", path, err)
	}
	w := &Writer{path: path, spill: spill}
	opts.Spill = spill
	if w.builder, err = text.NewBuilder(opts); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Add tokenises the next documents, as text.Builder.Add does.
func (w *Writer) Add(docs []string) error { return w.builder.Add(docs) }

// Finish prunes the vocabulary and writes the file, whole or not at all. rows
// may be nil; it supplies the documents' IDs, Labels, Times, Weights and Covariates, and in
// its Schema the names of the table columns that they came from.
func (w *Writer) Finish(rows *data.Set) (Summary, error) {
	plan, err := w.builder.Plan()
	if err != nil {
		return Summary{}, err
	}
	set := *cmp.Or(rows, &data.Set{})
	set.Schema.Columns, set.Schema.Tokenizer, set.Schema.Width = plan.Schema.Columns, plan.Schema.Tokenizer, plan.Schema.Width
	return Stream(w.path, set, plan.Docs, plan.Each)
}

// Stream writes a corpus of that many documents, whole or not at all. each
// passes them to visit in turn. set holds no values: it gives the schema and
// describes the rows.
func Stream(path string, set data.Set, docs int, each func(visit func(doc []uint32) error) error) (Summary, error) {
	// Blank documents stand in for the real ones while the rest is checked.
	offsets := make([]int64, docs+1)
	set.Corpus = &data.Corpus{Offsets: offsets, Vocabulary: set.Schema.Width}
	if err := checkStorable(&set); err != nil {
		return Summary{}, err
	}
	err := atomicfile.Write(path, func(out io.Writer) error {
		e, d := newEncoder(out), 0
		e.section(tokensSection, func() {
			e.err = each(func(doc []uint32) error {
				e.write(raw.Bytes(doc))
				offsets[d+1] = offsets[d] + int64(len(doc))
				d++
				return e.err
			})
		})
		putArray(e, offsetsSection, offsets)
		return e.finish(&set, docs, set.Schema.Width)
	})
	return Summary{Rows: docs, Columns: set.Schema.Width, Tokens: offsets[docs]}, err
}

// Close removes the temporary file.
func (w *Writer) Close() error { return w.spill.Close() }
