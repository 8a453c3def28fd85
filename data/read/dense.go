package read

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
)

// wantsSparse reports whether dense rows should become chunks as they arrive.
func (l *loader) wantsSparse() bool { return l.Want == WantTokens }

// addDense appends whole rows to a part, which takes them over.
func (l *loader) addDense(p *part, values []float32) error {
	if len(values) == 0 {
		return nil
	}
	base := p.rows
	p.rows += len(values) / p.cols
	if l.wantsSparse() {
		return l.keepNonZeros(p, base, values)
	}
	p.dense = append(p.dense, values)
	return nil
}

// keepNonZeros adds dense rows to a part's chunks, the first as row base.
func (l *loader) keepNonZeros(p *part, base int, values []float32) error {
	if p.missing {
		return errors.New("it has missing cells, which a sparse matrix cannot hold")
	}
	for rows := range slices.Chunk(values, p.cols*max(1<<18/p.cols, 1)) {
		c, _ := pack(func(c *chunk) error {
			for r := range len(rows) / p.cols {
				for col, v := range rows[r*p.cols : (r+1)*p.cols] {
					c.add(uint32(r), uint32(col), v)
				}
			}
			return nil
		})
		c.base, base = base, base+len(rows)/p.cols
		if err := l.keep(p, c); err != nil {
			return err
		}
	}
	return nil
}

// makeSparse turns a part's dense rows into chunks.
func (l *loader) makeSparse(p *part) error {
	base := 0
	for _, values := range p.dense {
		if err := l.keepNonZeros(p, base, values); err != nil {
			return err
		}
		base += len(values) / p.cols
	}
	p.dense = nil
	return nil
}

// checkValues refuses infinities, and NaN unless missing values are allowed.
// values are the part's next rows.
func (l *loader) checkValues(p *part, values []float32) error {
	for i, v := range values {
		if finite(v) {
			continue
		}
		isNaN := math.IsNaN(float64(v))
		if isNaN && l.AllowMissing {
			p.missing = true
			continue
		}
		place := fmt.Sprintf("row %d, column %d", p.rows+i/p.cols+1, i%p.cols+1)
		if isNaN {
			return fmt.Errorf("%s is missing (NaN), and this model takes no missing values", place)
		}
		return fmt.Errorf("%s is infinite, or too large for a 32-bit float", place)
	}
	return nil
}

// releaseBytes is how much is copied out of blocks before their memory is
// returned. Tests lower it.
var releaseBytes = 32 << 20

// joinDense copies the parts' blocks into one matrix. The system backs a fresh
// allocation only as it is written, so returning the blocks on the way keeps
// the peak near one copy of the data.
func (l *loader) joinDense() error {
	width := l.set.Schema.Width
	for _, p := range l.parts {
		l.set.Missing = l.set.Missing || p.missing
	}
	if p := l.parts[0]; len(l.parts) == 1 && len(p.dense) == 1 && p.mapping == nil && p.cols == width {
		l.set.Dense = &data.Dense{Rows: l.rows, Cols: width, Values: p.dense[0]}
		return nil
	}
	values, err := bulk[float32](l, int64(l.rows)*int64(width))
	if err != nil {
		return err
	}
	m := &data.Dense{Rows: l.rows, Cols: width, Values: values}
	rest, step := m.Values, max(releaseBytes/4, len(m.Values)/16)
	copied := 0
	for _, p := range l.parts {
		for blocks := p.dense; len(blocks) > 0; {
			starts := []int{0}
			for n := 0; n < len(blocks) && starts[n] < step; n++ {
				starts = append(starts, starts[n]+len(blocks[n])/p.cols*width)
			}
			n := len(starts) - 1
			parallel.For(l.threads, n, func(_, b int) { p.copyRows(rest[starts[b]:], blocks[b], width) })
			clear(blocks[:n])
			rest, blocks, copied = rest[starts[n]:], blocks[n:], copied+starts[n]
			if copied >= step && len(rest) >= step {
				debug.FreeOSMemory()
				copied = 0
			}
		}
	}
	l.set.Dense = m
	return nil
}

// copyRows copies rows of the part into rows of the given width.
func (p *part) copyRows(dst, src []float32, width int) {
	if p.mapping == nil && p.cols == width {
		copy(dst, src)
		return
	}
	for r := range len(src) / p.cols {
		for c, v := range src[r*p.cols : (r+1)*p.cols] {
			if p.mapping == nil {
				dst[r*width+c] = v
			} else if place := int(p.mapping[c]); place >= 0 {
				dst[r*width+place] = v
			}
		}
	}
}

// transposed returns the columns of a matrix, held in blocks of whole rows, as rows.
func transposed(blocks [][]float32, rows, cols int) []float32 {
	const tile = 64
	out, base := make([]float32, rows*cols), 0
	for _, block := range blocks {
		for part := range slices.Chunk(block, tile*cols) {
			for c := range cols {
				for r := range len(part) / cols {
					out[c*rows+base+r] = part[r*cols+c]
				}
			}
			base += len(part) / cols
		}
	}
	return out
}
