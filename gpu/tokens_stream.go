//go:build gpu

package gpu

import (
	"errors"
	"fmt"
	"sort"

	"github.com/gpufit/gpufit/data"
	hostmemory "github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
)

const (
	// leastChunks keeps short the first chunk's upload, which overlaps nothing.
	leastChunks = 16
	// mostChunks is where a run is refused in place of being cut finer.
	mostChunks = 1 << 14
)

// tokenPart is a run's documents [lo, hi): all of them, or a chunk.
type tokenPart struct {
	tokenCorpus
	lo, hi int
	// memory is nil unless the part is a chunk.
	memory *memory
}

// bytesBefore returns the device memory that the documents before d take.
func bytesBefore(corpus *data.Corpus, d int) int64 { return 6*corpus.Offsets[d] + 12*int64(d) }

// shapeBytes returns the memory to leave for the shape that the spec announces.
func (r *tokenRun) shapeBytes() int64 {
	if !r.spec.Shaped {
		return 0
	}
	var s tableShape
	words, topics := r.spec.Corpus.Vocabulary, r.spec.Topics
	return planBytes(append(s.columns.plan([]int{0, words}, topics),
		need(&s.byWord, words), need(&s.byTopic, topics), need(&s.lessOwn.buffer, words*topics))...)
}

// reside opens a run with all its documents on the GPU.
func (r *tokenRun) reside() error {
	b, whole := r.backend, &tokenPart{hi: r.spec.Corpus.Docs()}
	plan := append(whole.plan(b, r.spec.Corpus), r.plan()...)
	room, err := b.Room()
	if err != nil {
		return err
	}
	if planBytes(plan...) > room-r.shapeBytes() {
		return kernels.ErrNoRoom
	}
	r.parts = []*tokenPart{whole}
	r.memory, err = b.allocate(plan...)
	return err
}

// stream opens a run that does not fit, with its table on the GPU and its documents in chunks.
func (r *tokenRun) stream() (err error) {
	b, corpus := r.backend, r.spec.Corpus
	if r.memory, err = b.allocate(r.plan()...); err != nil {
		return err
	}
	room, err := b.Room()
	if err != nil {
		return err
	}
	room -= r.shapeBytes() // Half of the rest is left for terms and factors.
	total := bytesBefore(corpus, corpus.Docs())
	finest := total/mostChunks + 1
	for bytes := max(min(room/2/kernels.ResidentChunks, total/leastChunks), finest); ; bytes /= 2 {
		if err = r.openChunks(bytes); err == nil {
			b.noticeStreaming(total, len(r.parts))
			return nil
		}
		if !errors.Is(err, kernels.ErrNoRoom) || bytes/2 < finest {
			return err
		}
		if err := r.closeParts(); err != nil {
			return err
		}
	}
}

// openChunks allocates chunks of at most so many bytes, or of one document.
func (r *tokenRun) openChunks(bytes int64) (err error) {
	r.parts = nil
	if r.pager, err = r.backend.openPager(); err != nil {
		return err
	}
	corpus := r.spec.Corpus
	for lo, docs := 0, corpus.Docs(); lo < docs && err == nil; {
		fit := sort.Search(docs-lo, func(n int) bool { return bytesBefore(corpus, lo+n+1)-bytesBefore(corpus, lo) > bytes })
		p, chunk := &tokenPart{lo: lo, hi: lo + max(fit, 1)}, r.pager.newChunk()
		p.memory, err = chunk.allocate(p.plan(chunk, corpus.Slice(p.lo, p.hi))...)
		r.parts, lo = append(r.parts, p), p.hi
	}
	return err
}

// noticeStreaming speaks once, since a table that is cut into blocks opens a run for each.
func (b *Backend) noticeStreaming(bytes int64, chunks int) {
	b.mu.Lock()
	notice := b.notice
	b.notice = nil
	b.mu.Unlock()
	if notice != nil {
		notice(fmt.Sprintf("the documents take %s, which does not fit on GPU %d beside the topics, so they stream through it in %d chunks",
			hostmemory.Format(bytes), b.device.Index, chunks))
	}
}

// eachPart visits the parts in order, which is what lets the copies overlap.
func (r *tokenRun) eachPart(visit func(*tokenPart) error) error {
	for _, p := range r.parts {
		if err := visit(p); err != nil {
			return err
		}
	}
	return nil
}

// of returns a part's share of the whole run's assignments.
func (r *tokenRun) of(z []uint16, p *tokenPart) []uint16 {
	return z[r.spec.Corpus.Offsets[p.lo]:r.spec.Corpus.Offsets[p.hi]]
}

// within returns a sweep's terms and documents as a chunk sees them.
func (p *tokenPart) within(s kernels.Sweep, prior *factor) kernels.Sweep {
	s.Docs, s.Responses = kernels.DocsWithin(s.Docs, p.lo, p.hi), s.Responses.Slice(p.lo, p.hi)
	if s.DocPrior != nil {
		s.DocPrior = prior.part(p.lo, p.hi)
	}
	if s.Docs == nil && s.Responses != nil && s.Responses.Offsets != nil {
		s.Docs = make([]int32, p.hi-p.lo) // With a list, only their rows of weights are sent.
		for d := range s.Docs {
			s.Docs[d] = int32(d)
		}
	}
	return s
}

func (r *tokenRun) closeParts() (err error) {
	for _, p := range r.parts {
		err = errors.Join(err, p.close(), p.memory.free())
	}
	return errors.Join(err, r.pager.Close())
}
