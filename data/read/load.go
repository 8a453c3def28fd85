package read

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/text/encoding"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
)

type loader struct {
	Options
	ctx     context.Context
	threads int
	charset encoding.Encoding
	set     *data.Set
	parts   []*part
	rows    int
	spill   *os.File
	spilled int64
}

func (l *loader) notice(format string, args ...any) {
	if l.Notice != nil {
		l.Notice(fmt.Sprintf(format, args...))
	}
}

// Files lists the files that Load would read for these inputs and options.
func Files(paths []string, opts Options) ([]string, error) {
	var files []string
	for _, path := range append([]string{opts.Vocab, opts.ID, opts.Label, opts.Time, opts.Weight}, paths...) {
		if _, err := os.Stat(path); err == nil {
			files = append(files, path)
		}
	}
	return files, nil
}

// Load reads the inputs, one after another, into one set. The path "-" is
// standard input.
func Load(ctx context.Context, paths []string, opts Options) (*data.Set, error) {
	if len(paths) == 0 {
		return nil, errors.New("no input was given")
	}
	l := &loader{Options: opts, ctx: ctx, threads: parallel.Threads(opts.Threads), set: &data.Set{}}
	if l.Stdin == nil {
		l.Stdin = os.Stdin
	}
	if l.Like != nil {
		l.set.Schema = *l.Like
	}
	for _, path := range paths {
		if err := l.read(path); err != nil {
			return nil, err
		}
	}
	if err := l.align(); err != nil {
		return nil, err
	}
	if l.Label != "" {
		labels, err := l.readList(l.Label)
		if err != nil {
			return nil, err
		}
		if l.set.Labels = labels; len(labels) != l.rows {
			return nil, fmt.Errorf("%s has %d labels for %d rows", l.Label, len(labels), l.rows)
		}
	}
	notCounts := l.checkCounts()
	if l.Want == WantTokens && notCounts != nil {
		return nil, notCounts
	}
	tokens := l.Want != WantNumbers && notCounts == nil
	offsets, dropped, err := l.measure(tokens)
	if err != nil {
		return nil, err
	}
	if l.Like != nil {
		l.set.Unknown = dropped
	}
	if !tokens {
		l.set.Sparse, err = l.sparse(offsets, 0, l.rows)
	} else if err = l.checkExpansion(offsets[l.rows]); err == nil {
		l.set.Corpus, err = l.corpus(offsets, 0, l.rows)
	}
	if err != nil {
		return nil, err
	}
	return l.set, nil
}

func (l *loader) read(path string) (err error) {
	defer nameFile(&err, path)
	in, err := l.open(path)
	if err != nil {
		return err
	}
	defer in.close()
	if err := l.decode(in); err != nil {
		return err
	}
	reader := l.readUCI
	if l.Format == LDAC || l.Format == "" && bytes.Contains(in.head, []byte(":")) {
		reader = l.readLDAC
	}
	p, err := reader(in)
	if err != nil {
		return err
	}
	p.path, p.base = path, l.rows
	l.parts, l.rows = append(l.parts, p), l.rows+p.rows
	if l.Vocab == "" {
		return nil
	}
	words, err := l.readList(l.Vocab)
	if err != nil {
		return err
	}
	return p.name(words, l.Vocab)
}
