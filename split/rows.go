package split

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
)

const (
	// chunkShare is how many chunks would fill a device's free memory. The resident
	// ones leave most of it to the parameters, and to an inner fit.
	chunkShare = 3 * kernels.ResidentChunks
	// maxChunkBytes keeps short the first copy of a pass, which nothing overlaps.
	maxChunkBytes = 1 << 30
	maxChunks     = 1 << 14
	// rowBytes allows for a row's offset, weight, label and the like.
	rowBytes = 32
)

// rowParts is a run on each span of this rank's rows of a matrix.
type rowParts[Run io.Closer] struct {
	backend *Backend
	cut     *cut
	runs    []Run
	closed  bool
}

// opener opens a run on a span's part of a matrix.
type opener[Run io.Closer] func(device kernels.Backend, part kernels.Matrix, s span) (Run, error)

// tryWhole opens a run on the only device. cut says that it must be cut after all.
func tryWhole[Run io.Closer](b *Backend, x kernels.Matrix, open func() (Run, error)) (run Run, cut bool, err error) {
	if b.spread() || (x.Dense == nil) != (x.Sparse == nil) && crowds(b.Backend, x, span{hi: x.Len(kernels.ByRows)}) {
		return run, true, nil
	}
	run, err = open()
	return run, canStream(b.Backend, err), err
}

// canStream reports whether err is a refusal that streaming would avoid.
func canStream(device kernels.Backend, err error) bool {
	_, ok := device.(kernels.Pager)
	return ok && errors.Is(err, kernels.ErrNoRoom)
}

// crowds reports whether a span would leave a device that can stream too little
// room for what comes after the opening: factors, parameters and scratch space.
func crowds(device kernels.Backend, x kernels.Matrix, s span) bool {
	if s.lo >= s.hi || !canStream(device, kernels.ErrNoRoom) {
		return false
	}
	room, err := device.Room() // The opening meets any failure again.
	before := bytesOf(x)
	return err == nil && before(s.hi)-before(s.lo)+columnBytes(x) > room-room/8
}

// openRows cuts a valid matrix, and opens a run on each span. A device that
// cannot hold its rows gets them as several spans, which stream through it.
func openRows[Run io.Closer](b *Backend, x kernels.Matrix, open opener[Run]) (*rowParts[Run], error) {
	c := b.cutRows(x.Len(kernels.ByRows), workOf(x))
	shares := make([]rowShare[Run], len(c.spans))
	err := c.each(func(i int, s span) error {
		shares[i] = rowShare[Run]{device: b.devices[s.device], x: x, open: open}
		if b.spread() && !crowds(shares[i].device, x, s) { // Otherwise tryWhole has tried.
			if err := shares[i].add(s); !canStream(shares[i].device, err) {
				return err
			}
		}
		return shares[i].stream(s)
	})
	p := &rowParts[Run]{backend: b, cut: c}
	c.spans = nil
	c.hold()
	for _, share := range shares {
		c.spans, p.runs = append(c.spans, share.spans...), append(p.runs, share.runs...)
		if c.pages.Add(share.pages); share.pages != nil && err == nil {
			b.noticef("the rows need about %s on %s, which has %s left, so they stream through it in %d chunks, which is slower",
				memory.Format(share.bytes), share.device, memory.Format(share.room), len(share.spans))
		}
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// rowShare is one device's part of a matrix.
type rowShare[Run io.Closer] struct {
	device kernels.Backend
	x      kernels.Matrix
	open   opener[Run]

	spans []span
	runs  []Run
	// Where it streams, its chunks, its size and the device's room.
	pages       kernels.Pages
	bytes, room int64
}

func (r *rowShare[Run]) add(s span) error {
	var part kernels.Matrix
	if r.x.Dense != nil {
		part.Dense = r.x.Dense.Slice(s.lo, s.hi)
	} else {
		part.Sparse = r.x.Sparse.Slice(s.lo, s.hi)
	}
	run, err := r.open(cmp.Or(s.chunk, r.device), part, s)
	if err == nil {
		r.spans, r.runs = append(r.spans, s), append(r.runs, run)
	}
	return err
}

// stream opens s in chunks, on a device that is a kernels.Pager.
func (r *rowShare[Run]) stream(s span) (err error) {
	if r.room, err = r.device.Room(); err != nil {
		return err
	}
	if r.pages, err = r.device.(kernels.Pager).OpenPages(); err != nil {
		return err
	}
	before := bytesOf(r.x)
	r.bytes = before(s.hi) - before(s.lo)
	size := min(max((r.room-columnBytes(r.x))/chunkShare, r.room/(4*chunkShare), 1), maxChunkBytes)
	bounds := slices.Compact(divide(s.lo, s.hi, int(min(r.bytes/size+1, maxChunks)), before))
	for i := 1; i < len(bounds) && err == nil; i++ {
		err = r.add(span{lo: bounds[i-1], hi: bounds[i], device: s.device, chunk: r.pages.NewChunk()})
	}
	return err
}

// workOf measures the values that precede a row.
func workOf(x kernels.Matrix) func(row int) int64 {
	if x.Sparse != nil {
		return byEntries(x.Sparse.Offsets)
	}
	return func(row int) int64 { return int64(row) * int64(x.Dense.Cols) }
}

// bytesOf estimates the device memory of what precedes a row. A sparse matrix
// with factors is held by columns too.
func bytesOf(x kernels.Matrix) func(row int) int64 {
	valueBytes, work := int64(4), workOf(x)
	if x.Sparse != nil {
		valueBytes = 8 + 8*int64(min(x.FactorCols, 1))
	}
	return func(row int) int64 { return valueBytes*work(row) + int64(row)*int64(rowBytes+4*x.FactorCols) }
}

// columnBytes estimates the factors that span the columns, which never stream.
func columnBytes(x kernels.Matrix) int64 {
	return 4 * int64(x.FactorCols) * int64(x.Len(kernels.ByColumns))
}

func (p *rowParts[Run]) Close() error {
	if p.closed {
		return nil
	}
	var runs kernels.Closers
	for _, run := range p.runs {
		runs.Add(run)
	}
	p.closed = true
	return errors.Join(runs.Close(), p.cut.release())
}
