//go:build gpu

package gpu

import (
	"cmp"

	"gorgonia.org/cu"

	hostmemory "github.com/gpufit/gpufit/internal/memory"
)

// stageBytes is the most that one staging buffer holds.
var stageBytes int64 = 4 << 20

// mover copies between a pager's frames and the host, inside Backend.do. Host
// memory that is not pinned goes through two buffers that are: the host works
// on one while the bus works on the other.
type mover struct {
	in, out stream
	stages  [2]stage
}

type stage struct {
	bytes []byte
	// copied follows the last copy that used the buffer.
	copied event
}

func (m *mover) open(d *session) (err error) {
	if m.in, err = newStream(); err != nil {
		return err
	}
	if m.out, err = newStream(); err != nil {
		return err
	}
	for i := range m.stages {
		s := &m.stages[i]
		if s.copied, err = newEvent(); err != nil {
			return err
		}
		if s.bytes, err = d.pin(min(stageBytes, hostmemory.Limit()/64)); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) close(d *session) (first error) {
	for _, s := range m.stages {
		if s.bytes != nil {
			first = cmp.Or(first, s.copied.wait(), d.unpin(s.bytes))
		}
		first = cmp.Or(first, s.copied.destroy())
	}
	return cmp.Or(first, m.in.destroy(), m.out.destroy())
}

// piece returns the nth piece of host, which is empty past its end, its offset and its stage.
func (m *mover) piece(host []byte, n int) ([]byte, cu.DevicePtr, stage) {
	s := m.stages[n%len(m.stages)]
	at := min(n*len(s.bytes), len(host))
	host = host[at:min(at+len(s.bytes), len(host))]
	s.bytes = s.bytes[:len(host)]
	return host, cu.DevicePtr(at), s
}

func (m *mover) upload(from hostArray, to cu.DevicePtr) error {
	if from.pinned {
		return m.in.upload(to, from.bytes)
	}
	for n := 0; ; n++ {
		piece, at, s := m.piece(from.bytes, n)
		if len(piece) == 0 {
			return nil
		}
		if err := s.copied.wait(); err != nil {
			return err
		}
		copy(s.bytes, piece)
		if err := cmp.Or(m.in.upload(to+at, s.bytes), m.in.record(s.copied)); err != nil {
			return err
		}
	}
}

// download has finished when it returns, unless to is pinned.
func (m *mover) download(to hostArray, from cu.DevicePtr) error {
	if to.pinned {
		return m.out.download(to.bytes, from)
	}
	start := func(n int) error {
		piece, at, s := m.piece(to.bytes, n)
		if len(piece) == 0 {
			return nil
		}
		return cmp.Or(m.out.after(s.copied), m.out.download(s.bytes, from+at), m.out.record(s.copied))
	}
	err := start(0)
	for n := 0; err == nil; n++ {
		piece, _, s := m.piece(to.bytes, n)
		if len(piece) == 0 {
			break
		}
		if err = cmp.Or(start(n+1), s.copied.wait()); err == nil {
			copy(piece, s.bytes)
		}
	}
	return err
}
