//go:build gpu

package gpu

import (
	"cmp"
	"sort"

	"github.com/gpufit/gpufit/kernels"
)

// stagingFor returns the most non-zero counts that cross the bus at once: an
// eighth of the cells, within bounds that keep the trips few and the memory small.
func stagingFor(words, topics int) int {
	const least, most = 1 << 14, 1 << 22 // Both hold the longest row.
	return min(words*topics, max(words*topics/8, least), most)
}

// sparseRows moves word-topic counts between the host, where they are sparse,
// and the GPU, where they are dense, a range of words at a time.
type sparseRows struct {
	backend       *Backend
	words, topics int

	offsets, count buffer[int64]
	topic          buffer[uint16]
}

func (s *sparseRows) plan(b *Backend, words, topics int) []request {
	s.backend, s.words, s.topics = b, words, topics
	staged := stagingFor(words, topics)
	return []request{need(&s.offsets, words+1), need(&s.topic, staged), need(&s.count, staged)}
}

// wordRange is some words' part of a table: its dense cells, and its non-zero counts.
type wordRange struct {
	words              int
	firstCell, endCell int64
	offsets            buffer[int64]
	topic              []uint16
	count              []int64
}

// eachRange uploads c's offsets, and visits ranges of words whose counts fit the staging buffers.
func (s *sparseRows) eachRange(c *kernels.TopicCounts, visit func(wordRange) error) error {
	err := s.offsets.upload(c.Offsets)
	for lo := 0; lo < s.words && err == nil; {
		first := c.Offsets[lo]
		hi := sort.Search(s.words, func(w int) bool { return c.Offsets[w+1]-first > s.count.length })
		end := c.Offsets[hi]
		err = visit(wordRange{
			words: hi - lo, firstCell: int64(lo * s.topics), endCell: int64(hi * s.topics),
			offsets: s.offsets.slice(int64(lo), int64(hi+1)), topic: c.Topic[first:end], count: c.Count[first:end],
		})
		lo = hi
	}
	return err
}

// upload sets cells to c.
func (s *sparseRows) upload(c *kernels.TopicCounts, cells buffer[float32]) error {
	if err := cells.zero(); err != nil {
		return err
	}
	return s.eachRange(c, func(r wordRange) error {
		if err := cmp.Or(s.topic.upload(r.topic), s.count.upload(r.count)); err != nil {
			return err
		}
		return s.backend.launch("tokens_count.unpack_rows", warpEach(r.words), cells.slice(r.firstCell, r.endCell), r.words, s.topics, r.offsets, s.topic, s.count)
	})
}

// download returns the non-zero counts.
func (s *sparseRows) download(counts buffer[uint32]) (*kernels.TopicCounts, error) {
	c := &kernels.TopicCounts{Topics: s.topics, Offsets: make([]int64, s.words+1)}
	err := s.backend.launch("tokens_count.measure_rows", warpEach(s.words), counts, s.words, s.topics, s.offsets)
	if err := cmp.Or(err, s.offsets.download(c.Offsets[1:])); err != nil {
		return nil, err
	}
	for w := range s.words {
		c.Offsets[w+1] += c.Offsets[w]
	}
	c.Topic, c.Count = make([]uint16, c.Offsets[s.words]), make([]int64, c.Offsets[s.words])
	err = s.eachRange(c, func(r wordRange) error {
		err := s.backend.launch("tokens_count.pack_rows", warpEach(r.words), counts.slice(r.firstCell, r.endCell), r.words, s.topics, r.offsets, s.topic, s.count)
		return cmp.Or(err, s.topic.download(r.topic), s.count.download(r.count))
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}
