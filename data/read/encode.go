package read

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/text"
	"github.com/gpufit/gpufit/internal/raw"
)

// newEncoder returns what takes text for a fitted model.
func (l *loader) newEncoder() (tokeniser, error) {
	encoder, err := text.NewEncoder(*l.Like, l.threads)
	if err != nil || !l.OnDisk || l.spill == nil {
		return encoder, err
	}
	return &diskEncoder{encoder: encoder, loader: l, encoded: &data.Set{Corpus: data.NewCorpus(l.Like.Width)}}, nil
}

// diskEncoder is a text.Encoder whose tokens go to a file.
type diskEncoder struct {
	encoder *text.Encoder
	// The loader's spill file holds them, since text has no other use for it.
	*loader
	encoded *data.Set
}

func (e *diskEncoder) Add(docs []string) error {
	part, err := e.encoder.Encode(docs)
	if err != nil {
		return err
	}
	c := e.encoded.Corpus
	written := c.Offsets[c.Docs()]
	for _, end := range part.Corpus.Offsets[1:] {
		c.Offsets = append(c.Offsets, written+end)
	}
	e.encoded.Unknown = append(e.encoded.Unknown, part.Unknown...)
	_, err = e.spill.Write(raw.Bytes(part.Corpus.Words))
	return err
}

func (e *diskEncoder) Finish() (_ *data.Set, err error) {
	c := e.encoded.Corpus
	if c.Words, err = bulk[uint32](e.loader, c.Offsets[c.Docs()]); err == nil {
		_, err = e.spill.ReadAt(raw.Bytes(c.Words), 0)
	}
	return e.encoded, err
}
