package kernels

import (
	"errors"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
)

// NoCounts returns a table of zeros.
func NoCounts(words, topics int) *TopicCounts {
	return &TopicCounts{Topics: topics, Offsets: make([]int64, words+1)}
}

// Add sets c to a + sign·b, for other tables of one shape, and leaves out the
// zeros. It uses c's memory again where it can. A result that is large beside the
// free memory lies in scratch files, until Release or the end of the process.
func (c *TopicCounts) Add(threads int, a, b *TopicCounts, sign int64) error {
	const jobWords = 256
	words := a.Words()
	// Each job writes where it would start if no cell were in both tables.
	start := func(w int) int64 { return a.Offsets[w] - a.Offsets[0] + b.Offsets[w] - b.Offsets[0] }
	if err := c.Reserve(words, start(words)); err != nil {
		return err
	}
	parallel.Ranges(threads, words, jobWords, func(_, lo, hi int) {
		at := start(lo)
		for w := lo; w < hi; w++ {
			at += mergeRow(c.Topic[at:], c.Count[at:], a, b, w, sign)
			c.Offsets[w+1] = at
		}
	})
	for lo := 0; lo < words; lo += jobWords {
		ends, from, to := c.Offsets[lo+1:min(lo+jobWords, words)+1], start(lo), c.Offsets[lo]
		copy(c.Topic[to:], c.Topic[from:ends[len(ends)-1]])
		copy(c.Count[to:], c.Count[from:ends[len(ends)-1]])
		for i := range ends {
			ends[i] -= from - to
		}
	}
	c.Topics, c.Topic, c.Count = a.Topics, c.Topic[:c.Offsets[words]], c.Count[:c.Offsets[words]]
	return nil
}

// Reserve gives c that many words and entries, of any value, where Add would put them.
func (c *TopicCounts) Reserve(words int, entries int64) error {
	if cap(c.Offsets) <= words {
		c.Offsets = make([]int64, words+1)
	}
	if c.Offsets = c.Offsets[:words+1]; int64(min(cap(c.Topic), cap(c.Count))) < entries {
		c.Release()
		var topicErr, countErr error
		c.Topic, topicErr = memory.Bulk[uint16](entries + entries/16)
		c.Count, countErr = memory.Bulk[int64](entries + entries/16)
		if err := errors.Join(topicErr, countErr); err != nil {
			c.Release()
			return err
		}
	}
	c.Topic, c.Count = c.Topic[:entries], c.Count[:entries]
	return nil
}

// Release frees the entries of a table, which must not be read again. A nil table has none.
func (c *TopicCounts) Release() {
	if c != nil {
		memory.Release(c.Topic)
		memory.Release(c.Count)
		c.Topic, c.Count = nil, nil
	}
}

// mergeRow writes word w of a + sign·b, and returns its number of entries. Which
// table comes next is as good as random, so the main loop does not branch on it.
func mergeRow(topics []uint16, counts []int64, a, b *TopicCounts, w int, sign int64) (n int64) {
	aTopics, aCounts := a.Row(w)
	bTopics, bCounts := b.Row(w)
	var i, j int64
	for i < int64(len(aTopics)) && j < int64(len(bTopics)) {
		gap := int64(aTopics[i]) - int64(bTopics[j])
		takeA, takeB := (gap-1)>>63, ^gap>>63 // all ones or zero
		sum := aCounts[i]&takeA + sign*(bCounts[j]&takeB)
		topics[n], counts[n] = min(aTopics[i], bTopics[j]), sum
		i, j, n = i-takeA, j-takeB, n-(sum|-sum)>>63
	}
	copy(topics[n:], aTopics[i:])
	n += int64(copy(counts[n:], aCounts[i:]))
	copy(topics[n:], bTopics[j:])
	for _, count := range bCounts[j:] {
		counts[n] = sign * count
		n++
	}
	return n
}
