package text

import (
	"fmt"
	"io"
	"slices"

	"github.com/gpufit/gpufit/internal/raw"
)

// Spill is scratch space for tokens, such as an empty temporary file.
type Spill interface {
	io.ReaderAt
	io.WriterAt
}

// store keeps scanned documents for the passes that follow: in memory, or with
// their ids in a Spill.
type store struct {
	blocks  []block
	docs    int
	spill   Spill
	spilled int64
}

func (s *store) add(b block) error {
	if s.spill != nil {
		n, err := s.spill.WriteAt(raw.Bytes(b.ids), s.spilled)
		if err != nil {
			return fmt.Errorf("writing tokens to a temporary file: %w", err)
		}
		s.spilled, b.ids = s.spilled+int64(n), nil
	}
	s.blocks, s.docs = append(s.blocks, b), s.docs+len(b.ends)
	return nil
}

// each calls visit with a scratch copy of every document in turn, until it fails.
func (s *store) each(visit func(doc []uint32) error) error {
	var ids []uint32
	var offset int64
	for _, b := range s.blocks {
		size := b.ends[len(b.ends)-1]
		ids = slices.Grow(ids[:0], size)[:size]
		if s.spill == nil {
			copy(ids, b.ids)
		} else if n, err := s.spill.ReadAt(raw.Bytes(ids), offset); n < 4*size {
			return fmt.Errorf("reading tokens from a temporary file: %w", err)
		}
		offset += 4 * int64(size)
		for doc := range (block{ids, b.ends}).docs {
			if err := visit(doc); err != nil {
				return err
			}
		}
	}
	return nil
}
