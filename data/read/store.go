package read

import (
	"cmp"
	"slices"

	"github.com/gpufit/gpufit/internal/raw"
)

// keep adds a chunk to a part, on disk when the loader has a spill file.
func (l *loader) keep(p *part, c *chunk) error {
	p.entries += c.entries
	if len(c.words) == 0 {
		return nil
	}
	p.chunks = append(p.chunks, c)
	if l.spill == nil {
		return nil
	}
	n, err := l.spill.Write(raw.Bytes(c.words))
	c.offset, c.length, c.words = l.spilled, len(c.words), nil
	l.spilled += int64(n)
	return err
}

// wordsOf returns a chunk's words, read into buffer if they were spilled.
func (l *loader) wordsOf(c *chunk, buffer *[]uint32) ([]uint32, error) {
	if c.words != nil {
		return c.words, nil
	}
	*buffer = slices.Grow((*buffer)[:0], c.length)[:c.length]
	if _, err := l.spill.ReadAt(raw.Bytes(*buffer), c.offset); err != nil {
		return nil, err
	}
	return *buffer, nil
}

// repack rewrites a part's chunks so that each holds rows of only one of some
// equal bands. If places is not nil it gives the new columns, and -1 drops one.
func (l *loader) repack(p *part, bands int, places []int32) error {
	const fullWords = 16 << 10
	old, open := p.chunks, make([]*chunk, bands)
	p.chunks, p.entries = nil, 0
	for band := range open {
		open[band] = newChunk(nil)
	}
	var spilled []uint32
	var errKeep error
	for i, c := range old {
		err := l.eachEntry(c, 0, maxSide, &spilled, func(entries []entry) {
			for _, e := range entries {
				if places != nil {
					e.col = uint32(places[e.col])
				}
				row := c.base + int(e.row)
				next := &open[row*bands/p.rows]
				if e.col != noColumn {
					(*next).add(uint32(row), e.col, e.value)
				}
				if len((*next).words) >= fullWords {
					errKeep, *next = cmp.Or(errKeep, l.keep(p, *next)), newChunk(nil)
				}
			}
		})
		if old[i] = nil; err != nil {
			return err
		}
	}
	for _, c := range open {
		errKeep = cmp.Or(errKeep, l.keep(p, c))
	}
	return errKeep
}

// isScattered reports whether a part's chunks each span many of its rows, as
// when a file lists a matrix by columns.
func (p *part) isScattered() bool {
	spans := 0
	for _, c := range p.chunks {
		spans += int(c.last - c.first)
	}
	return spans > 4*p.rows
}
