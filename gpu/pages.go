//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"slices"

	"gorgonia.org/cu"

	"github.com/gpufit/gpufit/kernels"
)

// pager implements kernels.Pages. docs/cuda.md describes it.
//
// A chunk's buffers are pages, numbered as they are allocated. Chunk c uses slot
// c mod 3, in which its page n has frame n. A page comes in when a call names it.
// Each launch is followed by the copies that can overlap it: the same pages of
// the next chunk come in, and what the last chunk changed goes out.
//
// Its fields, and those of its parts, are used only inside Backend.do.
type pager struct {
	device *Backend
	mover  mover
	slots  [kernels.ResidentChunks]slot
	chunks []*chunk
	closed bool

	// current is the chunk that was last named, in driver call number named. left
	// is the one before, until its changes have been sent out.
	current, left *chunk
	named         int64
	// wanted lists the pages that current has named since the last launch.
	wanted []int
}

// slot is the room that some chunks take in turn.
type slot struct {
	frames []*frame
	// used follows the kernels of every chunk that has left the slot.
	used event
}

type chunk struct {
	pager *pager
	index int
	pages []*page // nil where one has been freed
}

func (c *chunk) slot() *slot { return &c.pager.slots[c.index%len(c.pager.slots)] }

// OpenPages implements kernels.Pager.
func (b *Backend) OpenPages() (kernels.Pages, error) {
	p, err := b.openPager()
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (b *Backend) openPager() (*pager, error) {
	p := &pager{device: b}
	err := b.do("preparing to stream", func() (err error) {
		b.pagers = append(b.pagers, p)
		for i := range p.slots {
			if p.slots[i].used, err = newEvent(); err != nil {
				return err
			}
		}
		return p.mover.open(b.session)
	})
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// newChunk returns the backend whose allocations are the next chunk's pages.
func (p *pager) newChunk() *Backend {
	p.device.mu.Lock()
	defer p.device.mu.Unlock()
	c := &chunk{pager: p, index: len(p.chunks)}
	p.chunks = append(p.chunks, c)
	return &Backend{session: p.device.session, chunk: c}
}

// NewChunk implements kernels.Pages.
func (p *pager) NewChunk() kernels.Backend { return chunkBackend{p.device, p.newChunk()} }

// chunkBackend pages the runs whose scratch space holds nothing between calls.
type chunkBackend struct {
	kernels.Backend
	paged *Backend
}

func (c chunkBackend) OpenKMeans(points kernels.Points) (kernels.KMeansRun, error) {
	return c.paged.OpenKMeans(points)
}

func (c chunkBackend) OpenGaussians(spec kernels.GaussianSpec) (kernels.MixtureRun[*kernels.Gaussians], error) {
	return c.paged.OpenGaussians(spec)
}

func (c chunkBackend) OpenMultinomials(spec kernels.MultinomialSpec) (kernels.MixtureRun[*kernels.Multinomials], error) {
	return c.paged.OpenMultinomials(spec)
}

func (c chunkBackend) OpenMatrix(m kernels.Matrix) (kernels.MatrixRun, error) {
	return c.paged.OpenMatrix(m)
}

func (c chunkBackend) NewFactor(rows, cols int) (kernels.Factor, error) {
	return c.paged.NewFactor(rows, cols)
}

func (chunkBackend) Close() error { return nil }

// enter makes c the current chunk.
func (p *pager) enter(c *chunk) error {
	if c != p.current {
		if p.named == p.device.calls {
			return errors.New("one call uses two chunks")
		}
		if p.current != nil {
			if err := (stream{}).record(p.current.slot().used); err != nil {
				return err
			}
		}
		p.current, p.left, p.wanted = c, p.current, p.wanted[:0]
	}
	p.named = p.device.calls
	return nil
}

// overlap follows a launch. Copies that are staged hold up the host, so they wait until the GPU has work.
func (p *pager) overlap() error {
	if p.named != p.device.calls {
		return nil
	}
	if next := p.current.index + 1; next < len(p.chunks) {
		pages := p.chunks[next].pages
		for _, n := range p.wanted {
			if n < len(pages) && pages[n] != nil {
				if err := pages[n].bringIn(); err != nil {
					return err
				}
			}
		}
	}
	left := p.left
	if p.left, p.wanted = nil, p.wanted[:0]; left == nil {
		return nil
	}
	for _, page := range left.pages {
		if err := page.save(); err != nil {
			return err
		}
	}
	return nil
}

// Close implements kernels.Pages.
func (p *pager) Close() error {
	if p == nil {
		return nil
	}
	return p.device.release("ending a stream", func() error {
		if p.closed {
			return nil
		}
		b := p.device
		p.closed, b.pagers = true, slices.DeleteFunc(b.pagers, func(other *pager) bool { return other == p })
		first := cu.Synchronize()
		for _, c := range p.chunks {
			for _, page := range c.pages {
				first = cmp.Or(first, page.free())
			}
		}
		for _, s := range p.slots {
			for _, f := range s.frames {
				first = cmp.Or(first, b.freeArray(f.array), f.moved.destroy())
			}
			first = cmp.Or(first, s.used.destroy())
		}
		return cmp.Or(first, p.mover.close(b.session))
	})
}
