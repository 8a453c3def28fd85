package read

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/text"
)

// tokeniser takes documents in batches, and keeps no reference to them.
type tokeniser interface{ Add(docs []string) error }

// textBatch gathers documents until there are enough to keep every thread busy.
type textBatch struct {
	bytes []byte
	ends  []int
	docs  []string
}

// view returns b as a string, which is valid only while b is unchanged.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (l *loader) textOptions() text.Options {
	limits := l.limits()
	if l.KeepCommon && limits.MaxDF == 0 {
		limits.MaxDF = 1
	}
	return text.Options{Tokenizer: l.Tokenizer, Limits: limits, FindPhrases: l.FindPhrases, Threads: l.threads}
}

// addDocuments appends documents to a part.
func (l *loader) addDocuments(p *part, docs [][]byte) error {
	p.rows += len(docs)
	w := &l.waiting
	for _, doc := range docs {
		if l.KeepTexts {
			p.texts = append(p.texts, string(doc))
		}
		w.bytes = append(w.bytes, doc...)
		w.ends = append(w.ends, len(w.bytes))
	}
	if len(w.bytes)+16*len(w.ends) < l.threads<<20 {
		return nil
	}
	return l.flushDocuments()
}

func (l *loader) flushDocuments() (err error) {
	switch {
	case l.documents != nil:
	case l.Like == nil:
		opts := l.textOptions()
		opts.Allocate = func(tokens int64) ([]uint32, error) { return bulk[uint32](l, tokens) }
		if l.spill != nil {
			opts.Spill = l.spill
		}
		l.documents, err = text.NewBuilder(opts)
	case l.Like.Columns == nil || l.Like.Numbered:
		err = errors.New("this is text, but the model has no words: it was fitted to a matrix without --vocab")
	case !l.likeWords():
		err = errors.New("this is text, but the model was fitted to numbers")
	default:
		l.documents, err = l.newEncoder()
	}
	if err != nil {
		return err
	}
	w, start := &l.waiting, 0
	for _, end := range w.ends {
		w.docs, start = append(w.docs, view(w.bytes[start:end])), end
	}
	err = l.documents.Add(w.docs)
	*w = textBatch{w.bytes[:0], w.ends[:0], w.docs[:0]}
	return err
}

// likeWords reports whether the model's columns can be words, of which a new
// input need not have every one.
func (l *loader) likeWords() bool {
	format := Format(l.Like.Format)
	return l.Like.Tokenizer != nil || l.Want == WantTokens || !format.isTable() && format != Image && format != NPY
}

func (l *loader) finishText() (err error) {
	defer nameFile(&err, l.parts[0].path)
	if err := l.flushDocuments(); err != nil {
		return err
	}
	l.waiting = textBatch{}
	built, err := l.documents.(interface{ Finish() (*data.Set, error) }).Finish()
	if err != nil {
		return err
	}
	l.set.Corpus, l.set.Unknown = built.Corpus, built.Unknown
	if schema := &l.set.Schema; l.Like == nil {
		schema.Columns, schema.Width, schema.Tokenizer = built.Schema.Columns, built.Schema.Width, built.Schema.Tokenizer
		l.suggestStopWords(schema.Columns)
	}
	return nil
}

// suggestStopWords speaks up where the default list does not suit the text.
func (l *loader) suggestStopWords(words []string) {
	if l.Tokenizer.StopWords != nil || l.Notice == nil {
		return
	}
	if language := text.MissedLanguage(words); language != "" {
		l.notice("the commonest words are function words such as %s; --stopwords %s drops them", listOf(words[:3], 3), language)
	}
}

// readLines reads a document a line.
func (l *loader) readLines(in *stream) (*part, error) {
	if l.Format == "" && l.several {
		l.notice("each line is a document; with --format folder each file is one")
	} else if l.Format == "" {
		l.notice("each line is a document")
	}
	p := &part{text: true}
	return p, eachBlock(l, in, wholeLines, func(b block) (docs [][]byte, _ error) {
		for line := range bytes.Lines(b.data) {
			docs = append(docs, bytes.TrimRight(line, "\r\n"))
		}
		return docs, nil
	}, func(docs [][]byte) error { return l.addDocuments(p, docs) })
}

// readFolder reads a document a file. Its id is its path within the folder, and
// its label the first sub-folder on that path.
func (l *loader) readFolder(in input) (*part, error) {
	p, rest := &part{text: true}, in.files
	if glob := l.remembered().Glob; l.Glob == "" && glob != "" && !in.isLooseFiles() && matches(glob, relative(in.path, rest[0])) {
		l.notice("reading the files that match %q, as at the fit; see --glob", glob)
	}
	if l.Format == "" && in.isLooseFiles() {
		l.notice("each file is one document, as at the fit; with --format lines each line is one")
	}
	var binary []string
	next := func(int) (files []string, more bool, _ error) {
		n := min(len(rest), 16)
		files, rest = rest[:n], rest[n:]
		return files, n > 0, nil
	}
	err := inOrder(l, next, l.readDocuments, func(docs []document) error {
		for _, doc := range docs {
			if doc.binary {
				binary = append(binary, doc.path)
				continue
			}
			id, label := in.describe(doc.path, l.several)
			p.ids, p.labels = append(p.ids, id), append(p.labels, label)
			if err := l.addDocuments(p, [][]byte{doc.text}); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && p.rows == 0 {
		return nil, fmt.Errorf("none of its files is plain text: %s", listOf(binary, 3))
	}
	if skipped := slices.Concat(in.skipped, binary); len(skipped) > 0 {
		l.notice("skipped what is not a plain text document: %s", listOf(skipped, 3))
	}
	if !slices.ContainsFunc(p.labels, func(label string) bool { return label != "" }) {
		p.labels = nil
	}
	return p, err
}

// describe returns the id and label of a folder's file. Among several inputs the
// id is its whole path, and the label is its folder if it has no other.
func (in input) describe(file string, several bool) (id, label string) {
	if in.isLooseFiles() {
		return filepath.ToSlash(file), ""
	}
	id = relative(in.path, file)
	if folder, _, nested := strings.Cut(id, "/"); nested {
		label = folder
	} else if several {
		label = filepath.Base(in.path)
	}
	if several {
		id = filepath.ToSlash(file)
	}
	return id, label
}

type document struct {
	path   string
	text   []byte
	binary bool
}

func (l *loader) readDocuments(files []string) ([]document, error) {
	docs := make([]document, len(files))
	for i, file := range files {
		content, err := l.readDocument(file)
		docs[i] = document{file, content, errors.Is(err, errBinary)}
		if err != nil && !docs[i].binary {
			return nil, fileError{file, err}
		}
	}
	return docs, nil
}

var errBinary = errors.New("not a text file")

func (l *loader) readDocument(file string) ([]byte, error) {
	in, err := l.open(file)
	if err != nil {
		return nil, err
	}
	defer in.close()
	if format, err := formatByMagic(in); format != "" || err != nil {
		return nil, errBinary
	}
	if err := l.decode(in); errors.Is(err, errNotText) && !strings.HasSuffix(plainName(file), ".txt") {
		return nil, errBinary
	} else if err != nil {
		return nil, err
	}
	content := in.head
	if !in.short {
		if content, err = in.readAll(maxRecordBytes + 1); err != nil {
			return nil, err
		}
	}
	if len(content) > maxRecordBytes {
		return nil, fmt.Errorf("the document is longer than the limit of %d MiB", maxRecordBytes>>20)
	}
	return content, in.checkText(block{content, 1})
}
