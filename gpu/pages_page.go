//go:build gpu

package gpu

import (
	"cmp"
	"slices"

	"gorgonia.org/cu"

	hostmemory "github.com/gpufit/gpufit/internal/memory"
)

// All of this file runs inside Backend.do.

// frame is the device memory that one page of each of a slot's chunks takes in turn.
type frame struct {
	array
	holds *page
	// moved follows the last copy in or out, and moving says that the kernels have yet to wait for it.
	moved  event
	moving bool
}

// page is one buffer of a chunk.
type page struct {
	chunk  *chunk
	number int
	frame  *frame // nil once it is freed
	bytes  int64
	use    use
	// home is nil until the page first has something to keep.
	home hostArray
	// changed says that the frame is newer than the home.
	changed bool
}

// hostArray is where a page lives. One that is neither pinned nor bulk is borrowed.
type hostArray struct {
	bytes        []byte
	pinned, bulk bool
}

// numbers returns the numbers that the chunk's next n pages will have.
func (c *chunk) numbers(n int) (free []int) {
	for i := 0; len(free) < n; i++ {
		if i >= len(c.pages) || c.pages[i] == nil {
			free = append(free, i)
		}
	}
	return free
}

// growth returns how much more of the device's memory a plan takes as the chunk's pages.
func (c *chunk) growth(plan []request) (bytes int64) {
	frames := c.slot().frames
	for i, n := range c.numbers(len(plan)) {
		more := planBytes(plan[i])
		if n < len(frames) {
			more -= frames[n].taken()
		}
		if bytes += max(more, 0); bytes < 0 {
			return planBytes(plan...)
		}
	}
	return bytes
}

// newPage adds a page, and makes sure that its frame can hold it.
func (c *chunk) newPage(r request) (*page, error) {
	if c.pager.closed {
		return nil, errFreed
	}
	s, n := c.slot(), c.numbers(1)[0]
	if n == len(s.frames) {
		moved, err := newEvent()
		if err != nil {
			return nil, err
		}
		s.frames = append(s.frames, &frame{moved: moved})
	}
	p := &page{chunk: c, number: n, frame: s.frames[n], bytes: r.length * r.size, use: r.use}
	if err := p.fit(); err != nil {
		return nil, err
	}
	if n == len(c.pages) {
		c.pages = append(c.pages, nil)
	}
	c.pages[n] = p
	return p, nil
}

// fit grows the page's frame to its size. If that fails the frame is left
// empty, and grows again for the next page that needs it.
func (p *page) fit() (err error) {
	f, b := p.frame, p.chunk.pager.device
	if p.bytes <= f.bytes {
		return nil
	}
	if err := cmp.Or(f.holds.save(), cu.Synchronize()); err != nil {
		return err
	}
	old := f.array
	f.array, f.holds = array{}, nil
	if err := b.freeArray(old); err != nil {
		return err
	}
	f.array, err = b.newArray(p.bytes)
	return err
}

// address returns where the default stream's next work will find the page.
// written says that the work may change it.
func (p *page) address(written bool) (cu.DevicePtr, error) {
	pager, f := p.chunk.pager, p.frame
	if f == nil {
		return 0, errFreed
	}
	if err := pager.enter(p.chunk); err != nil {
		return 0, err
	}
	if err := p.bringIn(); err != nil {
		return 0, err
	}
	if f.moving {
		if err := (stream{}).after(f.moved); err != nil {
			return 0, err
		}
		f.moving = false
	}
	if !slices.Contains(pager.wanted, p.number) {
		pager.wanted = append(pager.wanted, p.number)
	}
	p.changed = p.changed || written && p.use != useScratch
	return f.address, nil
}

// bringIn gives the page its frame, and starts the copy that fills it.
func (p *page) bringIn() error {
	f, m := p.frame, &p.chunk.pager.mover
	if f.holds == p {
		return nil
	}
	if err := cmp.Or(f.holds.save(), p.fit()); err != nil {
		return err
	}
	if f.holds = nil; p.home.bytes != nil {
		if err := p.move(m.in, m.upload); err != nil {
			return err
		}
	}
	f.holds = p
	return nil
}

// save starts the copy that takes a changed page home. It does nothing to nil.
func (p *page) save() error {
	if p == nil || !p.changed {
		return nil
	}
	m := &p.chunk.pager.mover
	if !p.home.pinned && !p.home.bulk {
		if err := p.newHome(nil); err != nil {
			return err
		}
	}
	err := p.move(m.out, m.download)
	p.changed = err != nil
	return err
}

// move queues a copy after all earlier work on the page's frame.
func (p *page) move(s stream, transfer func(hostArray, cu.DevicePtr) error) error {
	f, used := p.frame, p.chunk.slot().used
	if current := p.chunk.pager.current; current != nil && current.slot() == p.chunk.slot() {
		if err := (stream{}).record(used); err != nil {
			return err
		}
	}
	if err := cmp.Or(s.after(used), s.after(f.moved)); err != nil {
		return err
	}
	f.moving = true
	return cmp.Or(transfer(p.home, f.address), s.record(f.moved))
}

// newHome finds the page pinned memory if the host can spare it. Otherwise it
// borrows contents or, without them, takes bulk memory, which may be a file.
func (p *page) newHome(contents []byte) error {
	if hostmemory.RoomyOutside(p.bytes) {
		pinned, err := p.chunk.pager.device.pin(p.bytes)
		if err == nil {
			p.home = hostArray{bytes: pinned, pinned: true}
			copy(pinned, contents)
		}
		if !outOfMemory(err) {
			return err
		}
	}
	if contents != nil {
		p.home = hostArray{bytes: contents}
		return nil
	}
	bulk, err := hostmemory.Bulk[byte](p.bytes)
	if err == nil {
		p.home = hostArray{bytes: bulk, bulk: true}
	}
	return err
}

// forget drops the page's contents, on the device and at home.
func (p *page) forget() (err error) {
	if p.frame.holds == p {
		p.frame.holds = nil
	}
	home := p.home
	p.home, p.changed = hostArray{}, false
	if home.pinned {
		return cmp.Or(p.frame.moved.wait(), p.chunk.pager.device.unpin(home.bytes))
	}
	home.releaseBulk()
	return nil
}

func (h hostArray) releaseBulk() {
	if h.bulk {
		hostmemory.Release(h.bytes)
	}
}

// free ends the page. Its frame stays, for the next page with its number.
func (p *page) free() error {
	if p == nil || p.frame == nil {
		return nil
	}
	err := p.forget()
	p.frame, p.chunk.pages[p.number] = nil, nil
	return err
}
