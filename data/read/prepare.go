package read

import (
	"cmp"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/prepared"
	"github.com/gpufit/gpufit/internal/mapped"
)

// Prepare streams text or counts into a prepared corpus at path, which it
// replaces whole or not at all. The tokens wait in a temporary file beside it,
// so memory grows with the rows and the words but not with the tokens. Want,
// KeepTexts and OnDisk are ignored. With Like, text is held in memory.
func Prepare(ctx context.Context, paths []string, opts Options, path string) (prepared.Summary, error) {
	if opts.Links != "" {
		return prepared.Summary{}, errors.New("a prepared corpus holds no links: give --links to the fit")
	}
	opts.Want, opts.KeepTexts, opts.OnDisk = WantTokens, false, false
	if opts.viewNames() != nil || opts.WantViews || !slices.Equal(paths, Paths(paths)) {
		return prepareViews(ctx, paths, opts, path)
	}
	l, err := newLoader(ctx, opts)
	if err != nil {
		return prepared.Summary{}, err
	}
	writer, err := prepared.NewWriter(path, l.textOptions())
	if err != nil {
		return prepared.Summary{}, err
	}
	defer func() { _ = writer.Close() }()
	if l.Like == nil {
		l.documents = writer
	}
	if l.spill, err = mapped.NewScratch(mapped.Beside(path)); err != nil {
		return prepared.Summary{}, err
	}
	defer func() { _ = l.spill.Close() }()
	if err := l.readAll(paths); err != nil {
		return prepared.Summary{}, err
	}
	switch {
	case l.ready != nil:
		err = l.finishPrepared()
	case !l.parts[0].text:
		return l.prepareCounts(path)
	case l.Like != nil:
		err = l.finishText()
	default:
		if err := l.flushDocuments(); err != nil {
			return prepared.Summary{}, err
		}
		return writer.Finish(l.set)
	}
	if err != nil {
		return prepared.Summary{}, err
	}
	return save(path, l.set)
}

func save(path string, set *data.Set) (prepared.Summary, error) {
	return prepared.Summary{Rows: set.Rows(), Columns: set.Cols(), Tokens: int64(len(set.Corpus.Words))}, prepared.Save(path, set)
}

// prepareViews joins the views in scratch files, and saves the result.
func prepareViews(ctx context.Context, paths []string, opts Options, path string) (prepared.Summary, error) {
	opts.OnDisk, opts.WantViews = true, opts.Like == nil
	set, err := Load(ctx, paths, opts)
	if err != nil {
		return prepared.Summary{}, err
	}
	return save(path, set)
}

func (l *loader) prepareCounts(path string) (prepared.Summary, error) {
	for _, p := range l.parts {
		// Otherwise every window of rows would read all the entries again.
		if bands := int(min(2*p.entries/windowSize, 1024)); bands > 4 && p.isScattered() {
			if err := l.repack(p, bands, nil); err != nil {
				return prepared.Summary{}, err
			}
		}
	}
	if err := l.settleColumns(); err != nil {
		return prepared.Summary{}, err
	}
	if err := l.checkCounts(); err != nil {
		return prepared.Summary{}, err
	}
	offsets, err := l.layOut(true)
	if err != nil {
		return prepared.Summary{}, err
	}
	return prepared.Stream(path, *l.set, l.rows, func(visit func([]uint32) error) error {
		for lo, hi := range windows(offsets) {
			c, err := l.corpus(offsets, lo, hi)
			for d := 0; err == nil && d < c.Docs(); d++ {
				err = visit(c.Doc(d))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// readPrepared opens a prepared corpus. It is used as it lies on disk unless it
// has to be joined, pruned or matched to other words, which makes it a bag of words.
func (l *loader) readPrepared(in *stream) (*part, error) {
	set, release, err := openPrepared(in)
	if err != nil {
		return nil, err
	}
	if err := l.checkPreparedViews(&set.Schema); err != nil {
		release()
		return nil, err
	}
	p := &part{rows: set.Rows(), cols: set.Cols(), columns: set.Schema.Columns, words: set.Corpus != nil}
	p.rowInfo = rowInfo{ids: set.IDs, labels: set.Labels, times: set.Times, weights: slices.Clone(set.Weights)}
	l.preparedCovariates(p, set)
	for r := range roles {
		p.has[r] = l.asked(r) != "" && sameName(l.asked(r), *r.in(&set.Schema))
	}
	if l.Like == nil && len(l.parts) == 0 {
		l.set.Schema = set.Schema
	} else if l.Like == nil && !reflect.DeepEqual(l.set.Schema.Tokenizer, set.Schema.Tokenizer) {
		release()
		return nil, errors.New("it was tokenised with other settings than the first input; prepare them together")
	}
	fits := l.Like == nil || p.cols == l.Like.Width && slices.Equal(p.columns, l.Like.Columns)
	if fits && !l.several && !l.prunes() && l.Vocab == "" && len(l.Columns)+len(l.Exclude) == 0 {
		l.ready = set
		return p, nil
	}
	defer release()
	for lo := 0; lo < p.rows; lo += 1024 {
		m := set.Slice(lo, min(lo+1024, p.rows)).Counts()
		c, _ := pack(func(c *chunk) error {
			for r := range m.Rows() {
				index, values := m.Row(r)
				for i, v := range values {
					c.add(uint32(r), index[i], v)
				}
			}
			return nil
		})
		c.base = lo
		if err := cmp.Or(l.keep(p, c), l.ctx.Err()); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func openPrepared(in *stream) (set *data.Set, release func(), err error) {
	if in.file != nil {
		f, err := prepared.Open(in.path)
		if err != nil {
			return nil, nil, fileError{err: err} // it names the file already
		}
		return f.Set, func() { _ = f.Close() }, nil
	}
	file, err := in.readAll(math.MaxInt64)
	if err == nil {
		set, err = prepared.Decode(file)
	}
	return set, func() {}, err
}

func (l *loader) finishPrepared() (err error) {
	set, ready := l.set, l.ready
	set.Corpus, set.Sparse, set.Dense, set.Image, set.Unknown = ready.Corpus, ready.Sparse, ready.Dense, ready.Image, ready.Unknown
	if l.Want == WantTokens && set.Corpus == nil {
		if set.Corpus, err = set.Tokens(); err != nil {
			return fileError{l.parts[0].path, err}
		}
		set.Sparse, set.Dense = nil, nil
	}
	return nil
}
